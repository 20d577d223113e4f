/* Where a replicated value crosses over into per-rank work, each rank has only a part of its gradient. Such
 * readers are given one copy of the value, made right after it, whose gradient is all-reduced: once for all
 * of them, outside their loops, and as late as the sweep allows. */
#include "base/text.h"
#include "ir/replication.h"
#include "tensor/gradient/gradient.h"

/* How the gradient of an active, replicated tensor arrives. */
typedef struct {
    bool in_parts, whole;
} Arrival;

typedef struct {
    Function *fn;
    Context *ctx;
    Table *active, *summed;
    Table per_rank; /* the tensors whose gradient is each rank's own */
    Table arrivals;
    Table repeats; /* how often each tensor of a loop is computed */
    Table copies;
    Rewrite to_copies;
} Crossings;

static bool is_per_rank(const Crossings *crossings, const Tensor *tensor) {
    return table_get(&crossings->per_rank, tensor) != NULL;
}

/* NULL for the other tensors. */
static Arrival *arrival_of(Crossings *crossings, const Tensor *tensor) {
    if (!table_get(crossings->active, tensor) || is_per_rank(crossings, tensor)) return NULL;
    return RECORD(crossings->ctx, &crossings->arrivals, tensor, Arrival);
}

static void note_arrival(Crossings *crossings, const Tensor *tensor, bool in_parts) {
    Arrival *arrival = arrival_of(crossings, tensor);
    if (arrival) *(in_parts ? &arrival->in_parts : &arrival->whole) = true;
}

/* ---- Which gradients arrive in parts ---- */

static void count_repeats(Crossings *crossings, Nodes nodes, double repeats) {
    EACH (node, nodes) {
        Tensors defined = {0};
        node_defines(crossings->ctx, *node, &defined);
        EACH (tensor, defined) *RECORD(crossings->ctx, &crossings->repeats, *tensor, double) = repeats;
        if ((*node)->kind != NODE_REPEAT) continue;
        const double inner = repeats * nominal_size(crossings->fn->module, (*node)->repeat.counter.extent);
        EACH (carry, (*node)->repeat.carries)
            *RECORD(crossings->ctx, &crossings->repeats, carry->current, double) = inner;
        count_repeats(crossings, (*node)->repeat.body, inner);
    }
}

static double traffic(const Crossings *crossings, const Tensor *tensor) {
    const double *repeats = table_get(&crossings->repeats, tensor);
    return nominal_bytes(crossings->fn->module, tensor) * (repeats ? *repeats : 1);
}

/* Gradients are linear, so the parts may go on through a node and be summed before it. That is done where it
 * takes no more calls and no more traffic. An all-gather's parts are summed by a reduce-scatter. */
static bool can_wait(Crossings *crossings, const Node *node, Tensors reads) {
    const Arrival *own = arrival_of(crossings, node_output(node));
    if (!own || own->whole) return false;
    if (node->kind == NODE_EXCHANGE) return node->exchange.kind == COLLECTIVE_ALLGATHER;
    const Tensor *added = NULL;
    EACH (source, reads) {
        const Arrival *arrival = arrival_of(crossings, *source);
        if (!arrival || arrival->in_parts) continue;
        if (added && added != *source) return false;
        added = *source;
    }
    return !added || traffic(crossings, added) <= traffic(crossings, node_output(node));
}

static bool reads_per_rank(const Crossings *crossings, const Node *node) {
    return node->kind == NODE_EXCHANGE || is_per_rank(crossings, node_output(node));
}

static void find_arrivals(Crossings *crossings, Nodes nodes) {
    Context *ctx = crossings->ctx;
    for (int at = nodes.count - 1; at >= 0; at--) {
        const Node *node = nodes.at[at];
        if (node->kind == NODE_REPEAT) {
            EACH (carry, node->repeat.carries) {
                note_arrival(crossings, carry->initial, is_per_rank(crossings, carry->current));
                note_arrival(crossings, carry->next, is_per_rank(crossings, carry->current));
            }
            find_arrivals(crossings, node->repeat.body);
        }
        if (!node_output(node) || !table_get(crossings->active, node_output(node))) continue;
        Tensors reads = {0};
        node_reads(ctx, node, &reads);
        if (can_wait(crossings, node, reads)) {
            table_add(ctx, &crossings->per_rank, node_output(node));
            if (node->kind == NODE_EXCHANGE) table_add(ctx, crossings->summed, node_output(node));
        }
        EACH (source, reads) note_arrival(crossings, *source, reads_per_rank(crossings, node));
    }
}

/* ---- The copies ---- */

static void add_copy(Crossings *crossings, Tensor *tensor, Nodes *nodes) {
    const Arrival *arrival = arrival_of(crossings, tensor);
    if (!arrival || !arrival->in_parts) return;
    Context *ctx = crossings->ctx;
    Tensor *copy = tensor_like(crossings->fn, format(ctx, "%s_part", tensor->name), ROLE_TEMPORARY, tensor);
    PUSH(ctx, *nodes, node_copy(crossings->fn, tensor->pos, copy, tensor));
    table_put(ctx, &crossings->copies, tensor, copy);
    table_add(ctx, crossings->active, copy);
    table_add(ctx, crossings->summed, copy);
}

static void add_copies(Crossings *crossings, Nodes nodes, Nodes *out);

static void add_copies_in_loop(Crossings *crossings, Node *loop) {
    Nodes body = {0};
    EACH (carry, loop->repeat.carries) add_copy(crossings, carry->current, &body);
    add_copies(crossings, loop->repeat.body, &body);
    loop->repeat.body = body;
    EACH (carry, loop->repeat.carries) {
        if (!is_per_rank(crossings, carry->current)) continue;
        carry->initial = tensor_replaced(&crossings->copies, carry->initial);
        carry->next = tensor_replaced(&crossings->copies, carry->next);
    }
}

static void add_copies(Crossings *crossings, Nodes nodes, Nodes *out) {
    EACH (each, nodes) {
        Node *node = *each;
        if (node->kind == NODE_REPEAT) add_copies_in_loop(crossings, node);
        if (node_output(node) && reads_per_rank(crossings, node))
            node_replace_reads(node, &crossings->to_copies);
        PUSH(crossings->ctx, *out, node);
        Tensors defined = {0};
        node_defines(crossings->ctx, node, &defined);
        EACH (tensor, defined) add_copy(crossings, *tensor, out);
    }
}

void mark_crossings(Sweep *sweep, Tensors results, Tensors gradients) {
    Function *fn = sweep->fn;
    Crossings crossings = {fn, sweep->ctx, sweep->active, &sweep->ranks->summed,
                           .per_rank = differing_tensors(fn)};
    crossings.to_copies = tensor_replacement(sweep->ctx, &crossings.copies);
    count_repeats(&crossings, fn->nodes, 1);
    for (int at = 0; at < results.count; at++)
        note_arrival(&crossings, results.at[at], !gradients.at[at]->replicated);
    find_arrivals(&crossings, fn->nodes);

    Nodes nodes = {0};
    EACH (argument, fn->arguments) add_copy(&crossings, *argument, &nodes);
    add_copies(&crossings, fn->nodes, &nodes);
    fn->nodes = nodes;
    for (int at = 0; at < results.count; at++)
        if (!gradients.at[at]->replicated)
            results.at[at] = tensor_replaced(&crossings.copies, results.at[at]);
}
