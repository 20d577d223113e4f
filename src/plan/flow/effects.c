/* Summaries of blocks and expressions. */
#include "plan/flow/effects.h"

#include "plan/access.h"

typedef struct {
    Context *ctx;
    Effects effects;
    Table read;
} Survey;

static void note_write(Survey *survey, Tensor *tensor) {
    if (!(*RECORD(survey->ctx, &survey->effects.writes, tensor, int))++)
        PUSH(survey->ctx, survey->effects.written, tensor);
}

static void note_reads(const Expr **expr, void *data) {
    Survey *survey = data;
    if (!(*expr)->loads) return;
    if ((*expr)->op == OP_LOAD && !(*expr)->count && table_add(survey->ctx, &survey->read, (*expr)->tensor))
        PUSH(survey->ctx, survey->effects.scalars_read, (*expr)->tensor);
    for (int at = 0; at < (*expr)->count; at++) note_reads(&(const Expr *){(*expr)->args[at]}, survey);
}

static void survey_stmt(Stmt *stmt, void *data) {
    Survey *survey = data;
    Context *ctx = survey->ctx;
    Effects *effects = &survey->effects;
    stmt_visit_exprs(stmt, note_reads, survey);
    switch (stmt->kind) {
    case STMT_STORE: note_write(survey, stmt->store.place->tensor); break;
    case STMT_CREATE: note_write(survey, stmt->created); break;
    case STMT_LET: table_add(ctx, &effects->declared, stmt->assign.var); break;
    case STMT_LOOP:
        table_add(ctx, &effects->declared, stmt->loop.var);
        effects->may_spin |= stmt->loop.end->loads;
        break;
    case STMT_LABEL: table_add(ctx, &effects->declared, stmt->label); break;
    case STMT_WHILE: effects->may_spin = true; break;
    case STMT_IF: break;
    case STMT_MAP:
        EACH (axis, stmt->map.axes) table_add(ctx, &effects->declared, axis->var);
        break;
    case STMT_JUMP:
        effects->may_spin |= table_get(&effects->declared, stmt->label) != NULL;
        PUSH(ctx, effects->exits, stmt);
        break;
    default: {
        const Accesses accesses = own_accesses(ctx, stmt);
        EACH (access, accesses)
            if (access->writes) note_write(survey, access->tensor);
    }
    }
}

Effects effects_of(Context *ctx, Block block) {
    Survey survey = {.ctx = ctx};
    block_visit(block, survey_stmt, &survey);
    Block *exits = &survey.effects.exits;
    int kept = 0;
    EACH (jump, *exits)
        if (!table_get(&survey.effects.declared, (*jump)->label)) exits->at[kept++] = *jump;
    exits->count = kept;
    return survey.effects;
}

Effects effects_of_stmt(Context *ctx, Stmt *stmt) {
    return effects_of(ctx, (Block){&stmt, 1, 1});
}

int effects_writes(const Effects *effects, const Tensor *tensor) {
    const int *count = table_get(&effects->writes, tensor);
    return count ? *count : 0;
}

bool effects_spare(const Effects *effects, const Expr *expr) {
    if (expr->op == OP_VAR) return !table_get(&effects->declared, expr);
    for (int at = 0; at < expr->count; at++)
        if (!effects_spare(effects, expr->args[at])) return false;
    return expr->op != OP_LOAD || !effects_writes(effects, expr->tensor);
}

typedef struct {
    Context *ctx;
    Table found;
} SetSearch;

static void note_set(Stmt *stmt, void *data) {
    SetSearch *search = data;
    if (stmt->kind == STMT_SET) table_add(search->ctx, &search->found, stmt->assign.var);
}

Table set_variables(Context *ctx, Block block) {
    SetSearch search = {.ctx = ctx};
    block_visit(block, note_set, &search);
    return search.found;
}

bool is_steady(const Table *set_variables, const Expr *expr) {
    if (expr->loads || !set_variables->count) return !expr->loads;
    for (int at = 0; at < expr->count; at++)
        if (!is_steady(set_variables, expr->args[at])) return false;
    return !table_get(set_variables, expr);
}

bool has_subscripts(const Expr *expr) {
    if (expr->op == OP_LOAD) return expr->count > 0;
    for (int at = 0; expr->loads && at < expr->count; at++)
        if (has_subscripts(expr->args[at])) return true;
    return false;
}
