/* The public API for collectives, as a program that embeds Plait uses it. */
#include <malloc.h>
#include <plait/topology.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "sandbox.h"

#include "driver/lowering.h"

enum { INPUT = PLAIT_BUFFER_INPUT, OUTPUT = PLAIT_BUFFER_OUTPUT, SCRATCH = PLAIT_BUFFER_SCRATCH };

static void succeeds(const PlaitError *error) {
    if (error) assert_string_equal(error->text, "");
}

static void fails(const PlaitError *error, PlaitStatus status, const char *words) {
    assert_non_null(error);
    assert_contains(error ? error->text : "", words);
    assert_int_equal(error ? error->status : PLAIT_OK, status);
    plait_error_free(error);
}

static PlaitRef chunk(PlaitChunks *chunks, int rank, int buffer, int index, int size) {
    PlaitRef ref = {0};
    succeeds(plait_chunk(chunks, rank, buffer, index, size, &ref));
    return ref;
}

static PlaitChunks *program(PlaitCollective kind, int ranks, int factor, bool in_place,
                            const PlaitOptions *options) {
    PlaitChunks *chunks = NULL;
    succeeds(plait_chunks_new("test", kind, ranks, factor, in_place, options, &chunks));
    return chunks;
}

static PlaitChunks *ring(int ranks, const PlaitOptions *options) {
    PlaitChunks *chunks = program(PLAIT_ALLREDUCE, ranks, ranks, true, options);
    for (int index = 0; index < ranks; index++) {
        PlaitRef sum = chunk(chunks, (index + 1) % ranks, INPUT, index, 1);
        for (int step = 2; step <= ranks; step++) {
            const PlaitRef own = chunk(chunks, (index + step) % ranks, INPUT, index, 1);
            succeeds(plait_reduce(chunks, own, sum, NULL));
            sum = own;
        }
        for (int step = 1; step < ranks; step++)
            succeeds(plait_copy(chunks, sum, (index + step) % ranks, PLAIT_KEEP, PLAIT_KEEP, NULL, &sum));
    }
    return chunks;
}

/* Frees the program, which a schedule must be able to do without. */
static PlaitSchedule *lowered(PlaitChunks *chunks, const PlaitOptions *options) {
    PlaitSchedule *schedule = NULL;
    succeeds(plait_lower(chunks, options, &schedule));
    plait_chunks_free(chunks);
    return schedule;
}

static const PlaitError *compile_text(const char *path, const char *text, const PlaitOptions *options,
                                      PlaitSchedule **schedule) {
    PlaitSource *source = NULL;
    succeeds(plait_source_from_text(path, text, strlen(text), &source));
    const PlaitError *error = plait_compile_collective(source, options, schedule);
    plait_source_free(source);
    return error;
}

static void free_options(void *options) {
    plait_options_free(options);
}

static PlaitOptions *new_options(Sandbox *box) {
    PlaitOptions *options = NULL;
    succeeds(plait_options_new(&options));
    defer(box->ctx, free_options, options);
    return options;
}

typedef struct {
    Text warnings, progress;
} Heard;

static void hear(void *data, PlaitMessageKind kind, const char *text) {
    Heard *heard = data;
    if (kind == PLAIT_WARNING) text_put(&heard->warnings, text);
    if (kind == PLAIT_PROGRESS) text_put(&heard->progress, text);
}

static Heard *listen_to(Sandbox *box, PlaitOptions *options) {
    Heard *heard = NEW(box->ctx, Heard);
    *heard = (Heard){{.ctx = box->ctx}, {.ctx = box->ctx}};
    plait_set_listener(options, hear, heard);
    return heard;
}

/* ---- Chunk programs ---- */

