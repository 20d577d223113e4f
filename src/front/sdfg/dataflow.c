/* The nodes of a state, in order: copies, maps and nested SDFGs here, tasklets and library nodes elsewhere.
 */
#include "front/sdfg/importer.h"

static bool is_copy(const Wire *wire) {
    const Vertex *from = wire->first->from, *to = wire->last->to;
    return wire->data && from->kind == VERTEX_ACCESS && to->kind == VERTEX_ACCESS &&
           from->access.viewed != wire->first && to->access.viewed != wire->last;
}

/* A copy happens at its inner end, and in one scope as soon as its source is ready. */
static void import_access(Site *site, const Vertex *vertex) {
    const Container *container = vertex->access.container;
    /* Iterations that pass a value through one shared scalar cannot run side by side. */
    if (vertex->scope && container->is_scalar && container->transient && !container->is_private &&
        vertex->in.at[0]->data)
        site->importer->ordered_accesses++;
    EACH (wire, vertex->in)
        if ((*wire)->from->kind == VERTEX_ENTRY && is_copy(*wire)) import_copy(site, *wire);
    EACH (wire, vertex->out)
        if ((*wire)->to->kind != VERTEX_ENTRY && is_copy(*wire)) import_copy(site, *wire);
}

static bool range_uses(const Range *range, Names parameters, int first, int end) {
    for (int at = first; at < end; at++)
        if (ast_mentions(range->begin, parameters.at[at]) || ast_mentions(range->end, parameters.at[at]) ||
            ast_mentions(range->step, parameters.at[at]))
            return true;
    return false;
}

/* Adds the axis of one parameter, and gives the parameter's value. */
static Typed open_parameter(Site *site, const Vertex *entry, int number, Axes *axes) {
    Context *ctx = site->ctx;
    const Importer *importer = site->importer;
    const Range *range = &entry->map.ranges.at[number];
    const Expr *begin = index_of(site, range->begin), *step = index_of(site, range->step);
    const Typed end = value_as_read(site, range->end, AS_SYMBOLIC);
    if (expr_equals(step, 0)) REFUSE(site, "the step of a range cannot be 0");
    if (entry->map.over_ranks && !number) {
        begin = expr_add(ctx, begin, expr_mul(ctx, step, importer->rank));
        step = expr_mul(ctx, step, importer->ranks);
    }
    const Expr *last = end.expr->type == TYPE_INDEX ? end.expr : index_of(site, range->end);
    PUSH(ctx, *axes, site_axis(site, entry->map.parameters.at[number], range_extent(ctx, begin, last, step)));
    return (Typed){expr_add(ctx, begin, expr_mul(ctx, step, LAST(*axes).var)),
                   end.type == TYPE_I32 ? TYPE_I32 : TYPE_I64};
}

/* One map over the parameters from `first` on, up to one whose range depends on them. */
static void import_map_from(Site *site, const Vertex *entry, int first) {
    const Names parameters = entry->map.parameters;
    const int ordered = site->importer->ordered_accesses, nesting = site->importer->nesting;
    Typed values[MAX_SDFG_RANK];
    Axes axes = {0};
    int end = first;
    for (; end < parameters.count && !range_uses(&entry->map.ranges.at[end], parameters, first, end); end++) {
        site_descend(site);
        values[end] = open_parameter(site, entry, end, &axes);
    }
    Block body = {0};
    Site inner = site_inside_map(site, axes, &body);
    for (int at = first; at < end; at++) bind_local(&inner, parameters.at[at], values[at]);
    if (end < parameters.count) {
        import_map_from(&inner, entry, end);
    } else {
        bring_into_being(&inner, entry->map.privates);
        import_vertices(&inner, entry, entry->map.members);
        forget_containers(site, entry->map.privates);
    }
    site->importer->pos = entry->pos;
    site->importer->nesting = nesting;
    site_map_unless_ordered(site, axes, entry->map.executor, body, ordered);
}

static void import_map(Site *site, const Vertex *entry) {
    Site outer = *site;
    EACH (each, entry->in) {
        const Wire *wire = *each;
        if (wire->last != wire || !wire->to_connector) continue;
        Typed value = typed(view_at(site->ctx, connector_view(site, wire, true, TYPE_AUTO), NULL));
        if (dtype_is_signed(value.type) && dtype_bytes(value.type) >= 4)
            value.expr = expr_cast(site->ctx, TYPE_INDEX, value.expr);
        bind_local(&outer, wire->to_connector, site_hold(site, wire->to_connector, value));
    }
    import_map_from(&outer, entry, 0);
}

static void bind_connector(Site *caller, Site *site, const Wire *wire, bool input) {
    const char *name = input ? wire->to_connector : wire->from_connector;
    const Container *container = name ? container_named(site->frame->program, name) : NULL;
    if (name && (!container || container->transient))
        REFUSE(site, "the nested SDFG has no argument '%s'", name);
    if (!name || table_get(&site->frame->containers, container)) return;
    Wire whole = *wire;
    if (site->importer->sdfg->nests_whole_containers && wire->data && !container->is_scalar &&
        container->shape.count == wire->data->shape.count)
        whole.subset.count = 0;
    View part = connector_view(caller, &whole, input, container->type);
    if (input && container->is_scalar && container->type != part.tensor->type) {
        const Expr *converted = site_scalar(site, name, container->type);
        site_store(site, converted, OP_NONE, typed(view_at(site->ctx, part, NULL)));
        part = view_of_tensor(site->ctx, converted->tensor);
    }
    View *view = NEW(site->ctx, View);
    *view = view_reinterpret(site, part, container);
    table_put(site->ctx, &site->frame->containers, container, view);
}

static void import_nested(Site *caller, const Vertex *vertex) {
    Frame frame = {.program = vertex->nested.program, .caller = caller};
    Visit start = {0};
    Block body = {0};
    Site site = site_into(caller, &body);
    site.frame = &frame;
    site.visit = &start;
    site.locals = NULL;
    EACH (wire, vertex->out) bind_connector(caller, &site, *wire, false);
    EACH (wire, vertex->in) bind_connector(caller, &site, *wire, true);
    import_program(&site, caller->out);
}

void import_vertices(Site *site, const Vertex *scope, Vertices members) {
    Table *scopes = &site->visit->scopes;
    const void *key = scope ? (const void *)scope : site->visit;
    table_put(site->ctx, scopes, key, site);
    EACH (each, members) {
        const Vertex *vertex = *each;
        Block timed = {0};
        Site here = vertex->timer ? site_into(site, &timed) : *site;
        site->importer->pos = vertex->pos;
        switch (vertex->kind) {
        case VERTEX_ACCESS: import_access(&here, vertex); break;
        case VERTEX_TASKLET:
            (vertex->tasklet.python ? import_python_tasklet : import_cpp_tasklet)(&here, vertex);
            break;
        case VERTEX_ENTRY: import_map(&here, vertex); break;
        case VERTEX_NESTED: import_nested(&here, vertex); break;
        case VERTEX_LIBRARY: import_library_node(&here, vertex); break;
        case VERTEX_EXIT: break;
        }
        site->importer->pos = vertex->pos;
        site_timed(site, vertex->timer, timed);
    }
    table_put(site->ctx, scopes, key, NULL);
}
