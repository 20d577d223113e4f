/* Recognising nests, and the estimates that the passes on them share. */
#include "plan/nest.h"

#include <math.h>
#include <string.h>

enum {
    LONG_EXTENT = 32,
    TYPICAL_LANES = 16,
    LARGE_EXTENT = 1 << 16,
    TYPICAL_THREADS = 4,
    SET_SPAN_BYTES = 1024
};

bool is_nest(const Stmt *stmt) {
    if (stmt->kind != STMT_MAP || stmt->map.level == MAP_CORES || !stmt->body.count) return false;
    EACH (axis, stmt->map.axes) {
        if (axis->extent->loads) return false;
        EACH (other, stmt->map.axes)
            if (expr_contains(axis->extent, other->var)) return false;
    }
    EACH (child, stmt->body) {
        if ((*child)->kind != STMT_STORE) return false;
        const Expr *place = (*child)->store.place;
        if (place->lanes > 1 || (*child)->store.value->type != place->type) return false;
    }
    return true;
}

bool is_made_of_nests(const Stmt *stmt) {
    if (stmt->kind != STMT_LOOP) return is_nest(stmt);
    EACH (child, stmt->body)
        if (!is_made_of_nests(*child)) return false;
    return stmt->body.count && !stmt->loop.begin->loads && !stmt->loop.end->loads;
}

Block nests_in(Context *ctx, Stmt *stmt) {
    if (is_nest(stmt)) return block_of(ctx, stmt);
    Block nests = {0};
    EACH (child, stmt->body) block_append(ctx, &nests, nests_in(ctx, *child));
    return nests;
}

Stmt *nest_of(Context *ctx, Pos pos, Axes axes, const Expr *place, Op reducer, const Expr *value) {
    return stmt_map(ctx, pos, axes, block_of(ctx, stmt_store(ctx, pos, place, reducer, value)));
}

Tensor *nest_result(const Stmt *nest) {
    return LAST(nest->body)->store.place->tensor;
}

void nest_remove_axis(Stmt *nest, int at) {
    Axes *axes = &nest->map.axes;
    if (at == 0) nest->map.level = MAP_ANY;
    for (axes->count--; at < axes->count; at++) axes->at[at] = axes->at[at + 1];
}

Stmt *nest_resetting(Context *ctx, const Stmt *store, Axes axes) {
    const Expr *place = store->store.place;
    Axes addressing = {0};
    EACH (axis, axes)
        if (expr_contains(place, axis->var)) PUSH(ctx, addressing, *axis);
    const Expr *identity = expr_const(ctx, place->type, op_identity(store->store.reducer, place->type));
    return nest_of(ctx, store->pos, addressing, place, OP_NONE, identity);
}

Axes axes_along(Context *ctx, Axes axes, const Expr *place) {
    Axes along = {0};
    for (int at = 0; at < place->count; at++)
        EACH (axis, axes)
            if (expr_contains(place->args[at], axis->var) && axes_find(along, axis->var) < 0)
                PUSH(ctx, along, *axis);
    return along;
}

bool store_reduces(const Stmt *store, const Expr *var) {
    return store->store.reducer != OP_NONE && !expr_contains(store->store.place, var);
}

const Expr *accumulated(const Module *module, Op reducer, const Expr *total, const Expr *value) {
    if (reducer == OP_ADD && value->op == OP_MUL && dtype_is_float(value->type) && module->machine->has_fma)
        return expr_op(module->ctx, OP_FMA, (const Expr *[]){value->args[0], value->args[1], total});
    return expr_cast(module->ctx, total->type, expr_binary(module->ctx, reducer, total, value));
}

bool is_made_of(Context *ctx, const Expr *expr, Exprs vars) {
    Exprs used = {0};
    expr_collect(ctx, expr, OP_VAR, &used);
    EACH (var, used)
        if (exprs_find(vars, *var) < 0) return false;
    return true;
}

