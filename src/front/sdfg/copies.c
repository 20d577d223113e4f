/* Copies between containers, and the resolution of write conflicts. */
#include <string.h>

#include "front/sdfg/routine.h"

static bool is_parameter(const Ast *lambda, const Ast *ast, int which) {
    return ast->kind == AST_NAME && ast->name == lambda->args.at[which]->name;
}

static bool takes_both(const Ast *lambda, const Ast *operation) {
    if (operation->args.count != 2 || lambda->args.at[0]->name == lambda->args.at[1]->name) return false;
    const Ast *a = operation->args.at[0], *b = operation->args.at[1];
    return (is_parameter(lambda, a, 0) && is_parameter(lambda, b, 1)) ||
           (is_parameter(lambda, a, 1) && is_parameter(lambda, b, 0));
}

/* `a if a < b else b`, and the like. */
static Op chosen_extreme(const Ast *lambda, const Ast *choice) {
    const Ast *test = choice->args.at[0], *then = choice->args.at[1];
    const Ast pair = {.args = {choice->args.at + 1, 2, 2}};
    if (test->kind < AST_LESS || test->kind > AST_AT_LEAST || !takes_both(lambda, test) ||
        !takes_both(lambda, &pair))
        return OP_NONE;
    return (test->kind <= AST_AT_MOST) == (then->name == test->args.at[0]->name) ? OP_MIN : OP_MAX;
}

Op reducer_of(const Ast *resolution, DType type) {
    const Ast *body = LAST(resolution->args);
    const bool logical = type == TYPE_BOOL;
    if (body->kind == AST_CHOICE) return chosen_extreme(resolution, body);
    if (!takes_both(resolution, body)) return OP_NONE;
    switch (body->kind) {
    case AST_ADD: return logical ? OP_MAX : OP_ADD;
    case AST_MULTIPLY: return logical ? OP_MIN : OP_MUL;
    case AST_OR:
    case AST_BIT_OR: return logical ? OP_MAX : OP_NONE;
    case AST_AND:
    case AST_BIT_AND: return logical ? OP_MIN : OP_NONE;
    case AST_CALL:
        if (!strcmp(body->name, "min") || !strcmp(body->name, "Min")) return OP_MIN;
        return !strcmp(body->name, "max") || !strcmp(body->name, "Max") ? OP_MAX : OP_NONE;
    default: return OP_NONE;
    }
}

void store_resolved(Site *site, const Expr *place, const Ast *resolution, Typed value) {
    const Op reducer = resolution ? reducer_of(resolution, place->type) : OP_NONE;
    if (!resolution || reducer != OP_NONE) {
        site_store(site, place, reducer, value);
        return;
    }
    const Ast *body = LAST(resolution->args);
    value = typed_as(site->ctx, value, place->type);
    if (body->kind == AST_SUBTRACT && place->type != TYPE_BOOL && takes_both(resolution, body) &&
        is_parameter(resolution, body->args.at[0], 0)) {
        site_store(site, place, OP_ADD, typed_unary(site, AST_NEGATE, value));
        return;
    }
    Site lambda = routine_open(site);
    routine_define(&lambda, resolution->args.at[0]->name, typed(place));
    routine_define(&lambda, resolution->args.at[1]->name, value);
    site_store(site, place, OP_NONE, value_as_read(&lambda, body, AS_CODE));
    site->importer->ordered_accesses++;
}

void site_map_unless_ordered(Site *site, Axes axes, Executor executor, Block body, int ordered_before) {
    const bool ordered = site->importer->ordered_accesses != ordered_before;
    site_map(site, axes, ordered ? ON_ONE_THREAD : executor, body);
}

Site site_inside_map(const Site *site, Axes axes, Block *body) {
    Site inner = site_into(site, body);
    inner.in_map |= axes.count > 0;
    site_enclose(&inner, axes);
    return inner;
}

void fill_view(Site *site, View view, Typed value) {
    const Axes axes = view_axes(site, view);
    Block body = {0};
    Site inner = site_into(site, &body);
    site_store(&inner, view_at_axes(site->ctx, view, axes), OP_NONE, value);
    site_map(site, axes, ON_ANY, body);
}

static const Expr *volume_of(Context *ctx, View view) {
    const Expr *volume = expr_index(ctx, 1);
    EACH (dimension, view.dimensions) {
        if (!dimension->extent) return NULL;
        volume = expr_mul(ctx, volume, dimension->extent);
    }
    return volume;
}

static bool same_extents(View a, View b) {
    for (int at = 0; at < a.dimensions.count; at++)
        if (a.dimensions.at[at].extent != b.dimensions.at[at].extent) return false;
    return true;
}

/* The element of the view that has the same place in C order as the axes have among theirs. Dimensions that
 * the two have in common at either end are not mixed with the rest. */
