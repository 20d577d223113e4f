/* Tasklets: their connectors become a routine's variables, or the names that C++ code sees. */
#include "front/sdfg/routine.h"

View connector_view(Site *site, const Wire *wire, bool input, DType type) {
    if (wire->data) return wire_view(site, wire, input, false);
    View *handed = table_get(&site->visit->handovers, wire->first);
    if (handed) return *handed;
    if (input || type == TYPE_AUTO)
        REFUSE(site, "nothing gives a type to its connector '%s'",
               input ? wire->to_connector : wire->from_connector);
    if (wire->last->to != wire->to && wire->to->kind == VERTEX_EXIT)
        REFUSE(site, "its connector '%s' leaves a map without a container", wire->from_connector);
    handed = RECORD(site->ctx, &site->visit->handovers, wire->first, View);
    *handed = view_of_tensor(site->ctx, site_temporary(site, wire->from_connector, type, NULL, 0));
    return *handed;
}

static bool is_subscripted(const Ast *ast, const char *name) {
    if (ast->kind == AST_SUBSCRIPT && ast->name == name) return true;
    EACH (arg, ast->args)
        if (is_subscripted(*arg, name)) return true;
    return false;
}

/* Whether each run of the statement assigns the variable. */
static bool always_assigns(const Ast *ast, const char *name) {
    if (ast->kind == AST_ASSIGN) return ast_assigns(ast, name);
    if (ast->kind == AST_IF)
        return always_assigns(ast->args.at[1], name) && always_assigns(ast->args.at[2], name);
    if (ast->kind != AST_SUITE) return false;
    EACH (statement, ast->args)
        if (always_assigns(*statement, name)) return true;
    return false;
}

static void open_output(Site *site, const Vertex *vertex, const Connector *connector) {
    const Ast *code = vertex->tasklet.python;
    Variable *variable = routine_add(site, connector->name);
    const bool subscripted = is_subscripted(code, connector->name),
               always = always_assigns(code, connector->name);
    const bool only_statement = code->args.count == 1 && code->args.at[0]->kind == AST_ASSIGN;
    bool handed_over = false;
    variable->is_output = true;
    variable->type = connector->type;
    EACH (each, vertex->out) {
        const Wire *wire = *each;
        if (wire->from_connector != connector->name) continue;
        handed_over |= !wire->data;
        if (!wire->data) continue;
        const View view = connector_view(site, wire, false, TYPE_AUTO);
        PUSH(site->ctx, variable->outlets, (Outlet){view, wire->resolution});
        if (variable->type == TYPE_AUTO) variable->type = view.tensor->type;
        variable->is_array |= subscripted || !view_is_single(view);
        /* With a dynamic memlet, each assignment resolves its own conflict. */
        variable->immediate |=
            variable->is_array || !always || (wire->dynamic && wire->resolution && !only_statement);
    }
    if (handed_over) variable->immediate = false;
    if (!variable->immediate) return;
    EACH (outlet, variable->outlets) PUSH(site->ctx, site->routine->changing, outlet->view.tensor);
}

static void open_input(Site *site, const Vertex *vertex, const Wire *wire) {
    const Connector *connector = vertex->inputs.at;
    while (connector->name != wire->to_connector) connector++;
    const View view = connector_view(site, wire, true, TYPE_AUTO);
    const bool is_array = !view_is_single(view) || is_subscripted(vertex->tasklet.python, connector->name);
    if (routine_knows(site, connector->name)) {
        /* An input of an output's name is that output's first value. */
        if (!routine_variable(site, connector->name)->immediate && !is_array)
            routine_define(site, connector->name, typed(view_at(site->ctx, view, NULL)));
    } else if (is_array) {
        routine_define_array(site, connector->name, view);
    } else {
        const Typed value = typed(view_at(site->ctx, view, NULL));
        routine_define(
            site, connector->name,
            typed_as(site->ctx, value, connector->type == TYPE_AUTO ? value.type : connector->type));
    }
}

/* Whether a store to one of the outputs before this edge's could change the value. */
static bool is_overwritten(const Site *site, const Expr *value) {
    EACH (variable, site->routine->variables)
        EACH (outlet, variable->outlets)
            if (variable->is_output && expr_reads(value, outlet->view.tensor)) return true;
    return false;
}

static void close_outputs(Site *site, const Vertex *vertex) {
    Typed *values = NEW_ARRAY(site->ctx, Typed, vertex->out.count);
    for (int at = 0; at < vertex->out.count; at++) {
        const char *name = vertex->out.at[at]->from_connector;
        if (!name || routine_variable(site, name)->immediate) continue;
        values[at] = routine_value(site, name);
        if (at && is_overwritten(site, values[at].expr)) values[at] = site_hold(site, name, values[at]);
    }
    for (int at = 0; at < vertex->out.count; at++) {
        const Wire *wire = vertex->out.at[at];
        if (!values[at].expr) continue;
        const Variable *variable = routine_variable(site, wire->from_connector);
        int outlet = 0;
        for (int earlier = 0; earlier < at; earlier++)
            outlet += vertex->out.at[earlier]->from_connector == wire->from_connector &&
                      vertex->out.at[earlier]->data;
        const View view = wire->data ? variable->outlets.at[outlet].view
                                     : connector_view(site, wire, false, values[at].type);
        store_resolved(site, view_at(site->ctx, view, NULL), wire->resolution, values[at]);
    }
}

void import_python_tasklet(Site *site, const Vertex *vertex) {
    Site inner = routine_open(site);
    EACH (connector, vertex->outputs) open_output(&inner, vertex, connector);
    EACH (wire, vertex->in)
        if ((*wire)->to_connector) open_input(&inner, vertex, *wire);
    routine_run(&inner, vertex->tasklet.python);
    close_outputs(&inner, vertex);
}
