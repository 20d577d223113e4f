/* Operations on sorted runs of ranks. */
#include "ir/rank_set.h"

#include <limits.h>
#include <stdlib.h>

#include "base/text.h"

/* The run must not start before the last one. */
static void add_run(Context *ctx, RankSet *set, int first, int end) {
    if (first >= end) return;
    if (!set->count || first > LAST(*set).end)
        PUSH(ctx, *set, (RankRun){first, end});
    else if (end > LAST(*set).end)
        LAST(*set).end = end;
}

RankSet rank_set_run(Context *ctx, int first, int end) {
    RankSet set = {0};
    add_run(ctx, &set, first, end);
    return set;
}

static int compare_runs(const void *one, const void *other) {
    return ((const RankRun *)one)->first - ((const RankRun *)other)->first;
}

RankSet rank_set_of_runs(Context *ctx, RankRun *runs, int count) {
    if (count) qsort(runs, (size_t)count, sizeof *runs, compare_runs);
    RankSet set = {0};
    for (int at = 0; at < count; at++) add_run(ctx, &set, runs[at].first, runs[at].end);
    return set;
}

RankSet rank_set_common(Context *ctx, RankSet one, RankSet other) {
    RankSet common = {0};
    for (int left = 0, right = 0; left < one.count && right < other.count;) {
        const RankRun a = one.at[left], b = other.at[right];
        add_run(ctx, &common, a.first > b.first ? a.first : b.first, a.end < b.end ? a.end : b.end);
        left += a.end <= b.end;
        right += b.end <= a.end;
    }
    return common;
}

RankSet rank_set_without(Context *ctx, RankSet set, RankSet removed) {
    RankSet gaps = {0};
    int first = 0;
    EACH (run, removed) {
        add_run(ctx, &gaps, first, run->first);
        first = run->end;
    }
    add_run(ctx, &gaps, first, INT_MAX);
    return rank_set_common(ctx, set, gaps);
}

int rank_set_size(RankSet set) {
    int size = 0;
    EACH (run, set) size += run->end - run->first;
    return size;
}

static bool has_run(RankSet set, RankRun run) {
    int low = 0, high = set.count;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (set.at[middle].end <= run.first)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set.count && set.at[low].first <= run.first && run.end <= set.at[low].end;
}

bool rank_set_has(RankSet set, int rank) {
    return has_run(set, (RankRun){rank, rank + 1});
}

bool rank_set_covers(RankSet set, RankSet part) {
    EACH (run, part)
        if (!has_run(set, *run)) return false;
    return true;
}

bool rank_set_equal(RankSet one, RankSet other) {
    return rank_set_covers(one, other) && rank_set_covers(other, one);
}

const char *rank_set_text(Context *ctx, RankSet set) {
    Text text = {.ctx = ctx};
    EACH (run, set) {
        text_printf(&text, "%s%d", run == set.at ? "" : ",", run->first);
        if (run->end > run->first + 1) text_printf(&text, "-%d", run->end - 1);
    }
    return text_string(&text);
}
