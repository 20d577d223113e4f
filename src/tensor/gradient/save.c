/* Save or recompute. Backward starts with a clone of all of forward. Memory is dearer than arithmetic, so
 * a clone stays unless it is a long reduction or very costly; then forward hands the value over. */
#include "base/text.h"
#include "ir/replication.h"
#include "tensor/gradient/gradient.h"

enum { MAX_RECOMPUTED_TERMS = 8, MIN_SAVED_COST = 100 };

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
    Table differing; /* of forward */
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
    if (node->kind == NODE_EXCHANGE) return (Value){original, CHOICE_SAVE, "it comes from other ranks"};
    if (node->kind == NODE_REPEAT)
        return (Value){original, CHOICE_RECOMPUTE, "it comes from a loop, whose tape then stays in cache"};
    if (node->compute.reducer != OP_NONE) return judge_reduction(ctx, node, original);
    const int cost = expr_cost(node->compute.value);
    if (cost >= MIN_SAVED_COST)
        return (Value){original, CHOICE_SAVE, format(ctx, "each element costs about %d instructions", cost)};
    return (Value){original, CHOICE_RECOMPUTE, "it is pointwise and cheap"};
}

/* The replicated values that follow from an all-reduce and that per-rank work reads. Backward could compute
 * them again only from the whole total, which would forbid splitting the all-reduce. */
static Table gathered_values(const Chooser *chooser) {
    Context *ctx = chooser->ctx;
    Table following = {0}, gathered = {0};
    if (chooser->forward->module->ranks < 2) return gathered;
    EACH (each, chooser->forward->nodes) {
        const Node *node = *each;
        Tensor *output = node_output(node);
        if (node->kind == NODE_EXCHANGE && node->exchange.kind == COLLECTIVE_ALLREDUCE &&
            !node->exchange.whole)
            table_add(ctx, &following, output);
        Tensors reads = {0};
        if (node->kind == NODE_COMPUTE) node_reads(ctx, node, &reads);
        EACH (source, reads) {
            if (!table_get(&following, *source)) continue;
            if (table_get(&chooser->differing, output))
                table_add(ctx, &gathered, *source);
            else
                table_add(ctx, &following, output);
        }
    }
    return gathered;
}

/* Backward would not know that a replicated value is so if it read it from a result that does not say. */
static bool can_be_read_back(const Chooser *chooser, const Tensor *tensor) {
    return tensor->role == ROLE_OUTPUT &&
           (!chooser->forward->module->ranks || tensor->replicated || table_get(&chooser->differing, tensor));
}

static void judge_values(Chooser *chooser, const Cloner *cloner) {
    Context *ctx = chooser->ctx;
    const Table gathered = gathered_values(chooser);
    EACH (node, chooser->forward->nodes) {
        Tensors defined = {0};
        node_defines(ctx, *node, &defined);
        EACH (original, defined) {
            Tensor *clone = tensor_replaced(&cloner->clones, *original);
            Value *value = RECORD(ctx, &chooser->values, clone, Value);
            *value = judge(ctx, *node, *original);
            if (value->choice == CHOICE_RECOMPUTE && table_get(&gathered, *original))
                *value = (Value){*original, CHOICE_SAVE, "the work that leads to it can then be shared out"};
            PUSH(ctx, chooser->clones, clone);
            if (!can_be_read_back(chooser, *original)) continue;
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

/* Whether recomputing would read at least the tensor's own size on top of what backward reads anyway. */
static bool reading_is_no_dearer(Chooser *chooser, const Tensor *result) {
    double allowance = nominal_bytes(chooser->forward->module, result);
    Table seen = {0};
    Tensors pending = {0};
    tensor_sources(chooser->ctx, &chooser->definitions, result, &pending);
    while (pending.count && allowance > 0) {
        const Tensor *tensor = pending.at[--pending.count];
        if (table_get(&chooser->needed, tensor) || !table_add(chooser->ctx, &seen, tensor)) continue;
        if (comes_from_memory(chooser, tensor))
            allowance -= nominal_bytes(chooser->forward->module, tensor);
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

const char *saved_name(const Function *forward, const Function *backward, const Tensor *original) {
    Context *ctx = forward->module->ctx;
    const char *name = intern(ctx, format(ctx, "saved_%s", original->name));
    for (int number = 1; table_get(&forward->names, name) || table_get(&backward->names, name);)
        name = intern(ctx, format(ctx, "saved_%s_%d", original->name, number++));
    return name;
}

/* Makes the value an output of forward and an input of backward. */
static Tensor *hand_over(Chooser *chooser, Tensor *original) {
    Context *ctx = chooser->ctx;
    const char *name = saved_name(chooser->forward, chooser->backward, original);
    Tensor *output = tensor_like(chooser->forward, name, ROLE_OUTPUT, original);
    Tensor *input = tensor_like(chooser->backward, name, ROLE_INPUT, original);
    output->saved = input->saved = true;
    output->replicated = input->replicated =
        chooser->forward->module->ranks && !table_get(&chooser->differing, original);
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
        .ctx = ctx, .forward = forward, .backward = cloner->into, .differing = differing_tensors(forward)};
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
