/* The statements of a routine: assignments, branches and loops. */
#include "front/sdfg/routine.h"

enum { MAX_MERGED_SIZE = 400 };

static void assign_each(Site *site, const Ast *targets, const Ast *ast) {
    const int count = targets->args.count;
    Typed *values = NEW_ARRAY(site->ctx, Typed, count);
    if (ast->kind == AST_CALL && count == 2)
        values[0] = call_value(site, ast, &values[1]);
    else if (ast->kind != AST_TUPLE || ast->args.count != count)
        REFUSE(site, "%d names need as many values", count);
    for (int at = 0; at < count; at++)
        values[at] =
            routine_settled(site, "item", values[at].expr ? values[at] : value_of(site, ast->args.at[at]));
    for (int at = 0; at < count; at++) routine_assign(site, targets->args.at[at], values[at]);
}

static void run_assignment(Site *site, const Ast *ast) {
    if (ast->args.count == 2 && ast->args.at[0]->kind == AST_TUPLE) {
        assign_each(site, ast->args.at[0], ast->args.at[1]);
        return;
    }
    Typed value = value_of(site, LAST(ast->args));
    if (ast->args.count > 2) value = routine_settled(site, "value", value);
    for (int at = 0; at < ast->args.count - 1; at++) routine_assign(site, ast->args.at[at], value);
}

static Variables copy_of(Context *ctx, Variables variables) {
    Variables copy = {0};
    EACH (variable, variables) PUSH(ctx, copy, *variable);
    return copy;
}

typedef struct {
    Block statements;
    Variables variables; /* at its end */
} Path;

static Path run_path(Site *site, const Ast *suite, Variables before) {
    Path path = {0};
    Site inner = site_into(site, &path.statements);
    site->routine->variables = copy_of(site->ctx, before);
    routine_run(&inner, suite);
    path.variables = site->routine->variables;
    return path;
}

static Typed value_after(const Path *path, const char *name) {
    EACH (variable, path->variables)
        if (variable->name == name)
            return (Typed){variable->memory ? variable->memory : variable->value, variable->type};
    return (Typed){0};
}

static void merge_variable(Site *site, const char *name, const Expr *condition, Path *paths, bool plain) {
    Typed values[] = {value_after(&paths[0], name), value_after(&paths[1], name)};
    Variable *variable = routine_add(site, name);
    if (variable->memory || (values[0].expr == variable->value && values[1].expr == variable->value)) return;
    for (int side = 0; side < 2; side++) /* where it is not assigned, any value will do */
        if (!values[side].expr) values[side] = typed(expr_number(site->ctx, values[!side].type, 0));
    Typed merged = typed_select(site, condition, values[0], values[1]);
    if (!plain || !is_harmless(site, values[0].expr) || !is_harmless(site, values[1].expr)) {
        merged = typed(site_scalar(site, name, merged.type));
        for (int side = 0; side < 2; side++) {
            Site inner = site_into(site, &paths[side].statements);
            site_store(&inner, merged.expr, OP_NONE, values[side]);
        }
    } else if (merged.expr->size > MAX_MERGED_SIZE) {
        merged = site_hold(site, name, merged);
    }
    variable->value = merged.expr;
    variable->type = merged.type;
}

static void run_if(Site *site, const Ast *ast) {
    const Expr *condition = typed_truth(site->ctx, value_of(site, ast->args.at[0]));
    const Variables before = site->routine->variables;
    Path paths[2];
    for (int side = 0; side < 2; side++) paths[side] = run_path(site, ast->args.at[1 + side], before);
    const bool plain = !paths[0].statements.count && !paths[1].statements.count;
    if (plain) condition = routine_settled(site, "holds", typed(condition)).expr;
    site->routine->variables = before;
    Table merged = {0};
    for (int side = 0; side < 2; side++)
        for (int at = 0; at < paths[side].variables.count; at++) {
            const Variable *after = &paths[side].variables.at[at];
            const bool unchanged = at < before.count && after->value == before.at[at].value &&
                                   after->memory == before.at[at].memory;
            if (!unchanged && table_add(site->ctx, &merged, after->name))
                merge_variable(site, after->name, condition, paths, plain);
        }
    site_if(site, condition, paths[0].statements, paths[1].statements);
}

