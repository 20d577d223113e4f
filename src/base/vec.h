/* Growable arrays in a context's memory. A zeroed one is empty. Pushing may move the items. */
#ifndef PLAIT_BASE_VEC_H
#define PLAIT_BASE_VEC_H

#include "base/context.h"

#define VEC(Type) \
    struct { \
        Type *at; \
        int count, capacity; \
    }

/* The item is evaluated first, so it may itself push to the same array. */
#define PUSH(ctx, vec, ...) \
    do { \
        __typeof__(*(vec).at) pushed_ = (__VA_ARGS__); \
        if ((vec).count == (vec).capacity) \
            (vec).at = vec_grow(ctx, (vec).at, &(vec).capacity, sizeof(__typeof__(pushed_))); \
        (vec).at[(vec).count++] = pushed_; \
    } while (0)

#define LAST(vec) ((vec).at[(vec).count - 1])

/* Visits a pointer to each item. The array must not grow meanwhile. */
#define EACH(item, vec) \
    for (__typeof__(*(vec).at) *item = (vec).at; item && item < (vec).at + (vec).count; item++)

void *vec_grow(Context *ctx, const void *items, int *capacity, size_t item_size);

#endif
