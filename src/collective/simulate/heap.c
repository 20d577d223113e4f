/* A binary heap that knows where each item is. */
#include "collective/simulate/heap.h"

Heap heap_new(Context *ctx, int limit) {
    return (Heap){NEW_ARRAY(ctx, HeapEntry, limit), NEW_ARRAY(ctx, int, limit), 0};
}

static void put(Heap *heap, int at, HeapEntry entry) {
    heap->entries[at] = entry;
    heap->places[entry.item] = at + 1;
}

/* Moves the hole at `at` to where the entry belongs. */
static void sift(Heap *heap, int at, HeapEntry entry) {
    const HeapEntry *entries = heap->entries;
    for (; at > 0 && entry.key < entries[(at - 1) / 2].key; at = (at - 1) / 2)
        put(heap, at, entries[(at - 1) / 2]);
    for (int child = 2 * at + 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && entries[child + 1].key < entries[child].key;
        if (entries[child].key >= entry.key) break;
        put(heap, at, entries[child]);
    }
    put(heap, at, entry);
}

void heap_set(Heap *heap, int item, double key) {
    sift(heap, heap->places[item] ? heap->places[item] - 1 : heap->count++, (HeapEntry){key, item});
}

HeapEntry heap_pop(Heap *heap) {
    const HeapEntry least = heap->entries[0];
    heap->places[least.item] = 0;
    if (--heap->count) sift(heap, 0, heap->entries[heap->count]);
    return least;
}
