/* Dense arrays in C order: what programs take and give, and what array files hold. */
#ifndef PLAIT_BASE_ARRAY_H
#define PLAIT_BASE_ARRAY_H

#include "base/dtype.h"

/* Users' tensors have at most MAX_USER_RANK axes; the compiler adds some for tapes and partial sums. */
enum { MAX_USER_RANK = 8, MAX_RANK = 20 };

typedef struct {
    const char *name;
    DType type;
    int rank;
    int64_t shape[MAX_RANK];
    void *data;
} Array;

#endif
