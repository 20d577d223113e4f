/* What collectives and procedures mean, and the text form of chunk programs. */
#include <string.h>

#include "base/file.h"
#include "collective/prove.h"
#include "front/language/language.h"
#include "front/topology/topology.h"
#include "ir_support.h"

static const Program *parse(Context *ctx, const char *text) {
    return language_parse(ctx, source_from_text(ctx, "test.plait", text, strlen(text)));
}

static ChunkProgram *trace(Context *ctx, const char *text, int ranks) {
    return language_collective(ctx, parse(ctx, text), NULL, (Defines){0}, ranks, NOT_GIVEN, NULL);
}

static const char *last_note(Context *ctx) {
    assert_true(context_note_count(ctx) > 0);
    return context_note(ctx, context_note_count(ctx) - 1)->message;
}

static const char *const PROCEDURES =
    "import collectives\n"
    "proc factorial(n) { if n < 2 { return 1 }; return n * factorial(n - 1) }\n"
    "proc digits(a, b = a + 1, c = 0) { return 100 * a + 10 * b + c }\n"
    "proc fresh(list = []) { list.append(1); return len(list) }\n"
    "proc first_over(limit) { for i in 0..1 << 62 { if i > limit { return i } } }\n"
    "proc hides(ranks) { ranks += 1; return ranks }\n"
    "proc gcd(a, b) { return \"mine\" }\n"
    "proc peers(rank) { return len(collectives.peers(rank)) }\n";

