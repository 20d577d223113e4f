/* Judges a chunk program by what tracing has left in its buffers. */
#include "collective/prove/outcome.h"

#include "base/text.h"

typedef struct {
    Context *work;
    const ChunkProgram *program;
    Contents contents;
    Content *cells, **parts;
} Replay;

static Culprit culprit(const Replay *replay, const Transfer *transfer) {
    const char *name = format(replay->work, "the %s from rank %d to rank %d",
                              transfer->reduces ? "reduce" : "copy", transfer->from.rank, transfer->to.rank);
    return (Culprit){
        transfer->site ? site_pos(&replay->program->sites, transfer->site) : replay->program->pos, name};
}

static int cell_of(const ChunkProgram *program, ChunkPlace place) {
    return collective_cell(&program->collective, place.rank, (Address){(Area)place.buffer, place.index});
}

static Culprit last_writer(const void *history, int cell) {
    const ChunkProgram *program = ((const Replay *)history)->program;
    for (int number = program->transfers.count - 1; number >= 0; number--) {
        const Transfer *transfer = &program->transfers.at[number];
        if (transfer->to.buffer >= AREA_SCRATCH) continue;
        const int first = cell_of(program, transfer->to);
        if (cell >= first && cell < first + transfer->count) return culprit(history, transfer);
    }
    return (Culprit){0};
}

static Culprit adder(const void *history, int sum_number) {
    for (const Transfer *transfer = ((const Replay *)history)->program->transfers.at;; transfer++) {
        if (transfer->reduces) sum_number -= transfer->count;
        if (sum_number < 0) return culprit(history, transfer);
    }
}

static Content *replayed_cells(const Replay *replay, ChunkPlace place) {
    const ChunkProgram *program = replay->program;
    if (place.buffer < AREA_SCRATCH) return &replay->cells[cell_of(program, place)];
    return &replay->parts[number_map_get(&program->part_numbers, key_of_two(place.rank, place.buffer), 0)]
                         [place.index];
}

static void trace_again(Replay *replay) {
    const ChunkProgram *program = replay->program;
    const Collective *collective = &program->collective;
    replay->contents =
        (Contents){.ctx = replay->work, .ranks = collective->ranks, .input_chunks = collective->input_chunks};
    replay->cells = NEW_ARRAY(replay->work, Content, collective_cell_count(collective));
    replay->parts = NEW_ARRAY(replay->work, Content *, program->parts.count);
    for (int part = 0; part < program->parts.count; part++)
        replay->parts[part] = NEW_ARRAY(replay->work, Content, program->parts.at[part].cells.count);
    place_given_inputs(collective, &replay->contents, replay->cells);
    EACH (transfer, program->transfers) {
        const Content *from = replayed_cells(replay, transfer->from);
        Content *to = replayed_cells(replay, transfer->to);
        for (int offset = 0; offset < transfer->count; offset++)
            to[offset] =
                transfer->reduces ? content_add(&replay->contents, to[offset], from[offset]) : from[offset];
    }
}

Verdict judge_chunks(Context *ctx, const ChunkProgram *program) {
    Case open = case_open(ctx);
    int64_t sums = 0;
    EACH (transfer, program->transfers) {
        if (transfer->reduces) sums += transfer->count;
        if (transfer->to.buffer != AREA_INPUT || program->collective.in_place ||
            open.verdict.overwrites_input)
            continue;
        open.verdict.overwrites_input = true;
        open.verdict.overwrite_pos = site_pos(&program->sites, transfer->site);
    }
    Replay replay = {open.work, program, program->contents, program->cells, NULL};
    /* A sum is traced to its reduce by counting, which a postcondition's own sums would upset. */
    const bool has_other_sums = sums != program->contents.sums.count;
    if (has_other_sums) trace_again(&replay);
    const Contents *contents = has_other_sums ? &replay.contents : &program->contents;
    check_outcome(&open, &(Outcome){&program->collective, contents, replay.cells, program->pos, &replay,
                                    last_writer, adder});
    return case_close(&open);
}
