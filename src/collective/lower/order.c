/* Orders the messages of each connection, by running the program in rounds on connections of finite size.
 *
 * One rule makes deadlock impossible: a message is sent only once its receive has nothing else to wait for.
 * So whatever is in a connection can always be taken out, if need be by giving up a fusion. The run that
 * results is a witness: blocks that follow it cannot be stuck, at these message counts or at any smaller
 * ones. */
#include "collective/lower/lowering.h"

typedef struct {
    int first, last; /* moves that are sent and not yet received */
    int messages;
    int last_sent;
    int ready;    /* a heap of moves that wait only for room */
    bool transit; /* fused steps send on it */
} Queue;

typedef struct {
    int blockers;    /* ops that its two ends still wait for */
    int left, right; /* in a heap */
    int behind;      /* in a queue */
    int sent_round;  /* 0 until it is started */
} Progress;

typedef VEC(int) Ints;

typedef struct {
    Lowering *lowering;
    Context *ctx;
    Queue *queues;
    Progress *moves;
    int *position;                    /* of each op in the order, or NONE */
    int *last_position, *woken_round; /* of each block */
    int ready_locals;
    Ints woken, newly_ready;
    int round;
    int oldest, oldest_need; /* no move before it is unstarted; no need before it is unmet */
} Run;

/* ---- Skew heaps that give the move that is first in the program ---- */

static int merge_heaps(Progress *moves, int one, int other) {
    int root = NONE, *link = &root;
    while (one != NONE && other != NONE) {
        const int least = one < other ? one : other;
        other = one < other ? other : one;
        *link = least;
        one = moves[least].right;
        moves[least].right = moves[least].left;
        link = &moves[least].left;
    }
    *link = one != NONE ? one : other;
    return root;
}

static int pop_heap(Progress *moves, int *heap) {
    const int least = *heap;
    *heap = merge_heaps(moves, moves[least].left, moves[least].right);
    return least;
}

/* ---- Single ops ---- */

static const Connection *connection_of(const Run *run, int move) {
    return &run->lowering->connections.at[run->lowering->moves[move].connection];
}

static Queue *queue_of(const Run *run, int move) {
    return &run->queues[run->lowering->moves[move].connection];
}

static void wake(Run *run, int block) {
    if (run->woken_round[block] > run->round) return;
    run->woken_round[block] = run->round + 1;
    PUSH(run->ctx, run->woken, block);
}

static void reconsider(Run *run, int move) {
    const bool is_local = move_is_local(&run->lowering->moves[move]);
    if (run->moves[move].sent_round || run->moves[move].blockers > 1) return;
    if (!is_local) wake(run, connection_of(run, move)->send_block);
    if (run->moves[move].blockers) return;
    if (is_local)
        run->ready_locals = merge_heaps(run->moves, run->ready_locals, move);
    else
        PUSH(run->ctx, run->newly_ready, move);
}

/* Only between sweeps: a wide flow ends at once, and what follows it must not overtake flows that were
 * waiting. */
static void admit_ready(Run *run) {
    EACH (move, run->newly_ready)
        queue_of(run, *move)->ready = merge_heaps(run->moves, queue_of(run, *move)->ready, *move);
    run->newly_ready.count = 0;
}

static void finish(Run *run, int op) {
    Lowering *lowering = run->lowering;
    PROGRESS(run->ctx, "ordering", lowering->op_count, 2 * (int64_t)lowering->move_count);
    run->position[op] = lowering->op_count;
    lowering->order[lowering->op_count++] = op;
    EACH_LISTED (move, lowering->needed_by, op) {
        run->moves[*move].blockers--;
        reconsider(run, *move);
    }
}

static void send(Run *run, int move) {
    Queue *queue = queue_of(run, move);
    *(queue->first == NONE ? &queue->first : &run->moves[queue->last].behind) = move;
    queue->last = move;
    queue->messages += run->lowering->moves[move].messages;
    run->lowering->previous[move] = queue->last_sent;
    queue->last_sent = move;
    run->moves[move].sent_round = run->round;
    run->last_position[connection_of(run, move)->send_block] = run->lowering->op_count;
    wake(run, connection_of(run, move)->recv_block);
    finish(run, send_of(move));
}

/* With the send that is fused to it, if it still has one. */
static void receive(Run *run, int move) {
    Queue *queue = queue_of(run, move);
    const int next = run->lowering->moves[move].next;
    queue->first = run->moves[move].behind;
    queue->messages -= run->lowering->moves[move].messages;
    if (next != NONE) run->moves[next].sent_round = run->round;
    run->last_position[connection_of(run, move)->recv_block] = run->lowering->op_count;
    wake(run, connection_of(run, move)->send_block);
    finish(run, tail_of(move));
    if (next != NONE) send(run, next);
}

/* ---- Wide flows, whose steps all run at once and stream through empty connections ---- */

/* A flow may come back to a block or to memory that it has used. The step there cannot start until the
 * earlier one has ended, so all the messages must fit in the connections between them, with a slot to spare.
 */
