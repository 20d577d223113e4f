/* Within one block, temporaries of one element become variables, and variables give way to their values. That
 * leaves the stores of a map with nothing between them, and subscripts in terms of the counters. */
#include "plan/normal/normal.h"

enum { CHEAP = 3, CHEAP_INDEX = 40, MAX_FORWARDED_SIZE = 600, MAX_ROUNDS = 4 };

/* ---- Temporaries to variables ---- */

static bool can_be_variable(Survey *survey, const Tensor *tensor) {
    const Users *users = users_of(survey, tensor);
    if (!has_one_element(tensor) || users->used_whole || label_between(survey, users->creation, users->last))
        return false;
    EACH (at, users->writers)
        if (survey->block.at[*at]->kind != STMT_STORE) return false;
    return true;
}

static const Expr *current_value(Context *ctx, const Expr *expr, void *values) {
    (void)ctx;
    const Expr *value = expr->op == OP_LOAD ? table_get(values, expr->tensor) : NULL;
    return value ? value : expr;
}

static Stmt *store_as_let(Function *fn, const Stmt *store, Table *values) {
    Context *ctx = fn->module->ctx;
    const Tensor *tensor = store->store.place->tensor;
    const Expr *value =
        expr_rewrite(&(Rewrite){.ctx = ctx, .rule = current_value, .data = values}, store->store.value);
    if (store->store.reducer != OP_NONE)
        value = expr_binary(ctx, store->store.reducer, table_get(values, tensor), value);
    const Expr *var = function_fresh_var(fn, tensor->name, tensor->type, 1);
    table_put(ctx, values, tensor, var);
    return stmt_assign(ctx, STMT_LET, store->pos, var, expr_cast(ctx, tensor->type, value));
}

static void make_variables(Function *fn, Block *block) {
    Context *ctx = fn->module->ctx;
    bool any = false;
    EACH (stmt, *block) any |= (*stmt)->kind == STMT_CREATE && has_one_element((*stmt)->created);
    if (!any) return;
    Survey survey = survey_of(ctx, *block);
    Table values = {0};
    Block out = {0};
    EACH (each, *block) {
        Stmt *stmt = *each;
        if (stmt->kind == STMT_CREATE && stmt->created->type != TYPE_INDEX &&
            can_be_variable(&survey, stmt->created)) {
            table_put(ctx, &values, stmt->created, expr_number(ctx, stmt->created->type, 0));
        } else if (stmt->kind == STMT_STORE && table_get(&values, stmt->store.place->tensor)) {
            PUSH(ctx, out, store_as_let(fn, stmt, &values));
        } else {
            PUSH(ctx, out, stmt);
            if (values.count)
                block_rewrite((Block){each, 1, 0},
                              &(Rewrite){.ctx = ctx, .rule = current_value, .data = &values});
        }
    }
    *block = out;
}

/* ---- Variables to values ---- */

typedef struct {
    Survey survey;
    Table readers; /* of the block's variables, as Positions */
    const Range *around;
    bool into_nests;
    int position;
} Forwarder;

static void note_variables(const Expr **expr, void *data) {
    Forwarder *forwarder = data;
    Positions *readers = (*expr)->op == OP_VAR ? table_get(&forwarder->readers, *expr) : NULL;
    if (readers && (!readers->count || LAST(*readers) != forwarder->position))
        PUSH(forwarder->survey.ctx, *readers, forwarder->position);
    for (int at = 0; at < (*expr)->count; at++) note_variables(&(const Expr *){(*expr)->args[at]}, data);
}

static void note_reader(Stmt *stmt, void *forwarder) {
    stmt_visit_exprs(stmt, note_variables, forwarder);
}

static int occurrences(const Expr *expr, const Expr *var) {
    int count = expr == var;
    for (int at = 0; at < expr->count; at++) count += occurrences(expr->args[at], var);
    return count;
}

/* How a statement uses a variable. */
typedef struct {
    const Stmt *let;
    int count;
    bool too_large;
} Mentions;

static void count_in_expr(const Expr **expr, void *data) {
    Mentions *mentions = data;
    const int count = occurrences(*expr, mentions->let->assign.var);
    const int64_t growth = (int64_t)count * (mentions->let->assign.value->size - 1);
    mentions->count += count;
    mentions->too_large |= growth && (*expr)->size + growth > MAX_FORWARDED_SIZE;
}

static void count_in_stmt(Stmt *stmt, void *mentions) {
    stmt_visit_exprs(stmt, count_in_expr, mentions);
}

static bool nest_may_load(Forwarder *forwarder, const Stmt *let, Stmt *nest) {
    Context *ctx = forwarder->survey.ctx;
    const Stmt *store = nest->body.at[0];
    if (store->store.fresh && expr_contains(store->store.place, let->assign.var)) return false;
    Exprs loads = {0};
    expr_collect(ctx, let->assign.value, OP_LOAD, &loads);
    EACH (load, loads) {
        if ((*load)->tensor != nest_result(nest)) continue;
        const Touch read = {.access = {.place = *load}, .ranges = forwarder->around};
        const Touch write = {.access = {.place = store->store.place},
                             .ranges = ranges_inside(ctx, nest, forwarder->around)};
        if (touches_meet(ctx, &read, &write, forwarder->around)) return false;
    }
    return true;
}

