/* Views: subsets of them, other shapes and strides over their memory, and their elements as subscripts. */
#include "front/sdfg/importer.h"

static Exprs repeated(Context *ctx, const Expr *value, int count) {
    const Exprs list = {NEW_ARRAY(ctx, const Expr *, count), count, count};
    for (int at = 0; at < count; at++) list.at[at] = value;
    return list;
}

View view_of_tensor(Context *ctx, Tensor *tensor) {
    const Expr *one = expr_index(ctx, 1);
    View view = {
        tensor, repeated(ctx, expr_index(ctx, 0), tensor->rank), repeated(ctx, one, tensor->rank), {0}};
    for (int axis = 0; axis < tensor->rank; axis++)
        PUSH(ctx, view.dimensions, (Dimension){tensor->shape[axis], one, axis, tensor->shape[axis] == one});
    for (int axis = tensor->rank - 2; axis >= 0; axis--)
        view.pitches.at[axis] = expr_mul(ctx, view.pitches.at[axis + 1], tensor->shape[axis + 1]);
    return view;
}

Exprs exprs_copied(Context *ctx, Exprs list) {
    const Exprs copy = repeated(ctx, NULL, list.count);
    for (int at = 0; at < list.count; at++) copy.at[at] = list.at[at];
    return copy;
}

/* The same first element, in an origin of its own, and room for that many dimensions. */
static View at_origin(Context *ctx, View view, int rank) {
    return (View){view.tensor,
                  exprs_copied(ctx, view.origin),
                  view.pitches,
                  {NEW_ARRAY(ctx, Dimension, rank), 0, rank}};
}

static void advance(Context *ctx, const Expr **subscripts, Dimension dimension, const Expr *steps) {
    if (dimension.axis < 0 || expr_equals(steps, 0)) return;
    if (!expr_equals(dimension.step, 1)) steps = expr_mul(ctx, steps, dimension.step);
    const Expr **subscript = &subscripts[dimension.axis];
    *subscript = expr_equals(*subscript, 0) ? steps : expr_add(ctx, *subscript, steps);
}

/* What DaCe's validation shows to be outside, from the spelling alone. */
static void check_range(Site *site, const Container *container, int axis, const Range *range) {
    Context *ctx = site->ctx;
    const Expr *begin = formal_index(site, range->begin), *end = formal_index(site, range->end);
    const Expr *size = formal_index(site, container->shape.at[axis]);
    if (container->offset.count && !ast_is_integer(container->offset.at[axis], 0)) return;
    if (expr_integer_or(formal_index(site, range->step), 0) != 1 || container->start_offset) return;
    if (begin != end && expr_integer_or(expr_sub(ctx, end, begin), 0) < 0) return;
    if (expr_integer_or(begin, 0) < 0 || expr_integer_or(expr_sub(ctx, end, size), -1) >= 0)
        REFUSE(site, "a memlet reaches outside axis %d of '%s'", axis, container->name);
}

static bool range_is_single(Site *site, const Range *range) {
    if (range->begin == range->end) return true;
    return expr_equals(range_extent(site->ctx, formal_index(site, range->begin),
                                    formal_index(site, range->end), formal_index(site, range->step)),
                       1);
}

View view_select(Site *site, View whole, const Container *container, Subset subset, bool sized) {
    Context *ctx = site->ctx;
    View part = at_origin(ctx, whole, subset.count);
    for (int at = 0; at < subset.count; at++) {
        const Range *range = &subset.at[at];
        Dimension dimension = whole.dimensions.at[at];
        const Expr *begin = index_of(site, range->begin), *step = NULL, *unit = dimension.step;
        if (container) check_range(site, container, at, range);
        advance(ctx, part.origin.at, dimension, begin);
        dimension.single = range_is_single(site, range);
        if (dimension.single) {
            dimension.extent = expr_index(ctx, 1);
        } else {
            const Expr *end = sized ? index_of(site, range->end) : index_if_known(site, range->end);
            step = index_of(site, range->step);
            dimension.extent = end ? range_extent(ctx, begin, end, step) : NULL;
            if (!expr_equals(step, 1)) dimension.step = expr_mul(ctx, unit, step);
        }
        PUSH(ctx, part.dimensions, dimension);
        if (range->tile)
            PUSH(ctx, part.dimensions, (Dimension){index_of(site, range->tile), unit, dimension.axis, false});
    }
    if (part.dimensions.count > MAX_SDFG_RANK)
        REFUSE(site, "with its tiles, a memlet has more than %d axes", MAX_SDFG_RANK);
    return part;
}

