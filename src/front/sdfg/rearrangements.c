/* The library nodes that choose, repeat or rotate elements: numpy's where, broadcast_to and roll. */
#include "front/sdfg/library.h"

/* The input's dimensions are the last of the result's, and one of 1 serves all. */
static const Expr *broadcast_element(Site *site, View in, View out, const Expr *const *indices) {
    const Expr *own[MAX_RANK] = {0};
    for (int at = 0; at < in.dimensions.count; at++) {
        const int along = at + out.dimensions.count - in.dimensions.count;
        if (in.dimensions.at[at].single) continue;
        if (along < 0 ||
            expr_integer_or(expr_sub(site->ctx, in.dimensions.at[at].extent, out.dimensions.at[along].extent),
                            0))
            REFUSE(site, "'%s' cannot be broadcast to the shape of the result", in.tensor->name);
        own[at] = indices[along];
    }
    return view_at(site->ctx, in, own);
}

static View separate_input(Site *site, const Vertex *vertex, const char *connector, View out) {
    return view_apart_from(site, library_input(site, vertex, connector), out);
}

static int named_axis(Site *site, const LibraryNode *node, View out) {
    if (node->axes.count != 1 || node->axes.at[0] >= out.dimensions.count)
        REFUSE(site, "the 'dim' of the %s must be from 1 to %d", node->name, out.dimensions.count);
    return node->axes.at[0];
}

static Typed merged(Site *site, const Vertex *vertex, View out, const Expr *const *indices) {
    static const char *const connectors[] = {"_mrg_mask", "_mrg_t", "_mrg_f"};
    Typed values[COUNT_OF(connectors)];
    for (int at = 0; at < COUNT_OF(connectors); at++)
        values[at] =
            typed(broadcast_element(site, separate_input(site, vertex, connectors[at], out), out, indices));
    return typed_select(site, typed_truth(site->ctx, values[0]), values[1], values[2]);
}

static Typed repeated(Site *site, const Vertex *vertex, View out, const Expr *const *indices) {
    const View in = separate_input(site, vertex, NULL, out);
    if (!vertex->library->axes.count) return typed(broadcast_element(site, in, out, indices));
    const int added = named_axis(site, vertex->library, out);
    const Expr *others[MAX_RANK] = {0};
    View without = {
        .dimensions = {NEW_ARRAY(site->ctx, Dimension, out.dimensions.count), 0, out.dimensions.count}};
    for (int at = 0; at < out.dimensions.count; at++) {
        if (at == added) continue;
        others[without.dimensions.count] = indices[at];
        PUSH(site->ctx, without.dimensions, out.dimensions.at[at]);
    }
    return typed(broadcast_element(site, in, without, others));
}

static Typed rotated(Site *site, const Vertex *vertex, View out, const Expr **indices) {
    Context *ctx = site->ctx;
    const LibraryNode *node = vertex->library;
    const int axis = named_axis(site, node, out);
    if (!node->count) REFUSE(site, "the %s has no shift", node->name);
    const Expr *shift = expr_times(ctx, index_of(site, node->count), node->rolls ? -1 : 1);
    if (indices[axis])
        indices[axis] =
            expr_binary(ctx, OP_MOD, expr_add(ctx, indices[axis], shift), out.dimensions.at[axis].extent);
    return typed(broadcast_element(site, separate_input(site, vertex, NULL, out), out, indices));
}

void import_rearrangement(Site *site, const Vertex *vertex) {
    const CallKind kind = vertex->library->kind;
    const Ast *resolution = NULL;
    const View out = library_output(site, vertex, &resolution);
    const Axes axes = view_axes(site, out);
    const Expr *indices[MAX_RANK] = {0};
    for (int at = 0, axis = 0; at < out.dimensions.count; at++)
        if (!out.dimensions.at[at].single) indices[at] = axes.at[axis++].var;
    const Typed value = kind == CALL_MERGE       ? merged(site, vertex, out, indices)
                        : kind == CALL_BROADCAST ? repeated(site, vertex, out, indices)
                                                 : rotated(site, vertex, out, indices);
    const int ordered = site->importer->ordered_accesses;
    Block body = {0};
    Site inner = site_inside_map(site, axes, &body);
    store_resolved(&inner, view_at_axes(site->ctx, out, axes), resolution, value);
    site_map_unless_ordered(site, axes, ON_ANY, body, ordered);
}
