/* prefetch: overlaps memory with arithmetic. While a tile's heaviest loops compute, they fetch the rows that
 * the next tile will read, a little in each iteration. Without this a kernel would wait for memory in its
 * first sweep over a tile and leave the memory idle in all the others. */
#include <math.h>

#include "plan/metadata.h"
#include "plan/nest.h"
#include "plan/passes.h"
#include "plan/prefetch_rows.h"

enum { MAX_DEPTH = 8, MAX_LINES_PER_ITERATION = 2, MIN_STREAM_BYTES = 4096 };

/* An innermost loop, with the loops around it inside the tile. */
typedef struct {
    Stmt *loops[MAX_DEPTH];
    int depth;
    int64_t iterations;
    double work;
    int streams;
} Host;
typedef VEC(Host) Hosts;

static int64_t upper_limit(const Expr *end) {
    if (end->op == OP_MUL && expr_is_const(end->args[1]) && upper_limit(end->args[0]) < INT32_MAX)
        return upper_limit(end->args[0]) * end->args[1]->value.integer;
    if (end->op == OP_FLOORDIV && expr_integer_or(end->args[1], 0) > 0 &&
        upper_limit(end->args[0]) < INT32_MAX)
        return upper_limit(end->args[0]) / end->args[1]->value.integer;
    return extent_limit(end);
}

/* 0 for the loops over what is left of an axis, and those of unknown length. */
static int64_t trips(const Stmt *loop) {
    const int64_t end = upper_limit(loop->loop.end);
    return expr_equals(loop->loop.begin, 0) && end > 0 && end < INT32_MAX
               ? (end + loop->loop.step - 1) / loop->loop.step
               : 0;
}

static void find_hosts(Context *ctx, Block block, Host around, Hosts *hosts) {
    EACH (each, block) {
        Stmt *loop = *each;
        if (loop->kind != STMT_LOOP || around.depth == MAX_DEPTH || !trips(loop) ||
            around.iterations > INT32_MAX)
            continue;
        Host host = around;
        host.loops[host.depth++] = loop;
        host.iterations *= trips(loop);
        bool innermost = true;
        EACH (stmt, loop->body) {
            innermost &= !(*stmt)->body.count;
            if ((*stmt)->kind == STMT_SET) host.work += 1 + expr_cost((*stmt)->assign.value);
            if ((*stmt)->kind == STMT_STORE) host.work += 1 + expr_cost((*stmt)->store.value);
        }
        host.work *= (double)host.iterations;
        if (innermost) PUSH(ctx, *hosts, host);
        host.work = 0;
        find_hosts(ctx, loop->body, host, hosts);
    }
}

/* How far into the tile's `elements` the host has come. */
static const Expr *progress(Context *ctx, const Host *host, int64_t elements) {
    const Expr *offset = expr_index(ctx, 0);
    double span = (double)elements;
    for (int at = 0; at < host->depth; at++) {
        const Stmt *loop = host->loops[at];
        span /= (double)trips(loop);
        const Expr *scaled = expr_times(ctx, loop->loop.var, (int64_t)ceil(span));
        offset =
            expr_add(ctx, offset, expr_binary(ctx, OP_FLOORDIV, scaled, expr_index(ctx, loop->loop.step)));
    }
    return offset;
}

static Host *heaviest_free_host(Hosts hosts, int64_t bytes) {
    Host *best = NULL;
    EACH (host, hosts)
        if (host->iterations * MAX_LINES_PER_ITERATION * LINE_BYTES >= bytes &&
            (!best || host->work / (host->streams + 1) > best->work / (best->streams + 1)))
            best = host;
    return best;
}

/* A tile's rows lie along one axis. Any axes outside that have one value in the tile, which the loop's body
 * binds. */
typedef struct {
    const Expr *first_row;
    int64_t height;
    Exprs fixed; /* the variables that have one value in the tile */
} Tile;

/* A loop that counts tiles, and not rows, starts by binding (tile % across) * height. */
static Tile tile_of(Context *ctx, const Stmt *loop) {
    Tile tile = {loop->loop.var, loop->loop.step, {0}};
    PUSH(ctx, tile.fixed, loop->loop.var);
    for (int at = 0; at < loop->body.count && loop->body.at[at]->kind == STMT_LET; at++) {
        const Stmt *let = loop->body.at[at];
        if (let->assign.var->type != TYPE_INDEX) break;
        PUSH(ctx, tile.fixed, let->assign.var);
        const Linear start = linear_of(ctx, let->assign.value);
        if (!at && start.terms.count == 1 && start.terms.at[0].atom->op == OP_MOD)
            tile.first_row = let->assign.var, tile.height = start.terms.at[0].factor;
    }
    return tile;
}

/* The elements of a tensor that one tile has, which those of the next follow. */
typedef struct {
    Tensor *tensor;
    const Expr *start;
    int64_t elements; /* 0 if the tensor has no such part */
} Span;