/* Puts what the loop changes in memory. */
static void prepare_loop(Site *site, const Ast *body) {
    EACH (variable, site->routine->variables) {
        if (variable->memory || variable->immediate || !ast_assigns(body, variable->name)) continue;
        if (variable->type == TYPE_AUTO) continue;
        const Expr *memory = site_scalar(site, variable->name, variable->type);
        if (variable->value) site_store(site, memory, OP_NONE, (Typed){variable->value, variable->type});
        variable->memory = memory;
        PUSH(site->ctx, site->routine->changing, memory->tensor);
    }
}

/* What the body introduces ends with it, as in C++. */
static Block run_loop_body(Site *site, const Ast *suite, Landing *end, const char *counter, Typed count) {
    const Variables before = site->routine->variables;
    Block body = {0};
    Landing next = {0};
    Site inner = site_into(site, &body);
    inner.loop_end = end;
    inner.loop_next = &next;
    site->routine->variables = copy_of(site->ctx, before);
    if (counter)
        *routine_add(site, counter) = (Variable){.name = counter, .type = count.type, .value = count.expr};
    routine_run(&inner, suite);
    site_land(&inner, &next);
    site->routine->variables = before;
    return body;
}

static void run_while(Site *site, const Ast *ast) {
    Block test = {0};
    Landing end = {0};
    prepare_loop(site, ast->args.at[1]);
    Site testing = site_into(site, &test);
    const Expr *condition = typed_truth(site->ctx, value_of(&testing, ast->args.at[0]));
    site_while(site, test, condition, run_loop_body(site, ast->args.at[1], &end, NULL, (Typed){0}));
    site_land(site, &end);
}

static void run_for(Site *site, const Ast *ast) {
    Context *ctx = site->ctx;
    const Expr *bounds[3];
    for (int at = 0; at < COUNT_OF(bounds); at++) {
        bounds[at] = subscript_of(site, ast->args.at[at]);
        if (bounds[at]->loads) bounds[at] = site_hold(site, "bound", typed(bounds[at])).expr;
    }
    const Expr *step = bounds[2], *zero = expr_index(ctx, 0);
    if (step == zero) REFUSE(site, "the step of a range cannot be 0");
    const Expr *last = expr_add(
        ctx, bounds[1],
        expr_select(ctx, expr_binary(ctx, OP_LT, step, zero), expr_index(ctx, 1), expr_index(ctx, -1)));
    Axis axis = site_axis(site, ast->name, range_extent(ctx, bounds[0], last, step));
    Landing end = {0};
    prepare_loop(site, ast->args.at[3]);
    Site inner = *site;
    site_enclose(&inner, (Axes){&axis, 1, 1});
    const Typed count = {expr_add(ctx, bounds[0], expr_mul(ctx, step, axis.var)), TYPE_I32};
    const Block body = run_loop_body(&inner, ast->args.at[3], &end, ast->name, count);
    site_emit(site, stmt_loop(ctx, site->importer->pos, axis.var, zero, axis.extent, 1, body));
    site_land(site, &end);
}

static void run_statement(Site *site, const Ast *ast) {
    const bool breaks = ast->kind == AST_BREAK;
    switch (ast->kind) {
    case AST_ASSIGN: run_assignment(site, ast); break;
    case AST_IF: run_if(site, ast); break;
    case AST_WHILE: run_while(site, ast); break;
    case AST_FOR: run_for(site, ast); break;
    case AST_DECLARE:
        if (!routine_knows(site, ast->name)) routine_add(site, ast->name)->type = ast->type;
        break;
    case AST_BREAK:
    case AST_CONTINUE:
        if (!site->loop_end) REFUSE(site, "`%s` must be inside a loop", breaks ? "break" : "continue");
        site_jump(site, breaks ? site->loop_end : site->loop_next, breaks ? "done" : "next");
        break;
    default: value_of(site, ast); break; /* a call, which has no effect if it is known */
    }
}

void routine_run(Site *site, const Ast *suite) {
    site_descend(site);
    EACH (statement, suite->args) run_statement(site, *statement);
    site->importer->nesting--;
}

void routine_run_text(Site *site, const char *code) {
    Importer *importer = site->importer;
    const Ast *suite = table_get(&importer->formulas, code);
    if (!suite) {
        suite = ast_parse_suite(site->ctx, importer->pos, code);
        table_put(site->ctx, &importer->formulas, code, suite);
    }
    routine_run(site, suite);
}