static const Expr *stride_of(Context *ctx, View view, Dimension dimension) {
    return dimension.axis < 0 ? NULL : expr_mul(ctx, dimension.step, view.pitches.at[dimension.axis]);
}

static int moving_dimensions(View view) {
    int count = 0;
    EACH (dimension, view.dimensions) count += !dimension->single;
    return count;
}

/* Makes the dimension move as one of the part's does, if one has that stride. */
static bool follow_part(Context *ctx, View part, uint32_t *taken, Dimension *dimension, const Expr *stride) {
    int best = -1, best_fit = 0;
    for (int at = 0; at < part.dimensions.count; at++) {
        const Dimension other = part.dimensions.at[at];
        if (*taken >> at & 1 || other.axis < 0) continue;
        if (stride != stride_of(ctx, part, other) && stride != part.pitches.at[other.axis]) continue;
        const bool has_room =
            part.origin.count != part.tensor->rank || !expr_equals(part.tensor->shape[other.axis], 1);
        const int fit = other.single ? has_room : other.extent == dimension->extent ? 3 : 2;
        if (fit <= best_fit) continue;
        best = at;
        best_fit = fit;
    }
    if (best < 0) return false;
    const Dimension other = part.dimensions.at[best];
    *taken |= 1u << best;
    dimension->axis = other.axis;
    dimension->step = stride == stride_of(ctx, part, other) ? other.step : expr_index(ctx, 1);
    return true;
}

/* Whether each subscript of the view stays inside its axis of the tensor, as far as the part does. */
static bool follow_axes(Context *ctx, View part, View *view, Exprs strides) {
    const View moving = view_squeezed(ctx, part);
    const int only_axis = part.origin.count == 1         ? 0
                          : moving.dimensions.count == 1 ? moving.dimensions.at[0].axis
                                                         : -1;
    bool follows = moving_dimensions(*view) >= moving.dimensions.count;
    uint32_t taken = 0;
    for (int at = 0; follows && at < strides.count; at++)
        if (!view->dimensions.at[at].single)
            follows = follow_part(ctx, part, &taken, &view->dimensions.at[at], strides.at[at]);
    if (follows || !moving_dimensions(*view) || !part.origin.count) return true;
    /* A row that is given more dimensions. */
    const bool in_row = only_axis >= 0 && expr_equals(part.pitches.at[only_axis], 1);
    for (int at = 0; at < strides.count; at++) {
        Dimension *dimension = &view->dimensions.at[at];
        dimension->axis = dimension->single ? -1 : in_row ? only_axis : 0;
        dimension->step = strides.at[at];
    }
    return in_row;
}

View view_reinterpret(Site *site, View part, const Container *container) {
    Context *ctx = site->ctx;
    const Exprs strides = container_strides(site, container);
    const Expr *one = expr_index(ctx, 1);
    View view = at_origin(ctx, part, container->shape.count);
    if (container->type != part.tensor->type)
        REFUSE(site, "'%s' reinterprets %s as %s, which is not supported", container->name,
               dtype_name(part.tensor->type), dtype_name(container->type));
    EACH (size, container->shape) {
        const Expr *extent = index_if_known(site, *size);
        PUSH(ctx, view.dimensions, (Dimension){extent, one, -1, extent == one});
    }
    if (!follow_axes(ctx, part, &view, strides)) {
        view.origin = repeated(ctx, view_pointer(ctx, part).offset, 1);
        view.pitches = repeated(ctx, one, 1);
    }
    for (int at = 0; at < container->offset.count; at++)
        advance(ctx, view.origin.at, view.dimensions.at[at], index_of(site, container->offset.at[at]));
    return view;
}

