/* What lowering decides for particular programs. Every schedule here is also proved, at the largest size. */
#include "collective/lower.h"
#include "collective/prove.h"
#include "ir_support.h"
#include "target/msccl/msccl.h"

enum { IN = AREA_INPUT, OUT = AREA_OUTPUT, SCRATCH = AREA_SCRATCH };
#define ONE_BLOCK ((Hints){0, 0, 0})

static ChunkProgram *start(Context *ctx, CollectiveKind kind, int ranks, int factor, bool in_place) {
    return chunks_new(ctx, NOWHERE, "test",
                      collective_standard(ctx, NOWHERE, kind, ranks, factor, in_place, 0), NULL);
}

static Lowered lower_soundly(const ChunkProgram *program) {
    const Lowered lowered = lower_chunks(program->ctx, program, program->settings);
    const int64_t most = program->settings.bytes.most;
    const ProofTerms terms = {protocol_traits[program->settings.protocol].slots, most ? most : INT64_MAX / 2};
    assert_string_equal(prove(program->ctx, lowered.schedule, terms).summary, "");
    return lowered;
}

/* The rank's steps, with a bar between blocks: "s rcs | r". */
static const char *steps_of(Context *ctx, const Schedule *schedule, int rank) {
    Text text = {.ctx = ctx};
    for (int number = 0; number < schedule->ranks[rank].block_count; number++) {
        const Threadblock *block = &schedule->blocks[schedule->ranks[rank].first_block + number];
        if (number) text_put(&text, " |");
        for (int at = 0; at < block->step_count; at++)
            text_printf(&text, "%s%s", text.length ? " " : "",
                        step_traits[schedule->steps[block->first_step + at].kind].name);
    }
    return text_string(&text);
}

/* Chunk after chunk, each all the way round. */
static ChunkProgram *ring_allreduce(Context *ctx, int ranks, int pieces, int width, bool in_place,
                                    Hints hints) {
    ChunkProgram *program = start(ctx, COLLECTIVE_ALLREDUCE, ranks, pieces * width, in_place);
    for (int piece = 0; piece < pieces; piece++) {
        ChunkRef sum = chunks_refer(program, piece % ranks, IN, piece * width, width);
        for (int hop = 1; hop < ranks; hop++) {
            const int rank = (piece + hop) % ranks;
            const ChunkRef own = chunks_copy(program, chunks_refer(program, rank, IN, piece * width, width),
                                             rank, OUT, KEEP, hints);
            chunks_reduce(program, own, sum, hints);
            sum = own;
        }
        for (int hop = 0; hop < ranks - 1; hop++)
            sum = chunks_copy(program, sum, (piece + hop) % ranks, KEEP, KEEP, hints);
    }
    return program;
}

IR_TEST(a_ring_is_one_block_of_fused_steps) {
    const Schedule *schedule = lower_soundly(ring_allreduce(ctx, 4, 4, 1, true, NO_HINTS)).schedule;
    for (int rank = 0; rank < 4; rank++)
        assert_string_equal(steps_of(ctx, schedule, rank), "s rrs rrs rrcs rcs rcs r");
}

IR_TEST(a_copy_folds_into_the_reduce_that_follows) {
    const Lowered lowered = lower_soundly(ring_allreduce(ctx, 3, 3, 1, false, NO_HINTS));
    assert_int_equal(lowered.report.folded_copies, 6);
    assert_string_equal(steps_of(ctx, lowered.schedule, 0), "s rrs rrcs rcs r");
}

IR_TEST(flows_enter_a_ring_only_as_it_has_room) {
    ChunkProgram *program = ring_allreduce(ctx, 3, 6, 1, true, NO_HINTS);
    assert_string_equal(steps_of(ctx, lower_soundly(program).schedule, 0),
                        "s rrs rrcs rcs s r rrs rrcs rcs r");
    program->settings.protocol = PROTOCOL_LL;
    assert_string_equal(steps_of(ctx, lower_soundly(program).schedule, 0),
                        "s s rrs rrs rrcs rrcs rcs rcs r r");
}

IR_TEST(a_wide_ring_is_fused_only_for_sizes_at_which_it_fits) {
    ChunkProgram *program = ring_allreduce(ctx, 3, 3, 4, true, NO_HINTS);
    assert_string_equal(steps_of(ctx, lower_soundly(program).schedule, 0), "rrc rrc r r | s s s s");
    program->settings.bytes.most = 1 << 20;
    assert_string_equal(steps_of(ctx, lower_soundly(program).schedule, 0), "s rrs rrcs rcs r");
}

IR_TEST(neighbours_on_a_wide_ring_of_single_blocks_take_turns) {
    ChunkProgram *program = ring_allreduce(ctx, 6, 6, 4, true, ONE_BLOCK);
    program->settings.manual = true;
    const Schedule *schedule = lower_soundly(program).schedule;
    for (int rank = 0; rank < 6; rank++)
        assert_int_equal(schedule->steps[schedule->blocks[rank].first_step].kind,
                         rank % 2 ? STEP_RRC : STEP_SEND);
}

