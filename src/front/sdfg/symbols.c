/* What names mean, and the symbols that edges and loops assign. */
#include <math.h>
#include <string.h>

#include "front/sdfg/routine.h"

void bind_local(Site *site, const char *name, Typed value) {
    Local *local = NEW(site->ctx, Local);
    *local = (Local){name, value, site->locals};
    site->locals = local;
}

static const Local *local_named(const Site *site, const char *name) {
    const Local *local = site->locals;
    while (local && local->name != name) local = local->outer;
    return local;
}

static const Ast *mapped_value(const Frame *frame, const char *name) {
    return frame->caller ? assigned_value(frame->program->vertex->nested.mapping, name) : NULL;
}

bool name_is_known(const Site *site, const char *name) {
    Frame *frame = site->frame;
    if (local_named(site, name) || table_get(&frame->symbols, name) || constant_named(frame->program, name))
        return true;
    const Container *container = container_named(frame->program, name);
    if (container) return table_get(&frame->containers, container) != NULL;
    const Ast *mapped = mapped_value(frame, name);
    if (!mapped || (!table_get(&frame->resolvable, name) && !names_are_known(frame->caller, mapped)))
        return false;
    table_add(site->ctx, &frame->resolvable, name);
    return true;
}

bool names_are_known(const Site *site, const Ast *ast) {
    if ((ast->kind == AST_NAME || ast->kind == AST_SUBSCRIPT) && !name_is_known(site, ast->name))
        return false;
    EACH (arg, ast->args)
        if (!names_are_known(site, *arg)) return false;
    return true;
}

/* Only when it is first needed, since a mapping that nothing uses may name what does not exist. */
static Typed map_symbol(Frame *frame, const char *name, const Ast *mapped) {
    Site *caller = frame->caller;
    const Symbol *symbol = symbol_named(frame->program, name);
    const bool declared = symbol && symbol->declared;
    const Pos pos = caller->importer->pos;
    caller->importer->pos = frame->program->vertex->pos;
    Typed value = declared && dtype_is_float(symbol->type) ? symbolic_real(caller, mapped)
                                                           : value_as_read(caller, mapped, AS_SYMBOLIC);
    if (declared && value.expr->type == TYPE_INDEX && dtype_is_integer(symbol->type))
        value.type = symbol->type;
    else if (declared)
        value = typed_as(caller->ctx, value, symbol->type);
    if (value.expr->loads) value = site_hold(caller, name, value);
    caller->importer->pos = pos;
    return value;
}

static SymbolBinding *symbol_binding(Site *site, const char *name) {
    Frame *frame = site->frame;
    SymbolBinding *binding = table_get(&frame->symbols, name);
    const Ast *mapped = binding ? NULL : mapped_value(frame, name);
    if (!mapped) return binding;
    const Typed value = map_symbol(frame, name, mapped);
    binding = RECORD(site->ctx, &frame->symbols, name, SymbolBinding);
    binding->value = value;
    return binding;
}

static Typed symbol_value(Site *site, const char *name, const SymbolBinding *binding) {
    Context *ctx = site->ctx;
    const bool symbolic = site->reading >= AS_SYMBOLIC;
    if (!binding->tensor) {
        const Typed value = binding->value;
        const bool counts = symbolic || value.type == TYPE_I32 || value.type == TYPE_I64;
        return counts ? value : typed(typed_expr(ctx, value, value.type));
    }
    const Typed load = typed(expr_load(ctx, binding->tensor, NULL, 0));
    const bool counts = load.type == TYPE_I64 || (symbolic && dtype_is_integer(load.type)) ||
                        (load.type == TYPE_I32 && site->reading == AS_SUBSCRIPT);
    if (!site->visit || !counts) return load;
    const Expr *read = table_get(&site->visit->symbols, name);
    if (!read) {
        Site start = site_into(site, &site->visit->reads);
        read = expr_cast(ctx, TYPE_INDEX, site_hold(&start, name, typed_as(ctx, load, TYPE_I64)).expr);
        table_put(ctx, &site->visit->symbols, name, read);
    }
    return (Typed){read, load.type};
}

static Typed container_value(Site *site, const Container *container) {
    if (container->refusal)
        REFUSE(site, "'%s' is %s, which is not supported", container->name, container->refusal);
    if (container->is_constant && container->is_scalar) {
        const Typed value =
            typed_as(site->ctx, value_as_read(site, container->elements.at[0], AS_CODE), container->type);
        const bool counts =
            value.type == TYPE_I32 || (value.type == TYPE_I64 && value.expr->value.integer != INT64_MIN);
        return (Typed){counts ? expr_cast(site->ctx, TYPE_INDEX, value.expr) : value.expr, value.type};
    }
    const View view = container_view(site, container);
    if (!view_is_single(view)) REFUSE(site, "the array '%s' is used as a number", container->name);
    return typed(view_at(site->ctx, view, NULL));
}

static Typed builtin_constant(Site *site, const char *name) {
    static const struct {
        const char *name;
        double value;
    } constants[] = {{"pi", M_PI},     {"M_PI", M_PI},         {"E", M_E},   {"M_E", M_E}, {"inf", INFINITY},
                     {"oo", INFINITY}, {"INFINITY", INFINITY}, {"nan", NAN}, {"NAN", NAN}};
    for (int at = 0; at < COUNT_OF(constants); at++)
        if (!strcmp(constants[at].name, name))
            return typed(expr_number(site->ctx, site->literal_type, constants[at].value));
    if (!strcmp(name, "true") || !strcmp(name, "false"))
        return typed(expr_number(site->ctx, TYPE_BOOL, name[0] == 't'));
    if (!strcmp(name, "I")) REFUSE(site, "there is no symbol 'I', and complex numbers are not supported");
    REFUSE(site, "there is no symbol, connector or container '%s' here", name);
}

