/* What a chunk holds, symbolically: nothing, one input chunk, or the sum of two earlier contents.
 *
 * A sum costs one node however many terms it has, so tracing and proving stay linear. Terms are spelled out
 * only when somebody asks. */
#ifndef PLAIT_IR_CONTENTS_H
#define PLAIT_IR_CONTENTS_H

#include "base/vec.h"

/* An input chunk. */
typedef struct {
    int rank, index;
} Origin;

/* 0 is UNWRITTEN, then come the input chunks in order, then the sums in the order in which they were made. */
typedef int32_t Content;
enum { UNWRITTEN = 0 };

typedef struct {
    Content left, right;
} ContentSum;

typedef struct {
    Context *ctx;
    int ranks, input_chunks;
    VEC(ContentSum) sums;
} Contents;

static inline Content contents_first_sum(const Contents *contents) {
    return 1 + contents->ranks * contents->input_chunks;
}

static inline bool content_is_sum(const Contents *contents, Content content) {
    return content >= contents_first_sum(contents);
}

static inline Content content_of_origin(const Contents *contents, Origin origin) {
    return 1 + origin.rank * contents->input_chunks + origin.index;
}

/* Of a content that is neither unwritten nor a sum. */
static inline Origin content_origin(const Contents *contents, Content content) {
    return (Origin){(content - 1) / contents->input_chunks, (content - 1) % contents->input_chunks};
}

static inline Content content_add(Contents *contents, Content left, Content right) {
    PUSH(contents->ctx, contents->sums, (ContentSum){left, right});
    return contents_first_sum(contents) + contents->sums.count - 1;
}

static inline ContentSum content_operands(const Contents *contents, Content sum) {
    return contents->sums.at[sum - contents_first_sum(contents)];
}

/* Visits each sum and input chunk that a content reaches once, from the youngest down, with how often it is
 * reached. A zeroed walk can be started, and started again without new memory. */
typedef struct {
    Content content;
    int64_t times;
} ContentTerm;
typedef VEC(ContentTerm) ContentTerms;

typedef struct {
    Context *ctx;
    const Contents *contents;
    ContentTerms heap;
} ContentWalk;

void content_walk_start(Context *ctx, ContentWalk *walk, const Contents *contents, Content content);
bool content_walk_next(ContentWalk *walk, ContentTerm *term);

/* `times` stops at INT64_MAX. */
typedef struct {
    Origin origin;
    int64_t times;
} Contribution;
typedef VEC(Contribution) Contributions;

/* Replaces `out` with the content's terms, by rank and then index; `out` grows in `ctx`. The time is about
 * linear in the nodes that the content reaches, however often it reaches them. */
void content_expand(Context *ctx, const Contents *contents, Content content, Contributions *out);

/* For people: "nothing", "input 3 of rank 1", "the sum of input 3 of ranks 0 to 7". */
const char *contributions_describe(Context *ctx, const Contributions *contributions);
const char *contributions_list(Context *ctx, const Contributions *contributions); /* without "the sum of" */

#endif
