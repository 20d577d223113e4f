/* Chooses the waits between the blocks of a rank, leaving out those that other waits and the blocks' own
 * order imply. An order that only messages imply is not relied on: the LL protocols fence nothing but their
 * own data. */
#include <stdlib.h>
#include <string.h>

#include "collective/lower/lowering.h"
#include "ir/reduce_runs.h"

/* The clocks of one rank hold at most this many entries. Blocks beyond it get no column, and keep their
 * waits. */
enum { MAX_CLOCK_ENTRIES = 1 << 26 };

typedef struct {
    Lowering *lowering;
    Context *ctx; /* lasts for one rank */
    RankOrder order;
    int width; /* of a clock */
    int *column;
    const int **block_clock; /* of each block's latest instruction */
    int *last_waiter;        /* on each block */
    VEC(int) wanted;
} Waiter;

static bool clock_shows(const RankOrder *order, const int *clock, int instruction) {
    const int column = order->column[order->lowering->instructions[instruction].block];
    return clock && column != NONE && clock[column] > instruction;
}

bool finishes_before(const RankOrder *order, int earlier, int later) {
    const Instruction *instructions = order->lowering->instructions;
    if (instructions[earlier].block == instructions[later].block) return earlier < later;
    return clock_shows(order, order->clocks[later - order->first], earlier);
}

/* What the instruction needs of other blocks, among those that come before `waiter_at`. A send that is fused
 * needs only its own tail. */
static void want_needs(Waiter *waiter, const Instruction *instruction, int waiter_at) {
    const Lowering *lowering = waiter->lowering;
    const int op = instruction->tail != NONE ? tail_of(instruction->tail) : send_of(instruction->send);
    EACH_LISTED (earlier, lowering->needs, op) {
        const int target = lowering->instruction_of[*earlier];
        if (target < waiter_at && lowering->instructions[target].block != instruction->block)
            PUSH(waiter->ctx, waiter->wanted, target);
    }
}

static bool continues_reduce(const Lowering *lowering, const Instruction *first, int other) {
    if (other == NONE || first->kind != STEP_REDUCE || lowering->instructions[other].kind != STEP_REDUCE)
        return false;
    const Move *one = &lowering->moves[first->tail],
               *next = &lowering->moves[lowering->instructions[other].tail];
    return one->dst.area == next->dst.area && one->dst.index == next->dst.index &&
           one->count == next->count && one->src.area == next->src.area;
}

/* A runtime merges a run of reduces into one pass if only its first waits. A wait moves up only if its target
 * is already earlier in the order, so no cycle can come of it. */
static void want_waits(Waiter *waiter, int at) {
    const Lowering *lowering = waiter->lowering;
    const Instruction *first = &lowering->instructions[at];
    waiter->wanted.count = 0;
    want_needs(waiter, first, at);
    if (!lowering->settings.hoist_waits) return;
    for (int length = 1, other = first->next;
         length < MAX_MERGED_REDUCES && continues_reduce(lowering, first, other);
         length++, other = lowering->instructions[other].next)
        want_needs(waiter, &lowering->instructions[other], at);
}

static void give_columns(Waiter *waiter, int end) {
    const Instruction *instructions = waiter->lowering->instructions;
    VEC(int) targets = {0};
    int waiting = 0;
    for (int at = waiter->order.first; at < end; at++) {
        want_waits(waiter, at);
        waiting += waiter->wanted.count > 0;
        EACH (target, waiter->wanted) {
            const int block = instructions[*target].block;
            if (waiter->column[block] != NONE) continue;
            waiter->column[block] = targets.count;
            PUSH(waiter->ctx, targets, block);
        }
    }
    waiter->width =
        waiting && targets.count > MAX_CLOCK_ENTRIES / waiting ? MAX_CLOCK_ENTRIES / waiting : targets.count;
    for (int column = waiter->width; column < targets.count; column++)
        waiter->column[targets.at[column]] = NONE;
}

static int *copy_clock(const Waiter *waiter, const int *clock) {
    int *copy = NEW_ARRAY(waiter->ctx, int, waiter->width);
    if (clock) memcpy(copy, clock, (size_t)waiter->width * sizeof *copy);
    return copy;
}

static void learn_from(const Waiter *waiter, int *clock, int target) {
    const int *known = waiter->order.clocks[target - waiter->order.first];
    const int own = waiter->column[waiter->lowering->instructions[target].block];
    for (int column = 0; known && column < waiter->width; column++)
        clock[column] = known[column] > clock[column] ? known[column] : clock[column];
    if (own != NONE) clock[own] = target + 1;
}

static int latest_first(const void *one, const void *other) {
    return *(const int *)other - *(const int *)one;
}

/* A later target may imply an earlier one, never the reverse. */
static void choose_waits(Waiter *waiter, int at) {
    Lowering *lowering = waiter->lowering;
    Instruction *instruction = &lowering->instructions[at];
    const int **clock = &waiter->block_clock[instruction->block];
    int *own_clock = NULL;
    want_waits(waiter, at);
    if (waiter->wanted.count > 1)
        qsort(waiter->wanted.at, (size_t)waiter->wanted.count, sizeof(int), latest_first);
    instruction->first_wait = lowering->waits.count;
    EACH (target, waiter->wanted) {
        int *last_waiter = &waiter->last_waiter[lowering->instructions[*target].block];
        if (*last_waiter == at || clock_shows(&waiter->order, *clock, *target)) continue;
        if (!own_clock) *clock = own_clock = copy_clock(waiter, *clock);
        learn_from(waiter, own_clock, *target);
        *last_waiter = at;
        lowering->instructions[*target].awaited = true;
        PUSH(lowering->ctx, lowering->waits, *target);
    }
    instruction->wait_count = lowering->waits.count - instruction->first_wait;
    lowering->report.waits_dropped += waiter->wanted.count - instruction->wait_count;
    waiter->order.clocks[at - waiter->order.first] = *clock;
}

void choose_waits_and_scratch(Lowering *lowering) {
    const int ranks = lowering->program->collective.ranks;
    Context *temporary = context_child(lowering->ctx);
    const Waiter shared = {
        .lowering = lowering,
        .column = new_ints(temporary, lowering->blocks.count, NONE),
        .block_clock = NEW_ARRAY(temporary, const int *, lowering->blocks.count),
        .last_waiter = new_ints(temporary, lowering->blocks.count, NONE),
    };
    lowering->scratch_offset = NEW_ARRAY(lowering->ctx, int, lowering->scratch_cells);
    lowering->scratch_chunks = NEW_ARRAY(lowering->ctx, int, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        const int first = lowering->first_instruction[rank], end = lowering->first_instruction[rank + 1];
        report_progress(temporary, "choosing waits", rank, ranks);
        Waiter waiter = shared;
        waiter.ctx = context_child(temporary);
        waiter.order =
            (RankOrder){lowering, first, waiter.column, NEW_ARRAY(waiter.ctx, const int *, end - first)};
        give_columns(&waiter, end);
        for (int at = first; at < end; at++) choose_waits(&waiter, at);
        lay_out_scratch(waiter.ctx, lowering, &waiter.order, rank);
        context_free(waiter.ctx);
    }
    lowering->report.waits = lowering->waits.count;
    context_free(temporary);
}
