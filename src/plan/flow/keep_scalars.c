/* keep-scalars: a rank-0 temporary becomes a variable, if one function of the generated code does all the
 * writing: the kernels and maps that only read it take its value along. keep_elements.c then does the same,
 * for the length of a loop, with what is left in memory. */
#include "plan/access.h"
#include "plan/flow/keep.h"
#include "plan/passes.h"

typedef struct Nesting {
    struct Nesting *outer,
        *wall; /* the latter is the body of the function, or of the innermost kernel or map */
    int depth;
    bool has_jumped; /* a jump or a label has been met in it */
} Nesting;

typedef struct {
    Tensor *tensor;
    bool unfit;
    int writes;
    Nesting *common;  /* the innermost block that holds all accesses */
    Nesting *writer;  /* the wall around the writes */
    Nesting *creator; /* and around the create */
    /* The first access, if it is a store that each run of its block gets to before the others. */
    const Stmt *opening;
    Nesting *opened;
    const Expr *var; /* what stands for it at this point of the rewriting; NULL if it stays in memory */
    bool is_copy;
} Kept;

typedef struct {
    Function *fn;
    Context *ctx;
    Table by_tensor;
    VEC(Kept *) all;
} Keeper;

static Nesting *common_nesting(Nesting *a, Nesting *b) {
    while (a && b && a != b)
        if (a->depth > b->depth)
            a = a->outer;
        else
            b = b->outer;
    return a;
}

static Kept *candidate(Keeper *keeper, Tensor *tensor) {
    if (tensor->rank || tensor->role != ROLE_TEMPORARY || !fits_variable(tensor)) return NULL;
    Kept *kept = RECORD(keeper->ctx, &keeper->by_tensor, tensor, Kept);
    if (!kept->tensor) PUSH(keeper->ctx, keeper->all, kept);
    kept->tensor = tensor;
    return kept;
}

static void note_access(Keeper *keeper, Access access, const Stmt *stmt, Nesting *nesting) {
    Kept *kept = candidate(keeper, access.tensor);
    if (!kept) return;
    if (!kept->common && access.writes && stmt->kind == STMT_STORE && stmt->store.reducer == OP_NONE &&
        !nesting->has_jumped)
        kept->opening = stmt, kept->opened = nesting;
    kept->common = kept->common ? common_nesting(kept->common, nesting) : nesting;
    kept->unfit |= !access.place || access.place->count || stmt->kind == STMT_PREFETCH;
    if (!access.writes || kept->unfit) return;
    kept->unfit |= stmt->store.fresh || (kept->writes++ && kept->writer != nesting->wall);
    kept->writer = nesting->wall;
}

static void survey_block(Keeper *keeper, Block block, Nesting *outer, bool is_wall) {
    if (!block.count) return;
    Nesting *nesting = NEW(keeper->ctx, Nesting);
    *nesting = (Nesting){outer, is_wall ? nesting : outer->wall, .depth = outer ? outer->depth + 1 : 0};
    EACH (each, block) {
        Stmt *stmt = *each;
        const Accesses accesses = own_accesses(keeper->ctx, stmt);
        EACH (access, accesses) note_access(keeper, *access, stmt, nesting);
        Kept *created = stmt->kind == STMT_CREATE ? candidate(keeper, stmt->created) : NULL;
        if (created) created->creator = nesting->wall;
        for (Nesting *around = nesting; around && (stmt->kind == STMT_JUMP || stmt->kind == STMT_LABEL);
             around = around->outer)
            around->has_jumped = true;
        survey_block(keeper, stmt->body, nesting, is_wall_of_variables(stmt));
        if (stmt->kind == STMT_IF) survey_block(keeper, stmt->branch.otherwise, nesting, false);
    }
}

static Stmt *declaration(Context *ctx, const Kept *kept) {
    return stmt_assign(ctx, STMT_LET, kept->tensor->pos, kept->var, expr_number(ctx, kept->var->type, 0));
}

/* It is declared by its opening store, else where it was created, else at the start of the function. */
static void decide(Keeper *keeper, Kept *kept, Block *start) {
    const Tensor *tensor = kept->tensor;
    if (kept->unfit || !kept->writes) return;
    if (kept->opened != kept->common || kept->common->wall != kept->writer) kept->opening = NULL;
    if (!kept->opening && (tensor->created ? kept->creator != kept->writer : kept->writer->outer != NULL))
        return;
    kept->var = function_fresh_var(keeper->fn, tensor->name, tensor->type, 1);
    if (!kept->opening && !tensor->created) PUSH(keeper->ctx, *start, declaration(keeper->ctx, kept));
    remark(keeper->fn, TOPIC_BUFFER, NULL, tensor, "in registers");
}