IR_TEST(a_flow_that_laps_itself_is_fused_while_it_fits_in_the_ring) {
    for (int ranks = 2; ranks <= 4; ranks++)
        for (int width = 1; width <= 10; width++) {
            ChunkProgram *program = start(ctx, COLLECTIVE_BROADCAST, ranks, width, true);
            ChunkRef data = chunks_refer(program, 0, IN, 0, width);
            for (int hop = 1; hop < 4 * ranks; hop++)
                data = chunks_copy(program, data, hop % ranks, KEEP, KEEP, NO_HINTS);
            assert_int_equal(lower_soundly(program).report.unfused == 0, width < 2 * ranks);
        }
}

IR_TEST(a_sum_is_stored_if_any_of_it_is_needed) {
    for (int overwritten = 1; overwritten <= 2; overwritten++) {
        ChunkProgram *program = start(ctx, COLLECTIVE_ALLREDUCE, 2, 2, true);
        const ChunkRef sum = chunks_refer(program, 1, IN, 0, 2);
        chunks_reduce(program, sum, chunks_refer(program, 0, IN, 0, 2), NO_HINTS);
        chunks_copy(program, sum, 0, KEEP, KEEP, NO_HINTS);
        for (int at = 0; at < overwritten; at++)
            chunks_copy(program, chunks_refer(program, 0, IN, at, 1), 1, KEEP, KEEP, NO_HINTS);
        program->settings.protocol = PROTOCOL_LL;
        assert_string_equal(steps_of(ctx, lower_soundly(program).schedule, 1),
                            overwritten == 1 ? "rrcs r" : "rrs r r");
    }
}

IR_TEST(scratch_is_reused_where_the_steps_are_in_order_anyway) {
    ChunkProgram *program = start(ctx, COLLECTIVE_ALLREDUCE, 1, 1, false);
    ChunkRef data = chunks_refer(program, 0, IN, 0, 1);
    for (int at = 0; at < 1000; at++) data = chunks_copy(program, data, 0, SCRATCH, 5 * at, NO_HINTS);
    chunks_copy(program, data, 0, OUT, 0, NO_HINTS);
    const Schedule *schedule = lower_soundly(program).schedule;
    assert_int_equal(schedule->ranks[0].scratch_chunks, 2);
    assert_int_equal(schedule->step_count, 1001);
    msccl_write(ctx, schedule, program->settings.runtime);
}

/* Everyone sends everything to rank 0, which adds it up and sends it back. */
static ChunkProgram *star_allreduce(Context *ctx, int ranks) {
    ChunkProgram *program = start(ctx, COLLECTIVE_ALLREDUCE, ranks, 1, true);
    const ChunkRef sum = chunks_refer(program, 0, IN, 0, 1);
    for (int rank = 1; rank < ranks; rank++) {
        const ChunkRef part = chunks_refer(program, rank, IN, 0, 1);
        chunks_reduce(program, sum, chunks_copy(program, part, 0, SCRATCH, KEEP, (Hints){0, rank, 0}),
                      ONE_BLOCK);
    }
    for (int rank = 1; rank < ranks; rank++) chunks_copy(program, sum, rank, KEEP, KEEP, (Hints){rank, 0, 0});
    program->settings.manual = true;
    return program;
}

IR_TEST(scratch_that_fills_in_parallel_is_not_shared) {
    assert_int_equal(lower_soundly(star_allreduce(ctx, 5)).schedule->ranks[0].scratch_chunks, 4);
}

IR_TEST(hoisted_waits_come_before_a_run_of_reduces) {
    ChunkProgram *program = star_allreduce(ctx, 4);
    assert_string_equal(steps_of(ctx, lower_soundly(program).schedule, 0), "re re re | r s | r s | r s");
    program->settings.hoist_waits = true;
    assert_string_equal(steps_of(ctx, lower_soundly(program).schedule, 0),
                        "nop nop re re re | r s | r s | r s");
}

IR_TEST(runs_of_reduces_end_where_a_runtime_could_not_merge_them) {
    ChunkProgram *program = start(ctx, COLLECTIVE_REDUCE, 33, 1, true);
    for (int rank = 1; rank < 33; rank++) {
        const ChunkRef part = chunks_refer(program, rank, IN, 0, 1);
        chunks_copy(program, part, 0, SCRATCH, KEEP, (Hints){0, rank, NO_HINT});
    }
    const ChunkRef parts =
        chunks_copy(program, chunks_refer(program, 0, SCRATCH, 0, 32), 0, SCRATCH, 32, ONE_BLOCK);
    for (int at = 0; at < 32; at++)
        chunks_reduce(program, chunks_refer(program, 0, IN, 0, 1), chunks_split(program, parts, 32, at),
                      ONE_BLOCK);
    program->settings.manual = true;
    const Schedule *schedule = lower_soundly(program).schedule;
    for (int at = 32; at < 64; at++) assert_int_equal(schedule->steps[at].publishes, at == 47);
}

