/* Making modules, functions and tensors, and keeping their names apart. */
#include "ir/function.h"

#include <string.h>

#include "base/text.h"

typedef struct {
    bool taken, by_axis;
    int last_number; /* given to a name that asked for this one */
} NameUse;

Module *module_new(Context *ctx, const char *name) {
    Module *module = NEW(ctx, Module);
    *module = (Module){.ctx = ctx, .name = intern(ctx, name), .machine = machine_named("scalar")};
    return module;
}

const Expr *module_add_size(Module *module, const char *name) {
    PUSH(module->ctx, module->sizes, expr_index_var(module->ctx, name));
    return LAST(module->sizes);
}

const Expr *module_threads(const Module *module) {
    return expr_index_var(module->ctx, THREADS_NAME);
}

const Expr *module_rank(const Module *module) {
    return expr_index_var(module->ctx, RANK_NAME);
}

static NameUse *name_use(Function *fn, const char *interned) {
    return RECORD(fn->module->ctx, &fn->names, interned, NameUse);
}

Function *function_new(Module *module, const char *name, Level level, Pos pos) {
    Function *fn = NEW(module->ctx, Function);
    *fn = (Function){.module = module, .name = intern(module->ctx, name), .level = level, .pos = pos};
    name_use(fn, module_threads(module)->name)->taken = true;
    if (module->ranks) name_use(fn, module_rank(module)->name)->taken = true;
    EACH (size, module->sizes) name_use(fn, (*size)->name)->taken = true;
    PUSH(module->ctx, module->functions, fn);
    return fn;
}

static const char *claim_name(Function *fn, const char *hint, bool for_axis) {
    Context *ctx = fn->module->ctx;
    const char *name = intern(ctx, hint);
    NameUse *wanted = name_use(fn, name), *use = wanted;
    for (int number = for_axis ? 0 : wanted->last_number; use->taken && !(for_axis && use->by_axis);) {
        name = intern(ctx, format(ctx, "%s_%d", hint, ++number));
        use = name_use(fn, name);
        if (!for_axis) wanted->last_number = number;
    }
    use->taken = true;
    use->by_axis = for_axis;
    return name;
}

const char *function_fresh_name(Function *fn, const char *hint) {
    return claim_name(fn, hint, false);
}

const Expr *function_axis_var(Function *fn, const char *hint) {
    return expr_index_var(fn->module->ctx, claim_name(fn, hint, true));
}

const Expr *function_fresh_var(Function *fn, const char *hint, DType type, int lanes) {
    return expr_var(fn->module->ctx, claim_name(fn, hint, false), type, lanes);
}

Tensor *tensor_new(Function *fn, const char *hint, Role role, DType type, const Expr *const *shape, int rank,
                   Pos pos) {
    Context *ctx = fn->module->ctx;
    if (rank > MAX_RANK) fail(ctx, STATUS_INPUT, pos, "'%s' would need more than %d axes", hint, MAX_RANK);
    Tensor *tensor = NEW(ctx, Tensor);
    *tensor =
        (Tensor){.name = function_fresh_name(fn, hint), .type = type, .rank = rank, .role = role, .pos = pos};
    for (int at = 0; at < rank; at++) tensor->shape[at] = shape[at];
    if (role != ROLE_TEMPORARY) PUSH(ctx, fn->arguments, tensor);
    return tensor;
}

Tensor *tensor_like(Function *fn, const char *hint, Role role, const Tensor *model) {
    return tensor_new(fn, hint, role, model->type, model->shape, model->rank, model->pos);
}

const Expr *tensor_elements(Context *ctx, const Tensor *tensor) {
    const Expr *elements = expr_index(ctx, 1);
    for (int at = 0; at < tensor->rank; at++) elements = expr_mul(ctx, elements, tensor->shape[at]);
    return elements;
}

bool tensor_same_shape(const Tensor *a, const Tensor *b) {
    return a->rank == b->rank && !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof(const Expr *));
}

/* The variables are new names, so that no enclosing loop has one of them. */
Axes tensor_axes(Function *fn, const Tensor *tensor) {
    Context *ctx = fn->module->ctx;
    Axes axes = {0};
    for (int at = 0; at < tensor->rank; at++)
        PUSH(ctx, axes, (Axis){function_fresh_var(fn, "i", TYPE_INDEX, 1), tensor->shape[at]});
    return axes;
}

const Expr *tensor_at(Context *ctx, Tensor *tensor, Axes axes) {
    const Expr *subscripts[MAX_RANK];
    for (int at = 0; at < tensor->rank; at++) subscripts[at] = axes.at[at].var;
    return expr_load(ctx, tensor, subscripts, tensor->rank);
}

void remark(const Function *fn, Topic topic, const char *kernel, const Tensor *subject, const char *format,
            ...) {
    Context *ctx = fn->module->ctx;
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_list(ctx, format, arguments);
    va_end(arguments);
    PUSH(ctx, fn->module->remarks,
         (Remark){topic, fn->name, kernel, subject ? subject->name : NULL, subject ? subject->pos : NOWHERE,
                  text});
}
