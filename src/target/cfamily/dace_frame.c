/* DaCe's entry points around Plait's. The handle holds what DaCe's callers do not pass: the arrays that
 * outlive a call, the rank, and whether a call has failed, since only exit can say so. */
#include <string.h>

#include "target/cfamily/dace.h"

void print_with_prefix(Unit *unit, const char *pattern) {
    for (const char *at = pattern; *at; at++)
        text_printf(&unit->code, "%s", *at == '@' ? c_prefix(unit->module) : (char[]){*at, 0});
}

static bool is_held(const InterfaceItem *item) {
    return item->passing == PASSED_KEPT || item->passing == PASSED_EXTERNAL;
}

/* How many held arrays come before that item. */
static int held_before(const Module *module, const InterfaceItem *end) {
    int count = 0;
    for (const InterfaceItem *item = module->interface->parameters.at; item != end; item++)
        count += is_held(item);
    return count;
}

static int count_passed(const Module *module, Passing passing) {
    int count = 0;
    EACH (item, module->interface->parameters) count += item->passing == passing;
    return count;
}

static int count_held(const Module *module) {
    return count_passed(module, PASSED_KEPT) + count_passed(module, PASSED_EXTERNAL);
}

/* A size that DaCe does not pass only bounds subscripts, so it gets the value that refuses the fewest. That
 * is beyond 32 bits only where no product of sizes can overflow. */
static int64_t stand_in(const Module *module, const Expr *size, DType type) {
    Context *ctx = module->ctx;
    if (expr_contains(module->state->workspace, size))
        fail_bug(ctx, "the workspace depends on '%s', which DaCe's callers do not pass", size->name);
    bool multiplied = false, subtracted = false;
    EACH (tensor, module->functions.at[0]->arguments) {
        const Expr *stride = index_stride(ctx, tensor_elements(ctx, *tensor), size);
        multiplied |= !stride || !expr_is_const(stride);
        for (int axis = 0; axis < (*tensor)->rank; axis++) {
            const Expr *slope = index_stride(ctx, (*tensor)->shape[axis], size);
            subtracted |= slope && expr_integer_or(slope, 0) < 0;
        }
    }
    return subtracted ? 0 : multiplied || dtype_bytes(type) < 8 ? INT32_MAX : INT64_C(1) << 40;
}

/* Each after ", ", inside an entry point. */
static const char *size_arguments(const Module *module) {
    Text text = {.ctx = module->ctx};
    EACH (size, module->sizes) {
        const InterfaceItem *item = interface_parameter(module->interface, (*size)->name);
        const char *name = c_name(module, item->name);
        if (item->passing != PASSED_SYMBOL)
            text_printf(&text, ", %s_own->%s", c_prefix(module),
                        item->passing == PASSED_RANK ? "rank" : "ranks");
        else if (item->unused)
            text_printf(&text, ", /* %s */ %lld", name, (long long)stand_in(module, *size, item->type));
        else
            text_printf(&text, ", %s%s", item->type == TYPE_U64 ? "(int64_t)" : "", name);
    }
    return text_string(&text);
}

static const char *array_arguments(const Module *module) {
    Text text = {.ctx = module->ctx};
    EACH (tensor, module->functions.at[0]->arguments) {
        const InterfaceItem *item = interface_parameter(module->interface, (*tensor)->name);
        text_put(&text, ",\n        ");
        if (is_held(item))
            text_printf(&text, "%s_own->held[%d].memory", c_prefix(module), held_before(module, item));
        else if (item->unused)
            text_printf(&text, "&(%s){0}", c_element_type(item->type));
        else
            text_printf(&text, "%s%s%s", item->type == TYPE_BOOL ? "(uint8_t *)" : "",
                        dace_by_address(module, item) ? "" : "&", c_name(module, item->name));
    }
    return text_string(&text);
}

