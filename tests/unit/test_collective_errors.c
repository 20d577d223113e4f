/* Wrong collectives get a diagnostic that names the cause and the place. An @ marks where it must point. */
#include <string.h>

#include "base/file.h"
#include "front/language/language.h"
#include "ir_support.h"

typedef struct {
    const char *text, *entry;
    Defines defines;
    int ranks;
} Attempt;

static void trace(Context *ctx, void *argument) {
    const Attempt *attempt = argument;
    const Source *source = source_from_text(ctx, "test.plait", attempt->text, strlen(attempt->text));
    language_collective(ctx, language_parse(ctx, source), attempt->entry, attempt->defines, attempt->ranks,
                        NOT_GIVEN, NULL);
}

/* Without an @, the error may be anywhere. */
static void expect_error(Context *parent, const char *marked, const char *fragment) {
    Context *ctx = context_child(parent);
    const char *mark = strchr(marked, '@');
    Attempt attempt = {mark ? format(ctx, "%.*s%s", (int)(mark - marked), marked, mark + 1) : marked, "c",
                       .ranks = 4};
    const Diagnostic *error = context_try(ctx, trace, &attempt) ? NULL : context_error(ctx);
    ir_expect_error(ctx, error, fragment, marked);
    Pos pos = {.line = 1, .column = 1};
    for (const char *at = marked; mark && at < mark; at++)
        pos = *at == '\n' ? (Pos){.line = pos.line + 1, .column = 1}
                          : (Pos){.line = pos.line, .column = pos.column + 1};
    if (error && (mark ? error->pos.line != pos.line || error->pos.column != pos.column : !error->pos.line))
        fail(parent, STATUS_BUG, NOWHERE, "%d:%d: %s, in %s", error->pos.line, error->pos.column,
             error->message, marked);
    context_free(ctx);
}

static void expect_body_error(Context *ctx, const char *body, const char *fragment) {
    expect_error(ctx,
                 format(ctx,
                        "import collectives\nfn tensor() -> (y: f32) { y = 1 }\nproc pair(a, b = 2) { }\n"
                        "collective c: allreduce(chunks = 4) {\nc = chunk(0, input, 0, 2)\n%s\n}",
                        body),
                 fragment);
}

