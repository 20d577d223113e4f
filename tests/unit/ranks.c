/* Compiling for ranks, and running them as threads. */
#include "ranks.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "ir_support.h"

#define FAIL_TEST(...) (print_error(__VA_ARGS__), print_error("\n"), assert_true(false))

enum { TIMEOUT_SECONDS = 120, MAX_INPUTS = 32 };

void expect_success(const PlaitError *error) {
    if (error) FAIL_TEST("%s", error->text);
}

void expect_failure(const PlaitError *error, PlaitStatus status, const char *words) {
    if (!error) {
        FAIL_TEST("no error, but one with \"%s\" was expected", words);
        return;
    }
    if (error->status != status || !strstr(error->message, words))
        FAIL_TEST("status %d: %s", (int)error->status, error->text);
    plait_error_free(error);
}

static PlaitModule *compile_text(const char *text, Recipe recipe, const char *until) {
    PlaitSource *source = NULL;
    PlaitOptions *options = NULL;
    PlaitModule *module = NULL;
    expect_success(plait_source_from_text("test.plait", text, strlen(text), &source));
    expect_success(plait_options_new(&options));
    plait_set_entry(options, "f");
    plait_set_target(options, recipe.target);
    plait_set_ranks(options, recipe.ranks);
    plait_set_gradients(options, recipe.gradients);
    plait_set_split(options, !recipe.no_split);
    plait_set_pipeline(options, !recipe.no_pipeline);
    plait_set_verify(options, true);
    if (recipe.pinned_rows) plait_define(options, "B", recipe.pinned_rows);
    expect_success(until ? plait_apply_until(source, options, until, &module)
                         : plait_compile(source, options, &module));
    plait_options_free(options);
    plait_source_free(source);
    return module;
}

PlaitModule *compile_recipe(const char *text, Recipe recipe) {
    if (strcmp(recipe.target, "plan") != 0) return compile_text(text, recipe, NULL);
    recipe.target = "cpu";
    PlaitModule *planned = compile_text(text, recipe, "split-files");
    expect_success(plait_module_text(planned, PLAIT_TEXT_IR, &text));
    PlaitModule *module = compile_text(text, (Recipe){.target = "interp", .ranks = recipe.ranks}, NULL);
    plait_module_free(planned);
    return module;
}

Team team_new(int ranks) {
    Team team = {.ranks = ranks, .threads = 1};
    expect_success(plait_comm_init_all(ranks, TIMEOUT_SECONDS, team.comms));
    return team;
}

static void forget_results(Team *team) {
    for (int rank = 0; rank < team->ranks; rank++) {
        plait_arrays_free(team->outputs[rank]);
        plait_error_free(team->errors[rank]);
        team->outputs[rank] = NULL;
        team->errors[rank] = NULL;
    }
}

void team_free(Team *team) {
    for (int rank = 0; rank < team->ranks; rank++) plait_comm_free(team->comms[rank]);
    forget_results(team);
}

void team_set_rows(Team *team, int64_t rows) {
    for (int rank = 0; rank < team->ranks; rank++) team->rows[rank] = rows;
}

typedef struct {
    Team *team;
    PlaitModule *module;
    int rank;
    PlaitArrays *inputs;
    void *data[MAX_INPUTS];
    int count;
    pthread_t thread;
} Member;

static void add_input(Member *member, int number) {
    const PlaitArgument *argument = plait_argument(member->module, number);
    const int64_t rows = member->team->rows[member->rank], sizes[] = {rows, rows, rows, rows};
    int64_t shape[MAX_RANK];
    expect_success(plait_argument_shape(member->module, number, sizes, shape));
    PlaitTensor tensor = {NULL, shape, argument->rank, argument->type};
    const int64_t elements = plait_tensor_elements(&tensor);
    tensor.data = member->data[member->count++] = calloc((size_t)elements + 1, sizeof(double));
    const int rank = argument->replicated ? 0 : member->rank;
    uint64_t seed = hash_mix(hash_bytes(argument->name, strlen(argument->name)), (uint64_t)rank);
    for (int64_t at = 0; at < elements; at++)
        scalar_store(tensor.data, at, (DType)tensor.type,
                     dtype_is_float((DType)tensor.type) ? (Scalar){.real = ir_random(&seed, 257) / 128.0 - 1}
                                                        : (Scalar){.integer = 1000 * rank});
    expect_success(plait_arrays_add(member->inputs, argument->name, &tensor));
}

static void *run_member(void *data) {
    const Member *member = data;
    Team *team = member->team;
    team->errors[member->rank] = plait_run_on(member->module, team->comms[member->rank], member->inputs, 0,
                                              team->threads, &team->outputs[member->rank]);
    return NULL;
}

void team_run(Team *team, PlaitModule *module) {
    forget_results(team);
    Member members[MAX_TEST_RANKS];
    for (int rank = 0; rank < team->ranks; rank++) {
        members[rank] = (Member){.team = team, .module = module, .rank = rank};
        expect_success(plait_arrays_new(&members[rank].inputs));
        for (int number = 0; plait_argument(module, number); number++)
            if (plait_argument(module, number)->role == PLAIT_INPUT) add_input(&members[rank], number);
    }
    for (int rank = 0; rank < team->ranks; rank++)
        assert_int_equal(pthread_create(&members[rank].thread, NULL, run_member, &members[rank]), 0);
    for (int rank = 0; rank < team->ranks; rank++) {
        pthread_join(members[rank].thread, NULL);
        plait_arrays_free(members[rank].inputs);
        for (int at = 0; at < members[rank].count; at++) free(members[rank].data[at]);
    }
}

static void expect_close(const char *name, const PlaitTensor *found, const PlaitTensor *wanted,
                         double tolerance) {
    const int64_t elements = plait_tensor_elements(wanted);
    assert_int_equal(plait_tensor_elements(found), elements);
    double largest = 0;
    for (int64_t at = 0; at < elements; at++) largest = fmax(largest, fabs(plait_tensor_get(wanted, at)));
    for (int64_t at = 0; at < elements; at++)
        if (!(fabs(plait_tensor_get(found, at) - plait_tensor_get(wanted, at)) <= tolerance * largest))
            FAIL_TEST("element %lld of %s is %g, not %g", (long long)at, name, plait_tensor_get(found, at),
                      plait_tensor_get(wanted, at));
}

void expect_same_outputs(const Team *found, const Team *wanted, const PlaitModule *module, double tolerance) {
    for (int rank = 0; rank < found->ranks; rank++) {
        expect_success(wanted->errors[rank]);
        expect_success(found->errors[rank]);
    }
    for (int number = 0; plait_argument(module, number); number++) {
        const PlaitArgument *argument = plait_argument(module, number);
        for (int rank = 0; argument->role == PLAIT_OUTPUT && rank < found->ranks; rank++) {
            const PlaitTensor *own = plait_arrays_find(found->outputs[rank], argument->name);
            expect_close(argument->name, own, plait_arrays_find(wanted->outputs[rank], argument->name),
                         tolerance);
            if (argument->replicated)
                expect_close(argument->name, own, plait_arrays_find(found->outputs[0], argument->name), 0);
        }
    }
}
