/* Sums of input chunks: their terms, their words, and which of them are the same. */
#include "sandbox.h"

#include "collective/prove/sums.h"

static Content input(const Contents *contents, int rank, int index) {
    return content_of_origin(contents, (Origin){rank, index});
}

static const char *words(Sandbox *box, const Contents *contents, Content content) {
    Contributions terms = {0};
    content_expand(box->ctx, contents, content, &terms);
    return contributions_describe(box->ctx, &terms);
}

static void terms_come_in_order_and_in_runs(Sandbox *box) {
    Contents contents = {.ctx = box->ctx, .ranks = 200, .input_chunks = 4};
    assert_string_equal(words(box, &contents, UNWRITTEN), "nothing");
    Content sum = input(&contents, 0, 3);
    assert_string_equal(words(box, &contents, sum), "input 3 of rank 0");
    for (int rank = 1; rank < 200; rank++)
        sum = content_add(&contents, input(&contents, rank * 7 % 200, 3), sum);
    assert_string_equal(words(box, &contents, sum), "the sum of input 3 of ranks 0 to 199");
    sum = content_add(&contents, sum, input(&contents, 2, 3));
    assert_string_equal(
        words(box, &contents, sum),
        "the sum of input 3 of ranks 0 and 1, input 3 of rank 2 (twice) and input 3 of ranks 3 to 199");
    for (int rank = 0; rank < 200; rank++) sum = content_add(&contents, sum, input(&contents, rank, 0));
    assert_contains(words(box, &contents, sum), " and 394 more");
}

static void a_sum_that_doubles_itself_stays_small(Sandbox *box) {
    Contents contents = {.ctx = box->ctx, .ranks = 1, .input_chunks = 1};
    Content sum = input(&contents, 0, 0);
    Contributions terms = {0};
    for (int doublings = 1; doublings <= 100; doublings++) {
        sum = content_add(&contents, sum, sum);
        content_expand(box->ctx, &contents, sum, &terms);
        assert_int_equal(terms.count, 1);
        assert_int_equal(terms.at[0].times, doublings < 63 ? INT64_C(1) << doublings : INT64_MAX);
    }
}

static void twins_commute_but_do_not_associate(Sandbox *box) {
    Contents contents = {.ctx = box->ctx, .ranks = 3, .input_chunks = 1};
    const Content a = input(&contents, 0, 0), b = input(&contents, 1, 0), c = input(&contents, 2, 0);
    const Content ab_c = content_add(&contents, content_add(&contents, a, b), c);
    const Content c_ba = content_add(&contents, c, content_add(&contents, b, a));
    const Content a_bc = content_add(&contents, a, content_add(&contents, b, c));
    const Content a_bb = content_add(&contents, a, content_add(&contents, b, b));
    const SumIndex index = sums_index(box->ctx, &contents);
    assert_int_equal(sum_twin(&index, c_ba), ab_c);
    assert_int_equal(sum_twin(&index, a_bc), a_bc);
    assert_int_equal(sum_print(&index, a_bc), sum_print(&index, ab_c));
    assert_int_not_equal(sum_print(&index, a_bb), sum_print(&index, ab_c));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOX_TEST(terms_come_in_order_and_in_runs),
        SANDBOX_TEST(a_sum_that_doubles_itself_stays_small),
        SANDBOX_TEST(twins_commute_but_do_not_associate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
