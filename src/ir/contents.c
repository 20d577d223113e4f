/* Spells out the terms of a content, and puts them into words. */
#include "ir/contents.h"

#include <inttypes.h>

#include "base/text.h"

enum { MAX_DESCRIBED_RUNS = 6 };

static int64_t add_saturating(int64_t one, int64_t other) {
    return one > INT64_MAX - other ? INT64_MAX : one + other;
}

/* A sum is younger than its operands. So the youngest in the heap has been reached by all its paths, and is
 * opened once. */
static void heap_push(Context *ctx, ContentTerms *heap, ContentTerm term) {
    PUSH(ctx, *heap, term);
    int at = heap->count - 1;
    for (; at && heap->at[(at - 1) / 2].content < term.content; at = (at - 1) / 2)
        heap->at[at] = heap->at[(at - 1) / 2];
    heap->at[at] = term;
}

static ContentTerm heap_pop(ContentTerms *heap) {
    const ContentTerm top = heap->at[0], last = heap->at[--heap->count];
    int at = 0;
    for (int child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && heap->at[child + 1].content > heap->at[child].content) child++;
        if (heap->at[child].content <= last.content) break;
        heap->at[at] = heap->at[child];
    }
    heap->at[at] = last;
    return top;
}

void content_walk_start(Context *ctx, ContentWalk *walk, const Contents *contents, Content content) {
    walk->ctx = ctx;
    walk->contents = contents;
    walk->heap.count = 0;
    if (content != UNWRITTEN) heap_push(ctx, &walk->heap, (ContentTerm){content, 1});
}

bool content_walk_next(ContentWalk *walk, ContentTerm *term) {
    ContentTerms *heap = &walk->heap;
    if (!heap->count) return false;
    *term = heap_pop(heap);
    while (heap->count && heap->at[0].content == term->content)
        term->times = add_saturating(term->times, heap_pop(heap).times);
    if (!content_is_sum(walk->contents, term->content)) return true;
    const ContentSum sum = content_operands(walk->contents, term->content);
    if (sum.left != UNWRITTEN) heap_push(walk->ctx, heap, (ContentTerm){sum.left, term->times});
    if (sum.right != UNWRITTEN) heap_push(walk->ctx, heap, (ContentTerm){sum.right, term->times});
    return true;
}

void content_expand(Context *ctx, const Contents *contents, Content content, Contributions *out) {
    out->count = 0;
    if (!content_is_sum(contents, content)) {
        if (content != UNWRITTEN) PUSH(ctx, *out, (Contribution){content_origin(contents, content), 1});
        return;
    }
    Context *work = context_child(ctx);
    ContentTerm few[64];
    ContentWalk walk = {.heap = {few, 0, COUNT_OF(few)}};
    content_walk_start(work, &walk, contents, content);
    for (ContentTerm term; content_walk_next(&walk, &term);)
        if (!content_is_sum(contents, term.content))
            PUSH(ctx, *out, (Contribution){content_origin(contents, term.content), term.times});
    context_free(work);
    for (int low = 0, high = out->count - 1; low < high; low++, high--) {
        const Contribution kept = out->at[low];
        out->at[low] = out->at[high];
        out->at[high] = kept;
    }
}

/* A run is one index on neighbouring ranks, each as often as the first. */
static int run_length(const Contributions *terms, int first) {
    const Contribution *run = &terms->at[first];
    int length = 1;
    while (first + length < terms->count && run[length].times == run->times &&
           run[length].origin.index == run->origin.index &&
           run[length].origin.rank == run->origin.rank + length)
        length++;
    return length;
}

static void put_run(Text *text, const Contribution *run, int length) {
    const int rank = run->origin.rank;
    text_printf(text, "input %d of ", run->origin.index);
    if (length == 1)
        text_printf(text, "rank %d", rank);
    else
        text_printf(text, "ranks %d %s %d", rank, length == 2 ? "and" : "to", rank + length - 1);
    if (run->times == 2)
        text_put(text, " (twice)");
    else if (run->times > 2)
        text_printf(text, " (%s%" PRId64 " times)", run->times == INT64_MAX ? "at least " : "", run->times);
}

const char *contributions_list(Context *ctx, const Contributions *contributions) {
    Text text = {.ctx = ctx};
    int at = 0;
    for (int runs = 0; at < contributions->count && runs < MAX_DESCRIBED_RUNS; runs++) {
        const int length = run_length(contributions, at);
        if (at) text_put(&text, at + length == contributions->count ? " and " : ", ");
        put_run(&text, &contributions->at[at], length);
        at += length;
    }
    if (at < contributions->count) text_printf(&text, " and %d more", contributions->count - at);
    return at ? text_string(&text) : "nothing";
}

const char *contributions_describe(Context *ctx, const Contributions *contributions) {
    const char *list = contributions_list(ctx, contributions);
    const bool is_sum = contributions->count > 1 || (contributions->count && contributions->at[0].times > 1);
    return is_sum ? format(ctx, "the sum of %s", list) : list;
}
