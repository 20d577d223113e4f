/* The rules of function.h: sizes, arguments, and how the functions of a module fit together. */
#include "ir/verify.h"

#include "ir/verify/checker.h"

static void declare_sizes(Checker *checker) {
    const Module *module = checker->fn->module;
    const int outer = checker->scope.count;
    declare(checker, module_threads(module), NAME_SIZE);
    if (checker->fn->level == LEVEL_GRAPH) leave_scope(checker, outer); /* reserved all the same */
    if (module->ranks) declare(checker, module_rank(module), NAME_RANK);
    EACH (size, module->sizes) {
        if (*size == module_threads(module)) REJECT(checker, "the name '%s' is reserved", THREADS_NAME);
        declare(checker, *size, NAME_SIZE);
    }
}

static void point_at(Checker *checker, const Tensor *tensor) {
    checker->pos = tensor->pos.source ? tensor->pos : checker->fn->pos;
}

static void declare_arguments(Checker *checker) {
    bool after_output = false;
    EACH (each, checker->fn->arguments) {
        const Tensor *tensor = *each;
        point_at(checker, tensor);
        if (tensor->role == ROLE_TEMPORARY || table_get(&checker->tensors, tensor))
            REJECT(checker, "'%s' is among the arguments as a temporary, or twice", tensor->name);
        if (tensor->role == ROLE_INPUT && after_output)
            REJECT(checker, "input '%s' must come before the outputs", tensor->name);
        after_output = tensor->role == ROLE_OUTPUT;
        tensor_state(checker, tensor)->visible = tensor->role == ROLE_INPUT;
    }
}

static bool always_empty(const Tensor *tensor) {
    for (int at = 0; at < tensor->rank; at++)
        if (expr_equals(tensor->shape[at], 0)) return true;
    return false;
}

static void check_outputs(Checker *checker) {
    EACH (each, checker->fn->arguments) {
        const Tensor *tensor = *each;
        if (tensor->role != ROLE_OUTPUT || tensor_state(checker, tensor)->written) continue;
        point_at(checker, tensor);
        if (checker->fn->level == LEVEL_GRAPH || !always_empty(tensor))
            REJECT(checker, "output '%s' is never written", tensor->name);
    }
}

static void check_function(const Function *fn, Table *owners) {
    Checker checker = {.ctx = fn->module->ctx, .fn = fn, .pos = fn->pos, .owners = owners};
    check_name(&checker, fn->module->name);
    check_name(&checker, fn->name);
    declare_sizes(&checker);
    declare_arguments(&checker);
    checker.pos = fn->pos;
    if (fn->level == LEVEL_GRAPH)
        check_graph(&checker);
    else
        check_plan(&checker);
    check_outputs(&checker);
    if (fn->module->interface) check_interface(&checker, fn->module->interface);
}

void function_verify(const Function *fn) {
    check_function(fn, &(Table){0});
}

/* `earlier` is the argument of that name in a function before, or NULL. */
static void check_match(Context *ctx, const Function *fn, const Tensor *tensor, const Tensor *earlier) {
    const Pos pos = tensor->pos.source ? tensor->pos : fn->pos;
    if (!earlier) {
        if (tensor->saved && tensor->role == ROLE_INPUT)
            fail(ctx, STATUS_INPUT, pos, "no earlier function saves '%s'", tensor->name);
        return;
    }
    if (tensor_is_given_back(tensor))
        fail(ctx, STATUS_INPUT, pos, "%s '%s' is an argument of an earlier function",
             tensor->inout ? "inout" : "output", tensor->name);
    if ((tensor->type != earlier->type && earlier->type != TYPE_AUTO) || !tensor_same_shape(tensor, earlier))
        fail(ctx, STATUS_INPUT, pos, "'%s' is %s here, but %s in an earlier function", tensor->name,
             tensor_type_text(ctx, tensor), tensor_type_text(ctx, earlier));
    if (tensor->replicated != earlier->replicated)
        fail(ctx, STATUS_INPUT, pos, "'%s' must be replicated in both of its functions, or in neither",
             tensor->name);
    if (tensor->saved != earlier->saved)
        fail(ctx, STATUS_INPUT, pos, "'%s' must be saved in both of its functions, or in neither",
             tensor->name);
}

void module_verify(const Module *module) {
    Context *ctx = module->ctx;
    Table owners = {0}, names = {0}, arguments = {0};
    EACH (each, module->functions) {
        const Function *fn = *each;
        if (!table_add(ctx, &names, fn->name))
            fail(ctx, STATUS_INPUT, fn->pos, "two functions are named '%s'", fn->name);
        check_function(fn, &owners);
        EACH (tensor, fn->arguments) {
            check_match(ctx, fn, *tensor, table_get(&arguments, (*tensor)->name));
            table_put(ctx, &arguments, (*tensor)->name, *tensor);
        }
    }
}
