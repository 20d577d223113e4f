/* The order of a proof's stages (docs/prover.md), and how they name the parts of a schedule. */
#include "collective/prove/proof.h"

#include "base/text.h"

const char *block_name(const Proof *proof, int block) {
    const int rank = proof->schedule->blocks[block].rank;
    return format(proof->open.work, "rank %d threadblock %d", rank,
                  block - proof->schedule->ranks[rank].first_block);
}

/* Searches, since the form is checked before there are links. */
static int block_holding(const Schedule *schedule, int step) {
    int low = 0;
    for (int high = schedule->block_count - 1; low < high;) {
        const int middle = low + (high - low + 1) / 2;
        if (schedule->blocks[middle].first_step <= step)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

const char *step_name(const Proof *proof, int step) {
    const Schedule *schedule = proof->schedule;
    const int block = block_holding(schedule, step), kind = schedule->steps[step].kind;
    return format(proof->open.work, "%s step %d (%s)", block_name(proof, block),
                  step - schedule->blocks[block].first_step,
                  kind < STEP_KIND_COUNT ? step_traits[kind].name : "?");
}

static Pos pos_or_whole(const Schedule *schedule, Site site) {
    return site > 0 ? site_pos(&schedule->sites, site) : schedule->pos;
}

Pos block_pos(const Proof *proof, int block) {
    return pos_or_whole(proof->schedule, proof->schedule->blocks[block].site);
}

Pos step_pos(const Proof *proof, int step) {
    return pos_or_whole(proof->schedule, proof->schedule->steps[step].site);
}

Pos send_pos(const Proof *proof, int step) {
    return pos_or_whole(proof->schedule, proof->schedule->steps[step].send_site);
}

static bool in_each_placement(Proof *proof, bool (*check)(Proof *, const Collective *)) {
    const Schedule *schedule = proof->schedule;
    if (!check(proof, &schedule->collective)) return false;
    if (!schedule->collective.in_place || !schedule->also_out_of_place) return true;
    Collective apart = schedule->collective;
    apart.in_place = false;
    apart.custom = (CustomConditions){0}; /* those speak of the one buffer */
    if (check(proof, &apart)) return true;
    tell(&proof->open, schedule->pos,
         "that is in a call out of place, which the schedule also claims to serve");
    return false;
}

Verdict prove(Context *ctx, const Schedule *schedule, ProofTerms terms) {
    Proof proof = {.open = case_open(ctx), .schedule = schedule};
    if (in_each_placement(&proof, check_form) && check_messages(&proof) && check_deadlock(&proof, terms) &&
        in_each_placement(&proof, check_races) && in_each_placement(&proof, check_values))
        proof.open.verdict.deadlocks_above = find_deadlock_size(&proof, terms.slots);
    return case_close(&proof.open);
}
