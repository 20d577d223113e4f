/* Which symbols DaCe puts in a signature: those that its generated code reads before it assigns them. Callers
 * pass arguments by position, so this follows DaCe's rules even where those are only approximate. */
#include "front/sdfg/model.h"

typedef struct {
    Context *ctx;
    Names listed; /* all that have ever been members */
    Table members;
} NameSet;

typedef struct {
    const Sdfg *sdfg;
    const Program *program;
    NameSet free, defined, read_early;
} Usage;

static bool has(const NameSet *set, const char *name) {
    const bool *member = table_get(&set->members, name);
    return member && *member;
}

static void add(NameSet *set, const char *name) {
    if (!table_get(&set->members, name)) PUSH(set->ctx, set->listed, name);
    *RECORD(set->ctx, &set->members, name, bool) = true;
}

static void add_all(NameSet *set, const NameSet *more) {
    EACH (name, more->listed)
        if (has(more, *name)) add(set, *name);
}

static void remove_all(NameSet *set, const NameSet *unwanted) {
    EACH (name, set->listed)
        if (has(unwanted, *name)) *(bool *)table_get(&set->members, *name) = false;
}

static void add_named(const Ast *named, void *set) {
    add(set, named->name);
}

static void add_names(NameSet *set, const Ast *ast) {
    ast_visit_names(ast, add_named, set);
}

static Usage new_usage(Context *ctx, const Sdfg *sdfg, const Program *program) {
    return (Usage){sdfg, program, {.ctx = ctx}, {.ctx = ctx}, {.ctx = ctx}};
}

/* Shapes count only where memory is allocated for them. */
static void add_layout(NameSet *set, const Container *container) {
    EACH (stride, container->strides) add_names(set, *stride);
    EACH (offset, container->offset) add_names(set, *offset);
    if (!container->transient || container->is_view) return;
    EACH (extent, container->shape) add_names(set, *extent);
    add_names(set, container->total_size);
}

static void add_subset(NameSet *set, Subset subset, bool begins_only) {
    EACH (range, subset) {
        add_names(set, range->begin);
        if (begins_only) continue;
        add_names(set, range->end);
        add_names(set, range->step);
    }
}

/* Where a memlet only gives a pointer, its ends are not used. A library node is expanded first, and loops. */
static void add_memlet(NameSet *set, const Wire *wire) {
    if ((wire->from->kind == VERTEX_EXIT && wire->from_connector) ||
        (wire->to->kind == VERTEX_ENTRY && wire->last != wire))
        return;
    const bool points = is_code_vertex(wire->from) || is_code_vertex(wire->to) ||
                        (wire->to_connector && wire->to->kind == VERTEX_ACCESS) ||
                        (wire->from_connector && wire->from->kind == VERTEX_ACCESS);
    const bool begins_only = points && wire->from->kind != VERTEX_LIBRARY && wire->to->kind != VERTEX_LIBRARY;
    add_subset(set, wire->subset, begins_only);
    add_subset(set, wire->other_subset, begins_only);
}

static void add_tasklet(NameSet *set, const Program *program, const Vertex *vertex) {
    NameSet named = {.ctx = set->ctx}, own = {.ctx = set->ctx};
    const Ast *python = vertex->tasklet.python;
    const Names identifiers = python ? (Names){0} : cpp_identifiers(set->ctx, vertex->tasklet.cpp);
    EACH (name, identifiers)
        if (symbol_named(program, *name)) add(&named, *name);
    add_names(&named, python);
    EACH (connector, vertex->inputs) add(&own, connector->name);
    EACH (connector, vertex->outputs) add(&own, connector->name);
    EACH (name, named.listed)
        if (!has(&own, *name) && !(python && ast_assigns(python, *name))) add(set, *name);
}

static NameSet free_in_program(Context *ctx, const Sdfg *sdfg, const Program *program);

static void add_vertex(NameSet *set, NameSet *bound, const Usage *usage, const Vertex *vertex) {
    switch (vertex->kind) {
    case VERTEX_ACCESS: add_layout(set, vertex->access.container); break;
    case VERTEX_TASKLET: add_tasklet(set, usage->program, vertex); break;
    case VERTEX_ENTRY:
        add_subset(set, vertex->map.ranges, false);
        EACH (parameter, vertex->map.parameters) add(bound, *parameter);
        EACH (wire, vertex->in)
            if ((*wire)->to_connector && (*wire)->last == *wire) add(bound, (*wire)->to_connector);
        break;
    case VERTEX_NESTED: {
        const NameSet inner = free_in_program(set->ctx, usage->sdfg, vertex->nested.program);
        EACH (mapped, vertex->nested.mapping)
            if (has(&inner, mapped->name)) add_names(set, mapped->value);
        break;
    }
    case VERTEX_LIBRARY:
        add_names(set, vertex->library->alpha);
        add_names(set, vertex->library->beta);
        add_names(set, vertex->library->count);
        add_names(set, vertex->library->value);
        break;
    case VERTEX_EXIT: break;
    }
    EACH (wire, vertex->out) add_memlet(set, *wire);
}

