/* Turns steps into actions that cannot deadlock, however little MPI buffers.
 *
 * Every rank follows one order of all steps, and waits only for what is earlier in it: a receive for its
 * send, and a wait for the receive of its message. So the earliest step that is not done can always go on. A
 * send whose chunks are overwritten before its receive comes in that order is made from a copy. */
#include "target/mpi/actions.h"

#include <limits.h>

enum { NEVER = INT_MAX, SIZE_CLASSES = 32 };

/* Outgoing chunks that a send is using. */
typedef struct {
    int index, request, received_at;
} Loan;

typedef struct {
    VEC(Loan) loans;
    int oldest;
} Pool;

typedef struct {
    Context *ctx, *scratch;
    const Sequence *sequence;
    RankActions *ranks;
    int *overwritten_at; /* by step: the position of the next write to what it sends */
    int *request_of;     /* by step */
    int *first_waiter;   /* by position: a send that must be over by then, counted from 1 */
    int *next_waiter;    /* by step */
    Pool *pools;         /* by rank, and by the power of two that holds the chunks */

    /* The step in hand. */
    int number, rank;
    const Step *step;
    const Threadblock *block;
} Builder;

static void find_overwrites(Builder *builder) {
    const Sequence *sequence = builder->sequence;
    int *next_write = NEW_ARRAY(builder->scratch, int, sequence->cell_count); /* 0 for none */
    for (int at = sequence->schedule->step_count - 1; at >= 0; at--) {
        const int number = sequence->steps[at], rank = sequence_rank(sequence, number);
        const Step *step = &sequence->schedule->steps[number];
        const bool writes = step_traits[step->kind].writes_dst;
        if (!writes && step->kind != STEP_SEND) continue;
        int *cells = next_write + (writes ? sequence_cell(sequence, rank, step->dst_area, step->dst)
                                          : sequence_cell(sequence, rank, step->src_area, step->src));
        int first = NEVER;
        for (int chunk = 0; chunk < step->count; chunk++) {
            if (cells[chunk] && cells[chunk] < first) first = cells[chunk];
            if (writes) cells[chunk] = at;
        }
        builder->overwritten_at[number] = first;
    }
}

static Spot spot_of(const Builder *builder, int area, int index) {
    const Collective *collective = &builder->sequence->schedule->collective;
    const Address address = collective_resolve(collective, builder->rank, (Address){(Area)area, index});
    return (Spot){collective->in_place && area != AREA_SCRATCH ? ZONE_OUTPUT : (Zone)area, address.index};
}

static bool same_spot(Spot one, Spot other) {
    return one.zone == other.zone && one.index == other.index;
}

static void add(Builder *builder, Action action) {
    action.count = builder->step->count;
    PUSH(builder->ctx, builder->ranks[builder->rank].actions, action);
}

static void add_local(Builder *builder, ActionKind kind, Spot to, Spot from) {
    add(builder, (Action){.kind = kind, .to = to, .from = from});
}

static void add_receive(Builder *builder, Spot to) {
    const Threadblock *block = builder->block;
    add(builder, (Action){.kind = ACTION_RECEIVE, .to = to, .peer = block->recv_peer, .tag = block->channel});
}

static void add_send(Builder *builder, Spot from) {
    const Threadblock *block = builder->block;
    const int request = builder->request_of[builder->number] = builder->ranks[builder->rank].requests++;
    add(builder, (Action){.kind = ACTION_SEND,
                          .from = from,
                          .peer = block->send_peer,
                          .tag = block->channel,
                          .request = request});
}

static Spot incoming_chunks(Builder *builder) {
    int *chunks = &builder->ranks[builder->rank].chunks[ZONE_INCOMING];
    if (*chunks < builder->step->count) *chunks = builder->step->count;
    return (Spot){ZONE_INCOMING, 0};
}

static int received_at(const Builder *builder) {
    return builder->sequence->position[builder->sequence->links.receiver[builder->number]];
}

/* For the send of this step: those of the oldest send of about this size, if it may be waited for by now. */
static Spot outgoing_chunks(Builder *builder) {
    RankActions *rank = &builder->ranks[builder->rank];
    int size_class = 0;
    while (1 << size_class < builder->step->count) size_class++;
    Pool *pool = &builder->pools[builder->rank * SIZE_CLASSES + size_class];
    const Loan *oldest = pool->oldest < pool->loans.count ? &pool->loans.at[pool->oldest] : NULL;
    int index = rank->chunks[ZONE_OUTGOING];
    if (oldest && oldest->received_at < builder->sequence->position[builder->number]) {
        add(builder, (Action){.kind = ACTION_WAIT, .request = oldest->request});
        index = oldest->index;
        pool->oldest++;
    } else {
        rank->chunks[ZONE_OUTGOING] += 1 << size_class;
    }
    PUSH(builder->scratch, pool->loans, (Loan){index, rank->requests, received_at(builder)});
    return (Spot){ZONE_OUTGOING, index};
}

