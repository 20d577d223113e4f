/* Turns the ordered ops into each rank's instructions, and finds blocks for the local ones. */
#include <stdlib.h>

#include "collective/lower/lowering.h"

typedef struct {
    int64_t time;
    int position; /* of its first op in the order */
} SortKey;

int add_block(Lowering *lowering, int rank, int channel) {
    PUSH(lowering->ctx, lowering->blocks, (Lane){.rank = rank, .channel = channel, .in = NONE, .out = NONE});
    return lowering->blocks.count - 1;
}

static bool starts_instruction(const Lowering *lowering, int op) {
    return !is_send(op) || !lowering->moves[move_of(op)].follows;
}

static int rank_of(const Lowering *lowering, int op) {
    const Move *move = &lowering->moves[move_of(op)];
    return is_send(op) ? move_sender(move) : move_receiver(move);
}

static int compare_keys(const void *left, const void *right) {
    const SortKey *one = left, *other = right;
    if (one->time != other->time) return one->time < other->time ? -1 : 1;
    return one->position - other->position;
}

static void sort_keys(SortKey *keys, int count) {
    for (int at = 1; at < count; at++)
        if (keys[at - 1].time > keys[at].time) {
            qsort(keys, (size_t)count, sizeof *keys, compare_keys);
            return;
        }
}

static SortKey *sort_by_rank_and_time(Context *temporary, Lowering *lowering) {
    const int ranks = lowering->program->collective.ranks;
    int *first = lowering->first_instruction = NEW_ARRAY(lowering->ctx, int, ranks + 2);
    for (int at = 0; at < lowering->op_count; at++)
        first[rank_of(lowering, lowering->order[at]) + 2] +=
            starts_instruction(lowering, lowering->order[at]);
    for (int rank = 0; rank < ranks; rank++) first[rank + 2] += first[rank + 1];
    SortKey *keys = NEW_ARRAY(temporary, SortKey, first[ranks + 1]);
    for (int at = 0; at < lowering->op_count; at++) {
        const int op = lowering->order[at];
        if (starts_instruction(lowering, op))
            keys[first[rank_of(lowering, op) + 1]++] = (SortKey){lowering->time[op], at};
    }
    for (int rank = 0; rank < ranks; rank++) sort_keys(&keys[first[rank]], first[rank + 1] - first[rank]);
    return keys;
}

static StepKind kind_of_tail(const Move *move) {
    const bool reduces = move->transfer->reduces;
    if (move_is_local(move)) return reduces ? STEP_REDUCE : STEP_COPY;
    if (move->next == NONE) return reduces ? STEP_RRC : STEP_RECV;
    if (!reduces) return STEP_RCS;
    return move->needed ? STEP_RRCS : STEP_RRS;
}

static Instruction instruction_from(const Lowering *lowering, int op) {
    const Move *move = &lowering->moves[move_of(op)];
    Instruction instruction = {
        .tail = move_of(op), .send = move->next, .kind = kind_of_tail(move), .block = NONE, .next = NONE};
    if (move_is_local(move)) {
        if (lowering->local_block) instruction.block = lowering->local_block[move_of(op)];
        return instruction;
    }
    const Connection *connection = &lowering->connections.at[move->connection];
    if (is_send(op)) return (Instruction){NONE, move_of(op), STEP_SEND, connection->send_block, .next = NONE};
    instruction.block = connection->recv_block;
    return instruction;
}

/* A block in which the local instruction would save a wait, or NONE. */
static int neighbouring_block(const Lowering *lowering, const Instruction *local) {
    const int op = tail_of(local->tail);
    int latest = NONE;
    EACH_LISTED (earlier, lowering->needs, op)
        if (lowering->instruction_of[*earlier] > latest) latest = lowering->instruction_of[*earlier];
    if (latest != NONE) return lowering->instructions[latest].block;
    EACH_LISTED (number, lowering->needed_by, op) {
        const Move *move = &lowering->moves[*number];
        if (move_is_local(move)) continue;
        const Connection *connection = &lowering->connections.at[move->connection];
        return connection->sender == rank_of(lowering, op) ? connection->send_block : connection->recv_block;
    }
    return NONE;
}

typedef struct {
    int count; /* of the rank's blocks */
    int spare; /* the one that takes local work with no better place, or NONE */
} RankBlocks;

static RankBlocks *survey_blocks(Context *temporary, const Lowering *lowering, int allowed) {
    RankBlocks *ranks = NEW_ARRAY(temporary, RankBlocks, lowering->program->collective.ranks);
    for (int block = 0; block < lowering->blocks.count; block++) {
        RankBlocks *rank = &ranks[lowering->blocks.at[block].rank];
        if (!rank->count++ || lowering->blocks.at[block].load < lowering->blocks.at[rank->spare].load)
            rank->spare = block;
    }
    for (int rank = 0; rank < lowering->program->collective.ranks; rank++)
        if (!ranks[rank].count || ranks[rank].count < allowed) ranks[rank].spare = NONE;
    return ranks;
}

static bool has_room(const Lowering *lowering, int block, Budget budget) {
    return block != NONE && lowering->blocks.at[block].load < budget.block_load;
}

static void place_locals(Context *temporary, Lowering *lowering, Budget budget) {
    RankBlocks *ranks = survey_blocks(temporary, lowering, budget.blocks);
    for (int at = 0; at < lowering->first_instruction[lowering->program->collective.ranks]; at++) {
        Instruction *local = &lowering->instructions[at];
        if (local->block != NONE) continue;
        const int rank = rank_of(lowering, tail_of(local->tail));
        local->block = neighbouring_block(lowering, local);
        if (!has_room(lowering, local->block, budget)) {
            if (!has_room(lowering, ranks[rank].spare, budget))
                ranks[rank].spare = add_block(lowering, rank, 0);
            local->block = ranks[rank].spare;
        }
        lowering->blocks.at[local->block].load++;
    }
}

void make_instructions(Lowering *lowering, Budget budget) {
    Context *temporary = context_child(lowering->ctx);
    const SortKey *keys = sort_by_rank_and_time(temporary, lowering);
    const int count = lowering->first_instruction[lowering->program->collective.ranks];
    lowering->instructions = NEW_ARRAY(lowering->ctx, Instruction, count);
    lowering->instruction_of = NEW_ARRAY(lowering->ctx, int, 2 * lowering->move_count);
    for (int at = 0; at < count; at++) {
        const Instruction made = lowering->instructions[at] =
            instruction_from(lowering, lowering->order[keys[at].position]);
        if (made.tail != NONE) lowering->instruction_of[tail_of(made.tail)] = at;
        if (made.send != NONE) lowering->instruction_of[send_of(made.send)] = at;
        if (made.block != NONE) lowering->blocks.at[made.block].load++;
        lowering->report.fused += made.tail != NONE && made.send != NONE;
    }
    place_locals(temporary, lowering, budget);
    int *following = new_ints(temporary, lowering->blocks.count, NONE);
    for (int at = count - 1; at >= 0; at--) {
        lowering->instructions[at].next = following[lowering->instructions[at].block];
        following[lowering->instructions[at].block] = at;
    }
    context_free(temporary);
}
