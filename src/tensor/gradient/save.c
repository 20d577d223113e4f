/* Save or recompute. Backward starts with a clone of all of forward. Memory is dearer than arithmetic, so
 * a clone stays unless it is a long reduction or very costly; then forward hands the value over. */
#include "base/text.h"
#include "tensor/gradient/gradient.h"

enum {
    MAX_RECOMPUTED_TERMS = 8,
    MIN_SAVED_COST = 100,
    NOMINAL_SIZE = 1024 /* stands for each run-time size where amounts of memory are compared */
};

typedef enum { CHOICE_RECOMPUTE, CHOICE_SAVE, CHOICE_READ_RESULT, CHOICE_OPEN } Choice;

/* A value that forward defines outside its loops. */
typedef struct {
    Tensor *original;
    Choice choice;
    const char *reason;
} Value;

typedef struct {
    Context *ctx;
    Function *forward, *backward;
    Table definitions; /* of backward */
    Table values;      /* by clone */
    Tensors clones;    /* the keys of that table */
    Table needed;
    Rewrite nominal_sizes;
} Chooser;

static Value judge_reduction(Context *ctx, const Node *node, Tensor *original) {
    /* Integers stand for decisions, such as an argmax, which other rounding could turn. */
    if (!dtype_is_float(original->type))
        return (Value){original, CHOICE_SAVE, "it is a reduction of integers"};
    if (!place_is_plain(node->compute.place, node->compute.axes))
        return (Value){original, CHOICE_SAVE, "it is a scatter"};
    const Axes reduced = place_axes(ctx, node->compute.place, node->compute.axes).reduced;
    double terms = 1;
    EACH (axis, reduced) {
        if (!expr_is_const(axis->extent))
            return (Value){original, CHOICE_SAVE, "it reduces an axis whose size is known only at run time"};
        terms *= (double)axis->extent->value.integer;
    }
    if (terms > MAX_RECOMPUTED_TERMS)
        return (Value){original, CHOICE_SAVE, format(ctx, "it reduces %.0f terms", terms)};
    return (Value){original, CHOICE_RECOMPUTE, format(ctx, "it reduces only %.0f terms", terms)};
}

static Value judge(Context *ctx, const Node *node, Tensor *original) {
    if (node->kind == NODE_REPEAT)
        return (Value){original, CHOICE_RECOMPUTE, "it comes from a loop, whose tape then stays in cache"};
    if (node->compute.reducer != OP_NONE) return judge_reduction(ctx, node, original);
    const int cost = expr_cost(node->compute.value);
    if (cost >= MIN_SAVED_COST)
        return (Value){original, CHOICE_SAVE, format(ctx, "each element costs about %d instructions", cost)};
    return (Value){original, CHOICE_RECOMPUTE, "it is pointwise and cheap"};
}

static void judge_values(Chooser *chooser, const Cloner *cloner) {
    Context *ctx = chooser->ctx;
    EACH (node, chooser->forward->nodes) {
        Tensors defined = {0};
        node_defines(ctx, *node, &defined);
        EACH (original, defined) {
            Tensor *clone = tensor_replaced(&cloner->clones, *original);
            Value *value = RECORD(ctx, &chooser->values, clone, Value);
            *value = judge(ctx, *node, *original);
            PUSH(ctx, chooser->clones, clone);
            if ((*original)->role != ROLE_OUTPUT) continue;
            if (value->choice == CHOICE_SAVE)
                value->choice = CHOICE_READ_RESULT;
            else if ((*node)->kind == NODE_COMPUTE && !dtype_is_narrow_float(clone->type))
                value->choice = CHOICE_OPEN;
        }
    }
}

static bool comes_from_memory(const Chooser *chooser, const Tensor *tensor) {
    const Value *value = table_get(&chooser->values, tensor);
    return value ? value->choice != CHOICE_RECOMPUTE : tensor->role == ROLE_INPUT;
}

static void need(Chooser *chooser, Tensors pending) {
    while (pending.count) {
        const Tensor *tensor = pending.at[--pending.count];
        if (table_add(chooser->ctx, &chooser->needed, tensor) && !comes_from_memory(chooser, tensor))
            tensor_sources(chooser->ctx, &chooser->definitions, tensor, &pending);
    }
}

static double nominal_bytes(Chooser *chooser, const Tensor *tensor) {
    double bytes = dtype_bytes(tensor->type);
    for (int at = 0; at < tensor->rank; at++)
        bytes *=
            (double)expr_integer_or(expr_rewrite(&chooser->nominal_sizes, tensor->shape[at]), NOMINAL_SIZE);
    return bytes;
}

