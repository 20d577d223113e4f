/* Multiplies the cost of each statement by the trips of the loops around it. A counter that another loop's
 * bounds use stands at the middle of its range. */
#include "plan/normal/work.h"

enum { UNKNOWN_TRIPS = 32, FOREIGN_COST = 50, MAX_BOUND_SIZE = 64, MAX_ESTIMATE_SIZE = 400 };

typedef struct {
    Context *ctx;
    Table middles; /* of the variables declared inside; each maps to itself if nothing is known */
    bool uneven;
} Estimator;

/* NULL if it is not known outside the statement. */
static const Expr *typical(Estimator *estimator, const Expr *index) {
    Exprs vars = {0};
    expr_collect(estimator->ctx, index, OP_VAR, &vars);
    Rewrite rewrite = {.ctx = estimator->ctx};
    bool known = !index->loads;
    EACH (var, vars) {
        const Expr *middle = table_get(&estimator->middles, *var);
        if (!middle) continue;
        table_put(estimator->ctx, &rewrite.done, *var, middle);
        known &= middle != *var;
        estimator->uneven = true;
    }
    estimator->uneven |= !known;
    index = known ? expr_rewrite(&rewrite, index) : NULL;
    return index && index->size <= MAX_BOUND_SIZE ? index : NULL;
}

static const Expr *number(const Estimator *estimator, double value) {
    return expr_number(estimator->ctx, TYPE_F64, value);
}

static const Expr *trips(Estimator *estimator, const Expr *count) {
    Context *ctx = estimator->ctx;
    count = typical(estimator, count);
    if (!count) return number(estimator, UNKNOWN_TRIPS);
    return expr_cast(ctx, TYPE_F64, expr_binary(ctx, OP_MAX, count, expr_index(ctx, 0)));
}

static const Expr *enter_range(Estimator *estimator, const Expr *var, const Expr *begin, const Expr *end) {
    Context *ctx = estimator->ctx;
    const Expr *count = trips(estimator, expr_sub(ctx, end, begin));
    const bool uneven = estimator->uneven;
    const Expr *sum = typical(estimator, expr_add(ctx, begin, end));
    estimator->uneven = uneven;
    table_put(ctx, &estimator->middles, var,
              sum ? expr_binary(ctx, OP_FLOORDIV, sum, expr_index(ctx, 2)) : var);
    return count;
}

static const Expr *stmt_work(Estimator *estimator, const Stmt *stmt);

static const Expr *block_work(Estimator *estimator, Block block) {
    Context *ctx = estimator->ctx;
    const Expr *total = number(estimator, -0.0);
    double constant = 0;
    bool repeats = false;
    EACH (stmt, block) {
        const Expr *work = stmt_work(estimator, *stmt);
        repeats |= (*stmt)->kind == STMT_LABEL;
        if (expr_is_const(work))
            constant += work->value.real;
        else if (total->size < MAX_ESTIMATE_SIZE)
            total = expr_add(ctx, total, work);
    }
    estimator->uneven |= repeats;
    return expr_add(ctx, total, number(estimator, constant));
}

static const Expr *stmt_work(Estimator *estimator, const Stmt *stmt) {
    Context *ctx = estimator->ctx;
    const Expr *count = number(estimator, 1);
    switch (stmt->kind) {
    case STMT_LET:
        table_put(ctx, &estimator->middles, stmt->assign.var, stmt->assign.var);
        return number(estimator, 1 + expr_cost(stmt->assign.value));
    case STMT_STORE: return number(estimator, 2 + 2 * expr_cost(stmt->store.value));
    case STMT_FOREIGN: return number(estimator, FOREIGN_COST);
    case STMT_GEMM:
        count = expr_mul(ctx, trips(estimator, stmt->gemm->rows), trips(estimator, stmt->gemm->columns));
        return expr_mul(ctx, count, trips(estimator, stmt->gemm->depth));
    case STMT_IF:
        estimator->uneven = true;
        count = block_work(estimator, stmt->body);
        return expr_binary(ctx, OP_MAX, count, block_work(estimator, stmt->branch.otherwise));
    case STMT_WHILE: estimator->uneven = true, count = number(estimator, UNKNOWN_TRIPS); break;
    case STMT_LOOP:
        count = enter_range(estimator, stmt->loop.var, stmt->loop.begin, stmt->loop.end);
        count = expr_mul(ctx, count, number(estimator, 1 / (double)stmt->loop.step));
        break;
    case STMT_MAP:
        EACH (axis, stmt->map.axes)
            count = expr_mul(ctx, count, enter_range(estimator, axis->var, expr_index(ctx, 0), axis->extent));
        break;
    default: break;
    }
    return expr_mul(ctx, count, block_work(estimator, stmt->body));
}

Work work_of(Context *ctx, const Stmt *stmt) {
    Estimator estimator = {.ctx = ctx};
    const Expr *instructions = stmt_work(&estimator, stmt);
    return (Work){instructions, estimator.uneven};
}