static ChunkProgram *direct_alltoall(Context *ctx, int ranks, int width) {
    ChunkProgram *program = start(ctx, COLLECTIVE_ALLTOALL, ranks, width, false);
    for (int from = 0; from < ranks; from++)
        for (int to = 0; to < ranks; to++)
            chunks_copy(program, chunks_refer(program, from, IN, to * width, width), to, OUT, from * width,
                        NO_HINTS);
    return program;
}

IR_TEST(automatic_assignment_keeps_to_each_runtime) {
    for (int number = 0; number < RUNTIME_NONE; number++) {
        ChunkProgram *programs[] = {ring_allreduce(ctx, 200, 200, 1, true, NO_HINTS),
                                    ring_allreduce(ctx, 40, 40, 3, true, NO_HINTS),
                                    direct_alltoall(ctx, 60, 1), direct_alltoall(ctx, 3, 200)};
        for (int at = 0; at < COUNT_OF(programs); at++) {
            programs[at]->settings.runtime = runtime_at(number);
            assert_true(msccl_write(ctx, lower_soundly(programs[at]).schedule, runtime_at(number)).length);
        }
    }
}

IR_TEST(instances_lie_side_by_side_where_widths_allow) {
    ChunkProgram *program = ring_allreduce(ctx, 3, 3, 2, true, NO_HINTS);
    program->settings.instances = 2;
    assert_int_equal(lower_soundly(program).report.interleave, 2);
    program->settings.interleaved = false;
    assert_int_equal(lower_soundly(program).report.interleave, 6);
    assert_int_equal(lower_soundly(program).schedule->channels, 2);
}

IR_TEST(a_transfer_across_shares_is_cut_for_instances) {
    ChunkProgram *program = start(ctx, COLLECTIVE_ALLGATHER, 4, 1, true);
    for (int count = 1; count < 4; count *= 2)
        for (int rank = 0; rank < 4; rank++)
            chunks_copy(program, chunks_refer(program, rank, OUT, rank / count * count, count), rank ^ count,
                        KEEP, KEEP, NO_HINTS);
    program->settings.instances = 3;
    assert_int_equal(lower_soundly(program).report.split_transfers, 4);
}

static void lower_program(Context *ctx, void *argument) {
    const ChunkProgram *program = argument;
    lower_chunks(ctx, program, program->settings);
}

static void expect_refusal(Context *ctx, Hints first, int second_from, int second_to, Hints second,
                           const char *words) {
    ChunkProgram *program = start(ctx, COLLECTIVE_ALLGATHER, 3, 1, true);
    chunks_copy(program, chunks_refer(program, 0, IN, 0, 1), 1, KEEP, KEEP, first);
    chunks_copy(program, chunks_refer(program, second_from, IN, 0, 1), second_to, KEEP, KEEP, second);
    program->settings.manual = true;
    assert_false(context_try(ctx, lower_program, program));
    ir_expect_error(ctx, context_error(ctx), words, "");
}

IR_TEST(labels_that_contradict_each_other_are_refused) {
    expect_refusal(ctx, ONE_BLOCK, 0, 2, ONE_BLOCK, "threadblock 0 of rank 0 sends to rank 1 and to rank 2");
    expect_refusal(ctx, ONE_BLOCK, 2, 1, ONE_BLOCK,
                   "threadblock 0 of rank 1 receives from rank 0 and from rank 2");
    expect_refusal(ctx, ONE_BLOCK, 1, 2, (Hints){0, 0, 1}, "both channel 0 and channel 1");
    expect_refusal(ctx, ONE_BLOCK, 0, 1, (Hints){7, 0, 0},
                   "threadblocks 0 and 7 of rank 0 both send to rank 1 on channel 0");
    expect_refusal(ctx, ONE_BLOCK, 0, 1, (Hints){0, 7, NO_HINT},
                   "threadblocks 0 and 7 of rank 1 both receive from rank 0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ring_is_one_block_of_fused_steps),
        cmocka_unit_test(a_copy_folds_into_the_reduce_that_follows),
        cmocka_unit_test(flows_enter_a_ring_only_as_it_has_room),
        cmocka_unit_test(a_wide_ring_is_fused_only_for_sizes_at_which_it_fits),
        cmocka_unit_test(neighbours_on_a_wide_ring_of_single_blocks_take_turns),
        cmocka_unit_test(a_flow_that_laps_itself_is_fused_while_it_fits_in_the_ring),
        cmocka_unit_test(a_sum_is_stored_if_any_of_it_is_needed),
        cmocka_unit_test(scratch_is_reused_where_the_steps_are_in_order_anyway),
        cmocka_unit_test(scratch_that_fills_in_parallel_is_not_shared),
        cmocka_unit_test(hoisted_waits_come_before_a_run_of_reduces),
        cmocka_unit_test(runs_of_reduces_end_where_a_runtime_could_not_merge_them),
        cmocka_unit_test(automatic_assignment_keeps_to_each_runtime),
        cmocka_unit_test(instances_lie_side_by_side_where_widths_allow),
        cmocka_unit_test(a_transfer_across_shares_is_cut_for_instances),
        cmocka_unit_test(labels_that_contradict_each_other_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
