/* Chooses channels and threadblocks.
 *
 * A fused step ties the connection that it receives from to the one that it sends on: they share a block, and
 * each can be tied only once. So a whole flow takes one channel, the first whose ties agree with it.
 * Connections that nothing ties get blocks of their own, so that a send never waits behind a receive. */
#include <limits.h>

#include "collective/lower/lowering.h"

typedef struct {
    int feeds, fed_by; /* the connections tied to its receiving and sending ends, or NONE */
    int sends;         /* instructions that send on it */
    int receives;      /* instructions that receive from it, and do not send */
} Usage;

typedef struct {
    int connection;
    Usage before;
} Change;

typedef struct {
    Lowering *lowering;
    Context *ctx;
    Budget budget;
    int channel_limit;
    NumberMap numbers;            /* of connections */
    NumberMap senders, receivers; /* how many each rank has on each channel */
    VEC(Usage) usage;
    VEC(Change) changes; /* of the flow that is being tried */
} Assigner;

static int *peer_count(Assigner *assigner, NumberMap *counts, int rank, int channel) {
    return number_map_at(assigner->ctx, counts, key_of_two(rank, channel), 0);
}

static void count_peers(Assigner *assigner, int number, int change) {
    const Connection *connection = &assigner->lowering->connections.at[number];
    *peer_count(assigner, &assigner->senders, connection->sender, connection->channel) += change;
    *peer_count(assigner, &assigner->receivers, connection->receiver, connection->channel) += change;
}

/* NONE if it would be one peer too many, unless `forced`. */
static int connection_for(Assigner *assigner, const Move *move, int channel, bool forced) {
    Lowering *lowering = assigner->lowering;
    const int from = move_sender(move), to = move_receiver(move);
    const uint64_t key = key_of_two(from * MAX_RANKS + to, channel);
    const int known = number_map_get(&assigner->numbers, key, NONE);
    if (known != NONE && assigner->usage.at[known].sends) return known;
    const int most = forced ? INT_MAX : lowering->settings.runtime->peers_per_channel;
    if (*peer_count(assigner, &assigner->senders, from, channel) >= most ||
        *peer_count(assigner, &assigner->receivers, to, channel) >= most)
        return NONE;
    if (known != NONE) return known;
    PUSH(lowering->ctx, lowering->connections, (Connection){from, to, channel, NONE, NONE});
    PUSH(assigner->ctx, assigner->usage, (Usage){.feeds = NONE, .fed_by = NONE});
    return *number_map_at(assigner->ctx, &assigner->numbers, key, assigner->usage.count - 1);
}

static Usage *change(Assigner *assigner, int connection) {
    PUSH(assigner->ctx, assigner->changes, (Change){connection, assigner->usage.at[connection]});
    return &assigner->usage.at[connection];
}

static void undo_changes(Assigner *assigner) {
    for (; assigner->changes.count; assigner->changes.count--) {
        const Change *last = &LAST(assigner->changes);
        Usage *usage = &assigner->usage.at[last->connection];
        if (usage->sends && !last->before.sends) count_peers(assigner, last->connection, -1);
        *usage = last->before;
    }
}

/* Whether a move can go on `out` after arriving by `in`, which may be NONE. */
static bool can_add(const Assigner *assigner, int in, int out, bool forced) {
    const Usage *usages = assigner->usage.at, *usage = &usages[out];
    const bool ties_anew = in != NONE && usage->fed_by != in;
    if (ties_anew && (usage->fed_by != NONE || usages[in].feeds != NONE)) return false;
    const int feeder = in != NONE ? in : usage->fed_by;
    const int sending = usage->sends + (feeder != NONE ? usages[feeder].receives : 0) + (in == NONE);
    const int receiving = usage->receives + (usage->feeds != NONE ? usages[usage->feeds].sends : 0) + 1;
    return forced || (sending <= assigner->budget.block_load && receiving <= assigner->budget.block_load);
}

static void add(Assigner *assigner, int in, int out) {
    Usage *usage = change(assigner, out);
    if (!usage->sends++) count_peers(assigner, out, 1);
    usage->receives++;
    if (in == NONE) return;
    usage->fed_by = in;
    Usage *feeder = change(assigner, in);
    feeder->feeds = out;
    feeder->receives--;
}

/* Puts as much of the flow on the channel as fits, and gives the last such move, or NONE. */
static int place_flow(Assigner *assigner, int head, int channel, bool forced) {
    Move *moves = assigner->lowering->moves;
    int last = NONE;
    for (int move = head; move != NONE; move = moves[move].next) {
        const int in = last == NONE ? NONE : moves[last].connection;
        const int out = connection_for(assigner, &moves[move], channel, forced);
        if (out == NONE || !can_add(assigner, in, out, forced)) break;
        add(assigner, in, out);
        moves[move].connection = out;
        last = move;
    }
    return last;
}

