/* Open addressing with linear probing. */
#include "base/table.h"

typedef struct TableSlot {
    const void *key, *value;
} TableSlot;

static TableSlot *slot_of(const Table *table, const void *key) {
    const size_t mask = table->capacity - 1;
    size_t slot = hash_mix(0, (uintptr_t)key) & mask;
    while (table->slots[slot].key && table->slots[slot].key != key) slot = (slot + 1) & mask;
    return &table->slots[slot];
}

static void grow(Context *ctx, Table *table) {
    Table larger = {.count = table->count, .capacity = table->capacity ? 4 * table->capacity : 16};
    larger.slots = NEW_ARRAY(ctx, TableSlot, larger.capacity);
    for (size_t slot = 0; slot < table->capacity; slot++)
        if (table->slots[slot].key) *slot_of(&larger, table->slots[slot].key) = table->slots[slot];
    *table = larger;
}

void *table_get(const Table *table, const void *key) {
    return table->capacity ? (void *)slot_of(table, key)->value : NULL;
}

void table_put(Context *ctx, Table *table, const void *key, const void *value) {
    if (2 * table->count >= table->capacity) grow(ctx, table);
    TableSlot *slot = slot_of(table, key);
    if (!slot->key) table->count++;
    *slot = (TableSlot){key, value};
}

bool table_add(Context *ctx, Table *table, const void *key) {
    if (table_get(table, key)) return false;
    table_put(ctx, table, key, key);
    return true;
}

void *table_record(Context *ctx, Table *table, const void *key, size_t size) {
    void *record = table_get(table, key);
    if (!record) {
        record = allocate(ctx, 1, size);
        table_put(ctx, table, key, record);
    }
    return record;
}

uint64_t hash_bytes(const void *bytes, size_t length) {
    uint64_t hash = length;
    for (size_t at = 0; at < length; at++) hash = hash_mix(hash, ((const unsigned char *)bytes)[at]);
    return hash;
}
