/* What the prover does beyond the reach of an XML file: other numbers of slots, custom conditions, and chunk
 * programs. The rest is in tests/prover. */
#include "sandbox.h"

#include <string.h>

#include "base/file.h"
#include "collective/lower.h"
#include "collective/prove.h"
#include "front/xml/xml.h"

/* A ring with one block on each rank, whose step types are given with blanks between: "s r". */
static const Schedule *ring(Sandbox *box, int count, const char *const *ranks) {
    Text text = {.ctx = box->ctx};
    int size = 0;
    while (ranks[size]) size++;
    text_printf(
        &text, "<algo proto='Simple' nchannels='1' nchunksperloop='%d' ngpus='%d' coll='custom' inplace='1'>",
        count, size);
    for (int rank = 0; rank < size; rank++) {
        text_printf(&text, "<gpu id='%d' s_chunks='0'><tb id='0' send='%d' recv='%d' chan='0'>", rank,
                    (rank + 1) % size, (rank + size - 1) % size);
        int position = 0;
        for (const char *type = ranks[rank]; *type; type += strspn(type, " ")) {
            const int length = (int)strcspn(type, " ");
            text_printf(&text,
                        "<step s='%d' type='%.*s' srcbuf='i' srcoff='0' dstbuf='i' dstoff='0' cnt='%d' "
                        "depid='-1' deps='-1' hasdep='0'/>",
                        position++, length, type, count);
            type += length;
        }
        text_put(&text, "</tb></gpu>");
    }
    text_put(&text, "</algo>");
    return xml_read(box->ctx, source_from_text(box->ctx, "ring.xml", text.bytes, text.length), -1);
}
#define RING(box, count, ...) ring(box, count, (const char *const[]){__VA_ARGS__, NULL})

static int fewest_slots(Sandbox *box, const Schedule *schedule) {
    for (int slots = 0; slots < 10; slots++) {
        const Verdict verdict = prove(box->ctx, schedule, (ProofTerms){.slots = slots});
        if (verdict.kind == VERDICT_OK) return slots;
        assert_int_equal(verdict.kind, VERDICT_DEADLOCK);
    }
    return -1;
}

static void slots_are_a_parameter(Sandbox *box) {
    assert_int_equal(fewest_slots(box, RING(box, 1, "s cpy r", "r re s")), 0);
    assert_int_equal(fewest_slots(box, RING(box, 1, "s r", "s r")), 1);
    assert_int_equal(fewest_slots(box, RING(box, 1, "s s s r r r", "s s s r r r")), 3);
    assert_int_equal(fewest_slots(box, RING(box, 1, "rcs", "rcs")), -1);
}

static void a_rendezvous_runs_a_fused_chain_as_one(Sandbox *box) {
    const Schedule *chain = RING(box, 5, "s s", "rcs rrs", "rrcs rcs", "r rrc");
    const Verdict sound = prove(box->ctx, chain, (ProofTerms){0, INT64_MAX});
    assert_int_equal(sound.kind, VERDICT_OK);
    assert_int_equal(sound.deadlocks_above, 0);

    const Schedule *round_trip = RING(box, 1, "s r", "rcs", "rcs");
    assert_int_equal(fewest_slots(box, round_trip), 1);
    const Verdict stuck = prove(box->ctx, round_trip, (ProofTerms){0});
    assert_int_equal(stuck.story.count, 3);
    assert_string_equal(
        stuck.story.at[2].text,
        "rank 2 threadblock 0 step 0 (rcs) waits for rank 0 threadblock 0 step 1 (r) to take its message");
}

/* ---- Chunk programs. A line number stands for each call. ---- */

static const Source SCRIPT = {.path = "script.py"};

static ChunkRef at(ChunkProgram *program, int rank, Area area, int index) {
    return chunks_refer(program, rank, (int)area, index, 1);
}

static void add(ChunkProgram *program, int line, ChunkRef into, ChunkRef other) {
    chunks_at(program, (Pos){&SCRIPT, line, 0});
    chunks_reduce(program, into, other, NO_HINTS);
}

static ChunkRef copy(ChunkProgram *program, int line, ChunkRef from, int rank, Area area) {
    chunks_at(program, (Pos){&SCRIPT, line, 0});
    return chunks_copy(program, from, rank, (int)area, 0, NO_HINTS);
}

static ChunkProgram *start(Sandbox *box, Collective collective) {
    return chunks_new(box->ctx, (Pos){&SCRIPT, 1, 0}, "test", collective, NULL);
}

static ChunkProgram *allreduce(Sandbox *box, int ranks, bool in_place) {
    return start(box, collective_standard(box->ctx, NOWHERE, COLLECTIVE_ALLREDUCE, ranks, 1, in_place, 0));
}

/* The program and its schedule must be judged alike. */
static Verdict judge_both(Sandbox *box, const ChunkProgram *program, const char *summary) {
    const Verdict traced = judge_chunks(box->ctx, program);
    const Schedule *schedule = lower_chunks(box->ctx, program, lower_defaults()).schedule;
    const Verdict lowered = prove(box->ctx, schedule, (ProofTerms){.slots = 2});
    assert_string_equal(traced.summary, summary);
    assert_string_equal(lowered.summary, summary);
    assert_int_equal(traced.kind, *summary ? VERDICT_WRONG_RESULT : VERDICT_OK);
    assert_int_equal(lowered.kind, traced.kind);
    assert_int_equal(lowered.pos.line, traced.pos.line);
    assert_int_equal(lowered.same_order, traced.same_order);
    assert_int_equal(lowered.result_checked, traced.result_checked);
    assert_int_equal(lowered.overwrite_pos.line, traced.overwrite_pos.line);
    return traced;
}