static bool can_stream_on(const Run *run, int move, int start) {
    const Lowering *lowering = run->lowering;
    if (run->moves[move].blockers > 1 || queue_of(run, move)->messages) return false;
    int latest = run->last_position[connection_of(run, move)->recv_block];
    EACH_LISTED (earlier, lowering->needs, tail_of(move))
        if (run->position[*earlier] > latest) latest = run->position[*earlier];
    if (latest < start) return true;
    const int hops = (lowering->op_count + 3 - start) / 2 - (latest + 1 - start) / 2;
    return (int64_t)hops * lowering->slots > lowering->moves[move].messages;
}

static void stream(Run *run, int head) {
    Lowering *lowering = run->lowering;
    const int start = lowering->op_count;
    send(run, head);
    for (int move = head; move != NONE; move = lowering->moves[move].next) {
        const int next = lowering->moves[move].next;
        if (next != NONE && !can_stream_on(run, next, start)) cut_flow_after(lowering, move);
        receive(run, move);
    }
}

/* ---- Rounds ---- */

static bool can_receive(const Run *run, int move) {
    if (move == NONE || run->moves[move].sent_round == run->round) return false;
    const int next = run->lowering->moves[move].next;
    return next == NONE ||
           (run->moves[next].blockers == 1 &&
            queue_of(run, next)->messages + run->lowering->moves[next].messages <= run->lowering->slots);
}

/* New flows leave half of a transit connection free. If they filled a ring, nothing could be forwarded. */
static bool can_start(const Run *run, const Queue *queue) {
    if (queue->ready == NONE) return false;
    const int room = queue->transit ? run->lowering->slots / 2 : run->lowering->slots;
    return !queue->messages || queue->messages + run->lowering->moves[queue->ready].messages <= room;
}

static void receive_arrivals(Run *run, int connection) {
    while (connection != NONE && can_receive(run, run->queues[connection].first))
        receive(run, run->queues[connection].first);
}

static void start_flows(Run *run, int connection) {
    while (connection != NONE && can_start(run, &run->queues[connection])) {
        const int move = pop_heap(run->moves, &run->queues[connection].ready);
        (move_is_wide(run->lowering, &run->lowering->moves[move]) ? stream : send)(run, move);
    }
}

static void run_locals(Run *run) {
    while (run->ready_locals != NONE) {
        const int move = pop_heap(run->moves, &run->ready_locals);
        run->moves[move].sent_round = run->round;
        finish(run, tail_of(move));
    }
}

/* When nothing can move, the oldest unstarted move waits for a receive or for room. Either way a fused step
 * at the head of a connection is in its way. False if all moves have started, and so have ended. */
static bool break_stall(Run *run) {
    Lowering *lowering = run->lowering;
    while (run->oldest < lowering->move_count && run->moves[run->oldest].sent_round) run->oldest++;
    if (run->oldest == lowering->move_count) return false;
    const int end = lowering->needs.start[tail_of(run->oldest) + 1];
    while (run->oldest_need < end && run->position[lowering->needs.at[run->oldest_need]] != NONE)
        run->oldest_need++;
    const int awaited = run->oldest_need < end ? move_of(lowering->needs.at[run->oldest_need]) : run->oldest;
    cut_flow_after(lowering, queue_of(run, awaited)->first);
    wake(run, connection_of(run, awaited)->recv_block);
    return true;
}

static Run start_run(Context *ctx, Lowering *lowering) {
    Run run = {
        .lowering = lowering,
        .ctx = ctx,
        .queues = NEW_ARRAY(ctx, Queue, lowering->connections.count),
        .moves = NEW_ARRAY(ctx, Progress, lowering->move_count),
        .position = new_ints(ctx, 2 * lowering->move_count, NONE),
        .last_position = new_ints(ctx, lowering->blocks.count, NONE),
        .woken_round = new_ints(ctx, lowering->blocks.count, 0),
        .ready_locals = NONE,
        .round = 1,
    };
    for (int number = 0; number < lowering->connections.count; number++)
        run.queues[number] = (Queue){.first = NONE, .last_sent = NONE, .ready = NONE};
    for (int move = 0; move < lowering->move_count; move++) {
        const int *needs = &lowering->needs.start[send_of(move)];
        run.moves[move] = (Progress){needs[2] - needs[0], NONE, NONE, NONE, 0};
        if (lowering->moves[move].follows) queue_of(&run, move)->transit = true;
        if (!run.moves[move].blockers) reconsider(&run, move);
    }
    return run;
}

void order_ops(Lowering *lowering) {
    lowering->order = NEW_ARRAY(lowering->ctx, int, 2 * lowering->move_count);
    lowering->previous = NEW_ARRAY(lowering->ctx, int, lowering->move_count);
    Run run = start_run(context_child(lowering->ctx), lowering);
    run_locals(&run);
    Ints spare = {0};
    while (run.woken.count || break_stall(&run)) {
        const Ints visiting = run.woken;
        run.woken = (Ints){spare.at, 0, spare.capacity};
        run.round++;
        /* In two sweeps, so that ranks that are alike act alike, whichever is visited first. */
        EACH (block, visiting) receive_arrivals(&run, lowering->blocks.at[*block].in);
        admit_ready(&run);
        EACH (block, visiting) start_flows(&run, lowering->blocks.at[*block].out);
        run_locals(&run);
        spare = visiting;
    }
    context_free(run.ctx);
}