int64_t extent_limit(const Expr *extent) {
    if (extent->op != OP_MIN) return expr_integer_or(extent, UNLIMITED);
    const int64_t a = extent_limit(extent->args[0]), b = extent_limit(extent->args[1]);
    return a < b ? a : b;
}

const Expr *extent_not_negative(Context *ctx, const Expr *extent, Axes around) {
    if (extent->op == OP_VAR || index_not_negative(ctx, extent, around)) return extent;
    if (extent->op != OP_MIN) return expr_binary(ctx, OP_MAX, extent, expr_index(ctx, 0));
    return expr_binary(ctx, OP_MIN,
                       extent_not_negative(ctx, extent->args[0], around), /* for extent_limit() */
                       extent_not_negative(ctx, extent->args[1], around));
}

static bool is_in_range(Context *ctx, const Expr *place, Axes axes) {
    for (int at = 0; at < place->count; at++)
        if (!index_within(ctx, place->args[at], place->tensor->shape[at], axes)) return false;
    return place->count == place->tensor->rank;
}

const Expr *when_place_exists(Context *ctx, const Stmt *nest, const Stmt *store, Axes around) {
    if (store->store.reducer == OP_NONE || store->store.fresh) return NULL;
    const Expr *condition = NULL;
    EACH (axis, nest->map.axes) {
        if (!store_reduces(store, axis->var) ||
            index_not_negative(ctx, expr_plus(ctx, axis->extent, -1), around))
            continue;
        const Expr *runs = expr_binary(ctx, OP_LT, expr_index(ctx, 0), axis->extent);
        condition = condition ? expr_binary(ctx, OP_AND, condition, runs) : runs;
    }
    if (!condition) return NULL;
    Axes known = axes_along(ctx, nest->map.axes, store->store.place);
    EACH (counter, around) PUSH(ctx, known, *counter);
    return is_in_range(ctx, store->store.place, known) ? NULL : condition;
}

bool counts_workers(const Expr *extent) {
    for (int at = 0; at < extent->count; at++)
        if (counts_workers(extent->args[at])) return true;
    return extent->op == OP_VAR && !strcmp(extent->name, THREADS_NAME);
}

double extent_estimate(const Expr *extent) {
    if (counts_workers(extent)) return TYPICAL_THREADS;
    const int64_t limit = extent_limit(extent);
    return limit == UNLIMITED ? LARGE_EXTENT : limit < 1 ? 1 : (double)limit;
}

double axes_estimate(Axes axes) {
    double iterations = 1;
    EACH (axis, axes) iterations *= extent_estimate(axis->extent);
    return iterations;
}

double tensor_estimate(const Tensor *tensor) {
    double elements = 1;
    for (int at = 0; at < tensor->rank; at++) elements *= extent_estimate(tensor->shape[at]);
    return elements;
}

bool extent_is_long(const Expr *extent) {
    return extent_estimate(extent) >= LONG_EXTENT || extent_estimate(extent) == TYPICAL_LANES;
}

bool rows_clash(int64_t stride, DType type) {
    return stride % (SET_SPAN_BYTES / dtype_bytes(type)) == 0;
}

const Expr *padded_row(Context *ctx, const Expr *extent, DType type) {
    const int64_t line = LINE_BYTES / dtype_bytes(type);
    const Expr *lines = expr_times(ctx, expr_ceil_div(ctx, extent, expr_index(ctx, line)), line);
    return rows_clash(expr_integer_or(lines, 1), type) ? expr_plus(ctx, lines, line) : lines;
}

static double arithmetic_cost(const Stmt *nest) {
    double cost = 0;
    EACH (store, nest->body) cost += expr_cost((*store)->store.value);
    return cost;
}

double nest_work(Context *ctx, Stmt *nest) {
    return axes_estimate(nest->map.axes) * (arithmetic_cost(nest) + all_accesses(ctx, nest).count);
}

