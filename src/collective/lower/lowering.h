/* What the stages of lowering share. lower.c has their order, and docs/collectives.md the reasoning.
 *
 * A move is a transfer of the program, or a piece of one. It has two ops: a send, and a tail, which receives
 * or, in a local move, does all the work. An instruction is one op, or a tail fused with the next move's
 * send. */
#ifndef PLAIT_COLLECTIVE_LOWER_LOWERING_H
#define PLAIT_COLLECTIVE_LOWER_LOWERING_H

#include "collective/lower.h"

enum { NONE = -1 };

/* Until the scratch is laid out, an index in it counts through the slices of all ranks. */
typedef struct {
    const Transfer *transfer;
    Address src, dst;
    Address operand; /* what a reduce adds to: dst, unless a copy was folded in */
    int count;
    int messages;   /* at the largest size that the schedule declares */
    int next;       /* the move that forwards what this one delivers, in the same instruction; or NONE */
    int connection; /* NONE if it is local */
    bool follows;   /* it is some move's next */
    bool needed;    /* more than one op reads what it stores, or the caller does */
} Move;

static inline int move_sender(const Move *move) {
    return move->transfer->from.rank;
}

static inline int move_receiver(const Move *move) {
    return move->transfer->to.rank;
}

static inline bool move_is_local(const Move *move) {
    return move_sender(move) == move_receiver(move);
}

static inline int send_of(int move) {
    return 2 * move;
}

static inline int tail_of(int move) {
    return 2 * move + 1;
}

static inline int move_of(int op) {
    return op / 2;
}

static inline bool is_send(int op) {
    return op % 2 == 0;
}

/* The items of list n are at[start[n]] up to at[start[n + 1]]. */
typedef struct {
    int *start, *at;
} Lists;
#define EACH_LISTED(item, lists, n) \
    for (const int *item = (lists).at + (lists).start[n]; item < (lists).at + (lists).start[(n) + 1]; item++)

typedef struct {
    int sender, receiver, channel;
    int send_block, recv_block;
} Connection;

typedef struct {
    int rank, channel;
    int in, out; /* connections, or NONE */
    int load;    /* instructions */
} Lane;

typedef struct {
    int tail, send; /* moves, or NONE */
    StepKind kind;
    int block;
    int next; /* in the block, or NONE */
    int first_wait, wait_count;
    bool awaited;
} Instruction;

/* A step has room for one wait; the others take a nop each. */
static inline int steps_of(const Instruction *instruction) {
    return instruction->wait_count > 1 ? instruction->wait_count : 1;
}

/* What one attempt to fit the runtime may use. */
typedef struct {
    int blocks;          /* of one instance on one rank */
    int block_load;      /* instructions in one block */
    int fusion_channels; /* that may be opened only so that a flow stays fused */
} Budget;

typedef struct {
    Context *ctx;
    const ChunkProgram *program;
    LowerSettings settings;
    LowerReport report;
    int slots;

    Move *moves;
    int move_count;
    int scratch_cells;
    Lists needs;     /* for each op, the earlier ops of its rank that must finish first */
    Lists needed_by; /* for each op, the moves that have an op that needs it */

    VEC(Connection) connections;
    VEC(Lane) blocks;
    int *local_block; /* of each local move, under manual assignment */
    int channels;

    int *order; /* the ops, in an order in which they could run one at a time */
    int op_count;
    int *previous; /* for each move, the one before it on its connection, or NONE */
    int64_t *time; /* for each op; sorting by it keeps the order possible */

    Instruction *instructions; /* by rank, and then in that order */
    int *first_instruction;    /* of each rank, and the end */
    int *instruction_of;       /* each op */
    VEC(int) waits;            /* instructions */
    int *scratch_offset;       /* of each cell */
    int *scratch_chunks;       /* of each rank */
} Lowering;

static inline int *new_ints(Context *ctx, int count, int value) {
    int *ints = NEW_ARRAY(ctx, int, count);
    for (int at = 0; value && at < count; at++) ints[at] = value;
    return ints;
}

/* It cannot wait in its connection, so that both ends must run at once. */
static inline bool move_is_wide(const Lowering *lowering, const Move *move) {
    return !move_is_local(move) && move->messages > lowering->slots;
}

static inline int lowering_cell_count(const Lowering *lowering) {
    return collective_cell_count(&lowering->program->collective) + lowering->scratch_cells;
}

static inline int lowering_cell(const Lowering *lowering, int rank, Address address) {
    const Collective *collective = &lowering->program->collective;
    return address.area == AREA_SCRATCH ? collective_cell_count(collective) + address.index
                                        : collective_cell(collective, rank, address);
}

int choose_interleave(Context *ctx, const ChunkProgram *program, LowerSettings settings);
Collective collective_of_instances(Context *ctx, const ChunkProgram *program, int instances);

void make_moves(Lowering *lowering);
void find_dependencies(Lowering *lowering);

void join_flows(Lowering *lowering);
void cut_flow_after(Lowering *lowering, int move);

void assign_manually(Lowering *lowering);
void assign_automatically(Lowering *lowering, Budget budget);
int add_block(Lowering *lowering, int rank, int channel);

void order_ops(Lowering *lowering);
void time_ops(Lowering *lowering);
void make_instructions(Lowering *lowering, Budget budget);

/* What is known, without looking at messages, to be finished when each instruction of one rank starts. */
typedef struct {
    const Lowering *lowering;
    int first;          /* instruction */
    const int *column;  /* of each block in the clocks, or NONE */
    const int **clocks; /* for each instruction: past the last finished one of each column's block; or NULL */
} RankOrder;
bool finishes_before(const RankOrder *order, int earlier, int later);

void choose_waits_and_scratch(Lowering *lowering);
void lay_out_scratch(Context *temporary, Lowering *lowering, const RankOrder *order, int rank);

Schedule *emit_schedule(Context *ctx, const Lowering *lowering);

#endif
