/* The values of Python expressions. Both sides of a select are computed, so a conditional becomes one only
 * where that is harmless, and is a branch otherwise. */
#include "front/sdfg/routine.h"

/* A value that has grown past this goes into a variable, so that using it twice cannot blow it up. */
enum { MAX_INLINE_SIZE = 400 };

bool is_harmless(const Site *site, const Expr *expr) {
    if (!expr->loads) return true;
    if (expr->op == OP_LOAD) {
        const Tensor *tensor = expr->tensor;
        for (int at = 0; at < expr->count; at++) {
            const Expr *extent =
                expr->count == tensor->rank ? tensor->shape[at] : tensor_elements(site->ctx, tensor);
            if (expr->args[at]->loads || !index_within(site->ctx, expr->args[at], extent, site->axes))
                return false;
        }
        return true;
    }
    for (int at = 0; at < expr->count; at++)
        if (!is_harmless(site, expr->args[at])) return false;
    return true;
}

typedef struct {
    Block statements;
    Typed value;
} Alternative;

static Alternative alternative(Site *site, const Ast *ast) {
    Alternative result = {0};
    Site inner = site_into(site, &result.statements);
    result.value = value_of(&inner, ast);
    return result;
}

static bool can_precede_test(const Site *site, const Alternative *each) {
    return !each->statements.count && is_harmless(site, each->value.expr);
}

static Typed branched(Site *site, const Expr *condition, Alternative *then, Alternative *otherwise) {
    const Expr *place = site_scalar(site, "chosen", cpp_choice_type(then->value.type, otherwise->value.type));
    Site first = site_into(site, &then->statements), second = site_into(site, &otherwise->statements);
    site_store(&first, place, OP_NONE, then->value);
    site_store(&second, place, OP_NONE, otherwise->value);
    site_if(site, condition, then->statements, otherwise->statements);
    return typed(place);
}

static Typed choice(Site *site, const Ast *ast) {
    const Expr *condition = typed_truth(site->ctx, value_of(site, ast->args.at[0]));
    site_descend(site);
    Alternative then = alternative(site, ast->args.at[1]), otherwise = alternative(site, ast->args.at[2]);
    site->importer->nesting--;
    if (can_precede_test(site, &then) && can_precede_test(site, &otherwise))
        return typed_select(site, condition, then.value, otherwise.value);
    return branched(site, condition, &then, &otherwise);
}

static Typed short_circuit(Site *site, const Ast *ast) {
    Context *ctx = site->ctx;
    const bool both = ast->kind == AST_AND;
    const Expr *first = typed_truth(ctx, value_of(site, ast->args.at[0]));
    site_descend(site);
    Alternative second = alternative(site, ast->args.at[1]),
                settled = {.value = typed(expr_number(ctx, TYPE_BOOL, !both))};
    site->importer->nesting--;
    second.value = typed(typed_truth(ctx, second.value));
    if (can_precede_test(site, &second))
        return typed(expr_binary(ctx, both ? OP_AND : OP_OR, first, second.value.expr));
    return both ? branched(site, first, &second, &settled) : branched(site, first, &settled, &second);
}

static Typed literal(const Site *site, const Ast *ast) {
    const Expr *constant = expr_const(site->ctx, ast->type, ast->value);
    if (ast->type == TYPE_F64) return typed(expr_cast(site->ctx, site->literal_type, constant));
    const bool counts = ast->type == TYPE_I32 || (ast->type == TYPE_I64 && ast->value.integer != INT64_MIN);
    return (Typed){counts ? expr_index(site->ctx, ast->value.integer) : constant, ast->type};
}

const Expr *subscript_of(Site *site, const Ast *ast) {
    const Typed value = value_as_read(site, ast, site->reading == AS_CODE ? AS_SUBSCRIPT : site->reading);
    return typed_expr(site->ctx, value, TYPE_INDEX);
}