Typed name_value(Site *site, const char *name) {
    if (routine_knows(site, name)) return routine_value(site, name);
    if (site->routine && site->routine->is_formula) return builtin_constant(site, name);
    const Local *local = local_named(site, name);
    if (local) return local->value;
    const Container *container = constant_named(site->frame->program, name);
    if (!container) container = container_named(site->frame->program, name);
    if (container) return container_value(site, container);
    const SymbolBinding *binding = symbol_binding(site, name);
    if (binding) return symbol_value(site, name, binding);
    const Symbol *symbol = symbol_named(site->frame->program, name);
    if (symbol && symbol->refusal) REFUSE(site, "'%s' is %s, which is not supported", name, symbol->refusal);
    if (symbol) REFUSE(site, "the symbol '%s' has no value here", name);
    return builtin_constant(site, name);
}

static const Expr *symbol_place(Site *site, const char *name, DType type) {
    Frame *frame = site->frame;
    Site start = site_into(site, &frame->declarations);
    const Expr *place = site_scalar(&start, name, type);
    RECORD(site->ctx, &frame->symbols, name, SymbolBinding)->tensor = place->tensor;
    return place;
}

void start_assigned_symbols(Site *site) {
    Site between = *site;
    between.visit = NULL;
    EACH (each, site->frame->program->symbols) {
        const Symbol *symbol = *each;
        if (!symbol->assigned) continue;
        if (symbol->refusal)
            REFUSE(site, "'%s' is %s, which is not supported", symbol->name, symbol->refusal);
        const bool given = name_is_known(site, symbol->name);
        const Typed first = given ? name_value(&between, symbol->name) : (Typed){0};
        if (!given && !symbol->declared) continue;
        const Expr *place = symbol_place(site, symbol->name, symbol->declared ? symbol->type : first.type);
        Site start = site_into(site, &site->frame->declarations);
        if (given) site_store(&start, place, OP_NONE, first);
    }
}

/* DaCe infers 64 bits for an integer literal, though its C++ then spells it as an int. */
static bool has_integer_literal(const Ast *ast) {
    if (ast->kind == AST_CAST || ast->kind == AST_SUBSCRIPT) return false;
    EACH (arg, ast->args)
        if (has_integer_literal(*arg)) return true;
    return ast->kind == AST_NUMBER && dtype_is_integer(ast->type);
}

static const Expr *assigned_place(Site *site, const Assignment *assignment, DType type) {
    const Container *container = container_named(site->frame->program, assignment->name);
    if (container && container->is_constant)
        REFUSE(site, "the constant '%s' cannot be assigned", container->name);
    if (container) return container_value(site, container).expr;
    const SymbolBinding *binding = table_get(&site->frame->symbols, assignment->name);
    if (binding && binding->tensor) return expr_load(site->ctx, binding->tensor, NULL, 0);
    const bool widens = dtype_is_integer(type) && type != TYPE_U64 && has_integer_literal(assignment->value);
    return symbol_place(site, assignment->name, widens ? TYPE_I64 : type);
}

static bool shares_name(const Ast *ast, const Ast *other) {
    if (ast->kind == AST_NAME) return ast_mentions(other, ast->name);
    EACH (arg, ast->args)
        if (shares_name(*arg, other)) return true;
    return false;
}

/* DaCe turns `k < N and a[k] > 0` into `t = a[k]` and then `k < N and t > 0`, so it reads past the array and
 * drops the value. */
static bool reads_ahead_of_guard(const Site *site, const Assignment *assignment) {
    const Symbol *symbol = symbol_named(site->frame->program, assignment->name);
    if (!symbol || assignment->value->kind != AST_SUBSCRIPT) return false;
    EACH (guard, symbol->guards)
        if (shares_name(assignment->value, *guard)) return true;
    return false;
}

static void store_if_in_range(Site *site, const Expr *place, const Expr *load) {
    Context *ctx = site->ctx;
    const Tensor *tensor = load->tensor;
    const Expr *zero = expr_index(ctx, 0), *inside = expr_number(ctx, TYPE_BOOL, 1);
    for (int at = 0; at < load->count; at++) {
        const Expr *extent = load->count == tensor->rank ? tensor->shape[at] : tensor_elements(ctx, tensor);
        inside = expr_binary(ctx, OP_AND, inside, expr_binary(ctx, OP_LE, zero, load->args[at]));
        inside = expr_binary(ctx, OP_AND, inside, expr_binary(ctx, OP_LT, load->args[at], extent));
    }
    Block then = {0}, otherwise = {0};
    Site reading = site_into(site, &then), skipping = site_into(site, &otherwise);
    site_store(&reading, place, OP_NONE, typed(load));
    site_store(&skipping, place, OP_NONE, typed(zero));
    site_if(site, inside, then, otherwise);
}

void assign_symbols(Site *site, Assignments assignments) {
    EACH (assignment, assignments) {
        const Typed value = value_of(site, assignment->value);
        const Expr *place = assigned_place(site, assignment, value.type);
        if (value.expr->op == OP_LOAD && reads_ahead_of_guard(site, assignment) &&
            !is_harmless(site, value.expr))
            store_if_in_range(site, place, value.expr);
        else
            site_store(site, place, OP_NONE, value);
    }
}
