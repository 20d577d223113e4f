/* The nodes and the edges of a state. */
#include <string.h>

#include "front/sdfg/reader.h"

static Container *container_in_use(SdfgReader *reader, const char *name) {
    const char *dot = strchr(name, '.'); /* a member of a structure */
    Container *container = container_named(reader->program, name);
    if (!container && dot)
        container = container_named(reader->program, intern_bytes(reader->ctx, name, (size_t)(dot - name)));
    if (container && container->refusal)
        DAMAGED(reader, "'%s' is %s, which is not supported", container->name, container->refusal);
    if (!container || container->name != name) DAMAGED(reader, "there is no container '%s'", name);
    return container;
}

static Connector read_connector(SdfgReader *reader, const Vertex *vertex, const char *name,
                                const json_t *type) {
    Connector connector = {intern(reader->ctx, name), TYPE_AUTO, false};
    if (json_is_null(type) || vertex->kind != VERTEX_TASKLET) return connector;
    connector.is_pointer =
        json_is_object(type) && !strcmp(member_required_text(reader, type, "type"), "pointer");
    const char *refusal =
        read_element_type(reader, connector.is_pointer ? member_any(type, "dtype") : type, &connector.type);
    if (refusal) DAMAGED(reader, "the connector '%s' is %s, which is not supported", name, refusal);
    return connector;
}

static void read_connectors(SdfgReader *reader, const json_t *attributes, Vertex *vertex) {
    json_t *inputs = member_object(reader, attributes, "in_connectors"), *type = NULL;
    json_t *outputs = member_object(reader, attributes, "out_connectors");
    const char *name = NULL;
    json_object_foreach(inputs, name, type)
        PUSH(reader->ctx, vertex->inputs, read_connector(reader, vertex, name, type));
    json_object_foreach(outputs, name, type)
        PUSH(reader->ctx, vertex->outputs, read_connector(reader, vertex, name, type));
}

static void read_access(SdfgReader *reader, const json_t *attributes, Vertex *vertex) {
    Container *container = container_in_use(reader, member_required_text(reader, attributes, "data"));
    vertex->access.container = container;
    container->zeroed |= member_flag(reader, attributes, "setzero", false);
    read_timer(reader, attributes, "", ""); /* for the note: data has no timers */
}

static void refuse_callbacks(SdfgReader *reader, const char *code) {
    bool any = false;
    EACH (symbol, reader->program->symbols) any |= (*symbol)->refusal != NULL;
    const Names names = any ? cpp_identifiers(reader->ctx, code) : (Names){0};
    EACH (name, names) {
        const Symbol *symbol = symbol_named(reader->program, *name);
        if (symbol && symbol->refusal)
            DAMAGED(reader, "'%s' is %s, which is not supported", *name, symbol->refusal);
    }
}

/* An environment is a Python class that brings headers and libraries. The targets supply a BLAS. */
static void check_environments(SdfgReader *reader, const json_t *attributes) {
    static const char *const known[] = {".OpenBLAS", ".IntelMKL", ".BLAS", ".CPU"};
    const Names environments = member_names(reader, attributes, "environments");
    EACH (path, environments) {
        const char *name = strrchr(*path, '.');
        int at = 0;
        while (at < COUNT_OF(known) && (!name || strcmp(known[at], name) != 0)) at++;
        if (at == COUNT_OF(known)) DAMAGED(reader, "the environment %s is not supported", *path);
    }
}

static void read_tasklet(SdfgReader *reader, const json_t *attributes, Vertex *vertex) {
    const char *language = NULL, *code = member_code(reader, attributes, "code", &language);
    refuse_callbacks(reader, code);
    if (!strcmp(language, "Python"))
        vertex->tasklet.python = read_suite(reader, code);
    else if (!strcmp(language, "CPP"))
        vertex->tasklet.cpp = code;
    else
        DAMAGED(reader, "tasklets in %s are not supported; those in Python and C++ are", language);
    if (vertex->tasklet.cpp) check_environments(reader, attributes);
    const Names fields = member_names(reader, attributes, "state_fields");
    EACH (field, fields) add_foreign_code(reader, FOREIGN_STATE, *field);
    read_foreign_code(reader, attributes, "code_global", FOREIGN_GLOBAL);
    read_foreign_code(reader, attributes, "code_init", FOREIGN_INIT);
    read_foreign_code(reader, attributes, "code_exit", FOREIGN_EXIT);
}

