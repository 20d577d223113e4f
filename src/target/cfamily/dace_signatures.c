/* The C signatures that DaCe gives an SDFG: arrays by name, then scalars and used symbols by name. */
#include <string.h>

#include "ir/ir_text.h"
#include "target/cfamily/dace.h"

Tensor *dace_argument(const Module *module, const InterfaceItem *item) {
    EACH (tensor, module->functions.at[0]->arguments)
        if ((*tensor)->name == item->name) return *tensor;
    return NULL;
}

/* DaCe takes a Scalar in a GPU's memory as an array of one element. */
bool dace_by_address(const Module *module, const InterfaceItem *item) {
    return item->passing == PASSED_ARRAY ||
           (item->passing == PASSED_SCALAR && dace_argument(module, item)->storage == STORAGE_GPU_GLOBAL);
}

bool dace_uses_mpi(const Module *module) {
    EACH (item, module->interface->parameters)
        if (item->passing == PASSED_RANK || item->passing == PASSED_RANKS) return true;
    return false;
}

const char *dace_type(DType type) {
    return type == TYPE_BOOL ? "bool" : c_element_type(type);
}

static bool is_listed(const InterfaceItem *item, DaceList list) {
    if (item->unused) return false;
    return item->passing == PASSED_SYMBOL ||
           (list == DACE_EVERYTHING && (item->passing == PASSED_ARRAY || item->passing == PASSED_SCALAR));
}

static const char *list_text(const Module *module, DaceList list, bool typed) {
    enum { PER_LINE = 4 };
    Text text = {.ctx = module->ctx};
    int count = 0;
    for (int pointers = 1; pointers >= 0; pointers--)
        EACH (item, module->interface->parameters) {
            if (!is_listed(item, list) || dace_by_address(module, item) != pointers) continue;
            text_put(&text, typed && ++count % PER_LINE == 0 ? ",\n    " : ", ");
            if (typed) text_printf(&text, "%s %s", dace_type(item->type), pointers ? "*" : "");
            text_put(&text, c_name(module, item->name));
        }
    return text_string(&text);
}

const char *dace_parameters(const Module *module, DaceList list) {
    return list_text(module, list, true);
}

const char *dace_arguments(const Module *module, DaceList list) {
    return list_text(module, list, false);
}

const char *dace_storage(const Module *module, const InterfaceItem *item) {
    static const char *const names[STORAGE_COUNT] = {
        [STORAGE_ANY] = "CPU_Heap",           [STORAGE_REGISTER] = "Register",
        [STORAGE_HEAP] = "CPU_Heap",          [STORAGE_PINNED] = "CPU_Pinned",
        [STORAGE_THREAD] = "CPU_ThreadLocal", [STORAGE_GPU_GLOBAL] = "GPU_Global",
        [STORAGE_GPU_SHARED] = "GPU_Shared"};
    return intern(module->ctx, names[dace_argument(module, item)->storage]);
}

DaceStorages dace_lent_storages(const Module *module) {
    DaceStorages storages = {0};
    Table seen = {0};
    EACH (item, module->interface->parameters)
        if (item->passing == PASSED_EXTERNAL && table_add(module->ctx, &seen, dace_storage(module, item)))
            PUSH(module->ctx, storages, dace_storage(module, item));
    return storages;
}

const char *dace_init_signature(const Module *module) {
    const char *symbols = without_comma(dace_parameters(module, DACE_SYMBOLS));
    return format(module->ctx, "%sHandle_t __dace_init_%s(%s)", module->name, module->name,
                  *symbols ? symbols : "void");
}

const char *dace_program_signature(const Module *module) {
    return format(module->ctx, "void __program_%s(%sHandle_t state%s)", module->name, module->name,
                  dace_parameters(module, DACE_EVERYTHING));
}

const char *dace_exit_signature(const Module *module) {
    return format(module->ctx, "int __dace_exit_%s(%sHandle_t state)", module->name, module->name);
}

const char *dace_size_signature(const Module *module, const char *storage) {
    return format(module->ctx, "size_t __dace_get_external_memory_size_%s(%sHandle_t state%s)", storage,
                  module->name, dace_parameters(module, DACE_SYMBOLS));
}

const char *dace_lend_signature(const Module *module, const char *storage) {
    return format(module->ctx, "void __dace_set_external_memory_%s(%sHandle_t state, char *workspace%s)",
                  storage, module->name, dace_parameters(module, DACE_SYMBOLS));
}

/* Callers look the entry points up by the SDFG's name, so no other can stand in for it. */
static void check_module_name(const Module *module) {
    const char *name = module->name;
    if (!is_ir_name(name))
        fail(module->ctx, STATUS_INPUT, module->functions.at[0]->pos,
             "the name '%s' is no C identifier, so DaCe's entry points cannot be named after it", name);
}

static const char *extents_text(Context *ctx, Exprs extents) {
    Text text = {.ctx = ctx};
    EACH (extent, extents) text_printf(&text, ", %s", expr_text(ctx, *extent));
    return without_comma(text_string(&text));
}

static const char *description(const Module *module, const InterfaceItem *item) {
    Context *ctx = module->ctx;
    if (item->pinned)
        return format(ctx, "%s was compiled in as %s", item->name, expr_text(ctx, item->pinned));
    if (item->passing != PASSED_ARRAY) return NULL;
    const Tensor *tensor = dace_argument(module, item);
    const char *type = !item->shape.count
                           ? tensor_type_text(ctx, tensor)
                           : format(ctx, "%s[%s] with strides [%s]", dtype_name(item->type),
                                    extents_text(ctx, item->shape), extents_text(ctx, item->strides));
    return format(ctx, "%s: %s%s", item->name, type, tensor_is_given_back(tensor) ? ", written" : "");
}

void dace_declare(Text *header, const Module *module) {
    check_module_name(module);
    text_printf(header,
                "/* ---- DaCe's entry points ---- */\n\ntypedef void *%sHandle_t;\n\n"
                "/* NULL on failure, with the reason on stderr. */\n%s;\n\n"
                "/* The symbols need not be those of init. A failure is reported on stderr.\n",
                module->name, dace_init_signature(module));
    EACH (item, module->interface->parameters) {
        const char *line = description(module, item);
        if (line) text_printf(header, " *   %s\n", c_comment_text(module->ctx, line, strlen(line)));
    }
    text_printf(header,
                " */\n%s;\n\n/* Frees the handle. Gives 1 if any call on it failed, else 0. */\n%s;\n\n",
                dace_program_signature(module), dace_exit_signature(module));
    const DaceStorages storages = dace_lent_storages(module);
    EACH (storage, storages)
        text_printf(
            header,
            "/* Memory that the caller lends before the first call, aligned to 8 bytes. */\n%s;\n%s;\n\n",
            dace_size_signature(module, *storage), dace_lend_signature(module, *storage));
    text_put(header, "/* ---- Plait's entry points, which those call ---- */\n\n");
}
