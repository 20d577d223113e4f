/* The form of a schedule: everything that it names exists, and every message has a receive of its size. */
#include "collective/prove/proof.h"

#include "base/number_map.h"

#define MALFORMED(proof, ...) convict(&(proof)->open, VERDICT_MALFORMED, __VA_ARGS__)

typedef struct {
    Proof *proof;
    const Collective *placement;
    const RankSchedule *rank;
    int chunks[3];  /* of this rank, by Area */
    NumberMap ends; /* the last block to use a peer and a channel, in each direction */
    int64_t moved, scratch;
} Form;

static bool check_end(Form *form, int number, bool sends) {
    Proof *proof = form->proof;
    const Threadblock *block = &proof->schedule->blocks[number];
    const int peer = sends ? block->send_peer : block->recv_peer, ranks = form->placement->ranks;
    const char *verb = sends ? "sends to" : "receives from";
    if (peer == -1) return true;
    if (peer == block->rank)
        return MALFORMED(proof, block_pos(proof, number), "%s %s its own rank", block_name(proof, number),
                         verb);
    if (peer < 0 || peer >= ranks)
        return MALFORMED(proof, block_pos(proof, number), "%s %s rank %d, but the ranks are 0 to %d",
                         block_name(proof, number), verb, peer, ranks - 1);
    int *user =
        number_map_at(proof->open.work, &form->ends, key_of_two(2 * peer + sends, block->channel), -1);
    if (*user < form->rank->first_block) {
        *user = number;
        return true;
    }
    tell(&proof->open, block_pos(proof, *user), "%s is the first to use that connection",
         block_name(proof, *user));
    return MALFORMED(proof, block_pos(proof, number),
                     "%s %s rank %d on channel %d, and so does threadblock %d; each end of a connection must "
                     "belong to one threadblock",
                     block_name(proof, number), verb, peer, block->channel, *user - form->rank->first_block);
}

static bool check_range(Form *form, int at, const char *verb, Address first) {
    Proof *proof = form->proof;
    const int count = proof->schedule->steps[at].count;
    if (first.area > AREA_SCRATCH)
        return MALFORMED(proof, step_pos(proof, at), "%s %s an unknown buffer", step_name(proof, at), verb);
    const int chunks = form->chunks[first.area];
    if (first.index >= 0 && (int64_t)first.index + count <= chunks) return true;
    const char *range = chunks_name(proof->open.work, first, count);
    if (!chunks && first.area != AREA_SCRATCH && collective_is_rooted(form->placement->kind))
        return MALFORMED(proof, step_pos(proof, at),
                         "%s %s %s, but out of place only the root, rank %d, has an %s", step_name(proof, at),
                         verb, range, form->placement->root, area_name(first.area));
    return MALFORMED(proof, step_pos(proof, at), "%s %s %s, but that buffer has %d chunk%s",
                     step_name(proof, at), verb, range, chunks, plural(chunks));
}

static bool check_wait(Form *form, const Threadblock *block, int at) {
    Proof *proof = form->proof;
    const Step *step = &proof->schedule->steps[at];
    if (step->wait_block < 0) {
        if (step->kind != STEP_NOP && (at == block->first_step || step[-1].kind != STEP_NOP)) return true;
        return MALFORMED(proof, step_pos(proof, at),
                         "%s waits for nothing, but a nop and the step after it each need a dependency",
                         step_name(proof, at));
    }
    if (step->wait_block < form->rank->block_count && step->wait_step >= 0 &&
        step->wait_step < proof->schedule->blocks[form->rank->first_block + step->wait_block].step_count)
        return true;
    return MALFORMED(proof, step_pos(proof, at), "%s waits for threadblock %d step %d, which does not exist",
                     step_name(proof, at), step->wait_block, step->wait_step);
}

