/* The values of SymPy's expressions: shapes, strides, ranges and symbol mappings. Integers are indices
 * whatever their type, a quotient of two is an exact fraction, and a fraction that is left at the end is
 * rounded down. */
#include <string.h>

#include "front/sdfg/importer.h"

enum { MAX_SYMBOLIC_SIZE = 2000, MAX_EXPONENT = 64 };

typedef struct {
    Typed above;
    const Expr *below; /* NULL for a whole or a real number */
} Fraction;

static Fraction fraction_of(Site *site, const Ast *ast);

static bool is_exact(Fraction value) {
    return !dtype_is_float(value.above.type);
}

static const Expr *bounded(Site *site, const Expr *expr) {
    if (expr->size > MAX_SYMBOLIC_SIZE)
        REFUSE(site, "a symbolic expression has more than %d operations", MAX_SYMBOLIC_SIZE);
    return expr;
}

static Fraction whole(Site *site, Typed value) {
    if (dtype_is_integer(value.type)) {
        /* A size must not change under the code that uses it. */
        if (value.expr->loads && site->visit)
            value = site_hold(site, "size", typed(typed_expr(site->ctx, value, TYPE_I64)));
        value = (Typed){expr_cast(site->ctx, TYPE_INDEX, value.expr),
                        value.type == TYPE_I32 ? TYPE_I32 : TYPE_I64};
    }
    bounded(site, value.expr);
    return (Fraction){value, NULL};
}

static const Expr *numerator(Site *site, Fraction value) {
    return expr_cast(site->ctx, TYPE_INDEX, value.above.expr);
}

static const Expr *scaled(Site *site, const Expr *a, const Expr *b) {
    return !a ? b : !b ? a : bounded(site, expr_mul(site->ctx, a, b));
}

static Typed as_real(Site *site, Fraction value) {
    if (!value.below) return value.above;
    return typed_binary(site, AST_DIVIDE, typed_as(site->ctx, value.above, TYPE_F64), typed(value.below));
}

static Typed rounded(Site *site, Fraction value, bool up) {
    Context *ctx = site->ctx;
    if (!is_exact(value)) return typed(expr_unary(ctx, up ? OP_CEIL : OP_FLOOR, value.above.expr));
    if (!value.below) return value.above;
    const Expr *above = value.above.expr;
    if (!up) return (Typed){expr_binary(ctx, OP_FLOORDIV, above, value.below), value.above.type};
    if (index_not_negative(ctx, value.below, site->axes))
        return (Typed){expr_ceil_div(ctx, above, value.below), value.above.type};
    return (Typed){
        expr_times(ctx, expr_binary(ctx, OP_FLOORDIV, expr_times(ctx, above, -1), value.below), -1),
        value.above.type};
}

static Fraction combined(Site *site, AstKind kind, Fraction a, Fraction b) {
    if (!is_exact(a) || !is_exact(b))
        return whole(site, typed_binary(site, kind, as_real(site, a), as_real(site, b)));
    const DType type = cpp_common_type(a.above.type, b.above.type);
    const Expr *x = numerator(site, a), *y = numerator(site, b);
    if (kind == AST_MULTIPLY) return (Fraction){{scaled(site, x, y), type}, scaled(site, a.below, b.below)};
    if (kind == AST_DIVIDE) {
        if (expr_equals(y, 0)) REFUSE(site, "a symbolic expression divides by zero");
        return (Fraction){{scaled(site, x, b.below), type}, scaled(site, a.below, y)};
    }
    const bool alike = a.below == b.below;
    const Expr *sum = expr_binary(site->ctx, kind == AST_ADD ? OP_ADD : OP_SUB,
                                  alike ? x : scaled(site, x, b.below), alike ? y : scaled(site, y, a.below));
    return (Fraction){{bounded(site, sum), type}, alike ? a.below : scaled(site, a.below, b.below)};
}

