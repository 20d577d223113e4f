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

typedef struct {
    SdfgReader *reader;
    const Ast *guard;
} Guarded;

static void note_guarded(const Ast *named, void *data) {
    const Guarded *guarded = data;
    Symbol *symbol = symbol_named(guarded->reader->program, named->name);
    if (symbol) PUSH(guarded->reader->ctx, symbol->guards, guarded->guard);
}

static void note_guards(SdfgReader *reader, const Ast *ast) {
    if (ast->kind == AST_AND || ast->kind == AST_OR)
        ast_visit_names(ast->args.at[1], note_guarded, &(Guarded){reader, ast->args.at[0]});
    EACH (arg, ast->args) note_guards(reader, *arg);
}

void note_control_uses(SdfgReader *reader, FlowBlock *user, const Ast *ast) {
    note_guards(reader, ast);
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

typedef struct {
    SdfgReader *reader;
    Names symbols;   /* in a container's layout, that edges or loops assign */
    bool reads_data; /* the layout also uses a container that is written */
} Sizing;

static void note_variation(const Ast *named, void *data) {
    Sizing *sizing = data;
    const Program *program = sizing->reader->program;
    const Symbol *symbol = symbol_named(program, named->name);
    const Container *container = container_named(program, named->name);
    if (symbol && symbol->assigned) PUSH(sizing->reader->ctx, sizing->symbols, named->name);
    sizing->reads_data |= container && container->written;
}

static bool assigns_any(Assignments assignments, Names symbols) {
    EACH (name, symbols)
        if (assigned_value(assignments, *name)) return true;
    return false;
}

static bool leaving_assigns(const FlowBlock *block, Names symbols) {
    EACH (transition, block->out)
        if (assigns_any(transition->assignments, symbols)) return true;
    return false;
}

static bool assigns_inside(const FlowBlock *block, Names symbols) {
    if (assigns_any(block->init, symbols) || assigns_any(block->update, symbols)) return true;
    EACH (inner, block->blocks)
        if (leaving_assigns(*inner, symbols) || assigns_inside(*inner, symbols)) return true;
    return false;
}

/* In a region with cycles, the last block before the anchor that the symbols are assigned on the way into,
 * unless they are also assigned elsewhere. Else the anchor. */
static FlowBlock *before_cycles(FlowBlock *anchor, Names symbols) {
    FlowBlock *latest = anchor->parent->blocks.at[0];
    bool cycles = false;
    EACH (block, anchor->parent->blocks) {
        if (assigns_inside(*block, symbols)) return anchor;
        EACH (edge, (*block)->out) {
            cycles |= edge->to->number <= (*block)->number;
            if (!assigns_any(edge->assignments, symbols)) continue;
            if (common_dominator(edge->to, anchor) != edge->to) return anchor;
            if (edge->to->number > latest->number) latest = edge->to;
        }
    }
    return cycles ? latest : anchor;
}

/* Values may pass from one iteration to the next, in the loops that leave the size alone. */
static FlowBlock *before_loops(FlowBlock *anchor, Names symbols) {
    FlowBlock *outermost = anchor;
    for (FlowBlock *around = anchor->parent; around->parent && !assigns_inside(around, symbols);
         around = around->parent)
        if (around->kind == FLOW_LOOP) outermost = around;
    return before_cycles(outermost, symbols);
}

static FlowBlock *varying_home(const Container *container, const Sizing *sizing, bool in_one_state) {
    FlowBlock *anchor = container->users.at[0];
    bool anchor_uses = false;
    EACH (user, container->users) anchor = common_anchor(anchor, *user);
    EACH (user, container->users) anchor_uses |= *user == anchor;
    if (assigns_inside(anchor, sizing->symbols) ||
        (anchor->kind == FLOW_STATE && !anchor_uses && leaving_assigns(anchor, sizing->symbols))) {
        sizing->reader->pos = anchor->pos;
        DAMAGED(sizing->reader, "'%s' must exist from here on, but a symbol in its size is assigned later",
                container->name);
    }
    return in_one_state || sizing->reads_data ? anchor : before_loops(anchor, sizing->symbols);
}

static void find_home(SdfgReader *reader, Container *container) {
    Context *ctx = reader->ctx;
    const bool in_one_state = container->users.count == 1 && !container->outside_dataflow;
    Sizing sizing = {.reader = reader};
    container_visit_names(container, note_variation, &sizing);
    container->varies = sizing.symbols.count || sizing.reads_data;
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
        FlowBlock *home = varying_home(container, &sizing, in_one_state);
        PUSH(ctx, home->born, container);
    } else if (in_one_state && container->zeroed && container->lifetime != LIVES_IN_SDFG) {
        PUSH(ctx, container->users.at[0]->born, container); /* it is zeroed each time that the state runs */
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