static void references_and_queries(Sandbox *box) {
    (void)box;
    PlaitChunks *chunks = program(PLAIT_ALLTOALL, 3, 2, false, NULL);
    PlaitRef half, moved, both;
    succeeds(plait_split(chunks, chunk(chunks, 1, INPUT, 2, 4), 2, 1, &half));
    assert_memory_equal(&half, (&(PlaitRef){1, INPUT, 4, 2}), sizeof half);
    succeeds(plait_group(chunks, half, chunk(chunks, 1, INPUT, 3, 1), &both));
    assert_memory_equal(&both, (&(PlaitRef){1, INPUT, 3, 3}), sizeof both);

    int slice = 0;
    succeeds(plait_add_slice(chunks, "stage", &slice));
    for (int turn = 0; turn < 2; turn++)
        succeeds(plait_copy(chunks, half, 0, slice, PLAIT_KEEP, NULL, &moved));
    assert_int_equal(moved.index, 2);
    assert_int_equal(plait_buffer_length(chunks, 0, slice), 4);
    assert_int_equal(plait_buffer_length(chunks, 1, slice) + plait_buffer_length(chunks, 9, INPUT), 0);

    PlaitOrigin origin, destination;
    succeeds(plait_origin(chunks, moved, 1, &origin));
    succeeds(plait_destination(chunks, moved, 1, &destination));
    assert_memory_equal(&origin, (&(PlaitOrigin){1, 5}), sizeof origin);
    assert_memory_equal(&destination, (&(PlaitOrigin){2, 3}), sizeof origin);
    assert_true(plait_is_written(chunks, moved, 1));
    assert_false(plait_is_written(chunks, moved, 2));
    assert_false(plait_is_written(chunks, chunk(chunks, 0, OUTPUT, 0, 1), 0));

    const PlaitContribution *terms = NULL;
    int count = 0;
    succeeds(plait_reduce(chunks, moved, half, NULL));
    succeeds(plait_contributions(chunks, moved, 0, &terms, &count));
    assert_int_equal(count, 1);
    assert_true(terms[0].origin.rank == 1 && terms[0].origin.index == 4 && terms[0].times == 2);
    fails(plait_origin(chunks, moved, 0, &origin), PLAIT_BAD_INPUT, "holds a sum");
    plait_chunks_free(chunks);
}

static void errors_quote_the_line_if_it_can_be_read(Sandbox *box) {
    PlaitChunks *chunks = program(PLAIT_ALLGATHER, 2, 1, false, NULL);
    PlaitRef ref;
    const char *script = sandbox_write(box, "script.py", "first()\nsecond()\n");
    plait_chunks_at(chunks, script, 2);
    sandbox_write(box, "script.py", "changed\nsince\n");
    fails(plait_chunk(chunks, 2, INPUT, 0, 1, &ref), PLAIT_BAD_INPUT,
          "script.py:2: error: there is no rank 2");

    const char *pipe = sandbox_path(box, "pipe"); /* opening it would never return */
    assert_int_equal(mkfifo(pipe, 0600), 0);
    const char *names[] = {pipe, box->folder, "<stdin>"};
    for (int at = 0; at < COUNT_OF(names); at++) {
        plait_chunks_at(chunks, names[at], 7);
        fails(plait_chunk(chunks, 0, INPUT, 1, 1, &ref), PLAIT_BAD_INPUT,
              format(box->ctx, "%s:7: error: input[1] of rank 0 is out of range", names[at]));
    }
    plait_chunks_at(chunks, script, 1);
    fails(plait_copy(chunks, chunk(chunks, 0, OUTPUT, 0, 1), 1, PLAIT_KEEP, PLAIT_KEEP, NULL, NULL),
          PLAIT_BAD_INPUT, "nothing has written it\nfirst()\n");
    plait_chunks_free(chunks);
}

static size_t bytes_in_use(void) {
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 heap = mallinfo2();
#else
    const struct mallinfo heap = mallinfo();
#endif
    return (size_t)heap.uordblks + (size_t)heap.hblkhd;
}

