/* fuse-rows: gathers nests into kernels that run a tile of rows through all of them while it is in cache.
 * A kernel takes every ready nest that can share its rows, until none is left that can.
 * Transfers go as soon as they are ready, so that later kernels may overlap them. */
#include "base/text.h"
#include "plan/batches.h"
#include "plan/order.h"
#include "plan/passes.h"
#include "plan/rows.h"

typedef struct {
    Function *fn;
    const Uses *uses;
    Batches batches;
    int kernels;
    Exprs varying; /* the variables that change from one time that the present block runs to the next */
    bool repeated, one_thread;
} Fusion;

static void fuse_block(Fusion *fusion, Block *block, bool partials);

static double item_size(Context *ctx, const Item *item) {
    double size = 0;
    const Block nests = nests_in(ctx, item->stmt);
    EACH (nest, nests) size += axes_estimate((*nest)->map.axes);
    return size;
}

static RowGroup group_for(const Fusion *fusion, Stmt *stmt, bool partials) {
    Context *ctx = fusion->fn->module->ctx;
    const RowGroup group = row_group_for(ctx, stmt, partials);
    if (group.depth != 1) return group;
    RowGroup deeper = {
        .depth = 2,
        .extents = {group.extents[0], batch_inner_extent(ctx, fusion->batches, stmt, group.extents[0])}};
    return deeper.extents[1] && !row_group_admit(ctx, &deeper, stmt, partials, false) ? deeper : group;
}

/* A nest with fewer axes than one that waits for it, as when it sets the start of a reduction, would take
 * larger rows than suit that one. */
static RowGroup group_founded_by(const Fusion *fusion, const Item *item, bool partials) {
    Context *ctx = fusion->fn->module->ctx;
    const RowGroup own = group_for(fusion, item->stmt, partials);
    const Item *next = item->successors.count ? item->successors.at[0] : NULL;
    if (!own.depth || !next || !is_nest(item->stmt) || !is_nest(next->stmt) ||
        item->stmt->map.axes.count != own.depth + 1 || next->stmt->map.axes.count <= own.depth + 1 ||
        extent_limit(LAST(item->stmt->map.axes).extent) != UNLIMITED)
        return own;
    RowGroup deeper = row_group_for(ctx, next->stmt, partials);
    return deeper.depth > own.depth && !row_group_admit(ctx, &deeper, item->stmt, partials, false) ? deeper
                                                                                                   : own;
}

/* Small work with rows of its own goes before large work, which may be waiting for it: taken later, it
 * would cut the large kernel in two. Only the first few ready items are compared, to bound the time. */
static int choose_founder(const Fusion *fusion, const Order *order, bool partials) {
    enum { CANDIDATES = 32 };
    Context *ctx = fusion->fn->module->ctx;
    bool settled[CANDIDATES] = {false};
    const int count = order->ready.count < CANDIDATES ? order->ready.count : CANDIDATES;
    for (int founder = 0;;) {
        int largest = -1;
        double most = 0;
        for (int at = 0; at < count; at++) {
            const double size = settled[at] ? -1 : item_size(ctx, order->ready.at[at]);
            if (size > most) largest = at, most = size;
        }
        if (largest < 0) return founder;
        founder = largest;
        settled[founder] = true;
        RowGroup group = group_for(fusion, order->ready.at[founder]->stmt, partials);
        for (int at = 0; at < count; at++)
            settled[at] =
                settled[at] || !row_group_admit(ctx, &group, order->ready.at[at]->stmt, partials, false);
    }
}

static void explain_refusal(Fusion *fusion, const RowGroup *group, Item *item, const char *kernel,
                            const char *reason) {
    Context *ctx = fusion->fn->module->ctx;
    const Accesses accesses = all_accesses(ctx, item->stmt);
    EACH (access, accesses) {
        const Alignment *known = footprint_get(&group->footprint, access->tensor);
        if (!known || !known->written) continue;
        remark(fusion->fn, TOPIC_NOT_FUSED, kernel, nest_result(LAST(nests_in(ctx, item->stmt))), "%s",
               reason);
        return;
    }
}

static void build_kernel(Fusion *fusion, RowGroup *group, Order *order, bool partials, Block *out) {
    enum { MAX_REFUSALS = 64 };
    Context *ctx = fusion->fn->module->ctx;
    const char *name =
        function_fresh_name(fusion->fn, format(ctx, "%s_%d", fusion->fn->name, ++fusion->kernels));
    for (int at = 0; at < order->ready.count && at < MAX_REFUSALS;) {
        Item *item = order->ready.at[at];
        if (!item->movable || item->stmt->kind == STMT_TRANSFER) {
            at++;
            continue;
        }
        const char *reason = row_group_admit(ctx, group, item->stmt, partials, true);
        if (reason)
            explain_refusal(fusion, group, order->ready.at[at++], name, reason);
        else
            order_take(order, at);
    }
    Block merges =
        row_group_kernel(fusion->fn, group, (KernelSite){name, fusion->uses, fusion->repeated}, out);
    fuse_block(fusion, &merges, false);
    block_append(ctx, out, merges);
}

