/* Appending statements at a site. */
#include <string.h>

#include "front/sdfg/importer.h"

enum { MAX_HINT = 48 };

const char *name_hint(Context *ctx, const char *name) {
    char hint[MAX_HINT + 1] = "";
    size_t length = 0;
    while (name[0] == '_' && name[1]) name++; /* DaCe's own names, which C reserves */
    if (!*name || (*name >= '0' && *name <= '9')) hint[length++] = 'v';
    for (; *name && length < MAX_HINT; name++) {
        const char c = *name;
        hint[length++] = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ? c : '_';
    }
    return intern_bytes(ctx, hint, length);
}

void site_emit(Site *site, Stmt *stmt) {
    PUSH(site->ctx, *site->out, stmt);
}

void site_store(Site *site, const Expr *place, Op reducer, Typed value) {
    if (place->tensor->role == ROLE_INPUT) place->tensor->inout = true;
    site_emit(site, stmt_store(site->ctx, site->importer->pos, place, reducer,
                               typed_expr(site->ctx, value, place->type)));
}

void site_if(Site *site, const Expr *condition, Block then, Block otherwise) {
    if (!then.count && !otherwise.count) return;
    if (!then.count) {
        site_if(site, expr_unary(site->ctx, OP_NOT, condition), otherwise, then);
        return;
    }
    Stmt *branch = stmt_branch(site->ctx, STMT_IF, site->importer->pos, condition, then);
    branch->branch.otherwise = otherwise;
    site_emit(site, branch);
}

void site_jump(Site *site, Landing *landing, const char *hint) {
    if (!landing->name) landing->name = function_fresh_name(site->importer->fn, name_hint(site->ctx, hint));
    site_emit(site, stmt_label(site->ctx, STMT_JUMP, site->importer->pos, landing->name));
}

void site_land(Site *site, const Landing *landing) {
    if (landing->name) site_emit(site, stmt_label(site->ctx, STMT_LABEL, site->importer->pos, landing->name));
}

void site_timed(Site *site, const char *timer, Block body) {
    if (!timer) {
        block_append(site->ctx, site->out, body);
        return;
    }
    Stmt *timed = stmt_new(site->ctx, STMT_TIMED, site->importer->pos);
    timed->timer = timer;
    timed->body = body;
    site_emit(site, timed);
}

void site_map(Site *site, Axes axes, Executor executor, Block body) {
    Context *ctx = site->ctx;
    const Pos pos = site->importer->pos;
    if (axes.count && body.count && executor != ON_ONE_THREAD) {
        Stmt *map = stmt_map(ctx, pos, axes, body);
        map->map.executor = executor;
        site_emit(site, map);
        return;
    }
    for (int at = axes.count - 1; at >= 0 && body.count; at--) {
        Stmt *loop = stmt_loop(ctx, pos, axes.at[at].var, expr_index(ctx, 0), axes.at[at].extent, 1, body);
        loop->loop.one_thread = true;
        body = block_of(ctx, loop);
    }
    block_append(ctx, site->out, body);
}

void site_while(Site *site, Block test, const Expr *condition, Block body) {
    Context *ctx = site->ctx;
    Landing done = {0};
    if (test.count) {
        Block leave = {0};
        Site testing = site_into(site, &test), leaving = site_into(site, &leave);
        site_jump(&leaving, &done, "done");
        site_if(&testing, condition, (Block){0}, leave);
        block_append(ctx, &test, body);
        body = test;
        condition = expr_number(ctx, TYPE_BOOL, 1);
    }
    site_emit(site, stmt_branch(ctx, STMT_WHILE, site->importer->pos, condition, body));
    site_land(site, &done);
}

void site_descend(Site *site) {
    if (++site->importer->nesting > 2 * MAX_SDFG_NESTING)
        REFUSE(site, "branches, loops and the axes of maps nest more than %d deep here",
               2 * MAX_SDFG_NESTING);
}

Axis site_axis(Site *site, const char *hint, const Expr *extent) {
    return (Axis){function_fresh_var(site->importer->fn, name_hint(site->ctx, hint), TYPE_INDEX, 1), extent};
}

void site_enclose(Site *site, Axes axes) {
    site->axes.capacity = site->axes.count; /* so that it parts from the list of the site that it came from */
    EACH (axis, axes) PUSH(site->ctx, site->axes, *axis);
}

static bool is_of_sizes(const Importer *importer, const Expr *expr) {
    if (expr->op == OP_VAR) return exprs_find(importer->module->sizes, expr) >= 0;
    for (int at = 0; at < expr->count; at++)
        if (!is_of_sizes(importer, expr->args[at])) return false;
    return !expr->loads;
}

Tensor *site_temporary(Site *site, const char *hint, DType type, const Expr *const *shape, int rank) {
    Importer *importer = site->importer;
    Tensor *tensor = tensor_new(importer->fn, name_hint(site->ctx, hint), ROLE_TEMPORARY, type, shape, rank,
                                importer->pos);
    bool created = site->in_map;
    for (int at = 0; at < rank; at++) {
        if (expr_integer_or(shape[at], 0) < 0) tensor->shape[at] = expr_index(site->ctx, 0);
        if (shape[at]->loads) tensor->shape[at] = site_hold(site, "extent", typed(shape[at])).expr;
        created |= !is_of_sizes(importer, shape[at]);
    }
    if (created) site_emit(site, stmt_create(site->ctx, tensor));
    return tensor;
}

const Expr *site_scalar(Site *site, const char *hint, DType type) {
    return expr_load(site->ctx, site_temporary(site, hint, type, NULL, 0), NULL, 0);
}

Typed site_hold(Site *site, const char *hint, Typed value) {
    Context *ctx = site->ctx;
    if (value.expr->op == OP_CONST || value.expr->op == OP_VAR) return value;
    const DType held = value.expr->type, type = held == TYPE_INDEX ? TYPE_I64 : held;
    const Expr *var = function_fresh_var(site->importer->fn, name_hint(ctx, hint), type, 1);
    site_emit(site, stmt_assign(ctx, STMT_LET, site->importer->pos, var, expr_cast(ctx, type, value.expr)));
    return (Typed){expr_cast(ctx, held, var), value.type};
}