static void print_frame_type(Unit *unit) {
    const Module *module = unit->module;
    const int timers = module->state->timer_names.count;
    if (count_held(module))
        print_with_prefix(unit, "typedef struct {\n    void *memory;\n    int64_t bytes;\n} @_held;\n\n");
    print_with_prefix(unit, "typedef struct {\n    @_state *state;\n    bool failed;\n");
    if (dace_uses_mpi(module)) text_put(&unit->code, "    int rank, ranks;\n");
    if (count_held(module))
        text_printf(&unit->code, "    %s_held held[%d];\n", c_prefix(module), count_held(module));
    if (timers)
        text_printf(&unit->code, "    double seconds[%d]; /* reported so far */\n    int64_t counts[%d];\n",
                    timers, timers);
    print_with_prefix(unit, "} @_frame;\n\n"
                            "static bool @_require(@_frame *frame, bool condition, const char *otherwise) {\n"
                            "    if (!condition) fprintf(stderr, \"@: error: %s\\n\", otherwise);\n"
                            "    frame->failed |= !condition;\n"
                            "    return condition;\n"
                            "}\n\n");
}

static const char keep_function[] =
    "/* What the array held stays, and what it gains is zero. */\n"
    "static bool @_keep(@_frame *frame, @_held *held, int64_t bytes) {\n"
    "    if (held->memory && bytes <= held->bytes) return true;\n"
    "    void *memory = calloc((size_t)bytes + 1, 1);\n"
    "    if (!@_require(frame, memory, \"there is no memory for a persistent array\")) return false;\n"
    "    if (held->memory) memcpy(memory, held->memory, (size_t)held->bytes);\n"
    "    free(held->memory);\n"
    "    *held = (@_held){memory, bytes};\n"
    "    return true;\n"
    "}\n\n";

static const char lend_function[] =
    "/* Places the array at the next multiple of its element's size, if there is memory. Gives its end. */\n"
    "static int64_t @_lend(@_held *held, char *memory, int64_t start, int64_t element, int64_t bytes) {\n"
    "    start = (start + element - 1) / element * element;\n"
    "    if (memory) *held = (@_held){memory + start, bytes};\n"
    "    return start + bytes;\n"
    "}\n\n";

static const char join_function[] =
    "static bool @_join(@_frame *frame) {\n"
    "    int started = 0, ended = 0;\n"
    "    MPI_Initialized(&started);\n"
    "    MPI_Finalized(&ended);\n"
    "    const bool joined = !ended && (started || MPI_Init(NULL, NULL) == MPI_SUCCESS) &&\n"
    "                        MPI_Comm_rank(MPI_COMM_WORLD, &frame->rank) == MPI_SUCCESS &&\n"
    "                        MPI_Comm_size(MPI_COMM_WORLD, &frame->ranks) == MPI_SUCCESS;\n"
    "    return @_require(frame, joined, ended ? \"MPI has been finalized\" : \"MPI could not be "
    "started\");\n"
    "}\n\n";

/* The bytes of each held array, as a function of the sizes, which it takes in 64 bits. */
static void print_bytes(Unit *unit, const InterfaceItem *item) {
    const Module *module = unit->module;
    Context *ctx = unit->ctx;
    const Tensor *tensor = dace_argument(module, item);
    const Expr *bytes = expr_index(ctx, dtype_bytes(item->type));
    for (int axis = 0; axis < tensor->rank; axis++)
        bytes = expr_mul(ctx, bytes, expr_binary(ctx, OP_MAX, tensor->shape[axis], expr_index(ctx, 0)));
    Text sizes = {.ctx = ctx}, unused = {.ctx = ctx};
    EACH (size, module->sizes) {
        text_printf(&sizes, ", int64_t %s", c_name(module, (*size)->name));
        if (!expr_contains(bytes, *size))
            text_printf(&unused, "    (void)%s;\n", c_name(module, (*size)->name));
    }
    text_printf(&unit->code, "static int64_t %s_bytes%d(%s) {\n%s    return %s;\n}\n\n", c_prefix(module),
                held_before(module, item), sizes.length ? without_comma(text_string(&sizes)) : "void",
                text_string(&unused), expr_code(&(Printer){.unit = unit}, bytes, 1).text);
}

