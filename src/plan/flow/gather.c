/* Moving lets, creates and checks out from between maps (declared in effects.h). The other statements keep
 * their order, and the gaps between them are numbered: a prelude goes to the end of the earliest gap in which
 * all that it uses is ready. */
#include "plan/flow/effects.h"

typedef struct {
    Context *ctx;
    Table ready; /* variable or tensor to the first gap in which it has its present value */
    int gap;     /* the earliest for the statement at hand */
} Gatherer;

static void wait_for_operands(const Expr **expr, void *data) {
    Gatherer *gatherer = data;
    const int *gap = (*expr)->op == OP_VAR    ? table_get(&gatherer->ready, *expr)
                     : (*expr)->op == OP_LOAD ? table_get(&gatherer->ready, (*expr)->tensor)
                                              : NULL;
    if (gap && *gap > gatherer->gap) gatherer->gap = *gap;
    for (int at = 0; at < (*expr)->count; at++) wait_for_operands(&(const Expr *){(*expr)->args[at]}, data);
}

static void set_ready(Gatherer *gatherer, const void *key, int gap) {
    *RECORD(gatherer->ctx, &gatherer->ready, key, int) = gap;
}

/* Whether the statement always runs to its end, and might share a kernel with its neighbours. */
static bool can_be_passed(const Stmt *stmt, const Effects *effects) {
    return stmt->kind == STMT_MAP || stmt->kind == STMT_STORE || stmt->kind == STMT_COPY ||
           stmt->kind == STMT_LIBRARY || (stmt->kind == STMT_LOOP && !effects->exits.count);
}

static bool has_several_maps(Block block) {
    int maps = 0;
    EACH (stmt, block) {
        const StmtKind kind = (*stmt)->kind;
        maps += kind == STMT_MAP || kind == STMT_LOOP || kind == STMT_COPY || kind == STMT_LIBRARY;
    }
    return maps > 1;
}

void gather_preludes(Context *ctx, const Table *set_variables, Block *block) {
    if (set_variables->count || !has_several_maps(*block)) return;
    Gatherer gatherer = {.ctx = ctx};
    Block *gaps = NEW_ARRAY(ctx, Block, block->count + 1), others = {0};
    int wall = 0, last_check = 0;
    EACH (each, *block) {
        Stmt *stmt = *each;
        if (stmt->kind != STMT_LET && stmt->kind != STMT_CREATE && stmt->kind != STMT_CHECK) {
            const Effects effects = effects_of_stmt(ctx, stmt);
            PUSH(ctx, others, stmt);
            EACH (tensor, effects.written) set_ready(&gatherer, *tensor, others.count);
            if (!can_be_passed(stmt, &effects)) wall = others.count;
            continue;
        }
        const bool harmless = stmt->kind == STMT_LET && !has_subscripts(stmt->assign.value);
        gatherer.gap = harmless || wall > last_check ? wall : last_check;
        stmt_visit_exprs(stmt, wait_for_operands, &gatherer);
        PUSH(ctx, gaps[gatherer.gap], stmt);
        if (stmt->kind == STMT_LET) set_ready(&gatherer, stmt->assign.var, gatherer.gap);
        if (stmt->kind == STMT_CREATE) set_ready(&gatherer, stmt->created, gatherer.gap);
        if (stmt->kind == STMT_CHECK) last_check = gatherer.gap;
    }
    block->count = 0;
    for (int at = 0; at <= others.count; at++) {
        block_append(ctx, block, gaps[at]);
        if (at < others.count) PUSH(ctx, *block, others.at[at]);
    }
}
