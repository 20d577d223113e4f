/* The simplify pass: rewrites that change no value. It decides what the ranges of the axes decide, lets
 * readers look through copies and constants, and takes out of loops whatever does not change in them.
 * The nodes that this leaves unread are for dead-values to remove. */
#include "tensor/nodes.h"
#include "tensor/passes.h"

/* Taking a carry out of a loop leaves copies for another round. The limit keeps the pass linear. */
enum { MAX_ROUNDS = 8 };

typedef struct {
    Function *fn;
    Context *ctx;
    Table views;     /* from a tensor to its node, if readers can do without it */
    Rewrite forward; /* looks through those */
    Axes counters;   /* of the loops around the current node */
    bool left_copies;
} Simplifier;

/* A constant, or a load whose subscripts are each an axis or fixed. No axis comes twice, so looking
 * through a view never makes a reader's subscripts larger. */
static bool is_view(const Node *node) {
    const Expr *value = node->compute.value;
    if (node->compute.reducer != OP_NONE) return false;
    if (expr_is_const(value)) return true;
    if (value->op != OP_LOAD || value->type != node->compute.place->type) return false;
    for (int at = 0; at < value->count; at++) {
        const Expr *subscript = value->args[at];
        if (subscript->loads) return false;
        if (!expr_uses_axes(subscript, node->compute.axes)) continue;
        if (subscript->op != OP_VAR) return false;
        for (int before = 0; before < at; before++)
            if (value->args[before] == subscript) return false;
    }
    return true;
}

static const Expr *look_through_view(Context *ctx, const Expr *load, void *views) {
    const Node *view = load->op == OP_LOAD ? table_get(views, load->tensor) : NULL;
    if (!view) return load;
    const Expr *value = view->compute.value, *subscripts[MAX_RANK];
    if (expr_is_const(value)) return expr_cast(ctx, load->type, value);
    for (int at = 0; at < value->count; at++) {
        const int axis = axes_find(view->compute.axes, value->args[at]);
        subscripts[at] = axis < 0 ? value->args[at] : load->args[axis];
    }
    return expr_rebuild(ctx, value, subscripts);
}

static void drop_needless_reducer(Context *ctx, Node *node) {
    const PlaceAxes split = place_axes(ctx, node->compute.place, node->compute.axes);
    Axes axes = {0};
    EACH (axis, node->compute.axes) {
        if (expr_equals(axis->extent, 1) && axes_find(split.reduced, axis->var) >= 0)
            node->compute.value = expr_replace(ctx, node->compute.value, axis->var, expr_index(ctx, 0));
        else
            PUSH(ctx, axes, *axis);
    }
    node->compute.axes = axes;
    if (axes.count != split.kept.count || !place_is_plain(node->compute.place, axes)) return;
    node->compute.axes = split.kept;
    node->compute.reducer = OP_NONE;
}

static void simplify_compute(Simplifier *simplifier, Node *node) {
    Context *ctx = simplifier->ctx;
    node_rewrite(node, &simplifier->forward);
    Axes ranges = {0};
    EACH (axis, simplifier->counters) PUSH(ctx, ranges, *axis);
    EACH (axis, node->compute.axes) PUSH(ctx, ranges, *axis);
    node->compute.place = expr_simplify_within(ctx, node->compute.place, ranges);
    node->compute.value = expr_simplify_within(ctx, node->compute.value, ranges);
    if (node->compute.reducer != OP_NONE) drop_needless_reducer(ctx, node);
    if (is_view(node)) table_put(ctx, &simplifier->views, computed_tensor(node), node);
}

/* False if the check always holds. */
static bool simplify_check(Simplifier *simplifier, Node *node) {
    node_rewrite(node, &simplifier->forward);
    node->check.condition =
        expr_simplify_within(simplifier->ctx, node->check.condition, simplifier->counters);
    return !expr_equals(node->check.condition, 1);
}

static Tensor *original_of(const Simplifier *simplifier, Tensor *tensor) {
    const Node *view = table_get(&simplifier->views, tensor);
    return view && copied_tensor(view) ? copied_tensor(view) : tensor;
}

/* Defines what a carry leaves behind as if the loop had kept its initial value throughout. */
static void bypass_carry(Simplifier *simplifier, const Carry *carry, Pos pos, Nodes *before) {
    Tensor *defined[] = {carry->current, carry->final, carry->history};
    for (int at = 0; at < COUNT_OF(defined); at++)
        if (defined[at])
            PUSH(simplifier->ctx, *before, node_copy(simplifier->fn, pos, defined[at], carry->initial));
    simplifier->left_copies = true;
}

