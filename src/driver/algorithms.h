/* The algorithms that a function's collective calls name. */
#ifndef PLAIT_DRIVER_ALGORITHMS_H
#define PLAIT_DRIVER_ALGORITHMS_H

#include "ir/function.h"

/* Fails unless each is right for the module's ranks, and adds in the same order on all of them. All-reduces
 * that come from source get their halves, where they have any. */
void prove_algorithms(Module *module);

#endif
