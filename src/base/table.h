/* A hash table from pointers to pointers. A zeroed one is empty. It cannot be iterated: an order that
 * depended on addresses would make the compiler's output differ from run to run. */
#ifndef PLAIT_BASE_TABLE_H
#define PLAIT_BASE_TABLE_H

#include "base/context.h"

typedef struct {
    struct TableSlot *slots;
    size_t count, capacity;
} Table;

void *table_get(const Table *table, const void *key); /* NULL if absent */
void table_put(Context *ctx, Table *table, const void *key, const void *value);

/* Uses the table as a set. False if the key was there already. */
bool table_add(Context *ctx, Table *table, const void *key);

/* The record of the key, made zeroed on first use. */
void *table_record(Context *ctx, Table *table, const void *key, size_t size);
#define RECORD(ctx, table, key, Type) ((Type *)table_record(ctx, table, key, sizeof(Type)))

static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15u + 0x632BE59BD9B4E019u;
    return hash ^ (hash >> 29);
}

uint64_t hash_bytes(const void *bytes, size_t length);

#endif
