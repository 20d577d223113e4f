/* Adding, moving and removing the statements that create temporaries (declared in normal.h). */
#include "plan/normal/normal.h"

Table create_temporaries(Function *fn) {
    Context *ctx = fn->module->ctx;
    Table extents = {0};
    Tensors tensors = {0};
    block_tensors(ctx, fn->body, &tensors);
    Block body = {0};
    EACH (tensor, tensors) {
        if ((*tensor)->created) continue;
        for (int at = 0; at < (*tensor)->rank; at++) table_add(ctx, &extents, (*tensor)->shape[at]);
        if ((*tensor)->role == ROLE_TEMPORARY) PUSH(ctx, body, stmt_create(ctx, *tensor));
    }
    block_append(ctx, &body, fn->body);
    fn->body = body;
    return extents;
}

static bool can_be_declared(const Module *module, const Tensor *tensor, const Table *known_extents) {
    for (int at = 0; at < tensor->rank; at++) {
        const Expr *extent = tensor->shape[at];
        if (table_get(known_extents, extent)) continue;
        if (!is_made_of(module->ctx, extent, module->sizes) ||
            !index_not_negative(module->ctx, extent, (Axes){0}))
            return false;
    }
    return true;
}

static void declare_in(const Module *module, Block *block, const Table *known_extents) {
    int kept = 0;
    EACH (each, *block) {
        Stmt *stmt = *each;
        if (stmt->kind != STMT_MAP) declare_in(module, &stmt->body, known_extents);
        if (stmt->kind == STMT_IF) declare_in(module, &stmt->branch.otherwise, known_extents);
        if (stmt->kind == STMT_CREATE && can_be_declared(module, stmt->created, known_extents))
            stmt->created->created = false;
        else
            block->at[kept++] = stmt;
    }
    block->count = kept;
}

void declare_temporaries(Function *fn, const Table *known_extents) {
    declare_in(fn->module, &fn->body, known_extents);
}

static bool only_stores(const Stmt *stmt) {
    return stmt->kind == STMT_STORE || is_single_nest(stmt);
}

static void drop_if_unread(Survey *survey, int creation) {
    const Users *users = users_of(survey, survey->block.at[creation]->created);
    if (users->readers.count) return;
    EACH (at, users->writers)
        if (!only_stores(survey->block.at[*at])) return;
    EACH (at, users->writers) survey->block.at[*at] = NULL;
    survey->block.at[creation] = NULL;
}

/* The position after the last let that the shape needs, but no earlier than `floor`. */
static int earliest_position(Context *ctx, const Tensor *tensor, const Table *lets, int floor) {
    Exprs vars = {0};
    for (int at = 0; at < tensor->rank; at++) expr_collect(ctx, tensor->shape[at], OP_VAR, &vars);
    EACH (var, vars) {
        const int *let = table_get(lets, *var);
        if (let && *let >= floor) floor = *let + 1;
    }
    return floor;
}

/* A check may be what keeps a shape within reason, so nothing is created ahead of one. */
void tidy_creations(Context *ctx, Block *block) {
    bool creates = false;
    EACH (stmt, *block) creates |= (*stmt)->kind == STMT_CREATE;
    if (!creates) return;
    Survey survey = survey_of(ctx, *block);
    Block *before = NEW_ARRAY(ctx, Block, block->count);
    Table lets = {0};
    for (int at = 0, floor = 0; at < block->count; at++) {
        if (block->at[at] && block->at[at]->kind == STMT_CREATE) drop_if_unread(&survey, at);
        Stmt *stmt = block->at[at];
        if (!stmt) continue;
        if (stmt->kind == STMT_LABEL || exit_between(&survey, at, at + 1)) floor = at + 1;
        if (stmt->kind == STMT_LET) *RECORD(ctx, &lets, stmt->assign.var, int) = at;
        const int position =
            stmt->kind == STMT_CREATE ? earliest_position(ctx, stmt->created, &lets, floor) : at;
        PUSH(ctx, before[position], stmt);
    }
    Block out = {0};
    for (int at = 0; at < block->count; at++) {
        EACH (stmt, before[at])
            if ((*stmt)->kind == STMT_CREATE) PUSH(ctx, out, *stmt);
        if (before[at].count && before[at].at[0]->kind != STMT_CREATE) PUSH(ctx, out, before[at].at[0]);
    }
    *block = out;
}
