/* The read-only structs that show a plan to a program. */
#include "driver/extend/handle.h"
#include "ir/ir_text.h"

/* Each starts with what is shown, so that its address leads back to the IR. */
typedef struct {
    PlaitExpr shown;
    const Expr *expr;
} ShownExpr;

typedef struct {
    PlaitStmt shown;
    Pos pos;
} ShownStmt;

const Expr *shown_expr(const PlaitExpr *shown) {
    return ((const ShownExpr *)shown)->expr;
}

Pos shown_pos(const PlaitStmt *shown) {
    return ((const ShownStmt *)shown)->pos;
}

static const PlaitExpr *const *show_exprs(PlaitPlan *plan, const Expr *const *exprs, int count) {
    const PlaitExpr **list = NEW_ARRAY(plan->ctx, const PlaitExpr *, count + 1);
    for (int at = 0; at < count; at++) list[at] = show_expr(plan, exprs[at]);
    return list;
}

const PlaitExpr *show_expr(PlaitPlan *plan, const Expr *expr) {
    ShownExpr *made = RECORD(plan->ctx, &plan->shown, expr, ShownExpr);
    if (made->expr) return &made->shown;
    *made = (ShownExpr){{op_info(expr->op)->name, dtype_name(expr->type), expr->lanes,
                         .operands = show_exprs(plan, expr->args, expr->count)},
                        expr};
    if (expr->op == OP_VAR) made->shown.name = expr->name;
    if (expr->op == OP_LOAD) made->shown.name = expr->tensor->name;
    if (expr->op == OP_CONST) {
        made->shown.real = scalar_convert(expr->value, expr->type, TYPE_F64).real;
        made->shown.integer = scalar_convert(expr->value, expr->type, TYPE_I64).integer;
    }
    return &made->shown;
}

static const PlaitBuffer *const *show_buffers(PlaitPlan *plan, Tensors tensors) {
    const PlaitBuffer **list = NEW_ARRAY(plan->ctx, const PlaitBuffer *, tensors.count + 1);
    for (int at = 0; at < tensors.count; at++) {
        const Tensor *tensor = tensors.at[at];
        PlaitBuffer *buffer = NEW(plan->ctx, PlaitBuffer);
        *buffer = (PlaitBuffer){tensor->name, dtype_name(tensor->type), tensor_keyword(tensor),
                                show_exprs(plan, tensor->shape, tensor->rank)};
        list[at] = buffer;
    }
    return list;
}

typedef struct {
    Context *ctx;
    Exprs variables, operands;
    Tensors whole;
} Parts;

static void add_operand(const Expr **expr, void *data) {
    Parts *parts = data;
    PUSH(parts->ctx, parts->operands, *expr);
}

static void add_whole(Tensor *tensor, void *data) {
    Parts *parts = data;
    PUSH(parts->ctx, parts->whole, tensor);
}

static Parts parts_of(Context *ctx, Stmt *stmt) {
    Parts parts = {.ctx = ctx};
    stmt_visit_exprs(stmt, add_operand, &parts);
    stmt_visit_tensors(stmt, add_whole, &parts);
    if (stmt->kind == STMT_MAP)
        EACH (axis, stmt->map.axes) PUSH(ctx, parts.variables, axis->var);
    if (stmt->kind == STMT_LOOP) PUSH(ctx, parts.variables, stmt->loop.var);
    if (stmt->kind == STMT_LET || stmt->kind == STMT_SET) {
        PUSH(ctx, parts.variables, stmt->assign.var);
        parts.operands.count = 1;
    }
    if (stmt->kind == STMT_STORE) parts.operands.count = 2; /* without its hint */
    return parts;
}

static const char *name_of(const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_KERNEL: return stmt->kernel.name;
    case STMT_LABEL:
    case STMT_JUMP: return stmt->label;
    case STMT_TIMED: return stmt->timer;
    case STMT_CHECK: return stmt->check.message;
    case STMT_FOREIGN: return stmt->foreign.code;
    default: return NULL;
    }
}

static const PlaitStmt *const *show_block(PlaitPlan *plan, Block block);

static const PlaitStmt *show_stmt(PlaitPlan *plan, Stmt *stmt) {
    const Parts parts = parts_of(plan->ctx, stmt);
    const Op reducer = stmt->kind == STMT_STORE     ? stmt->store.reducer
                       : stmt->kind == STMT_LIBRARY ? stmt->library.reducer
                                                    : OP_NONE;
    ShownStmt *made = NEW(plan->ctx, ShownStmt);
    made->pos = stmt->pos;
    made->shown = (PlaitStmt){
        .kind = stmt_keyword(stmt),
        .name = name_of(stmt),
        .reducer = reducer == OP_NONE ? NULL : op_info(reducer)->name,
        .fresh = stmt->kind == STMT_STORE && stmt->store.fresh,
        .step = stmt->kind == STMT_LOOP ? stmt->loop.step : 0,
        .variables = show_exprs(plan, parts.variables.at, parts.variables.count),
        .operands = show_exprs(plan, parts.operands.at, parts.operands.count),
        .buffers = show_buffers(plan, parts.whole),
        .body = show_block(plan, stmt->body),
        .otherwise = show_block(plan, stmt->kind == STMT_IF ? stmt->branch.otherwise : (Block){0})};
    return &made->shown;
}

static const PlaitStmt *const *show_block(PlaitPlan *plan, Block block) {
    const PlaitStmt **list = NEW_ARRAY(plan->ctx, const PlaitStmt *, block.count + 1);
    for (int at = 0; at < block.count; at++) list[at] = show_stmt(plan, block.at[at]);
    return list;
}

const PlaitFunction *show_function(PlaitPlan *plan, const Function *fn) {
    Tensors tensors = {0};
    EACH (argument, fn->arguments) PUSH(plan->ctx, tensors, *argument);
    block_tensors(plan->ctx, fn->body, &tensors);
    const Exprs sizes = fn->module->sizes;
    PlaitFunction *shown = NEW(plan->ctx, PlaitFunction);
    *shown = (PlaitFunction){fn->module->name, fn->name, show_exprs(plan, sizes.at, sizes.count),
                             show_buffers(plan, tensors), show_block(plan, fn->body)};
    return shown;
}
