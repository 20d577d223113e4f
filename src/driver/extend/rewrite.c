/* The expressions that a program makes, and rewriting a plan by its rule. */
#include "driver/extend/handle.h"
#include "ir/ir_text.h"

typedef struct {
    PlaitPlan *plan;
    const char *name; /* of a type or an operation */
    double value;
    const PlaitExpr *const *operands;
    const PlaitExpr *made;
} Making;

#define MISUSE(plan, text, ...) \
    fail((plan)->ctx, STATUS_USAGE, NOWHERE, "pass '%s': " text, (plan)->pass, __VA_ARGS__)

static DType type_asked_for(const Making *making) {
    DType type = TYPE_AUTO;
    if (!making->name || !dtype_named(making->name, &type) || type == TYPE_AUTO)
        MISUSE(making->plan, "there is no type '%s'", making->name ? making->name : "");
    return type;
}

static void make_constant(Context *ctx, void *data) {
    Making *making = data;
    making->made = show_expr(making->plan, expr_number(ctx, type_asked_for(making), making->value));
}

static void make_cast(Context *ctx, void *data) {
    Making *making = data;
    const DType type = type_asked_for(making);
    if (!*making->operands) MISUSE(making->plan, "a cast to %s has no operand", making->name);
    making->made = show_expr(making->plan, expr_cast(ctx, type, shown_expr(*making->operands)));
}

static void make_op(Context *ctx, void *data) {
    Making *making = data;
    const Op op = making->name ? op_named(making->name) : OP_NONE;
    const int wanted = op_info(op)->operands;
    if (!wanted || op == OP_CAST)
        MISUSE(making->plan, "there is no operation '%s'", making->name ? making->name : "");
    int given = 0;
    while (making->operands && given <= wanted && making->operands[given]) given++;
    if (given != wanted) MISUSE(making->plan, "%s takes a list of %d operands", making->name, wanted);
    const Expr *operands[3] = {0};
    for (int at = 0; at < wanted; at++) operands[at] = shown_expr(making->operands[at]);
    const char *need = expr_misuse(op, operands);
    if (need) MISUSE(making->plan, "%s needs %s", making->name, need);
    making->made = show_expr(making->plan, expr_op(ctx, op, operands));
}

static const PlaitExpr *make(void (*body)(Context *, void *), Making making) {
    return plan_attempt(making.plan, body, &making) ? making.made : NULL;
}

const PlaitExpr *plait_expr_constant(PlaitPlan *plan, const char *type, double value) {
    return make(make_constant, (Making){plan, type, .value = value});
}

const PlaitExpr *plait_expr_cast(PlaitPlan *plan, const char *type, const PlaitExpr *value) {
    return make(make_cast, (Making){plan, type, .operands = &value});
}

const PlaitExpr *plait_expr_op(PlaitPlan *plan, const char *op, const PlaitExpr *const *operands) {
    return make(make_op, (Making){plan, op, .operands = operands});
}

typedef struct {
    PlaitPlan *plan;
    PlaitRule *rule;
    void *data;
} Rewriting;

static const Expr *apply_rule(Context *ctx, const Expr *expr, void *data) {
    const Rewriting *rewriting = data;
    PlaitPlan *plan = rewriting->plan;
    const PlaitExpr *given = rewriting->rule(plan, show_expr(plan, expr), rewriting->data);
    if (plan->failed) fail_with(ctx, &plan->error);
    if (!given || shown_expr(given)->type != expr->type)
        MISUSE(plan, "its rule must give a value of type %s for %s", dtype_name(expr->type),
               expr_text(ctx, expr));
    return shown_expr(given);
}

/* A place is where a value goes, and not one itself, so the rule sees only its subscripts. */
static const Expr *rewritten_place(Rewrite *rewrite, const Expr *place) {
    const Expr *subscripts[MAX_RANK];
    for (int at = 0; at < place->count; at++) subscripts[at] = expr_rewrite(rewrite, place->args[at]);
    return expr_rebuild(rewrite->ctx, place, subscripts);
}

static void rewrite_operand(const Expr **expr, void *rewrite) {
    *expr = expr_rewrite(rewrite, *expr);
}

static void rewrite_stmt(Stmt *stmt, void *rewrite) {
    switch (stmt->kind) {
    case STMT_STORE:
        rewrite_operand(&stmt->store.value, rewrite);
        stmt->store.place = rewritten_place(rewrite, stmt->store.place);
        break;
    case STMT_PREFETCH: stmt->prefetch.place = rewritten_place(rewrite, stmt->prefetch.place); break;
    case STMT_SET: rewrite_operand(&stmt->assign.value, rewrite); break;
    default: stmt_visit_exprs(stmt, rewrite_operand, rewrite);
    }
}

static void rewrite_plan(Context *ctx, void *data) {
    const Rewriting *rewriting = data;
    PlaitPlan *plan = rewriting->plan;
    if (!rewriting->rule || plan->rewriting)
        MISUSE(plan, "a rewrite %s", plan->rewriting ? "cannot start inside a rule" : "needs a rule");
    plan->rewriting = true;
    EACH (fn, plan->module->functions)
        block_visit((*fn)->body, rewrite_stmt, &(Rewrite){.ctx = ctx, .rule = apply_rule, .data = data});
    plan->rewriting = false;
}

void plait_plan_rewrite(PlaitPlan *plan, PlaitRule *rule, void *data) {
    plan_attempt(plan, rewrite_plan, &(Rewriting){plan, rule, data});
}
