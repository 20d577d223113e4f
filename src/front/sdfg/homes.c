/* Where each transient comes into being: at the start of its SDFG, in each iteration of a map, or, if its
 * size is not known before, at the last block that all of its uses come after. */
#include "front/sdfg/reader.h"

static Vertex *common_scope(Vertex *a, Vertex *b) {
    while (a && b && a != b) {
        if (a->depth > b->depth)
            a = a->scope;
        else
            b = b->scope;
    }
    return a == b ? a : NULL;
}

static void note_use(SdfgReader *reader, Container *container, FlowBlock *user, Vertex *scope) {
    if (!container->users.count || LAST(container->users) != user) PUSH(reader->ctx, container->users, user);
    container->outside_maps |= !scope;
    if (container->outside_maps) return;
    EACH (known, container->scopes) {
        Vertex *common = common_scope(*known, scope);
        if (!common) continue;
        *known = common;
        return;
    }
    PUSH(reader->ctx, container->scopes, scope);
}

typedef struct {
    SdfgReader *reader;
    FlowBlock *user;
} Mention;

static void note_mention(const Ast *named, void *data) {
    const Mention *mention = data;
    Container *container = container_named(mention->reader->program, named->name);
    if (!container) return;
    if (container->refusal)
        DAMAGED(mention->reader, "'%s' is %s, which is not supported", container->name, container->refusal);
    container->outside_dataflow = true;
    note_use(mention->reader, container, mention->user, NULL);
}

void note_control_uses(SdfgReader *reader, FlowBlock *user, const Ast *ast) {
    ast_visit_names(ast, note_mention, &(Mention){reader, user});
}

void note_dataflow_uses(SdfgReader *reader, FlowBlock *state) {
    EACH (vertex, state->vertices) {
        if (vertex->kind == VERTEX_ACCESS) {
            Container *container = vertex->access.container;
            if (!container->first_access) container->first_access = vertex;
            bool written = false;
            EACH (wire, vertex->in) {
                const VertexKind source = (*wire)->first->from->kind;
                if (!(*wire)->data) continue;
                written = true;
                container->initialised |=
                    !(*wire)->first->resolution || source == VERTEX_NESTED || source == VERTEX_LIBRARY;
            }
            container->written |= written;
            container->inherits |= !written;
            note_use(reader, container, state, vertex->scope);
        }
        if (!is_code_vertex(vertex)) continue;
        EACH (each, vertex->out) {
            const Wire *wire = *each;
            if (!wire->data || wire->last->to->kind == VERTEX_ACCESS) continue;
            note_use(reader, wire->data, state, common_scope(vertex->scope, wire->last->to->scope));
        }
    }
}

/* The block before which a declaration serves both. */
static FlowBlock *common_anchor(FlowBlock *a, FlowBlock *b) {
    while (a->depth > b->depth) a = a->parent;
    while (b->depth > a->depth) b = b->parent;
    while (a->parent != b->parent) {
        a = a->parent;
        b = b->parent;
    }
    if (a->parent->kind == FLOW_BRANCHES) return a->parent;
    return common_dominator(a, b);
}

static bool leaving_assigns(const FlowBlock *block, const char *name) {
    EACH (transition, block->out)
        if (assigned_value(transition->assignments, name)) return true;
    return false;
}

static bool assigns_inside(const FlowBlock *block, const char *name) {
    if (assigned_value(block->init, name) || assigned_value(block->update, name)) return true;
    EACH (inner, block->blocks)
        if (leaving_assigns(*inner, name) || assigns_inside(*inner, name)) return true;
    return false;
}

typedef struct {
    SdfgReader *reader;
    Container *container;
    const FlowBlock *anchor;
} Sizing;

static void note_variation(const Ast *named, void *data) {
    const Sizing *sizing = data;
    const Program *program = sizing->reader->program;
    const Symbol *symbol = symbol_named(program, named->name);
    const Container *container = container_named(program, named->name);
    sizing->container->varies |= (symbol && symbol->assigned) || (container && container->written);
}

static void require_size_known(const Ast *named, void *data) {
    const Sizing *sizing = data;
    bool anchor_uses = false;
    EACH (user, sizing->container->users) anchor_uses |= *user == sizing->anchor;
    const bool only_leads_on = sizing->anchor->kind == FLOW_STATE && !anchor_uses;
    if (!assigns_inside(sizing->anchor, named->name) &&
        !(only_leads_on && leaving_assigns(sizing->anchor, named->name)))
        return;
    sizing->reader->pos = sizing->anchor->pos;
    DAMAGED(sizing->reader, "'%s' must exist from here on, but '%s' in its size is assigned later",
            sizing->container->name, named->name);
}

static void find_home(SdfgReader *reader, Container *container) {
    Context *ctx = reader->ctx;
    FlowBlock *anchor = container->users.at[0];
    const bool in_one_state = container->users.count == 1 && !container->outside_dataflow;
    Sizing sizing = {reader, container, NULL};
    container_visit_names(container, note_variation, &sizing);
    /* Programs that only ever add to a transient count on the zeros of new memory, which DaCe mostly gets. */
    container->zeroed |= container->written && !container->initialised && !container->outside_dataflow;
    /* DaCe shares scratch memory that several maps use, and its threads then race for it. */
    container->is_private = !container->outside_maps && container->lifetime == LIVES_IN_SCOPE &&
                            (container->scopes.count == 1 || !container->inherits);
    if (container->lifetime >= LIVES_KEPT) {
        PUSH(ctx, reader->sdfg->kept, container);
        PUSH(ctx, reader->sdfg->kept_owners, reader->program);
        PUSH(ctx, reader->program->body.born, container);
    } else if (container->is_private) {
        EACH (scope, container->scopes) PUSH(ctx, (*scope)->map.privates, container);
    } else if (container->varies) {
        EACH (user, container->users) anchor = common_anchor(anchor, *user);
        sizing.anchor = anchor;
        container_visit_names(container, require_size_known, &sizing);
        PUSH(ctx, anchor->born, container);
    } else if (in_one_state && container->zeroed && container->lifetime != LIVES_IN_SDFG) {
        PUSH(ctx, anchor->born, container); /* it is zeroed each time that the state runs */
    } else {
        PUSH(ctx, reader->program->body.born, container);
    }
}

void find_homes(SdfgReader *reader) {
    EACH (each, reader->program->containers) {
        Container *container = *each;
        if (container->transient && container->users.count && !container->is_view && !container->is_constant)
            find_home(reader, container);
    }
}
