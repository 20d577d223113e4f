/* Building and loading small hand-written modules. tests/test_cache.py tries the cache through the command.
 */
#include "sandbox.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "driver/native.h"

typedef struct {
    const char *header, *source, *flags;
    const char *name, *builder; /* NULL for part.c, and for the default */
    int answer, notes;
    bool from_cache;
    Diagnostic last_note;
} Trial;

static void load_and_call(Context *ctx, void *argument) {
    Trial *trial = argument;
    Module *module = module_new(ctx, "m");
    PUSH(ctx, module->files, (CodeFile){FILE_HEADER, "m.h", trial->header ? trial->header : ""});
    PUSH(ctx, module->files, (CodeFile){FILE_SOURCE, trial->name ? trial->name : "part.c", trial->source});
    PUSH(ctx, module->files,
         (CodeFile){FILE_SOURCE, "m.c", "int part(void); int answer(void) { return part(); }"});
    PUSH(ctx, module->files, (CodeFile){FILE_SAMPLE, "main.c", "#error samples are not built"});
    const NativeLibrary library = native_build(
        ctx, module, trial->flags, build_setup(ctx, (BuildChoices){.builder = trial->builder}, module));
    trial->answer = ((int (*)(void))native_symbol(ctx, library, "answer"))();
    trial->from_cache = library.from_cache;
    trial->notes = context_note_count(ctx);
    if (trial->notes) trial->last_note = *context_note(ctx, trial->notes - 1);
}

/* In a context of its own, so that the library is unloaded again. */
static void *attempt(void *trial) {
    Context *ctx = context_new();
    if (!context_try(ctx, load_and_call, trial)) print_error("%s\n", context_error(ctx)->message);
    context_free(ctx);
    return NULL;
}

static void use_own_cache(Sandbox *box) {
    setenv("PLAIT_CACHE_DIR", sandbox_path(box, "cache"), 1);
}

static void assert_answers(Trial trial, int answer, bool from_cache) {
    attempt(&trial);
    assert_int_equal(trial.answer, answer);
    assert_int_equal(trial.from_cache, from_cache);
    assert_int_equal(trial.notes, 0);
}

static void sources_headers_and_flags_are_in_the_key(Sandbox *box) {
    const char *sum = "#include \"m.h\"\nint part(void) { return A + B; }";
    const char *product = "#include \"m.h\"\nint part(void) { return A * B; }";
    use_own_cache(box);
    assert_answers((Trial){.header = "#define A 2", .source = sum, .flags = "-DB=3"}, 5, false);
    assert_answers((Trial){.header = "#define A 4", .source = sum, .flags = "-DB=3"}, 7, false);
    assert_answers((Trial){.header = "#define A 2", .source = sum, .flags = "-DB=7"}, 9, false);
    assert_answers((Trial){.header = "#define A 2", .source = product, .flags = "-DB=3"}, 6, false);
    assert_answers((Trial){.header = "#define A 2", .source = sum, .flags = "-DB=3"}, 5, true);
}

static void one_of_many_threads_builds(Sandbox *box) {
    enum { THREADS = 16 };
    pthread_t threads[THREADS];
    Trial *trials = NEW_ARRAY(box->ctx, Trial, THREADS);
    use_own_cache(box);
    for (int each = 0; each < THREADS; each++) {
        trials[each].source = "int part(void) { return 42; }";
        assert_int_equal(pthread_create(&threads[each], NULL, attempt, &trials[each]), 0);
    }
    int right = 0, built = 0;
    for (int each = 0; each < THREADS; each++) {
        pthread_join(threads[each], NULL);
        right += trials[each].answer == 42 && !trials[each].notes;
        built += !trials[each].from_cache;
    }
    assert_int_equal(right, THREADS);
    assert_int_equal(built, 1);
}

static void openmp_outlives_the_library(Sandbox *box) {
    const char *source = "int part(void) { int n = 0;\n"
                         "#pragma omp parallel num_threads(2) reduction(+ : n)\n"
                         "n++; return n; }";
    use_own_cache(box);
    for (int round = 0; round < 20; round++)
        assert_answers((Trial){.source = source, .flags = "-fopenmp"}, 2, round > 0);
}

static void warnings_become_notes(Sandbox *box) {
    Trial trial = {.source = "int part(void) { int idle; return 1; }", .flags = "-Wall"};
    use_own_cache(box);
    attempt(&trial);
    assert_int_equal(trial.answer, 1);
    assert_contains(trial.last_note.message, "warned:\npart.c:");
    assert_contains(trial.last_note.message, "idle");
}

static void bad_code_is_a_bug_and_bad_flags_are_the_machine(Sandbox *box) {
    use_own_cache(box);
    Trial broken = {.source = "int part(void) { return undeclared; }", .flags = "-fopenmp"};
    assert_step_fails(box, load_and_call, &broken, STATUS_BUG, "undeclared");
    Trial foreign = {.source = "int part(void) { return 1; }", .flags = "-mno-such-instructions"};
    assert_step_fails(box, load_and_call, &foreign, STATUS_MACHINE, "-mno-such-instructions");
}

static void a_host_that_ignores_its_children_is_served(Sandbox *box) {
    use_own_cache(box);
    signal(SIGCHLD, SIG_IGN);
    assert_answers((Trial){.source = "int part(void) { return 3; }"}, 3, false);
    assert_step_fails(box, load_and_call, &(Trial){.source = "nonsense"}, STATUS_BUG, "nonsense");
    signal(SIGCHLD, SIG_DFL);
}

static void cxx_is_compiled_and_linked_with_its_library(Sandbox *box) {
    const char *source = "#include <string>\nextern \"C\" int part() { return std::string(40, 120).size(); }";
    use_own_cache(box);
    assert_answers((Trial){.name = "part.cpp", .source = source, .flags = "-std=c11 -fopenmp"}, 40, false);
    if (program_find(box->ctx, "cmake"))
        assert_answers((Trial){.name = "part.cpp", .source = source, .builder = "cmake"}, 40, false);
}

static void bad_cxx_is_the_users_and_a_missing_compiler_the_machine(Sandbox *box) {
    use_own_cache(box);
    Trial broken = {.name = "part.cpp", .source = "int part() { return undeclared; } // Killed"};
    assert_step_fails(box, load_and_call, &broken, STATUS_INPUT, "undeclared");
    Trial loose = {.name = "part.cpp",
                   .source = "extern \"C\" { int lost(); int part() { return lost(); } }"};
    assert_step_fails(box, load_and_call, &loose, STATUS_INPUT, "lost");
    setenv("CXX", "absent-c++", 1);
    assert_step_fails(box, load_and_call, &broken, STATUS_MACHINE, "CXX is 'absent-c++'");
    assert_answers((Trial){.source = "int part(void) { return 3; }"}, 3, false);
    setenv("CXX", "false", 1);
    assert_step_fails(box, load_and_call, &broken, STATUS_MACHINE, "cannot build even an empty library");
    unsetenv("CXX");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOX_TEST(sources_headers_and_flags_are_in_the_key),
        SANDBOX_TEST(one_of_many_threads_builds),
        SANDBOX_TEST(openmp_outlives_the_library),
        SANDBOX_TEST(warnings_become_notes),
        SANDBOX_TEST(bad_code_is_a_bug_and_bad_flags_are_the_machine),
        SANDBOX_TEST(a_host_that_ignores_its_children_is_served),
        SANDBOX_TEST(cxx_is_compiled_and_linked_with_its_library),
        SANDBOX_TEST(bad_cxx_is_the_users_and_a_missing_compiler_the_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