static Executor executor_named(SdfgReader *reader, const char *schedule) {
    static const struct {
        const char *name;
        Executor executor;
    } schedules[] = {{"Default", ON_ANY},
                     {"MPI", ON_ANY},
                     {"SVE_Map", ON_ANY},
                     {"Sequential", ON_ONE_THREAD},
                     {"Unrolled", ON_ONE_THREAD},
                     {"CPU_Multicore", ON_THREADS},
                     {"CPU_Persistent", ON_THREADS},
                     {"GPU_Default", ON_GPU_GRID},
                     {"GPU_Device", ON_GPU_GRID},
                     {"GPU_Persistent", ON_GPU_GRID},
                     {"GPU_ThreadBlock", ON_GPU_BLOCK},
                     {"GPU_ThreadBlock_Dynamic", ON_GPU_BLOCK}};
    for (int at = 0; at < COUNT_OF(schedules); at++)
        if (!strcmp(schedules[at].name, schedule)) return schedules[at].executor;
    DAMAGED(reader, "the schedule '%s' is not supported", schedule);
}

static void read_map(SdfgReader *reader, const json_t *attributes, Vertex *vertex) {
    const char *schedule = member_choice(reader, attributes, "schedule");
    vertex->map.parameters = member_names(reader, attributes, "params");
    vertex->map.ranges = read_subset(reader, member_object(reader, attributes, "range"));
    vertex->map.executor = executor_named(reader, schedule);
    vertex->map.over_ranks = !strcmp(schedule, "MPI");
    reader->sdfg->has_ranks |= vertex->map.over_ranks;
    const Names parameters = vertex->map.parameters;
    if (parameters.count != vertex->map.ranges.count)
        DAMAGED(reader, "the map has %d parameters and %d ranges", parameters.count,
                vertex->map.ranges.count);
    for (int at = 0; at < parameters.count; at++)
        for (int earlier = 0; earlier < at; earlier++)
            if (parameters.at[earlier] == parameters.at[at])
                DAMAGED(reader, "the map has two parameters '%s'", parameters.at[at]);
}

static void read_nested(SdfgReader *reader, const json_t *attributes, Vertex *vertex) {
    const json_t *sdfg = member_object(reader, attributes, "sdfg");
    if (!sdfg && member_any(attributes, "ext_sdfg_path"))
        DAMAGED(reader, "nested SDFGs in other files (ext_sdfg_path) are not supported");
    if (!sdfg) DAMAGED(reader, "'sdfg' is missing");
    vertex->nested.mapping = member_assignments(reader, attributes, "symbol_mapping");
    vertex->nested.program = read_program(reader, sdfg, vertex);
}

static VertexKind vertex_kind(SdfgReader *reader, const char *type) {
    static const char *const types[] = {
        [VERTEX_ACCESS] = "AccessNode", [VERTEX_TASKLET] = "Tasklet",   [VERTEX_ENTRY] = "MapEntry",
        [VERTEX_EXIT] = "MapExit",      [VERTEX_NESTED] = "NestedSDFG", [VERTEX_LIBRARY] = "LibraryNode"};
    for (int kind = 0; kind < COUNT_OF(types); kind++)
        if (!strcmp(types[kind], type)) return (VertexKind)kind;
    if (!strcmp(type, "RTLTasklet")) return VERTEX_TASKLET;
    if (!strncmp(type, "Consume", strlen("Consume")))
        DAMAGED(reader, "consume scopes (%s) and their streams are not supported", type);
    DAMAGED(reader, "nodes of the type '%s' are not supported", type);
}

static void read_vertex(SdfgReader *reader, const json_t *json, const FlowBlock *state, Vertex *vertex) {
    vertex->pos = reader->pos = reader_place(reader, "state '%s', node %d", state->label, vertex->id);
    const char *type = member_required_text(reader, json, "type");
    const json_t *attributes = member_object(reader, json, "attributes");
    const int id = member_id(reader, json, "id");
    if (id >= 0 && id != vertex->id)
        DAMAGED(reader, "its 'id' is %d, which is not its place in the list", id);
    vertex->kind = vertex_kind(reader, type);
    if (vertex->kind != VERTEX_ACCESS && member_any(attributes, "instrument"))
        vertex->timer = read_timer(reader, attributes, vertex->kind == VERTEX_ENTRY ? "Map" : type,
                                   member_text(reader, attributes, "label", ""));
    switch (vertex->kind) {
    case VERTEX_ACCESS: read_access(reader, attributes, vertex); break;
    case VERTEX_TASKLET: read_tasklet(reader, attributes, vertex); break;
    case VERTEX_ENTRY: read_map(reader, attributes, vertex); break;
    case VERTEX_NESTED: read_nested(reader, attributes, vertex); break;
    case VERTEX_LIBRARY: vertex->library = read_library_node(reader, json, attributes); break;
    case VERTEX_EXIT: break;
    }
    if (vertex->kind == VERTEX_TASKLET || vertex->kind == VERTEX_NESTED)
        read_connectors(reader, attributes, vertex);
}