static void bypass_constant_carries(Simplifier *simplifier, Node *loop, Nodes *before) {
    int kept = 0;
    for (int at = 0; at < loop->repeat.carries.count; at++) {
        const Carry carry = loop->repeat.carries.at[at];
        const Tensor *handed_on = original_of(simplifier, carry.next);
        if (handed_on == carry.current || handed_on == carry.initial)
            bypass_carry(simplifier, &carry, loop->pos, before);
        else
            loop->repeat.carries.at[kept++] = carry;
    }
    loop->repeat.carries.count = kept;
}

static bool node_uses_var(const Node *node, const Expr *var) {
    if (node->kind == NODE_EXCHANGE) return false;
    if (node->kind == NODE_CHECK)
        return expr_contains(node->check.condition, var) ||
               (node->check.detail && expr_contains(node->check.detail, var));
    if (node->kind == NODE_REPEAT) {
        EACH (inner, node->repeat.body)
            if (node_uses_var(*inner, var)) return true;
        return false;
    }
    EACH (axis, node->compute.axes)
        if (expr_contains(axis->extent, var)) return true;
    return expr_contains(node->compute.place, var) || expr_contains(node->compute.value, var);
}

static bool has_checks(const Node *node) {
    if (node->kind == NODE_REPEAT)
        EACH (inner, node->repeat.body)
            if (has_checks(*inner)) return true;
    return node->kind == NODE_CHECK;
}

static bool any_in(Tensors tensors, const Table *set) {
    EACH (tensor, tensors)
        if (table_get(set, *tensor)) return true;
    return false;
}

static bool harmless_anywhere(Context *ctx, const Node *node) {
    return node->kind == NODE_COMPUTE && loads_in_range(ctx, node->compute.place, node->compute.axes) &&
           loads_in_range(ctx, node->compute.value, node->compute.axes);
}

static void hoist_invariants(Context *ctx, Node *loop, Nodes *before) {
    Table inside = {0};
    EACH (carry, loop->repeat.carries) {
        table_add(ctx, &inside, carry->current);
        table_add(ctx, &inside, carry->next);
    }
    bool surely_reached = expr_integer_or(loop->repeat.counter.extent, 0) > 0;
    Nodes body = {0};
    EACH (node, loop->repeat.body) {
        Tensors reads = {0}, defined = {0};
        node_reads(ctx, *node, &reads);
        node_defines(ctx, *node, &defined);
        if (!any_in(reads, &inside) && !any_in(defined, &inside) &&
            !node_uses_var(*node, loop->repeat.counter.var) &&
            (surely_reached || harmless_anywhere(ctx, *node))) {
            PUSH(ctx, *before, *node);
            continue;
        }
        EACH (tensor, defined) table_add(ctx, &inside, *tensor);
        surely_reached &= !has_checks(*node);
        PUSH(ctx, body, *node);
    }
    loop->repeat.body = body;
}

static Nodes simplify_block(Simplifier *simplifier, Nodes nodes);

/* False if nothing is left of the loop. */
static bool simplify_loop(Simplifier *simplifier, Node *loop, Nodes *before) {
    EACH (carry, loop->repeat.carries) carry->initial = original_of(simplifier, carry->initial);
    if (expr_equals(loop->repeat.counter.extent, 0)) {
        EACH (carry, loop->repeat.carries) bypass_carry(simplifier, carry, loop->pos, before);
        return false;
    }
    PUSH(simplifier->ctx, simplifier->counters, loop->repeat.counter);
    loop->repeat.body = simplify_block(simplifier, loop->repeat.body);
    simplifier->counters.count--;
    bypass_constant_carries(simplifier, loop, before);
    hoist_invariants(simplifier->ctx, loop, before);
    return loop->repeat.body.count > 0;
}

static Nodes simplify_block(Simplifier *simplifier, Nodes nodes) {
    Nodes simplified = {0};
    EACH (each, nodes) {
        Node *node = *each;
        if (node->kind == NODE_COMPUTE) simplify_compute(simplifier, node);
        if (node->kind == NODE_EXCHANGE) node->exchange.input = original_of(simplifier, node->exchange.input);
        if (node->kind == NODE_CHECK && !simplify_check(simplifier, node)) continue;
        if (node->kind == NODE_REPEAT && !simplify_loop(simplifier, node, &simplified)) continue;
        PUSH(simplifier->ctx, simplified, node);
    }
    return simplified;
}

static void simplify(Function *fn) {
    for (int round = 0; round < MAX_ROUNDS; round++) {
        Simplifier simplifier = {.fn = fn, .ctx = fn->module->ctx};
        simplifier.forward =
            (Rewrite){.ctx = simplifier.ctx, .rule = look_through_view, .data = &simplifier.views};
        fn->nodes = simplify_block(&simplifier, fn->nodes);
        if (!simplifier.left_copies) break;
    }
    define_in_place(fn);
}

const Pass pass_simplify = {
    .name = "simplify",
    .summary = "look through copies and constants, and take what is invariant out of loops",
    .level = LEVEL_GRAPH,
    .spoils = ALL_ANALYSES,
    .on_function = simplify,
};
