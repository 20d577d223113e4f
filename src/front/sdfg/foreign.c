/* C++ tasklets. Their code is kept as it is, and sees its connectors and the symbols that it names. */
#include "front/sdfg/importer.h"
#include "ir/ir_text.h"

typedef struct {
    Site *site;
    Stmt *stmt;
    Block after; /* stores the outputs that went to a scalar first */
} Foreign;

static bool is_bound(const Foreign *foreign, const char *name) {
    EACH (bound, foreign->stmt->foreign.names)
        if (bound->name == name) return true;
    return false;
}

static void bind_name(Foreign *foreign, ForeignName name) {
    if (!is_ir_name(name.name)) REFUSE(foreign->site, "'%s' is not a name that C++ code can use", name.name);
    if (foreign_name_writes(&name) && name.address.tensor->role == ROLE_INPUT)
        name.address.tensor->inout = true;
    PUSH(foreign->site->ctx, foreign->stmt->foreign.names, name);
}

static void bind_value(Foreign *foreign, const char *name, Typed value, DType type) {
    bind_name(foreign, (ForeignName){.name = name,
                                     .kind = BIND_VALUE,
                                     .value = typed_expr(foreign->site->ctx, value, type)});
}

static void bind_address(Foreign *foreign, const Connector *connector, BindKind kind, View view) {
    if (connector->type != TYPE_AUTO && connector->type != view.tensor->type)
        REFUSE(foreign->site, "the connector '%s' reinterprets %s as %s, which is not supported",
               connector->name, dtype_name(view.tensor->type), dtype_name(connector->type));
    bind_name(foreign, (ForeignName){.name = connector->name,
                                     .kind = kind,
                                     .address = view_pointer(foreign->site->ctx, view)});
}

static void bind_input(Foreign *foreign, const Connector *connector, const Wire *wire) {
    const View view = connector_view(foreign->site, wire, true, TYPE_AUTO);
    if (connector->is_pointer || (connector->type == TYPE_AUTO && !view_is_single(view)))
        bind_address(foreign, connector, BIND_READ_POINTER, view);
    else
        bind_value(foreign, connector->name, typed(view_at(foreign->site->ctx, view, NULL)),
                   connector->type == TYPE_AUTO ? view.tensor->type : connector->type);
}

static bool is_pointer_output(const Connector *connector, const Wire *wire, View view) {
    if (connector->type != TYPE_AUTO || !wire->data) return connector->is_pointer;
    return !wire->data->is_scalar && (!view_is_single(view) || (wire->dynamic && !wire->resolution));
}

/* The code assigns to a scalar, which then goes to each edge. */
static void bind_staged_output(Foreign *foreign, const Connector *connector, Wires wires, View first) {
    Site *site = foreign->site, after = site_into(site, &foreign->after);
    const Expr *staged = site_scalar(site, connector->name,
                                     connector->type == TYPE_AUTO ? first.tensor->type : connector->type);
    const Op reducer = wires.at[0]->resolution ? reducer_of(wires.at[0]->resolution, staged->type) : OP_NONE;
    if (reducer != OP_NONE) /* in case the code assigns nothing */
        site_store(site, staged, OP_NONE,
                   typed(expr_const(site->ctx, staged->type, op_identity(reducer, staged->type))));
    bind_address(foreign, connector, BIND_ELEMENT, view_of_tensor(site->ctx, staged->tensor));
    EACH (wire, wires) {
        const View view = connector_view(site, *wire, false, staged->type);
        store_resolved(&after, view_at(site->ctx, view, NULL), (*wire)->resolution, typed(staged));
    }
}

static void bind_output(Foreign *foreign, const Vertex *vertex, const Connector *connector) {
    Site *site = foreign->site;
    Wires wires = {0};
    EACH (wire, vertex->out)
        if ((*wire)->from_connector == connector->name) PUSH(site->ctx, wires, *wire);
    if (!wires.count) REFUSE(site, "its connector '%s' has no edge", connector->name);
    const Wire *wire = wires.at[0];
    const View view = connector_view(site, wire, false, connector->type);
    const bool converts = connector->type != TYPE_AUTO && connector->type != view.tensor->type;
    if (!is_pointer_output(connector, wire, view)) {
        if (wires.count > 1 || wire->resolution || converts)
            bind_staged_output(foreign, connector, wires, view);
        else
            bind_address(foreign, connector, BIND_ELEMENT, view);
        return;
    }
    if (wires.count > 1) REFUSE(site, "the pointer '%s' has more than one edge", connector->name);
    site->importer->ordered_accesses += wire->resolution != NULL; /* the code resolves the conflict itself */
    bind_address(foreign, connector, BIND_POINTER, view);
}

static void bind_mentioned(Foreign *foreign, const char *name) {
    Site *site = foreign->site;
    const Container *constant = constant_named(site->frame->program, name);
    const Container *container = constant ? constant : container_named(site->frame->program, name);
    if (is_bound(foreign, name) || !name_is_known(site, name) ||
        (container && !constant && container->transient))
        return;
    if (container && !container->is_scalar) {
        if (constant)
            bind_address(foreign, &(Connector){name, TYPE_AUTO, true}, BIND_READ_POINTER,
                         constant_view(site, constant));
        return;
    }
    const Typed value = name_value(site, name);
    bind_value(foreign, name, value, value.type);
}

void import_cpp_tasklet(Site *site, const Vertex *vertex) {
    Foreign foreign = {site, stmt_new(site->ctx, STMT_FOREIGN, vertex->pos), {0}};
    foreign.stmt->foreign.code = vertex->tasklet.cpp;
    EACH (connector, vertex->outputs) bind_output(&foreign, vertex, connector);
    EACH (connector, vertex->inputs)
        EACH (wire, vertex->in)
            if ((*wire)->to_connector == connector->name && !is_bound(&foreign, connector->name))
                bind_input(&foreign, connector, *wire);
    const Names mentioned = cpp_identifiers(site->ctx, vertex->tasklet.cpp);
    EACH (name, mentioned) bind_mentioned(&foreign, *name);
    site_emit(site, foreign.stmt);
    block_append(site->ctx, site->out, foreign.after);
}
