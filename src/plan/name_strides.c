/* name-strides: a quotient or a remainder of sizes in the offsets of a kernel is computed once, at its start.
 * Offsets come too late for share-values, and repeat the formulas of a shape in every access. A C compiler
 * takes far longer to find that thousands of divisions are the same few. */
#include "plan/nest.h"
#include "plan/passes.h"

typedef struct {
    Function *fn;
    Pos pos;
    Exprs fixed; /* the sizes, and the names given so far */
    Table names;
    Block lets;
    Rewrite in_offset;
} Namer;

static const Expr *named_division(Context *ctx, const Expr *expr, void *data) {
    Namer *namer = data;
    if ((expr->op != OP_FLOORDIV && expr->op != OP_MOD) || expr->type != TYPE_INDEX || expr->loads ||
        expr->lanes > 1 || !is_made_of(ctx, expr, namer->fixed))
        return expr;
    const Expr **name = RECORD(ctx, &namer->names, expr, const Expr *);
    if (!*name) {
        *name = function_fresh_var(namer->fn, "n", TYPE_INDEX, 1);
        PUSH(ctx, namer->fixed, *name);
        PUSH(ctx, namer->lets, stmt_assign(ctx, STMT_LET, namer->pos, *name, expr));
    }
    return *name;
}

static const Expr *with_named_offset(Context *ctx, const Expr *expr, void *data) {
    if (expr->op != OP_LOAD || expr->count != 1) return expr;
    const Expr *offset = expr_rewrite(&((Namer *)data)->in_offset, expr->args[0]);
    return expr_load(ctx, expr->tensor, &offset, 1);
}

static void name_in_kernel(Stmt *kernel, void *data) {
    if (kernel->kind != STMT_KERNEL) return;
    Function *fn = data;
    Context *ctx = fn->module->ctx;
    Stmt *worker =
        kernel->body.count == 1 && kernel->body.at[0]->kind == STMT_MAP ? kernel->body.at[0] : kernel;
    Namer namer = {.fn = fn, .pos = kernel->pos};
    namer.in_offset = (Rewrite){.ctx = ctx, .rule = named_division, .data = &namer};
    EACH (size, fn->module->sizes) PUSH(ctx, namer.fixed, *size);
    EACH (stmt, worker->body)
        if ((*stmt)->kind == STMT_ALLOCATE)
            (*stmt)->allocate.offset = expr_rewrite(&namer.in_offset, (*stmt)->allocate.offset);
    block_rewrite(worker->body, &(Rewrite){.ctx = ctx, .rule = with_named_offset, .data = &namer});
    block_append(ctx, &namer.lets, worker->body);
    worker->body = namer.lets;
}

static void name_strides(Function *fn) {
    block_visit(fn->body, name_in_kernel, fn);
}

const Pass pass_name_strides = {.name = "name-strides",
                                .summary = "divide sizes once for all the offsets of a kernel",
                                .level = LEVEL_PLAN,
                                .spoils = ANALYSIS_BIT(ANALYSIS_USES),
                                .on_function = name_strides};
