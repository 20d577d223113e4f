/* A contraction as maps: one that scales what is added to, and one that sums the products. */
#include <string.h>

#include "front/sdfg/library.h"

typedef struct {
    Axes axes;
    char letters[UINT8_MAX + 1];
} Indices;

static void add_indices(Site *site, Indices *indices, const Operand *operand, const Contraction *whole) {
    for (int at = 0; operand->letters[at]; at++) {
        const char letter = operand->letters[at];
        const Expr *extent = operand->view.dimensions.at[at].extent;
        if (operand->view.dimensions.at[at].single || strchr(indices->letters, letter)) continue;
        /* The factors' sizes count, since DaCe may be given no symbols for the result's. */
        const Expr *given = NULL;
        EACH (other, whole->factors) {
            const char *found = strchr(other->letters, letter);
            if (!found || other->view.dimensions.at[found - other->letters].single) continue;
            const Expr *size = other->view.dimensions.at[found - other->letters].extent;
            if (expr_integer_or(expr_sub(site->ctx, size, extent), 0))
                REFUSE(site, "the sizes of '%s' and of the other operands do not fit together",
                       other->view.tensor->name);
            if (!given) given = size;
        }
        indices->letters[indices->axes.count] = letter;
        PUSH(site->ctx, indices->axes, site_axis(site, (const char[]){letter, 0}, given ? given : extent));
    }
}

static const Expr *element_of(Context *ctx, View view, const char *letters, const Indices *indices) {
    const Expr *subscripts[MAX_RANK] = {0};
    for (int at = 0; letters[at]; at++) {
        const char *found = strchr(indices->letters, letters[at]);
        if (found && !view.dimensions.at[at].single)
            subscripts[at] = indices->axes.at[found - indices->letters].var;
    }
    return view_at(ctx, view, subscripts);
}

/* A dimension of 1 may meet a longer one only where the result has that. */
static void check_single_dimensions(Site *site, const Contraction *whole, const Operand *operand,
                                    const Indices *indices) {
    for (int at = 0; operand->letters[at]; at++) {
        const char *found = strchr(indices->letters, operand->letters[at]);
        const bool broadcasts = operand != &whole->out && strchr(whole->out.letters, operand->letters[at]);
        if (!found || broadcasts || !operand->view.dimensions.at[at].single) continue;
        if (expr_integer_or(indices->axes.at[found - indices->letters].extent, 1) != 1)
            REFUSE(site, "the sizes of '%s' and of the other operands do not fit together",
                   operand->view.tensor->name);
    }
}

static Typed scaled_by(Site *site, Typed factor, Typed value, DType type) {
    if (expr_equals(factor.expr, 1)) return value;
    return typed_binary(site, AST_MULTIPLY, dtype_is_float(type) ? typed_as(site->ctx, factor, type) : factor,
                        value);
}

static void start_from_addend(Site *site, const Contraction *whole, View out) {
    Indices indices = {0};
    const char *letters = whole->out.letters;
    const View addend = view_with_rank(site, whole->addend, (int)strlen(letters));
    add_indices(site, &indices, &whole->out, whole);
    const Expr *place = element_of(site->ctx, out, letters, &indices),
               *old = element_of(site->ctx, addend, letters, &indices);
    if (old == place && expr_equals(whole->beta.expr, 1)) return;
    Block body = {0};
    Site inner = site_into(site, &body);
    site_store(&inner, place, OP_NONE, scaled_by(&inner, whole->beta, typed(old), place->type));
    site_map(site, indices.axes, ON_ANY, body);
}

static void sum_products(Site *site, const Contraction *whole, View out, bool adds) {
    Indices indices = {0};
    add_indices(site, &indices, &whole->out, whole);
    const int kept = indices.axes.count;
    EACH (factor, whole->factors) add_indices(site, &indices, factor, whole);
    check_single_dimensions(site, whole, &whole->out, &indices);
    Block body = {0};
    Site inner = site_into(site, &body);
    Typed product = {0};
    EACH (factor, whole->factors) {
        check_single_dimensions(site, whole, factor, &indices);
        const Typed value = typed(element_of(site->ctx, factor->view, factor->letters, &indices));
        product = product.expr ? typed_binary(&inner, AST_MULTIPLY, product, value) : value;
    }
    const Expr *place = element_of(site->ctx, out, whole->out.letters, &indices);
    const bool sums = indices.axes.count > kept;
    const Op reducer = !sums && !adds ? OP_NONE : place->type == TYPE_BOOL ? OP_MAX : OP_ADD;
    site_store(&inner, place, reducer, scaled_by(&inner, whole->alpha, product, product.type));
    LAST(body)->store.fresh = sums && !adds;
    site_map(site, indices.axes, ON_ANY, body);
}

void import_contraction(Site *site, const Contraction *whole) {
    const View out = whole->out.view;
    const bool has_addend = !expr_equals(whole->beta.expr, 0);
    const bool accumulates =
        whole->resolution && !has_addend && reducer_of(whole->resolution, out.tensor->type) == OP_ADD;
    bool staged = whole->resolution && !accumulates;
    EACH (factor, whole->factors) staged |= views_may_overlap(site->ctx, out, factor->view);
    if (has_addend && !views_coincide(out, whole->addend))
        staged |= views_may_overlap(site->ctx, out, whole->addend);
    const View result = staged ? view_scratch(site, "product", out, out.tensor->type) : out;
    if (has_addend) start_from_addend(site, whole, result);
    sum_products(site, whole, result, has_addend || (accumulates && !staged));
    if (staged) copy_view(site, out, result, whole->resolution);
}