static void ask_and_blunder(PlaitChunks *chunks, int turn) {
    const PlaitContribution *terms = NULL;
    const PlaitVerdict *verdict = NULL;
    const char *text = NULL;
    int count = 0;
    PlaitRef ref = chunk(chunks, 0, INPUT, 0, 2);
    plait_chunks_at(chunks, turn % 2 ? "one.py" : "other.py", turn % 3);
    succeeds(plait_contributions(chunks, ref, 1, &terms, &count));
    assert_false(plait_is_written(chunks, ref, 2));
    fails(plait_reduce(chunks, ref, chunk(chunks, 1, INPUT, 0, 1), NULL), PLAIT_BAD_INPUT, "the sizes are");
    fails(plait_chunk(chunks, 0, INPUT, turn + 4, 1, &ref), PLAIT_BAD_INPUT, "out of range");
    if (turn % 100) return;
    succeeds(plait_chunks_check(chunks, &verdict));
    succeeds(plait_chunks_text(chunks, &text));
}

static void questions_and_failures_take_no_lasting_memory(Sandbox *box) {
    (void)box;
    PlaitChunks *chunks = ring(4, NULL);
    ask_and_blunder(chunks, 0);
    const size_t before = bytes_in_use();
    for (int turn = 0; turn < 30000; turn++) ask_and_blunder(chunks, turn);
    assert_true(bytes_in_use() < before + (1 << 19));
    PlaitSchedule *schedule = lowered(chunks, NULL);
    assert_int_equal(plait_verdict(schedule)->kind, PLAIT_SOUND);
    plait_schedule_free(schedule);
}

static void a_custom_collective_has_its_own_conditions(Sandbox *box) {
    PlaitOptions *options = new_options(box);
    const Heard *heard = listen_to(box, options);
    PlaitChunks *chunks = NULL;
    succeeds(plait_chunks_new_custom("pass", 2, 2, 1, false, (bool[]){false, true, true, false}, options,
                                     &chunks));
    assert_false(plait_is_written(chunks, chunk(chunks, 0, INPUT, 0, 1), 0));
    succeeds(plait_copy(chunks, chunk(chunks, 0, INPUT, 1, 1), 1, OUTPUT, 0, NULL, NULL));
    PlaitSchedule *schedule = NULL;
    succeeds(plait_lower(chunks, NULL, &schedule));
    assert_false(plait_verdict(schedule)->result_checked);
    assert_contains(text_string(&heard->warnings), "no postcondition");
    plait_schedule_free(schedule);

    const PlaitVerdict *verdict = NULL;
    const PlaitRef result = chunk(chunks, 1, OUTPUT, 0, 1);
    fails(plait_expect(chunks, result, &(PlaitOrigin){0, 0}, 1), PLAIT_BAD_INPUT,
          "holds nothing at the start");
    succeeds(plait_expect(chunks, result, (PlaitOrigin[]){{0, 1}, {1, 0}}, 2));
    succeeds(plait_chunks_check(chunks, &verdict));
    assert_string_equal(verdict->word, "wrong-result");
    succeeds(plait_reduce(chunks, result, chunk(chunks, 1, INPUT, 0, 1), NULL));
    schedule = lowered(chunks, NULL);
    assert_true(plait_verdict(schedule)->kind == PLAIT_SOUND && plait_verdict(schedule)->result_checked);
    plait_schedule_free(schedule);
}

static void a_transfer_needs_its_link(Sandbox *box) {
    PlaitTopology *line = NULL;
    succeeds(plait_topology_open("line", 3, &line));
    PlaitOptions *options = new_options(box);
    plait_set_topology(options, line);
    PlaitChunks *chunks = program(PLAIT_ALLREDUCE, 3, 1, true, options);
    fails(plait_copy(chunks, chunk(chunks, 0, INPUT, 0, 1), 2, SCRATCH, 0, NULL, NULL), PLAIT_BAD_INPUT,
          "no link from rank 0 to rank 2");
    plait_chunks_free(chunks);

    PlaitSchedule *schedule = NULL;
    chunks = ring(3, NULL);
    fails(plait_lower(chunks, options, &schedule), PLAIT_BAD_INPUT, "no link from rank 2 to rank 0");
    assert_null(schedule);
    plait_chunks_free(chunks);
    plait_topology_free(line);
}

/* ---- Schedules ---- */

