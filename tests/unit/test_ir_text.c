/* The text form: what is printed reads back, and bad text is an input error with a place. */
#include "ir_support.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "front/language/language.h"
#include "front/language/library.h"
#include "ir/plan.h"
#include "tensor/passes.h"

static const char graph_text[] = "plait-ir 1\n"
                                 "module sample\n"
                                 "sizes B, C\n"
                                 "machine avx2\n"
                                 "stage \"dead-values\"\n"
                                 "source 1 \"a \\\"b\\\"\\\\\\n\\xc3\\xa9.plait\"\n"
                                 "source 2 \"lib.plait\"\n"
                                 "\n"
                                 "graph forward @1:1 {\n"
                                 "    input x: bf16[B, C * 2] @1:9\n"
                                 "    input k: i64[] @2:7:9\n"
                                 "    output y: f32[B] @-\n"
                                 "    output tape: f32[3, B] saved @1:0\n"
                                 "    temp top: f32[B] @2:1\n"
                                 "    temp now: f32[B] @2:1\n"
                                 "    temp then: f32[B] @2:1\n"
                                 "    check 0_i64 <= k[], k[], \"k is {}\" @3:1\n"
                                 "    for (b < B, c < C) top[b] max= f32(x[b, c * 2 + 1]) @4:1\n"
                                 "    repeat (t < 3) @5:1 {\n"
                                 "        carry now = top next then final y history tape\n"
                                 "        for (b < B) then[b] = exp(now[b]) * f32(t) @2:6:5\n"
                                 "    }\n"
                                 "}\n"
                                 "\n"
                                 "graph backward @1:1 {\n"
                                 "    input tape: f32[3, B] saved @-\n"
                                 "    output z: f32[] @-\n"
                                 "    z[] = 1.5 @-\n"
                                 "}\n";

static const char plan_text[] = "plait-ir 1\n"
                                "module sample\n"
                                "sizes N\n"
                                "machine scalar\n"
                                "\n"
                                "plan forward @- {\n"
                                "    input x: f32[N, 8] @-\n"
                                "    output y: f32[N] @-\n"
                                "    temp t: auto[8, 8] shared @-\n"
                                "    temp tape: f32[_threads, N] local @-\n"
                                "    workspace _threads * 256\n"
                                "    allocate t at 0 @-\n"
                                "    check N < 100, N, \"too many\" @-\n"
                                "    fill t = 0.0 @-\n"
                                "    matmul t = x transposed, x @-\n"
                                "    reduce y = max x over (1) @-\n"
                                "    copy tape[_threads - 1] = y @-\n"
                                "    kernel rows unit 2 @- {\n"
                                "        map (i < N, j < 8) cores @- {\n"
                                "            y[i] += x[i, j] * t[j, j] fresh @-\n"
                                "        }\n"
                                "        loop i = 0..N step 4 @- {\n"
                                "            let v: f32x4 = 0.0 @-\n"
                                "            masked N - i @- {\n"
                                "                set v = x[i * 8 + lane(4)] @-\n"
                                "            }\n"
                                "            prefetch x[i + 64, 0] @-\n"
                                "            y[i] min= lane_add(v) @-\n"
                                "        }\n"
                                "    }\n"
                                "    while y[0] < 1.0 @- {\n"
                                "        if y[0] == 0.0 @- {\n"
                                "            let v: auto = t[0, 0] + 1 @-\n"
                                "            y[0] = v @-\n"
                                "        } else {\n"
                                "            y[0] *= 2.0 @-\n"
                                "        }\n"
                                "    }\n"
                                "}\n";

static const char *in_plan(Context *ctx, const char *body) {
    return format(
        ctx, IR_PREAMBLE "plan forward {\n input x: f32[N]; input h: bf16[N]; input k: i32[]\n%s\n}", body);
}

static const Expr *parsed(Context *ctx, const char *expr) {
    return ir_parse(ctx, in_plan(ctx, format(ctx, "let v = %s", expr)))
        ->functions.at[0]
        ->body.at[0]
        ->assign.value;
}

IR_TEST(every_construct_prints_as_it_was_written) {
    assert_string_equal(module_text(ir_parse(ctx, graph_text)), graph_text);
    assert_string_equal(module_text(ir_parse(ctx, plan_text)), plan_text);
}

