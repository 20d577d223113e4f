/* Where the inputs of a run come from: a list of arrays, converted where that is safe, or a seed. */
#ifndef PLAIT_DRIVER_INPUTS_H
#define PLAIT_DRIVER_INPUTS_H

#include "driver/arrays.h"
#include "ir/function.h"

/* The number of the array for this parameter. Fails if there is none, or if its type cannot convert. */
int input_find(Context *ctx, const PlaitArrays *inputs, const char *name, const Tensor *declared, int likely);

/* Fills `data` with that array in the declared type, with a note if that converts it. */
void input_read(Context *ctx, const PlaitArrays *inputs, int number, const Tensor *declared, void *data);

/* The file of the inputs, as the place of a note. */
Pos inputs_pos(Context *ctx, const PlaitArrays *inputs);

/* Floats are bell-shaped with this deviation, and the rest are 0 or 1. The seed and the name decide them. */
void input_randomize(const PlaitTensor *tensor, const char *name, uint64_t seed, double deviation);

#endif
