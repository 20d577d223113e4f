/* Sees a matrix product in a nest by its strides alone: an axis that moves the result and one operand is
 * rows or columns, and one that moves only the operands is the depth. Axes that follow each other in memory
 * count as one, and those left over become loops. */
#include "plan/products/products.h"

enum { A, B, C, OPERANDS };
enum { ROWS = 1 << A | 1 << C, COLUMNS = 1 << B | 1 << C, DEPTH = 1 << A | 1 << B };

typedef struct {
    Axis axis;
    const Expr *strides[OPERANDS];
    unsigned moves; /* a bit for each operand */
    bool separates; /* in the result */
    bool taken;
} Direction;
typedef VEC(Direction) Directions;

static bool varies(const Expr *expr, Axes axes) {
    EACH (axis, axes)
        if (expr_contains(expr, axis->var)) return true;
    return false;
}

/* A subscript is in range only where the nest has iterations, and a scale is read before that is known. */
static bool is_always_readable(const Expr *expr) {
    for (int at = 0; at < expr->count && expr->loads; at++) {
        const bool readable =
            expr->op != OP_LOAD
                ? is_always_readable(expr->args[at])
                : expr_is_const(expr->args[at]) && expr->args[at]->value.integer >= 0 &&
                      expr->args[at]->value.integer < expr_integer_or(expr->tensor->shape[at], 0);
        if (!readable) return false;
    }
    return true;
}

static bool add_factor(Context *ctx, const Expr *value, Axes axes, Factors *factors) {
    if (!varies(value, axes)) {
        factors->scale = expr_mul(ctx, factors->scale, value);
        return is_always_readable(value);
    }
    if (value->op == OP_MUL)
        return add_factor(ctx, value->args[0], axes, factors) &&
               add_factor(ctx, value->args[1], axes, factors);
    if (value->op == OP_NEG) {
        factors->scale = expr_unary(ctx, OP_NEG, factors->scale);
        return add_factor(ctx, value->args[0], axes, factors);
    }
    if (value->op != OP_LOAD || factors->count == COUNT_OF(factors->loads)) return false;
    factors->loads[factors->count++] = value;
    return true;
}

bool factors_of(Context *ctx, const Expr *value, Axes axes, Factors *factors) {
    if (value->type != TYPE_F32 && value->type != TYPE_F64) return false;
    *factors = (Factors){.scale = expr_number(ctx, value->type, 1)};
    return add_factor(ctx, value, axes, factors);
}

static bool find_directions(Context *ctx, Axes axes, const Expr *const *places, Directions *directions) {
    const Expr *offsets[OPERANDS];
    for (int operand = 0; operand < OPERANDS; operand++) {
        offsets[operand] = place_offset(ctx, places[operand]);
        if (offsets[operand]->loads) return false;
    }
    EACH (axis, axes) {
        Direction direction = {.axis = *axis, .separates = place_separates(ctx, places[C], axes, axis->var)};
        for (int operand = 0; operand < OPERANDS; operand++) {
            const Expr *stride = direction.strides[operand] = index_stride(ctx, offsets[operand], axis->var);
            if (!stride || varies(stride, axes)) return false;
            if (!expr_equals(stride, 0)) direction.moves |= 1u << operand;
        }
        PUSH(ctx, *directions, direction);
    }
    return true;
}

static bool continues(Context *ctx, const Direction *inner, const Direction *outer) {
    for (int operand = 0; operand < OPERANDS; operand++)
        if (expr_mul(ctx, inner->strides[operand], inner->axis.extent) != outer->strides[operand])
            return false;
    return true;
}

static double merit(const Direction *direction) {
    int unit_strides = 0;
    for (int operand = 0; operand < OPERANDS; operand++)
        unit_strides += expr_equals(direction->strides[operand], 1);
    return extent_estimate(direction->axis.extent) * (1 + unit_strides);
}

/* Two empty axes must not make a positive extent together. */
static const Expr *not_negative(Context *ctx, const Expr *extent) {
    return index_not_negative(ctx, extent, (Axes){0}) ? extent
                                                      : expr_binary(ctx, OP_MAX, extent, expr_index(ctx, 0));
}

static void join(Context *ctx, Direction *run, Direction *other) {
    if (continues(ctx, other, run))
        for (int operand = 0; operand < OPERANDS; operand++) run->strides[operand] = other->strides[operand];
    run->axis.extent =
        expr_mul(ctx, not_negative(ctx, run->axis.extent), not_negative(ctx, other->axis.extent));
    run->separates &= other->separates;
    other->taken = true;
}

/* The best axis of that kind, lengthened by those that lie next to it; NULL if there is none. */
static const Direction *take(Context *ctx, Directions directions, unsigned kind) {
    Direction *best = NULL;
    EACH (each, directions)
        if (each->moves == kind && (!best || merit(each) > merit(best))) best = each;
    if (!best) return NULL;
    best->taken = true;
    for (int round = 1; round < directions.count; round++)
        EACH (each, directions)
            if (each->moves == kind && !each->taken &&
                (continues(ctx, best, each) || continues(ctx, each, best)))
                join(ctx, best, each);
    return best;
}

static const Expr *at_most(Context *ctx, const Expr *a, const Expr *b) {
    return index_not_negative(ctx, expr_sub(ctx, b, a), (Axes){0}) ? expr_number(ctx, TYPE_BOOL, 1)
                                                                   : expr_binary(ctx, OP_LE, a, b);
}

