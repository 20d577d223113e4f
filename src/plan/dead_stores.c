/* dead-stores: removes stores to temporaries that nothing reads, then the variables and blocks that were
 * only there for them. Most are values that share-values now passes in registers. */
#include "plan/access.h"
#include "plan/passes.h"

typedef struct {
    Function *fn;
    const Uses *uses;
    Table read; /* variables */
    Table dropped;
    bool changed;
} Sweep;

static void mark_read(const Expr **expr, void *data) {
    Sweep *sweep = data;
    if ((*expr)->op == OP_VAR) table_add(sweep->fn->module->ctx, &sweep->read, *expr);
    for (int at = 0; at < (*expr)->count; at++) mark_read(&(const Expr *){(*expr)->args[at]}, sweep);
}

static void mark_needed(Stmt *stmt, void *data) {
    Sweep *sweep = data;
    if (stmt->kind != STMT_SET) {
        stmt_visit_exprs(stmt, mark_read, sweep);
        return;
    }
    /* A sum that only feeds itself is not needed. */
    Exprs vars = {0};
    expr_collect(sweep->fn->module->ctx, stmt->assign.value, OP_VAR, &vars);
    EACH (var, vars)
        if (*var != stmt->assign.var) mark_read(var, sweep);
}

static bool is_dead(Sweep *sweep, const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_LET:
    case STMT_SET: return !table_get(&sweep->read, stmt->assign.var);
    case STMT_STORE: {
        const Tensor *tensor = stmt->store.place->tensor;
        if (tensor->role != ROLE_TEMPORARY || use_of(sweep->uses, tensor).reads) return false;
        if (table_add(sweep->fn->module->ctx, &sweep->dropped, tensor))
            remark(sweep->fn, TOPIC_BUFFER, NULL, tensor, "in registers");
        return true;
    }
    case STMT_MAP:
    case STMT_LOOP:
    case STMT_MASKED:
    case STMT_KERNEL: return !stmt->body.count;
    default: return false;
    }
}

static void sweep_block(Sweep *sweep, Block *block) {
    int kept = 0;
    EACH (stmt, *block) {
        sweep_block(sweep, &(*stmt)->body);
        if ((*stmt)->kind == STMT_IF) sweep_block(sweep, &(*stmt)->branch.otherwise);
        if (!is_dead(sweep, *stmt)) block->at[kept++] = *stmt;
    }
    sweep->changed |= kept < block->count;
    block->count = kept;
}

static void dead_stores(Function *fn) {
    Sweep sweep = {.fn = fn, .uses = analysis_result(fn, ANALYSIS_USES)};
    for (;;) {
        sweep.changed = false;
        sweep.read = (Table){0};
        block_visit(fn->body, mark_needed, &sweep);
        sweep_block(&sweep, &fn->body);
        if (!sweep.changed) return;
        sweep.uses = uses_in(fn->module->ctx, fn->body);
    }
}

const Pass pass_dead_stores = {.name = "dead-stores",
                               .summary = "remove stores and variables that nothing reads",
                               .level = LEVEL_PLAN,
                               .needs = ANALYSIS_BIT(ANALYSIS_USES),
                               .spoils = ALL_ANALYSES,
                               .on_function = dead_stores};
