/* The graph: pure tensor values in index notation, in an order in which they can be computed.
 *
 * Each tensor is an input or is defined by exactly one node; outputs are defined outside any loop, and
 * later nodes may read them. So are the updates of inout arguments, whose old values every node sees.
 * Every subscript is in range for every iteration, whatever a select around it
 * says: a front end clamps those that might not be, and adds a check. */
#ifndef PLAIT_IR_GRAPH_H
#define PLAIT_IR_GRAPH_H

#include "ir/exchange.h"

typedef enum { NODE_COMPUTE, NODE_REPEAT, NODE_CHECK, NODE_EXCHANGE } NodeKind;

/* A value that a loop hands from one iteration to the next. The first four have one type and shape. */
typedef struct {
    Tensor *initial; /* defined before the loop */
    Tensor *current; /* defined by the loop, seen in its body */
    Tensor *next;    /* defined by a node of the body, for this carry alone */
    Tensor *final;   /* defined by the loop, seen after it */
    Tensor *history; /* NULL, or like `final`: `current` of each iteration, along a new first axis */
} Carry;

typedef struct Node {
    NodeKind kind;
    Pos pos;
    union {
        /* place = reducer over the axes of value. Without a reducer the subscripts of the place are
         * the axes, in order, with the tensor's shape for extents. With one, each element combines
         * the iterations that address it, or is the identity if none does: a reduction leaves axes out
         * of the place, and a scatter has subscripts that are not plain axes. The value has the
         * tensor's type, but a narrow float tensor may take an f32 value, rounded once at the end. */
        struct {
            Axes axes;
            const Expr *place; /* a load of the tensor that is defined */
            Op reducer;        /* or OP_NONE */
            const Expr *value;
        } compute;
        struct {
            Axis counter; /* the body may use it; its extent is a constant or made of sizes */
            VEC(Carry) carries;
            Nodes body;
        } repeat;
        Check check;       /* over sizes and tensors of rank 0 */
        Exchange exchange; /* defines its output */
    };
} Node;

Node *node_compute(Context *ctx, Pos pos, Axes axes, const Expr *place, Op reducer, const Expr *value);
Node *node_repeat(Context *ctx, Pos pos, Axis counter);
Node *node_check(Context *ctx, Pos pos, Check check);
Node *node_exchange(Context *ctx, Pos pos, Exchange exchange);

#endif
