/* The rules of graph.h. */
#include <inttypes.h>

#include "ir/replication.h"
#include "ir/verify/checker.h"

typedef struct {
    Checker *checker;
    const Node *loop; /* the innermost repeat, or NULL */
    Tensors defined;  /* in this loop's body so far */
    bool runs;        /* every repeat around it has a constant, positive count */
    Table *extents;   /* of the axes and counters in scope */
} Body;

static void define(Body *body, Tensor *tensor) {
    Checker *checker = body->checker;
    TensorState *state = writable_tensor(checker, tensor);
    if (state->written) REJECT(checker, "'%s' is defined twice", tensor->name);
    if (tensor->role == ROLE_OUTPUT && body->loop)
        REJECT(checker, "output '%s' cannot be defined in a loop", tensor->name);
    state->written = state->visible = true;
    state->defined_in = body->loop;
    PUSH(checker->ctx, body->defined, tensor);
}

/* True if the axis has a constant, positive extent. */
static bool note_extent(Body *body, Axis axis) {
    table_put(body->checker->ctx, body->extents, axis.var, axis.extent);
    return expr_integer_or(axis.extent, 0) > 0;
}

/* The least and greatest value of a subscript that is a sum of multiples of axes. Both are reached. */
static bool exact_range(const Body *body, const Expr *subscript, int64_t range[2]) {
    const Linear linear = linear_of(body->checker->ctx, subscript);
    range[0] = range[1] = linear.constant;
    EACH (term, linear.terms) {
        const Expr *extent = table_get(body->extents, term->atom);
        int64_t *end = &range[term->factor > 0], span = 0;
        if (!extent || __builtin_mul_overflow(term->factor, extent->value.integer - 1, &span) ||
            __builtin_add_overflow(*end, span, end))
            return false;
    }
    return true;
}

static void check_ranges(const Body *body, const Expr *expr, int walk) {
    Checker *checker = body->checker;
    if (!expr->loads) return;
    int *seen_by = RECORD(checker->ctx, &checker->seen, expr, int);
    if (*seen_by == walk) return;
    *seen_by = walk;
    for (int at = 0; at < expr->count; at++) {
        int64_t range[2];
        check_ranges(body, expr->args[at], walk);
        if (expr->op != OP_LOAD || !exact_range(body, expr->args[at], range)) continue;
        if (range[0] < 0 || range[1] >= expr_integer_or(expr->tensor->shape[at], INT64_MAX))
            REJECT(checker, "subscript %s reaches %" PRId64 ", out of range for axis %d of %s",
                   expr_text(checker->ctx, expr->args[at]), range[range[0] >= 0], at,
                   tensor_text(checker, expr->tensor));
    }
}

static bool runs_over_place(Axes axes, const Expr *place) {
    if (axes.count != place->count) return false;
    for (int at = 0; at < axes.count; at++)
        if (axes.at[at].var != place->args[at] || axes.at[at].extent != place->tensor->shape[at])
            return false;
    return true;
}

static void check_compute(Body *body, const Node *node) {
    Checker *checker = body->checker;
    const Expr *place = node->compute.place, *value = node->compute.value;
    const int outer = checker->scope.count;
    declare_axes(checker, node->compute.axes, REACH_VARIABLES);
    check_place(checker, place, REACH_ALL);
    check_expr(checker, value, REACH_ALL, "the value");
    leave_scope(checker, outer);
    define(body, place->tensor);

    if (value->type != place->type && value->type != dtype_computed(place->type))
        REJECT(checker, "%s cannot take a value of type %s", tensor_text(checker, place->tensor),
               dtype_name(value->type));
    if (node->compute.reducer != OP_NONE)
        check_reducer(checker, node->compute.reducer);
    else if (!runs_over_place(node->compute.axes, place))
        REJECT(checker,
               "without a reducer, the subscripts of %s must be the axes, in order and over its shape",
               tensor_text(checker, place->tensor));

    bool runs = body->runs;
    EACH (axis, node->compute.axes) runs &= note_extent(body, *axis);
    if (!runs) return;
    check_ranges(body, place, ++checker->walks);
    check_ranges(body, value, checker->walks);
}

static void check_like(Checker *checker, const Tensor *tensor, const Tensor *model) {
    if (tensor->type != model->type || !tensor_same_shape(tensor, model))
        REJECT(checker, "%s and %s of one carry must have the same type and shape",
               tensor_text(checker, model), tensor_text(checker, tensor));
}