/* The first channel that takes the whole flow, or else the one that takes most; NONE if none takes any. */
static int best_channel(Assigner *assigner, int head) {
    const Lowering *lowering = assigner->lowering;
    int best = NONE, best_last = NONE;
    for (int channel = 0; channel <= lowering->channels && channel < assigner->channel_limit; channel++) {
        if (best != NONE && channel >= assigner->budget.fusion_channels) break;
        const int last = place_flow(assigner, head, channel, false);
        undo_changes(assigner);
        if (last <= best_last) continue;
        best = channel;
        best_last = last;
        if (lowering->moves[last].next == NONE) break;
    }
    return best;
}

/* What passes a limit whatever its channel is placed anyway: only writing it out for that runtime fails. */
static void assign_flow(Assigner *assigner, int head) {
    Lowering *lowering = assigner->lowering;
    const int hint = lowering->moves[head].transfer->hints.channel;
    const int best = hint == NO_HINT ? best_channel(assigner, head) : NONE;
    const int channel = best != NONE ? best : hint != NO_HINT ? hint : 0;
    const int last = place_flow(assigner, head, channel, best == NONE);
    assigner->changes.count = 0;
    if (channel >= lowering->channels) lowering->channels = channel + 1;
    if (lowering->moves[last].next != NONE) cut_flow_after(lowering, last);
}

static void assign_flows(Assigner *assigner, bool hinted) {
    const Lowering *lowering = assigner->lowering;
    for (int number = 0; number < lowering->move_count; number++) {
        const Move *move = &lowering->moves[number];
        PROGRESS(lowering->ctx, "choosing channels", number, lowering->move_count);
        if (!move_is_local(move) && !move->follows && (move->transfer->hints.channel != NO_HINT) == hinted)
            assign_flow(assigner, number);
    }
}

/* ---- Blocks ---- */

static int *count_excess_blocks(const Assigner *assigner) {
    const Lowering *lowering = assigner->lowering;
    int *excess = new_ints(assigner->ctx, lowering->program->collective.ranks, -assigner->budget.blocks);
    for (int number = 0; number < assigner->usage.count; number++) {
        if (!assigner->usage.at[number].sends) continue;
        excess[lowering->connections.at[number].sender]++;
        excess[lowering->connections.at[number].receiver] += assigner->usage.at[number].feeds == NONE;
    }
    return excess;
}

/* On a rank with more blocks than the budget allows, lone senders and lone receivers pair up. */
static void pair_lone_ends(Assigner *assigner) {
    const Connection *connections = assigner->lowering->connections.at;
    Usage *usages = assigner->usage.at;
    int *excess = count_excess_blocks(assigner),
        *below = new_ints(assigner->ctx, assigner->usage.count, NONE);
    NumberMap tops = {0}; /* of a stack of lone receivers for each rank and channel */
    for (int in = assigner->usage.count - 1; in >= 0; in--) {
        if (!usages[in].sends || usages[in].feeds != NONE || excess[connections[in].receiver] <= 0) continue;
        int *top = number_map_at(assigner->ctx, &tops,
                                 key_of_two(connections[in].receiver, connections[in].channel), NONE);
        below[in] = *top;
        *top = in;
    }
    for (int out = 0; out < assigner->usage.count; out++) {
        const int rank = connections[out].sender;
        if (!usages[out].sends || usages[out].fed_by != NONE || excess[rank] <= 0) continue;
        int *top = number_map_at(assigner->ctx, &tops, key_of_two(rank, connections[out].channel), NONE);
        if (*top == NONE) continue;
        usages[out].fed_by = *top;
        usages[*top].feeds = out;
        *top = below[*top];
        excess[rank]--;
    }
}

static void make_blocks(const Assigner *assigner) {
    Lowering *lowering = assigner->lowering;
    for (int number = 0; number < assigner->usage.count; number++) {
        if (!assigner->usage.at[number].sends) continue;
        Connection *connection = &lowering->connections.at[number];
        connection->send_block = add_block(lowering, connection->sender, connection->channel);
        lowering->blocks.at[connection->send_block].out = number;
    }
    for (int number = 0; number < assigner->usage.count; number++) {
        if (!assigner->usage.at[number].sends) continue;
        Connection *connection = &lowering->connections.at[number];
        const int feeds = assigner->usage.at[number].feeds;
        connection->recv_block = feeds != NONE
                                     ? lowering->connections.at[feeds].send_block
                                     : add_block(lowering, connection->receiver, connection->channel);
        lowering->blocks.at[connection->recv_block].in = number;
    }
}

void assign_automatically(Lowering *lowering, Budget budget) {
    Assigner assigner = {
        .lowering = lowering,
        .ctx = context_child(lowering->ctx),
        .budget = budget,
        .channel_limit = lowering->settings.runtime->channels / lowering->settings.instances,
    };
    assigner.usage.at = vec_grow(assigner.ctx, NULL, &assigner.usage.capacity, sizeof(Usage));
    assign_flows(&assigner, true);
    assign_flows(&assigner, false);
    pair_lone_ends(&assigner);
    make_blocks(&assigner);
    context_free(assigner.ctx);
}
