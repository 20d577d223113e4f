/* A merged run has one count, room for 16 sources, and reads all of them before it writes. */
#include "ir/reduce_runs.h"

static bool reads_own_dst(const Collective *collective, int rank, const Step *step) {
    const Address src = collective_resolve(collective, rank, (Address){(Area)step->src_area, 0});
    const Address dst = collective_resolve(collective, rank, (Address){(Area)step->dst_area, 0});
    return src.area == dst.area && (int64_t)src.index + step->src == (int64_t)dst.index + step->dst;
}

BadMerge find_bad_merge(const Schedule *schedule) {
    for (int number = 0; number < schedule->block_count; number++) {
        const Threadblock *block = &schedule->blocks[number];
        for (int at = block->first_step + 1, length = 1; at < block->first_step + block->step_count; at++) {
            const Step *step = &schedule->steps[at];
            length = reduces_merge(step - 1, step) ? length + 1 : 1;
            if (length == 1) continue;
            if (step->count != step[-1].count) return (BadMerge){number, at, "although their counts differ"};
            if (length > MAX_MERGED_REDUCES)
                return (BadMerge){number, at, "although a merged run holds only 16 reduces"};
            if (reads_own_dst(&schedule->collective, block->rank, step))
                return (BadMerge){number, at, "although it reads what that one writes"};
        }
    }
    return (BadMerge){0};
}
