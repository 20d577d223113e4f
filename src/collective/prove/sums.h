/* Tells which contents are the same sum, without spelling them out. */
#ifndef PLAIT_COLLECTIVE_PROVE_SUMS_H
#define PLAIT_COLLECTIVE_PROVE_SUMS_H

#include "ir/contents.h"

typedef struct {
    const Contents *contents;
    Content *twins;
    uint64_t *prints;
} SumIndex;

SumIndex sums_index(Context *ctx, const Contents *contents);

/* The first content that adds the same terms in the same order, and so has the same bits: a + b is b + a, but
 * (a + b) + c is not a + (b + c). */
Content sum_twin(const SumIndex *index, Content content);

/* Equal for contents with the same terms in any order, even in different graphs. The reverse is only likely.
 */
uint64_t sum_print(const SumIndex *index, Content content);

#endif
