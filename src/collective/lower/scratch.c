/* Lays out one rank's scratch. Chunks that some step uses together form a region, and those that none uses
 * get no memory. A region takes over another's memory only where the waits already order all their uses, so
 * reuse costs no wait and no parallelism. */
#include <stdlib.h>
#include <string.h>

#include "collective/lower/lowering.h"

/* These bound the search, so that it stays linear. */
enum { MAX_CANDIDATES = 32, MAX_PAIRS = 4096 };

typedef struct {
    int cell, count, instruction;
} Use;
typedef VEC(Use) Uses;

typedef struct Region {
    int cell, count;
    const Use *uses;
    int use_count, first_instruction;
    struct Region *owner; /* the first to have its memory; the rest is set only there */
    int room, offset;
} Region;
typedef VEC(Region) Regions;

static void add_use(Context *ctx, Uses *uses, Address address, int count, int instruction) {
    if (address.area == AREA_SCRATCH) PUSH(ctx, *uses, (Use){address.index, count, instruction});
}

static Uses find_uses(Context *ctx, const Lowering *lowering, int rank) {
    Uses uses = {0};
    for (int at = lowering->first_instruction[rank]; at < lowering->first_instruction[rank + 1]; at++) {
        const Instruction *instruction = &lowering->instructions[at];
        const Move *move =
            &lowering->moves[instruction->tail != NONE ? instruction->tail : instruction->send];
        const StepTraits *traits = &step_traits[instruction->kind];
        if (traits->reads_src)
            add_use(ctx, &uses, traits->receives ? move->operand : move->src, move->count, at);
        if (traits->writes_dst) add_use(ctx, &uses, move->dst, move->count, at);
    }
    return uses;
}

static int by_cell(const void *one, const void *other) {
    return ((const Use *)one)->cell - ((const Use *)other)->cell;
}

static Regions find_regions(Context *ctx, Uses uses) {
    Regions regions = {0};
    qsort(uses.at, (size_t)uses.count, sizeof(Use), by_cell);
    EACH (use, uses) {
        if (!regions.count || use->cell >= LAST(regions).cell + LAST(regions).count)
            PUSH(ctx, regions,
                 (Region){
                     .cell = use->cell, .uses = use, .first_instruction = use->instruction, .offset = NONE});
        Region *region = &LAST(regions);
        region->use_count++;
        if (use->cell + use->count > region->cell + region->count)
            region->count = use->cell + use->count - region->cell;
        if (use->instruction < region->first_instruction) region->first_instruction = use->instruction;
    }
    return regions;
}

static bool ends_before(const RankOrder *order, const Region *earlier, const Region *later) {
    if ((int64_t)earlier->use_count * later->use_count > MAX_PAIRS) return false;
    for (int one = 0; one < earlier->use_count; one++)
        for (int other = 0; other < later->use_count; other++)
            if (!finishes_before(order, earlier->uses[one].instruction, later->uses[other].instruction))
                return false;
    return true;
}

static int by_first_use(const void *left, const void *right) {
    const Region *one = *(Region *const *)left, *other = *(Region *const *)right;
    return one->first_instruction != other->first_instruction
               ? one->first_instruction - other->first_instruction
               : one->cell - other->cell;
}

/* The front of the sorted list becomes the tenants: the latest region in each piece of memory, newest last.
 */
static void share_memory(Context *ctx, const RankOrder *order, Regions regions) {
    Region **list = NEW_ARRAY(ctx, Region *, regions.count);
    for (int at = 0; at < regions.count; at++) list[at] = &regions.at[at];
    qsort((void *)list, (size_t)regions.count, sizeof(Region *), by_first_use);
    int tenants = 0;
    for (int at = 0; at < regions.count; at++) {
        Region *region = list[at];
        int old = tenants > MAX_CANDIDATES ? tenants - MAX_CANDIDATES : 0;
        while (old < tenants && !ends_before(order, list[old], region)) old++;
        region->owner = old < tenants ? list[old]->owner : region;
        if (old < tenants)
            memmove((void *)&list[old], (void *)&list[old + 1], (size_t)(--tenants - old) * sizeof(Region *));
        list[tenants++] = region;
        if (region->count > region->owner->room) region->owner->room = region->count;
    }
}

void lay_out_scratch(Context *temporary, Lowering *lowering, const RankOrder *order, int rank) {
    const Uses uses = find_uses(temporary, lowering, rank);
    if (!uses.count) return;
    const Regions regions = find_regions(temporary, uses);
    share_memory(temporary, order, regions);
    EACH (region, regions) {
        Region *owner = region->owner;
        if (owner->offset == NONE) {
            owner->offset = lowering->scratch_chunks[rank];
            lowering->scratch_chunks[rank] += owner->room;
        }
        for (int at = 0; at < region->count; at++)
            lowering->scratch_offset[region->cell + at] = owner->offset + at;
    }
    lowering->report.scratch_after += lowering->scratch_chunks[rank];
}
