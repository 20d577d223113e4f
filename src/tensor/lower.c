/* lower-graph: each node becomes a map over buffers, and each loop a loop with copies for what it carries.
 * Nothing is optimised here; the plan's passes do that for every front end. */
#include "ir/graph.h"
#include "ir/plan.h"
#include "tensor/passes.h"

static void lower_nodes(Function *fn, Nodes nodes, Block *out);

static bool is_matrix_at(const Expr *place, const Expr *first, const Expr *second) {
    return place->op == OP_LOAD && place->count == 2 && place->args[0] == first && place->args[1] == second;
}

/* Whether the operand is a whole matrix over the two axes, in either order. */
static bool is_operand(const Expr *operand, Axis first, Axis second, bool *transposed) {
    *transposed = is_matrix_at(operand, second.var, first.var);
    if (!*transposed && !is_matrix_at(operand, first.var, second.var)) return false;
    const Expr *const *shape = operand->tensor->shape;
    return shape[*transposed] == first.extent && shape[!*transposed] == second.extent;
}

/* A plain product stays recognisable, so that a target may hand it to a library. */
static Stmt *as_matmul(Context *ctx, const Node *node) {
    const Expr *place = node->compute.place, *value = node->compute.value;
    const Axis *axes = node->compute.axes.at;
    if (node->compute.reducer != OP_ADD || node->compute.axes.count != 3 || value->op != OP_MUL ||
        value->type != place->type || !is_matrix_at(place, axes[0].var, axes[1].var))
        return NULL;
    bool transpose_a = false, transpose_b = false;
    if (!is_operand(value->args[0], axes[0], axes[2], &transpose_a) ||
        !is_operand(value->args[1], axes[2], axes[1], &transpose_b))
        return NULL;
    Stmt *product = stmt_new(ctx, STMT_LIBRARY, node->pos);
    product->library.kind = LIBRARY_MATMUL;
    product->library.out = place->tensor;
    product->library.a = value->args[0]->tensor;
    product->library.b = value->args[1]->tensor;
    product->library.transpose_a = transpose_a;
    product->library.transpose_b = transpose_b;
    return product;
}

static void lower_compute(Context *ctx, const Node *node, Block *out) {
    const Expr *place = node->compute.place;
    const Op reducer = node->compute.reducer;
    Stmt *store = stmt_store(ctx, node->pos, place, reducer, node->compute.value);
    store->store.fresh = reducer != OP_NONE && place_covers_tensor(ctx, place, node->compute.axes);
    if (reducer != OP_NONE && !store->store.fresh) {
        Stmt *fill = stmt_new(ctx, STMT_LIBRARY, node->pos);
        fill->library.kind = LIBRARY_FILL;
        fill->library.out = place->tensor;
        fill->library.value = expr_const(ctx, place->type, op_identity(reducer, place->type));
        PUSH(ctx, *out, fill);
    }
    Stmt *product = store->store.fresh ? as_matmul(ctx, node) : NULL;
    PUSH(ctx, *out, product ? product : stmt_map(ctx, node->pos, node->compute.axes, block_of(ctx, store)));
}

/* A carry lives in the buffer of its `current`. All `next` values exist before any is copied there. */
static void lower_repeat(Function *fn, const Node *node, Block *out) {
    Context *ctx = fn->module->ctx;
    const Axis counter = node->repeat.counter;
    Block body = {0};
    EACH (carry, node->repeat.carries) {
        PUSH(ctx, *out, stmt_copy(ctx, node->pos, carry->current, carry->initial, NULL));
        if (carry->history)
            PUSH(ctx, body, stmt_copy(ctx, node->pos, carry->history, carry->current, counter.var));
    }
    lower_nodes(fn, node->repeat.body, &body);
    EACH (carry, node->repeat.carries)
        PUSH(ctx, body, stmt_copy(ctx, node->pos, carry->current, carry->next, NULL));
    PUSH(ctx, *out, stmt_loop(ctx, node->pos, counter.var, expr_index(ctx, 0), counter.extent, 1, body));
    EACH (carry, node->repeat.carries)
        PUSH(ctx, *out, stmt_copy(ctx, node->pos, carry->final, carry->current, NULL));
}

static void lower_nodes(Function *fn, Nodes nodes, Block *out) {
    Context *ctx = fn->module->ctx;
    EACH (each, nodes) {
        const Node *node = *each;
        switch (node->kind) {
        case NODE_COMPUTE: lower_compute(ctx, node, out); break;
        case NODE_REPEAT: lower_repeat(fn, node, out); break;
        case NODE_CHECK:
            PUSH(ctx, *out, stmt_new(ctx, STMT_CHECK, node->pos));
            LAST(*out)->check = node->check;
            break;
        case NODE_EXCHANGE:
            PUSH(ctx, *out, stmt_transfer(ctx, node->pos, node->exchange, (Window){0}, STREAM_MAIN));
            break;
        }
    }
}

static const Expr *without_detach(Context *ctx, const Expr *expr, void *data) {
    (void)ctx, (void)data;
    return expr->op == OP_DETACH ? expr->args[0] : expr;
}

/* The copies come after every read of the old values, and after every check. */
static void lower_updates(Function *fn) {
    Context *ctx = fn->module->ctx;
    EACH (each, fn->arguments) {
        Tensor *argument = *each;
        if (argument->update)
            PUSH(ctx, fn->body, stmt_copy(ctx, argument->pos, argument, argument->update, NULL));
        argument->update = NULL;
    }
}

static void lower_graph(Function *fn) {
    lower_nodes(fn, fn->nodes, &fn->body);
    lower_updates(fn);
    block_rewrite(fn->body, &(Rewrite){.ctx = fn->module->ctx, .rule = without_detach});
    fn->nodes = (Nodes){0};
    fn->level = LEVEL_PLAN;
}

const Pass pass_lower_graph = {.name = "lower-graph",
                               .summary = "turn the graph into a plan of maps over buffers",
                               .level = LEVEL_GRAPH,
                               .spoils = ALL_ANALYSES,
                               .on_function = lower_graph};