static void a_schedule_shows_its_steps_and_reads_back(Sandbox *box) {
    PlaitOptions *options = new_options(box);
    const Heard *heard = listen_to(box, options);
    plait_set_instances(options, 2);
    plait_set_protocol(options, "LL");
    plait_set_max_bytes(options, 1 << 20);
    PlaitSchedule *made = lowered(ring(4, options), options), *read = NULL;
    const char *xml = NULL;
    succeeds(plait_schedule_xml(made, &xml));
    succeeds(compile_text(NULL, xml, NULL, &read));
    assert_int_equal(plait_schedule_lowering(made)->transfers, 24);
    assert_null(plait_schedule_lowering(read));
    assert_int_equal(heard->warnings.length + heard->progress.length, 0);

    const PlaitScheduleInfo *info = plait_schedule_info(read);
    assert_true(info->ranks == 4 && info->input_chunks == 8 && info->in_place && info->max_bytes == 1 << 20);
    assert_string_equal(info->protocol, "LL");
    int steps = 0;
    PlaitThreadblock block;
    PlaitInstruction one, other;
    for (int rank = 0; plait_schedule_rank(made, rank, NULL); rank++)
        for (int number = 0; plait_schedule_threadblock(made, rank, number, &block); number++)
            for (int at = 0; plait_schedule_instruction(made, rank, number, at, &one); at++, steps++) {
                assert_int_equal(block.send_peer, (rank + 1) % 4);
                assert_true(plait_schedule_instruction(read, rank, number, at, &other));
                assert_string_equal(one.type, other.type);
            }
    assert_int_equal(steps, info->step_count);
    assert_int_equal(steps, 2 * 4 * 7);
    plait_schedule_free(made);
    plait_schedule_free(read);
}

static void a_wrong_program_gets_a_verdict_that_outlives_it(Sandbox *box) {
    PlaitChunks *chunks = ring(3, NULL);
    plait_chunks_at(chunks, sandbox_write(box, "script.py", "\nonce_more()\n"), 2);
    succeeds(plait_reduce(chunks, chunk(chunks, 0, INPUT, 0, 1), chunk(chunks, 1, INPUT, 0, 1), NULL));
    PlaitSchedule *schedule = lowered(chunks, NULL);
    const PlaitVerdict *verdict = plait_verdict(schedule);
    assert_int_equal(verdict->kind, PLAIT_WRONG_RESULT);
    assert_contains(verdict->text, "once_more()");
    assert_contains(verdict->path, "script.py");
    const char *text = NULL;
    fails(plait_schedule_xml(schedule, &text), PLAIT_BAD_INPUT, "once_more()");
    fails(plait_schedule_write(schedule, sandbox_path(box, "out"), NULL), PLAIT_BAD_INPUT, "wrong-result");
    assert_int_equal(sandbox_count(box, "."), 1);
    succeeds(plait_schedule_explain(schedule, 0, &text));
    assert_contains(text, "script.py:2");
    plait_schedule_free(schedule);
}

static void overwriting_the_input_is_a_warning(Sandbox *box) {
    PlaitOptions *options = new_options(box);
    const Heard *heard = listen_to(box, options);
    PlaitChunks *chunks = program(PLAIT_REDUCE, 2, 1, false, options);
    const PlaitRef own = chunk(chunks, 0, INPUT, 0, 1);
    plait_chunks_at(chunks, "script.py", 5);
    succeeds(plait_reduce(chunks, own, chunk(chunks, 1, INPUT, 0, 1), NULL));
    plait_chunks_at(chunks, "script.py", 6);
    succeeds(plait_copy(chunks, own, 0, OUTPUT, 0, NULL, NULL));
    PlaitSchedule *schedule = lowered(chunks, options);
    assert_true(plait_verdict(schedule)->kind == PLAIT_SOUND && plait_verdict(schedule)->overwrites_input);
    assert_contains(text_string(&heard->warnings),
                    "script.py:5: warning: this overwrites the caller's input");
    plait_schedule_free(schedule);
}