static const char *const BODIES[][2] = {
    {"x = 1 @2", "the end of the statement"},
    {"@c + 1", "expected a call"},
    {"c.@rank = 1", "a name or to an item of a list"},
    {"@repeat 2 { }", "'for i in 0..n'"},
    {"for i in @4 { }", "a range such as 0..n"},
    {"for i in 0..4 by @0 { }", "cannot go by 0"},
    {"@break", "outside a loop"},
    {"return @1", "returns no value"},
    {"@require true", "use 'assert'"},
    {"@assert ranks == 5, \"not\", ranks", "not 4"},
    {"@assert false", "does not hold"},
    {"x = @1.5", "integers"},
    {"x = @\"\\q\"", "backslash"},
    {"x = @\"\\x00\"", "backslash"},
    {"if false { x = @rnaks }", "unknown name 'rnaks'; did you mean 'ranks'?"},
    {"if false { x = 1 }; y = @x", "'x' has no value yet"},
    {"@x += 1", "'x' has no value yet"},
    {"x = [i for i in 0..2]; y = @i", "unknown name 'i'"},
    {"@ranks = 2", "predefined"},
    {"for @root in 0..2 { }", "predefined"},
    {"if @1 { }", "expected a bool, but this is an integer"},
    {"x = 4 @/ 2", "use '//'"},
    {"x = 4 @% 0", "division by zero"},
    {"x = 4 @// 0", "division by zero"},
    {"x = 1 @<< 63", "1 << 63 does not fit"},
    {"x = 1 @<< 64", "does not fit"},
    {"x = 1 @>> -1", "negative"},
    {"x = 2 @** -1", "negative"},
    {"x = 3 @** 40", "does not fit"},
    {"x = 1 << 62; y = x @+ x", "does not fit"},
    {"x = 1 << 62; @x *= 2", "does not fit"},
    {"x = -1 << 63; y = x @// -1", "does not fit"},
    {"x = -1 << 63; y = @-x", "does not fit"},
    {"x = @abs(-1 << 63)", "does not fit"},
    {"x = log2(@0)", "at least 1"},
    {"x = @min([])", "empty"},
    {"x = @max([true])", "needs integers"},
    {"x = 1 @+ true", "cannot take an integer and a bool"},
    {"x = 1 @== true", "cannot compare"},
    {"x = [1] @== [1]", "cannot compare"},
    {"x = [1, 2][@2]", "no item 2 in a list of 2"},
    {"x = [1, 2][@-1]", "no item -1"},
    {"x = @ranks[0]", "a list or a reference"},
    {"@c[0] = c", "expected a list"},
    {"@a, b = [1]", "2 names are given a list of 1"},
    {"@for a, b in 0..2 { }", "2 names need a list"},
    {"@chnuk(0, input, 0)", "did you mean 'chunk'?"},
    {"@pass_arund([0], c)", "did you mean 'pass_around'?"},
    {"@tensor()", "a function on tensors"},
    {"@ring_allreduce()", "only a 'proc' can be called"},
    {"collectives.@missing()", "has no procedure 'missing'"},
    {"@other.missing()", "unknown name 'other'"},
    {"x = @pair(1)", "'pair' gives no value"},
    {"@pair(b = 1)", "'a' of 'pair' is missing"},
    {"pair(1, 2, @3)", "'pair' takes 2"},
    {"pair(1, @a = 2)", "given twice"},
    {"pair(a = 1, @2)", "by position come before"},
    {"c.@cpoy(1)", "did you mean 'copy'?"},
    {"c.copy(1, @sendtv = 1)", "did you mean 'sendtb'?"},
    {"c.group(c, @c)", "'group' takes 1"},
    {"x = c.@size()", "takes no parentheses"},
    {"x = c.@copy", "needs arguments"},
    {"c.copy(1, @2)", "a buffer, or the name of a slice"},
    {"c.reduce(@1)", "expected a reference"},
    {"@chunk(4, input, 0)", "no rank 4"},
    {"@chunk(0, input, 3, 2)", "out of range"},
    {"c.@copy(1, scratch, 0 - 1)", "out of range"},
    {"c.@copy(1, ch = -2)", "ch must be"},
    {"chunk(0, \"s\", 0).@copy(1)", "nothing has written it"},
    {"c.@reduce(chunk(1, input, 0))", "the sizes are"},
    {"c.@split(3)", "3 equal parts"},
    {"x = c.@split(2)[2]", "no part 2"},
    {"x = c[@2]", "no part 2"},
    {"c.@group(chunk(0, input, 3))", "gap"},
    {"x = c.reduce(chunk(1, input, 0, 2)).@origin_rank", "a sum"},
    {"x = linked(0, @4)", "no rank 4"},
    {"x = slice(\"s\", @1 << 40)", "32 bits"},
    {"x = @slice(\"s\", 1, 2, 3, 4, 5, 6, 7, 8, 9)", "at most 8"},
    {"@expect(c, c)", "only a custom collective"},
    {"pass_around([0, 9], c)",
     "no rank 9: the ranks are 0 to 3 (in the call of 'pass_around' at test.plait:6)"},
};

static const char *const FILES[][2] = {
    {"collective c @{ }", "':' and a kind"},
    {"collective c: @all_reduce { }", "the kinds are: allreduce, allgather"},
    {"collective c(k@): allreduce { }", "a default"},
    {"collective c(k = 1, @k = 2): allreduce { }", "declared twice"},
    {"collective c(k = @later, later = 2): allreduce { }", "unknown name"},
    {"collective c: allreduce @{\nproc p() { }", "no matching '}'"},
    {"collective c: allreduce { }\nproc @c() { }", "already defined, on line 1"},
    {"proc f() { }\nfn @f() -> (y: f32) { y = 0 }", "already defined, on line 1"},
    {"collective c: allreduce(@4) { }", "expected a setting"},
    {"collective c: allreduce(@in_place = true) { }", "did you mean 'inplace'?"},
    {"collective c: allreduce(chunks = 1, @chunks = 1) { }", "given twice"},
    {"collective c: allreduce(@inputs = 1) { }", "only a custom"},
    {"collective c: allreduce(chunks = @0) { }", "from 1 to"},
    {"collective c: @alltoall(chunks = 1 << 26) { }", "the limit is"},
    {"collective c: allreduce(inplace = @1) { }", "expected a bool"},
    {"collective c: allreduce(protocol = @\"ll\") { }", "one of \"Simple\", \"LL\", \"LL128\""},
    {"collective c: allreduce(min_bytes = @9, max_bytes = 8) { }", "from 0 to 8"},
    {"collective c: allreduce(ranks = @8) { }", "written for 8 ranks, not 4"},
    {"collective c: reduce(root = @4) { }", "from 0 to 3"},
    {"collective c(k = @ranks): allreduce(ranks = 4) { }", "not known yet"},
    {"collective c: allreduce { @require ranks == 3, \"odd\" }", "cannot run on 4 ranks: odd"},
    {"collective c: allreduce { require @chunk(0, input, 0).written }", "no chunks yet"},
    {"collective c: custom(given = rank == 0) { chunk(1, input, 0).@copy(0) }", "nothing has written"},
    {"collective c: custom { x = chunk(1, input, 0).@destination_rank }", "no known destination"},
    {"collective c: custom { c = chunk(0, output, 0); expect(c, @c) }", "a reference to an input"},
    {"collective c: custom { @expect(chunk(0, output, 0), []) }", "at least one"},
    {"collective c: custom(inputs = 2) { expect(chunk(0, output, 0), @chunk(0, input, 0, 2)) }", "size 2"},
};