static double access_cost(Context *ctx, const Expr *place, const Expr *var, int lanes) {
    if (!expr_contains(place, var)) return 1;
    const Expr *stride = index_stride(ctx, place_offset(ctx, place), var);
    const int64_t step = stride ? expr_integer_or(stride, 0) : 0;
    return step == 1 ? 1 : step == -1 ? 2 : 1.5 * lanes;
}

double vector_cost(Context *ctx, Stmt *nest, Axis axis, int lanes) {
    const double extent = extent_estimate(axis.extent);
    const double vectors = ceil(extent / lanes);
    double per_vector = arithmetic_cost(nest), at_the_end = 0;
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses) per_vector += access_cost(ctx, access->place, axis.var, lanes);
    EACH (store, nest->body)
        if (store_reduces(*store, axis.var)) at_the_end += op_info(OP_LANE_ADD)->cost;
    return (vectors * per_vector + at_the_end) / extent;
}

static int cheapest_long_axis(Context *ctx, Stmt *nest, int first) {
    const Axes axes = nest->map.axes;
    int best = -1;
    double least = 0;
    for (int at = first; at < axes.count; at++) {
        if (!extent_is_long(axes.at[at].extent)) continue;
        const double cost = vector_cost(ctx, nest, axes.at[at], TYPICAL_LANES);
        if (best < 0 || cost <= least) best = at, least = cost;
    }
    return best;
}

int long_vector_axis(Context *ctx, Stmt *nest) {
    return cheapest_long_axis(ctx, nest, 0);
}

bool nest_transposes(Context *ctx, Stmt *nest, const Expr *vector_var) {
    const Expr *row = nest->map.axes.at[0].var;
    if (nest->map.level != MAP_TILE || row == vector_var || LAST(nest->body)->store.reducer != OP_NONE)
        return false;
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses) {
        const Expr *stride = index_stride(ctx, place_offset(ctx, access->place), vector_var);
        if (access->tensor->scope == SCOPE_GLOBAL && place_stride(ctx, access->place, row) == STRIDE_UNIT &&
            stride && extent_estimate(stride) >= LINE_BYTES)
            return true;
    }
    return false;
}

static bool rows_share(Context *ctx, Stmt *nest, int vector_axis) {
    const Axes axes = nest->map.axes;
    const Accesses accesses = all_accesses(ctx, nest);
    if (LAST(nest->body)->store.reducer == OP_NONE) return false;
    EACH (access, accesses) {
        if (expr_contains(access->place, axes.at[0].var) ||
            !expr_contains(access->place, axes.at[vector_axis].var))
            continue;
        for (int at = 1; at < axes.count; at++)
            if (at != vector_axis && expr_contains(access->place, axes.at[at].var)) return true;
    }
    return false;
}

RowUse nest_row_use(Context *ctx, Stmt *nest) {
    const Axes axes = nest->map.axes;
    if (axes.count <= 1) return ROWS_ONE_VALUE;
    const int along = cheapest_long_axis(ctx, nest, 1);
    if (along < 0 || vector_cost(ctx, nest, axes.at[0], TYPICAL_LANES) * 2 <
                         vector_cost(ctx, nest, axes.at[along], TYPICAL_LANES))
        return ROWS_AS_LANES;
    return rows_share(ctx, nest, along) || nest_transposes(ctx, nest, axes.at[along].var) ? ROWS_SHARING
                                                                                          : ROWS_APART;
}

typedef struct {
    Function *fn;
    TileVisitor *visit;
} TileSearch;

static void find_tile_loop(Stmt *kernel, void *data) {
    const TileSearch *search = data;
    if (kernel->kind != STMT_KERNEL || !kernel->body.count) return;
    const Stmt *parts = LAST(kernel->body);
    if (parts->kind != STMT_MAP || parts->map.level != MAP_CORES || !parts->body.count) return;
    if (LAST(parts->body)->kind == STMT_LOOP) search->visit(search->fn, kernel, LAST(parts->body));
}

void visit_tile_loops(Function *fn, TileVisitor *visit) {
    block_visit(fn->body, find_tile_loop, &(TileSearch){fn, visit});
}
