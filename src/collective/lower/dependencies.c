/* The instruction DAG: which ops of a rank must finish before which, because they touch the same memory. */
#include <string.h>

#include "collective/lower/lowering.h"

typedef struct {
    int op, next;
} Reader;

typedef struct {
    Lowering *lowering;
    Context *ctx;
    int *writer;       /* of each cell: an op, or NONE */
    int *first_reader; /* of each cell, since that write */
    VEC(Reader) readers;
    int spare_reader;
    int *last_needer; /* of each op, so that it is listed once for each */
    VEC(int) needs;
} Tracker;

/* True if it is new. */
static bool add_need(Tracker *tracker, int op, int earlier) {
    if (earlier == NONE || earlier == op || tracker->last_needer[earlier] == op) return false;
    tracker->last_needer[earlier] = op;
    PUSH(tracker->ctx, tracker->needs, earlier);
    return true;
}

static void add_reader(Tracker *tracker, int cell, int op) {
    int reader = tracker->spare_reader;
    if (reader == NONE) {
        reader = tracker->readers.count;
        PUSH(tracker->ctx, tracker->readers, (Reader){.next = NONE});
    }
    tracker->spare_reader = tracker->readers.at[reader].next;
    tracker->readers.at[reader] = (Reader){op, tracker->first_reader[cell]};
    tracker->first_reader[cell] = reader;
}

static void read_cells(Tracker *tracker, int op, int first, int count, int *reader_counts) {
    for (int cell = first; cell < first + count; cell++) {
        const int writer = tracker->writer[cell];
        if (add_need(tracker, op, writer)) reader_counts[move_of(writer)]++;
        add_reader(tracker, cell, op);
    }
}

/* The readers come after the last writer, so it need be named only if there are none. */
static void write_cells(Tracker *tracker, int op, int first, int count) {
    for (int cell = first; cell < first + count; cell++) {
        if (tracker->first_reader[cell] == NONE) add_need(tracker, op, tracker->writer[cell]);
        while (tracker->first_reader[cell] != NONE) {
            const int number = tracker->first_reader[cell];
            Reader *reader = &tracker->readers.at[number];
            add_need(tracker, op, reader->op);
            tracker->first_reader[cell] = reader->next;
            reader->next = tracker->spare_reader;
            tracker->spare_reader = number;
        }
        tracker->writer[cell] = op;
    }
}

static void track_move(Tracker *tracker, int number, int *reader_counts) {
    const Lowering *lowering = tracker->lowering;
    const Move *move = &lowering->moves[number];
    const int src = lowering_cell(lowering, move_sender(move), move->src), tail = tail_of(number);
    lowering->needs.start[send_of(number)] = tracker->needs.count;
    if (!move_is_local(move)) read_cells(tracker, send_of(number), src, move->count, reader_counts);
    lowering->needs.start[tail] = tracker->needs.count;
    if (move_is_local(move)) read_cells(tracker, tail, src, move->count, reader_counts);
    if (move->transfer->reduces)
        read_cells(tracker, tail, lowering_cell(lowering, move_receiver(move), move->operand), move->count,
                   reader_counts);
    write_cells(tracker, tail, lowering_cell(lowering, move_receiver(move), move->dst), move->count);
}

static bool caller_reads(const Collective *collective, int rank, Address address) {
    if (collective->kind != COLLECTIVE_CUSTOM)
        return address.area == AREA_OUTPUT && collective_wants(collective, rank, address.index).rank_count;
    return !collective->custom.wanted ||
           collective->custom.wanted[collective_cell(collective, rank, address)];
}

static void mark_results(const Tracker *tracker) {
    const Collective *collective = &tracker->lowering->program->collective;
    for (int rank = 0; rank < collective->ranks; rank++)
        for (Area area = AREA_INPUT; area <= AREA_OUTPUT; area++) {
            const int *writers = &tracker->writer[collective_cell(collective, rank, (Address){area, 0})];
            const int length = collective_chunks(collective, rank, area);
            for (int index = 0; index < length; index++)
                if (writers[index] != NONE && caller_reads(collective, rank, (Address){area, index}))
                    tracker->lowering->moves[move_of(writers[index])].needed = true;
        }
}

/* Counts two places ahead and fills one ahead, which leaves each start in its own place. */
static Lists invert_needs(const Lowering *lowering) {
    const int op_count = 2 * lowering->move_count;
    const Lists needs = lowering->needs;
    const Lists inverse = {NEW_ARRAY(lowering->ctx, int, op_count + 2),
                           NEW_ARRAY(lowering->ctx, int, needs.start[op_count])};
    for (int at = 0; at < needs.start[op_count]; at++) inverse.start[needs.at[at] + 2]++;
    for (int op = 0; op < op_count; op++) inverse.start[op + 2] += inverse.start[op + 1];
    for (int op = 0; op < op_count; op++)
        EACH_LISTED (earlier, needs, op) inverse.at[inverse.start[*earlier + 1]++] = move_of(op);
    return inverse;
}

void find_dependencies(Lowering *lowering) {
    const int op_count = 2 * lowering->move_count;
    Context *temporary = context_child(lowering->ctx);
    Tracker tracker = {
        .lowering = lowering,
        .ctx = temporary,
        .writer = new_ints(temporary, lowering_cell_count(lowering), NONE),
        .first_reader = new_ints(temporary, lowering_cell_count(lowering), NONE),
        .spare_reader = NONE,
        .last_needer = new_ints(temporary, op_count, NONE),
    };
    tracker.readers.at = vec_grow(temporary, NULL, &tracker.readers.capacity, sizeof(Reader));
    int *reader_counts = new_ints(temporary, lowering->move_count, 0);
    lowering->needs.start = NEW_ARRAY(lowering->ctx, int, op_count + 1);
    for (int move = 0; move < lowering->move_count; move++) {
        PROGRESS(lowering->ctx, "finding dependencies", move, lowering->move_count);
        track_move(&tracker, move, reader_counts);
    }
    for (int move = 0; move < lowering->move_count; move++)
        lowering->moves[move].needed = reader_counts[move] > 1;
    mark_results(&tracker);
    lowering->needs.start[op_count] = tracker.needs.count;
    lowering->needs.at = NEW_ARRAY(lowering->ctx, int, tracker.needs.count);
    if (tracker.needs.count)
        memcpy(lowering->needs.at, tracker.needs.at, (size_t)tracker.needs.count * sizeof(int));
    context_free(temporary);
    lowering->needed_by = invert_needs(lowering);
}
