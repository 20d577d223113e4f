/* Types, data descriptors, symbols, constants and subsets. */
#include <string.h>

#include "front/sdfg/reader.h"

enum { MAX_CONSTANT_ELEMENTS = 1 << 16 };

const char *read_element_type(SdfgReader *reader, const json_t *json, DType *type) {
    *type = TYPE_I32;
    if (!json) return NULL;
    const char *name =
        json_is_object(json) ? member_required_text(reader, json, "type") : json_string_value(json);
    if (!name) DAMAGED(reader, "a type must be a string or an object");
    if (!strcmp(name, "callback")) return "a callback";
    if (!strcmp(name, "struct")) return "a structure";
    if (!strcmp(name, "pyobject") || !strcmp(member_text(reader, json, "ctype", ""), "pyobject"))
        return "a Python object for a callback";
    if (json_is_object(json)) return format(reader->ctx, "of a %s type", name);
    /* As descriptors' types, these two are Python's. */
    if (!strcmp(name, "int")) name = "int64";
    if (!strcmp(name, "float")) name = "float64";
    return dace_type_named(name, type) ? NULL : format(reader->ctx, "of the type %s", name);
}

static Storage read_storage(SdfgReader *reader, const json_t *attributes) {
    static const struct {
        const char *name;
        Storage storage;
    } kinds[] = {{"Default", STORAGE_ANY},
                 {"Register", STORAGE_REGISTER},
                 {"CPU_Heap", STORAGE_HEAP},
                 {"CPU_Pinned", STORAGE_PINNED},
                 {"CPU_ThreadLocal", STORAGE_THREAD},
                 {"GPU_Global", STORAGE_GPU_GLOBAL},
                 {"GPU_Shared", STORAGE_GPU_SHARED},
                 {"SVE_Register", STORAGE_REGISTER}};
    const char *name = member_choice(reader, attributes, "storage");
    for (int at = 0; at < COUNT_OF(kinds); at++)
        if (!strcmp(kinds[at].name, name)) return kinds[at].storage;
    DAMAGED(reader, "the storage '%s' is not supported", name);
}

static Lifetime read_lifetime(SdfgReader *reader, const json_t *attributes) {
    static const struct {
        const char *name;
        Lifetime lifetime;
    } kinds[] = {{"Default", LIVES_IN_SCOPE}, {"Scope", LIVES_IN_SCOPE}, {"State", LIVES_IN_STATE},
                 {"SDFG", LIVES_IN_SDFG},     {"Global", LIVES_KEPT},    {"Persistent", LIVES_KEPT},
                 {"External", LIVES_EXTERNAL}};
    const char *name = member_choice(reader, attributes, "lifetime");
    for (int at = 0; at < COUNT_OF(kinds); at++)
        if (!strcmp(kinds[at].name, name)) return kinds[at].lifetime;
    DAMAGED(reader, "there is no lifetime '%s'", name);
}

static Asts read_expressions(SdfgReader *reader, const json_t *attributes, const char *key) {
    const json_t *list = member_list(reader, attributes, key);
    Asts asts = {0};
    for (size_t at = 0; at < json_array_size(list); at++)
        PUSH(reader->ctx, asts, read_expression(reader, json_array_get(list, at), key));
    return asts;
}

static void read_layout(SdfgReader *reader, const json_t *attributes, Container *container) {
    if (!container->is_scalar) {
        container->shape = read_expressions(reader, attributes, "shape");
        container->strides = read_expressions(reader, attributes, "strides");
        container->offset = read_expressions(reader, attributes, "offset");
        container->total_size = member_expression(reader, attributes, "total_size");
        container->start_offset = member_expression(reader, attributes, "start_offset");
        if (container->start_offset && ast_is_integer(container->start_offset, 0))
            container->start_offset = NULL;
    } else {
        PUSH(reader->ctx, container->shape, ast_integer(reader->ctx, 1));
    }
    const int rank = container->shape.count;
    if (rank < 1 || rank > MAX_SDFG_RANK)
        DAMAGED(reader, "an array must have from 1 to %d axes, but this one has %d", MAX_SDFG_RANK, rank);
    if (container->strides.count && container->strides.count != rank)
        DAMAGED(reader, "the shape has %d axes, but there are %d strides", rank, container->strides.count);
    if (container->offset.count && container->offset.count != rank)
        DAMAGED(reader, "the shape has %d axes, but there are %d offsets", rank, container->offset.count);
}