static void a_story_names_the_missing_and_the_doubled_rank(Sandbox *box) {
    ChunkProgram *program = allreduce(box, 3, true);
    const ChunkRef total = at(program, 0, AREA_INPUT, 0);
    add(program, 10, total, at(program, 1, AREA_INPUT, 0));
    assert_int_equal(judge_both(box, program, "output[0] of rank 0 lacks input 0 of rank 2").pos.line, 10);
    add(program, 11, total, at(program, 1, AREA_INPUT, 0));
    add(program, 12, total, at(program, 2, AREA_INPUT, 0));
    const Verdict verdict = judge_both(
        box, program, "output[0] of rank 0 counts a contribution too often: input 0 of rank 1 (twice)");
    assert_int_equal(verdict.story.count, 2);
    assert_int_equal(verdict.story.at[0].pos.line, 11);
    assert_int_equal(verdict.story.at[1].pos.line, 12);
}

static void an_overwritten_input_is_noticed(Sandbox *box) {
    ChunkProgram *program = allreduce(box, 2, false);
    const ChunkRef total = at(program, 0, AREA_INPUT, 0);
    add(program, 10, total, at(program, 1, AREA_INPUT, 0));
    copy(program, 11, total, 0, AREA_OUTPUT);
    judge_both(box, program,
               "output[0] of rank 1 is never written; it should hold the sum of input 0 of ranks 0 and 1");
    copy(program, 12, total, 1, AREA_OUTPUT);
    const Verdict verdict = judge_both(box, program, "");
    assert_true(verdict.overwrites_input);
    assert_int_equal(verdict.overwrite_pos.line, 10);
}

/* Each rank starts with its own input. Two can only swap their operands; three differ in order. */
static void the_order_of_sums_is_compared(Sandbox *box) {
    for (int ranks = 2; ranks <= 3; ranks++) {
        ChunkProgram *program = allreduce(box, ranks, false);
        for (int rank = 0; rank < ranks; rank++) {
            const ChunkRef total = copy(program, 10, at(program, rank, AREA_INPUT, 0), rank, AREA_OUTPUT);
            for (int step = 1; step < ranks; step++)
                add(program, 11, total, at(program, (rank + step) % ranks, AREA_INPUT, 0));
        }
        const Verdict verdict = judge_both(box, program, "");
        assert_int_equal(verdict.same_order, ranks == 2);
        assert_false(verdict.overwrites_input);
    }
}

static void a_custom_postcondition_is_a_multiset(Sandbox *box) {
    ChunkProgram *program = start(box, collective_custom(box->ctx, NOWHERE, 2, 2, 1, false));
    const ChunkRef result = copy(program, 10, at(program, 0, AREA_INPUT, 1), 1, AREA_OUTPUT);
    assert_false(judge_both(box, program, "").result_checked);
    chunks_expect(program, result, (Origin[]){{1, 0}, {0, 1}, {1, 0}}, 3);
    add(program, 11, result, at(program, 1, AREA_INPUT, 0));
    judge_both(box, program, "output[0] of rank 1 lacks input 0 of rank 1");
    add(program, 12, result, at(program, 1, AREA_INPUT, 0));
    assert_true(judge_both(box, program, "").result_checked);
    chunks_expect(program, at(program, 0, AREA_INPUT, 0), (Origin[]){{0, 1}}, 1);
    judge_both(box, program, "input[0] of rank 0 holds input 0 of rank 0, but should hold input 1 of rank 0");
    add(program, 13, result, at(program, 1, AREA_INPUT, 0));
    const char *summary = "output[0] of rank 1 counts a contribution too often: input 0 of rank 1 (3 times)";
    assert_int_equal(judge_both(box, program, summary).pos.line, 13);
}

static void terms_too_many_to_count_still_differ(Sandbox *box) {
    ChunkProgram *program = start(box, collective_custom(box->ctx, NOWHERE, 1, 1, 1, true));
    const ChunkRef chunk = at(program, 0, AREA_INPUT, 0);
    for (int doubling = 0; doubling < 100; doubling++)
        add(program, 10, chunk, copy(program, 11, chunk, 0, AREA_SCRATCH));
    chunks_expect_traced(program);
    judge_both(box, program, "");
    add(program, 12, chunk, at(program, 0, AREA_SCRATCH, 0));
    judge_both(box, program, "output[0] of rank 0 has the right terms, but not as often as it should");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOX_TEST(slots_are_a_parameter),
        SANDBOX_TEST(a_rendezvous_runs_a_fused_chain_as_one),
        SANDBOX_TEST(a_story_names_the_missing_and_the_doubled_rank),
        SANDBOX_TEST(an_overwritten_input_is_noticed),
        SANDBOX_TEST(the_order_of_sums_is_compared),
        SANDBOX_TEST(a_custom_postcondition_is_a_multiset),
        SANDBOX_TEST(terms_too_many_to_count_still_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
