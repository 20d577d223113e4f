/* Activity analysis: a tensor needs a gradient only if a parameter moves it and it moves a result. */
#include "tensor/gradient/gradient.h"

bool passes_gradient(const Expr *expr) {
    switch (expr->op) {
    case OP_DETACH:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
    case OP_TRUNC:
    case OP_FLOORDIV: return false;
    default: return expr->loads && dtype_is_float(expr->type);
    }
}

static void differentiable_reads(Context *ctx, const Expr *expr, Tensors *found) {
    if (!passes_gradient(expr)) return;
    if (expr->op == OP_LOAD) PUSH(ctx, *found, expr->tensor);
    for (int at = 0; at < expr->count; at++) differentiable_reads(ctx, expr->args[at], found);
}

static Tensors differentiable_sources(Context *ctx, const Table *definitions, const Tensor *tensor) {
    const Definition *definition = table_get(definitions, tensor);
    Tensors sources = {0};
    if (definition && definition->node->kind == NODE_COMPUTE)
        differentiable_reads(ctx, definition->node->compute.value, &sources);
    else
        tensor_sources(ctx, definitions, tensor, &sources);
    return sources;
}

Table active_tensors(Context *ctx, Nodes nodes, Tensors parameters, Tensors results) {
    Table definitions = {0}, useful = {0}, readers = {0}, active = {0};
    find_definitions(ctx, nodes, &definitions);
    Tensors pending = {0};
    EACH (result, results) PUSH(ctx, pending, *result);
    while (pending.count) {
        Tensor *tensor = pending.at[--pending.count];
        if (!table_add(ctx, &useful, tensor)) continue;
        const Tensors sources = differentiable_sources(ctx, &definitions, tensor);
        EACH (source, sources) {
            Tensors *its_readers = RECORD(ctx, &readers, *source, Tensors);
            PUSH(ctx, *its_readers, tensor);
            PUSH(ctx, pending, *source);
        }
    }
    EACH (parameter, parameters) PUSH(ctx, pending, *parameter);
    while (pending.count) {
        const Tensor *tensor = pending.at[--pending.count];
        const Tensors *its_readers = table_get(&readers, tensor);
        if (table_add(ctx, &active, tensor) && its_readers)
            EACH (reader, *its_readers) PUSH(ctx, pending, *reader);
    }
    return active;
}
