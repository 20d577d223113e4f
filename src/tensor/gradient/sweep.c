/* The reverse sweep: visits nodes last to first, and sums the parts of each one's gradient before handing
 * it on. A loop becomes a second loop that undoes one iteration at a time, from the carries' histories. */
#include "base/text.h"
#include "tensor/gradient/gradient.h"

/* A longer sum is split, so that no expression grows with the program. */
enum { MAX_SUMMED_PARTS = 32 };

static bool is_active(const Sweep *sweep, const Tensor *tensor) {
    return table_get(sweep->active, tensor) != NULL;
}

static Tensors *parts_of(Sweep *sweep, const Tensor *tensor) {
    return RECORD(sweep->ctx, &sweep->parts, tensor, Tensors);
}

Tensor *gradient_tensor(const Sweep *sweep, const Tensor *of) {
    return tensor_new(sweep->fn, format(sweep->ctx, "d_%s", of->name), ROLE_TEMPORARY,
                      dtype_computed(of->type), of->shape, of->rank, of->pos);
}

void add_gradient_part(Sweep *sweep, Tensor *of, Tensor *part) {
    if (!is_active(sweep, of)) return;
    Tensors *parts = parts_of(sweep, of);
    if (!parts->count) PUSH(sweep->ctx, sweep->receivers, of);
    PUSH(sweep->ctx, *parts, part);
}

void sum_gradient(Sweep *sweep, const Tensor *of, Tensor *total) {
    Context *ctx = sweep->ctx;
    const Tensors parts = *parts_of(sweep, of);
    *parts_of(sweep, of) = (Tensors){0};
    const Axes axes = tensor_axes(sweep->fn, total);
    const DType type = dtype_computed(total->type);
    const Expr *sum = expr_number(ctx, type, 0);
    for (int at = 0; at < parts.count; at++) {
        if (at && at % MAX_SUMMED_PARTS == 0) {
            const Expr *so_far = tensor_at(ctx, gradient_tensor(sweep, of), axes);
            PUSH(ctx, sweep->nodes, node_compute(ctx, of->pos, axes, so_far, OP_NONE, sum));
            sum = so_far;
        }
        const Expr *part = expr_cast(ctx, type, tensor_at(ctx, parts.at[at], axes));
        sum = at ? expr_add(ctx, sum, part) : part;
    }
    PUSH(ctx, sweep->nodes, node_compute(ctx, of->pos, axes, tensor_at(ctx, total, axes), OP_NONE, sum));
}

static Tensor *summed_gradient(Sweep *sweep, const Tensor *of) {
    Tensor *total = gradient_tensor(sweep, of);
    sum_gradient(sweep, of, total);
    return total;
}

/* As that, but a lone part stands for itself, even if it is narrow. NULL if there is none. */
static Tensor *take_gradient(Sweep *sweep, const Tensor *of) {
    Tensors *parts = parts_of(sweep, of);
    if (parts->count > 1) return summed_gradient(sweep, of);
    return parts->count ? parts->at[--parts->count] : NULL;
}

/* The reverse of one loop while it is being built. */
typedef struct {
    Sweep *outer, body;
    Node *loop;
    const Expr *iteration; /* the forward iteration that is being undone */
    Cloner *cloner;        /* from the forward body to its recomputation */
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
    EACH (original, cloner->originals)
        if (is_active(body, *original))
            table_add(body->ctx, body->active, tensor_replaced(&cloner->clones, *original));
    return recomputed;
}

static Carry gradient_carry(const Sweep *sweep, const Tensor *of, Tensor *initial) {
    Carry carry = {.initial = initial, .current = gradient_tensor(sweep, of)};
    carry.next = gradient_tensor(sweep, of);
    carry.final = gradient_tensor(sweep, of);
    return carry;
}

static bool carries_gradient(const Sweep *sweep, const Carry *carry) {
    return is_active(sweep, carry->current) || is_active(sweep, carry->final);
}

/* The gradient of a carry starts as that of its final value, and enters the body at its next value. */
static void open_gradient_carry(Reversal *reversal, const Carry *forward) {
    Sweep *outer = reversal->outer, *body = &reversal->body;
    const Table *clones = &reversal->cloner->clones;
    const Carry carry = gradient_carry(outer, forward->current, summed_gradient(outer, forward->final));
    PUSH(body->ctx, reversal->loop->repeat.carries, carry);
    add_gradient_part(body, tensor_replaced(clones, forward->next), carry.current);
    Tensor *of_history = forward->history ? take_gradient(outer, forward->history) : NULL;
    if (!of_history) return;
    Tensor *slice = gradient_tensor(body, forward->current);
    read_iteration(reversal, slice, of_history);
    add_gradient_part(body, tensor_replaced(clones, forward->current), slice);
}

/* What the body has not consumed belongs to tensors from before the loop: sum it over the iterations. */
static void accumulate_invariants(Reversal *reversal) {
    Sweep *outer = reversal->outer, *body = &reversal->body;
    for (int at = 0; at < body->receivers.count; at++) {
        Tensor *tensor = body->receivers.at[at];
        if (!parts_of(body, tensor)->count) continue;
        const Carry carry = gradient_carry(outer, tensor, gradient_tensor(outer, tensor));
        PUSH(outer->ctx, outer->nodes, node_zeros(outer->fn, reversal->loop->pos, carry.initial));
        add_gradient_part(body, tensor, carry.current);
        sum_gradient(body, tensor, carry.next);
        PUSH(body->ctx, reversal->loop->repeat.carries, carry);
        add_gradient_part(outer, tensor, carry.final);
    }
}

static bool receives_gradient(Sweep *sweep, const Node *node) {
    Tensors defined = {0};
    node_defines(sweep->ctx, node, &defined);
    EACH (tensor, defined)
        if (parts_of(sweep, *tensor)->count) return true;
    return false;
}

static void reverse_loop(Sweep *sweep, Node *forward) {
    Context *ctx = sweep->ctx;
    const Expr *count = forward->repeat.counter.extent;
    const Expr *counter = function_fresh_var(sweep->fn, "back", TYPE_INDEX, 1);
    Reversal reversal = {.outer = sweep,
                         .body = {.fn = sweep->fn, .ctx = ctx, .active = sweep->active},
                         .loop = node_repeat(ctx, forward->pos, (Axis){counter, count}),
                         .iteration = expr_sub(ctx, expr_plus(ctx, count, -1), counter),
                         .cloner = cloner_new(sweep->fn, false)};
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
    accumulate_invariants(&reversal);
    reversal.loop->repeat.body = reversal.body.nodes;
    PUSH(ctx, sweep->nodes, reversal.loop);
}

void sweep_nodes(Sweep *sweep, Nodes nodes) {
    for (int at = nodes.count - 1; at >= 0; at--) {
        Node *node = nodes.at[at];
        if (!receives_gradient(sweep, node)) continue;
        if (node->kind == NODE_REPEAT)
            reverse_loop(sweep, node);
        else
            differentiate_compute(sweep, node, take_gradient(sweep, computed_tensor(node)));
    }
}
