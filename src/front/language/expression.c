/* Evaluating expressions: operators and subscripts here, the other forms in files of their own. */
#include "front/language/elaborator.h"

static const struct {
    Op op;
    bool swapped;
} binary_operators[TOKEN_NAME] = {
    [TOKEN_OR] = {OP_OR, false},           [TOKEN_AND] = {OP_AND, false},
    [TOKEN_EQUAL] = {OP_EQ, false},        [TOKEN_UNEQUAL] = {OP_NE, false},
    [TOKEN_LESS] = {OP_LT, false},         [TOKEN_AT_MOST] = {OP_LE, false},
    [TOKEN_GREATER] = {OP_LT, true},       [TOKEN_AT_LEAST] = {OP_LE, true},
    [TOKEN_BAR] = {OP_OR, false},          [TOKEN_CARET] = {OP_XOR, false},
    [TOKEN_AMPERSAND] = {OP_AND, false},   [TOKEN_SHIFT_LEFT] = {OP_SHL, false},
    [TOKEN_SHIFT_RIGHT] = {OP_SHR, false}, [TOKEN_PLUS] = {OP_ADD, false},
    [TOKEN_MINUS] = {OP_SUB, false},       [TOKEN_STAR] = {OP_MUL, false},
    [TOKEN_SLASH] = {OP_DIV, false},       [TOKEN_FLOOR_DIVIDE] = {OP_FLOORDIV, false},
    [TOKEN_PERCENT] = {OP_MOD, false},
};

static Value expect_bool(Elaborator *el, const Ast *site, Value value) {
    if (value.expr->type != TYPE_BOOL)
        reject(el, site->pos, "'%s' needs a bool, but is given %s", site->name, value_text(el, value));
    return value;
}

Value evaluate_guarded(Elaborator *el, const Ast *ast, Value condition, bool truth) {
    if (condition.shape.rank || condition.expr->type != TYPE_BOOL) return evaluate_tree(el, ast);
    if (!truth) condition.expr = expr_unary(el->ctx, OP_NOT, condition.expr);
    PUSH(el->ctx, el->guards, condition);
    const Value value = evaluate_tree(el, ast);
    el->guards.count--;
    return value;
}

static Value evaluate_step(Elaborator *el, const Ast *step, Value left) {
    const Op op = binary_operators[step->token].op;
    if (step->token == TOKEN_AND || step->token == TOKEN_OR) {
        const Value right =
            evaluate_guarded(el, step->parts.at[0], expect_bool(el, step, left), op == OP_AND);
        return apply_binary(el, step, op, left, expect_bool(el, step, right));
    }
    const Value right = evaluate_tree(el, step->parts.at[0]);
    if (step->token == TOKEN_POWER) return apply_power(el, step, left, right);
    return binary_operators[step->token].swapped ? apply_binary(el, step, op, right, left)
                                                 : apply_binary(el, step, op, left, right);
}

static Value evaluate_chain(Elaborator *el, const Ast *chain) {
    Value value = evaluate_tree(el, chain->parts.at[0]);
    for (int at = 1; at < chain->parts.count; at++) value = evaluate_step(el, chain->parts.at[at], value);
    return value;
}

static Value evaluate_unary(Elaborator *el, const Ast *unary) {
    const Value operand = evaluate_tree(el, unary->parts.at[0]);
    if (unary->token == TOKEN_NOT) expect_bool(el, unary, operand);
    return apply_unary(el, unary, unary->token == TOKEN_MINUS ? OP_NEG : OP_NOT, operand);
}

static Value evaluate_access(Elaborator *el, const Ast *access) {
    const Ast *base = access->parts.at[0];
    const int count = access->parts.count - 1;
    const Value tensor = base->kind == AST_NAME
                             ? tensor_of_name(el, base)
                             : value_to_keep(el, part_name(el, "part"), evaluate_tree(el, base));
    Value subscripts[MAX_USER_RANK];
    const bool has_elements = evaluate_subscripts(el, access, tensor, subscripts);
    Value part = value_at(el, tensor, subscripts, count);
    if (!has_elements) part.expr = expr_number(el->ctx, part.expr->type, 0); /* no run gets to use it */
    return part.expr->size > MAX_TREE_SIZE ? value_store(el, part_name(el, "part"), part) : part;
}

static Value evaluate_single_call(Elaborator *el, const Ast *call) {
    const Values results = evaluate_call(el, call);
    if (results.count != 1)
        reject(el, call->pos, "'%s' has %d results: assign them to as many names, as in 'a, b = %s(...)'",
               call->name, results.count, call->name);
    return results.at[0];
}

static Value evaluate_by_kind(Elaborator *el, const Ast *ast) {
    switch (ast->kind) {
    case AST_NUMBER:
        return (Value){.expr = expr_const(el->ctx, ast->number.type, ast->number.value),
                       .weak = ast->number.type != TYPE_U64};
    case AST_NAME: return value_of_name(el, ast);
    case AST_UNARY: return evaluate_unary(el, ast);
    case AST_CHAIN: return evaluate_chain(el, ast);
    case AST_SUBSCRIPT: return evaluate_access(el, ast);
    case AST_CALL: return evaluate_single_call(el, ast);
    case AST_REDUCE: return evaluate_reduction(el, ast);
    case AST_RANGE:
        EACH (index, el->frame->indices)
            if (index->introduction == ast) return index->value;
        reject(el, ast->pos, "a range belongs on the left of an assignment or in a reducer's brackets");
    default: reject(el, ast->pos, "only the functions of a program take arguments by name");
    }
}

Value evaluate_tree(Elaborator *el, const Ast *ast) {
    enter_level(el, ast->pos);
    const Value value = evaluate_by_kind(el, ast);
    el->nesting--;
    return value;
}

static Value evaluate_scalar(Elaborator *el, const Ast *ast, bool addressing) {
    const bool was_addressing = el->addressing;
    el->addressing = addressing;
    const Value value = evaluate_tree(el, ast);
    el->addressing = was_addressing;
    if (value.shape.rank)
        reject(el, ast->pos, "one element is needed here, but this is %s: %d subscript%s missing",
               value_text(el, value), value.shape.rank, value.shape.rank == 1 ? " is" : "s are");
    return value;
}

Value evaluate_element(Elaborator *el, const Ast *ast) {
    return evaluate_scalar(el, ast, false);
}

static const Ast *division_in(const Ast *ast) {
    if (ast->kind == AST_STEP && ast->token == TOKEN_SLASH) return ast;
    EACH (part, ast->parts) {
        const Ast *found = division_in(*part);
        if (found) return found;
    }
    return NULL;
}

Value evaluate_index(Elaborator *el, const Ast *ast, const char *what) {
    Value value = evaluate_scalar(el, ast, true);
    const Ast *division = dtype_is_float(value.expr->type) ? division_in(ast) : NULL;
    if (division) reject(el, division->pos, "%s must be an integer, but '/' gives a float: use '//'", what);
    if (!dtype_is_integer(value.expr->type))
        reject(el, ast->pos, "%s must be an integer, but this is %s", what, value_text(el, value));
    value.expr = as_index(el, value.expr);
    value.weak = true;
    if (value.expr->size > 2 * MAX_TREE_SIZE) reject(el, ast->pos, "this is too long a formula for %s", what);
    return value;
}

const Expr *evaluate_size(Elaborator *el, const Ast *ast, const char *what) {
    const Expr *size = evaluate_index(el, ast, what).expr;
    if (!is_made_of_sizes(el, size)) reject(el, ast->pos, "%s can depend only on sizes and constants", what);
    return size;
}
