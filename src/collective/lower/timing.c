/* Gives each op the earliest time that its dependencies, its connection's order and its connection's room
 * allow. Blocks run their steps by these times. Every constraint of the run in order.c is kept, so the
 * witness holds, but not its caution: a send no longer waits for its receiver to be ready. */
#include "collective/lower/lowering.h"

/* In ticks, of which an op takes one. */
enum { LATENCY = 1 << 12, MAX_TURNS = 31 };

typedef struct {
    const Lowering *lowering;
    int64_t *end;         /* of each op; 0 until it is timed */
    int64_t *last_stream; /* the time of each block's latest wide op */
} Timer;

static int64_t later(int64_t one, int64_t other) {
    return one > other ? one : other;
}

/* When the receive that makes room for the move ends. */
static int64_t room_time(const Timer *timer, int move) {
    const Lowering *lowering = timer->lowering;
    int messages = lowering->moves[move].messages;
    for (int ahead = lowering->previous[move]; ahead != NONE; ahead = lowering->previous[ahead]) {
        messages += lowering->moves[ahead].messages;
        if (messages > lowering->slots) return timer->end[tail_of(ahead)];
    }
    return 0;
}

static int64_t ready_time(const Timer *timer, int op) {
    const Lowering *lowering = timer->lowering;
    const int move = move_of(op), previous = lowering->previous[move];
    int64_t ready = 0;
    EACH_LISTED (earlier, lowering->needs, op) ready = later(ready, timer->end[*earlier]);
    if (move_is_local(&lowering->moves[move])) return ready;
    if (previous != NONE)
        ready = later(ready, timer->end[is_send(op) ? send_of(previous) : tail_of(previous)]);
    if (is_send(op)) return later(ready, room_time(timer, move));
    return timer->end[send_of(move)] ? later(ready, timer->end[send_of(move)] + LATENCY) : ready;
}

static bool runs_with_the_op_before(const Lowering *lowering, int op) {
    const Move *move = &lowering->moves[move_of(op)];
    return is_send(op) ? move->follows : move_is_wide(lowering, move);
}

static int64_t *last_stream_of(const Timer *timer, int op) {
    const Connection *connection =
        &timer->lowering->connections.at[timer->lowering->moves[move_of(op)].connection];
    return &timer->last_stream[is_send(op) ? connection->send_block : connection->recv_block];
}

/* Wide flows that are ready together and share a block take turns. Each takes the first turn that is free, so
 * that a ring needs two, where the program's order would pass one turn all the way round. */
static void time_stream(const Timer *timer, const int *ops, int count, int64_t ready) {
    const int64_t round = (ready + LATENCY - 1) / LATENCY * LATENCY;
    uint32_t taken = 1;
    for (int at = 0; at < count; at++) {
        const int64_t turn = *last_stream_of(timer, ops[at]) - round;
        if (turn >= 0 && turn < MAX_TURNS) taken |= 1U << turn;
    }
    for (int at = 0; at < count; at++) {
        *last_stream_of(timer, ops[at]) = timer->lowering->time[ops[at]] = round + __builtin_ctz(~taken);
        timer->end[ops[at]] = round + LATENCY * (int64_t)(at / 2 + 1);
    }
}

static void time_together(const Timer *timer, const int *ops, int count) {
    int64_t ready = 0;
    for (int at = 0; at < count; at++) ready = later(ready, ready_time(timer, ops[at]));
    if (move_is_wide(timer->lowering, &timer->lowering->moves[move_of(ops[0])])) {
        time_stream(timer, ops, count, ready);
        return;
    }
    for (int at = 0; at < count; at++) {
        timer->lowering->time[ops[at]] = ready;
        timer->end[ops[at]] = ready + 1;
    }
}

void time_ops(Lowering *lowering) {
    Context *temporary = context_child(lowering->ctx);
    lowering->time = NEW_ARRAY(lowering->ctx, int64_t, 2 * lowering->move_count);
    const Timer timer = {lowering, NEW_ARRAY(temporary, int64_t, 2 * lowering->move_count),
                         NEW_ARRAY(temporary, int64_t, lowering->blocks.count)};
    for (int first = 0, end = 1; first < lowering->op_count; first = end++) {
        while (end < lowering->op_count && runs_with_the_op_before(lowering, lowering->order[end])) end++;
        time_together(&timer, &lowering->order[first], end - first);
    }
    context_free(temporary);
}