/* Each is a body, and what it prints last, in an all-to-all of 4 ranks with 2 chunks to a peer. */
static const char *const PRINTS[][2] = {
    {"print(ranks, root, chunks, inplace, input, \"a\\x22\\\\\")", "4 0 2 false input a\"\\"},
    {"print(1 + 2 * 3 - 4, -2 ** 2, 2 ** 3 ** 2, 0 ** 0, 0x1F)", "3 -4 512 1 31"},
    {"print(7 // 2, -7 // 2, 7 // -2, -8 // 2, 7 // -1)", "3 -4 -4 -4 -7"},
    {"print(7 % 3, -7 % 3, 7 % -3, -6 % 3, (-1 << 63) % -1)", "1 2 -2 0 0"},
    {"print(6 & 3, 6 | 3, 6 ^ 3, ~5, 1 << 4, -9 >> 1, -9 >> 99, 0 << 99)", "2 7 5 -6 16 -5 -1 0"},
    {"print((-2) ** 63, 3 ** 39)", "-9223372036854775808 4052555153018976267"},
    {"print(1 < 2, 2 <= 1, 2 > 2, 2 >= 2, 1 == 1, 1 != 1)", "true false false true true false"},
    {"print(false and 1 // 0 == 0, true or 1 // 0 == 0, not 1 > 2, true ^ true)", "false true true false"},
    {"print(select(true, 1, 1 // 0), select(false, 1 // 0, 2))", "1 2"},
    {"print(abs(-3), min(3, 1, 2), max(3, 1, 2), min([4, 2]), max(0..5), popcount(7))", "3 1 3 2 4 3"},
    {"print(log2(1), log2(15), log2(16), ceil_log2(1), ceil_log2(16), ceil_log2(17))", "0 3 4 0 4 5"},
    {"print(sqrt(0), sqrt(15), sqrt(16), sqrt(3037000499 ** 2 - 1))", "0 3 4 3037000498"},
    {"print([n for n in -2..9 if is_power_of_two(n)])", "[1, 2, 4, 8]"},
    {"print(0..3, 3..0, 1..8 by 3, 3..0 by -1, reversed(0..3))",
     "[0, 1, 2] [] [1, 4, 7] [3, 2, 1] [2, 1, 0]"},
    {"a = [5, 6, 7]; print(a[1], a[1..3], a + [8], len(a), a.find(7), a.find(9))",
     "6 [6, 7] [5, 6, 7, 8] 3 2 -1"},
    {"a = [1]; b = a; b.append(2); b[0] += 4; print(a)", "[5, 2]"},
    {"a = [1, 2]; for x in a { a.append(x) }; print(a)", "[1, 2, 1, 2]"},
    {"a = []; a.append(a); print(a)", "[[[[[...]]]]]"},
    {"a = 1; b = 2; a, b = [b, a]; print(a, b)", "2 1"},
    {"s = 0; for a, b in [[1, 2], [3, 4]] { s += a * b }; print(s)", "14"},
    {"i = 9; print([i for i in 0..i by 4], i)", "[0, 4, 8] 9"},
    {"x = 7; x -= 1; x *= 4; x //= 5; x <<= 2; x |= 1; x %= 10; x **= 2; print(x)", "49"},
    {"s = 0; for i in 0..9 { if i == 2 { continue }; if i == 4 { break }; s += i }; print(s)", "4"},
    {"k = 1; while true { k *= 3; if k < 20 { continue }; break }; print(k)", "27"},
    {"if ranks < 2 { x = 1 } else if ranks < 5 { x = 2 }\nelse { x = 3 }\nprint(x)", "2"},
    {"print(1); return; print(2)", "1"},
    {"print(factorial(10), first_over(5), hides(7), fresh(), fresh())", "3628800 6 8 1 1"},
    {"print(digits(1), digits(c = 3, a = 5), digits(digits(0), digits(0) - 9))", "120 563 1010"},
    {"print(gcd(1, 2), peers(0), distances(5))", "mine 3 [1, 2, 4]"},
    {"c = chunk(1, input, 2, size = 4); print(c.rank, c.buffer, c.index, c.size)", "1 input 2 4"},
    {"c = chunk(1, input, 2, 6); print([p.index for p in c.split(3)], c.split(2)[1].index, c[5].index)",
     "[2, 4, 6] 5 7"},
    {"c = chunk(1, input, 2); print(chunk(1, input, 3).group(c) == chunk(1, input, 2, 2))", "true"},
    {"c = chunk(1, input, 5).copy(0, scratch)\nprint(c.origin_rank, c.origin_index, c.destination_rank, "
     "c.destination_index)",
     "1 5 2 3"},
    {"c = chunk(1, input, 5); print(c.copy(0, output).index, c.copy(0, \"s\").index, c.copy(0, \"s\").index)",
     "5 0 1"},
    {"chunk(0, input, 0)\n.copy(1, output, 0)\nprint(chunk(1, output, 0).written, chunk(1, output, 0, "
     "2).written)",
     "true false"},
    {"chunk(0, input, 0).copy(1, \"s\", 2); print(buffer_size(1, \"s\"), buffer_size(0, \"s\"), "
     "buffer_size(0, input))",
     "3 0 8"},
    {"print(slice(\"s\") == \"s\", slice(\"s\", 1) == slice(\"s\", 1), slice(\"s\", 1, -2))",
     "true true s_1_-2"},
    {"print(slice(\"s\", 1) == \"s_1\", slice(\"s\", 1, 2) == slice(\"s\", 2, 1), new_slice(\"s\") == \"s\")",
     "false false false"},
    {"print(chunk(2, output, 1))", "output[1] of rank 2 (nothing)"},
    {"for i in 0..2000 { print(i) }", "only the first 1000 prints are shown"},
};

IR_TEST(bodies_print_what_they_should) {
    for (int at = 0; at < COUNT_OF(PRINTS); at++) {
        trace(ctx, format(ctx, "%scollective c: alltoall(chunks = 2) {\n%s\n}", PROCEDURES, PRINTS[at][0]),
              4);
        assert_string_equal(last_note(ctx), PRINTS[at][1]);
    }
    trace(ctx, "collective c: allreduce { print(gcd(12, 18), gcd(0, 5)) }", 1);
    assert_string_equal(last_note(ctx), "6 5");
}

