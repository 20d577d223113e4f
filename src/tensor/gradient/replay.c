/* Backward runs forward's loops again, but repeats no communication. What an exchange in a loop gave is read
 * from a recording, which forward saves with one leading axis for each loop around it. */
#include "base/text.h"
#include "ir/replication.h"
#include "tensor/gradient/gradient.h"

typedef struct {
    Tensor *read;  /* an input of backward */
    Tensor *saved; /* the same in forward: a temporary until it is known to be needed */
    bool needed;
} Recording;

/* The part of a recording that one block has. */
typedef struct {
    Tensor *value;
    const Recording *of;
} Take;
typedef VEC(Take) Takes;

static Tensor *stacked(Function *fn, const char *hint, Role role, Axes loops, const Tensor *model) {
    const Expr *shape[MAX_RANK];
    if (loops.count + model->rank > MAX_RANK)
        fail(fn->module->ctx, STATUS_INPUT, model->pos, "'%s' would need more than %d axes", hint, MAX_RANK);
    for (int at = 0; at < loops.count; at++) shape[at] = loops.at[at].extent;
    for (int at = 0; at < model->rank; at++) shape[loops.count + at] = model->shape[at];
    return tensor_new(fn, hint, role, model->type, shape, loops.count + model->rank, model->pos);
}

/* ---- In backward ---- */

static Tensor *recording_for(RankNotes *notes, Function *forward, Function *backward, const Replay *replay) {
    Recording *recording = RECORD(forward->module->ctx, &notes->recordings, replay->original, Recording);
    if (recording->read) return recording->read;
    const char *name = saved_name(forward, backward, replay->original);
    recording->saved = stacked(forward, name, ROLE_TEMPORARY, replay->iteration, replay->original);
    recording->read = stacked(backward, name, ROLE_INPUT, replay->iteration, replay->original);
    recording->read->saved = true;
    return recording->read;
}

void replay_exchanges(RankNotes *notes, Function *forward, Function *backward, Nodes nodes) {
    Context *ctx = forward->module->ctx;
    EACH (each, nodes) {
        Node *node = *each;
        if (node->kind == NODE_REPEAT) replay_exchanges(notes, forward, backward, node->repeat.body);
        const Replay *replay =
            node->kind == NODE_EXCHANGE ? table_get(&notes->replays, node_output(node)) : NULL;
        if (!replay) continue;
        Tensor *recording = recording_for(notes, forward, backward, replay);
        const Axes axes = tensor_axes(backward, node_output(node));
        Axes all = {0};
        EACH (loop, replay->iteration) PUSH(ctx, all, *loop);
        EACH (axis, axes) PUSH(ctx, all, *axis);
        *node = *node_compute(ctx, node->pos, axes, tensor_at(ctx, node_output(node), axes), OP_NONE,
                              tensor_at(ctx, recording, all));
    }
}

/* ---- In forward ---- */

/* Adds a carry whose history has the value of each iteration but the last, which is its final value. */
static Carry carry_out_of(Function *fn, Node *loop, Tensor *value, Nodes *before) {
    Context *ctx = fn->module->ctx;
    const char *hint = format(ctx, "%s_recorded", value->name);
    Carry carry = {.history = stacked(fn, hint, ROLE_TEMPORARY, (Axes){&loop->repeat.counter, 1, 1}, value)};
    Tensor **tensors[] = {&carry.initial, &carry.current, &carry.next, &carry.final};
    for (int at = 0; at < COUNT_OF(tensors); at++)
        *tensors[at] = tensor_like(fn, hint, ROLE_TEMPORARY, value);
    PUSH(ctx, *before, node_zeros(fn, loop->pos, carry.initial));
    PUSH(ctx, loop->repeat.body, node_copy(fn, loop->pos, carry.next, value));
    PUSH(ctx, loop->repeat.carries, carry);
    return carry;
}

static Node *join_iterations(Function *fn, const Node *loop, Carry carry) {
    Context *ctx = fn->module->ctx;
    Tensor *all = tensor_like(fn, carry.history->name, ROLE_TEMPORARY, carry.history);
    const Axes axes = tensor_axes(fn, all);
    const Expr *place = tensor_at(ctx, all, axes), *last = expr_plus(ctx, all->shape[0], -1),
               *subscripts[MAX_RANK];
    subscripts[0] = expr_binary(ctx, OP_MIN, expr_plus(ctx, place->args[0], 1), last);
    for (int at = 1; at < axes.count; at++) subscripts[at] = place->args[at];
    const Expr *value = expr_select(ctx, expr_binary(ctx, OP_LT, place->args[0], last),
                                    expr_load(ctx, carry.history, subscripts, axes.count),
                                    expr_load(ctx, carry.final, place->args + 1, axes.count - 1));
    return node_compute(ctx, loop->pos, axes, place, OP_NONE, value);
}

static Takes record_block(const RankNotes *notes, Function *fn, Nodes *nodes) {
    Context *ctx = fn->module->ctx;
    Takes takes = {0};
    Nodes out = {0};
    EACH (each, *nodes) {
        Node *node = *each;
        const Recording *recording =
            node_output(node) ? table_get(&notes->recordings, node_output(node)) : NULL;
        if (recording && recording->needed) PUSH(ctx, takes, (Take){node_output(node), recording});
        const Takes inner =
            node->kind == NODE_REPEAT ? record_block(notes, fn, &node->repeat.body) : (Takes){0};
        Nodes after = {0};
        EACH (take, inner) {
            PUSH(ctx, after, join_iterations(fn, node, carry_out_of(fn, node, take->value, &out)));
            PUSH(ctx, takes, (Take){computed_tensor(LAST(after)), take->of});
        }
        PUSH(ctx, out, node);
        EACH (join, after) PUSH(ctx, out, *join);
    }
    *nodes = out;
    return takes;
}

static void find_needed(RankNotes *notes, const Function *forward, Nodes nodes, const Table *read) {
    EACH (node, nodes) {
        if ((*node)->kind == NODE_REPEAT) find_needed(notes, forward, (*node)->repeat.body, read);
        Recording *recording = node_output(*node) ? table_get(&notes->recordings, node_output(*node)) : NULL;
        if (!recording || !table_get(read, recording->read)) continue;
        recording->needed = true;
        remark(forward, TOPIC_GRADIENT, NULL, node_output(*node),
               "saved for each iteration: it comes from other ranks");
    }
}

void record_exchanges(RankNotes *notes, Function *forward, const Function *backward) {
    Context *ctx = forward->module->ctx;
    if (!notes->recordings.count) return;
    Tensors reads = {0};
    Table read = {0};
    EACH (node, backward->nodes) node_reads(ctx, *node, &reads);
    EACH (tensor, reads) table_add(ctx, &read, *tensor);
    find_needed(notes, forward, forward->nodes, &read);
    const Takes takes = record_block(notes, forward, &forward->nodes);
    const Table differing = differing_tensors(forward);
    EACH (take, takes) {
        Tensor *saved = take->of->saved;
        saved->role = ROLE_OUTPUT;
        saved->saved = true;
        saved->replicated = take->of->read->replicated = !table_get(&differing, take->value);
        PUSH(ctx, forward->arguments, saved);
        PUSH(ctx, forward->nodes, node_copy(forward, saved->pos, saved, take->value));
    }
}
