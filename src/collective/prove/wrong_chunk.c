/* The story of a chunk that ends up wrong: which terms it lacks or has too often, and who did that. */
#include "collective/prove/outcome.h"

#include "base/text.h"

typedef struct {
    Contributions missing, repeated, foreign; /* `repeated` has how often the chunk holds each */
    int64_t allowed;                          /* how often the first repeated term is wanted */
    bool shares_a_term;
} Difference;

static int compare_origins(Origin one, Origin other) {
    return one.rank != other.rank ? one.rank - other.rank : one.index - other.index;
}

static Difference subtract(Context *work, const Contributions *held, const Contributions *wanted) {
    Difference difference = {0};
    for (int has = 0, wants = 0; has < held->count || wants < wanted->count;) {
        const int order = has == held->count ? 1
                          : wants == wanted->count
                              ? -1
                              : compare_origins(held->at[has].origin, wanted->at[wants].origin);
        if (order < 0) PUSH(work, difference.foreign, held->at[has++]);
        if (order > 0) PUSH(work, difference.missing, wanted->at[wants++]);
        if (order) continue;
        const Contribution term = held->at[has++];
        const int64_t allowed = wanted->at[wants++].times;
        difference.shares_a_term = true;
        if (term.times < allowed)
            PUSH(work, difference.missing, (Contribution){term.origin, allowed - term.times});
        if (term.times <= allowed) continue;
        if (!difference.repeated.count) difference.allowed = allowed;
        PUSH(work, difference.repeated, term);
    }
    return difference;
}

static int64_t times_in(const Contents *contents, const int64_t *times, Content content, Content term) {
    return content_is_sum(contents, content) ? times[content - contents_first_sum(contents)]
                                             : content == term;
}

/* The number of a sum within `held` that has the term too often, though neither of its operands has. */
static int first_to_repeat(Context *work, const Contents *contents, Content held, Content term,
                           int64_t allowed) {
    const int count = held - contents_first_sum(contents) + 1;
    int64_t *times = NEW_ARRAY(work, int64_t, count);
    for (int number = 0; number < count; number++) {
        const ContentSum sum = contents->sums.at[number];
        if (__builtin_add_overflow(times_in(contents, times, sum.left, term),
                                   times_in(contents, times, sum.right, term), &times[number]))
            times[number] = INT64_MAX;
    }
    for (;;) {
        const ContentSum sum = content_operands(contents, held);
        if (times_in(contents, times, sum.left, term) > allowed)
            held = sum.left;
        else if (times_in(contents, times, sum.right, term) > allowed)
            held = sum.right;
        else
            return held - contents_first_sum(contents);
    }
}

static Pos tell_repeat(Case *open, const Outcome *outcome, Content held, const Difference *difference) {
    const Origin origin = difference->repeated.at[0].origin;
    const Content term = content_of_origin(outcome->contents, origin);
    const Culprit adder = outcome->adder(
        outcome->history, first_to_repeat(open->work, outcome->contents, held, term, difference->allowed));
    tell(open, adder.pos, "%s adds input %d of rank %d to a sum that already has it", adder.name,
         origin.index, origin.rank);
    return adder.pos;
}

static void add_complaint(Text *text, const char *before, const Contributions *terms) {
    if (!terms->count) return;
    text_printf(text, "%s%s %s", text->length ? "; it " : "", before, contributions_list(text->ctx, terms));
}

static const char *complain(Context *work, const Contributions *held, const Contributions *wanted,
                            const Difference *difference) {
    if (!held->count)
        return format(work, "is never written; it should hold %s", contributions_describe(work, wanted));
    if (!difference->shares_a_term)
        return format(work, "holds %s, but should hold %s", contributions_describe(work, held),
                      contributions_describe(work, wanted));
    Text text = {.ctx = work};
    add_complaint(&text, "lacks", &difference->missing);
    add_complaint(&text, "counts a contribution too often:", &difference->repeated);
    add_complaint(&text, "should not include", &difference->foreign);
    return text.length ? text_string(&text) : "has the right terms, but not as often as it should";
}

bool convict_chunk(Case *open, const Outcome *outcome, int rank, Address address,
                   const Contributions *wanted) {
    Context *work = open->work;
    const int cell = collective_cell(outcome->collective, rank, address);
    const char *name = format(work, "%s of rank %d", chunks_name(work, address, 1), rank);
    Contributions held = {0};
    content_expand(work, outcome->contents, outcome->cells[cell], &held);
    const Difference difference = subtract(work, &held, wanted);
    const Culprit writer = outcome->last_writer(outcome->history, cell);

    Pos pos = writer.name ? writer.pos : outcome->pos;
    if (difference.repeated.count) pos = tell_repeat(open, outcome, outcome->cells[cell], &difference);
    if (writer.name)
        tell(open, writer.pos, "%s is the last to write %s, and leaves %s", writer.name, name,
             contributions_describe(work, &held));
    else if (held.count)
        tell(open, outcome->pos, "nothing writes %s, so it keeps what it had at the start", name);
    return convict(open, VERDICT_WRONG_RESULT, pos, "%s %s", name,
                   complain(work, &held, wanted, &difference));
}
