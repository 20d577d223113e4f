/* The `metadata` analysis, and collect-metadata, the pass that asks for it. */
#include "plan/metadata.h"

#include "plan/allocation.h"
#include "plan/passes.h"

typedef struct {
    Context *ctx;
    Table seen;
    Exprs symbols;
} SymbolSearch;

static void find_in_expr(const Expr **expr, void *data) {
    SymbolSearch *search = data;
    if (!table_add(search->ctx, &search->seen, *expr)) return;
    if ((*expr)->op == OP_VAR) PUSH(search->ctx, search->symbols, *expr);
    for (int at = 0; at < (*expr)->count; at++) {
        find_in_expr(&(const Expr *){(*expr)->args[at]}, search);
        if (at && (*expr)->op == OP_LOAD) find_in_expr(&(*expr)->tensor->shape[at], search);
    }
}

static void find_in_stmt(Stmt *stmt, void *data) {
    SymbolSearch *search = data;
    stmt_visit_exprs(stmt, find_in_expr, search);
    if (stmt->kind == STMT_LET) table_add(search->ctx, &search->seen, stmt->assign.var);
    if (stmt->kind == STMT_LOOP) table_add(search->ctx, &search->seen, stmt->loop.var);
    if (stmt->kind != STMT_MAP) return;
    EACH (axis, stmt->map.axes) table_add(search->ctx, &search->seen, axis->var);
}

Exprs free_symbols(Context *ctx, Block block) {
    SymbolSearch search = {.ctx = ctx};
    block_visit(block, find_in_stmt, &search);
    return search.symbols;
}

static void add_size(const Expr **expr, void *info) {
    ((KernelInfo *)info)->size += (*expr)->size;
    ((KernelInfo *)info)->has_vectors |= (*expr)->lanes > 1;
}

static void measure(Stmt *stmt, void *data) {
    KernelInfo *info = data;
    stmt_visit_exprs(stmt, add_size, info);
    info->allocates |= stmt->kind == STMT_ALLOCATE;
    info->has_timers |= stmt->kind == STMT_TIMED;
    info->may_fail |=
        stmt->kind == STMT_FOREIGN || (stmt->kind == STMT_CREATE && elements_on_stack(stmt->created) < 0);
}

static const Axis *parts_axis(const Stmt *kernel) {
    const Stmt *map = kernel->body.count == 1 ? kernel->body.at[0] : NULL;
    return map && map->kind == STMT_MAP && map->map.level == MAP_CORES && map->map.axes.count == 1
               ? map->map.axes.at
               : NULL;
}

typedef struct {
    Context *ctx;
    Metadata *metadata;
    Table created; /* so far */
} Collection;

static void collect(Stmt *stmt, void *data) {
    Collection *collection = data;
    Context *ctx = collection->ctx;
    if (stmt->kind == STMT_CREATE) table_add(ctx, &collection->created, stmt->created);
    if (stmt->kind == STMT_CHECK) PUSH(ctx, collection->metadata->checks, stmt);
    if (stmt->kind != STMT_KERNEL) return;
    KernelInfo info = {.kernel = stmt, .parts = parts_axis(stmt), .uses = uses_in(ctx, stmt->body)};
    info.work = info.parts ? stmt->body.at[0]->body : stmt->body;
    info.symbols = free_symbols(ctx, info.work);
    Tensors tensors = {0};
    block_tensors(ctx, stmt->body, &tensors);
    EACH (tensor, tensors)
        if ((*tensor)->created ? table_get(&collection->created, *tensor) != NULL
                               : (*tensor)->scope == SCOPE_GLOBAL)
            PUSH(ctx, info.buffers, *tensor);
    block_visit(stmt->body, measure, &info);
    PUSH(ctx, collection->metadata->kernels, info);
}

static const void *compute_metadata(const Function *fn) {
    Collection collection = {.ctx = fn->module->ctx, .metadata = NEW(fn->module->ctx, Metadata)};
    block_visit(fn->body, collect, &collection);
    return collection.metadata;
}

const Analysis analysis_metadata = {.name = "metadata", .compute = compute_metadata};

const Pass pass_collect_metadata = {.name = "collect-metadata",
                                    .summary = "find each kernel's buffers and free symbols",
                                    .level = LEVEL_PLAN,
                                    .needs = ANALYSIS_BIT(ANALYSIS_METADATA)};