static void read_memlet(SdfgReader *reader, const json_t *json, Wire *wire) {
    const json_t *memlet = member_object(reader, member_object(reader, json, "attributes"), "data");
    if (!memlet) DAMAGED(reader, "one of its edges has no memlet");
    const json_t *attributes = member_object(reader, memlet, "attributes");
    const char *data = member_text(reader, attributes, "data", NULL);
    if (!data) return;
    wire->data = container_in_use(reader, data);
    wire->subset = read_subset(reader, member_object(reader, attributes, "subset"));
    wire->other_subset = read_subset(reader, member_object(reader, attributes, "other_subset"));
    wire->data_is_source = member_flag(reader, attributes, "is_data_src", true);
    wire->dynamic = member_flag(reader, attributes, "dynamic", false);
    wire->resolution = read_resolution(reader, attributes);
    if (member_any(attributes, "subset") && wire->subset.count != wire->data->shape.count)
        DAMAGED(reader, "'%s' has %d axes, but a memlet gives it %d", data, wire->data->shape.count,
                wire->subset.count);
}

static Vertex *vertex_at_end(SdfgReader *reader, const json_t *edge, const char *end,
                             const FlowBlock *state) {
    const int id = member_id(reader, edge, end);
    return id >= 0 && id < state->vertices.count ? &state->vertices.at[id] : NULL;
}

static void read_wire(SdfgReader *reader, const json_t *json, const FlowBlock *state, size_t number) {
    Wire *wire = NEW(reader->ctx, Wire);
    wire->from = vertex_at_end(reader, json, "src", state);
    if (wire->from) reader->pos = wire->from->pos;
    wire->to = vertex_at_end(reader, json, "dst", state);
    if (wire->to && (!wire->from || !is_code_vertex(wire->from))) reader->pos = wire->to->pos;
    if (!wire->from || !wire->to) {
        const char *end = wire->from ? "dst" : "src";
        if (!member_any(json, end)) DAMAGED(reader, "edge %zu lacks its '%s'", number, end);
        DAMAGED(reader, "edge %zu names node %d, which does not exist", number, member_id(reader, json, end));
    }
    wire->from_connector = member_text(reader, json, "src_connector", NULL);
    wire->to_connector = member_text(reader, json, "dst_connector", NULL);
    read_memlet(reader, json, wire);
    PUSH(reader->ctx, wire->from->out, wire);
    PUSH(reader->ctx, wire->to->in, wire);
}

/* The edges decide the scopes. The file also lists them, and a difference is a sign of damage. */
static void check_listed_scope(SdfgReader *reader, const json_t *json, const Vertex *vertex) {
    reader->pos = vertex->pos;
    const int entry = member_id(reader, json, "scope_entry");
    if (entry >= 0 && (!vertex->scope || vertex->scope->id != entry))
        DAMAGED(reader, "its 'scope_entry' is node %d, but its edges do not put it in that map", entry);
    const int exit = vertex->kind == VERTEX_ENTRY ? member_id(reader, json, "scope_exit") : -1;
    if (exit >= 0 && vertex->map.exit->id != exit)
        DAMAGED(reader, "its 'scope_exit' is node %d, but its edges lead to node %d", exit,
                vertex->map.exit->id);
}

/* Before any code is parsed, which would fail less clearly at what it does with them. */
static void refuse_unsupported_data(SdfgReader *reader, const json_t *nodes, const FlowBlock *state) {
    bool any = false;
    EACH (container, reader->program->containers) any |= (*container)->refusal != NULL;
    for (size_t id = 0; any && id < json_array_size(nodes); id++) {
        const json_t *data =
            json_object_get(json_object_get(json_array_get(nodes, id), "attributes"), "data");

        reader->pos = reader_place(reader, "state '%s', node %zu", state->label, id);

        if (json_is_string(data)) container_in_use(reader, intern(reader->ctx, json_string_value(data)));
    }
}

void read_state(SdfgReader *reader, const json_t *json, FlowBlock *state) {
    const json_t *nodes = member_list(reader, json, "nodes"), *edges = member_list(reader, json, "edges");
    if (!nodes || !edges) DAMAGED(reader, "'%s' is missing", nodes ? "edges" : "nodes");
    const int count = (int)json_array_size(nodes);
    state->timer = read_timer(reader, member_object(reader, json, "attributes"), "State", state->label);
    refuse_unsupported_data(reader, nodes, state);
    state->vertices.at = NEW_ARRAY(reader->ctx, Vertex, count);
    state->vertices.count = count;
    for (int id = 0; id < count; id++) {
        reader->pos = state->pos;
        state->vertices.at[id].id = id;
        read_vertex(reader, item_object(reader, nodes, (size_t)id, "node"), state, &state->vertices.at[id]);
    }
    for (size_t at = 0; at < json_array_size(edges); at++) {
        reader->pos = state->pos;
        read_wire(reader, item_object(reader, edges, at, "edge"), state, at);
    }
    order_state(reader, state);
    EACH (vertex, state->vertices)
        check_listed_scope(reader, json_array_get(nodes, (size_t)vertex->id), vertex);
    note_dataflow_uses(reader, state);
}
