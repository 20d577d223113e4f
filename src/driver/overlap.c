/* Finds arguments that overlap, by sorting their memory. */
#include "driver/overlap.h"

/* A shell sort, because qsort() may allocate. */
static void sort_spans(Span *spans, int count) {
    int gap = 1;
    while (gap < count / 9) gap = 3 * gap + 1;
    for (; gap; gap /= 3) {
        for (int at = gap; at < count; at++) {
            const Span span = spans[at];
            int hole = at;
            for (; hole >= gap && spans[hole - gap].begin > span.begin; hole -= gap)
                spans[hole] = spans[hole - gap];
            spans[hole] = span;
        }
    }
}

void refuse_overlap(Context *ctx, Span *spans, int count) {
    sort_spans(spans, count);
    const Span *furthest = NULL; /* of those so far, the one that ends last: any overlap involves it */
    for (const Span *span = spans; span < spans + count; span++) {
        if (furthest && span->begin < furthest->end) {
            const bool writes = tensor_is_given_back(span->tensor);
            const Tensor *output = (writes ? span : furthest)->tensor,
                         *other = (writes ? furthest : span)->tensor;
            if (tensor_is_given_back(output))
                fail(ctx, STATUS_USAGE, NOWHERE, "the %s '%s' overlaps '%s' in memory",
                     output->inout ? "inout parameter" : "output", output->name, other->name);
        }
        if (!furthest || span->end > furthest->end) furthest = span;
    }
}
