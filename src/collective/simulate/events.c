/* Runs a schedule as discrete events. A threadblock waits for at most one event at a time: the end of its
 * flow, or the arrival of a message. */
#include <math.h>

#include "collective/simulate/simulator.h"

/* Events that differ only by rounding are one moment, and rates are worked out once for them. */
#define SAME_MOMENT (1 + 1e-10)

/* For each byte of data. The low-latency protocols send flags among the data. */
static const double wire_bytes[PROTOCOL_COUNT] = {
    [PROTOCOL_SIMPLE] = 1, [PROTOCOL_LL] = 2, [PROTOCOL_LL128] = 128.0 / 120};

typedef enum { READY, AWAITS_SIGNAL, AWAITS_SENDER, AWAITS_ARRIVAL, AWAITS_ROOM, MOVES_BYTES, DONE } State;

typedef struct {
    State state;
    int step;
    int next_waiter; /* for the same signal */
    int slots_taken; /* of the connection that it sends on; negative while the receiver is waiting for more */
    bool is_receiving;
} Block;

typedef struct {
    const Simulator *simulator;
    const Schedule *schedule;
    const Links *links;
    Timeline *timeline;
    int chunks_per_message;
    double now;
    Block *blocks;
    int *first_waiter; /* by step */
    int *ready;
    int ready_count, finished_steps;
    Heap events;
    Flows *flows;
} Run;

static void make_ready(Run *run, int block) {
    run->blocks[block].state = READY;
    run->ready[run->ready_count++] = block;
}

static void wake(Run *run, int block, State awaited, int cause) {
    if (run->blocks[block].state != awaited) return;
    run->timeline->cause[run->blocks[block].step] = cause;
    make_ready(run, block);
}

static void free_slots(Run *run, int receiver, int slots, int cause) {
    const int sender = run->links->upstream[receiver];
    run->blocks[sender].slots_taken -= slots;
    if (slots) wake(run, sender, AWAITS_ROOM, cause);
}

static void finish_step(Run *run, int number) {
    Block *block = &run->blocks[number];
    const Threadblock *whole = &run->schedule->blocks[number];
    const int step = block->step++;
    const StepTraits *traits = &step_traits[run->schedule->steps[step].kind];
    run->timeline->end[step] = run->now;
    run->timeline->last = step;
    run->finished_steps++;
    block->is_receiving = false;
    block->state = block->step == whole->first_step + whole->step_count ? DONE : READY;
    if (block->state != DONE) run->timeline->cause[block->step] = step;
    if (traits->receives) free_slots(run, number, 1, step);
    if (traits->sends) wake(run, run->links->downstream[number], AWAITS_SENDER, step);
    for (int waiter = run->first_waiter[step]; waiter != NO_LINK; waiter = run->blocks[waiter].next_waiter)
        wake(run, waiter, AWAITS_SIGNAL, step);
}

/* A step is one transfer, though the runtime may cut it into many messages. A receiver that has reached its
 * step takes them as they come, so all but the last need no slot. */
static State await_message(Run *run, int number, int messages) {
    Block *block = &run->blocks[number];
    if (!block->is_receiving) free_slots(run, number, messages - 1, run->timeline->cause[block->step]);
    block->is_receiving = true;
    const int sender = run->links->sender[block->step];
    if (run->timeline->end[sender] < 0) return AWAITS_SENDER;
    const double arrival = run->timeline->end[sender] + run->simulator->latency[run->links->upstream[number]];
    if (arrival <= run->now) return READY;
    run->timeline->cause[block->step] = sender;
    heap_set(&run->events, number, arrival);
    return AWAITS_ARRIVAL;
}

/* READY if the step has nothing to wait for and takes no time. */
static State try_step(Run *run, int number) {
    Block *block = &run->blocks[number];
    const Step *step = &run->schedule->steps[block->step];
    const StepTraits *traits = &step_traits[step->kind];
    const Protocol protocol = run->schedule->protocol;
    const int signaller = run->links->signaller[block->step];
    if (signaller != NO_LINK && run->timeline->end[signaller] < 0) {
        block->next_waiter = run->first_waiter[signaller];
        run->first_waiter[signaller] = number;
        return AWAITS_SIGNAL;
    }
    const int messages = step_messages(step, run->chunks_per_message);
    const State state = traits->receives ? await_message(run, number, messages) : READY;
    if (state != READY) return state;
    if (traits->sends && block->slots_taken + messages > protocol_traits[protocol].slots) return AWAITS_ROOM;

    run->timeline->start[block->step] = run->now;
    const double bytes = step->count * run->timeline->chunk_bytes;
    if (traits->sends) {
        block->slots_taken += messages;
        flows_start(run->flows, number, run->simulator->send_path[number], bytes * wire_bytes[protocol]);
    } else if (traits->writes_dst && run->simulator->memory_path[number].hop_count) {
        flows_start(run->flows, number, run->simulator->memory_path[number], bytes);
    } else {
        return READY;
    }
    return MOVES_BYTES;
}