static NameSet free_in_state(const Usage *usage, const FlowBlock *state) {
    NameSet set = {.ctx = usage->free.ctx}, bound = {.ctx = usage->free.ctx};
    EACH (vertex, state->vertices) add_vertex(&set, &bound, usage, vertex);
    remove_all(&set, &bound);
    return set;
}

static void follow_transition(Usage *usage, const Transition *transition, const NameSet *read_by_block) {
    NameSet read = {.ctx = usage->free.ctx}, written_first = {.ctx = usage->free.ctx};
    add_names(&read, transition->condition);
    EACH (assignment, transition->assignments) {
        add_names(&read, assignment->value);
        if (!has(&read, assignment->name)) add(&written_first, assignment->name);
    }
    remove_all(&read, &written_first);
    for (int at = 0, count = read.listed.count; at < count; at++) {
        const Container *container = container_named(usage->program, read.listed.at[at]);
        if (container) add_layout(&read, container);
    }
    EACH (assignment, transition->assignments)
        if (!has(&read, assignment->name) && !has(read_by_block, assignment->name))
            add(&usage->defined, assignment->name);
    add_all(&usage->free, &read);
    remove_all(&read, &usage->defined);
    add_all(&usage->read_early, &read);
}

static void settle(Usage *usage) {
    remove_all(&usage->defined, &usage->read_early);
    remove_all(&usage->free, &usage->defined);
}

static void follow_block(Usage *usage, const FlowBlock *block);

/* Breadth first. */
static void follow_region(Usage *usage, const FlowBlock *region) {
    Context *ctx = usage->free.ctx;
    bool *seen = NEW_ARRAY(ctx, bool, region->blocks.count);
    FlowBlocks queue = {0};
    if (region->blocks.count) PUSH(ctx, queue, region->blocks.at[0]);
    for (int at = 0; at < queue.count; at++) {
        const FlowBlock *block = queue.at[at];
        const bool has_blocks = block->kind >= FLOW_REGION && block->kind <= FLOW_BRANCHES;
        const NameSet read = free_in_state(usage, block);
        add_all(&usage->free, &read);
        if (has_blocks) follow_block(usage, block);
        EACH (transition, block->out) {
            follow_transition(usage, transition, has_blocks ? &usage->free : &read);
            if (transition->to->number && !seen[transition->to->number]) PUSH(ctx, queue, transition->to);
            seen[transition->to->number] = true;
        }
    }
    settle(usage);
}

static void follow_loop(Usage *usage, const FlowBlock *loop) {
    Usage body = new_usage(usage->free.ctx, usage->sdfg, usage->program);
    NameSet counters = {.ctx = usage->free.ctx}, tested = {.ctx = usage->free.ctx};
    EACH (assignment, loop->init) {
        add(&counters, assignment->name);
        add_names(&usage->free, assignment->value);
    }
    add_all(&usage->defined, &counters);
    EACH (assignment, loop->update) add_names(&usage->free, assignment->value);
    follow_region(&body, loop);
    remove_all(&body.read_early, &counters);
    EACH (name, body.read_early.listed)
        if (has(&body.read_early, *name) && !has(&usage->defined, *name)) add(&usage->read_early, *name);
    add_all(&usage->free, &body.free);
    add_all(&usage->defined, &body.defined);
    settle(usage);
    add_names(&tested, loop->condition);
    remove_all(&tested, &counters);
    add_all(&usage->free, &tested);
}

static void follow_block(Usage *usage, const FlowBlock *block) {
    if (block->kind == FLOW_REGION) follow_region(usage, block);
    if (block->kind == FLOW_LOOP) follow_loop(usage, block);
    if (block->kind != FLOW_BRANCHES) return;
    EACH (branch, block->blocks) {
        add_names(&usage->free, (*branch)->condition);
        follow_region(usage, *branch);
    }
}

static NameSet free_in_program(Context *ctx, const Sdfg *sdfg, const Program *program) {
    Usage usage = new_usage(ctx, sdfg, program);
    EACH (name, program->named_by_code)
        if (symbol_named(program, *name)) add(&usage.free, *name);
    follow_region(&usage, &program->body);
    if (sdfg->before_2_0) return usage.free;
    EACH (container, program->containers) add_layout(&usage.free, *container);
    remove_all(&usage.free, &usage.defined);
    return usage.free;
}

Table names_in_signature(Context *ctx, const Sdfg *sdfg) {
    const NameSet free = free_in_program(ctx, sdfg, sdfg->root);
    Table names = {0};
    EACH (name, free.listed)
        if (has(&free, *name)) table_add(ctx, &names, *name);
    return names;
}
