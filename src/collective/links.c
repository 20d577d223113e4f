/* Pairs the ends of connections and of messages, and resolves waits. */
#include "collective/links.h"

#include <string.h>

#include "base/number_map.h"

static int *unlinked(Context *ctx, int count) {
    return memset(NEW_ARRAY(ctx, int, count), NO_LINK, (size_t)count * sizeof(int));
}

static uint64_t connection_key(int sender, int receiver, int channel) {
    return key_of_two(sender * MAX_RANKS + receiver, channel);
}

static void pair_blocks(Context *work, const Schedule *schedule, Links *links) {
    NumberMap senders = {0};
    for (int number = 0; number < schedule->block_count; number++) {
        const Threadblock *block = &schedule->blocks[number];
        if (block->send_peer >= 0)
            number_map_at(work, &senders, connection_key(block->rank, block->send_peer, block->channel),
                          number);
    }
    for (int number = 0; number < schedule->block_count; number++) {
        const Threadblock *block = &schedule->blocks[number];
        if (block->recv_peer < 0) continue;
        const int sender =
            number_map_get(&senders, connection_key(block->recv_peer, block->rank, block->channel), NO_LINK);
        links->upstream[number] = sender;
        if (sender != NO_LINK) links->downstream[sender] = number;
    }
}

static void pair_messages(const Step *steps, const Threadblock *from, const Threadblock *to, Links *links) {
    const int send_end = from->first_step + from->step_count, receive_end = to->first_step + to->step_count;
    for (int send = from->first_step, receive = to->first_step;; send++, receive++) {
        while (send < send_end && !step_traits[steps[send].kind].sends) send++;
        while (receive < receive_end && !step_traits[steps[receive].kind].receives) receive++;
        if (send == send_end || receive == receive_end) return;
        links->receiver[send] = receive;
        links->sender[receive] = send;
    }
}

static void resolve_waits(Context *work, const Schedule *schedule, Links *links) {
    int *next_to_publish = NEW_ARRAY(work, int, schedule->step_count);
    for (int number = 0; number < schedule->block_count; number++) {
        const Threadblock *block = &schedule->blocks[number];
        int next = NO_LINK;
        for (int at = block->first_step + block->step_count - 1; at >= block->first_step; at--) {
            if (schedule->steps[at].publishes && schedule->steps[at].kind != STEP_NOP) next = at;
            next_to_publish[at] = next;
            links->block_of[at] = number;
        }
    }
    for (int at = 0; at < schedule->step_count; at++) {
        const Step *step = &schedule->steps[at];
        if (step->wait_block < 0) continue;
        const RankSchedule *rank = &schedule->ranks[schedule->blocks[links->block_of[at]].rank];
        const Threadblock *awaited = &schedule->blocks[rank->first_block + step->wait_block];
        links->signaller[at] = next_to_publish[awaited->first_step + step->wait_step];
    }
}

Links schedule_links(Context *ctx, const Schedule *schedule) {
    Links links = {
        .upstream = unlinked(ctx, schedule->block_count),
        .downstream = unlinked(ctx, schedule->block_count),
        .block_of = NEW_ARRAY(ctx, int, schedule->step_count),
        .sender = unlinked(ctx, schedule->step_count),
        .receiver = unlinked(ctx, schedule->step_count),
        .signaller = unlinked(ctx, schedule->step_count),
    };
    Context *work = context_child(ctx);
    pair_blocks(work, schedule, &links);
    for (int number = 0; number < schedule->block_count; number++)
        if (links.downstream[number] != NO_LINK)
            pair_messages(schedule->steps, &schedule->blocks[number],
                          &schedule->blocks[links.downstream[number]], &links);
    resolve_waits(work, schedule, &links);
    context_free(work);
    return links;
}
