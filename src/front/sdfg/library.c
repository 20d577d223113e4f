/* The operands of library nodes, and reductions, copies and fills. */
#include "front/sdfg/library.h"

#include <float.h>
#include <math.h>
#include <string.h>

const Wire *library_wire(const Vertex *vertex, const char *connector, bool input) {
    const Wires wires = input ? vertex->in : vertex->out;
    EACH (wire, wires) {
        const char *name = input ? (*wire)->to_connector : (*wire)->from_connector;
        if ((*wire)->data && (!connector || (name && !strcmp(name, connector)))) return *wire;
    }
    return NULL;
}

static View sized_view(Site *site, const Wire *wire, bool input) {
    const View view = wire_view(site, wire, input, true);
    EACH (dimension, view.dimensions)
        if (!dimension->extent) REFUSE(site, "the size of '%s' is not known here", wire->data->name);
    return view;
}

View library_input(Site *site, const Vertex *vertex, const char *connector) {
    const Wire *wire = library_wire(vertex, connector, true);
    if (!wire)
        REFUSE(site, "the %s lacks its input %s", vertex->library->name, connector ? connector : "edge");
    return sized_view(site, wire, true);
}

View library_output(Site *site, const Vertex *vertex, const Ast **resolution) {
    int count = 0;
    EACH (wire, vertex->out) count += (*wire)->data != NULL;
    if (count != 1) REFUSE(site, "the %s must have one output, but has %d", vertex->library->name, count);
    const Wire *wire = library_wire(vertex, NULL, false);
    *resolution = wire->resolution;
    return sized_view(site, wire, false);
}

View view_apart_from(Site *site, View in, View out) {
    if (!views_may_overlap(site->ctx, in, out)) return in;
    const View staged = view_scratch(site, "staged", in, in.tensor->type);
    copy_view(site, staged, in, NULL);
    return staged;
}

View view_with_rank(Site *site, View view, int rank) {
    const Expr *one = expr_index(site->ctx, 1);
    View fitted = {view.tensor, view.origin, view.pitches, {0}};
    int surplus = view.dimensions.count - rank;
    for (; surplus < 0; surplus++) PUSH(site->ctx, fitted.dimensions, (Dimension){one, one, -1, true});
    EACH (dimension, view.dimensions) {
        if (surplus && dimension->single)
            surplus--;
        else
            PUSH(site->ctx, fitted.dimensions, *dimension);
    }
    if (surplus)
        REFUSE(site, "this library node needs %d axes of '%s', but is given %d", rank, view.tensor->name,
               rank + surplus);
    return fitted;
}

/* DaCe starts a real minimum or maximum from the largest finite number, where an infinity is meant. */
static bool is_identity(const Expr *start, Op reducer) {
    if (!expr_is_const(start)) return false;
    const Scalar identity = op_identity(reducer, start->type);
    if (!dtype_is_float(start->type)) return start->value.integer == identity.integer;
    const double largest = start->type == TYPE_F64 ? DBL_MAX : FLT_MAX;
    return start->value.real == identity.real ||
           (isinf(identity.real) && start->value.real == copysign(largest, identity.real));
}

static void reduce_into(Site *site, const LibraryNode *node, View out, View in, uint32_t reduced) {
    Context *ctx = site->ctx;
    const Op reducer = reducer_of(node->resolution, out.tensor->type);
    const Axes axes = view_axes(site, in);
    Axes kept = {0};
    for (int at = 0, axis = 0; at < in.dimensions.count; axis += !in.dimensions.at[at++].single)
        if (!in.dimensions.at[at].single && !(reduced >> at & 1)) PUSH(ctx, kept, axes.at[axis]);
    out = view_squeezed(ctx, out);
    if (out.dimensions.count != kept.count)
        REFUSE(site, "the reduction leaves %d axes, but its output has %d", kept.count, out.dimensions.count);
    for (int at = 0; at < kept.count; at++)
        if (expr_integer_or(expr_sub(ctx, kept.at[at].extent, out.dimensions.at[at].extent), 0))
            REFUSE(site, "the input and the output of the reduction differ in size");
    const Expr *start = node->value ? typed_expr(ctx, value_of(site, node->value), out.tensor->type) : NULL;
    const bool fresh = start && reducer != OP_NONE && is_identity(start, reducer);
    const bool only_copies = fresh && kept.count == axes.count;
    if (start && !fresh) fill_view(site, out, typed(start));
    const int ordered = site->importer->ordered_accesses;
    Block body = {0};
    Site inner = site_inside_map(site, axes, &body);
    store_resolved(&inner, view_at_axes(ctx, out, kept), only_copies ? NULL : node->resolution,
                   typed(view_at_axes(ctx, in, axes)));
    LAST(body)->store.fresh = fresh && !only_copies;
    site_map_unless_ordered(site, axes, ON_ANY, body, ordered);
}

static void import_reduction(Site *site, const Vertex *vertex) {
    const LibraryNode *node = vertex->library;
    const Ast *resolution = NULL;
    View in = library_input(site, vertex, NULL);
    const View out = library_output(site, vertex, &resolution);
    uint32_t reduced = node->has_axes ? 0 : UINT32_MAX;
    EACH (axis, node->axes) {
        if (*axis >= in.dimensions.count)
            REFUSE(site, "axis %d cannot be reduced: the input has %d", *axis, in.dimensions.count);
        reduced |= 1u << *axis;
    }
    in = view_apart_from(site, in, out);
    const View total = resolution && node->value ? view_scratch(site, "total", out, out.tensor->type) : out;
    reduce_into(site, node, total, in, reduced);
    if (total.tensor != out.tensor) copy_view(site, out, total, resolution);
}

void import_library_node(Site *site, const Vertex *vertex) {
    const LibraryNode *node = vertex->library;
    const Ast *resolution = NULL;
    if (node->kind == CALL_REDUCE) {
        import_reduction(site, vertex);
    } else if (node->kind == CALL_COPY) {
        const View out = library_output(site, vertex, &resolution);
        copy_view(site, out, library_input(site, vertex, NULL), resolution);
    } else if (node->kind == CALL_FILL) {
        const Wire *given = library_wire(vertex, NULL, true);
        const Typed value = given ? typed(view_at(site->ctx, wire_view(site, given, true, false), NULL))
                                  : value_of(site, node->value);
        fill_view(site, library_output(site, vertex, &resolution), site_hold(site, "value", value));
    } else if (node->kind >= CALL_CHOLESKY) {
        import_factorisation(site, vertex);
    } else if (node->kind >= CALL_MERGE) {
        import_rearrangement(site, vertex);
    } else {
        import_product(site, vertex);
    }
}
