/* A list holds the blocks that may be able to move, and each event lists the few that it concerns. So the
 * time is linear in the messages. */
#include "collective/prove/run.h"

#include <string.h>

Run run_new(Context *ctx, const Schedule *schedule, const Links *links, int slots) {
    return (Run){
        .ctx = ctx,
        .schedule = schedule,
        .links = links,
        .slots = slots,
        .runners = NEW_ARRAY(ctx, Runner, schedule->block_count),
        .first_waiter = NEW_ARRAY(ctx, int, schedule->step_count),
        .list = NEW_ARRAY(ctx, int, schedule->block_count),
        .order = NEW_ARRAY(ctx, int, schedule->step_count),
    };
}

static void wake(Run *run, int block) {
    if (run->runners[block].listed) return;
    run->runners[block].listed = true;
    const int at = run->list_first + run->list_count++, size = run->schedule->block_count;
    run->list[at < size ? at : at - size] = block;
}

static int next_listed(Run *run) {
    const int block = run->list[run->list_first];
    if (++run->list_first == run->schedule->block_count) run->list_first = 0;
    run->list_count--;
    run->runners[block].listed = false;
    return block;
}

static void finish_step(Run *run, Runner *runner) {
    const int step = runner->step++;
    runner->messages = 0;
    run->order[run->finished++] = step;
    PROGRESS(run->ctx, "looking for deadlocks", run->finished, run->schedule->step_count);
    if (!run->schedule->steps[step].publishes) return;
    for (int waiter = run->first_waiter[step]; waiter; waiter = run->runners[waiter - 1].next_waiter) {
        run->runners[waiter - 1].awaits_signal = false;
        wake(run, waiter - 1);
    }
}

Hold run_hold(const Run *run, int block) {
    const Links *links = run->links;
    const Runner *runner = &run->runners[block];
    const Step *step = &run->schedule->steps[runner->step];
    if (step->wait_block >= 0) {
        const int signaller = links->signaller[runner->step];
        if (signaller == NO_LINK || run->runners[links->block_of[signaller]].step <= signaller)
            return HELD_BY_SIGNAL;
    }
    const int upstream = links->upstream[block];
    if (step_traits[step->kind].receives && (upstream == NO_LINK || !run->runners[upstream].in_flight))
        return HELD_BY_MESSAGE;
    return step_traits[step->kind].sends && runner->in_flight >= run->slots ? HELD_BY_ROOM : HELD_BY_NOTHING;
}

static void await_signal(Run *run, int block) {
    Runner *runner = &run->runners[block];
    const int signaller = run->links->signaller[runner->step];
    if (runner->awaits_signal || signaller == NO_LINK) return;
    runner->awaits_signal = true;
    runner->next_waiter = run->first_waiter[signaller];
    run->first_waiter[signaller] = block + 1;
}

static void pass_message(Run *run, int block) {
    Runner *runner = &run->runners[block];
    const Step *step = &run->schedule->steps[runner->step];
    const StepTraits *traits = &step_traits[step->kind];
    if (traits->receives) {
        run->runners[run->links->upstream[block]].in_flight--;
        wake(run, run->links->upstream[block]);
    }
    if (traits->sends) {
        runner->in_flight++;
        wake(run, run->links->downstream[block]);
    }
    if ((!traits->sends && !traits->receives) ||
        ++runner->messages == step_messages(step, run->chunks_per_message))
        finish_step(run, runner);
}

/* In a rendezvous an offer travels down a chain of fused steps, and the receive at the end finishes them all.
 * They move in lockstep, so the number of messages does not matter. */
static void offer_message(Run *run, int block) {
    if (run->runners[block].in_flight) return;
    run->runners[block].in_flight = 1;
    wake(run, run->links->downstream[block]);
}

static void finish_chain(Run *run, int last) {
    int block = last;
    while (step_traits[run->schedule->steps[run->runners[block].step].kind].receives)
        block = run->links->upstream[block];
    for (; block != last; block = run->links->downstream[block]) {
        run->runners[block].in_flight = 0;
        finish_step(run, &run->runners[block]);
        wake(run, block);
    }
    finish_step(run, &run->runners[last]);
}

static void advance(Run *run, int block) {
    for (const Runner *runner = &run->runners[block]; runner->step < runner->end;) {
        const Hold hold = run_hold(run, block);
        if (hold == HELD_BY_SIGNAL) await_signal(run, block);
        if (hold == HELD_BY_ROOM && !run->slots) offer_message(run, block);
        if (hold != HELD_BY_NOTHING) return;
        if (run->slots)
            pass_message(run, block);
        else
            finish_chain(run, block);
    }
}

bool run_through(Run *run, int chunks_per_message) {
    const Schedule *schedule = run->schedule;
    run->chunks_per_message = chunks_per_message;
    run->finished = 0;
    memset(run->first_waiter, 0, (size_t)schedule->step_count * sizeof(int));
    for (int number = 0; number < schedule->block_count; number++) {
        const Threadblock *block = &schedule->blocks[number];
        run->runners[number] =
            (Runner){.step = block->first_step, .end = block->first_step + block->step_count};
        wake(run, number);
    }
    while (run->list_count) advance(run, next_listed(run));
    return run->finished == schedule->step_count;
}