/* Each size that DaCe leaves undefined is a symbol of its own, which only sizes the argument. */
static void name_undefined_sizes(SdfgReader *reader, Container *argument) {
    for (int axis = 0; axis < argument->shape.count; axis++) {
        const Ast *size = argument->shape.at[axis];
        if (size->kind != AST_NAME || strcmp(size->name, "?") != 0) continue;
        Ast *named = NEW(reader->ctx, Ast);
        *named = (Ast){.kind = AST_NAME,
                       .type = TYPE_I64,
                       .name = intern(reader->ctx, format(reader->ctx, "%s_size_%d", argument->name, axis))};
        argument->shape.at[axis] = named;
    }
}

static Container *read_container(SdfgReader *reader, const char *name, const json_t *json) {
    Container *container = NEW(reader->ctx, Container);
    container->name = intern(reader->ctx, name);
    container->pos = reader->pos = reader_place(reader, "container '%s'", name);
    const char *kind = member_required_text(reader, json, "type");
    const json_t *attributes = member_object(reader, json, "attributes");
    container->transient = member_flag(reader, attributes, "transient", false);
    container->is_scalar = !strcmp(kind, "Scalar");
    container->is_view = !strcmp(kind, "ArrayView") || !strcmp(kind, "View");
    if (!container->is_scalar && !container->is_view && strcmp(kind, "Array") != 0)
        container->refusal = !strcmp(kind, "Stream")     ? "a stream (Stream)"
                             : strstr(kind, "Reference") ? format(reader->ctx, "a reference (%s)", kind)
                             : strstr(kind, "Structure") ? format(reader->ctx, "a structure (%s)", kind)
                                                         : format(reader->ctx, "a %s", kind);
    else
        container->refusal = read_element_type(reader, member_any(attributes, "dtype"), &container->type);
    if (container->refusal) return container;
    container->is_view &= container->transient; /* an argument is given its memory */
    read_layout(reader, attributes, container);
    const bool is_argument = !container->transient && !reader->program->outer;
    if (is_argument) name_undefined_sizes(reader, container);
    if (is_argument && member_flag(reader, attributes, "may_alias", false))
        warn(reader->ctx, reader->pos,
             "'%s' is marked may_alias, but an array that is written must not overlap another",
             container->name);
    container->storage = read_storage(reader, attributes);
    container->lifetime = read_lifetime(reader, attributes);
    return container;
}

static void read_elements(SdfgReader *reader, const json_t *json, Container *constant) {
    if (json_is_object(json)) json = json_object_get(json, "data");
    if (json_is_array(json)) {
        for (size_t at = 0; at < json_array_size(json); at++)
            read_elements(reader, json_array_get(json, at), constant);
        return;
    }
    if (constant->elements.count == MAX_CONSTANT_ELEMENTS)
        DAMAGED(reader, "a constant may have at most %d elements", MAX_CONSTANT_ELEMENTS);
    const Ast *element = read_expression(reader, json, constant->name);
    if (element->kind != AST_NUMBER) DAMAGED(reader, "a constant must hold numbers");
    PUSH(reader->ctx, constant->elements, element);
}

/* A constant may have a descriptor among the arrays too, for its access nodes. */
static void read_constant(SdfgReader *reader, const char *name, const json_t *pair) {
    Program *program = reader->program;
    Container *constant = read_container(reader, name, json_array_get(pair, 0));
    constant->is_constant = constant->transient = true;
    if (!constant->refusal) read_elements(reader, json_array_get(pair, 1), constant);
    if (!constant->refusal && constant->is_scalar && constant->elements.count != 1)
        DAMAGED(reader, "a scalar constant must have one value");
    table_put(reader->ctx, &program->constant_names, constant->name, constant);
    Container *twin = container_named(program, constant->name);
    if (twin && twin->transient) *twin = *constant;
}