static const char *bytes_call(const Module *module, const InterfaceItem *item) {
    return format(module->ctx, "%s_bytes%d(%s)", c_prefix(module), held_before(module, item),
                  without_comma(size_arguments(module)));
}

static void print_requirement(Unit *unit, const char *condition, const char *message, const char *exit) {
    const char *prefix = c_prefix(unit->module);
    text_printf(&unit->code, "    if (!%s_require(%s_own, %s, %s)) %s;\n", prefix, prefix, condition,
                c_string(unit->ctx, message, strlen(message)), exit);
}

/* A symbol that nothing else mentions is still a parameter. */
static void print_symbol_checks(Unit *unit, const char *exit) {
    const Module *module = unit->module;
    Context *ctx = unit->ctx;
    EACH (item, module->interface->parameters) {
        if (item->passing != PASSED_SYMBOL || item->unused) continue;
        const char *name = c_name(module, item->name);
        if (item->pinned) {
            const Expr *value = expr_cast(ctx, item->type, item->pinned);
            print_requirement(
                unit, format(ctx, "%s == %s", name, constant_code(unit, item->type, value->value).text),
                format(ctx, "%s differs from the value that was compiled in", item->name), exit);
        } else if (!dace_argument(module, item)) {
            print_requirement(unit, format(ctx, "(int64_t)%s > -1", name),
                              format(ctx, "the size %s is negative", item->name), exit);
        } else {
            text_printf(&unit->code, "    (void)%s;\n", name);
        }
    }
}

static void print_keeping(Unit *unit, const char *exit) {
    const Module *module = unit->module;
    const char *prefix = c_prefix(module);
    EACH (item, module->interface->parameters)
        if (item->passing == PASSED_KEPT)
            text_printf(&unit->code, "    if (!%s_keep(%s_own, &%s_own->held[%d], %s)) %s;\n", prefix, prefix,
                        prefix, held_before(module, item), bytes_call(module, item), exit);
}

static void print_release(Unit *unit) {
    print_with_prefix(
        unit, "static void *@_release(@_frame *frame) {\n    if (frame->state) @_exit(frame->state);\n");
    EACH (item, unit->module->interface->parameters)
        if (item->passing == PASSED_KEPT)
            text_printf(&unit->code, "    free(frame->held[%d].memory);\n", held_before(unit->module, item));
    text_put(&unit->code, "    free(frame);\n    return NULL;\n}\n\n");
}

static void print_init(Unit *unit) {
    const Module *module = unit->module;
    const char *prefix = c_prefix(module),
               *exit = format(unit->ctx, "return %s_release(%s_own)", prefix, prefix);
    text_printf(&unit->code, "%s {\n", dace_init_signature(module));
    print_with_prefix(unit,
                      "    @_frame *const @_own = calloc(1, sizeof *@_own);\n    if (!@_own) return NULL;\n");
    print_symbol_checks(unit, exit);
    if (dace_uses_mpi(module))
        text_printf(&unit->code, "    if (!%s_join(%s_own)) %s;\n", prefix, prefix, exit);
    print_keeping(unit, exit);
    text_printf(&unit->code, "    %s_own->state = %s_init(%s);\n", prefix, prefix,
                without_comma(format(unit->ctx, "%s, 0", size_arguments(module))));
    print_requirement(unit, format(unit->ctx, "%s_own->state", prefix),
                      module->interface->foreign[FOREIGN_INIT] ? "there is no memory, or the init code failed"
                                                               : "there is no memory for these sizes",
                      exit);
    print_with_prefix(unit, "    return @_own;\n}\n\n");
}

