/* NumPy's .npz files. Arrays are read one at a time, straight into their final memory. */
#ifndef PLAIT_BASE_NPZ_H
#define PLAIT_BASE_NPZ_H

#include "base/array.h"
#include "base/context.h"

typedef struct Npz Npz;

/* Reads the directory and each array's header. The file stays open as long as the context. */
Npz *npz_open(Context *ctx, const char *path);
int npz_count(const Npz *npz);
const char *npz_name(const Npz *npz, int number);

/* The array's name, type and shape as stored. Its data is NULL. Fails if the array is of a kind that
 * cannot be read, such as strings: look for arrays by npz_name(), and unused ones do no harm. */
const Array *npz_describe(const Npz *npz, int number);

/* Fills `data` in C order and this machine's byte order, converting to `type` by scalar_convert(). */
void npz_read(Npz *npz, int number, DType type, void *data);

/* Replaces the file all at once or not at all. NumPy has no bf16, so it is widened to float32. */
void npz_write(Context *ctx, const char *path, const Array *arrays, int count);

#endif