IR_TEST(the_examples_in_the_manual_are_right) {
    static const char *const pages[] = {"collective-language", "algorithms"};
    int examples = 0;
    for (int page = 0; page < COUNT_OF(pages); page++) {
        const char *at = source_read(ctx, format(ctx, "%s/docs/%s.md", PLAIT_SOURCE_DIR, pages[page]))->text;
        while ((at = strstr(at, "```\n"))) {
            const char *start = at + 4, *end = strstr(start, "```");
            at = end + 3;
            if (!strncmp(start, "plait ", 6)) continue;
            const Verdict verdict =
                judge_chunks(ctx, trace(ctx, intern_bytes(ctx, start, (size_t)(end - start)), 8));
            assert_string_equal(verdict.summary, "");
            assert_true(verdict.result_checked);
            examples++;
        }
    }
    assert_int_equal(examples, 5);
}

IR_TEST(transfers_have_their_hints_and_positions) {
    const ChunkProgram *chunks = trace(ctx,
                                       "collective c: allreduce {\n"
                                       "    c = chunk(0, input, 0).copy(1, output, ch = 3, sendtb = 1)\n"
                                       "    c.reduce(chunk(1, input, 0), recvtb = 2)\n"
                                       "}",
                                       2);
    const Transfer *copy = &chunks->transfers.at[0], *reduce = &chunks->transfers.at[1];
    assert_memory_equal(&copy->hints, (&(Hints){1, NO_HINT, 3}), sizeof(Hints));
    assert_memory_equal(&reduce->hints, (&(Hints){NO_HINT, 2, NO_HINT}), sizeof(Hints));
    assert_int_equal(site_pos(&chunks->sites, copy->site).line, 2);
    assert_int_equal(site_pos(&chunks->sites, reduce->site).column, 7);
}

IR_TEST(a_postcondition_is_judged) {
    const char *const start = "collective c: custom(chunks = 2) {\n"
                              "    expect(chunk(1, output, 0, 2), [chunk(r, input, 0, 2) for r in 0..2])\n"
                              "    chunk(0, input, 0, 2).copy(1, output, 0)";
    const char *right = format(ctx, "%s.reduce(chunk(1, input, 0, 2)) }", start);
    const char *wrong = format(ctx, "%s[0].reduce(chunk(1, input, 0)) }", start);
    assert_int_equal(judge_chunks(ctx, trace(ctx, right, 2)).kind, VERDICT_OK);
    assert_int_equal(judge_chunks(ctx, trace(ctx, wrong, 2)).kind, VERDICT_WRONG_RESULT);
}

/* ---- Entries and heads ---- */

static const char *const MIXED =
    "fn f(while: f32, proc: f32) -> (return: f32) { by = while; return = by + proc }\n"
    "collective any(k = ranks // 2, on = false, word = \"a\", list = [1]):\n"
    "        scatter(chunks = ranks // 4) {\n"
    "    require ranks >= 4, \"it needs\", 4\n"
    "    print(k, on, word, list, root, linked(0, 1), linked(0, 2))\n"
    "}\n"
    "collective fixed(nodes = 2): reduce(ranks = 4 * nodes, root = ranks - 1) { }\n";

IR_TEST(a_file_mixes_functions_and_collectives) {
    const Program *program = parse(ctx, MIXED);
    assert_string_equal(language_collective_at(program, 1), "fixed");
    assert_null(language_collective_at(program, 2));
    assert_null(language_entry_at(program, 1));
    assert_true(language_is_collective(program, "any"));
    assert_false(language_is_collective(program, "f") || language_is_collective(program, NULL));
    assert_int_equal(language_collective_kind(ctx, program, "fixed"), COLLECTIVE_REDUCE);
    assert_int_equal(language_collective_pos(ctx, program, "fixed").line, 7);
    assert_non_null(language_elaborate(ctx, program, "f", (Defines){0}, NOT_GIVEN));
}

