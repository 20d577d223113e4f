/* The reverse sweep: visits nodes last to first, and sums the parts of each one's gradient before handing
 * it on. */
#include "base/text.h"
#include "tensor/gradient/gradient.h"

/* A longer sum is split, so that no expression grows with the program. */
enum { MAX_SUMMED_PARTS = 32 };

bool has_gradient(const Sweep *sweep, const Tensor *tensor) {
    const Tensors *parts = table_get(&sweep->parts, tensor);
    return parts && parts->count;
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

Tensor *take_gradient(Sweep *sweep, const Tensor *of) {
    Tensors *parts = parts_of(sweep, of);
    if (parts->count == 1) return parts->at[--parts->count];
    Tensor *total = gradient_tensor(sweep, of);
    sum_gradient(sweep, of, total);
    return total;
}

static bool receives_gradient(const Sweep *sweep, const Node *node) {
    Tensors defined = {0};
    node_defines(sweep->ctx, node, &defined);
    EACH (tensor, defined)
        if (has_gradient(sweep, *tensor)) return true;
    return false;
}

void sweep_nodes(Sweep *sweep, Nodes nodes) {
    for (int at = nodes.count - 1; at >= 0; at--) {
        Node *node = nodes.at[at];
        if (!receives_gradient(sweep, node)) continue;
        if (node->kind == NODE_REPEAT)
            reverse_loop(sweep, node);
        else if (node->kind == NODE_EXCHANGE)
            reverse_exchange(sweep, node);
        else if (table_get(&sweep->ranks->summed, computed_tensor(node)))
            reverse_crossing(sweep, node);
        else
            differentiate_compute(sweep, node, take_gradient(sweep, computed_tensor(node)));
    }
}