static Kept *kept_of(const Keeper *keeper, const Tensor *tensor) {
    Kept *kept = tensor->rank ? NULL : table_get(&keeper->by_tensor, tensor);
    return kept && kept->var ? kept : NULL;
}

static void read_variables(const Expr **expr, void *data) {
    const Keeper *keeper = data;
    if (!(*expr)->loads) return;
    const Kept *kept = (*expr)->op == OP_LOAD ? kept_of(keeper, (*expr)->tensor) : NULL;
    const Expr *args[MAX_RANK];
    bool changed = false;
    for (int at = 0; at < (*expr)->count; at++) {
        args[at] = (*expr)->args[at];
        read_variables(&args[at], data);
        changed |= args[at] != (*expr)->args[at];
    }
    if (kept || changed) *expr = kept ? kept->var : expr_rebuild(keeper->ctx, *expr, args);
}

static void rewrite_block(Keeper *keeper, Block *block);

/* A loop or a kernel that only reads a variable gets a copy that is never set, so that share-values can take
 * what is computed from it out of the loops. */
static void rewrite_body(Keeper *keeper, Stmt *stmt, Block *out) {
    Context *ctx = keeper->ctx;
    const Effects effects = stmt->kind == STMT_IF ? (Effects){0} : effects_of(ctx, stmt->body);
    VEC(Kept *) copied = {0};
    Exprs originals = {0};
    EACH (tensor, effects.scalars_read) {
        Kept *kept = kept_of(keeper, *tensor);
        if (!kept || kept->is_copy || effects_writes(&effects, *tensor) ||
            (kept->opening && kept->writes == 1))
            continue;
        PUSH(ctx, copied, kept);
        PUSH(ctx, originals, kept->var);
        kept->var = function_fresh_var(keeper->fn, (*tensor)->name, (*tensor)->type, 1), kept->is_copy = true;
        PUSH(ctx, *out, stmt_assign(ctx, STMT_LET, stmt->pos, kept->var, LAST(originals)));
    }
    rewrite_block(keeper, &stmt->body);
    if (stmt->kind == STMT_IF) rewrite_block(keeper, &stmt->branch.otherwise);
    for (int at = 0; at < copied.count; at++)
        copied.at[at]->var = originals.at[at], copied.at[at]->is_copy = false;
}

static void rewrite_block(Keeper *keeper, Block *block) {
    Context *ctx = keeper->ctx;
    Block out = {0};
    EACH (each, *block) {
        Stmt *stmt = *each;
        const Kept *kept = stmt->kind == STMT_STORE    ? kept_of(keeper, stmt->store.place->tensor)
                           : stmt->kind == STMT_CREATE ? kept_of(keeper, stmt->created)
                                                       : NULL;
        stmt_visit_exprs(stmt, read_variables, keeper);
        if (stmt->body.count || stmt->kind == STMT_IF) rewrite_body(keeper, stmt, &out);
        if (kept && stmt->kind == STMT_STORE)
            PUSH(ctx, out,
                 store_as_assignment(ctx, stmt == kept->opening ? STMT_LET : STMT_SET, stmt, kept->var));
        else if (!kept || !kept->opening)
            PUSH(ctx, out, kept ? declaration(ctx, kept) : stmt);
    }
    *block = out;
}

/* assign-streams, which comes later, orders the kernels around transfers by their tensors alone. */
static void keep_scalars(Function *fn) {
    Keeper keeper = {.fn = fn, .ctx = fn->module->ctx};
    Block transfers = {0}, start = {0};
    Tensors tensors = {0};
    block_transfers(keeper.ctx, fn->body, &transfers);
    if (transfers.count || fn->workspace) return;
    block_tensors(keeper.ctx, fn->body, &tensors);
    EACH (tensor, tensors) candidate(&keeper, *tensor);
    if (keeper.all.count) survey_block(&keeper, fn->body, NULL, true);
    EACH (kept, keeper.all) decide(&keeper, *kept, &start);
    if (keeper.all.count) rewrite_block(&keeper, &fn->body);
    block_append(keeper.ctx, &start, fn->body);
    fn->body = start;
    keep_elements(fn);
}

const Pass pass_keep_scalars = {
    .name = "keep-scalars",
    .summary = "hold rank-0 temporaries, and the element that a loop updates, in variables",
    .level = LEVEL_PLAN,
    .spoils = ALL_ANALYSES,
    .on_function = keep_scalars};
