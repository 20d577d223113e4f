/* Deadlocks: whether there is one, the waits that make it, and the size of call at which one begins. */
#include "collective/prove/proof.h"

#include <inttypes.h>
#include <limits.h>

#include "base/number_map.h"
#include "base/text.h"
#include "collective/prove/run.h"

enum { TOLD_AT_EACH_END = 5 }; /* of a long cycle */

static bool is_stuck(const Run *run, int block) {
    return run->runners[block].step < run->runners[block].end;
}

/* The step that a stuck block needs; NO_LINK if there is none. For room, it is the receive that would take
 * the block's own message, which is in the block that must make the room. */
static int needed_step(const Run *run, int block) {
    const int step = run->runners[block].step;
    switch (run_hold(run, block)) {
    case HELD_BY_SIGNAL: return run->links->signaller[step];
    case HELD_BY_MESSAGE: return run->links->sender[step];
    default: return run->links->receiver[step];
    }
}

static int needed_block(const Run *run, int block) {
    return run->links->block_of[needed_step(run, block)];
}

static bool convict_endless_wait(Proof *proof, const Run *run, int number) {
    const Schedule *schedule = proof->schedule;
    const Threadblock *block = &schedule->blocks[number];
    const int at = run->runners[number].step;
    if (run_hold(run, number) == HELD_BY_MESSAGE) {
        const int upstream = proof->links.upstream[number];
        if (upstream != NO_LINK)
            tell(&proof->open, block_pos(proof, upstream), "%s has fewer sends than %s has receives",
                 block_name(proof, upstream), block_name(proof, number));
        return convict(&proof->open, VERDICT_DEADLOCK, step_pos(proof, at),
                       "%s waits for a message that rank %d never sends on channel %d", step_name(proof, at),
                       block->recv_peer, block->channel);
    }
    const Step *step = &schedule->steps[at];
    const int awaited =
        schedule->blocks[schedule->ranks[block->rank].first_block + step->wait_block].first_step +
        step->wait_step;
    tell(&proof->open, step_pos(proof, awaited),
         "neither %s nor a later step of its threadblock publishes (hasdep)", step_name(proof, awaited));
    return convict(&proof->open, VERDICT_DEADLOCK, step_pos(proof, at),
                   "%s waits for threadblock %d step %d, which never signals", step_name(proof, at),
                   step->wait_block, step->wait_step);
}

static Pos hold_pos(const Proof *proof, const Run *run, int block) {
    return (run_hold(run, block) == HELD_BY_ROOM ? send_pos : step_pos)(proof, run->runners[block].step);
}

static const char *describe_need(const Proof *proof, const Run *run, int block) {
    Context *work = proof->open.work;
    const int needed = needed_step(run, block);
    const Hold hold = run_hold(run, block);
    if (hold == HELD_BY_SIGNAL) return format(work, "%s to finish", step_name(proof, needed));
    if (hold == HELD_BY_MESSAGE) return format(work, "a message from %s", step_name(proof, needed));
    if (!run->slots) return format(work, "%s to take its message", step_name(proof, needed));
    return format(work, "room to send: %s has yet to take the %d message%s that its connection holds",
                  block_name(proof, needed_block(run, block)), run->slots, plural(run->slots));
}

static bool convict_cycle(Proof *proof, const Run *run, int block, const char *circumstance) {
    bool *seen = NEW_ARRAY(proof->open.work, bool, proof->schedule->block_count);
    for (; !seen[block]; block = needed_block(run, block)) seen[block] = true;
    const int first = block;
    int length = 0;
    bool is_full = false;
    do {
        length++;
        is_full |= run->slots && run_hold(run, block) == HELD_BY_ROOM;
        block = needed_block(run, block);
    } while (block != first);

    const int left_out = length > 2 * TOLD_AT_EACH_END + 1 ? length - 2 * TOLD_AT_EACH_END : 0;
    for (int at = 0; at < length; at++, block = needed_block(run, block)) {
        if (at < TOLD_AT_EACH_END || at >= TOLD_AT_EACH_END + left_out)
            tell(&proof->open, hold_pos(proof, run, block), "%s waits for %s",
                 step_name(proof, run->runners[block].step), describe_need(proof, run, block));
        else if (at == TOLD_AT_EACH_END)
            tell(&proof->open, NOWHERE, "... and so on, through %d more threadblocks ...", left_out);
    }
    const char *start = step_name(proof, run->runners[first].step);
    if (length == 1)
        return convict(&proof->open, VERDICT_DEADLOCK, hold_pos(proof, run, first),
                       "%s waits for a step that its own threadblock has yet to finish", start);
    return convict(&proof->open, VERDICT_DEADLOCK, hold_pos(proof, run, first),
                   "%d threadblocks wait for each other%s%s, starting at %s", length,
                   is_full ? " with a connection full" : "", is_full ? circumstance : "", start);
}