static void run_ready_blocks(Run *run) {
    while (run->ready_count) {
        const int number = run->ready[--run->ready_count];
        Block *block = &run->blocks[number];
        while (block->state == READY) {
            block->state = try_step(run, number);
            if (block->state == READY) finish_step(run, number);
        }
    }
}

static void take_event(Run *run) {
    const HeapEntry event = heap_pop(&run->events);
    run->now = fmax(run->now, event.key);
    if (run->blocks[event.item].state == MOVES_BYTES) {
        flows_stop(run->flows, event.item);
        finish_step(run, event.item);
    }
    if (run->blocks[event.item].state != DONE) make_ready(run, event.item);
}

static void start_run(Context *work, Run *run) {
    const Schedule *schedule = run->schedule;
    run->blocks = NEW_ARRAY(work, Block, schedule->block_count);
    run->first_waiter = NEW_ARRAY(work, int, schedule->step_count);
    run->ready = NEW_ARRAY(work, int, schedule->block_count);
    run->events = heap_new(work, schedule->block_count);
    run->flows = flows_new(work, &run->simulator->paths, schedule->block_count, &run->events);
    for (int step = 0; step < schedule->step_count; step++) {
        run->timeline->end[step] = NO_TIME;
        run->timeline->cause[step] = run->first_waiter[step] = NO_LINK;
    }
    for (int number = schedule->block_count - 1; number >= 0; number--) {
        run->blocks[number] = (Block){.state = DONE, .step = schedule->blocks[number].first_step};
        if (schedule->blocks[number].step_count) make_ready(run, number);
    }
}

static void run_to_end(Context *ctx, Run *run) {
    enum { STEPS_BETWEEN_REPORTS = 1 << 12 };
    int reported = 0;
    run_ready_blocks(run);
    flows_settle(run->flows, run->now);
    while (run->finished_steps < run->schedule->step_count) {
        const double review = flows_next_review(run->flows);
        const double next = run->events.count ? fmin(review, run->events.entries[0].key) : review;
        if (isinf(next))
            fail_bug(ctx, "the simulation of '%s' stopped short, though the prover found no deadlock",
                     run->schedule->name);
        run->now = fmax(run->now, next);
        const double horizon = next * SAME_MOMENT;
        while (run->events.count && run->events.entries[0].key <= horizon) take_event(run);
        run_ready_blocks(run);
        flows_settle(run->flows, run->now);
        if (run->finished_steps - reported < STEPS_BETWEEN_REPORTS) continue;
        reported = run->finished_steps;
        report_progress(ctx, "simulating", reported, run->schedule->step_count);
    }
}

Timeline simulate_timeline(Context *ctx, const Simulator *simulator, int64_t bytes) {
    simulator_require_size(ctx, simulator, bytes);
    const Schedule *schedule = simulator->schedule;
    const int loop_chunks = collective_loop_chunks(&schedule->collective);
    Timeline timeline = {.schedule = schedule,
                         .topology = simulator->topology,
                         .links = &simulator->links,
                         .bytes = bytes,
                         .chunk_bytes = (double)bytes / loop_chunks,
                         .latency = simulator->latency,
                         .start = NEW_ARRAY(ctx, double, schedule->step_count),
                         .end = NEW_ARRAY(ctx, double, schedule->step_count),
                         .cause = NEW_ARRAY(ctx, int, schedule->step_count),
                         .last = NO_LINK};
    Run run = {simulator, schedule, &simulator->links, &timeline,
               .chunks_per_message = chunks_per_message(schedule->protocol, loop_chunks, bytes)};
    Context *work = context_child(ctx);
    start_run(work, &run);
    run_to_end(work, &run);
    context_free(work);
    timeline.seconds = run.now;
    return timeline;
}

double simulate(Context *ctx, const Simulator *simulator, int64_t bytes) {
    Context *work = context_child(ctx);
    const double seconds = simulate_timeline(work, simulator, bytes).seconds;
    context_free(work);
    return seconds;
}