static bool reader_takes(Forwarder *forwarder, const Stmt *let, Stmt *reader) {
    const Expr *value = let->assign.value;
    const bool is_cheap =
        !value->loads && expr_cost(value) <= (dtype_is_float(value->type) ? CHEAP : CHEAP_INDEX);
    const bool runs_once = KIND(reader->kind) & (KIND(STMT_LET) | KIND(STMT_STORE) | KIND(STMT_IF));
    if (!is_cheap && !runs_once && !is_single_nest(reader)) return false;
    Mentions own = {.let = let}, all = {.let = let};
    count_in_stmt(reader, &own);
    block_visit((Block){&reader, 1, 0}, count_in_stmt, &all);
    if (all.too_large) return false;
    if (is_cheap) return true;
    if (runs_once) return own.count == all.count;
    return forwarder->into_nests && is_single_nest(reader) && !own.count && expr_cost(value) <= CHEAP &&
           nest_may_load(forwarder, let, reader);
}

static bool can_forward(Forwarder *forwarder, int position, Positions readers) {
    Survey *survey = &forwarder->survey;
    const Stmt *let = survey->block.at[position];
    const Expr *value = let->assign.value;
    if (!readers.count) return true;
    const int limit = value->loads || dtype_is_float(value->type) ? CHEAP : CHEAP_INDEX;
    if (expr_cost(value) * (readers.count - 1) > limit && expr_cost(value) > 1 + !value->loads) return false;
    if (value->loads && label_between(survey, position, LAST(readers))) return false;
    Exprs loads = {0};
    expr_collect(survey->ctx, value, OP_LOAD, &loads);
    EACH (load, loads)
        if (any_between(users_of(survey, (*load)->tensor)->writers, position, LAST(readers))) return false;
    EACH (at, readers)
        if (!reader_takes(forwarder, let, survey->block.at[*at])) return false;
    return true;
}

/* True if some variables went and others stayed, which may then have fewer readers. */
static bool forward_lets(Context *ctx, Block *block, const Range *around, bool into_nests) {
    int lets = 0, forwarded = 0;
    EACH (stmt, *block) lets += (*stmt)->kind == STMT_LET;
    if (!lets) return false;
    Forwarder forwarder = {survey_of(ctx, *block), .around = around, .into_nests = into_nests};
    for (int at = 0; at < block->count; at++) {
        forwarder.position = at;
        block_visit((Block){&block->at[at], 1, 0}, note_reader, &forwarder);
        if (block->at[at]->kind == STMT_LET)
            RECORD(ctx, &forwarder.readers, block->at[at]->assign.var, Positions);
    }
    for (int at = 0; at < block->count; at++) {
        const Stmt *let = block->at[at];
        const Positions *readers =
            let->kind == STMT_LET ? table_get(&forwarder.readers, let->assign.var) : NULL;
        if (!readers || !can_forward(&forwarder, at, *readers)) continue;
        Rewrite rewrite = {.ctx = ctx};
        table_put(ctx, &rewrite.done, let->assign.var, let->assign.value);
        EACH (reader, *readers) block_rewrite((Block){&block->at[*reader], 1, 0}, &rewrite);
        block->at[at] = NULL;
        forwarded++;
    }
    *block = survey_remaining(&forwarder.survey);
    return forwarded && forwarded < lets;
}

void forward_scalars_in(Function *fn, Block *block, const Range *around, bool into_nests) {
    make_variables(fn, block);
    for (int round = 0; round < MAX_ROUNDS && forward_lets(fn->module->ctx, block, around, into_nests);
         round++)
        continue;
}

/* ---- Out of loops ---- */

/* Only what has no subscripts is sure to be in range ahead of the loop. */
static bool is_invariant(const Expr *expr, const Table *varying, const Uses *uses) {
    if (table_get(varying, expr->op == OP_LOAD ? (const void *)expr->tensor : expr)) return false;
    if (expr->op == OP_LOAD) return !expr->count && !use_of(uses, expr->tensor).writes;
    for (int at = 0; at < expr->count; at++)
        if (!is_invariant(expr->args[at], varying, uses)) return false;
    return true;
}

void hoist_variables(Function *fn, Stmt *loop, Block *before) {
    Context *ctx = fn->module->ctx;
    const Uses *uses = NULL;
    Table varying = {0};
    table_add(ctx, &varying, loop->loop.var);
    Rewrite rename = {.ctx = ctx};
    Block kept = {0};
    EACH (each, loop->body) {
        Stmt *stmt = *each;
        if (rename.done.count) block_rewrite((Block){each, 1, 0}, &rename);
        if (stmt->kind == STMT_LET && !uses) uses = uses_in(ctx, loop->body);
        /* An index may be negative where the loop does not run. */
        if (stmt->kind != STMT_LET || stmt->assign.var->type == TYPE_INDEX ||
            !is_invariant(stmt->assign.value, &varying, uses)) {
            if (stmt->kind == STMT_LET) table_add(ctx, &varying, stmt->assign.var);
            if (stmt->kind == STMT_CREATE) table_add(ctx, &varying, stmt->created);
            PUSH(ctx, kept, stmt);
            continue;
        }
        const Expr *var = stmt->assign.var;
        stmt->assign.var = function_fresh_var(fn, var->name, var->type, 1);
        table_put(ctx, &rename.done, var, stmt->assign.var);
        PUSH(ctx, *before, stmt);
    }
    loop->body = kept;
}
