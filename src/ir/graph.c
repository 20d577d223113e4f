/* Making the nodes of a graph. */
#include "ir/graph.h"

Node *node_compute(Context *ctx, Pos pos, Axes axes, const Expr *place, Op reducer, const Expr *value) {
    Node *node = NEW(ctx, Node);
    *node = (Node){.kind = NODE_COMPUTE, .pos = pos, .compute = {axes, place, reducer, value}};
    return node;
}

Node *node_repeat(Context *ctx, Pos pos, Axis counter) {
    Node *node = NEW(ctx, Node);
    *node = (Node){.kind = NODE_REPEAT, .pos = pos, .repeat = {.counter = counter}};
    return node;
}

Node *node_check(Context *ctx, Pos pos, Check check) {
    Node *node = NEW(ctx, Node);
    *node = (Node){.kind = NODE_CHECK, .pos = pos, .check = check};
    return node;
}

Node *node_exchange(Context *ctx, Pos pos, Exchange exchange) {
    Node *node = NEW(ctx, Node);
    *node = (Node){.kind = NODE_EXCHANGE, .pos = pos, .exchange = exchange};
    return node;
}