/* Whether recomputing would read at least the tensor's own size on top of what backward reads anyway. */
static bool reading_is_no_dearer(Chooser *chooser, const Tensor *result) {
    double allowance = nominal_bytes(chooser, result);
    Table seen = {0};
    Tensors pending = {0};
    tensor_sources(chooser->ctx, &chooser->definitions, result, &pending);
    while (pending.count && allowance > 0) {
        const Tensor *tensor = pending.at[--pending.count];
        if (table_get(&chooser->needed, tensor) || !table_add(chooser->ctx, &seen, tensor)) continue;
        if (comes_from_memory(chooser, tensor))
            allowance -= nominal_bytes(chooser, tensor);
        else
            tensor_sources(chooser->ctx, &chooser->definitions, tensor, &pending);
    }
    return allowance <= 0;
}

/* Last to first, since recomputing one result may call for an earlier one. */
static void settle_results(Chooser *chooser) {
    for (int at = chooser->clones.count - 1; at >= 0; at--) {
        const Tensor *clone = chooser->clones.at[at];
        Value *value = table_get(&chooser->values, clone);
        if (value->choice != CHOICE_OPEN || !table_get(&chooser->needed, clone)) continue;
        if (reading_is_no_dearer(chooser, clone)) {
            *value = (Value){value->original, CHOICE_READ_RESULT, "recomputing it would read as much memory"};
            continue;
        }
        *value = (Value){value->original, CHOICE_RECOMPUTE, "that reads less memory than the result would"};
        Tensors sources = {0};
        tensor_sources(chooser->ctx, &chooser->definitions, clone, &sources);
        need(chooser, sources);
    }
}

/* Makes the value an output of forward and an input of backward, under a name that is free in both. */
static Tensor *hand_over(Chooser *chooser, Tensor *original) {
    Context *ctx = chooser->ctx;
    const char *name = intern(ctx, format(ctx, "saved_%s", original->name));
    for (int number = 1;
         table_get(&chooser->forward->names, name) || table_get(&chooser->backward->names, name);)
        name = intern(ctx, format(ctx, "saved_%s_%d", original->name, number++));
    Tensor *output = tensor_like(chooser->forward, name, ROLE_OUTPUT, original);
    Tensor *input = tensor_like(chooser->backward, name, ROLE_INPUT, original);
    output->saved = input->saved = true;
    PUSH(ctx, chooser->forward->nodes, node_copy(chooser->forward, original->pos, output, original));
    return input;
}

static void carry_out(Chooser *chooser, Tensor *clone, const Table *inputs_by_name) {
    static const char *const verbs[] = {[CHOICE_RECOMPUTE] = "recomputed",
                                        [CHOICE_SAVE] = "saved",
                                        [CHOICE_READ_RESULT] = "read from the result"};
    const Value *value = table_get(&chooser->values, clone);
    remark(chooser->backward, TOPIC_GRADIENT, NULL, value->original, "%s: %s", verbs[value->choice],
           value->reason);
    if (value->choice == CHOICE_RECOMPUTE) return;
    Tensor *input = value->choice == CHOICE_SAVE ? hand_over(chooser, value->original)
                                                 : table_get(inputs_by_name, value->original->name);
    Node *node = ((const Definition *)table_get(&chooser->definitions, clone))->node;
    *node = *node_copy(chooser->backward, node->pos, clone, input);
}

/* A loop that runs again only for its tape is reported under the name of its final value. */
static bool is_needed(const Chooser *chooser, const Tensor *clone) {
    const Carry *carry = ((const Definition *)table_get(&chooser->definitions, clone))->carry;
    return table_get(&chooser->needed, clone) ||
           (carry && clone == carry->final && table_get(&chooser->needed, carry->current));
}

void save_or_recompute(Function *forward, const Cloner *cloner) {
    Context *ctx = forward->module->ctx;
    Chooser chooser = {
        .ctx = ctx, .forward = forward, .backward = cloner->into, .nominal_sizes = {.ctx = ctx}};
    EACH (size, forward->module->sizes)
        table_put(ctx, &chooser.nominal_sizes.done, *size, expr_index(ctx, NOMINAL_SIZE));
    find_definitions(ctx, chooser.backward->nodes, &chooser.definitions);
    judge_values(&chooser, cloner);
    Tensors roots = {0};
    graph_roots(chooser.backward, &roots);
    need(&chooser, roots);
    settle_results(&chooser);
    Table inputs_by_name = {0};
    EACH (argument, chooser.backward->arguments)
        table_put(ctx, &inputs_by_name, (*argument)->name, *argument);
    EACH (clone, chooser.clones)
        if (is_needed(&chooser, *clone)) carry_out(&chooser, *clone, &inputs_by_name);
}
