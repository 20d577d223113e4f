/* Compares the final contents with the postcondition. The comparison is exact, and each distinct sum is
 * opened once, however many chunks hold it. */
#include "collective/prove/outcome.h"

#include <string.h>

#include "base/number_map.h"
#include "collective/prove/sums.h"

typedef struct {
    Case *open;
    const Outcome *outcome;
    Context *work;
    SumIndex held, wanted; /* made only if sums may repeat; the second only of a custom collective */
    NumberMap settled;     /* a twin, and what it has been found to equal */
    VEC(Content) stack;
    int *seen_in, openings; /* by rank: the last opening that met it */
    Contributions held_terms, wanted_terms;
} Judge;

void place_given_inputs(const Collective *collective, const Contents *contents, Content *cells) {
    for (int rank = 0; rank < collective->ranks; rank++) {
        Content *input = &cells[collective_cell(collective, rank, (Address){AREA_INPUT, 0})];
        for (Origin origin = {rank, 0}; origin.index < collective->input_chunks; origin.index++)
            if (collective_gives(collective, origin))
                input[origin.index] = content_of_origin(contents, origin);
    }
}

/* Asking settles it, since a comparison that fails ends the proof. */
static bool was_settled(Judge *judge, Content held, int goal) {
    const Content twin = judge->held.twins ? sum_twin(&judge->held, held) : held;
    return (*number_map_at(judge->work, &judge->settled, key_of_two(twin, goal), 0))++;
}

/* Walks the sum as a tree. That cannot blow up, since the first term to come again ends the walk. */
static bool has_each_term_once(Judge *judge, Content held, Wanted wanted) {
    const Contents *contents = judge->outcome->contents;
    int terms = 0;
    judge->openings++;
    judge->stack.count = 0;
    PUSH(judge->work, judge->stack, held);
    while (judge->stack.count) {
        Content content = judge->stack.at[--judge->stack.count];
        for (; content_is_sum(contents, content); content = content_operands(contents, content).left)
            PUSH(judge->work, judge->stack, content_operands(contents, content).right);
        const Origin origin = content_origin(contents, content);
        if (origin.index != wanted.index || origin.rank < wanted.first_rank ||
            origin.rank >= wanted.first_rank + wanted.rank_count ||
            judge->seen_in[origin.rank] == judge->openings)
            return false;
        judge->seen_in[origin.rank] = judge->openings;
        terms++;
    }
    return terms == wanted.rank_count;
}

static bool check_standard_chunk(Judge *judge, int rank, Address address, Content held) {
    const Outcome *outcome = judge->outcome;
    const Wanted wanted = collective_wants(outcome->collective, rank, address.index);
    const Content first = content_of_origin(outcome->contents, (Origin){wanted.first_rank, wanted.index});
    if (!wanted.rank_count || (wanted.rank_count == 1 && held == first)) return true;
    if (content_is_sum(outcome->contents, held) &&
        (was_settled(judge, held, first) || has_each_term_once(judge, held, wanted)))
        return true;
    for (int term = 0; term < wanted.rank_count; term++)
        PUSH(judge->work, judge->wanted_terms, (Contribution){{wanted.first_rank + term, wanted.index}, 1});
    return convict_chunk(judge->open, outcome, rank, address, &judge->wanted_terms);
}

static bool same_terms(const Contributions *one, const Contributions *other) {
    if (one->count != other->count) return false;
    for (int at = 0; at < one->count; at++) {
        const Contribution *term = &one->at[at], *match = &other->at[at];
        if (term->origin.rank != match->origin.rank || term->origin.index != match->origin.index ||
            term->times != match->times)
            return false;
    }
    return true;
}

