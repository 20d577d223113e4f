/* The differentiate pass: adds the function "backward" by reverse-mode differentiation.
 *
 * Backward starts as a clone of forward, followed by the reverse sweep over that clone. Then the clones
 * that are not worth computing again become inputs, and what nothing reads is dropped. Its arguments are
 * the parameters, results and saved values that it reads, under their names in forward; then d_RESULT for
 * each float result; and as outputs d_PARAMETER for each float parameter that is not frozen. */
#include "base/text.h"
#include "tensor/gradient/gradient.h"
#include "tensor/passes.h"

/* Forward's float arguments of one role, and their gradients in backward. */
typedef struct {
    Tensors values, gradients;
} Gradients;

static Table frozen_parameters(const Function *forward, const PassOptions *options) {
    Context *ctx = forward->module->ctx;
    Table parameters = {0}, frozen = {0};
    EACH (argument, forward->arguments)
        if ((*argument)->role == ROLE_INPUT) table_put(ctx, &parameters, (*argument)->name, *argument);
    for (int at = 0; at < options->frozen_count; at++) {
        const Tensor *parameter = table_get(&parameters, intern(ctx, options->frozen[at]));
        if (!parameter)
            fail(ctx, STATUS_USAGE, forward->pos, "'%s' has no parameter '%s' to freeze",
                 forward->module->name, options->frozen[at]);
        table_add(ctx, &frozen, parameter);
    }
    return frozen;
}

static Gradients declare_gradients(const Function *forward, Function *backward, Role role,
                                   const Table *frozen) {
    Context *ctx = forward->module->ctx;
    Gradients declared = {0};
    EACH (each, forward->arguments) {
        Tensor *argument = *each;
        if (argument->role != role || !dtype_is_float(argument->type) || table_get(frozen, argument))
            continue;
        const char *name = intern(ctx, format(ctx, "d_%s", argument->name));
        Tensor *gradient =
            tensor_like(backward, name, role == ROLE_INPUT ? ROLE_OUTPUT : ROLE_INPUT, argument);
        if (gradient->name != name)
            fail(ctx, STATUS_INPUT, argument->pos,
                 "the gradient of '%s' is named '%s', but so is an argument or a size: rename one of them",
                 argument->name, name);
        gradient->replicated = argument->replicated;
        PUSH(ctx, declared.values, argument);
        PUSH(ctx, declared.gradients, gradient);
    }
    return declared;
}

static void clone_forward(const Function *forward, Cloner *cloner) {
    Context *ctx = forward->module->ctx;
    Nodes checks = {0}, others = {0};
    EACH (node, forward->nodes) {
        Nodes *kind = (*node)->kind == NODE_CHECK ? &checks : &others;
        PUSH(ctx, *kind, *node);
    }
    clone_nodes(cloner, checks, &cloner->into->nodes);
    clone_nodes(cloner, others, &cloner->into->nodes);
}

static void add_reverse_nodes(const Cloner *cloner, Gradients parameters, Gradients results) {
    Function *backward = cloner->into;
    Context *ctx = backward->module->ctx;
    EACH (value, parameters.values) *value = tensor_replaced(&cloner->clones, *value);
    EACH (value, results.values) *value = tensor_replaced(&cloner->clones, *value);
    Table active = active_tensors(ctx, backward->nodes, parameters.values, results.values);
    Sweep sweep = {.fn = backward, .ctx = ctx, .active = &active, .ranks = cloner->ranks};
    if (backward->module->ranks) mark_crossings(&sweep, results.values, results.gradients);
    for (int at = 0; at < results.values.count; at++)
        add_gradient_part(&sweep, results.values.at[at], results.gradients.at[at]);
    sweep_nodes(&sweep, backward->nodes);
    for (int at = 0; at < parameters.values.count; at++)
        sum_gradient(&sweep, parameters.values.at[at], parameters.gradients.at[at]);
    EACH (node, sweep.nodes) PUSH(ctx, backward->nodes, *node);
}

static void order_arguments(Function *backward, Gradients parameters, Gradients results) {
    Context *ctx = backward->module->ctx;
    Tensors reads = {0}, arguments = {0};
    Table read = {0}, gradients = {0};
    EACH (node, backward->nodes) node_reads(ctx, *node, &reads);
    EACH (tensor, reads) table_add(ctx, &read, *tensor);
    EACH (gradient, results.gradients) table_add(ctx, &gradients, *gradient);
    EACH (argument, backward->arguments)
        if (table_get(&read, *argument) && !table_get(&gradients, *argument)) PUSH(ctx, arguments, *argument);
    EACH (gradient, results.gradients) PUSH(ctx, arguments, *gradient);
    EACH (gradient, parameters.gradients) PUSH(ctx, arguments, *gradient);
    backward->arguments = arguments;
}

static void differentiate(Module *module, const PassOptions *options) {
    if (module->functions.count != 1 || module->functions.at[0]->name == intern(module->ctx, "backward"))
        fail(module->ctx, STATUS_USAGE, NOWHERE, "'%s' has a backward function already", module->name);
    Function *forward = module->functions.at[0];
    EACH (argument, forward->arguments)
        if ((*argument)->inout)
            fail(module->ctx, STATUS_INPUT, (*argument)->pos,
                 "'%s' has no gradient, since it overwrites '%s', which the backward function may need: make "
                 "the new value a result, and drop 'inout'",
                 module->name, (*argument)->name);
    Function *backward = function_new(module, "backward", LEVEL_GRAPH, forward->pos);
    Cloner *cloner = cloner_new(backward, true, NEW(module->ctx, RankNotes));
    /* The arguments claim their names before any temporary or axis can. */
    EACH (argument, forward->arguments) {
        Tensor *input = tensor_like(backward, (*argument)->name, ROLE_INPUT, *argument);
        input->replicated = (*argument)->replicated;
        if ((*argument)->role == ROLE_INPUT) cloner_map(cloner, *argument, input);
    }
    const Table frozen = frozen_parameters(forward, options);
    const Gradients results = declare_gradients(forward, backward, ROLE_OUTPUT, &frozen);
    const Gradients parameters = declare_gradients(forward, backward, ROLE_INPUT, &frozen);
    clone_forward(forward, cloner);
    add_reverse_nodes(cloner, parameters, results);
    replay_exchanges(cloner->ranks, forward, backward, backward->nodes);
    save_or_recompute(forward, cloner);
    remove_dead_values(backward);
    record_exchanges(cloner->ranks, forward, backward);
    order_arguments(backward, parameters, results);
}

const Pass pass_differentiate = {
    .name = "differentiate",
    .summary = "add the backward function, and choose what it recomputes and what is saved for it",
    .level = LEVEL_GRAPH,
    .spoils = ALL_ANALYSES,
    .on_module = differentiate,
};
