/* Cuts transfers into moves that one step can make, and folds a copy into the reduce that follows it. */
#include "collective/lower/lowering.h"

typedef struct {
    Lowering *lowering;
    int *part_start; /* of each slice part, among the scratch cells */
    int per_message;
} Cutter;

static Address address_of(const Cutter *cutter, ChunkPlace place, int offset) {
    if (place.buffer < AREA_SCRATCH) return (Address){(Area)place.buffer, place.index + offset};
    const NumberMap *parts = &cutter->lowering->program->part_numbers;
    const int part = number_map_get(parts, key_of_two(place.rank, place.buffer), NONE);
    return (Address){AREA_SCRATCH, cutter->part_start[part] + place.index + offset};
}

/* The instances of a move are side by side only within one run of an input or output. */
static int piece_length(const Lowering *lowering, const Transfer *transfer, int offset) {
    const int run = lowering->report.interleave;
    int length = transfer->count - offset;
    if (length > lowering->settings.runtime->count) length = lowering->settings.runtime->count;
    const ChunkPlace ends[] = {transfer->from, transfer->to};
    for (int end = 0; end < COUNT_OF(ends) && length > 1; end++) {
        const int left_in_run = run - (ends[end].index + offset) % run;
        if (ends[end].buffer < AREA_SCRATCH && length > left_in_run) length = left_in_run;
    }
    return length;
}

static int count_pieces(Lowering *lowering) {
    const ChunkProgram *program = lowering->program;
    const int most = MAX_TRANSFERS / lowering->settings.instances;
    int pieces = 0;
    EACH (transfer, program->transfers) {
        const int before = pieces;
        for (int offset = 0; offset < transfer->count; offset += piece_length(lowering, transfer, offset))
            if (++pieces > most)
                fail(lowering->ctx, STATUS_INPUT, site_pos(&program->sites, transfer->site),
                     "with its instances, and its wide transfers cut in pieces, the program passes the limit "
                     "of "
                     "%d copies and reduces",
                     MAX_TRANSFERS);
        lowering->report.split_transfers += pieces > before + 1;
    }
    return pieces;
}

static void cut_transfer(const Cutter *cutter, const Transfer *transfer) {
    Lowering *lowering = cutter->lowering;
    for (int offset = 0; offset < transfer->count;) {
        const int count = piece_length(lowering, transfer, offset);
        const Address dst = address_of(cutter, transfer->to, offset);
        lowering->moves[lowering->move_count++] = (Move){
            .transfer = transfer,
            .src = address_of(cutter, transfer->from, offset),
            .dst = dst,
            .operand = dst,
            .count = count,
            .messages = (count - 1) / cutter->per_message + 1,
        };
        offset += count;
    }
}

/* ---- Folding: `y = x`, then `y += message`, is one step that reads x and writes y. ---- */

/* For each cell, one more than the number of a move; 0 for none. */
typedef struct {
    int *touched, *written;
} History;

static Move *copy_to_fold(const Lowering *lowering, const History *history, const Move *reduce) {
    const int rank = move_receiver(reduce), dst = lowering_cell(lowering, rank, reduce->dst);
    const int mark = history->touched[dst];
    if (!mark || move_is_local(reduce) || !reduce->transfer->reduces) return NULL;
    Move *copy = &lowering->moves[mark - 1];
    if (!move_is_local(copy) || copy->transfer->reduces || copy->count != reduce->count ||
        lowering_cell(lowering, rank, copy->dst) != dst)
        return NULL;
    const int src = lowering_cell(lowering, rank, copy->src);
    for (int offset = 0; offset < copy->count; offset++)
        if (history->touched[dst + offset] != mark || history->written[src + offset] > mark) return NULL;
    return copy;
}

static void mark_cells(int *marks, int first, int count, int mark) {
    for (int cell = first; cell < first + count; cell++) marks[cell] = mark;
}

static void fold_copies(Context *temporary, Lowering *lowering) {
    const History history = {NEW_ARRAY(temporary, int, lowering_cell_count(lowering)),
                             NEW_ARRAY(temporary, int, lowering_cell_count(lowering))};
    for (int number = 0; number < lowering->move_count; number++) {
        Move *move = &lowering->moves[number], *copy = copy_to_fold(lowering, &history, move);
        if (copy) {
            move->operand = copy->src;
            copy->count = 0;
        }
        const int dst = lowering_cell(lowering, move_receiver(move), move->dst);
        const int operand = lowering_cell(lowering, move_receiver(move), move->operand);
        mark_cells(history.touched, lowering_cell(lowering, move_sender(move), move->src), move->count,
                   number + 1);
        mark_cells(history.touched, operand, move->count, number + 1);
        mark_cells(history.touched, dst, move->count, number + 1);
        mark_cells(history.written, dst, move->count, number + 1);
    }
    int kept = 0;
    for (int number = 0; number < lowering->move_count; number++)
        if (lowering->moves[number].count) lowering->moves[kept++] = lowering->moves[number];
    lowering->report.folded_copies = lowering->move_count - kept;
    lowering->move_count = kept;
}

void make_moves(Lowering *lowering) {
    const ChunkProgram *program = lowering->program;
    const LowerSettings *settings = &lowering->settings;
    const int loop_chunks = collective_loop_chunks(&program->collective) * settings->instances;
    Context *temporary = context_child(lowering->ctx);
    const Cutter cutter = {
        .lowering = lowering,
        .part_start = NEW_ARRAY(temporary, int, program->parts.count),
        .per_message = settings->bytes.most
                           ? chunks_per_message(settings->protocol, loop_chunks, settings->bytes.most)
                           : 1,
    };
    for (int part = 0; part < program->parts.count; part++) {
        cutter.part_start[part] = lowering->scratch_cells;
        lowering->scratch_cells += program->parts.at[part].cells.count;
    }
    lowering->report.scratch_before = lowering->scratch_cells;
    lowering->moves = NEW_ARRAY(lowering->ctx, Move, count_pieces(lowering));
    EACH (transfer, program->transfers) cut_transfer(&cutter, transfer);
    if (settings->fuse && !settings->manual) fold_copies(temporary, lowering);
    context_free(temporary);
}