IR_TEST(positions_come_from_the_text_or_else_from_the_file) {
    const Tensors stated = ir_parse(ctx, graph_text)->functions.at[0]->arguments;
    assert_string_equal(stated.at[0]->pos.source->path, "a \"b\"\\\n\xc3\xa9.plait");
    assert_string_equal(stated.at[1]->pos.source->path, "lib.plait");
    assert_true(stated.at[1]->pos.line == 7 && stated.at[1]->pos.column == 9);
    assert_null(stated.at[2]->pos.source);

    const Module *plain = ir_parse(ctx, in_plan(ctx, "# caf\xc3\xa9\r\n\t let v = (1 +\r\n 2)"));
    const Pos pos = plain->functions.at[0]->body.at[0]->pos;
    assert_string_equal(pos.source->path, "test.ir");
    assert_true(pos.line == 7 && pos.column == 3);
    ir_expect_round_trip(plain);
}

IR_TEST(errors_point_into_the_ir_file) {
    const Diagnostic *error =
        ir_parse_error(ctx, IR_PREAMBLE "source 1 \"a\"\ngraph f {\n  output y: f32[] @90:1\n}");
    ir_expect_error(ctx, error, "never written", "");
    assert_true(error->pos.source->text && error->pos.line == 6 && error->pos.column == 10);
}

