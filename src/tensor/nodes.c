/* Questions about the nodes of a graph, and small edits of them. */
#include "tensor/nodes.h"

bool expr_uses_axes(const Expr *expr, Axes axes) {
    if (expr->op == OP_VAR) return axes_find(axes, expr) >= 0;
    for (int at = 0; at < expr->count; at++)
        if (expr_uses_axes(expr->args[at], axes)) return true;
    return false;
}

bool axes_never_empty(Axes axes) {
    EACH (axis, axes)
        if (expr_integer_or(axis->extent, 0) <= 0) return false;
    return true;
}

const Expr *place_over(Function *fn, const char *hint, DType type, Axes axes, Pos pos) {
    const Expr *shape[MAX_RANK] = {0};
    for (int at = 0; at < axes.count; at++) shape[at] = axes.at[at].extent;
    return tensor_at(fn->module->ctx, tensor_new(fn, hint, ROLE_TEMPORARY, type, shape, axes.count, pos),
                     axes);
}

bool place_is_plain(const Expr *place, Axes axes) {
    for (int at = 0; at < place->count; at++) {
        const int axis = axes_find(axes, place->args[at]);
        if (axis < 0 || axes.at[axis].extent != place->tensor->shape[at]) return false;
        for (int before = 0; before < at; before++)
            if (place->args[before] == place->args[at]) return false;
    }
    return true;
}

PlaceAxes place_axes(Context *ctx, const Expr *place, Axes axes) {
    PlaceAxes split = {0};
    for (int at = 0; at < place->count; at++)
        EACH (axis, axes)
            if (expr_contains(place->args[at], axis->var) && axes_find(split.kept, axis->var) < 0)
                PUSH(ctx, split.kept, *axis);
    EACH (axis, axes)
        if (axes_find(split.kept, axis->var) < 0) PUSH(ctx, split.reduced, *axis);
    return split;
}

bool loads_in_range(Context *ctx, const Expr *expr, Axes axes) {
    if (!expr->loads) return true;
    for (int at = 0; at < expr->count; at++) {
        if (!loads_in_range(ctx, expr->args[at], axes)) return false;
        if (expr->op == OP_LOAD && !index_within(ctx, expr->args[at], expr->tensor->shape[at], axes))
            return false;
    }
    return true;
}

Tensor *copied_tensor(const Node *node) {
    if (node->kind != NODE_COMPUTE || node->compute.reducer != OP_NONE) return NULL;
    const Expr *place = node->compute.place, *value = node->compute.value;
    if (value->op != OP_LOAD || value->type != place->type) return NULL;
    if (!tensor_same_shape(value->tensor, place->tensor)) return NULL;
    for (int at = 0; at < place->count; at++)
        if (value->args[at] != place->args[at]) return NULL;
    return value->tensor;
}

Node *node_copy(Function *fn, Pos pos, Tensor *to, Tensor *from) {
    Context *ctx = fn->module->ctx;
    const Axes axes = tensor_axes(fn, to);
    const Expr *place = tensor_at(ctx, to, axes);
    return node_compute(ctx, pos, axes, place, OP_NONE,
                        expr_load(ctx, from, place->args + (to->rank - from->rank), from->rank));
}

Node *node_zeros(Function *fn, Pos pos, Tensor *tensor) {
    Context *ctx = fn->module->ctx;
    const Axes axes = tensor_axes(fn, tensor);
    return node_compute(ctx, pos, axes, tensor_at(ctx, tensor, axes), OP_NONE,
                        expr_number(ctx, tensor->type, 0));
}

static void expr_tensors(Context *ctx, const Expr *expr, Tensors *found) {
    if (!expr->loads) return;
    if (expr->op == OP_LOAD) PUSH(ctx, *found, expr->tensor);
    for (int at = 0; at < expr->count; at++) expr_tensors(ctx, expr->args[at], found);
}

void node_reads(Context *ctx, const Node *node, Tensors *found) {
    switch (node->kind) {
    case NODE_COMPUTE:
        for (int at = 0; at < node->compute.place->count; at++)
            expr_tensors(ctx, node->compute.place->args[at], found);
        expr_tensors(ctx, node->compute.value, found);
        break;
    case NODE_REPEAT:
        EACH (carry, node->repeat.carries) PUSH(ctx, *found, carry->initial);
        EACH (inner, node->repeat.body) node_reads(ctx, *inner, found);
        break;
    case NODE_CHECK:
        expr_tensors(ctx, node->check.condition, found);
        if (node->check.detail) expr_tensors(ctx, node->check.detail, found);
        break;
    case NODE_EXCHANGE: PUSH(ctx, *found, node->exchange.input); break;
    }
}

