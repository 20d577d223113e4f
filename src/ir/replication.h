/* Which values of a graph are the same on all ranks. */
#ifndef PLAIT_IR_REPLICATION_H
#define PLAIT_IR_REPLICATION_H

#include "ir/graph.h"

/* Why a tensor may differ between the ranks. Without a source, the difference starts here. */
typedef struct {
    const Tensor *source; /* that it is made from, and that differs */
    const Node *node;     /* that defines it; NULL for an input */
} Difference;

/* From each tensor that may differ to its Difference. The others are replicated: inputs that are declared so,
 * the outputs of all-reduces and all-gathers, and what is computed from those alone, without the rank. */
Table differing_tensors(const Function *fn);

/* The same for one formula: NULL if it is replicated, else words for where its difference starts. */
const char *difference_text(const Function *fn, const Table *differing, const Expr *formula);

static inline bool exchange_replicates(const Exchange *exchange) {
    return exchange->kind == COLLECTIVE_ALLREDUCE || exchange->kind == COLLECTIVE_ALLGATHER;
}

#endif