static void check_history(Checker *checker, const Carry *carry, const Expr *count) {
    const Tensor *history = carry->history, *model = carry->current;
    bool fits =
        history->type == model->type && history->rank == model->rank + 1 && history->shape[0] == count;
    for (int at = 0; fits && at < model->rank; at++) fits = history->shape[at + 1] == model->shape[at];
    if (!fits)
        REJECT(checker, "history %s must hold %s once for each of the %s iterations",
               tensor_text(checker, history), tensor_text(checker, model), expr_text(checker->ctx, count));
}

static void check_carry(Checker *checker, const Node *loop, const Carry *carry) {
    TensorState *next = tensor_state(checker, carry->next);
    if (next->defined_in != loop || next->carried)
        REJECT(checker, "'%s' must be defined by a node of the loop's body, for one carry alone",
               carry->next->name);
    next->carried = true;
    check_like(checker, carry->current, carry->initial);
    check_like(checker, carry->next, carry->initial);
    check_like(checker, carry->final, carry->initial);
    if (carry->history) check_history(checker, carry, loop->repeat.counter.extent);
}

static void check_nodes(Body *body, Nodes nodes);

static void check_repeat(Body *outer, const Node *loop) {
    Checker *checker = outer->checker;
    const int outer_count = checker->scope.count;
    Body body = {.checker = checker, .loop = loop, .extents = outer->extents};
    check_scalar(checker, loop->repeat.counter.extent, TYPE_INDEX, REACH_SIZES, "a repeat's count");
    declare(checker, loop->repeat.counter.var, NAME_AXIS);
    body.runs = note_extent(&body, loop->repeat.counter) && outer->runs;
    EACH (carry, loop->repeat.carries) {
        if (!carry->initial || !carry->current || !carry->next || !carry->final)
            REJECT(checker, "a carry lacks one of its tensors");
        use_tensor(checker, carry->initial);
    }
    EACH (carry, loop->repeat.carries) {
        define(&body, carry->current);
        tensor_state(checker, carry->current)->defined_in = NULL; /* by the loop, not by its body */
    }
    check_nodes(&body, loop->repeat.body);

    checker->pos = loop->pos;
    leave_scope(checker, outer_count);
    EACH (tensor, body.defined) tensor_state(checker, *tensor)->visible = false;
    EACH (carry, loop->repeat.carries) {
        check_carry(checker, loop, carry);
        define(outer, carry->final);
        if (carry->history) define(outer, carry->history);
    }
}

static void check_nodes(Body *body, Nodes nodes) {
    EACH (each, nodes) {
        const Node *node = *each;
        body->checker->pos = node->pos;
        switch (node->kind) {
        case NODE_COMPUTE: check_compute(body, node); break;
        case NODE_REPEAT: check_repeat(body, node); break;
        case NODE_CHECK: check_guard(body->checker, &node->check, REACH_SCALARS); break;
        case NODE_EXCHANGE:
            check_exchange(body->checker, &node->exchange);
            use_tensor(body->checker, node->exchange.input);
            define(body, node->exchange.output);
            break;
        }
    }
}

static void check_update(Checker *checker, const Tensor *argument) {
    const Tensor *update = argument->update;
    checker->pos = argument->pos;
    if (update->role != ROLE_TEMPORARY || update->type != argument->type ||
        !tensor_same_shape(update, argument))
        REJECT(checker, "the update of %s must be a temporary of that type, not %s",
               tensor_text(checker, argument), tensor_text(checker, update));
    use_tensor(checker, update);
}

static void check_replicated_outputs(Checker *checker) {
    const Table differing = differing_tensors(checker->fn);
    EACH (each, checker->fn->arguments) {
        const Tensor *tensor = *each;
        if (!tensor->replicated || !table_get(&differing, tensor->update ? tensor->update : tensor)) continue;
        checker->pos = tensor->pos;
        REJECT(checker, "'%s' is marked as replicated, but may differ between the ranks", tensor->name);
    }
}

void check_graph(Checker *checker) {
    Table extents = {0};
    if (checker->fn->workspace) REJECT(checker, "a graph has no workspace");
    check_nodes(&(Body){.checker = checker, .runs = true, .extents = &extents}, checker->fn->nodes);
    EACH (argument, checker->fn->arguments)
        if ((*argument)->update) check_update(checker, *argument);
    if (checker->fn->module->ranks) check_replicated_outputs(checker);
}
