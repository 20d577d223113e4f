/* A hash table from 64-bit keys to ints. A zeroed one is empty. */
#ifndef PLAIT_BASE_NUMBER_MAP_H
#define PLAIT_BASE_NUMBER_MAP_H

#include "base/context.h"

typedef struct {
    struct NumberSlot *slots;
    size_t count, capacity;
} NumberMap;

int number_map_get(const NumberMap *map, uint64_t key, int if_absent);

/* Where the key's value is kept, until the next key is added. A new key starts with `if_absent`. */
int *number_map_at(Context *ctx, NumberMap *map, uint64_t key, int if_absent);

static inline uint64_t key_of_two(int high, int low) {
    return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}

#endif
