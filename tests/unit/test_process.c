/* Splitting command lines and running jobs. */
#include "sandbox.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "driver/process.h"

static void quotes_hold_words_together(Sandbox *box) {
    const char *const expected[] = {"a", "b c", "d'e", "f g", "", "$h;\\", "open "};
    Words words = {0};
    words_split(box->ctx, &words, " a\t'b c' \"d'e\" f\\ g '' '$h;\\' 'open ");
    assert_int_equal(words.count, COUNT_OF(expected));
    for (int each = 0; each < words.count; each++) assert_string_equal(words.at[each], expected[each]);
}

static void only_executable_files_are_programs(Sandbox *box) {
    const char *path = sandbox_write(box, "tool", "");
    assert_null(program_find(box->ctx, path));
    assert_int_equal(chmod(path, 0700), 0);
    assert_string_equal(program_find(box->ctx, path), path);
    assert_null(program_find(box->ctx, box->folder));
    assert_null(program_find(box->ctx, ""));
    assert_contains(program_find(box->ctx, "sh"), "/sh");
}

static Job script(Sandbox *box, const char *text) {
    Job job = {0};
    words_split(box->ctx, &job.command, "/bin/sh -c");
    PUSH(box->ctx, job.command, text);
    return job;
}

static void each_job_keeps_its_own_output(Sandbox *box) {
    enum { JOBS = 9, MORE_THAN_A_PIPE_HOLDS = 200000 };
    Job jobs[JOBS];
    for (int each = 0; each < JOBS; each++)
        jobs[each] =
            script(box, format(box->ctx, "cat; printf %%%ds; printf %d >&2", MORE_THAN_A_PIPE_HOLDS, each));
    assert_null(jobs_run(box->ctx, jobs, JOBS));
    for (int each = 0; each < JOBS; each++) {
        assert_int_equal(strlen(jobs[each].output), MORE_THAN_A_PIPE_HOLDS + 1);
        assert_int_equal(jobs[each].output[MORE_THAN_A_PIPE_HOLDS], '0' + each);
    }
}

static void a_failure_starts_no_more_jobs(Sandbox *box) {
    enum { MORE_THAN_CORES = 4096 };
    Job *jobs = NEW_ARRAY(box->ctx, Job, MORE_THAN_CORES);
    for (int each = 0; each < MORE_THAN_CORES; each++) jobs[each] = script(box, "echo why; exit 2");
    assert_string_equal(jobs_run(box->ctx, jobs, MORE_THAN_CORES)->output, "why\n");
    assert_null(jobs[MORE_THAN_CORES - 1].output);
    Job killed = script(box, "kill -KILL $$");
    assert_int_equal(jobs_run(box->ctx, &killed, 1)->signal, SIGKILL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOX_TEST(quotes_hold_words_together),
        SANDBOX_TEST(only_executable_files_are_programs),
        SANDBOX_TEST(each_job_keeps_its_own_output),
        SANDBOX_TEST(a_failure_starts_no_more_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
