/* Growth of the arrays in vec.h. */
#include "base/vec.h"

#include <limits.h>
#include <string.h>

void *vec_grow(Context *ctx, const void *items, int *capacity, size_t item_size) {
    if (*capacity > INT_MAX / 2) fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory");
    int larger = *capacity ? 2 * *capacity : 4;
    void *moved = allocate(ctx, (size_t)larger, item_size);
    if (items) memcpy(moved, items, (size_t)*capacity * item_size);
    *capacity = larger;
    return moved;
}