static bool check_custom_chunk(Judge *judge, int rank, Address address, Content held) {
    const Outcome *outcome = judge->outcome;
    const CustomConditions *custom = &outcome->collective->custom;
    const Content wanted = custom->wanted[collective_cell(outcome->collective, rank, address)];
    if (wanted == UNWRITTEN || (custom->contents == outcome->contents && held == wanted)) return true;
    if (content_is_sum(outcome->contents, held) && was_settled(judge, held, sum_twin(&judge->wanted, wanted)))
        return true;
    content_expand(judge->work, outcome->contents, held, &judge->held_terms);
    content_expand(judge->work, custom->contents, wanted, &judge->wanted_terms);
    /* The prints tell apart terms that come too often to count. */
    if (same_terms(&judge->held_terms, &judge->wanted_terms) &&
        sum_print(&judge->held, held) == sum_print(&judge->wanted, wanted))
        return true;
    return convict_chunk(judge->open, outcome, rank, address, &judge->wanted_terms);
}

static bool check_area(Judge *judge, Area area, bool (*check)(Judge *, int, Address, Content)) {
    const Collective *collective = judge->outcome->collective;
    for (int rank = 0; rank < collective->ranks; rank++) {
        const int first = collective_cell(collective, rank, (Address){area, 0});
        const int count = collective_chunks(collective, rank, area);
        for (int index = 0; index < count; index++) {
            PROGRESS(judge->work, "checking the result", first + index, collective_cell_count(collective));
            if (!check(judge, rank, (Address){area, index}, judge->outcome->cells[first + index]))
                return false;
        }
    }
    return true;
}

/* Uses `settled` afresh, from a print to the first twin that had it. */
static bool check_order(Judge *judge, int rank, Address address, Content held) {
    const Collective *collective = judge->outcome->collective;
    const Content *wanted = collective->custom.wanted;
    if (!content_is_sum(judge->outcome->contents, held)) return true;
    if (wanted && wanted[collective_cell(collective, rank, address)] == UNWRITTEN) return true;
    const Content twin = sum_twin(&judge->held, held);
    return *number_map_at(judge->work, &judge->settled, sum_print(&judge->held, held), twin) == twin;
}

static bool check_postcondition(Judge *judge) {
    const Collective *collective = judge->outcome->collective;
    if (collective->kind != COLLECTIVE_CUSTOM) return check_area(judge, AREA_OUTPUT, check_standard_chunk);
    if (!collective->custom.wanted) {
        judge->open->verdict.result_checked = false;
        return true;
    }
    const Contents *wanted = collective->custom.contents;
    judge->wanted = wanted == judge->outcome->contents ? judge->held : sums_index(judge->work, wanted);
    return check_area(judge, AREA_OUTPUT, check_custom_chunk) &&
           (collective->in_place || check_area(judge, AREA_INPUT, check_custom_chunk));
}

/* Whether outputs may hold one sum that was made more than once. Most all-reduces make each once and copy it,
 * and no other standard collective wants a sum twice. */
static bool may_repeat_sums(const Outcome *outcome) {
    const Collective *collective = outcome->collective;
    if (collective->kind != COLLECTIVE_ALLREDUCE) return collective->kind == COLLECTIVE_CUSTOM;
    const Address output = {AREA_OUTPUT, 0};
    const Content *first = &outcome->cells[collective_cell(collective, 0, output)];
    for (int rank = 1; rank < collective->ranks; rank++)
        if (memcmp(first, &outcome->cells[collective_cell(collective, rank, output)],
                   (size_t)collective->output_chunks * sizeof(Content)) != 0)
            return true;
    return false;
}

bool check_outcome(Case *open, const Outcome *outcome) {
    Context *work = context_child(open->work);
    Judge judge = {.open = open,
                   .outcome = outcome,
                   .work = work,
                   .seen_in = NEW_ARRAY(work, int, outcome->collective->ranks)};
    const bool repeats = may_repeat_sums(outcome);
    if (repeats) judge.held = sums_index(work, outcome->contents);
    const bool is_right = check_postcondition(&judge);
    if (is_right && repeats) {
        judge.settled = (NumberMap){0};
        open->verdict.same_order &= check_area(&judge, AREA_OUTPUT, check_order);
    }
    context_free(work);
    return is_right;
}