static void prefetch_stream(Function *fn, const Stmt *kernel, const Stmt *tile_loop, Span span, Hosts hosts) {
    Context *ctx = fn->module->ctx;
    Tensor *tensor = span.tensor;
    const int64_t elements = span.elements, element_bytes = dtype_bytes(tensor->type);
    Host *host = elements * element_bytes >= MIN_STREAM_BYTES
                     ? heaviest_free_host(hosts, elements * element_bytes)
                     : NULL;
    if (!host) return;
    host->streams++;
    /* The rows after a worker's last tile are another's, and would only push its own out of the cache. */
    const Expr *has_next = expr_binary(ctx, OP_LT, expr_plus(ctx, tile_loop->loop.var, tile_loop->loop.step),
                                       tile_loop->loop.end);
    const Expr *ahead_by = expr_plus(ctx, progress(ctx, host, elements), elements);
    const Expr *offset = expr_add(ctx, span.start, expr_select(ctx, has_next, ahead_by, expr_index(ctx, 0)));
    Stmt *loop = host->loops[host->depth - 1];
    for (int64_t ahead = 0; ahead * host->iterations < elements; ahead += LINE_BYTES / element_bytes) {
        PUSH(ctx, loop->body, stmt_new(ctx, STMT_PREFETCH, loop->pos));
        LAST(loop->body)->prefetch.place =
            expr_load(ctx, tensor, (const Expr *[]){expr_plus(ctx, offset, ahead)}, 1);
    }
    remark(fn, TOPIC_SCHEDULE, kernel->kernel.name, tensor, "its next tile is prefetched");
}

/* The place must move on by one whole row of its tensor for each row of the tile. */
static Span span_of(Context *ctx, const Tile *tile, const Expr *place) {
    Tensor *tensor = place->tensor;
    const Expr *stride = index_stride(ctx, place_offset(ctx, place), tile->first_row);
    if (!stride || expr_integer_or(stride, 0) < 1 || stride->value.integer > INT32_MAX || !tensor->rank)
        return (Span){0};
    const Expr *rows = tensor->shape[0], *before = expr_index(ctx, 0);
    for (int at = 0; at + 1 < place->count && !expr_contains(place->args[at], tile->first_row); at++) {
        if (place->args[at]->loads || !is_made_of(ctx, place->args[at], tile->fixed)) return (Span){0};
        before = expr_mul(ctx, expr_add(ctx, before, place->args[at]), tensor->shape[at + 1]);
        rows = expr_mul(ctx, rows, tensor->shape[at + 1]);
    }
    if (expr_mul(ctx, stride, rows) != tensor_elements(ctx, tensor)) return (Span){0};
    return (Span){tensor, expr_mul(ctx, expr_add(ctx, before, tile->first_row), stride),
                  stride->value.integer * tile->height};
}

/* As in a pipeline, where a transfer has the use of the memory before the next rows are needed. */
static bool starts_at_a_given_row(Context *ctx, const Stmt *kernel, const Expr *place) {
    const Exprs outside = free_symbols(ctx, kernel->body);
    EACH (var, outside)
        if (expr_contains(place->args[0], *var)) return true;
    return false;
}

static bool has_only_one_tile(const Stmt *kernel, const Stmt *tile_loop) {
    const Expr *end = tile_loop->loop.end;
    EACH (stmt, LAST(kernel->body)->body)
        if ((*stmt)->kind == STMT_LET && (*stmt)->assign.var == end) end = (*stmt)->assign.value;
    return extent_limit(end) <= tile_loop->loop.step;
}

static void prefetch_tile(Function *fn, const Stmt *kernel, Stmt *tile_loop) {
    Context *ctx = fn->module->ctx;
    if (has_only_one_tile(kernel, tile_loop)) return;
    EACH (stmt, tile_loop->body) prefetch_next_row(fn, kernel, *stmt);
    Hosts hosts = {0};
    find_hosts(ctx, tile_loop->body, (Host){.iterations = 1}, &hosts);
    const Accesses accesses = all_accesses(ctx, tile_loop);
    const Uses *uses = uses_in(ctx, tile_loop->body);
    const Tile tile = tile_of(ctx, tile_loop);
    Table seen = {0};
    EACH (access, accesses) {
        Tensor *tensor = access->tensor;
        if (!access->place || tensor->scope != SCOPE_GLOBAL || use_of(uses, tensor).writes ||
            !table_add(ctx, &seen, tensor))
            continue;
        const Span span = span_of(ctx, &tile, access->place);
        if (span.elements && !starts_at_a_given_row(ctx, kernel, access->place))
            prefetch_stream(fn, kernel, tile_loop, span, hosts);
    }
}

static void prefetch(Function *fn) {
    if (fn->module->machine->vector_bytes) visit_tile_loops(fn, prefetch_tile);
}

const Pass pass_prefetch = {.name = "prefetch",
                            .summary = "fetch the next tile's rows during the heaviest loops",
                            .level = LEVEL_PLAN,
                            .spoils = ALL_ANALYSES,
                            .on_function = prefetch};
