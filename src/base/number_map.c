/* Open addressing with linear probing. */
#include "base/number_map.h"

#include "base/table.h"

typedef struct NumberSlot {
    uint64_t key;
    int value;
    bool used;
} NumberSlot;

static NumberSlot *slot_of(const NumberMap *map, uint64_t key) {
    const size_t mask = map->capacity - 1;
    size_t slot = hash_mix(hash_mix(0, key), 0) & mask;
    while (map->slots[slot].used && map->slots[slot].key != key) slot = (slot + 1) & mask;
    return &map->slots[slot];
}

static void grow(Context *ctx, NumberMap *map) {
    NumberMap larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    larger.slots = NEW_ARRAY(ctx, NumberSlot, larger.capacity);
    for (size_t slot = 0; slot < map->capacity; slot++)
        if (map->slots[slot].used) *slot_of(&larger, map->slots[slot].key) = map->slots[slot];
    *map = larger;
}

int number_map_get(const NumberMap *map, uint64_t key, int if_absent) {
    const NumberSlot *slot = map->capacity ? slot_of(map, key) : NULL;
    return slot && slot->used ? slot->value : if_absent;
}

int *number_map_at(Context *ctx, NumberMap *map, uint64_t key, int if_absent) {
    if (2 * map->count >= map->capacity) grow(ctx, map);
    NumberSlot *slot = slot_of(map, key);
    if (!slot->used) {
        *slot = (NumberSlot){key, if_absent, true};
        map->count++;
    }
    return &slot->value;
}
