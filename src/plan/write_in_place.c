/* write-in-place: an inout argument gets its new value by a copy at the end of the plan, unless inlining has
 * put the formula there. This pass lets the statements that compute the copied temporary write to the
 * argument instead, where nothing needs the old value any more. No write moves ahead of a check, so a run
 * that fails one leaves the argument as it was. */
#include "plan/nest.h"
#include "plan/normal/labels.h"
#include "plan/passes.h"

/* Positions in the function's body, counted from 1; 0 for none. */
typedef struct {
    int first_use, last_write;
    int last_uses[2]; /* the last, and the one before */
    bool used_whole;  /* by a statement that names it without a place, which is not renamed */
} Span;

typedef struct {
    Function *fn;
    Table spans;
    int last_check;
    Table renamed; /* temporary to argument */
} Survey;

static Span *span_of(Survey *survey, const Tensor *tensor) {
    return RECORD(survey->fn->module->ctx, &survey->spans, tensor, Span);
}

static void find_check(Stmt *stmt, void *found) {
    *(bool *)found |= stmt->kind == STMT_CHECK;
}

static void survey_stmt(Survey *survey, Stmt *stmt, int position) {
    Context *ctx = survey->fn->module->ctx;
    bool checks = false;
    block_visit(block_of(ctx, stmt), find_check, &checks);
    if (checks) survey->last_check = position;
    const Accesses accesses = all_accesses(ctx, stmt);
    EACH (access, accesses) {
        Span *span = span_of(survey, access->tensor);
        if (!span->first_use) span->first_use = position;
        if (access->writes) span->last_write = position;
        span->used_whole |= !access->place;
        if (span->last_uses[0] != position) span->last_uses[1] = span->last_uses[0];
        span->last_uses[0] = position;
    }
}

static bool stores_each_element_once(Context *ctx, const Stmt *stmt) {
    return is_nest(stmt) && stmt->body.count == 1 && stmt->body.at[0]->store.reducer == OP_NONE &&
           place_covers_tensor(ctx, stmt->body.at[0]->store.place, stmt->map.axes);
}

static const Expr *same_element_of(Context *ctx, Tensor *tensor, const Expr *place) {
    return expr_load(ctx, tensor, place->args, place->count);
}

/* The tensor that the statement copies whole into an inout argument, or NULL. */
static Tensor *written_back(Context *ctx, const Stmt *stmt) {
    if (!stores_each_element_once(ctx, stmt) || !nest_result(stmt)->inout) return NULL;
    const Expr *place = stmt->body.at[0]->store.place, *value = stmt->body.at[0]->store.value;
    const bool copies = value->op == OP_LOAD && tensor_same_shape(value->tensor, place->tensor) &&
                        value == same_element_of(ctx, value->tensor, place);
    return copies ? value->tensor : NULL;
}

static bool reads_only_where_it_stores(Context *ctx, Stmt *stmt, Tensor *argument, const Tensor *source) {
    if (!stores_each_element_once(ctx, stmt) || nest_result(stmt) != source) return false;
    const Expr *own = same_element_of(ctx, argument, stmt->body.at[0]->store.place);
    const Accesses accesses = all_accesses(ctx, stmt);
    EACH (access, accesses)
        if (access->tensor == argument && access->place != own) return false;
    return true;
}

/* NULL if the source may live in the argument's memory, else the reason. */
static const char *obstacle(Survey *survey, Tensor *argument, const Tensor *source, int position) {
    Context *ctx = survey->fn->module->ctx;
    const Span *old = span_of(survey, argument), *new = span_of(survey, source);
    if (source->role != ROLE_TEMPORARY || source->scope != SCOPE_GLOBAL ||
        table_get(&survey->renamed, source))
        return "its new value is needed in another place too";
    if (old->last_uses[0] != position || new->last_write > position) return "it is used again after the copy";
    if (survey->last_check >= new->first_use) return "a check could fail after it had changed";
    if (new->used_whole) return "its new value takes part in a transfer";
    const int last_read = old->last_uses[1];
    if (last_read > new->first_use) return "its old value is read after the new one is made";
    if (last_read == new->first_use &&
        !reads_only_where_it_stores(ctx, survey->fn->body.at[last_read - 1], argument, source))
        return "its new elements depend on old ones in other places";
    return NULL;
}

/* True if the statement is a copy that is no longer needed. */
static bool drop_copy(Survey *survey, Stmt *stmt, int position) {
    const Tensor *source = written_back(survey->fn->module->ctx, stmt);
    if (!source) return false;
    Tensor *argument = nest_result(stmt);
    if (source == argument) return true;
    const char *reason = obstacle(survey, argument, source, position);
    if (reason) {
        remark(survey->fn, TOPIC_BUFFER, NULL, argument, "copied from '%s': %s", source->name, reason);
        return false;
    }
    remark(survey->fn, TOPIC_BUFFER, NULL, source, "written in place, to '%s'", argument->name);
    table_put(survey->fn->module->ctx, &survey->renamed, source, argument);
    return true;
}

static const Expr *renamed_place(Context *ctx, const Expr *expr, void *renamed) {
    Tensor *argument = expr->op == OP_LOAD ? table_get(renamed, expr->tensor) : NULL;
    return argument ? same_element_of(ctx, argument, expr) : expr;
}

static bool has_inout(const Function *fn) {
    EACH (argument, fn->arguments)
        if ((*argument)->inout) return true;
    return false;
}

static void write_in_place(Function *fn) {
    if (!has_inout(fn) || block_has_label(fn->body)) return;
    Context *ctx = fn->module->ctx;
    Survey survey = {.fn = fn};
    for (int at = 0; at < fn->body.count; at++) survey_stmt(&survey, fn->body.at[at], at + 1);
    Block kept = {0};
    for (int at = 0; at < fn->body.count; at++)
        if (!drop_copy(&survey, fn->body.at[at], at + 1)) PUSH(ctx, kept, fn->body.at[at]);
    fn->body = kept;
    block_rewrite(fn->body, &(Rewrite){.ctx = ctx, .rule = renamed_place, .data = &survey.renamed});
}

const Pass pass_write_in_place = {.name = "write-in-place",
                                  .summary = "compute the new values of inout arguments in their memory",
                                  .level = LEVEL_PLAN,
                                  .spoils = ALL_ANALYSES,
                                  .on_function = write_in_place};