IR_TEST(expressions_are_typed_folded_and_printed_with_few_parentheses) {
    static const char *const cases[][2] = {
        {"(x[0] + x[1]) + (x[2] * x[3])", "x[0] + x[1] + x[2] * x[3]"},
        {"x[0] - (x[1] - x[2]) / -x[3]", "x[0] - (x[1] - x[2]) / -x[3]"},
        {"-(x[0] * x[1]) - -2.0", "-(x[0] * x[1]) - -2.0"},
        {"(N > 1) & !(M >= 2) | (N == M)", "1 < N & !(2 <= M) | N == M"},
        {"(N < 1) == (M < 1)", "(N < 1) == (M < 1)"},
        {"k[] << 2_i32 + 1_i32", "k[] << 3_i32"},
        {"2 * (N + 1) - N", "N + 2"},
        {"h[0] + 1", "f32(h[0]) + 1.0"},
        {"add(k[], 1_u8) // 2_i32 % 3_i32", "(k[] + 1_i32) // 2_i32 % 3_i32"},
        {"select(x[0] != x[0], .nan, -.inf)", "select(x[0] != x[0], .nan, -.inf)"},
        {"1e3", "1000.0"},
        {"2.5e-7_f64", "2.5e-07_f64"},
        {"!.true", ".false"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_string_equal(expr_text(ctx, parsed(ctx, cases[at][0])), cases[at][1]);
}

static void expect_constant(Context *ctx, DType type, Scalar value) {
    const Expr *constant = expr_const(ctx, type, value);
    assert_ptr_equal(parsed(ctx, expr_text(ctx, constant)), constant);
}

IR_TEST(constants_read_back_bit_for_bit) {
    uint64_t seed = 1;
    for (DType type = 0; type < TYPE_AUTO; type++) {
        expect_constant(ctx, type, scalar_lowest(type));
        expect_constant(ctx, type, scalar_highest(type));
        const double reals[] = {-0.0, NAN, 0x1p-1074, 0x1p-149, 0x1.fffffep127, 0x1.fffffffffffffp1023, 0.1};
        for (int at = 0; at < COUNT_OF(reals); at++)
            expect_constant(ctx, type, scalar_convert((Scalar){.real = reals[at]}, TYPE_F64, type));
        for (int round = 0; round < 100; round++) {
            uint64_t *bits = NEW(ctx, uint64_t);
            *bits = seed = hash_mix(seed, 1);
            expect_constant(ctx, type, scalar_load(bits, 0, type));
        }
    }
}

IR_TEST(any_identifier_may_be_a_name) {
    static const char *const words[] = {
        "map",   "f32",   "f32x8",     "exp",        "inf",   "nan",  "true",    "lane",
        "let",   "set",   "for",       "repeat",     "carry", "next", "input",   "temp",
        "saved", "fresh", "step",      "cores",      "else",  "min",  "check",   "at",
        "e5",    "_1",    "workspace", "transposed", "over",  "plan", "history", "unit"};
    static const char *const uses[] = {
        "plan ? { output ?: f32[2]; ?[0] min= exp(?[1]); if .true {}\n?[0] = .inf; kernel ? {} }",
        "plan f { input ?: f32[2, 2]; output y: f32[2, 2]; temp z: f32[2]\n"
        "  matmul y = ?, ? transposed; copy y = ?; reduce z = min ? over (0) }",
        "plan f { output y: f32[9]; loop ? = 0..N step 2 { y[?] = f32(?) }; map (? < 2) cores { y[?] += ? "
        "fresh } }",
        "plan f { let ? = 1; set ? = ? + 1; while ? < 2 {}; loop i = ?..? {}; masked ? {} }",
        "graph f { input x: f32[]; output y: f32[]; temp ?: f32[]; temp z: f32[]\n"
        "  repeat (i < 2) { carry z = x next ? final y; ?[] = z[] } }",
    };
    for (int word = 0; word < COUNT_OF(words); word++)
        for (int use = 0; use < COUNT_OF(uses); use++) {
            Text text = {.ctx = ctx};
            for (const char *at = uses[use]; *at; at++)
                text_append(&text, *at == '?' ? words[word] : at, *at == '?' ? strlen(words[word]) : 1);
            ir_expect_round_trip(ir_module(ctx, text_string(&text)));
        }
}

IR_TEST(later_passes_get_fresh_names) {
    Function *fn = ir_parse(ctx, plan_text)->functions.at[0];
    assert_string_equal(function_axis_var(fn, "j")->name, "j");
    assert_string_equal(function_axis_var(fn, "v")->name, "v_1");
    assert_string_equal(function_fresh_name(fn, "i"), "i_1");
    assert_string_equal(function_fresh_name(fn, "tape"), "tape_1");
}

static void expect_placed_error(Context *ctx, const char *text, const char *fragment) {
    const Diagnostic *error = ir_parse_error(ctx, text);
    ir_expect_error(ctx, error, fragment, text);
    assert_true(error->pos.source && error->pos.line > 0);
}

IR_TEST(bad_headers_are_refused) {
    static const char *const cases[][2] = {
        {"", "starts with the line 'plait-ir 1'"},
        {"plait-irony", "starts with the line"},
        {"plait-ir", "expected the version"},
        {"plait-ir 2\n$ whatever it may hold", "this is version 2"},
        {"plait-ir 1\nsizes N", "expected 'module'"},
        {IR_PREAMBLE, "expected 'graph' or 'plan', but found the end of the file"},
        {IR_PREAMBLE "sizes N", "'N' is taken"},
        {IR_PREAMBLE "sizes _threads", "is taken"},
        {IR_PREAMBLE "machine z80", "unknown machine 'z80'; there are scalar, "},
        {IR_PREAMBLE "source 2 \"a\"", "this one is 1"},
        {IR_PREAMBLE "stage \"open", "does not end"},
        {IR_PREAMBLE "stage \"\\x00\"", "the escapes are"},
        {IR_PREAMBLE "plan f @1:1 {}", "no source 1"},
        {IR_PREAMBLE "plan f {", "expected '}'"},
        {IR_PREAMBLE "graph f { let v = 1 }", "a node of a graph"},
        {IR_PREAMBLE "graph f { repeat () {} }", "one counter"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) expect_placed_error(ctx, cases[at][0], cases[at][1]);
}

IR_TEST(bad_statements_are_refused) {
    static const char *const cases[][2] = {
        {"temp x: f32[]", "'x' is taken"},
        {"temp t: f32x8[]", "unknown type"},
        {"let N = 1", "'N' is taken"},
        {"loop i = 0..1 {}; let i = 1", "'i' is taken"},
        {"let v: f32x65 = 1.0", "from 1 to 64 lanes"},
        {"let v = w", "unknown variable 'w'"},
        {"let v = x", "needs subscripts"},
        {"let v = w[]", "unknown tensor 'w'"},
        {"let v = cast(1)", "unknown operation"},
        {"let v = auto(1)", "unknown operation"},
        {"let v = exp(1, 2)", "takes 1 operand, not 2"},
        {"let v = x[0] & 1", "'&' needs integers or bools"},
        {"let v = lane(4) + lane(8)", "vectors of one width"},
        {"let v = dot_pairs(h[0], h[0], 1.0)", "two bf16 vectors"},
        {"let v = 1 < N < 3", "do not chain"},
        {"let v = 128_i8", "not a value of type i8"},
        {"let v = -1_u8", "not a value of type u8"},
        {"let v = 1e39", "not a value of type f32"},
        {"let v = 1.5_i32", "not a value of type i32"},
        {"let v = 1_bool", "suffix"},
        {"let v = 9223372036854775807 + 1", "does not fit in 64 bits"},
        {"let v = 1 2", "expected the end of the line"},
        {"let v = \xc3\xa9", "unexpected byte 0xc3"},
        {"x[0] -= 1.0", "expected '=', '+='"},
        {"loop i = 0..4 step 0 {}", "a step must be from 1"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        expect_placed_error(ctx, in_plan(ctx, cases[at][0]), cases[at][1]);
}

/* Each %d in the piece is its number. */
static const char *repeated(Context *ctx, const char *piece, int count) {
    Text text = {.ctx = ctx};
    for (int at = 0; at < count; at++) text_printf(&text, piece, at);
    return text_string(&text);
}

static const char *nested(Context *ctx, const char *open, const char *close, int depth) {
    return in_plan(ctx,
                   format(ctx, "let v = %sx[0]%s", repeated(ctx, open, depth), repeated(ctx, close, depth)));
}

IR_TEST(limits_are_enforced) {
    ir_expect_round_trip(ir_parse(ctx, nested(ctx, "exp(", ")", 1990)));
    ir_expect_round_trip(ir_parse(ctx, nested(ctx, "x[1] - (", ")", 1990)));
    expect_placed_error(ctx, nested(ctx, "(", ")", 20000), "operations deep");
    expect_placed_error(ctx, nested(ctx, "-", "", 20000), "operations deep");
    expect_placed_error(ctx, nested(ctx, "", " + x[1]", 20000), "operations deep");
    expect_placed_error(ctx, nested(ctx, "pow(", ", 2)", 100), "more than 1048576 operations");
    expect_placed_error(ctx, in_plan(ctx, format(ctx, "let v = N%s", repeated(ctx, " + min(N, %d)", 300))),
                        "256 terms");
    expect_placed_error(ctx, in_plan(ctx, format(ctx, "let v = x[%s]", repeated(ctx, "0, ", 30))),
                        "at most 20 items");
    expect_placed_error(ctx, in_plan(ctx, repeated(ctx, "if .true {", 20000)), "nest more than 256");
}

/* Splices a short piece of the sample over another. */
IR_TEST(damaged_text_reads_back_or_is_an_input_error) {
    uint64_t seed = 7;
    int accepted = 0;
    for (int round = 0; round < 3000; round++) {
        const char *sample = round % 2 ? graph_text : plan_text;
        const int length = (int)strlen(sample) - 8, cut = ir_random(&seed, length);
        const int gap = ir_random(&seed, 4), from = ir_random(&seed, length), taken = ir_random(&seed, 4);
        const char *text = format(ctx, "%.*s%.*s%s", cut, sample, taken, sample + from,
                                  round % 10 ? sample + cut + gap : "");
        const Diagnostic *error = ir_parse_error(ctx, text);
        if (error)
            assert_true(error->status == STATUS_INPUT && error->pos.line > 0);
        else
            ir_expect_round_trip(ir_parse(ctx, text)), accepted++;
    }
    assert_in_range(accepted, 100, 1500);
}

IR_TEST(the_library_and_its_gradients_read_back) {
    for (const LibraryFile *file = library_files; file->name; file++) {
        const Program *program =
            language_parse(ctx, source_from_text(ctx, file->name, file->text, strlen(file->text)));
        for (int at = 0; language_entry_at(program, at); at++) {
            Module *module =
                language_elaborate(ctx, program, language_entry_at(program, at), (Defines){0}, ANY_RANKS);
            ir_expect_round_trip(module);
            pass_differentiate.on_module(module, &(PassOptions){0});
            ir_expect_round_trip(module);
        }
    }
}

IR_TEST(the_examples_in_the_manual_parse) {
    int examples = 0;
    const char *at = source_read(ctx, PLAIT_SOURCE_DIR "/docs/ir.md")->text;
    for (; (at = strstr(at, "```\nplait-ir")); examples++) {
        at += strlen("```\n");
        ir_expect_round_trip(ir_parse(ctx, intern_bytes(ctx, at, strcspn(at, "`"))));
    }
    assert_true(examples > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_construct_prints_as_it_was_written),
        cmocka_unit_test(positions_come_from_the_text_or_else_from_the_file),
        cmocka_unit_test(errors_point_into_the_ir_file),
        cmocka_unit_test(expressions_are_typed_folded_and_printed_with_few_parentheses),
        cmocka_unit_test(constants_read_back_bit_for_bit),
        cmocka_unit_test(any_identifier_may_be_a_name),
        cmocka_unit_test(later_passes_get_fresh_names),
        cmocka_unit_test(bad_headers_are_refused),
        cmocka_unit_test(bad_statements_are_refused),
        cmocka_unit_test(limits_are_enforced),
        cmocka_unit_test(the_library_and_its_gradients_read_back),
        cmocka_unit_test(the_examples_in_the_manual_parse),
        cmocka_unit_test(damaged_text_reads_back_or_is_an_input_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
