/* The structure of a state's graph: an order of its nodes, the maps that they are in, the paths of memlets
 * through those maps, and what each view looks at. */
#include <string.h>

#include "front/sdfg/reader.h"

static _Noreturn void reject_cycle(SdfgReader *reader, const FlowBlock *state, const int *waiting) {
    const Vertex *vertex = state->vertices.at;
    while (!waiting[vertex->id]) vertex++;
    for (int steps = 0; steps < state->vertices.count; steps++) { /* back from what the cycle feeds */
        Wire *const *wire = vertex->in.at;
        while (!waiting[(*wire)->from->id]) wire++;
        vertex = (*wire)->from;
    }
    reader->pos = vertex->pos;
    DAMAGED(reader, "the node is on a cycle, which a state must not have");
}

/* Depth first, as DaCe goes: where edges leave the order open, programs have come to rely on that one. */
static Vertices sorted_vertices(SdfgReader *reader, const FlowBlock *state) {
    Context *ctx = reader->ctx;
    int *waiting = NEW_ARRAY(ctx, int, state->vertices.count),
        *followed = NEW_ARRAY(ctx, int, state->vertices.count);
    bool *placed = NEW_ARRAY(ctx, bool, state->vertices.count);
    const int count = state->vertices.count;
    Vertices order = {NEW_ARRAY(ctx, Vertex *, count), 0, count},
             stack = {NEW_ARRAY(ctx, Vertex *, count), 0, count};
    EACH (vertex, state->vertices) waiting[vertex->id] = vertex->in.count;
    EACH (source, state->vertices) {
        for (Vertex *next = source->in.count ? NULL : source; next || stack.count;) {
            if (next && !waiting[next->id] && !placed[next->id]) {
                placed[next->id] = true;
                PUSH(ctx, order, next);
                PUSH(ctx, stack, next);
                EACH (wire, next->out) waiting[(*wire)->to->id]--;
            }
            const Vertex *top = LAST(stack);
            next = followed[top->id] < top->out.count ? top->out.at[followed[top->id]++]->to : NULL;
            stack.count -= !next;
        }
    }
    if (order.count < state->vertices.count) reject_cycle(reader, state, waiting);
    return order;
}

static Vertex *scope_after(Vertex *vertex) {
    return vertex->kind == VERTEX_ENTRY  ? vertex
           : vertex->kind == VERTEX_EXIT ? vertex->scope->scope
                                         : vertex->scope;
}

static void place_in_scope(SdfgReader *reader, FlowBlock *state, Vertex *vertex) {
    Vertex *scope = vertex->in.count ? scope_after(vertex->in.at[0]->from) : NULL;
    reader->pos = vertex->pos;
    EACH (wire, vertex->in)
        if (scope_after((*wire)->from) != scope)
            DAMAGED(reader, "its edges from nodes %d and %d come out of different scopes",
                    vertex->in.at[0]->from->id, (*wire)->from->id);
    vertex->scope = scope;
    vertex->depth = scope ? scope->depth + 1 : 0;
    if (vertex->depth > MAX_SDFG_NESTING) DAMAGED(reader, "this nests more than %d deep", MAX_SDFG_NESTING);
    if (vertex->kind == VERTEX_EXIT) {
        if (!scope) DAMAGED(reader, "no map's entry leads to this exit");
        if (scope->map.exit) DAMAGED(reader, "the map of node %d has another exit", scope->id);
        scope->map.exit = vertex;
    } else if (scope) {
        PUSH(reader->ctx, scope->map.members, vertex);
    } else {
        PUSH(reader->ctx, state->members, vertex);
    }
}

static bool is_border(const Vertex *vertex) {
    return vertex->kind == VERTEX_ENTRY || vertex->kind == VERTEX_EXIT;
}

/* What follows the prefix; NULL if the connector lacks it. */
static const char *passage(const char *connector, const char *prefix) {
    return connector && !strncmp(connector, prefix, strlen(prefix)) ? connector + strlen(prefix) : NULL;
}

/* The edge on the other side of a map's entry or exit. */
static Wire *continuation(SdfgReader *reader, const Vertex *border, const char *connector, bool forwards) {
    const char *name = passage(connector, forwards ? "IN_" : "OUT_");
    const Wires others = forwards ? border->out : border->in;
    EACH (other, others) {
        const char *twin =
            forwards ? passage((*other)->from_connector, "OUT_") : passage((*other)->to_connector, "IN_");
        if (name && twin && !strcmp(name, twin)) return *other;
    }
    reader->pos = border->pos;
    DAMAGED(reader, "the memlet at its connector '%s' does not go on at the other side",
            connector ? connector : "");
}

static void trace_paths(SdfgReader *reader, Vertices order) {
    for (int at = 0; at < order.count; at++)
        EACH (each, order.at[at]->out) {
            Wire *wire = *each;
            const bool passes = is_border(wire->from) && (wire->data || wire->from_connector);
            wire->first =
                passes ? continuation(reader, wire->from, wire->from_connector, false)->first : wire;
        }
    for (int at = order.count - 1; at >= 0; at--)
        EACH (each, order.at[at]->in) {
            Wire *wire = *each;
            const bool passes = wire->to->kind == VERTEX_EXIT
                                    ? wire->data || wire->to_connector
                                    : is_border(wire->to) && passage(wire->to_connector, "IN_");
            wire->last = passes ? continuation(reader, wire->to, wire->to_connector, true)->last : wire;
        }
}

