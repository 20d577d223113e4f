/* The reverse of a loop is a second loop that undoes one iteration at a time. It recomputes the body from
 * the carries' histories, and carries the gradients of the carries and of what the body reads from outside.
 */
#include "base/text.h"
#include "tensor/gradient/gradient.h"

/* A tensor that is never defined: only its gradient is. */
typedef struct {
    const Expr *place; /* in the window */
    const Expr *load;  /* of the outer tensor, which that stands for */
    Axes axes;
    Carry gradient;
} Window;

typedef struct Reversal {
    Sweep *outer, body;
    Node *loop;
    const Expr *iteration; /* the forward iteration that is being undone */
    Cloner *cloner;        /* from the forward body to its recomputation */
    Table recomputed;      /* the set of tensors in that */
    VEC(Window) windows;
} Reversal;

static Tensor *history_of(Function *fn, Carry *carry, const Expr *count) {
    const Tensor *current = carry->current;
    const Expr *shape[MAX_RANK + 1] = {count};
    for (int at = 0; at < current->rank; at++) shape[at + 1] = current->shape[at];
    if (!carry->history)
        carry->history = tensor_new(fn, format(fn->module->ctx, "%s_history", current->name), ROLE_TEMPORARY,
                                    current->type, shape, current->rank + 1, current->pos);
    return carry->history;
}

/* Defines `slice` as the entry of a history, or of its gradient, for the iteration being undone. */
static void read_iteration(Reversal *reversal, Tensor *slice, Tensor *history) {
    Context *ctx = reversal->body.ctx;
    const Axes axes = tensor_axes(reversal->body.fn, slice);
    const Expr *subscripts[MAX_RANK] = {reversal->iteration};
    for (int at = 0; at < axes.count; at++) subscripts[at + 1] = axes.at[at].var;
    PUSH(ctx, reversal->body.nodes,
         node_compute(ctx, reversal->loop->pos, axes, tensor_at(ctx, slice, axes), OP_NONE,
                      expr_cast(ctx, slice->type, expr_load(ctx, history, subscripts, history->rank))));
}

/* Every carry gets a history here; those that turn out to be unread are dead values. */
static Nodes recompute_iteration(Reversal *reversal, Node *forward) {
    Sweep *body = &reversal->body;
    Cloner *cloner = reversal->cloner;
    table_put(body->ctx, &cloner->rewrite.done, forward->repeat.counter.var, reversal->iteration);
    EACH (carry, forward->repeat.carries) {
        Tensor *current = tensor_like(body->fn, carry->current->name, ROLE_TEMPORARY, carry->current);
        read_iteration(reversal, current, history_of(body->fn, carry, forward->repeat.counter.extent));
        cloner_map(cloner, carry->current, current);
    }
    Nodes recomputed = {0};
    clone_nodes(cloner, forward->repeat.body, &recomputed);
    EACH (node, recomputed) PUSH(body->ctx, body->nodes, *node);
    EACH (original, cloner->originals) {
        const Tensor *clone = tensor_replaced(&cloner->clones, *original);
        table_add(body->ctx, &reversal->recomputed, clone);
        if (is_active(body, *original)) table_add(body->ctx, body->active, clone);
    }
    return recomputed;
}

static Carry gradient_carry(const Sweep *sweep, const Tensor *of) {
    Carry carry = {0};
    Tensor **tensors[] = {&carry.initial, &carry.current, &carry.next, &carry.final};
    for (int at = 0; at < COUNT_OF(tensors); at++) *tensors[at] = gradient_tensor(sweep, of);
    return carry;
}

static Carry carry_from_zero(Reversal *reversal, const Tensor *of) {
    Sweep *outer = reversal->outer;
    const Carry carry = gradient_carry(outer, of);
    PUSH(outer->ctx, outer->nodes, node_zeros(outer->fn, reversal->loop->pos, carry.initial));
    return carry;
}

static bool carries_gradient(const Sweep *sweep, const Carry *carry) {
    return is_active(sweep, carry->current) || is_active(sweep, carry->final);
}

/* The gradient of a carry starts as that of its final value, and enters the body at its next value. */
static void open_gradient_carry(Reversal *reversal, const Carry *forward) {
    Sweep *outer = reversal->outer, *body = &reversal->body;
    const Table *clones = &reversal->cloner->clones;
    const Carry carry = gradient_carry(outer, forward->current);
    sum_gradient(outer, forward->final, carry.initial);
    PUSH(body->ctx, reversal->loop->repeat.carries, carry);
    add_gradient_part(body, tensor_replaced(clones, forward->next), carry.current);
    if (!has_gradient(outer, forward->history)) return;
    Tensor *slice = gradient_tensor(body, forward->current);
    read_iteration(reversal, slice, take_gradient(outer, forward->history));
    add_gradient_part(body, tensor_replaced(clones, forward->current), slice);
}

static bool reads_recomputed(const Reversal *reversal, const Expr *load) {
    Exprs loads = {0};
    expr_collect(reversal->body.ctx, load, OP_LOAD, &loads);
    EACH (each, loads)
        if (table_get(&reversal->recomputed, (*each)->tensor)) return true;
    return false;
}

