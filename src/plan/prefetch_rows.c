/* Prefetching for rows whose length is left to run time. A row that goes through several sweeps comes from
 * memory in the first; the heaviest of the others fetches the next row meanwhile. A lone sweep does so itself
 * if it has only one stream, which would not keep a core's loads busy. */
#include "plan/prefetch_rows.h"
#include "plan/metadata.h"
#include "plan/nest.h"

enum { MAX_STREAMS = 2, MAX_LINES_PER_ITERATION = 8 };

/* Appends the innermost loops over whole vectors that start a row of unknown length. */
static void find_sweeps(Context *ctx, Block block, Block *sweeps) {
    EACH (each, block) {
        Stmt *loop = *each;
        if (loop->kind == STMT_IF && !loop->branch.otherwise.count) find_sweeps(ctx, loop->body, sweeps);
        if (loop->kind != STMT_LOOP || !expr_equals(loop->loop.begin, 0) ||
            extent_limit(loop->loop.end) != UNLIMITED)
            continue;
        bool innermost = true;
        EACH (stmt, loop->body) innermost &= !(*stmt)->body.count;
        if (innermost && loop->loop.step > 1) PUSH(ctx, *sweeps, loop);
        if (!innermost && loop->loop.step > 1) find_sweeps(ctx, loop->body, sweeps); /* its panels */
    }
}

static double work_per_element(const Stmt *sweep) {
    double work = 0;
    EACH (stmt, sweep->body) {
        if ((*stmt)->kind == STMT_SET) work += 1 + expr_cost((*stmt)->assign.value);
        if ((*stmt)->kind == STMT_STORE) work += 2 + expr_cost((*stmt)->store.value);
    }
    return work / (double)sweep->loop.step;
}

/* The offset at which the place starts the row after the present one, or NULL if it has no such rows. */
static const Expr *next_row(Context *ctx, const Stmt *rows, const Stmt *sweep, const Expr *place,
                            Exprs outside) {
    if (place->tensor->scope != SCOPE_GLOBAL || place_stride(ctx, place, sweep->loop.var) != STRIDE_UNIT)
        return NULL;
    const Expr *offset = place_offset(ctx, place), *stride = index_stride(ctx, offset, rows->loop.var);
    if (offset->loads || !stride || expr_is_const(stride)) return NULL;
    offset = expr_replace(ctx, offset, expr_lane(ctx, place->lanes), expr_index(ctx, 0));
    Exprs vars = {0};
    expr_collect(ctx, offset, OP_VAR, &vars);
    EACH (var, vars) {
        bool known = exprs_find(outside, *var) >= 0;
        for (int at = 1; at < place->tensor->rank; at++)
            known |= expr_contains(place->tensor->shape[at], *var);
        if (!known) offset = expr_replace(ctx, offset, *var, expr_index(ctx, 0));
    }
    return expr_add(ctx, offset, stride);
}

/* The first elements of the next rows that the sweep will read. `streams` also counts those that it writes.
 */
static Exprs next_rows(Context *ctx, const Stmt *rows, Stmt *sweep, int *streams) {
    const Exprs outside = free_symbols(ctx, rows->body);
    const Accesses accesses = all_accesses(ctx, sweep);
    Exprs starts = {0};
    Table seen = {0};
    EACH (access, accesses) {
        const Expr *start = access->place && !table_get(&seen, access->tensor)
                                ? next_row(ctx, rows, sweep, access->place, outside)
                                : NULL;
        if (!start) continue;
        table_add(ctx, &seen, access->tensor);
        ++*streams;
        if (!access->writes && starts.count < MAX_STREAMS)
            PUSH(ctx, starts, expr_load(ctx, access->tensor, &start, 1));
    }
    return starts;
}

static void fetch_along(Context *ctx, Stmt *host, Tensor *tensor, const Expr *start) {
    const int64_t line = LINE_BYTES / dtype_bytes(tensor->type);
    for (int64_t ahead = 0; ahead < host->loop.step && ahead < MAX_LINES_PER_ITERATION * line;
         ahead += line) {
        const Expr *offset = expr_plus(ctx, expr_add(ctx, start, host->loop.var), ahead);
        PUSH(ctx, host->body, stmt_new(ctx, STMT_PREFETCH, host->pos));
        LAST(host->body)->prefetch.place = expr_load(ctx, tensor, &offset, 1);
    }
}

void prefetch_next_row(Function *fn, const Stmt *kernel, Stmt *rows) {
    Context *ctx = fn->module->ctx;
    Block sweeps = {0};
    if (rows->kind == STMT_LOOP && rows->loop.step == 1) find_sweeps(ctx, rows->body, &sweeps);
    if (!sweeps.count) return;
    Stmt *first = sweeps.at[0], *host = sweeps.at[sweeps.count > 1];
    for (int at = 2; at < sweeps.count; at++)
        if (work_per_element(sweeps.at[at]) > work_per_element(host)) host = sweeps.at[at];
    int streams = 0;
    const Exprs fetched = next_rows(ctx, rows, first, &streams);
    if (host == first && streams > 1) return;
    EACH (start, fetched) {
        fetch_along(ctx, host, (*start)->tensor, (*start)->args[0]);
        remark(fn, TOPIC_SCHEDULE, kernel->kernel.name, (*start)->tensor, "its next row is prefetched");
    }
}
