/* The dead-values pass: removes the nodes, carries and histories that no output and no check depends on. */
#include "tensor/nodes.h"
#include "tensor/passes.h"

static Table live_tensors(const Function *fn) {
    Context *ctx = fn->module->ctx;
    Table definitions = {0}, live = {0};
    Tensors pending = {0};
    find_definitions(ctx, fn->nodes, &definitions);
    graph_roots(fn, &pending);
    while (pending.count) {
        const Tensor *tensor = pending.at[--pending.count];
        if (table_add(ctx, &live, tensor)) tensor_sources(ctx, &definitions, tensor, &pending);
    }
    return live;
}

static void sweep(Nodes *nodes, const Table *live);

/* False if nothing is left of the loop. */
static bool sweep_loop(Node *loop, const Table *live) {
    int kept = 0;
    for (int at = 0; at < loop->repeat.carries.count; at++) {
        Carry carry = loop->repeat.carries.at[at];
        if (carry.history && !table_get(live, carry.history)) carry.history = NULL;
        if (table_get(live, carry.current) || table_get(live, carry.final))
            loop->repeat.carries.at[kept++] = carry;
    }
    loop->repeat.carries.count = kept;
    sweep(&loop->repeat.body, live);
    return loop->repeat.body.count > 0;
}

static void sweep(Nodes *nodes, const Table *live) {
    int kept = 0;
    for (int at = 0; at < nodes->count; at++) {
        Node *node = nodes->at[at];
        if (node_output(node) && !table_get(live, node_output(node))) continue;
        if (node->kind == NODE_REPEAT && !sweep_loop(node, live)) continue;
        nodes->at[kept++] = node;
    }
    nodes->count = kept;
}

void remove_dead_values(Function *fn) {
    const Table live = live_tensors(fn);
    sweep(&fn->nodes, &live);
}

const Pass pass_dead_values = {
    .name = "dead-values",
    .summary = "remove what no result and no check depends on",
    .level = LEVEL_GRAPH,
    .spoils = ALL_ANALYSES,
    .on_function = remove_dead_values,
};