static Fraction raised(Site *site, Fraction base, Fraction exponent) {
    Context *ctx = site->ctx;
    const Fraction one = {{expr_index(ctx, 1), TYPE_I32}, NULL};
    if (!is_exact(base) || !is_exact(exponent) || exponent.below) {
        const Typed power = as_real(site, exponent);
        return whole(site, typed_power(site, as_real(site, base), power, expr_is_const(power.expr)));
    }
    const int64_t count = expr_integer_or(exponent.above.expr, INT64_MAX);
    if (count >= -MAX_EXPONENT && count <= MAX_EXPONENT) {
        Fraction power = one;
        for (int64_t done = 0; done < count || done < -count; done++)
            power = combined(site, count < 0 ? AST_DIVIDE : AST_MULTIPLY, power, base);
        return power;
    }
    if (!base.below && expr_equals(base.above.expr, 2))
        return whole(site, typed(expr_binary(ctx, OP_SHL, one.above.expr, numerator(site, exponent))));
    const Typed power =
        typed_power(site, typed_as(ctx, as_real(site, base), TYPE_F64), exponent.above, false);
    return whole(site, typed(expr_cast(ctx, TYPE_I64, expr_unary(ctx, OP_ROUND, power.expr))));
}

static Fraction fraction_of(Site *site, const Ast *ast) {
    const AstKind kind = ast->kind;
    if ((kind >= AST_ADD && kind <= AST_DIVIDE) || kind == AST_POWER) {
        const Fraction a = fraction_of(site, ast->args.at[0]), b = fraction_of(site, ast->args.at[1]);
        return kind == AST_POWER ? raised(site, a, b) : combined(site, kind, a, b);
    }
    if (kind == AST_NEGATE) {
        const Fraction a = fraction_of(site, ast->args.at[0]);
        return (Fraction){typed_unary(site, kind, a.above), a.below};
    }
    if (kind == AST_CALL && ast->args.count == 1 &&
        (!strcmp(ast->name, "floor") || !strcmp(ast->name, "ceiling")))
        return whole(site, rounded(site, fraction_of(site, ast->args.at[0]), ast->name[0] == 'c'));
    return whole(site, operation_value(site, ast));
}

Typed symbolic_value(Site *site, const Ast *ast) {
    const Fraction value = fraction_of(site, ast);
    return value.below ? rounded(site, value, false) : value.above;
}

Typed symbolic_real(Site *site, const Ast *ast) {
    Site reader = *site;
    reader.reading = AS_SYMBOLIC;
    return as_real(&reader, fraction_of(&reader, ast));
}

const Expr *index_of(Site *site, const Ast *ast) {
    if (ast->kind == AST_NUMBER && ast->type == TYPE_I32) return expr_index(site->ctx, ast->value.integer);
    Site reader = *site;
    reader.reading = site->reading == AS_FORMAL ? AS_FORMAL : AS_SYMBOLIC;
    reader.routine = NULL;
    const Typed value = symbolic_value(&reader, ast);
    if (value.expr->type == TYPE_INDEX) return value.expr;
    return whole(&reader, typed_as(site->ctx, value, TYPE_I64)).above.expr;
}

const Expr *index_if_known(Site *site, const Ast *ast) {
    return names_are_known(site, ast) ? index_of(site, ast) : NULL;
}

const Expr *formal_index(Site *site, const Ast *ast) {
    const Expr *value = table_get(&site->importer->formal_values, ast);
    if (value) return value;
    Block unused = {0};
    Site formal = site_into(site, &unused);
    formal.reading = AS_FORMAL;
    formal.axes = (Axes){0};
    formal.visit = NULL;
    value = index_of(&formal, ast);
    table_put(site->ctx, &site->importer->formal_values, ast, value);
    return value;
}

const Expr *range_extent(Context *ctx, const Expr *begin, const Expr *last, const Expr *step) {
    const int64_t constant = expr_integer_or(step, 0);
    const Expr *span = constant < 0 ? expr_sub(ctx, begin, last) : expr_sub(ctx, last, begin);
    if (constant == 1 || constant == -1) return expr_plus(ctx, span, 1);
    if (constant < 0) step = expr_times(ctx, step, -1);
    return expr_binary(ctx, OP_FLOORDIV, expr_add(ctx, span, step), step);
}