static Typed element(Site *site, const Ast *ast) {
    if (routine_knows(site, ast->name)) return routine_element(site, ast);
    const Container *constant = constant_named(site->frame->program, ast->name);
    const Container *container = container_named(site->frame->program, ast->name);
    if (!constant && !container) REFUSE(site, "there is no array '%s' to subscript", ast->name);
    const View view = constant ? constant_view(site, constant) : container_view(site, container);
    return typed(view_subscripted(site, view, ast));
}

static Typed leaf(Site *site, const Ast *ast) {
    if (site->reading == AS_FORMAL && !site->routine) {
        const char *name =
            ast->kind == AST_NAME ? ast->name : function_fresh_name(site->importer->fn, "element");
        return typed(expr_index_var(site->ctx, name));
    }
    Typed value = ast->kind == AST_NAME ? name_value(site, ast->name) : element(site, ast);
    if (site->reading == AS_SUBSCRIPT && dtype_is_signed(value.type))
        value.expr = expr_cast(site->ctx, TYPE_INDEX, value.expr);
    return value;
}

/* Arrays are never null here, and nothing else is compared with None. */
static Typed compared_with_none(Site *site, const Ast *ast) {
    const Ast *other = ast->args.at[ast->args.at[0]->kind == AST_NONE];
    if (other->kind == AST_NAME && !container_named(site->frame->program, other->name))
        name_value(site, other->name);
    return typed(expr_number(site->ctx, TYPE_BOOL, (other->kind == AST_NONE) == (ast->kind == AST_EQUAL)));
}

static Typed binary_value(Site *site, const Ast *ast) {
    const Ast *left = ast->args.at[0], *right = ast->args.at[1];
    if ((ast->kind == AST_EQUAL || ast->kind == AST_UNEQUAL) &&
        (left->kind == AST_NONE || right->kind == AST_NONE))
        return compared_with_none(site, ast);
    const Typed a = value_of(site, left), b = value_of(site, right);
    if (ast->kind != AST_POWER) return typed_binary(site, ast->kind, a, b);
    /* DaCe computes an exponent of literals and constants itself. A pinned symbol is neither. */
    const bool is_symbol = right->kind == AST_NAME && !constant_named(site->frame->program, right->name);
    return typed_power(site, a, b, expr_is_const(b.expr) && !is_symbol);
}

static DType cast_type(Site *site, const Ast *cast) {
    if (!cast->name) return cast->type;
    const Variable *variable = routine_variable(site, cast->name);
    return variable && variable->type != TYPE_AUTO ? variable->type : name_value(site, cast->name).type;
}

Typed operation_value(Site *site, const Ast *ast) {
    switch (ast->kind) {
    case AST_NUMBER: return literal(site, ast);
    case AST_NAME:
    case AST_SUBSCRIPT: return leaf(site, ast);
    case AST_CALL: return call_value(site, ast, NULL);
    case AST_CAST: return typed_as(site->ctx, value_of(site, ast->args.at[0]), cast_type(site, ast));
    case AST_CHOICE: return choice(site, ast);
    case AST_AND:
    case AST_OR: return short_circuit(site, ast);
    case AST_NOT:
    case AST_NEGATE:
    case AST_INVERT: return typed_unary(site, ast->kind, value_of(site, ast->args.at[0]));
    case AST_NONE: REFUSE(site, "None is not a number");
    case AST_TUPLE: REFUSE(site, "a tuple is not a number");
    case AST_LAMBDA: REFUSE(site, "a lambda is not a number");
    default: return binary_value(site, ast);
    }
}

Typed value_of(Site *site, const Ast *ast) {
    if (site->reading >= AS_SYMBOLIC) return symbolic_value(site, ast);
    const Typed value = operation_value(site, ast);
    return value.expr->size > MAX_INLINE_SIZE ? site_hold(site, "part", value) : value;
}

Typed value_as_read(Site *site, const Ast *ast, Reading reading) {
    Site reader = *site;
    reader.reading = reading;
    return value_of(&reader, ast);
}