/* Whoever a stuck block needs is stuck too. So following the needs ends in a cycle, or at a wait for nobody.
 */
static bool convict_deadlock(Proof *proof, const Run *run, ProofTerms terms) {
    int first = NO_LINK;
    for (int block = 0; block < proof->schedule->block_count; block++) {
        if (!is_stuck(run, block)) continue;
        if (needed_step(run, block) == NO_LINK) return convict_endless_wait(proof, run, block);
        if (first == NO_LINK) first = block;
    }
    const char *circumstance =
        terms.bytes ? format(proof->open.work, " in a call of %" PRId64 " bytes (%d chunk%s to a message)",
                             terms.bytes, run->chunks_per_message, plural(run->chunks_per_message))
                    : "";
    return convict_cycle(proof, run, first, circumstance);
}

bool check_deadlock(Proof *proof, ProofTerms terms) {
    const Schedule *schedule = proof->schedule;
    const int loop_chunks = collective_loop_chunks(&schedule->collective);
    Run run = run_new(proof->open.work, schedule, &proof->links, terms.slots);
    proof->order = run.order;
    return run_through(&run, chunks_per_message(schedule->protocol, loop_chunks, terms.bytes)) ||
           convict_deadlock(proof, &run, terms);
}

/* ---- Sizes ---- */

typedef VEC(const Step *) Samples;

/* One send of each count above 1. */
static Samples wide_sends(Context *work, const Schedule *schedule) {
    Samples samples = {0};
    NumberMap seen = {0};
    for (int at = 0; at < schedule->step_count; at++) {
        const Step *step = &schedule->steps[at];
        if (step->count > 1 && step_traits[step->kind].sends &&
            *number_map_at(work, &seen, (uint64_t)step->count, at) == at)
            PUSH(work, samples, step);
    }
    return samples;
}

/* The most chunks to a message with which some step has more messages than it has with `chunks`. */
static int next_finer_cut(const Samples *samples, int chunks) {
    int next = 1;
    EACH (sample, *samples) {
        const int finer = ((*sample)->count - 1) / step_messages(*sample, chunks);
        if (finer > next) next = finer;
    }
    return next;
}

/* A run with one chunk to a message gives one for any coarser cut: let each message go when its last chunk
 * went. Between other cuts there is no such rule, so they are tried in the order in which growing calls meet
 * them. */
static int64_t search_sizes(Context *work, const Proof *proof, int slots) {
    const Schedule *schedule = proof->schedule;
    const Samples samples = wide_sends(work, schedule);
    if (!samples.count || !slots) return 0;
    Run run = run_new(work, schedule, &proof->links, slots);
    if (run_through(&run, 1)) return 0;
    const int64_t message_bytes = protocol_traits[schedule->protocol].message_bytes;
    const int loop_chunks = collective_loop_chunks(&schedule->collective);
    int64_t last_safe = 0;
    for (int chunks = INT_MAX; chunks == INT_MAX || run_through(&run, chunks);) {
        last_safe = message_bytes / (next_finer_cut(&samples, chunks) + 1) * loop_chunks;
        chunks = chunks_per_message(schedule->protocol, loop_chunks, last_safe + 1);
    }
    return last_safe ? last_safe : 1;
}

int64_t find_deadlock_size(Proof *proof, int slots) {
    Context *work = context_child(proof->open.work);
    const int64_t size = search_sizes(work, proof, slots);
    context_free(work);
    return size;
}