static void send_from_buffer(Builder *builder, Spot from) {
    const int overwritten_at = builder->overwritten_at[builder->number];
    if (overwritten_at <= received_at(builder)) {
        const Spot copy = outgoing_chunks(builder);
        add_local(builder, ACTION_COPY, copy, from);
        from = copy;
    } else if (overwritten_at != NEVER) {
        builder->next_waiter[builder->number] = builder->first_waiter[overwritten_at];
        builder->first_waiter[overwritten_at] = builder->number + 1;
    }
    add_send(builder, from);
}

static void receive_and_reduce(Builder *builder, Spot to, Spot own) {
    const Spot arrival = same_spot(to, own) ? incoming_chunks(builder) : to;
    add_receive(builder, arrival);
    add_local(builder, ACTION_REDUCE, to, same_spot(to, own) ? arrival : own);
}

/* MPI_Reduce_local() takes no buffer twice. */
static void reduce_locally(Builder *builder, Spot to, Spot from) {
    if (same_spot(to, from)) {
        from = incoming_chunks(builder);
        add_local(builder, ACTION_COPY, from, to);
    }
    add_local(builder, ACTION_REDUCE, to, from);
}

static void add_step(Builder *builder) {
    const Step *step = builder->step;
    const StepTraits *traits = &step_traits[step->kind];
    const Spot src = traits->reads_src ? spot_of(builder, step->src_area, step->src) : (Spot){0};
    const Spot dst = traits->writes_dst       ? spot_of(builder, step->dst_area, step->dst)
                     : step->kind == STEP_RRS ? outgoing_chunks(builder)
                                              : src;
    if (traits->receives && traits->reads_src)
        receive_and_reduce(builder, dst, src);
    else if (traits->receives)
        add_receive(builder, dst);
    else if (step->kind == STEP_REDUCE)
        reduce_locally(builder, dst, src);
    else if (step->kind == STEP_COPY && !same_spot(dst, src))
        add_local(builder, ACTION_COPY, dst, src);

    if (step->kind == STEP_RRS)
        add_send(builder, dst);
    else if (traits->sends)
        send_from_buffer(builder, dst);
}

static void size_buffers(const Schedule *schedule, int rank, int *chunks) {
    const Collective *collective = &schedule->collective;
    chunks[ZONE_INPUT] = collective->in_place ? 0 : collective_chunks(collective, rank, AREA_INPUT);
    chunks[ZONE_OUTPUT] = collective->in_place ? collective_loop_chunks(collective)
                                               : collective_chunks(collective, rank, AREA_OUTPUT);
    chunks[ZONE_SCRATCH] = schedule->ranks[rank].scratch_chunks;
}

RankActions *actions_of(Context *ctx, const Sequence *sequence) {
    const Schedule *schedule = sequence->schedule;
    const int ranks = schedule->collective.ranks;
    Context *scratch = context_child(ctx);
    Builder builder = {.ctx = ctx,
                       .scratch = scratch,
                       .sequence = sequence,
                       .ranks = NEW_ARRAY(ctx, RankActions, ranks),
                       .overwritten_at = NEW_ARRAY(scratch, int, schedule->step_count),
                       .request_of = NEW_ARRAY(scratch, int, schedule->step_count),
                       .first_waiter = NEW_ARRAY(scratch, int, schedule->step_count),
                       .next_waiter = NEW_ARRAY(scratch, int, schedule->step_count),
                       .pools = NEW_ARRAY(scratch, Pool, ranks * SIZE_CLASSES)};
    for (int rank = 0; rank < ranks; rank++) size_buffers(schedule, rank, builder.ranks[rank].chunks);
    find_overwrites(&builder);
    for (int at = 0; at < schedule->step_count; at++) {
        builder.number = sequence->steps[at];
        builder.step = &schedule->steps[builder.number];
        builder.block = &schedule->blocks[sequence->links.block_of[builder.number]];
        builder.rank = builder.block->rank;
        for (int waiter = builder.first_waiter[at]; waiter; waiter = builder.next_waiter[waiter - 1])
            add(&builder, (Action){.kind = ACTION_WAIT, .request = builder.request_of[waiter - 1]});
        add_step(&builder);
    }
    context_free(scratch);
    return builder.ranks;
}