IR_TEST(defines_and_the_topology_reach_the_body) {
    const Program *program = parse(ctx, MIXED);
    language_collective(ctx, program, "any", (Defines){0}, 8, NOT_GIVEN, NULL);
    assert_string_equal(last_note(ctx), "4 false a [1] 0 true true");
    Define given[] = {{"k", "1"}, {"k", "-0x10"}, {"on", "true"}, {"word", "b c"}, {"list", "[3, -1]"}};
    const ChunkProgram *chunks = language_collective(ctx, program, "any", (Defines){given, 5, 5}, NOT_GIVEN,
                                                     3, topology_open(ctx, "ring", 6));
    assert_string_equal(last_note(ctx), "-16 true b c [3, -1] 3 true false");
    assert_int_equal(chunks->collective.ranks, 6);
}

IR_TEST(ranks_are_allowed_or_refused_without_tracing) {
    const Program *program = parse(ctx, MIXED);
    const Defines none = {0}, three = {&(Define){"nodes", "3"}, 1, 1};
    assert_null(language_collective_refusal(ctx, program, "any", none, 4, 3));
    assert_int_equal(context_note_count(ctx), 0);
    assert_string_equal(language_collective_refusal(ctx, program, "any", none, 3, 0),
                        "'any' cannot run on 3 ranks: it needs 4");
    assert_string_equal(language_collective_refusal(ctx, program, "any", none, 4, 4),
                        "the root must be from 0 to 3, not 4");
    assert_non_null(language_collective_refusal(ctx, program, "any", none, 1000000000, 0));
    assert_null(language_collective_refusal(ctx, program, "fixed", three, 12, NOT_GIVEN));
    assert_string_equal(language_collective_refusal(ctx, program, "fixed", none, 12, NOT_GIVEN),
                        "'fixed' is written for 8 ranks, not 12");
    assert_string_equal(language_collective_refusal(ctx, program, "fixed", none, 8, 0),
                        "'fixed' is written for root 7, not 0");
    assert_int_equal(language_collective_ranks(ctx, program, "any", none), NOT_GIVEN);
    assert_int_equal(language_collective_ranks(ctx, program, "fixed", three), 12);
}

/* ---- The text form ---- */

static void expect_same_terms(Context *ctx, const Collective *one, const Collective *other, int cell) {
    Contributions terms[2] = {0};
    content_expand(ctx, one->custom.contents, one->custom.wanted[cell], &terms[0]);
    content_expand(ctx, other->custom.contents, other->custom.wanted[cell], &terms[1]);
    assert_int_equal(terms[0].count, terms[1].count);
    if (terms[0].count) assert_memory_equal(terms[0].at, terms[1].at, terms[0].count * sizeof(Contribution));
}

static void expect_same_collective(Context *ctx, const Collective *one, const Collective *other) {
    assert_true(one->kind == other->kind && one->ranks == other->ranks && one->root == other->root);
    assert_true(one->in_place == other->in_place && one->input_chunks == other->input_chunks &&
                one->output_chunks == other->output_chunks);
    for (Origin origin = {0}; origin.rank < one->ranks; origin.rank++)
        for (origin.index = 0; origin.index < one->input_chunks; origin.index++)
            assert_int_equal(collective_gives(one, origin), collective_gives(other, origin));
    assert_int_equal(!one->custom.wanted, !other->custom.wanted);
    for (int cell = 0; one->custom.wanted && other->custom.wanted && cell < collective_cell_count(one);
         cell++)
        expect_same_terms(ctx, one, other, cell);
}

static ChunkProgram *read_back(Context *ctx, const ChunkProgram *chunks) {
    const char *text = language_print_chunks(ctx, chunks);
    for (const char *at = text; *at; at++) assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
    ChunkProgram *again = trace(ctx, text, NOT_GIVEN);
    assert_string_equal(again->name, chunks->name);
    expect_same_collective(ctx, &again->collective, &chunks->collective);
    assert_int_equal(again->slice_names.count, chunks->slice_names.count);
    for (int at = 0; at < chunks->slice_names.count; at++)
        assert_string_equal(again->slice_names.at[at], chunks->slice_names.at[at]);
    assert_int_equal(again->transfers.count, chunks->transfers.count);
    for (int at = 0; at < chunks->transfers.count; at++) {
        assert_memory_equal(&again->transfers.at[at], &chunks->transfers.at[at], offsetof(Transfer, site));
        assert_int_equal(again->transfers.at[at].reduces, chunks->transfers.at[at].reduces);
    }
    return again;
}

