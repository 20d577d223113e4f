/* Joins each receive to a send that forwards just what it delivered. A chain of moves so joined is a flow.
 * A join is a wish: assignment and ordering cut those that they cannot grant. */
#include "base/table.h"
#include "collective/lower/lowering.h"

enum { SEVERAL = -2 };

void cut_flow_after(Lowering *lowering, int move) {
    lowering->moves[lowering->moves[move].next].follows = false;
    lowering->moves[move].next = NONE;
    lowering->report.unfused++;
}

/* The move that delivered exactly what this one sends, if their hints let them share a step; else NONE. */
static int deliverer_of(const Lowering *lowering, int number) {
    const Move *move = &lowering->moves[number];
    const int *start = &lowering->needs.start[send_of(number)];
    if (move_is_local(move) || start[1] - start[0] != 1) return NONE;
    const int earlier = move_of(lowering->needs.at[start[0]]);
    const Move *delivery = &lowering->moves[earlier];
    const Hints in = delivery->transfer->hints, out = move->transfer->hints;
    const bool same_chunks = delivery->count == move->count && delivery->dst.area == move->src.area &&
                             delivery->dst.index == move->src.index;
    const bool same_place =
        in.recv_block == out.send_block && (lowering->settings.manual || in.channel == out.channel);
    return !move_is_local(delivery) && same_chunks && same_place ? earlier : NONE;
}

/* Of several sends, the one with the longest way still to go gains most. */
static void join_longest(Context *temporary, Lowering *lowering) {
    int *height = new_ints(temporary, lowering->move_count, 0);
    for (int number = lowering->move_count - 1; number >= 0; number--) {
        for (int op = send_of(number); op <= tail_of(number); op++)
            EACH_LISTED (earlier, lowering->needs, op)
                if (!is_send(*earlier) && height[move_of(*earlier)] <= height[number])
                    height[move_of(*earlier)] = height[number] + 1;
        const int delivery = deliverer_of(lowering, number);
        int *next = delivery == NONE ? NULL : &lowering->moves[delivery].next;
        if (next && (*next == NONE || height[number] >= height[*next])) *next = number;
    }
    for (int number = 0; number < lowering->move_count; number++)
        if (lowering->moves[number].next != NONE)
            lowering->moves[lowering->moves[number].next].follows = true;
}

static bool crowds_connection(const Lowering *lowering, const Move *move) {
    return !move_is_local(move) && 2 * move->messages > lowering->slots;
}

static uint64_t route_key(const Move *move) {
    const Hints hints = move->transfer->hints;
    return hash_mix(hash_mix(0, key_of_two(move_sender(move), move_receiver(move))),
                    key_of_two(hints.send_block, hints.channel));
}

/* A fused step needs room to send while its rank's own message still waits in the same connection. Where two
 * do not fit, as on a ring of wide transfers, the flows could only take turns; unfused, they all run at once.
 */
static void part_crowded_flows(Context *temporary, Lowering *lowering) {
    NumberMap starters = {0};
    for (int number = 0; number < lowering->move_count; number++) {
        const Move *move = &lowering->moves[number];
        if (move->follows || !crowds_connection(lowering, move)) continue;
        int *starter = number_map_at(temporary, &starters, route_key(move), number);
        if (*starter != number) *starter = SEVERAL;
    }
    if (!starters.count) return;
    int *head = new_ints(temporary, lowering->move_count, NONE);
    for (int number = 0; number < lowering->move_count; number++) {
        const Move *move = &lowering->moves[number];
        if (head[number] == NONE) head[number] = number;
        if (move->next == NONE || !crowds_connection(lowering, move)) continue;
        if (number_map_get(&starters, route_key(&lowering->moves[move->next]), head[number]) != head[number])
            cut_flow_after(lowering, number);
        else
            head[move->next] = head[number];
    }
}

void join_flows(Lowering *lowering) {
    for (Move *move = lowering->moves; move < lowering->moves + lowering->move_count; move++) {
        move->next = move->connection = NONE;
        move->follows = false;
    }
    if (!lowering->settings.fuse) return;
    Context *temporary = context_child(lowering->ctx);
    join_longest(temporary, lowering);
    part_crowded_flows(temporary, lowering);
    context_free(temporary);
}