static void a_long_trace_shows_progress_and_ends_it(Sandbox *box) {
    PlaitOptions *options = new_options(box);
    const Heard *heard = listen_to(box, options);
    PlaitChunks *chunks = program(PLAIT_ALLREDUCE, 2, 1, true, options);
    nanosleep(&(struct timespec){.tv_nsec = 600000000}, NULL);
    for (int turn = 0; turn < 1 << 16; turn++)
        succeeds(plait_copy(chunks, chunk(chunks, 0, INPUT, 0, 1), 1, SCRATCH, 0, NULL, NULL));
    assert_string_equal(text_string(&heard->progress), "tracing: 65536\n");
    const PlaitVerdict *verdict = NULL;
    succeeds(plait_chunks_check(chunks, &verdict));
    assert_string_equal(text_string(&heard->progress) + heard->progress.length - 2, "\n\n");
    plait_chunks_free(chunks);
}

static void hold_to_promise(Context *ctx, void *data) {
    const Schedule *schedule = data;
    require_promise_kept(ctx, schedule, prove_at(ctx, schedule, 0), 0);
}

static void a_schedule_that_lowering_spoiled_is_a_bug(Sandbox *box) {
    PlaitSchedule *made = lowered(ring(3, NULL), NULL);
    hold_to_promise(box->ctx, (void *)made->schedule);
    Step *first = &made->schedule->steps[0];
    first->src = (first->src + 1) % 3;
    assert_step_fails(box, hold_to_promise, made->schedule, STATUS_BUG, "the program is right");
    plait_schedule_free(made);
}

/* ---- Sources ---- */

static const char mixed[] =
    "collective swap(turns = 1): allgather(protocol = \"LL\", instances = 2) {\n"
    "    require ranks % 2 == 0, \"it works in pairs\"\n"
    "    for r in 0..ranks { for to in 0..ranks { chunk(r, input, 0).copy(to, output, r) } }\n"
    "}\n"
    "fn twice(x: f32[N]) -> (y: f32[N]) { y[i] = 2 * x[i] }\n";

static void options_override_only_what_they_set(Sandbox *box) {
    PlaitOptions *options = new_options(box);
    PlaitSchedule *schedule = NULL;
    plait_set_ranks(options, 2);
    plait_set_instances(options, 3);
    succeeds(compile_text("mixed.plait", mixed, options, &schedule));
    assert_string_equal(plait_schedule_info(schedule)->protocol, "LL");
    assert_int_equal(plait_schedule_info(schedule)->input_chunks, 3);

    PlaitSchedule *again = NULL;
    const char *xml = NULL;
    succeeds(plait_schedule_xml(schedule, &xml));
    fails(compile_text("swap.xml", xml, options, &again), PLAIT_BAD_USAGE, "instances cannot apply");
    plait_set_entry(options, "twice");
    fails(compile_text("mixed.plait", mixed, options, &again), PLAIT_BAD_USAGE, "is a function");
    plait_schedule_free(schedule);
}

static void a_source_lists_its_entries(Sandbox *box) {
    PlaitSource *source = NULL;
    PlaitEntries *entries = NULL;
    succeeds(plait_source_from_text("mixed.plait", mixed, strlen(mixed), &source));
    succeeds(plait_check(source, NULL));
    succeeds(plait_entries_read(source, &entries));
    assert_false(plait_source_is_xml(source));
    plait_source_free(source);
    assert_false(plait_entry(entries, 0)->is_collective);
    assert_string_equal(plait_entry(entries, 1)->name, "swap");
    assert_int_equal(plait_entry(entries, 1)->collective, PLAIT_ALLGATHER);
    assert_null(plait_entry(entries, 2));
    assert_true(plait_entry_takes(entries, 0, "N", "4") && plait_entry_takes(entries, 1, "turns", "4"));
    assert_false(plait_entry_takes(entries, 1, "N", "4") || plait_entry_takes(entries, 0, "turns", "4"));

    const char *reason = NULL;
    succeeds(plait_entry_refusal(entries, 1, NULL, 4, &reason));
    assert_null(reason);
    succeeds(plait_entry_refusal(entries, 1, new_options(box), 3, &reason));
    assert_contains(reason, "it works in pairs");
    fails(plait_entry_refusal(entries, 0, NULL, 4, &reason), PLAIT_BAD_USAGE, "not a collective");
    plait_entries_free(entries);
}

