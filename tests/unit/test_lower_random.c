/* Arbitrary chunk programs under arbitrary settings: the schedule must leave what the trace left, at every
 * size. PLAIT_CHUNK_PROGRAMS sets their number. */
#include <stdlib.h>

#include "collective/lower.h"
#include "collective/prove.h"
#include "ir_support.h"
#include "random_chunks.h"

enum { DEFAULT_SEEDS = 1500 };

static void expect_sound(Context *ctx, const Schedule *schedule, int64_t bytes, int seed) {
    const Verdict verdict =
        prove(ctx, schedule, (ProofTerms){protocol_traits[schedule->protocol].slots, bytes});
    if (verdict.kind != VERDICT_OK)
        fail_bug(ctx, "seed %d: %s: %s", seed, verdict_word(verdict.kind), verdict.summary);
    assert_true(verdict.result_checked);
}

IR_TEST(schedules_do_what_their_programs_do) {
    const char *wanted = getenv("PLAIT_CHUNK_PROGRAMS");
    const long seeds = wanted ? strtol(wanted, NULL, 10) : DEFAULT_SEEDS;
    LowerReport total = {0};
    for (int seed = 0; seed < seeds; seed++) {
        Context *temporary = context_child(ctx);
        const ChunkProgram *program = random_chunk_program(temporary, (uint64_t)seed);
        const Lowered lowered = lower_chunks(temporary, program, program->settings);
        expect_sound(temporary, lowered.schedule, 0, seed);
        expect_sound(temporary, lowered.schedule,
                     program->settings.bytes.most ? program->settings.bytes.most : INT64_MAX / 2, seed);
        total.split_transfers |= lowered.report.split_transfers;
        total.folded_copies |= lowered.report.folded_copies;
        total.fused |= lowered.report.fused;
        total.unfused |= lowered.report.unfused;
        total.waits_dropped |= lowered.report.waits_dropped;
        context_free(temporary);
    }
    assert_true(total.split_transfers && total.folded_copies && total.fused && total.unfused &&
                total.waits_dropped);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(schedules_do_what_their_programs_do)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
