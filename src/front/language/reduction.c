/* Reducers. Each becomes a node of its own, over its indices and the outer ones that it uses. */
#include <string.h>

#include "front/language/elaborator.h"

typedef enum { GIVES_VALUE, GIVES_MEAN, GIVES_TRUTH, GIVES_POSITION } Gives;

typedef struct {
    const char *name;
    Op op;
    Gives gives;
} Reducer;

static const Reducer reducers[] = {
    {"sum", OP_ADD, GIVES_VALUE}, {"mean", OP_ADD, GIVES_MEAN},       {"prod", OP_MUL, GIVES_VALUE},
    {"max", OP_MAX, GIVES_VALUE}, {"min", OP_MIN, GIVES_VALUE},       {"any", OP_MAX, GIVES_TRUTH},
    {"all", OP_MIN, GIVES_TRUTH}, {"argmax", OP_MAX, GIVES_POSITION}, {"argmin", OP_MIN, GIVES_POSITION},
};

/* A reduction whose axes are open. */
typedef struct {
    const Ast *ast;
    int first;
    Value counts; /* whether an iteration is within the ranges */
} Reduction;

static const Reducer *reducer_named(const char *name) {
    for (int at = 0; at < COUNT_OF(reducers); at++)
        if (!strcmp(reducers[at].name, name)) return &reducers[at];
    return NULL;
}

bool is_reducer(const char *name) {
    return reducer_named(name);
}

static _Noreturn void reject_reducer(Elaborator *el, const Ast *ast) {
    Text names = {.ctx = el->ctx};
    for (int at = 0; at < COUNT_OF(reducers); at++)
        text_printf(&names, "%s%s", at ? ", " : "", reducers[at].name);
    reject(el, ast->pos, "unknown reducer '%s'; the reducers are %s", ast->name, text_string(&names));
}

static Value identity(Elaborator *el, Op op, DType type) {
    return (Value){.expr = expr_const(el->ctx, type, op_identity(op, type))};
}

static Value combine(Elaborator *el, const Reduction *reduction, const char *hint, Op op, Value element) {
    element =
        apply_select(el, reduction->ast, reduction->counts, element, identity(el, op, element.expr->type));
    return reduce_axes(el, hint, op, element, reduction->first);
}

static Value iteration_count(Elaborator *el, const Reduction *reduction) {
    if (!expr_is_const(reduction->counts.expr))
        return combine(el, reduction, part_name(el, "count"), OP_ADD, value_settle(el, weak_integer(el, 1)));
    Value count = weak_integer(el, reduction->counts.expr->value.integer);
    for (int at = reduction->first; at < el->open.count; at++)
        count = apply_binary(el, reduction->ast, OP_MUL, count, weak_value(el->open.at[at].extent));
    return count;
}

/* The least index at which the element is the extreme. If there is a NaN, the extreme is NaN. */
static Value position_of(Elaborator *el, const Reduction *reduction, Value element, Value extreme) {
    const Ast *site = reduction->ast;
    const Value nowhere = identity(el, OP_MIN, TYPE_I64),
                index = value_settle(el, LAST(el->frame->indices).value);
    Value found = apply_binary(el, site, OP_EQ, element, extreme);
    if (dtype_is_float(element.expr->type))
        found = apply_binary(el, site, OP_OR, found, apply_binary(el, site, OP_NE, element, element));
    const Value position = combine(el, reduction, part_name(el, site->name), OP_MIN,
                                   apply_select(el, site, found, index, nowhere));
    if (expr_equals(reduction->counts.expr, 1) && expr_integer_or(LAST(el->open).extent, 0) > 0)
        return position;
    return apply_select(el, site, apply_binary(el, site, OP_EQ, position, nowhere), weak_integer(el, -1),
                        position);
}

static DType accumulator_type(Op op, DType element) {
    if (dtype_is_float(element)) return dtype_computed(element);
    return (op == OP_ADD || op == OP_MUL) && element != TYPE_U64 ? TYPE_I64 : element;
}

static const char *result_name(Elaborator *el, const Ast *ast, const Reducer *reducer) {
    if (reducer->gives == GIVES_MEAN) return part_name(el, "sum");
    if (reducer->gives == GIVES_POSITION) return part_name(el, "extreme");
    const bool is_whole_statement =
        el->statement && el->statement->value == ast && el->statement->targets.count;
    return is_whole_statement ? target_name(el->statement->targets.at[0]) : part_name(el, ast->name);
}

static Value reduce_body(Elaborator *el, const Reduction *reduction, const Reducer *reducer) {
    const Ast *ast = reduction->ast;
    const int guards = el->guards.count;
    if (!expr_equals(reduction->counts.expr, 1)) PUSH(el->ctx, el->guards, reduction->counts);
    Value element = evaluate_element(el, LAST(ast->parts));
    el->guards.count = guards;
    if (reducer->gives == GIVES_TRUTH && element.expr->type != TYPE_BOOL)
        reject(el, ast->pos, "'%s' needs bools, but is given %s", ast->name, value_text(el, element));
    element = value_convert(el, element, accumulator_type(reducer->op, settled_type(element)));
    const Value result = combine(el, reduction, result_name(el, ast, reducer), reducer->op, element);
    if (reducer->gives == GIVES_POSITION) return position_of(el, reduction, element, result);
    if (reducer->gives != GIVES_MEAN) return result;
    return apply_binary(el, ast, OP_DIV, result, iteration_count(el, reduction));
}

Value evaluate_reduction(Elaborator *el, const Ast *ast) {
    const Reducer *reducer = reducer_named(ast->name);
    if (!reducer) reject_reducer(el, ast);
    Asts indices = ast->parts;
    indices.count--;
    if (reducer->gives == GIVES_POSITION && indices.count != 1)
        reject(el, ast->pos, "'%s' takes one index", ast->name);
    const bool addressing = el->addressing;
    el->addressing = false;
    Reduction reduction = {.ast = ast, .first = el->open.count};
    reduction.counts = open_indices(el, indices, (Evidence){.trees = ast->parts});
    const Value result = reduce_body(el, &reduction, reducer);
    close_indices(el, indices.count);
    el->addressing = addressing;
    return result;
}
