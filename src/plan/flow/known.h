/* The values that rank-0 tensors are known to hold, with a history: where paths meet, what changed since they
 * parted is forgotten. A point in the history is a count of changes. */
#ifndef PLAIT_PLAN_FLOW_KNOWN_H
#define PLAIT_PLAN_FLOW_KNOWN_H

#include "ir/function.h"

typedef struct {
    struct Held *held;
    const Expr *before;
} Change;

typedef struct {
    Context *ctx;
    Table by_tensor;
    VEC(Change) changes;
    int restorations;
} KnownValues;

const Expr *known_value(const KnownValues *known, const Tensor *tensor);     /* NULL if it is not known */
void known_set(KnownValues *known, const Tensor *tensor, const Expr *value); /* NULL forgets it */

void known_restore(KnownValues *known, int point);
void known_forget_since(KnownValues *known, int point);

#endif