static void a_program_as_text_gives_the_same_xml(Sandbox *box) {
    (void)box;
    PlaitChunks *chunks = ring(3, NULL);
    PlaitSchedule *again = NULL;
    const char *text = NULL, *one = NULL, *other = NULL;
    succeeds(plait_chunks_text(chunks, &text));
    succeeds(compile_text(NULL, text, NULL, &again));
    PlaitSchedule *schedule = lowered(chunks, NULL);
    succeeds(plait_schedule_xml(schedule, &one));
    succeeds(plait_schedule_xml(again, &other));
    assert_string_equal(one, other);
    plait_schedule_free(schedule);
    plait_schedule_free(again);
}

static void misuse_is_an_error(Sandbox *box) {
    PlaitChunks *chunks = NULL;
    PlaitSchedule *schedule = NULL;
    fails(plait_chunks_new("x", PLAIT_ALLREDUCE, 1000000000, 1, true, NULL, &chunks), PLAIT_BAD_INPUT,
          "from 1 to 16384");
    fails(plait_chunks_new("x", (PlaitCollective)99, 2, 1, true, NULL, &chunks), PLAIT_BAD_USAGE,
          "number 99");
    fails(plait_chunks_new("x", PLAIT_CUSTOM, 2, 1, true, NULL, &chunks), PLAIT_BAD_USAGE, "_new_custom");
    fails(plait_chunks_new_custom("x", 2, -1, 1, false, NULL, NULL, &chunks), PLAIT_BAD_INPUT, "not -1");
    fails(plait_lower(NULL, NULL, &schedule), PLAIT_BAD_USAGE, "NULL for 'chunks'");
    assert_null(plait_verdict(NULL));

    chunks = ring(2, NULL);
    const PlaitRef forged = {0, 77, 0, 1}, real = chunk(chunks, 0, INPUT, 0, 1);
    fails(plait_copy(chunks, forged, 1, INPUT, 0, NULL, NULL), PLAIT_BAD_INPUT, "no buffer number 77");
    fails(plait_copy(chunks, real, 1, INPUT, 0, &(PlaitHints){-1, -1, -2}, NULL), PLAIT_BAD_INPUT, "not -2");
    PlaitOptions *options = new_options(box);
    plait_set_runtime(options, "nccl");
    fails(plait_lower(chunks, options, &schedule), PLAIT_BAD_USAGE, "the runtimes are portable,");
    plait_set_runtime(options, NULL);
    plait_set_ranks(options, 3);
    fails(plait_lower(chunks, options, &schedule), PLAIT_BAD_USAGE, "has 2 ranks, not 3");
    plait_set_instances(options, 0);
    fails(plait_lower(chunks, options, &schedule), PLAIT_BAD_USAGE, "instances must be from 1 to 1024,");
    plait_chunks_free(chunks);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOX_TEST(references_and_queries),
        SANDBOX_TEST(errors_quote_the_line_if_it_can_be_read),
        SANDBOX_TEST(questions_and_failures_take_no_lasting_memory),
        SANDBOX_TEST(a_custom_collective_has_its_own_conditions),
        SANDBOX_TEST(a_transfer_needs_its_link),
        SANDBOX_TEST(a_schedule_shows_its_steps_and_reads_back),
        SANDBOX_TEST(a_wrong_program_gets_a_verdict_that_outlives_it),
        SANDBOX_TEST(overwriting_the_input_is_a_warning),
        SANDBOX_TEST(a_long_trace_shows_progress_and_ends_it),
        SANDBOX_TEST(a_schedule_that_lowering_spoiled_is_a_bug),
        SANDBOX_TEST(options_override_only_what_they_set),
        SANDBOX_TEST(a_source_lists_its_entries),
        SANDBOX_TEST(a_program_as_text_gives_the_same_xml),
        SANDBOX_TEST(misuse_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
