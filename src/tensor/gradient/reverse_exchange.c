/* The gradients of exchanges. That of a replicated value is replicated too, so an all-reduce and an
 * all-gather need no communication on the way back. */
#include "tensor/gradient/gradient.h"

/* Below this, the extra call of a split all-reduce costs more than its work. */
enum { LEAST_SPLIT_BYTES = 16 << 10 };

/* A lone part may be narrow, but gradients travel in the type in which they are computed. */
static Tensor *wide_gradient(Sweep *sweep, const Tensor *of) {
    Tensor *gradient = gradient_tensor(sweep, of);
    sum_gradient(sweep, of, gradient);
    return gradient;
}

static void send_back(Sweep *sweep, Pos pos, Exchange exchange, Tensor *gradient, Tensor *to) {
    exchange.input = gradient;
    exchange.output = gradient_tensor(sweep, to);
    PUSH(sweep->ctx, sweep->nodes, node_exchange(sweep->ctx, pos, exchange));
    add_gradient_part(sweep, to, exchange.output);
}

void reverse_crossing(Sweep *sweep, const Node *copy) {
    Tensor *source = copied_tensor(copy);
    const Exchange sum = {.kind = COLLECTIVE_ALLREDUCE,
                          .whole = nominal_bytes(sweep->fn->module, source) < LEAST_SPLIT_BYTES};
    send_back(sweep, source->pos, sum, wide_gradient(sweep, computed_tensor(copy)), source);
    remark(sweep->fn, TOPIC_COLLECTIVE, NULL, source,
           "its gradient is all-reduced: it is replicated, and each rank's own work uses it");
}

static Tensor *over_ranks(Sweep *sweep, const Node *node, Tensor *gradient) {
    Context *ctx = sweep->ctx;
    Tensor *scaled = gradient_tensor(sweep, node->exchange.output);
    const Axes axes = tensor_axes(sweep->fn, scaled);
    const Expr *value = expr_binary(ctx, OP_DIV, tensor_at(ctx, gradient, axes),
                                    expr_number(ctx, gradient->type, sweep->fn->module->ranks));
    PUSH(ctx, sweep->nodes, node_compute(ctx, node->pos, axes, tensor_at(ctx, scaled, axes), OP_NONE, value));
    return scaled;
}

static Tensor *own_share(Sweep *sweep, const Node *node, Tensor *gradient) {
    Context *ctx = sweep->ctx;
    Tensor *share = gradient_tensor(sweep, node->exchange.input);
    const Axes axes = tensor_axes(sweep->fn, share);
    const Expr *place = tensor_at(ctx, share, axes), *subscripts[MAX_RANK];
    subscripts[0] =
        expr_add(ctx, expr_mul(ctx, module_rank(sweep->fn->module), share->shape[0]), place->args[0]);
    for (int at = 1; at < axes.count; at++) subscripts[at] = place->args[at];
    PUSH(
        ctx, sweep->nodes,
        node_compute(ctx, node->pos, axes, place, OP_NONE, expr_load(ctx, gradient, subscripts, axes.count)));
    return share;
}

static void require_differentiable(Context *ctx, const Node *node) {
    const Exchange *exchange = &node->exchange;
    const char *name = exchange_name(exchange->kind), *operation = combiner_name(exchange->combiner);
    if (exchange->uneven)
        fail(ctx, STATUS_USAGE, node->pos, "an uneven %s has no gradient: differentiate before splitting",
             name);
    if (exchange->combiner != COMBINE_SUM && exchange->combiner != COMBINE_AVERAGE)
        fail(ctx, STATUS_INPUT, node->pos,
             "%s with %s has no gradient: detach() its argument, or apply the reducer %s to an all_gather",
             name, operation, operation);
}

void reverse_exchange(Sweep *sweep, const Node *node) {
    const Exchange *forward = &node->exchange;
    require_differentiable(sweep->ctx, node);
    Tensor *gradient = wide_gradient(sweep, forward->output);
    if (forward->combiner == COMBINE_AVERAGE) gradient = over_ranks(sweep, node, gradient);
    Exchange back = {.kind = forward->kind};
    switch (forward->kind) {
    case COLLECTIVE_ALLREDUCE: add_gradient_part(sweep, forward->input, gradient); return;
    case COLLECTIVE_REDUCESCATTER: back.kind = COLLECTIVE_ALLGATHER; break;
    case COLLECTIVE_ALLGATHER:
        if (!table_get(&sweep->ranks->summed, forward->output)) {
            add_gradient_part(sweep, forward->input, own_share(sweep, node, gradient));
            return;
        }
        back.kind = COLLECTIVE_REDUCESCATTER;
        break;
    default: back.algorithm = forward->algorithm;
    }
    send_back(sweep, node->pos, back, gradient, forward->input);
}