IR_TEST(wrong_bodies) {
    for (int at = 0; at < COUNT_OF(BODIES); at++) expect_body_error(ctx, BODIES[at][0], BODIES[at][1]);
}

IR_TEST(wrong_files) {
    for (int at = 0; at < COUNT_OF(FILES); at++) expect_error(ctx, FILES[at][0], FILES[at][1]);
}

static const char *repeated(Context *ctx, const char *piece, int times) {
    Text text = {.ctx = ctx};
    for (int at = 0; at < times; at++) text_put(&text, piece);
    return text_string(&text);
}

IR_TEST(excesses_meet_a_limit) {
    static const char *const nests[] = {"(", "[", "-", "abs("}, *const chains[] = {".copy(0)", "[0]"};
    for (int at = 0; at < COUNT_OF(nests); at++)
        expect_body_error(ctx, format(ctx, "x = %s", repeated(ctx, nests[at], 9999)), "nested more than 200");
    for (int at = 0; at < COUNT_OF(chains); at++)
        expect_body_error(ctx, format(ctx, "x = c%s", repeated(ctx, chains[at], 9999)),
                          "nested more than 200");
    expect_body_error(ctx, repeated(ctx, "while true { ", 9999), "nested more than 200");
    expect_body_error(ctx, "@while true { }", "runs too long");
    expect_body_error(ctx, "@for i in 0..10 ** 12 { c.copy(1) }", "runs too long");
    expect_body_error(ctx, "x = @0..10 ** 12", "the limit of 16777216 items");
    expect_body_error(ctx, "x = [0]; while true { @x += x }", "the limit of 16777216 items");
    expect_body_error(ctx, "while true { @new_slice(\"s\") }", "the limit of 1048576 slices");
    expect_error(ctx, "proc p() { @p() }\ncollective c: allreduce { p() }", "nested more than 128");
    expect_error(
        ctx,
        format(ctx, "proc p() { return %s@p() }\ncollective c: allreduce { p() }", repeated(ctx, "-", 150)),
        "nested more than 2000");
    expect_error(ctx,
                 "collective c: custom(chunks = 1 << 12) {\nall = chunk(0, input, 0, chunks)\n"
                 "@expect(all, [all for i in 0..1 << 13]) }",
                 "the limit of 16777216 terms");
    Text parameters = {.ctx = ctx};
    for (int at = 0; at < 64; at++) text_printf(&parameters, "p%d, ", at);
    expect_error(ctx, format(ctx, "proc p(%s@last) { }", text_string(&parameters)), "at most 64 parameters");
}

IR_TEST(wrong_usage) {
    static const struct {
        const char *entry;
        Define define;
        const char *fragment;
    } cases[] = {
        {NULL, {0}, "choose an entry among: f, c"},
        {"p", {0}, "no function or collective is named 'p'; the entries are: f, c"},
        {"f", {0}, "'f' is a function"},
        {"c", {0}, "give one with -n"},
        {"c", {"j", "1"}, "it has: k, on, list"},
        {"c", {"k", "1.5"}, "must be an integer, not '1.5'"},
        {"c", {"k", "1,2"}, "must be an integer"},
        {"c", {"on", "1"}, "true or false"},
        {"c", {"list", "1,"}, "a list of integers"},
        {"c", {"list", "[1"}, "a list of integers"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Define define = cases[at].define;
        Attempt attempt = {"fn f() -> (y: f32) { y = 0 }\nproc p() { }\n"
                           "collective c(k = 1, on = true, list = []): allreduce { }",
                           cases[at].entry,
                           {&define, define.name != NULL, 1},
                           define.name ? 2 : NOT_GIVEN};
        assert_false(context_try(ctx, trace, &attempt));
        assert_int_equal(context_error(ctx)->status, STATUS_USAGE);
        assert_non_null(strstr(context_error(ctx)->message, cases[at].fragment));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_bodies),
        cmocka_unit_test(wrong_files),
        cmocka_unit_test(excesses_meet_a_limit),
        cmocka_unit_test(wrong_usage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
