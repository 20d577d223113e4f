/* A priority queue of the numbers below a limit, whose keys can change. Equal keys come out in an order that
 * depends only on the calls. */
#ifndef PLAIT_COLLECTIVE_SIMULATE_HEAP_H
#define PLAIT_COLLECTIVE_SIMULATE_HEAP_H

#include "base/context.h"

typedef struct {
    double key;
    int item;
} HeapEntry;

typedef struct {
    HeapEntry *entries; /* the least is first */
    int *places;        /* by item: its entry's index plus 1, or 0 */
    int count;
} Heap;

Heap heap_new(Context *ctx, int limit);
void heap_set(Heap *heap, int item, double key); /* adds it, or changes its key */
HeapEntry heap_pop(Heap *heap);

/* Of an item that is in the heap. */
static inline double heap_key(const Heap *heap, int item) {
    return heap->entries[heap->places[item] - 1].key;
}

#endif