static void print_program(Unit *unit) {
    const Module *module = unit->module;
    const char *prefix = c_prefix(module);
    text_printf(&unit->code, "%s {\n", dace_program_signature(module));
    print_with_prefix(unit, "    @_frame *const @_own = state;\n    if (!@_own) return;\n");
    print_symbol_checks(unit, "return");
    print_keeping(unit, "return");
    EACH (item, module->interface->parameters)
        if (item->passing == PASSED_EXTERNAL)
            print_requirement(
                unit,
                format(unit->ctx, "%s_own->held[%d].bytes >= %s", prefix, held_before(module, item),
                       bytes_call(module, item)),
                format(unit->ctx, "no memory, or too little for these sizes, was lent for %s", item->name),
                "return");
    text_printf(&unit->code, "    const int status = %s(%s_own->state%s%s);\n",
                c_function_name(module->functions.at[0]), prefix, size_arguments(module),
                array_arguments(module));
    print_with_prefix(unit, "    @_require(@_own, !status, @_error(@_own->state, status));\n");
    if (module->state->timer_names.count) print_with_prefix(unit, "    @_report(@_own);\n");
    text_put(&unit->code, "}\n\n");
}

/* DaCe's exit finalizes MPI whoever started it, and programs written for DaCe count on that. */
static void print_exit(Unit *unit) {
    text_printf(&unit->code, "%s {\n", dace_exit_signature(unit->module));
    print_with_prefix(unit, "    if (!state) return 1;\n    const int status = ((@_frame *)state)->failed;\n"
                            "    @_release(state);\n");
    if (dace_uses_mpi(unit->module))
        text_put(&unit->code,
                 "    int ended = 0;\n    MPI_Finalized(&ended);\n    if (!ended) MPI_Finalize();\n");
    text_put(&unit->code, "    return status;\n}\n");
}

/* Both functions lay the arrays out alike; the one that only measures has no memory. */
static void print_lending(Unit *unit, const char *storage, bool lends) {
    const Module *module = unit->module;
    const char *prefix = c_prefix(module), *exit = lends ? "return" : "return 0";
    text_printf(&unit->code, "\n%s {\n",
                (lends ? dace_lend_signature : dace_size_signature)(module, storage));
    print_with_prefix(unit, "    @_frame *const @_own = state;\n");
    text_printf(&unit->code, "    if (!%s_own) %s;\n", prefix, exit);
    print_symbol_checks(unit, exit);
    text_put(&unit->code, "    int64_t capacity = 0;\n");
    EACH (item, module->interface->parameters)
        if (item->passing == PASSED_EXTERNAL && dace_storage(module, item) == storage)
            text_printf(&unit->code, "    capacity = %s_lend(&%s_own->held[%d], %s, capacity, %d, %s);\n",
                        prefix, prefix, held_before(module, item), lends ? "workspace" : "NULL",
                        dtype_bytes(item->type), bytes_call(module, item));
    text_put(&unit->code, lends ? "}\n" : "    return (size_t)capacity;\n}\n");
}

void print_dace_frame(Unit *unit) {
    const Module *module = unit->module;
    if (dace_uses_mpi(module)) unit_include(unit, "<mpi.h>");
    unit_include(unit, "<stdio.h>");
    unit_include(unit, "<stdlib.h>");
    text_put(&unit->code, "/* ---- DaCe's entry points ---- */\n\n");
    print_frame_type(unit);
    if (count_passed(module, PASSED_KEPT)) print_with_prefix(unit, keep_function);
    if (count_passed(module, PASSED_EXTERNAL)) print_with_prefix(unit, lend_function);
    if (dace_uses_mpi(module)) print_with_prefix(unit, join_function);
    if (module->state->timer_names.count) print_dace_report(unit);
    EACH (item, module->interface->parameters)
        if (is_held(item)) print_bytes(unit, item);
    print_release(unit);
    print_init(unit);
    print_program(unit);
    print_exit(unit);
    const DaceStorages storages = dace_lent_storages(module);
    EACH (storage, storages) {
        print_lending(unit, *storage, false);
        print_lending(unit, *storage, true);
    }
}
