/* The drop-algorithms pass: once all-reduces have been split or not, code needs only the algorithms that some
 * exchange runs. */
#include "ir/graph.h"
#include "tensor/passes.h"

static void find_used(Context *ctx, Nodes nodes, Table *used) {
    EACH (each, nodes) {
        const Node *node = *each;
        if (node->kind == NODE_REPEAT) find_used(ctx, node->repeat.body, used);
        if (node->kind != NODE_EXCHANGE) continue;
        if (node->exchange.algorithm) table_add(ctx, used, node->exchange.algorithm);
        if (node->exchange.remainder) table_add(ctx, used, node->exchange.remainder);
    }
}

static void drop_algorithms(Module *module, const PassOptions *options) {
    (void)options;
    Table used = {0};
    EACH (fn, module->functions) find_used(module->ctx, (*fn)->nodes, &used);
    int kept = 0;
    for (int at = 0; at < module->algorithms.count; at++) {
        Algorithm *algorithm = module->algorithms.at[at];
        algorithm->scatter = algorithm->gather = NULL;
        if (table_get(&used, algorithm)) module->algorithms.at[kept++] = algorithm;
    }
    module->algorithms.count = kept;
}

const Pass pass_drop_algorithms = {
    .name = "drop-algorithms",
    .summary = "forget the algorithms, and the halves of them, that no collective call runs",
    .level = LEVEL_GRAPH,
    .on_module = drop_algorithms,
};