/* Whether whole runs of `inner` lie between the steps of `outer`, in the result. */
static const Expr *nests_inside(Context *ctx, const Direction *inner, const Direction *outer) {
    const Expr *span = expr_mul(ctx, inner->strides[C], inner->axis.extent);
    return expr_binary(ctx, OP_AND, at_most(ctx, expr_index(ctx, 1), inner->strides[C]),
                       at_most(ctx, span, outer->strides[C]));
}

static Matrix matrix_of(Rewrite *to_first, const Expr *const *places, int operand, const Direction *rows,
                        const Direction *columns) {
    const Expr *offset = expr_rewrite(to_first, place_offset(to_first->ctx, places[operand]));
    return (Matrix){{places[operand]->tensor, offset}, rows->strides[operand], columns->strides[operand]};
}

static bool lay_out_product(Context *ctx, const Stmt *nest, const Expr *const *places, Product *product) {
    Directions directions = {0};
    if (!find_directions(ctx, nest->map.axes, places, &directions)) return false;
    const Direction *rows = take(ctx, directions, ROWS), *columns = take(ctx, directions, COLUMNS),
                    *depth = take(ctx, directions, DEPTH);
    if (!rows || !columns || !depth) return false;
    Rewrite to_first = {.ctx = ctx};
    EACH (each, directions) {
        if (each->taken) {
            table_put(ctx, &to_first.done, each->axis.var, expr_index(ctx, 0));
        } else {
            PUSH(ctx, product->loops, each->axis);
            product->needs_reset |= nest->body.at[0]->store.fresh && !each->separates;
        }
    }
    product->gemm = (Gemm){.a = matrix_of(&to_first, places, A, rows, depth),
                           .b = matrix_of(&to_first, places, B, depth, columns),
                           .c = matrix_of(&to_first, places, C, rows, columns),
                           .rows = rows->axis.extent,
                           .columns = columns->axis.extent,
                           .depth = depth->axis.extent};
    product->is_gemm =
        rows->separates && columns->separates
            ? expr_number(ctx, TYPE_BOOL, 1)
            : expr_binary(ctx, OP_OR, nests_inside(ctx, columns, rows), nests_inside(ctx, rows, columns));
    return true;
}

static Matrix transposed(Matrix matrix) {
    return (Matrix){matrix.first, matrix.column_stride, matrix.row_stride};
}

Gemm gemm_by_rows(Gemm gemm) {
    if (expr_equals(gemm.c.column_stride, 1) || !expr_equals(gemm.c.row_stride, 1)) return gemm;
    return (Gemm){transposed(gemm.b), transposed(gemm.a), transposed(gemm.c), gemm.columns,
                  gemm.rows,          gemm.depth,         gemm.alpha,         gemm.beta};
}

bool product_of(Context *ctx, const Stmt *stmt, Product *product) {
    if (stmt->kind != STMT_MAP || stmt->map.axes.count < 3 || stmt->body.count != 1 || !is_nest(stmt) ||
        stmt->map.executor == ON_ONE_THREAD)
        return false;
    const Stmt *store = stmt->body.at[0];
    const Expr *place = store->store.place;
    Factors factors;
    if (store->store.reducer != OP_ADD || !factors_of(ctx, store->store.value, stmt->map.axes, &factors) ||
        factors.count != 2 || expr_reads(store->store.value, place->tensor))
        return false;
    *product = (Product){0};
    if (!lay_out_product(ctx, stmt, (const Expr *[]){factors.loads[0], factors.loads[1], place}, product))
        return false;
    product->gemm.alpha = factors.scale;
    product->gemm.beta = expr_number(ctx, place->type, store->store.fresh && !product->needs_reset ? 0 : 1);
    product->gemm = gemm_by_rows(product->gemm);
    return true;
}

typedef struct {
    const Expr *holds;
    Exprs integers; /* that the BLAS is given */
} Rules;

static void add_integer(Context *ctx, Rules *rules, const Expr *value) {
    if (exprs_find(rules->integers, value) < 0) PUSH(ctx, rules->integers, value);
}

/* One stride is 1, and the other, the leading dimension, spans the elements along the first. */
static void add_matrix(Context *ctx, Rules *rules, Matrix matrix, const Expr *rows, const Expr *columns) {
    const bool by_rows = expr_equals(matrix.column_stride, 1);
    const Expr *leading = by_rows ? matrix.row_stride : matrix.column_stride;
    const bool may_fit =
        (by_rows || expr_equals(matrix.row_stride, 1)) && expr_integer_or(leading, 2) > 1 &&
        (expr_is_const(leading) || !index_not_negative(ctx, expr_times(ctx, leading, -1), (Axes){0}));
    rules->holds =
        may_fit ? expr_binary(ctx, OP_AND, rules->holds, at_most(ctx, by_rows ? columns : rows, leading))
                : expr_number(ctx, TYPE_BOOL, 0);
    add_integer(ctx, rules, leading);
    add_integer(ctx, rules, by_rows ? rows : columns);
}

const Expr *blas_takes(Context *ctx, const Gemm *gemm) {
    Rules rules = {.holds = expr_number(ctx, TYPE_BOOL, 1)};
    add_matrix(ctx, &rules, gemm->a, gemm->rows, gemm->depth);
    add_matrix(ctx, &rules, gemm->b, gemm->depth, gemm->columns);
    add_matrix(ctx, &rules, gemm->c, gemm->rows, gemm->columns);
    EACH (integer, rules.integers)
        rules.holds = expr_binary(ctx, OP_AND, rules.holds,
                                  expr_binary(ctx, OP_LE, *integer, expr_index(ctx, INT32_MAX)));
    return rules.holds;
}
