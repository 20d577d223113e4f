/* Generated code takes it for granted that nothing which it writes overlaps another argument. */
#ifndef PLAIT_DRIVER_OVERLAP_H
#define PLAIT_DRIVER_OVERLAP_H

#include "ir/function.h"

typedef struct {
    uintptr_t begin, end;
    const Tensor *tensor;
} Span;

/* Sorts the spans, none of which is empty. It allocates nothing. */
void refuse_overlap(Context *ctx, Span *spans, int count);

#endif