Symbol *declare_symbol(SdfgReader *reader, const char *name) {
    Program *program = reader->program;
    Symbol *symbol = RECORD(reader->ctx, &program->symbol_names, name, Symbol);
    if (!symbol->name) PUSH(reader->ctx, program->symbols, symbol);
    symbol->name = name;
    return symbol;
}

void read_declarations(SdfgReader *reader, const json_t *attributes) {
    Program *program = reader->program;
    json_t *arrays = member_object(reader, attributes, "_arrays"), *value = NULL;
    json_t *symbols = member_object(reader, attributes, "symbols");
    json_t *constants = member_object(reader, attributes, "constants_prop");
    const char *name = NULL;
    json_object_foreach(symbols, name, value) {
        Symbol *symbol = declare_symbol(reader, intern(reader->ctx, name));
        symbol->declared = !json_is_null(value);
        if (symbol->declared) symbol->refusal = read_element_type(reader, value, &symbol->type);
    }
    json_object_foreach(arrays, name, value) {
        Container *container = read_container(reader, name, value);
        PUSH(reader->ctx, program->containers, container);
        table_put(reader->ctx, &program->container_names, container->name, container);
    }
    json_object_foreach(constants, name, value) read_constant(reader, name, value);
}

static Range read_range(SdfgReader *reader, const json_t *json) {
    const json_t *begin = member_any(json, "start"), *end = member_any(json, "end");
    if (!begin || !end) DAMAGED(reader, "a range needs a start and an end");
    /* Outside a map, where they are never evaluated, both may be None. */
    Range range = {read_expression(reader, begin, "start"), read_expression(reader, end, "end"),
                   member_expression(reader, json, "step"), member_expression(reader, json, "tile")};
    if (!range.step) range.step = ast_integer(reader->ctx, 1);
    if (ast_is_integer(range.step, 0)) DAMAGED(reader, "the step of a range cannot be 0");
    if (range.tile && ast_is_integer(range.tile, 1)) range.tile = NULL;
    return range;
}

Subset read_subset(SdfgReader *reader, const json_t *json) {
    Subset subset = {0};
    if (!json) return subset;
    const char *kind = member_required_text(reader, json, "type");
    if (!strcmp(kind, "Indices")) {
        const Asts indices = read_expressions(reader, json, "indices");
        EACH (index, indices)
            PUSH(reader->ctx, subset, (Range){*index, *index, ast_integer(reader->ctx, 1), NULL});
    } else if (!strcmp(kind, "Range")) {
        const json_t *ranges = member_list(reader, json, "ranges");
        for (size_t at = 0; at < json_array_size(ranges); at++)
            PUSH(reader->ctx, subset, read_range(reader, item_object(reader, ranges, at, "range")));
    } else {
        DAMAGED(reader, "subsets of the kind '%s' are not supported", kind);
    }
    if (subset.count > MAX_SDFG_RANK)
        DAMAGED(reader, "a subset may have at most %d ranges, but this one has %d", MAX_SDFG_RANK,
                subset.count);
    return subset;
}

const Ast *read_resolution(SdfgReader *reader, const json_t *attributes) {
    const Ast *lambda = member_expression(reader, attributes, "wcr");
    if (lambda && (lambda->kind != AST_LAMBDA || lambda->args.count != 3))
        DAMAGED(reader, "'wcr' must be a lambda with two parameters");
    return lambda;
}

Container *constant_named(const Program *program, const char *name) {
    Container *constant = table_get(&program->constant_names, name);
    if (constant || !program->outer || container_named(program, name)) return constant;
    const Symbol *symbol = symbol_named(program, name);
    if ((symbol && symbol->assigned) || assigned_value(program->vertex->nested.mapping, name)) return NULL;
    return constant_named(program->outer, name);
}

const Ast *assigned_value(Assignments assignments, const char *name) {
    EACH (assignment, assignments)
        if (assignment->name == name) return assignment->value;
    return NULL;
}

void container_visit_names(const Container *container, void (*visit)(const Ast *, void *), void *data) {
    EACH (extent, container->shape) ast_visit_names(*extent, visit, data);
    EACH (stride, container->strides) ast_visit_names(*stride, visit, data);
    EACH (offset, container->offset) ast_visit_names(*offset, visit, data);
}
