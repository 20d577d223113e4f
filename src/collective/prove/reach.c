/* A clock with an entry for every chain would be quadratic. Instead each sweep over the graph carries a small
 * clock for a batch of the nodes that are asked about, and covers only the stretch that its questions span.
 *
 * A chain with many such nodes takes one lane of the clock, which holds the latest of its nodes that is known
 * to be done. The nodes of other chains take one bit each. */
#include "collective/prove/reach.h"

#include <stdlib.h>

enum { LANES = 8, LANE_BITS = 32 };

typedef struct {
    int32_t lanes[LANES];
} Clock;

typedef struct {
    NodePair pair;
    int group; /* the questions of a group share a place in the clock: a chain, or an earlier node */
    int place;
} Question;
typedef VEC(Question) Questions;

typedef struct {
    Context *ctx;
    const ReachNode *nodes;
    Clock *clocks; /* of the nodes from `first` on */
    int first;
    bool in_bits;
} Sweep;

static int compare_questions(const void *one_pointer, const void *other_pointer) {
    const Question *one = one_pointer, *other = other_pointer;
    if (one->group != other->group) return one->group - other->group;
    if (one->pair.earlier != other->pair.earlier) return one->pair.earlier - other->pair.earlier;
    return one->pair.later - other->pair.later;
}

static void sort_questions(Question *questions, int count) {
    if (count) qsort(questions, (size_t)count, sizeof(Question), compare_questions);
}

static void mark(const Sweep *sweep, const Question *question) {
    int32_t *lanes = sweep->clocks[question->pair.earlier - sweep->first].lanes;
    if (sweep->in_bits)
        lanes[question->place / LANE_BITS] |= (int32_t)(1u << question->place % LANE_BITS);
    else
        lanes[question->place] = question->pair.earlier + 1;
}

static bool is_ordered(const Sweep *sweep, const Question *question) {
    const int32_t *lanes = sweep->clocks[question->pair.later - sweep->first].lanes;
    if (sweep->in_bits)
        return (uint32_t)lanes[question->place / LANE_BITS] >> question->place % LANE_BITS & 1;
    return lanes[question->place] > question->pair.earlier;
}

static void join(Clock *restrict clock, const Clock *restrict other, bool in_bits) {
    if (in_bits)
        for (int lane = 0; lane < LANES; lane++) clock->lanes[lane] |= other->lanes[lane];
    else
        for (int lane = 0; lane < LANES; lane++)
            clock->lanes[lane] =
                clock->lanes[lane] > other->lanes[lane] ? clock->lanes[lane] : other->lanes[lane];
}

static void answer_batch(Sweep *sweep, const Question *batch, int count, NodePairs *unordered) {
    int last = 0;
    sweep->first = batch->pair.earlier;
    for (int at = 0; at < count; at++) {
        if (batch[at].pair.earlier < sweep->first) sweep->first = batch[at].pair.earlier;
        if (batch[at].pair.later > last) last = batch[at].pair.later;
    }
    const int first = sweep->first;
    for (int node = first; node <= last; node++) sweep->clocks[node - first] = (Clock){0};
    for (int at = 0; at < count; at++) mark(sweep, &batch[at]);
    for (int node = first; node <= last; node++)
        for (int edge = 0; edge < NODE_EDGES; edge++) {
            const int from = sweep->nodes[node].from[edge];
            if (from >= first)
                join(&sweep->clocks[node - first], &sweep->clocks[from - first], sweep->in_bits);
        }
    for (int at = 0; at < count; at++)
        if (!is_ordered(sweep, &batch[at])) unordered->at[unordered->count++] = batch[at].pair;
}

static void answer_all(Sweep *sweep, Questions questions, NodePairs *unordered, bool first_only) {
    const int places = sweep->in_bits ? LANES * LANE_BITS : LANES;
    for (int first = 0, end = 0; first < questions.count && !(first_only && unordered->count); first = end) {
        for (int place = 0; end < questions.count; end++) {
            if (end > first && questions.at[end].group != questions.at[end - 1].group && ++place == places)
                break;
            questions.at[end].place = place;
        }
        answer_batch(sweep, &questions.at[first], end - first, unordered);
        if (first_only) report_progress(sweep->ctx, "looking for races", end, questions.count);
    }
}

/* Takes the questions about chains with few earlier nodes out of those that are sorted by chain. */
static Questions take_sparse_chains(Context *work, Questions *by_chain) {
    Questions by_node = {.at = NEW_ARRAY(work, Question, by_chain->count)};
    Question *all = by_chain->at;
    int kept = 0;
    for (int first = 0, end = 0; first < by_chain->count; first = end) {
        int distinct = 0;
        for (; end < by_chain->count && all[end].group == all[first].group; end++)
            distinct += end == first || all[end].pair.earlier != all[end - 1].pair.earlier;
        for (int at = first; at < end; at++)
            if (distinct > LANE_BITS)
                all[kept++] = all[at];
            else
                by_node.at[by_node.count++] = (Question){.pair = all[at].pair, .group = all[at].pair.earlier};
    }
    by_chain->count = kept;
    sort_questions(by_node.at, by_node.count);
    return by_node;
}

void drop_ordered_pairs(Context *ctx, const ReachNode *nodes, NodePairs *pairs, bool first_only) {
    if (!pairs->count) return;
    Context *work = context_child(ctx);
    Questions by_chain = {.at = NEW_ARRAY(work, Question, pairs->count)};
    int last = 0;
    EACH (pair, *pairs) {
        by_chain.at[by_chain.count++] = (Question){.pair = *pair, .group = nodes[pair->earlier].chain};
        if (pair->later > last) last = pair->later;
    }
    sort_questions(by_chain.at, by_chain.count);
    const Questions by_node = take_sparse_chains(work, &by_chain);
    Sweep sweep = {.ctx = work, .nodes = nodes, .clocks = NEW_ARRAY(work, Clock, last + 1), .in_bits = true};
    pairs->count = 0;
    answer_all(&sweep, by_node, pairs, first_only);
    sweep.in_bits = false;
    answer_all(&sweep, by_chain, pairs, first_only);
    context_free(work);
}