const Expr *through_window(Sweep *sweep, const Expr *load, PlaceAxes split) {
    Context *ctx = sweep->ctx;
    Axes ranges = {0};
    for (const Reversal *around = sweep->reversal; around; around = around->outer->reversal)
        PUSH(ctx, ranges, around->loop->repeat.counter);
    if (!sweep->reversal || !expr_uses_axes(load, ranges) || split.kept.count > MAX_USER_RANK ||
        reads_recomputed(sweep->reversal, load))
        return load;
    EACH (axis, split.kept) PUSH(ctx, ranges, *axis);
    if (!axes_never_empty(split.reduced) && !loads_in_range(ctx, load, ranges)) return load;
    const Expr *place = place_over(sweep->fn, load->tensor->name, load->type, split.kept, load->tensor->pos);
    table_add(ctx, sweep->active, place->tensor);
    PUSH(ctx, sweep->reversal->windows, (Window){.place = place, .load = load, .axes = split.kept});
    return place;
}

/* A history is the one way for a value of each iteration to leave a loop. */
static void record_window(Reversal *reversal, Window *window) {
    window->gradient = carry_from_zero(reversal, window->place->tensor);
    history_of(reversal->body.fn, &window->gradient, reversal->loop->repeat.counter.extent);
    sum_gradient(&reversal->body, window->place->tensor, window->gradient.next);
    PUSH(reversal->body.ctx, reversal->loop->repeat.carries, window->gradient);
}

/* After the loop, an iteration's value is the next entry of the history, or else the final value. */
static void scatter_window(Reversal *reversal, const Window *window) {
    Context *ctx = reversal->outer->ctx;
    const Axis counter = reversal->loop->repeat.counter;
    const Expr *last = expr_plus(ctx, counter.extent, -1);
    const Expr *subscripts[MAX_RANK] = {expr_binary(ctx, OP_MIN, expr_plus(ctx, counter.var, 1), last)};
    Axes axes = {0};
    PUSH(ctx, axes, counter);
    EACH (axis, window->axes) {
        subscripts[axes.count] = axis->var;
        PUSH(ctx, axes, *axis);
    }
    const Expr *value = expr_select(ctx, expr_binary(ctx, OP_LT, counter.var, last),
                                    expr_load(ctx, window->gradient.history, subscripts, axes.count),
                                    same_element(ctx, window->gradient.final, window->place));
    contribute(reversal->outer, reversal->loop->pos, axes, window->load, adjoint_everywhere(ctx, value));
}

/* What the body has not consumed belongs to tensors from before the loop: sum it over the iterations. */
static void accumulate_invariants(Reversal *reversal) {
    Sweep *outer = reversal->outer, *body = &reversal->body;
    for (int at = 0; at < body->receivers.count; at++) {
        Tensor *tensor = body->receivers.at[at];
        if (!has_gradient(body, tensor)) continue;
        const Carry carry = carry_from_zero(reversal, tensor);
        add_gradient_part(body, tensor, carry.current);
        sum_gradient(body, tensor, carry.next);
        PUSH(body->ctx, reversal->loop->repeat.carries, carry);
        add_gradient_part(outer, tensor, carry.final);
    }
}

void reverse_loop(Sweep *sweep, Node *forward) {
    Context *ctx = sweep->ctx;
    const Expr *count = forward->repeat.counter.extent;
    const Expr *counter = function_fresh_var(sweep->fn, "back", TYPE_INDEX, 1);
    Reversal reversal = {.outer = sweep,
                         .body = {.fn = sweep->fn,
                                  .ctx = ctx,
                                  .active = sweep->active,
                                  .ranks = sweep->ranks,
                                  .reversal = &reversal},
                         .loop = node_repeat(ctx, forward->pos, (Axis){counter, count}),
                         .iteration = expr_sub(ctx, expr_plus(ctx, count, -1), counter),
                         .cloner = cloner_new(sweep->fn, false, sweep->ranks)};
    const Nodes recomputed = recompute_iteration(&reversal, forward);
    EACH (carry, forward->repeat.carries)
        if (carries_gradient(sweep, carry)) open_gradient_carry(&reversal, carry);
    sweep_nodes(&reversal.body, recomputed);
    int opened = 0;
    EACH (carry, forward->repeat.carries) {
        if (!carries_gradient(sweep, carry)) continue;
        const Carry *gradient = &reversal.loop->repeat.carries.at[opened++];
        sum_gradient(&reversal.body, tensor_replaced(&reversal.cloner->clones, carry->current),
                     gradient->next);
        add_gradient_part(sweep, carry->initial, gradient->final);
    }
    EACH (window, reversal.windows) record_window(&reversal, window);
    accumulate_invariants(&reversal);
    reversal.loop->repeat.body = reversal.body.nodes;
    PUSH(ctx, sweep->nodes, reversal.loop);
    EACH (window, reversal.windows) scatter_window(&reversal, window);
}
