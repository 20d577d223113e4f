/* Giving indices their ranges: written out, or told from the tensors that they subscript. */
#include "front/language/elaborator.h"
#include "ir/ir_text.h"

/* The first bare use of an index as a subscript. */
typedef struct {
    const char *index;
    const Ast *access;
    const Expr *extent;
} Search;

static const char *access_text(Elaborator *el, const Ast *access, const Expr *extent) {
    return format(el->ctx, "%s in '%s', which is %s", expr_text(el->ctx, extent), target_name(access),
                  value_text(el, binding_of(el, target_name(access))->value));
}

static void note_bare_uses(Elaborator *el, Search *search, const Ast *access) {
    const Binding *tensor = binding_of(el, target_name(access));
    for (int at = 1; at < access->parts.count; at++) {
        const Ast *subscript = access->parts.at[at];
        if (subscript->kind != AST_NAME || subscript->name != search->index) continue;
        const Value value =
            tensor->kind == NAME_UNBOUND ? tensor_of_name(el, access->parts.at[0]) : tensor->value;
        check_subscript_count(el, access, value);
        const Expr *extent = value.shape.extents[at - 1];
        if (!search->access) *search = (Search){search->index, access, extent};
        if (extent != search->extent)
            reject(el, subscript->pos, "mismatched shapes: index '%s' runs over %s, but over %s",
                   search->index, access_text(el, search->access, search->extent),
                   access_text(el, access, extent));
    }
}

static bool hides(const Ast *ast, const char *index) {
    for (int at = 0; ast->kind == AST_REDUCE && at < ast->parts.count - 1; at++)
        if (ast->parts.at[at]->name == index) return true;
    return false;
}

static void search_trees(Elaborator *el, Search *search, Asts trees) {
    EACH (tree, trees) {
        const Ast *ast = *tree;
        if (!ast->parts.count || hides(ast, search->index)) continue;
        if (ast->kind != AST_STEP) count_step(el, ast->pos);
        if (ast->kind == AST_SUBSCRIPT && ast->parts.at[0]->kind == AST_NAME) note_bare_uses(el, search, ast);
        search_trees(el, search, ast->parts);
    }
}

static const Expr *inferred_extent(Elaborator *el, const Ast *index, Evidence evidence) {
    Search search = {.index = index->name};
    search_trees(el, &search, evidence.trees);
    if (search.extent) return search.extent;
    for (int at = 0; evidence.target && at < evidence.target_shape.rank; at++) {
        const Ast *subscript = evidence.target->parts.at[at + 1];
        if (subscript->kind == AST_NAME && subscript->name == index->name)
            return evidence.target_shape.extents[at];
    }
    if (evidence.target && el->statement->kind == STATEMENT_ACCUMULATE && is_rank_name(index->name))
        require_ranks(el, index->pos, index->name);
    reject(el, index->pos,
           "the range of '%s' is unknown, since it is never a subscript on its own: write '%s < n'",
           index->name, index->name);
}

static void check_index_name(Elaborator *el, Asts indices, int number) {
    const Ast *index = indices.at[number];
    const BindingKind kind = binding_of(el, index->name)->kind;
    if (kind != NAME_UNBOUND && kind != NAME_VALUE)
        reject(el, index->pos, "'%s' is %s, so it cannot name an index", index->name,
               binding_kind_text(kind));
    for (int at = 0; at < number; at++)
        if (indices.at[at]->name == index->name)
            reject(el, index->pos, "the index '%s' appears twice", index->name);
}

static const Expr *outer_bound(Elaborator *el, const Ast *range, Value limit, BoundSide side) {
    const Expr *bound = index_bound(el->ctx, limit.expr, axes_with_counters(el, limit.uses), side);
    if (!bound)
        reject(el, range->pos,
               "no bound is known on the range of '%s': limit it with min() or max() and a size",
               range->name);
    return bound;
}

/* The axis covers every value that the index takes for any of the outer ones. */
static Value open_varying_range(Elaborator *el, const Ast *range, Value start, Value end, Value *counts) {
    Context *ctx = el->ctx;
    const Expr *lowest = outer_bound(el, range, start, BOUND_LOWER);
    const Expr *span = expr_sub(ctx, outer_bound(el, range, end, BOUND_UPPER), lowest);
    Value index =
        open_axis(el, range->name,
                  expr_simplify_within(ctx, expr_binary(ctx, OP_MAX, span, expr_index(ctx, 0)), (Axes){0}));
    index.expr = expr_add(ctx, index.expr, lowest);
    if (start.expr != lowest)
        *counts = apply_binary(el, range, OP_AND, *counts, apply_binary(el, range, OP_LE, start, index));
    if (!is_made_of_sizes(el, end.expr))
        *counts = apply_binary(el, range, OP_AND, *counts, apply_binary(el, range, OP_LT, index, end));
    return index;
}

static Value open_range(Elaborator *el, const Ast *range, bool may_vary, Value *counts) {
    const Value start = evaluate_index(el, range->parts.at[0], "the start of a range");
    const Value end = evaluate_index(el, range->parts.at[1], "the end of a range");
    const Expr *length = expr_sub(el->ctx, end.expr, start.expr);
    if (!is_made_of_sizes(el, length)) {
        if (!may_vary)
            reject(el, range->pos, "only a reducer's range can depend on more than sizes and constants");
        return open_varying_range(el, range, start, end, counts);
    }
    require_extent(el, length, range->pos, format(el->ctx, "the length of the range of '%s'", range->name));
    check_element_count(el, range->name, (Shape){1, &length});
    Value index = open_axis(el, range->name, length);
    index.expr = expr_add(el->ctx, index.expr, start.expr);
    index.uses |= start.uses;
    return index;
}

Value open_indices(Elaborator *el, Asts indices, Evidence evidence) {
    Value counts = weak_value(expr_number(el->ctx, TYPE_BOOL, 1));
    for (int at = 0; at < indices.count; at++) {
        const Ast *index = indices.at[at];
        check_index_name(el, indices, at);
        const Value value = index->kind == AST_RANGE
                                ? open_range(el, index, !evidence.target, &counts)
                                : open_axis(el, index->name, inferred_extent(el, index, evidence));
        PUSH(el->ctx, el->frame->indices, (Index){index, value});
    }
    return counts;
}

void close_indices(Elaborator *el, int count) {
    el->open.count -= count;
    el->frame->indices.count -= count;
}