View view_from_first_element(Site *site, View whole, const Container *container) {
    whole.origin = exprs_copied(site->ctx, whole.origin);
    for (int at = 0; at < container->offset.count; at++)
        advance(site->ctx, whole.origin.at, whole.dimensions.at[at],
                expr_times(site->ctx, index_of(site, container->offset.at[at]), -1));
    return whole;
}

View view_squeezed(Context *ctx, View view) {
    View squeezed = {view.tensor, view.origin, view.pitches, {0}};
    EACH (dimension, view.dimensions)
        if (!dimension->single) PUSH(ctx, squeezed.dimensions, *dimension);
    return squeezed;
}

bool view_is_single(View view) {
    return !moving_dimensions(view);
}

const Expr *view_at(Context *ctx, View view, const Expr *const *indices) {
    const Expr *subscripts[MAX_RANK];
    for (int axis = 0; axis < view.origin.count; axis++) subscripts[axis] = view.origin.at[axis];
    for (int at = 0; indices && at < view.dimensions.count; at++)
        if (indices[at]) advance(ctx, subscripts, view.dimensions.at[at], indices[at]);
    return expr_load(ctx, view.tensor, subscripts, view.origin.count);
}

const Expr *view_at_axes(Context *ctx, View view, Axes axes) {
    const Expr *indices[MAX_RANK] = {0};
    for (int at = 0, axis = 0; at < view.dimensions.count; at++)
        if (!view.dimensions.at[at].single) indices[at] = axes.at[axis++].var;
    return view_at(ctx, view, indices);
}

Pointer view_pointer(Context *ctx, View view) {
    const Expr *offset = expr_index(ctx, 0);
    for (int axis = 0; axis < view.origin.count; axis++)
        offset = expr_add(ctx, offset, expr_mul(ctx, view.origin.at[axis], view.pitches.at[axis]));
    return (Pointer){view.tensor, offset};
}

/* Code subscripts either every dimension or only those that move. */
const Expr *view_subscripted(Site *site, View view, const Ast *subscript) {
    const int given = subscript->args.count, rank = view.dimensions.count, moving = moving_dimensions(view);
    const Expr *indices[MAX_RANK] = {0};
    if (given != rank && given != moving && (moving || given != 1))
        REFUSE(site, "'%s' has %d axes, but %d subscripts", subscript->name, moving ? moving : rank, given);
    for (int at = 0, next = 0; at < rank; at++)
        if (given == rank || !view.dimensions.at[at].single || (!moving && at == rank - 1))
            indices[at] = subscript_of(site, subscript->args.at[next++]);
    return view_at(site->ctx, view, indices);
}

Axes view_axes(Site *site, View view) {
    Axes axes = {0};
    EACH (dimension, view.dimensions) {
        if (!dimension->extent)
            REFUSE(site, "the size of a view of '%s' is not known here", view.tensor->name);
        if (!dimension->single) PUSH(site->ctx, axes, site_axis(site, "i", dimension->extent));
    }
    return axes;
}

View view_scratch(Site *site, const char *hint, View model, DType type) {
    const Expr *shape[MAX_RANK] = {0};
    int rank = 0;
    EACH (dimension, model.dimensions) {
        if (!dimension->extent)
            REFUSE(site, "the size of a view of '%s' is not known here", model.tensor->name);
        if (!dimension->single) shape[rank++] = dimension->extent;
    }
    View scratch = view_of_tensor(site->ctx, site_temporary(site, hint, type, shape, rank));
    scratch.dimensions.count = 0;
    rank = 0;
    EACH (dimension, model.dimensions)
        PUSH(site->ctx, scratch.dimensions,
             (Dimension){dimension->extent, expr_index(site->ctx, 1), dimension->single ? -1 : rank++,
                         dimension->single});
    return scratch;
}