void node_defines(Context *ctx, const Node *node, Tensors *found) {
    if (node_output(node)) PUSH(ctx, *found, node_output(node));
    if (node->kind != NODE_REPEAT) return;
    EACH (carry, node->repeat.carries) {
        PUSH(ctx, *found, carry->final);
        if (carry->history) PUSH(ctx, *found, carry->history);
    }
}

void node_rewrite(Node *node, Rewrite *rewrite) {
    if (node->kind == NODE_CHECK) {
        node->check.condition = expr_rewrite(rewrite, node->check.condition);
        if (node->check.detail) node->check.detail = expr_rewrite(rewrite, node->check.detail);
        return;
    }
    const Expr *place = node->compute.place, *subscripts[MAX_RANK];
    for (int at = 0; at < place->count; at++) subscripts[at] = expr_rewrite(rewrite, place->args[at]);
    node->compute.place = expr_rebuild(rewrite->ctx, place, subscripts);
    node->compute.value = expr_rewrite(rewrite, node->compute.value);
}

Tensor *tensor_replaced(const Table *replacements, Tensor *tensor) {
    Tensor *replacement = table_get(replacements, tensor);
    return replacement ? replacement : tensor;
}

static const Expr *replace_load(Context *ctx, const Expr *expr, void *replacements) {
    Tensor *replacement = expr->op == OP_LOAD ? table_get(replacements, expr->tensor) : NULL;
    return replacement ? same_element(ctx, replacement, expr) : expr;
}

Rewrite tensor_replacement(Context *ctx, const Table *replacements) {
    return (Rewrite){.ctx = ctx, .rule = replace_load, .data = (void *)replacements};
}

void node_replace_reads(Node *node, Rewrite *replacement) {
    if (node->kind == NODE_EXCHANGE)
        node->exchange.input = tensor_replaced(replacement->data, node->exchange.input);
    else
        node_rewrite(node, replacement);
}

double nominal_size(const Module *module, const Expr *size) {
    enum { NOMINAL_SIZE = 1024 };
    Context *ctx = module->ctx;
    Rewrite nominal = {.ctx = ctx};
    if (!expr_is_const(size))
        EACH (each, module->sizes) table_put(ctx, &nominal.done, *each, expr_index(ctx, NOMINAL_SIZE));
    return (double)expr_integer_or(expr_is_const(size) ? size : expr_rewrite(&nominal, size), NOMINAL_SIZE);
}

double nominal_bytes(const Module *module, const Tensor *tensor) {
    double bytes = dtype_bytes(tensor->type);
    for (int at = 0; at < tensor->rank; at++) bytes *= nominal_size(module, tensor->shape[at]);
    return bytes;
}

void find_definitions(Context *ctx, Nodes nodes, Table *definitions) {
    EACH (each, nodes) {
        Node *node = *each;
        if (node_output(node)) RECORD(ctx, definitions, node_output(node), Definition)->node = node;
        if (node->kind != NODE_REPEAT) continue;
        EACH (carry, node->repeat.carries) {
            Definition *definition = RECORD(ctx, definitions, carry->current, Definition);
            *definition = (Definition){node, carry};
            table_put(ctx, definitions, carry->final, definition);
            if (carry->history) table_put(ctx, definitions, carry->history, definition);
        }
        find_definitions(ctx, node->repeat.body, definitions);
    }
}

void tensor_sources(Context *ctx, const Table *definitions, const Tensor *tensor, Tensors *found) {
    const Definition *definition = table_get(definitions, tensor);
    if (!definition) return;
    if (!definition->carry) {
        node_reads(ctx, definition->node, found);
    } else if (tensor == definition->carry->history) {
        PUSH(ctx, *found, definition->carry->current);
    } else {
        PUSH(ctx, *found, definition->carry->initial);
        PUSH(ctx, *found, definition->carry->next);
    }
}

static void checked_tensors(Context *ctx, Nodes nodes, Tensors *found) {
    EACH (node, nodes) {
        if ((*node)->kind == NODE_CHECK) node_reads(ctx, *node, found);
        if ((*node)->kind == NODE_REPEAT) checked_tensors(ctx, (*node)->repeat.body, found);
    }
}

void graph_roots(const Function *fn, Tensors *found) {
    EACH (argument, fn->arguments)
        if (argument_result(*argument)) PUSH(fn->module->ctx, *found, argument_result(*argument));
    checked_tensors(fn->module->ctx, fn->nodes, found);
}
