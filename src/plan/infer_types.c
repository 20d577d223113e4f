/* infer-types: gives each `auto` variable and buffer the type of the first value that it receives, makes
 * every conversion explicit, and moves sums into narrow floats to f32 buffers, so that they round once. */
#include "base/text.h"
#include "plan/access.h"
#include "plan/passes.h"

typedef struct {
    Function *fn;
    Table typed_vars;
    Pos pos;
} Inference;

static const Expr *typed(Inference *inference, const Expr *expr) {
    Context *ctx = inference->fn->module->ctx;
    if (expr->op == OP_VAR && expr->type == TYPE_AUTO) return table_get(&inference->typed_vars, expr);
    const Expr *args[MAX_RANK];
    bool changed = expr->type == TYPE_AUTO;
    for (int at = 0; at < expr->count; at++) {
        args[at] = typed(inference, expr->args[at]);
        changed |= args[at] != expr->args[at];
    }
    if (!changed) return expr;
    if (expr->op == OP_LOAD) {
        if (expr->tensor->type == TYPE_AUTO)
            fail(ctx, STATUS_INPUT, inference->pos, "'%s' is read before a store gives it a type",
                 expr->tensor->name);
        for (int at = 0; at < expr->count; at++) args[at] = expr_cast(ctx, TYPE_INDEX, args[at]);
    } else if (expr->op != OP_CAST && expr_misuse(expr->op, args)) {
        fail(ctx, STATUS_INPUT, inference->pos, "%s needs %s", op_info(expr->op)->name,
             expr_misuse(expr->op, args));
    }
    return expr_rebuild(ctx, expr, args);
}

static void type_expr(const Expr **expr, void *inference) {
    *expr = typed(inference, *expr);
}

static void settle_type(Tensor *tensor, DType type) {
    if (tensor->type == TYPE_AUTO) tensor->type = type == TYPE_INDEX ? TYPE_I64 : type;
}

static void type_what_is_defined(Inference *inference, Stmt *stmt) {
    Context *ctx = inference->fn->module->ctx;
    if (stmt->kind == STMT_LET && stmt->assign.var->type == TYPE_AUTO) {
        const Expr *var = stmt->assign.var;
        stmt->assign.var = expr_var(ctx, var->name, typed(inference, stmt->assign.value)->type, var->lanes);
        table_put(ctx, &inference->typed_vars, var, stmt->assign.var);
    } else if (stmt->kind == STMT_STORE) {
        settle_type(stmt->store.place->tensor, typed(inference, stmt->store.value)->type);
    } else if (stmt->kind == STMT_COPY) {
        settle_type(stmt->copy.to, stmt->copy.from->type);
    } else if (stmt->kind == STMT_LIBRARY) {
        const Tensor *a = stmt->library.a, *b = stmt->library.b ? stmt->library.b : a;
        settle_type(stmt->library.out,
                    a ? dtype_common(a->type, b->type) : typed(inference, stmt->library.value)->type);
    }
}

static void type_stmt(Stmt *stmt, void *data) {
    Inference *inference = data;
    inference->pos = stmt->pos;
    type_what_is_defined(inference, stmt);
    stmt_visit_exprs(stmt, type_expr, inference);
}

static bool accumulates_narrow(const Stmt *stmt) {
    return stmt->kind == STMT_STORE && stmt->store.reducer != OP_NONE &&
           dtype_is_narrow_float(stmt->store.place->type);
}

static void widen_accumulator(Function *fn, Stmt *map, Stmt *store, Block *before, Block *after) {
    Context *ctx = fn->module->ctx;
    const Expr *place = store->store.place;
    Tensor *narrow = place->tensor;
    Tensor *wide = tensor_like(fn, format(ctx, "%s_wide", narrow->name), ROLE_TEMPORARY, narrow);
    wide->type = TYPE_F32;
    if (narrow->created) PUSH(ctx, *before, stmt_create(ctx, wide));
    if (!store->store.fresh || !place_covers_tensor(ctx, place, map->map.axes))
        PUSH(ctx, *before, stmt_copy(ctx, store->pos, wide, narrow, NULL));
    store->store.place = expr_load(ctx, wide, place->args, place->count);
    PUSH(ctx, *after, stmt_copy(ctx, store->pos, narrow, wide, NULL));
}

/* A map of an SDFG may touch a small part of an argument, whose other sizes a caller need not even pass. A
 * temporary that the map creates does not exist around it. */
static bool may_be_copied(const Function *fn, const Stmt *map, const Stmt *store) {
    const Expr *place = store->store.place;
    EACH (child, map->body)
        if ((*child)->kind == STMT_CREATE && (*child)->created == place->tensor) return false;
    return !fn->module->interface || place_covers_tensor(fn->module->ctx, place, map->map.axes);
}

/* Only around outermost maps: inside one, a copy of a whole buffer would meet other iterations. */
static void widen_accumulators(Function *fn, Block *block) {
    Context *ctx = fn->module->ctx;
    Block out = {0};
    EACH (each, *block) {
        Stmt *stmt = *each;
        Block after = {0};
        if (stmt->kind == STMT_IF) widen_accumulators(fn, &stmt->branch.otherwise);
        if (stmt->kind != STMT_MAP) widen_accumulators(fn, &stmt->body);
        EACH (child, stmt->body) {
            if (stmt->kind != STMT_MAP || !accumulates_narrow(*child)) continue;
            const Use use = use_of(uses_in(ctx, stmt->body), (*child)->store.place->tensor);
            if (use.reads == 0 && use.writes == 1 && may_be_copied(fn, stmt, *child))
                widen_accumulator(fn, stmt, *child, &out, &after);
        }
        PUSH(ctx, out, stmt);
        block_append(ctx, &out, after);
    }
    *block = out;
}

static void convert_value(Stmt *stmt, void *ctx) {
    if (stmt->kind == STMT_STORE) {
        stmt->store.value = expr_cast(ctx, stmt->store.place->type, stmt->store.value);
    } else if (stmt->kind == STMT_LET || stmt->kind == STMT_SET) {
        stmt->assign.value = expr_cast(ctx, stmt->assign.var->type, stmt->assign.value);
    }
}

static void infer_types(Function *fn) {
    block_visit(fn->body, type_stmt, &(Inference){.fn = fn});
    widen_accumulators(fn, &fn->body);
    block_visit(fn->body, convert_value, fn->module->ctx);
}

const Pass pass_infer_types = {.name = "infer-types",
                               .summary =
                                   "settle auto types, make conversions explicit, sum narrow floats in f32",
                               .level = LEVEL_PLAN,
                               .spoils = ALL_ANALYSES,
                               .on_function = infer_types};
