/* Telling a callee's sizes from the shapes of its arguments. */
#include "front/language/elaborator.h"
#include "ir/ir_text.h"

static bool is_unknown(Elaborator *el, const Ast *ast) {
    return ast->kind == AST_NAME && table_get(&el->frame->definition->size_named, ast->name) &&
           binding_of(el, ast->name)->kind == NAME_UNBOUND;
}

void infer_bare_sizes(Elaborator *el, const Parameter *parameter, Shape actual) {
    for (int at = 0; at < actual.rank; at++)
        if (is_unknown(el, parameter->shape.at[at]))
            bind_name(el, parameter->shape.at[at]->name, NAME_SIZE, weak_value(actual.extents[at]));
}

/* False if there are several. */
static bool find_unknown(Elaborator *el, const Ast *ast, const char **unknown) {
    count_step(el, ast->pos);
    if (is_unknown(el, ast)) {
        if (*unknown && *unknown != ast->name) return false;
        *unknown = ast->name;
    }
    EACH (part, ast->parts)
        if (!find_unknown(el, *part, unknown)) return false;
    return true;
}

/* A product of atoms without the factors of another; NULL if it lacks one. */
static const Expr *without_factors(Context *ctx, const Expr *product, const Expr *factors) {
    if (!product) return NULL;
    if (product == factors) return expr_index(ctx, 1);
    if (factors->op == OP_MUL)
        return without_factors(ctx, without_factors(ctx, product, factors->args[0]), factors->args[1]);
    if (product->op != OP_MUL) return NULL;
    if (product->args[1] == factors) return product->args[0];
    const Expr *rest = without_factors(ctx, product->args[0], factors);
    return rest ? expr_mul(ctx, rest, product->args[1]) : NULL;
}

/* The polynomial that times the divisor is the dividend, if the divisor's first term reveals it; else NULL.
 */
static const Expr *exact_quotient(Context *ctx, const Expr *dividend, const Expr *divisor) {
    if (expr_is_const(divisor)) return NULL;
    const Term lead = linear_of(ctx, divisor).terms.at[0];
    const Linear whole = linear_of(ctx, dividend);
    const Expr *quotient = expr_index(ctx, 0);
    EACH (term, whole.terms) {
        const Expr *part = without_factors(ctx, term->atom, lead.atom);
        if (part) quotient = expr_add(ctx, quotient, expr_times(ctx, part, term->factor / lead.factor));
    }
    return expr_mul(ctx, quotient, divisor) == dividend ? quotient : NULL;
}

/* Binds the unknown to the solution of `declared = actual`, rounded down. */
static bool solve(Elaborator *el, const Ast *declared, const char *unknown, const Expr *actual, Pos call) {
    Context *ctx = el->ctx;
    const Expr *var = expr_index_var(ctx, "#unknown");
    bind_name(el, unknown, NAME_SIZE, weak_value(var));
    const Expr *extent = evaluate_size(el, declared, "the length of an axis"),
               *stride = index_stride(ctx, extent, var);
    binding_of(el, unknown)->kind = NAME_UNBOUND;
    if (!stride || expr_equals(stride, 0)) return false;
    const Expr *scaled = expr_sub(ctx, actual, expr_replace(ctx, extent, var, expr_index(ctx, 0)));
    const Expr *size = exact_quotient(ctx, scaled, stride);
    if (!size) size = expr_binary(ctx, OP_FLOORDIV, scaled, stride);
    require_extent(el, size, call,
                   format(ctx, "the size '%s' of '%s'", unknown, el->frame->definition->name));
    bind_name(el, unknown, NAME_SIZE, weak_value(size));

    /* Whether a run-time length divides evenly is known only then. */
    const Expr *solved = expr_replace(ctx, extent, var, size);
    if (solved == actual || expr_is_const(size)) return true;
    const char *message =
        format(ctx, "mismatched shapes: an axis of length %s = {} fits no whole size '%s' of '%s'",
               expr_text(ctx, actual), unknown, el->frame->definition->name);
    require_of_sizes(el, call, (Check){expr_binary(ctx, OP_EQ, solved, actual), actual, message});
    table_put(ctx, &el->frame->checked_equal, solved, actual);
    return true;
}

bool infer_linear_sizes(Elaborator *el, const Parameter *parameter, Shape actual, Pos call) {
    bool progress = false;
    for (int at = 0; at < actual.rank; at++) {
        const char *unknown = NULL;
        if (find_unknown(el, parameter->shape.at[at], &unknown) && unknown)
            progress |= solve(el, parameter->shape.at[at], unknown, actual.extents[at], call);
    }
    return progress;
}