IR_TEST(the_library_reads_back) {
    const Program *program = language_parse(ctx, source_read(ctx, PLAIT_SOURCE_DIR "/lib/collectives.plait"));
    for (int number = 0; language_collective_at(program, number); number++)
        for (int in_place = 0; in_place < 2; in_place++) {
            const Defines defines = {&(Define){"inplace", in_place ? "true" : "false"}, 1, 1};
            read_back(ctx, language_collective(ctx, program, language_collective_at(program, number), defines,
                                               10, 3, NULL));
        }
}

IR_TEST(settings_are_read_and_read_back) {
    const char *text =
        "collective c: gather(chunks = 3, instances = 2, protocol = \"LL128\", threadblocks = \"manual\",\n"
        "    interleaved = false, fusion = false, hoist_waits = true, min_bytes = 5, max_bytes = 1 << 40,\n"
        "    runtime = \"rccl\") { chunk(1, input, 0, 3).copy(0, output, 3, sendtb = 0, recvtb = 1, ch = 2) "
        "}";
    const LowerSettings settings = read_back(ctx, trace(ctx, text, 2))->settings;
    assert_true(settings.instances == 2 && settings.protocol == PROTOCOL_LL128 && settings.manual);
    assert_true(!settings.interleaved && !settings.fuse && settings.hoist_waits);
    assert_true(settings.bytes.least == 5 && settings.bytes.most == (int64_t)1 << 40);
    assert_int_equal(settings.runtime->kind, RUNTIME_RCCL);
}

IR_TEST(odd_names_and_custom_conditions_read_back) {
    static const char *const names[] = {
        "", "for", "9lives", "input", "twice", "twice", "\") }\n\\x41 # \x1B[2J\xFF\xC3\xA9"};
    for (int at = 0; at < COUNT_OF(names); at++) {
        Collective collective = collective_custom(ctx, NOWHERE, 3, 2, 3, at % 2);
        collective.custom.given = NEW_ARRAY(ctx, bool, collective_cell_count(&collective));
        for (int rank = 0; rank < 3; rank++)
            collective.custom.given[collective_cell(&collective, rank, (Address){AREA_INPUT, rank % 2})] =
                true;
        ChunkProgram *chunks = chunks_new(ctx, NOWHERE, names[at], collective, NULL);
        ChunkRef data = chunks_refer(chunks, 0, AREA_INPUT, 0, 1);
        for (int slice = 0; slice < COUNT_OF(names); slice++)
            data = chunks_copy(chunks, data, slice % 3, chunks_add_slice(chunks, names[slice]), 1, NO_HINTS);
        chunks_expect(chunks, chunks_refer(chunks, 1, AREA_OUTPUT, 2, 1),
                      (Origin[]){{0, 0}, {1, 1}, {1, 1}, {2, 0}}, 4);
        chunks_expect(chunks, chunks_refer(chunks, 2, AREA_INPUT, 1, 1), (Origin[]){{0, 0}, {0, 0}}, 2);
        read_back(ctx, chunks);
        chunks_expect_traced(chunks);
        read_back(ctx, chunks);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bodies_print_what_they_should),
        cmocka_unit_test(the_examples_in_the_manual_are_right),
        cmocka_unit_test(transfers_have_their_hints_and_positions),
        cmocka_unit_test(a_postcondition_is_judged),
        cmocka_unit_test(a_file_mixes_functions_and_collectives),
        cmocka_unit_test(defines_and_the_topology_reach_the_body),
        cmocka_unit_test(ranks_are_allowed_or_refused_without_tracing),
        cmocka_unit_test(the_library_reads_back),
        cmocka_unit_test(settings_are_read_and_read_back),
        cmocka_unit_test(odd_names_and_custom_conditions_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
