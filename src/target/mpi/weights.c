/* Runs a custom collective on one number for each chunk, to tell the sample what to expect. */
#include "target/mpi/actions.h"

/* As weight() in templates/main.c.in. */
static uint64_t input_weight(int rank, int chunk) {
    uint64_t bits = ((uint64_t)rank << 32 | (uint64_t)chunk) + 1;
    for (int round = 0; round < 2; round++) bits = (bits ^ bits >> 31) * UINT64_C(0x9E3779B97F4A7C15);
    return bits | 1;
}

static void run_step(Context *ctx, const Sequence *sequence, int number, uint64_t *cells,
                     uint64_t **messages) {
    const Step *step = &sequence->schedule->steps[number];
    const StepTraits *traits = &step_traits[step->kind];
    if (step->kind == STEP_NOP) return;
    const int rank = sequence_rank(sequence, number);
    const int src = traits->reads_src ? sequence_cell(sequence, rank, step->src_area, step->src) : 0;
    const int dst = traits->writes_dst ? sequence_cell(sequence, rank, step->dst_area, step->dst) : 0;
    uint64_t *message = traits->receives ? messages[sequence->links.sender[number]]
                        : traits->sends  ? NEW_ARRAY(ctx, uint64_t, step->count)
                                         : NULL;
    for (int at = 0; at < step->count; at++) {
        const uint64_t value = (message ? message[at] : 0) + (traits->reads_src ? cells[src + at] : 0) +
                               (traits->reads_dst ? cells[dst + at] : 0);
        if (traits->writes_dst) cells[dst + at] = value;
        if (message) message[at] = value;
    }
    messages[number] = message;
}

uint64_t *output_weights(Context *ctx, const Sequence *sequence) {
    const Schedule *schedule = sequence->schedule;
    const Collective *collective = &schedule->collective;
    uint64_t *weights = NEW_ARRAY(ctx, uint64_t, collective->ranks * collective->output_chunks);
    Context *scratch = context_child(ctx);
    uint64_t *cells = NEW_ARRAY(scratch, uint64_t, sequence->cell_count);
    uint64_t **messages = NEW_ARRAY(scratch, uint64_t *, schedule->step_count);
    for (int rank = 0; rank < collective->ranks; rank++)
        for (int chunk = 0; chunk < collective->input_chunks; chunk++)
            cells[sequence_cell(sequence, rank, AREA_INPUT, chunk)] = input_weight(rank, chunk);
    for (int at = 0; at < schedule->step_count; at++)
        run_step(scratch, sequence, sequence->steps[at], cells, messages);
    for (int rank = 0; rank < collective->ranks; rank++)
        for (int chunk = 0; chunk < collective->output_chunks; chunk++)
            weights[rank * collective->output_chunks + chunk] =
                cells[sequence_cell(sequence, rank, AREA_OUTPUT, chunk)];
    context_free(scratch);
    return weights;
}
