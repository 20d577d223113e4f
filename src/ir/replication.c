/* Differences between the ranks start at a few places, and spread from there to the readers. */
#include "ir/replication.h"

#include "base/text.h"

typedef struct {
    const Tensor *tensor;
    const Node *node;
} Reader;
typedef VEC(Reader) Readers;

typedef struct {
    Context *ctx;
    const Module *module;
    Table readers, differing;
    VEC(const Tensor *) found;
} Spread;

static bool is_rank(const Module *module, const Expr *expr) {
    return expr->op == OP_VAR && module->ranks && expr == module_rank(module);
}

static void differs(Spread *spread, const Tensor *tensor, Difference why) {
    if (table_get(&spread->differing, tensor)) return;
    *RECORD(spread->ctx, &spread->differing, tensor, Difference) = why;
    PUSH(spread->ctx, spread->found, tensor);
}

static void connect(Spread *spread, const Tensor *source, Reader reader) {
    Readers *readers = RECORD(spread->ctx, &spread->readers, source, Readers);
    PUSH(spread->ctx, *readers, reader);
}

static void connect_expr(Spread *spread, const Expr *expr, Reader reader) {
    if (is_rank(spread->module, expr)) differs(spread, reader.tensor, (Difference){.node = reader.node});
    if (expr->op == OP_LOAD) connect(spread, expr->tensor, reader);
    for (int at = 0; at < expr->count; at++) connect_expr(spread, expr->args[at], reader);
}

static void connect_compute(Spread *spread, const Node *node) {
    const Expr *place = node->compute.place;
    const Reader reader = {place->tensor, node};
    EACH (axis, node->compute.axes) connect_expr(spread, axis->extent, reader);
    for (int at = 0; at < place->count; at++) connect_expr(spread, place->args[at], reader);
    connect_expr(spread, node->compute.value, reader);
}

static void connect_nodes(Spread *spread, Nodes nodes) {
    EACH (each, nodes) {
        const Node *node = *each;
        if (node->kind == NODE_COMPUTE) connect_compute(spread, node);
        if (node->kind == NODE_EXCHANGE && !exchange_replicates(&node->exchange))
            differs(spread, node->exchange.output, (Difference){.node = node});
        if (node->kind != NODE_REPEAT) continue;
        EACH (carry, node->repeat.carries) {
            connect(spread, carry->initial, (Reader){carry->current, node});
            connect(spread, carry->next, (Reader){carry->current, node});
            connect(spread, carry->current, (Reader){carry->final, node});
            if (carry->history) connect(spread, carry->current, (Reader){carry->history, node});
        }
        connect_nodes(spread, node->repeat.body);
    }
}

Table differing_tensors(const Function *fn) {
    Spread spread = {.ctx = fn->module->ctx, .module = fn->module};
    EACH (argument, fn->arguments)
        if ((*argument)->role == ROLE_INPUT && !(*argument)->replicated)
            differs(&spread, *argument, (Difference){0});
    connect_nodes(&spread, fn->nodes);
    for (int at = 0; at < spread.found.count; at++) {
        const Tensor *source = spread.found.at[at];
        const Readers *readers = table_get(&spread.readers, source);
        if (readers)
            EACH (reader, *readers) differs(&spread, reader->tensor, (Difference){source, reader->node});
    }
    return spread.differing;
}

static const char *place_text(Context *ctx, Pos pos) {
    return pos.source ? format(ctx, " (%s:%d)", pos.source->path, pos.line) : "";
}

static const char *origin_text(Context *ctx, const Table *differing, const Tensor *tensor) {
    const Difference *why = table_get(differing, tensor);
    while (why->source) why = table_get(differing, tensor = why->source);
    if (!why->node)
        return format(ctx, "it depends on '%s'%s, which is not declared replicated", tensor->name,
                      place_text(ctx, tensor->pos));
    if (why->node->kind == NODE_EXCHANGE)
        return format(ctx, "it depends on %s%s, which gives each rank its own part",
                      exchange_name(why->node->exchange.kind), place_text(ctx, why->node->pos));
    return format(ctx, "it depends on 'rank'%s", place_text(ctx, why->node->pos));
}

const char *difference_text(const Function *fn, const Table *differing, const Expr *formula) {
    Context *ctx = fn->module->ctx;
    Exprs loads = {0};
    expr_collect(ctx, formula, OP_LOAD, &loads);
    EACH (load, loads)
        if (table_get(differing, (*load)->tensor)) return origin_text(ctx, differing, (*load)->tensor);
    return fn->module->ranks && expr_contains(formula, module_rank(fn->module)) ? "it depends on 'rank'"
                                                                                : NULL;
}
