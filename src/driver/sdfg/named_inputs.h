/* Binds a signature to a list of arrays by name, or to the values that a run on random inputs takes. */
#ifndef PLAIT_DRIVER_SDFG_NAMED_INPUTS_H
#define PLAIT_DRIVER_SDFG_NAMED_INPUTS_H

#include "driver/arrays.h"
#include "driver/sdfg/binding.h"

/* `numbers` gets, for each parameter, its number among the inputs or -1. Only values are read. The
 * communicator may be NULL. */
Binding bind_inputs(Context *ctx, const Signature *signature, const PlaitArrays *inputs, PlaitComm *comm,
                    int *numbers);

/* Values that have no preset are random, but for sizes. */
Binding bind_defaults(Context *ctx, const Signature *signature, uint64_t seed, PlaitComm *comm);

#endif
