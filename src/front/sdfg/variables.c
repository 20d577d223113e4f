/* Reading and assigning the variables of a routine. */
#include "front/sdfg/routine.h"

Site routine_open(const Site *site) {
    Site inner = *site;
    inner.routine = NEW(site->ctx, Routine);
    if (site->routine)
        EACH (tensor, site->routine->changing) PUSH(site->ctx, inner.routine->changing, *tensor);
    inner.loop_end = inner.loop_next = NULL;
    inner.literal_type = TYPE_F64;
    return inner;
}

Variable *routine_variable(const Site *site, const char *name) {
    if (!site->routine) return NULL;
    EACH (variable, site->routine->variables)
        if (variable->name == name) return variable;
    return NULL;
}

Variable *routine_add(Site *site, const char *name) {
    Variable *variable = routine_variable(site, name);
    if (variable) return variable;
    PUSH(site->ctx, site->routine->variables, (Variable){.name = name, .type = TYPE_AUTO});
    return &LAST(site->routine->variables);
}

bool routine_knows(const Site *site, const char *name) {
    return routine_variable(site, name) != NULL;
}

Typed routine_settled(Site *site, const char *hint, Typed value) {
    EACH (tensor, site->routine->changing)
        if (value.expr->loads && expr_reads(value.expr, *tensor)) return site_hold(site, hint, value);
    return value;
}

void routine_define(Site *site, const char *name, Typed value) {
    value = routine_settled(site, name, value);
    Variable *variable = routine_add(site, name);
    variable->type = value.type;
    variable->value = value.expr;
}

void routine_define_array(Site *site, const char *name, View view) {
    Variable *variable = routine_add(site, name);
    variable->is_array = variable->immediate = true;
    variable->type = view.tensor->type;
    PUSH(site->ctx, variable->outlets, (Outlet){view, NULL});
}

Typed routine_value(Site *site, const char *name) {
    const Variable *variable = routine_variable(site, name);
    if (variable->memory) return typed(variable->memory);
    if (variable->value) return (Typed){variable->value, variable->type};
    if (!variable->outlets.count) REFUSE(site, "'%s' is read before it is assigned", name);
    if (!view_is_single(variable->outlets.at[0].view))
        REFUSE(site, "the connector '%s' has several elements, but is used as a number", name);
    return typed(view_at(site->ctx, variable->outlets.at[0].view, NULL));
}

Typed routine_element(Site *site, const Ast *subscript) {
    const Variable *variable = routine_variable(site, subscript->name);
    if (variable->outlets.count && (variable->is_array || !variable->value))
        return typed(view_subscripted(site, variable->outlets.at[0].view, subscript));
    EACH (index, subscript->args)
        if (!ast_is_integer(*index, 0) && !variable->outlets.count)
            REFUSE(site, "'%s' is a number, and cannot be subscripted", subscript->name);
    return routine_value(site, subscript->name);
}

static void write_outlets(Site *site, const Variable *variable, const Ast *target, Typed value) {
    if (variable->outlets.count > 1) value = site_hold(site, variable->name, value);
    EACH (outlet, variable->outlets) {
        if (target->kind == AST_NAME && !view_is_single(outlet->view))
            REFUSE(site, "the connector '%s' has several elements, but is assigned a number", variable->name);
        const Expr *place = target->kind == AST_NAME ? view_at(site->ctx, outlet->view, NULL)
                                                     : view_subscripted(site, outlet->view, target);
        store_resolved(site, place, outlet->resolution, value);
    }
}

void routine_assign(Site *site, const Ast *target, Typed value) {
    if (target->kind != AST_NAME && target->kind != AST_SUBSCRIPT)
        REFUSE(site, "only a name or an element can be assigned");
    Variable *variable =
        target->kind == AST_NAME ? routine_add(site, target->name) : routine_variable(site, target->name);
    if (!variable || (target->kind == AST_SUBSCRIPT && !variable->is_output))
        REFUSE(site, "'%s' is not an output connector, so its elements cannot be assigned", target->name);
    if (variable->is_array && !variable->is_output)
        REFUSE(site, "the input '%s' cannot be assigned", target->name);
    if (variable->type != TYPE_AUTO) value = typed_as(site->ctx, value, variable->type);
    if (variable->immediate)
        write_outlets(site, variable, target, value);
    else if (variable->memory)
        site_store(site, variable->memory, OP_NONE, value);
    else
        routine_define(site, target->name, value);
}