static bool check_step(Form *form, const Threadblock *block, int at) {
    Proof *proof = form->proof;
    const Step *step = &proof->schedule->steps[at];
    if (step->kind >= STEP_KIND_COUNT)
        return MALFORMED(proof, step_pos(proof, at), "%s has an unknown type", step_name(proof, at));
    if (!check_wait(form, block, at)) return false;
    if (step->kind == STEP_NOP) return true;
    const StepTraits *traits = &step_traits[step->kind];
    if (step->count < 1)
        return MALFORMED(proof, step_pos(proof, at), "%s moves %d chunks, but must move at least one",
                         step_name(proof, at), step->count);
    if (traits->sends && block->send_peer < 0)
        return MALFORMED(proof, send_pos(proof, at), "%s sends, but its threadblock has no peer to send to",
                         step_name(proof, at));
    if (traits->receives && block->recv_peer < 0)
        return MALFORMED(proof, step_pos(proof, at),
                         "%s receives, but its threadblock has no peer to receive from",
                         step_name(proof, at));
    if (traits->reads_src && !check_range(form, at, "reads", step_src(step))) return false;
    if (traits->writes_dst && !check_range(form, at, "writes", step_dst(step))) return false;
    form->moved += step->count;
    if (form->moved <= MAX_MOVED) return true;
    return MALFORMED(proof, step_pos(proof, at), "with %s, the steps pass the limit of %d chunks moved",
                     step_name(proof, at), MAX_MOVED);
}

static bool check_block(Form *form, int number) {
    Proof *proof = form->proof;
    const Schedule *schedule = proof->schedule;
    const Threadblock *block = &schedule->blocks[number];
    if (block->channel < 0 || block->channel >= schedule->channels)
        return MALFORMED(proof, block_pos(proof, number),
                         "%s uses channel %d, but the schedule has %d channel%s", block_name(proof, number),
                         block->channel, schedule->channels, plural(schedule->channels));
    if (!check_end(form, number, true) || !check_end(form, number, false)) return false;
    for (int at = block->first_step; at < block->first_step + block->step_count; at++) {
        PROGRESS(proof->open.work, "checking the form", at, schedule->step_count);
        if (!check_step(form, block, at)) return false;
    }
    return true;
}

bool check_form(Proof *proof, const Collective *placement) {
    const Schedule *schedule = proof->schedule;
    Form form = {.proof = proof, .placement = placement};
    for (int rank = 0; rank < placement->ranks; rank++) {
        form.rank = &schedule->ranks[rank];
        form.chunks[AREA_INPUT] = collective_chunks(placement, rank, AREA_INPUT);
        form.chunks[AREA_OUTPUT] = collective_chunks(placement, rank, AREA_OUTPUT);
        form.chunks[AREA_SCRATCH] = form.rank->scratch_chunks;
        form.scratch += form.rank->scratch_chunks;
        if (form.rank->scratch_chunks < 0)
            return MALFORMED(proof, schedule->pos, "rank %d has a negative amount of scratch", rank);
        if (form.scratch > MAX_CELLS)
            return MALFORMED(proof, schedule->pos, "the scratch of all ranks passes the limit of %d chunks",
                             MAX_CELLS);
        for (int block = 0; block < form.rank->block_count; block++)
            if (!check_block(&form, form.rank->first_block + block)) return false;
    }
    return true;
}

/* A receive without a send is left to the search for deadlocks: it waits for ever. */
bool check_messages(Proof *proof) {
    const Schedule *schedule = proof->schedule;
    proof->links = schedule_links(proof->open.work, schedule);
    for (int at = 0; at < schedule->step_count; at++) {
        const Step *step = &schedule->steps[at];
        if (!step_traits[step->kind].sends) continue;
        const int receiver = proof->links.receiver[at];
        if (receiver == NO_LINK) {
            const Threadblock *block = &schedule->blocks[proof->links.block_of[at]];
            return MALFORMED(proof, send_pos(proof, at),
                             "nothing receives what %s sends to rank %d on channel %d", step_name(proof, at),
                             block->send_peer, block->channel);
        }
        const int taken = schedule->steps[receiver].count;
        if (taken == step->count) continue;
        tell(&proof->open, step_pos(proof, receiver), "%s is the receive that meets it",
             step_name(proof, receiver));
        return MALFORMED(proof, send_pos(proof, at), "%s sends %d chunk%s, but %s takes %d",
                         step_name(proof, at), step->count, plural(step->count), step_name(proof, receiver),
                         taken);
    }
    return true;
}