static const Container *accessed(const Vertex *vertex) {
    return vertex->kind == VERTEX_ACCESS ? vertex->access.container : NULL;
}

static void orient(SdfgReader *reader, Wire *wire) {
    const Container *source = accessed(wire->first->from), *target = accessed(wire->last->to);
    const bool fans_out = is_border(wire->to) && wire->to->kind == VERTEX_ENTRY;
    const bool gathers = is_border(wire->from) && wire->from->kind == VERTEX_EXIT;
    if (!wire->data || (!source && !target) || fans_out || gathers) return;
    reader->pos = is_code_vertex(wire->from) ? wire->from->pos : wire->to->pos;
    if (wire->data != source && wire->data != target)
        DAMAGED(reader, "a memlet of '%s' is on a path that accesses '%s'", wire->data->name,
                source ? source->name : target->name);
    if (source != target) wire->data_is_source = wire->data == source;
    const Container *other = wire->data_is_source ? target : source;
    if (other && wire->other_subset.count && wire->other_subset.count != other->shape.count)
        DAMAGED(reader, "'%s' has %d axes, but a memlet gives it %d", other->name, other->shape.count,
                wire->other_subset.count);
}

static bool is_views(const char *connector) {
    return connector && !strcmp(connector, "views");
}

/* With containers on both sides, DaCe goes by the memlets' names and then by the scopes. */
static const Wire *choose_viewed(const Vertex *view, const Wire *in, const Wire *out) {
    const bool in_names_view = in->data == view->access.container;
    const bool out_names_view = out->data == view->access.container;
    if (in_names_view || out_names_view) return !in_names_view ? in : !out_names_view ? out : NULL;
    return in->from->kind != VERTEX_ENTRY && out->to->kind == VERTEX_EXIT ? out : in;
}

static const Wire *find_viewed(const Vertex *view) {
    const Wire *in = NULL, *out = NULL;
    int ins = 0, outs = 0;
    EACH (wire, view->in) {
        if (!(*wire)->data) continue;
        in = accessed((*wire)->first->from) ? *wire : NULL;
        if (in && is_views(in->to_connector)) return in;
        ins++;
    }
    EACH (wire, view->out) {
        if (!(*wire)->data) continue;
        out = accessed((*wire)->last->to) ? *wire : NULL;
        if (out && is_views(out->from_connector)) return out;
        outs++;
    }
    if (ins != 1) in = NULL;
    if (outs != 1) out = NULL;
    return in && out ? choose_viewed(view, in, out) : in ? in : out;
}

static void check_connectors(SdfgReader *reader, const Vertex *vertex, bool inputs) {
    const Wires wires = inputs ? vertex->in : vertex->out;
    const Connector *connectors = inputs ? vertex->inputs.at : vertex->outputs.at;
    const int count = inputs ? vertex->inputs.count : vertex->outputs.count;
    int *edges = NEW_ARRAY(reader->ctx, int, count);
    EACH (wire, wires) {
        const char *name = inputs ? (*wire)->to_connector : (*wire)->from_connector;
        if (!name && (*wire)->data)
            DAMAGED(reader, "its memlet of '%s' has no connector", (*wire)->data->name);
        if (!name) continue;
        int at = 0;
        while (at < count && connectors[at].name != name) at++;
        if (at == count) DAMAGED(reader, "it has no %s connector '%s'", inputs ? "input" : "output", name);
        if (edges[at]++ && inputs) DAMAGED(reader, "two edges lead to its connector '%s'", name);
        if (!(*wire)->data && !is_code_vertex(inputs ? (*wire)->first->from : (*wire)->last->to))
            DAMAGED(reader, "the memlet at its connector '%s' is empty", name);
    }
    for (int at = 0; at < count; at++)
        if (!edges[at]) DAMAGED(reader, "its connector '%s' has no edge", connectors[at].name);
}

static void check_vertex(SdfgReader *reader, Vertex *vertex) {
    reader->pos = vertex->pos;
    if (vertex->kind == VERTEX_TASKLET || vertex->kind == VERTEX_NESTED) {
        check_connectors(reader, vertex, true);
        check_connectors(reader, vertex, false);
    }
    if (accessed(vertex) && vertex->access.container->is_view) {
        vertex->access.viewed = find_viewed(vertex);
        if (!vertex->access.viewed)
            DAMAGED(reader, "no edge says what the view '%s' looks at", vertex->access.container->name);
    }
    EACH (wire, vertex->out) orient(reader, *wire);
}

void order_state(SdfgReader *reader, FlowBlock *state) {
    const Vertices order = sorted_vertices(reader, state);
    for (int at = 0; at < order.count; at++) place_in_scope(reader, state, order.at[at]);
    EACH (vertex, state->vertices) {
        reader->pos = vertex->pos;
        if (vertex->kind == VERTEX_ENTRY && !vertex->map.exit) DAMAGED(reader, "the map has no exit");
    }
    trace_paths(reader, order);
    EACH (vertex, order) check_vertex(reader, *vertex);
}
