/* Cloning nodes, so that backward can compute forward's values again. */
#include "tensor/gradient/gradient.h"

Cloner *cloner_new(Function *into, bool across_functions, RankNotes *ranks) {
    Cloner *cloner = NEW(into->module->ctx, Cloner);
    *cloner = (Cloner){.into = into, .across_functions = across_functions, .ranks = ranks};
    cloner->rewrite = tensor_replacement(into->module->ctx, &cloner->clones);
    return cloner;
}

void cloner_map(Cloner *cloner, Tensor *original, Tensor *clone) {
    table_put(cloner->rewrite.ctx, &cloner->clones, original, clone);
    PUSH(cloner->rewrite.ctx, cloner->originals, original);
}

static Tensor *clone_tensor(Cloner *cloner, Tensor *original) {
    Tensor *clone = tensor_like(cloner->into, original->name, ROLE_TEMPORARY, original);
    cloner_map(cloner, original, clone);
    if (table_get(&cloner->ranks->summed, original))
        table_add(cloner->rewrite.ctx, &cloner->ranks->summed, clone);
    return clone;
}

/* Each name gets one new name for the whole function, so axes that differ keep differing. */
static Axis clone_axis(Cloner *cloner, Axis axis) {
    Rewrite *rewrite = &cloner->rewrite;
    if (cloner->across_functions && !table_get(&rewrite->done, axis.var))
        table_put(rewrite->ctx, &rewrite->done, axis.var,
                  function_fresh_var(cloner->into, axis.var->name, TYPE_INDEX, 1));
    return (Axis){cloner->across_functions ? expr_rewrite(rewrite, axis.var) : axis.var,
                  expr_rewrite(rewrite, axis.extent)};
}

static Node *clone_compute(Cloner *cloner, const Node *node) {
    Context *ctx = cloner->rewrite.ctx;
    Axes axes = {0};
    EACH (axis, node->compute.axes) PUSH(ctx, axes, clone_axis(cloner, *axis));
    const Expr *place = same_element(ctx, clone_tensor(cloner, computed_tensor(node)), node->compute.place);
    Node *clone = node_compute(ctx, node->pos, axes, place, node->compute.reducer, node->compute.value);
    node_rewrite(clone, &cloner->rewrite);
    return clone;
}

static Node *clone_exchange(Cloner *cloner, const Node *node) {
    Context *ctx = cloner->rewrite.ctx;
    Exchange exchange = node->exchange;
    exchange.input = tensor_replaced(&cloner->clones, exchange.input);
    exchange.output = clone_tensor(cloner, exchange.output);
    const Replay *earlier = table_get(&cloner->ranks->replays, node->exchange.output);
    const Axes iteration = earlier ? earlier->iteration : cloner->loops;
    if (iteration.count) {
        Replay *replay = RECORD(ctx, &cloner->ranks->replays, exchange.output, Replay);
        replay->original = earlier ? earlier->original : node->exchange.output;
        EACH (loop, iteration)
            PUSH(ctx, replay->iteration,
                 (Axis){earlier ? expr_rewrite(&cloner->rewrite, loop->var) : loop->var, loop->extent});
    }
    return node_exchange(ctx, node->pos, exchange);
}

static Node *clone_loop(Cloner *cloner, const Node *loop) {
    Context *ctx = cloner->rewrite.ctx;
    Node *clone = node_repeat(ctx, loop->pos, clone_axis(cloner, loop->repeat.counter));
    EACH (carry, loop->repeat.carries) clone_tensor(cloner, carry->current);
    PUSH(ctx, cloner->loops, clone->repeat.counter);
    clone_nodes(cloner, loop->repeat.body, &clone->repeat.body);
    cloner->loops.count--;
    EACH (carry, loop->repeat.carries) {
        Carry cloned = {.initial = tensor_replaced(&cloner->clones, carry->initial),
                        .current = tensor_replaced(&cloner->clones, carry->current),
                        .next = tensor_replaced(&cloner->clones, carry->next),
                        .final = clone_tensor(cloner, carry->final)};
        if (carry->history) cloned.history = clone_tensor(cloner, carry->history);
        PUSH(ctx, clone->repeat.carries, cloned);
    }
    return clone;
}

void clone_nodes(Cloner *cloner, Nodes nodes, Nodes *clones) {
    Context *ctx = cloner->rewrite.ctx;
    EACH (each, nodes) {
        const Node *node = *each;
        if (node->kind == NODE_COMPUTE) PUSH(ctx, *clones, clone_compute(cloner, node));
        if (node->kind == NODE_REPEAT) PUSH(ctx, *clones, clone_loop(cloner, node));
        if (node->kind == NODE_EXCHANGE) PUSH(ctx, *clones, clone_exchange(cloner, node));
        if (node->kind != NODE_CHECK) continue;
        Tensors reads = {0};
        node_reads(ctx, node, &reads);
        if (reads.count || !cloner->across_functions) continue;
        PUSH(ctx, *clones, node_check(ctx, node->pos, node->check));
        node_rewrite(LAST(*clones), &cloner->rewrite);
    }
}