static void fuse_inside(Fusion *fusion, Stmt *stmt, bool partials) {
    const StmtKind kind = stmt->kind;
    if (kind != STMT_LOOP && kind != STMT_WHILE && kind != STMT_IF && kind != STMT_TIMED) return;
    Fusion inside = *fusion;
    inside.repeated |= kind == STMT_LOOP || kind == STMT_WHILE;
    inside.one_thread |= kind == STMT_LOOP && stmt->loop.one_thread;
    if (kind == STMT_LOOP) PUSH(fusion->fn->module->ctx, inside.varying, stmt->loop.var);
    fuse_block(&inside, &stmt->body, partials);
    if (kind == STMT_IF) fuse_block(&inside, &stmt->branch.otherwise, partials);
    fusion->kernels = inside.kernels;
}

static bool varies(const Fusion *fusion, const Expr *expr) {
    EACH (var, fusion->varying)
        if (expr_contains(expr, *var)) return true;
    return expr->loads;
}

/* One line of light work whose length changes with a loop around it is a row of a triangular or ragged
 * problem. Any such problem that fits in memory has rows too short for a team of threads. */
static bool is_a_short_line(const Fusion *fusion, Stmt *nest) {
    enum { LIGHT_ITERATION = 32 };
    double iterations = 0;
    EACH (axis, nest->map.axes) {
        if (extent_limit(axis->extent) != UNLIMITED || counts_workers(axis->extent)) continue;
        if (iterations > 0 || !varies(fusion, axis->extent)) return false;
        iterations = extent_estimate(axis->extent);
    }
    return nest_work(fusion->fn->module->ctx, nest) <= LIGHT_ITERATION * iterations;
}

/* Notes what varies in the block, and which of its nests are to stay on one thread. */
static void survey_block(Fusion *fusion, Block block) {
    Context *ctx = fusion->fn->module->ctx;
    EACH (stmt, block) fusion->repeated |= (*stmt)->kind == STMT_LABEL;
    EACH (each, block) {
        Stmt *stmt = *each;
        if (stmt->kind == STMT_LET && fusion->repeated && varies(fusion, stmt->assign.value))
            PUSH(ctx, fusion->varying, stmt->assign.var);
        const Block nests = is_nest(stmt) || (fusion->one_thread && is_made_of_nests(stmt))
                                ? nests_in(ctx, stmt)
                                : (Block){0};
        EACH (nest, nests)
            if ((*nest)->map.executor == ON_ANY && (fusion->one_thread || is_a_short_line(fusion, *nest)))
                (*nest)->map.executor = ON_ONE_THREAD;
    }
}

static void fuse_next(Fusion *fusion, Order *order, bool partials, Block *out) {
    Context *ctx = fusion->fn->module->ctx;
    const bool movable = order->ready.at[0]->movable; /* one that is not is ready alone */
    const int founder = movable && order->ready.count > 1 ? choose_founder(fusion, order, partials) : 0;
    RowGroup group = movable ? group_founded_by(fusion, order->ready.at[founder], partials) : (RowGroup){0};
    Stmt *stmt = order_take(order, founder);
    const char *reason = movable ? row_group_admit(ctx, &group, stmt, partials, true) : NULL;
    if (movable && !reason) {
        build_kernel(fusion, &group, order, partials, out);
        return;
    }
    if (reason)
        remark(fusion->fn, TOPIC_NOT_FUSED, NULL, nest_result(LAST(nests_in(ctx, stmt))),
               "its loop runs outside the kernels: %s", reason);
    fuse_inside(fusion, stmt, partials);
    PUSH(ctx, *out, stmt);
}

static int ready_transfer(const Order *order) {
    for (int at = 0; at < order->ready.count; at++)
        if (order->ready.at[at]->movable && order->ready.at[at]->stmt->kind == STMT_TRANSFER) return at;
    return -1;
}

/* Light work gains more from joining the kernel that needs the transfer than from overlapping it. */
static bool has_work_to_overlap(Context *ctx, const Order *order, const Stmt *transfer) {
    enum { ITERATIONS_PER_ELEMENT = 16 };
    const double enough = ITERATIONS_PER_ELEMENT * tensor_estimate(transfer->transfer.exchange.input);
    EACH (item, order->ready)
        if (item_size(ctx, *item) >= enough) return true;
    return false;
}

static void fuse_block(Fusion *fusion, Block *block, bool partials) {
    Context *ctx = fusion->fn->module->ctx;
    survey_block(fusion, *block);
    lift_declarations(ctx, *block);
    Order order = order_of(ctx, *block);
    *block = (Block){0};
    while (order.ready.count) {
        const int at = ready_transfer(&order);
        if (at < 0) {
            fuse_next(fusion, &order, partials, block);
            continue;
        }
        const Item *transfer = order_remove(&order, at);
        PUSH(ctx, *block, transfer->stmt);
        if (has_work_to_overlap(ctx, &order, transfer->stmt)) fuse_next(fusion, &order, partials, block);
        order_release(&order, transfer);
    }
}

static void fuse_rows(Function *fn) {
    Fusion fusion = {fn, analysis_result(fn, ANALYSIS_USES),
                     .batches = batches_in(fn->module->ctx, fn->body)};
    fuse_block(&fusion, &fn->body, true);
}

const Pass pass_fuse_rows = {.name = "fuse-rows",
                             .summary = "gather maps into kernels that work on tiles of rows, in parallel",
                             .level = LEVEL_PLAN,
                             .needs = ANALYSIS_BIT(ANALYSIS_USES),
                             .spoils = ALL_ANALYSES,
                             .on_function = fuse_rows};
