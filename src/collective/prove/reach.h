/* Answers many questions of the form "does this node come before that one?" about one acyclic graph. */
#ifndef PLAIT_COLLECTIVE_PROVE_REACH_H
#define PLAIT_COLLECTIVE_PROVE_REACH_H

#include "base/vec.h"

enum { NODE_EDGES = 3 };

/* Nodes are numbered so that edges come from lower numbers. Those of one chain follow each other. */
typedef struct {
    int from[NODE_EDGES]; /* -1 for none */
    int chain;
} ReachNode;

typedef struct {
    int earlier, later;
} NodePair;
typedef VEC(NodePair) NodePairs;

/* Removes the pairs that a path joins, and keeps the others in some repeatable order. With `first_only` it
 * may stop at, and keep, just one that no path joins. */
void drop_ordered_pairs(Context *ctx, const ReachNode *nodes, NodePairs *pairs, bool first_only);

#endif
