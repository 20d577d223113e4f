/* The check behind `plait bench`'s #wrong must notice what a broken collective would leave. */
#include "cli/patterns.c" /* NOLINT(bugprone-suspicious-include): the command is not a library */

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { RANKS = 3, COUNT = 3 * PERIOD, SALT = 5 };

/* The wrong elements in a sum of the inputs of the first so many ranks, each moved on by `shift`. */
static int64_t wrong_in_sum(int terms, int shift, uint64_t salt) {
    static float input[COUNT], poisoned[COUNT], sum[COUNT];
    const Operation operation = {.ranks = RANKS, .input_parts = 1, .output_parts = 1};
    PlaitCall call = {PLAIT_ALLREDUCE, input, poisoned, COUNT, .type = PLAIT_F32};
    memset(sum, 0, sizeof sum);
    for (int rank = 0; rank < terms; rank++) {
        prepare_buffers(&operation, &call, rank, salt);
        for (int at = 0; at < COUNT; at++) sum[at] += input[(at + shift) % COUNT];
    }
    assert_int_equal(count_wrong(&operation, &call, 0, salt), COUNT); /* nothing was written */
    call.output = sum;
    sum[COUNT - 1]++;
    return count_wrong(&operation, &call, 0, SALT);
}

static void faults_are_counted(void **state) {
    (void)state;
    assert_int_equal(wrong_in_sum(RANKS, 0, SALT), 1);
    assert_in_range(wrong_in_sum(RANKS - 1, 0, SALT), COUNT * 9 / 10, COUNT);
    assert_in_range(wrong_in_sum(RANKS, 1024, SALT), COUNT * 9 / 10, COUNT);
    assert_in_range(wrong_in_sum(RANKS, 0, SALT - 1), COUNT * 9 / 10, COUNT);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(faults_are_counted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