static const Expr *reshaped_element(Site *site, View view, Axes axes) {
    Context *ctx = site->ctx;
    const Expr *indices[MAX_RANK] = {0}, *number = expr_index(ctx, 0);
    int first = 0, last = view.dimensions.count - 1, last_axis = axes.count - 1;
    for (; first < last && first < last_axis && view.dimensions.at[first].extent == axes.at[first].extent;
         first++)
        indices[first] = axes.at[first].var;
    for (; first < last && first < last_axis && view.dimensions.at[last].extent == axes.at[last_axis].extent;
         last--)
        indices[last] = axes.at[last_axis--].var;
    for (int at = first; at <= last_axis; at++)
        number = expr_add(ctx, expr_mul(ctx, number, axes.at[at].extent), axes.at[at].var);
    for (int at = last; at > first; at--) {
        const Expr *extent = view.dimensions.at[at].extent;
        if (!extent) REFUSE(site, "the size of a view of '%s' is not known here", view.tensor->name);
        indices[at] = expr_binary(ctx, OP_MOD, number, extent);
        number = expr_binary(ctx, OP_FLOORDIV, number, extent);
    }
    indices[first] = number;
    return view_at(ctx, view, indices);
}

/* Both are squeezed. The leader's extents count, since DaCe may be given no symbols for the other's. */
static void copy_elements(Site *site, View to, View from, const Ast *resolution, bool source_leads) {
    Context *ctx = site->ctx;
    const Expr *volume = volume_of(ctx, to);
    const bool reshapes = to.dimensions.count != from.dimensions.count ||
                          (!same_extents(to, from) && volume && volume == volume_of(ctx, from));
    if (reshapes && volume && volume == volume_of(ctx, from))
        source_leads = from.dimensions.count > to.dimensions.count;
    const Axes axes = view_axes(site, source_leads ? from : to);
    const View follower = source_leads ? to : from;
    const Expr *led = reshapes ? reshaped_element(site, follower, axes) : view_at_axes(ctx, follower, axes);
    const Expr *leading = view_at_axes(ctx, source_leads ? from : to, axes);
    const int ordered = site->importer->ordered_accesses;
    Block body = {0};
    Site inner = site_inside_map(site, axes, &body);
    store_resolved(&inner, source_leads ? led : leading, resolution, typed(source_leads ? leading : led));
    site_map_unless_ordered(site, axes, ON_ANY, body, ordered);
}

static bool moves_along(View view, int axis) {
    EACH (dimension, view.dimensions)
        if (!dimension->single && dimension->axis == axis) return true;
    return false;
}

bool views_may_overlap(Context *ctx, View a, View b) {
    if (a.tensor != b.tensor) return false;
    for (int axis = 0; a.origin.count == b.origin.count && axis < a.origin.count; axis++)
        if (!moves_along(a, axis) && !moves_along(b, axis) &&
            expr_integer_or(expr_sub(ctx, a.origin.at[axis], b.origin.at[axis]), 0))
            return false;
    return true;
}

bool views_coincide(View a, View b) {
    if (a.tensor != b.tensor || a.origin.count != b.origin.count || a.dimensions.count != b.dimensions.count)
        return false;
    for (int axis = 0; axis < a.origin.count; axis++)
        if (a.origin.at[axis] != b.origin.at[axis]) return false;
    for (int at = 0; at < a.dimensions.count; at++)
        if (a.dimensions.at[at].axis != b.dimensions.at[at].axis ||
            a.dimensions.at[at].step != b.dimensions.at[at].step)
            return false;
    return same_extents(a, b);
}

static void copy_squeezed(Site *site, View to, View from, const Ast *resolution, bool source_leads) {
    if (!resolution && views_coincide(to, from)) return;
    if (!view_is_single(source_leads ? from : to) && views_may_overlap(site->ctx, to, from)) {
        const View staged = view_scratch(site, "staged", source_leads ? from : to, from.tensor->type);
        copy_elements(site, staged, from, NULL, source_leads);
        from = staged;
    }
    copy_elements(site, to, from, resolution, source_leads);
}

static void require_same_volume(Site *site, View to, View from) {
    const Expr *given = volume_of(site->ctx, from), *taken = volume_of(site->ctx, to);
    if (given && taken && expr_integer_or(expr_sub(site->ctx, given, taken), 0))
        REFUSE(site, "a copy from '%s' to '%s' has different numbers of elements on its two sides",
               from.tensor->name, to.tensor->name);
}

void copy_view(Site *site, View to, View from, const Ast *resolution) {
    require_same_volume(site, to, from);
    copy_squeezed(site, view_squeezed(site->ctx, to), view_squeezed(site->ctx, from), resolution, true);
}

void import_copy(Site *site, const Wire *wire) {
    Context *ctx = site->ctx;
    const bool source_leads = wire->data_is_source;
    View from = wire_view(site, wire, true, source_leads), to = wire_view(site, wire, false, !source_leads);
    View *other = source_leads ? &to : &from;
    const View leader = source_leads ? from : to;
    if (wire->other_subset.count) {
        require_same_volume(site, to, from);
    } else if (other->dimensions.count == leader.dimensions.count &&
               volume_of(ctx, to) != volume_of(ctx, from) &&
               view_squeezed(ctx, *other).dimensions.count != view_squeezed(ctx, leader).dimensions.count) {
        /* Without a subset, a larger array takes the same shape at its start. */
        const View whole = *other;
        other->dimensions.count = other->dimensions.capacity = 0;
        for (int at = 0; at < whole.dimensions.count; at++)
            if (!leader.dimensions.at[at].single) PUSH(ctx, other->dimensions, whole.dimensions.at[at]);
    }
    copy_squeezed(site, view_squeezed(ctx, to), view_squeezed(ctx, from), wire->resolution, source_leads);
}
