/* Functions with collectives, compiled for every target and run with threads for ranks. The oracle is the
 * interpreter on the graph, with nothing split. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir_support.h"
#include "ranks.h"

#define RING \
    "collective ring: allreduce(chunks = ranks, inplace = true) {\n" \
    "    for i in 0..ranks {\n" \
    "        c = chunk((i + 1) % ranks, input, i)\n" \
    "        for step in 2..ranks + 1 { c = chunk((i + step) % ranks, input, i).reduce(c) }\n" \
    "        for step in 1..ranks { c = c.copy((i + step) % ranks, input, i) }\n" \
    "    }\n" \
    "}\n"

/* The rows are long, so that a few of them make several tiles. */
static const char combine[] =
    RING "fn f(partial: f32[B, 17000], skip: replicated f32[B, 17000], weight: replicated f32[17000])\n"
         "    -> (y: replicated f32[B, 17000]) {\n"
         "    x = all_reduce(partial, ring) + skip\n"
         "    r[b] = rsqrt(mean[c](x[b, c] * x[b, c]) + 1e-5)\n"
         "    y[b, c] = weight[c] * x[b, c] * r[b]\n"
         "}\n";

static const char two_results[] = "fn f(partial: f32[B, 17000], skip: replicated f32[B, 17000])\n"
                                  "    -> (x: replicated f32[B, 17000], y: replicated f32[B, 17000]) {\n"
                                  "    x = all_reduce(partial) + skip\n"
                                  "    m = x\n"
                                  "    repeat 2 {\n"
                                  "        top[b] = sum[c](m[b, c] * m[b, c])\n"
                                  "        m[b, c] = tanh(m[b, c] * rsqrt(top[b]) * 100)\n"
                                  "    }\n"
                                  "    y = m\n"
                                  "}\n";

static const char sequence_parallel[] =
    "fn f(partial: f32[B, 17000], weight: f32[17000]) -> (y: replicated f32[B, 17000]) {\n"
    "    mine = reduce_scatter(partial)\n"
    "    top[b] = max[c](mine[b, c])\n"
    "    scaled[b, c] = weight[c] * (mine[b, c] - top[b])\n"
    "    y = all_gather(scaled)\n"
    "}\n";

static const char producer[] = "fn f(x: f32[B, 3], w: f32[17000, 3]) -> (y: replicated f32[B, 17000]) {\n"
                               "    y = all_reduce(sum_of(x, w), max)\n"
                               "}\n"
                               "fn sum_of(x: f32[B, K], w: f32[C, K]) -> (y: f32[B, C]) {\n"
                               "    y[b, c] = sum[k](x[b, k] * w[c, k])\n"
                               "}\n";

/* The product does not need the first transfer, and the second is in a loop. */
static const char overlapped[] =
    "fn f(g: f32[5000], x: f32[B, 40], w: f32[40, 40]) -> (y: f32[B, 40], z: f32[5000], t: f32[B, 40]) {\n"
    "    total = all_reduce(g * 2)\n"
    "    y[b, h] = sum[c](x[b, c] * w[h, c])\n"
    "    m = total + g\n"
    "    repeat 3 { m = g + all_reduce(m, mean) }\n"
    "    z = m\n"
    "    t = all_to_all(y + 1)\n"
    "}\n";

static const char *const targets[] = {"plan", "c", "cpu"};

/* Each module runs every size, first with its transfers at once and then with a thread for them. */
static void agrees_with_the_graph(const char *text, Recipe recipe, const int64_t *rows, int count) {
    Recipe plain = recipe;
    plain.target = "interp", plain.no_split = true;
    PlaitModule *oracle = compile_recipe(text, plain), *modules[COUNT_OF(targets)];
    for (int at = 0; at < COUNT_OF(targets); at++) {
        recipe.target = targets[at];
        modules[at] = compile_recipe(text, recipe);
    }
    Team wanted = team_new(recipe.ranks), found[2];
    for (int threaded = 0; threaded < 2; threaded++) {
        setenv("PLAIT_COMM_THREAD", threaded ? "1" : "0", 1);
        found[threaded] = team_new(recipe.ranks);
    }
    for (int size = 0; size < count; size++) {
        team_set_rows(&wanted, rows[size]);
        team_run(&wanted, oracle);
        for (int threaded = 0; threaded < 2; threaded++) {
            team_set_rows(&found[threaded], rows[size]);
            found[threaded].threads = 1 + threaded;
            for (int at = threaded; at < COUNT_OF(targets); at++) {
                team_run(&found[threaded], modules[at]);
                expect_same_outputs(&found[threaded], &wanted, modules[at], 1e-4);
            }
        }
    }
    plait_module_free(oracle);
    for (int at = 0; at < COUNT_OF(targets); at++) plait_module_free(modules[at]);
    team_free(&wanted), team_free(&found[0]), team_free(&found[1]);
}

#define AGREES(text, recipe, ...) \
    agrees_with_the_graph(text, recipe, (const int64_t[]){__VA_ARGS__}, \
                          COUNT_OF(((const int64_t[]){__VA_ARGS__})))

static void a_split_all_reduce_takes_any_number_of_rows(void **state) {
    (void)state;
    AGREES(combine, (Recipe){.ranks = 1}, 5);
    AGREES(combine, (Recipe){.ranks = 2}, 0, 1, 2, 8, 19);
    AGREES(combine, (Recipe){.ranks = 3}, 2, 17);
    AGREES(combine, ((Recipe){.ranks = 2, .pinned_rows = "18"}), 0);
    AGREES(combine, ((Recipe){.ranks = 3, .pinned_rows = "17"}), 0);
    AGREES(combine, ((Recipe){.ranks = 3, .no_pipeline = true}), 1, 6, 8);
    AGREES(combine, ((Recipe){.ranks = 2, .no_split = true}), 0, 4, 9);
}

static void pipelines_of_every_form_give_the_same(void **state) {
    (void)state;
    AGREES(combine, ((Recipe){.ranks = 2, .gradients = true}), 1, 11);
    AGREES(two_results, (Recipe){.ranks = 2}, 11);
    AGREES(sequence_parallel, (Recipe){.ranks = 2}, 0, 8, 18);
    AGREES(sequence_parallel, ((Recipe){.ranks = 2, .gradients = true}), 10);
    AGREES(producer, (Recipe){.ranks = 2}, 0, 4, 9);
}

static void transfers_that_overlap_kernels_give_the_same(void **state) {
    (void)state;
    AGREES(overlapped, (Recipe){.ranks = 3}, 0, 99);
    AGREES(overlapped, ((Recipe){.ranks = 2, .gradients = true}), 50);
}

static void ranks_that_disagree_on_a_size_get_an_error(void **state) {
    (void)state;
    static const int64_t pairs[][2] = {{16, 17}, {16, 24}, {0, 1}, {0, 8}};
    const char *const texts[] = {combine, producer};
    for (int text = 0; text < COUNT_OF(texts); text++) {
        PlaitModule *module = compile_recipe(texts[text], (Recipe){.target = "c", .ranks = 2});
        for (int at = 0; at < COUNT_OF(pairs); at++) {
            Team team = team_new(2);
            memcpy(team.rows, pairs[at], sizeof pairs[at]);
            team_run(&team, module);
            for (int rank = 0; rank < 2; rank++)
                assert_true(team.errors[rank] && team.errors[rank]->status == PLAIT_BAD_USAGE);
            team_free(&team);
        }
        plait_module_free(module);
    }
}

static void a_check_that_fails_on_one_rank_ends_the_others(void **state) {
    (void)state;
    static const char text[] = "fn f(g: f32[9000], x: f32[B], at: i32[B]) -> (z: f32[9000], y: f32[B]) {\n"
                               "    z = g + all_reduce(g)\n"
                               "    picked[b] = x[at[b]]\n"
                               "    y = picked + all_reduce(picked)\n"
                               "}\n";
    static const char *const all[] = {"interp", "c", "cpu"};
    setenv("PLAIT_COMM_THREAD", "1", 1);
    for (int at = 0; at < COUNT_OF(all); at++) {
        PlaitModule *module = compile_recipe(text, (Recipe){.target = all[at], .ranks = 2});
        Team team = team_new(2);
        team_set_rows(&team, 5);
        team_run(&team, module);
        expect_failure(team.errors[0], PLAIT_RANK_FAILED, "1000");
        expect_failure(team.errors[1], PLAIT_BAD_INPUT, "1000");
        team.errors[0] = team.errors[1] = NULL;
        team_free(&team);
        plait_module_free(module);
    }
}

static void a_wrong_call_aborts_the_communicator(void **state) {
    (void)state;
    PlaitModule *module = compile_recipe(combine, (Recipe){.target = "interp", .ranks = 2});
    assert_true(plait_info(module)->communicates && plait_info(module)->ranks == 2);
    expect_failure(plait_call(module, PLAIT_FORWARD, NULL, 0, 1), PLAIT_BAD_USAGE, "needs a communicator");
    for (int ranks = 2; ranks <= 3; ranks++) {
        Team team = team_new(ranks);
        const char *cause = ranks == 2 ? "has 4 arguments" : "compiled for 2 ranks";
        expect_failure(plait_call_on(module, team.comms[1], PLAIT_FORWARD, NULL, 0, 1), PLAIT_BAD_USAGE,
                       cause);
        expect_failure(plait_comm_barrier(team.comms[0]), PLAIT_RANK_FAILED, cause);
        team_free(&team);
    }
    plait_module_free(module);
}

static void random_inputs_are_equal_only_where_replicated(void **state) {
    (void)state;
    PlaitModule *module =
        compile_recipe(combine, (Recipe){.target = "interp", .ranks = 2, .pinned_rows = "1"});
    Team team = team_new(2);
    PlaitArrays *arrays[2] = {NULL};
    for (int rank = 0; rank < 2; rank++)
        expect_success(plait_prepare_on(module, team.comms[rank], NULL, 7, &arrays[rank]));
    for (int number = 0; number < 3; number++) {
        assert_int_equal(plait_argument(module, number)->replicated, number > 0);
        const void *first = plait_arrays_tensors(arrays[0])[number].data,
                   *second = plait_arrays_tensors(arrays[1])[number].data;
        assert_int_equal(!memcmp(first, second, 17000 * sizeof(float)), number > 0);
    }
    plait_arrays_free(arrays[0]), plait_arrays_free(arrays[1]);
    team_free(&team);
    plait_module_free(module);
}

static void modules_and_communicators_outlive_each_other(void **state) {
    (void)state;
    PlaitModule *module = compile_recipe(combine, (Recipe){.target = "c", .ranks = 2});
    for (int round = 0; round < 3; round++) {
        Team team = team_new(2);
        team_set_rows(&team, 9);
        for (int use = 0; use < 2; use++) {
            team_run(&team, module);
            expect_same_outputs(&team, &team, module, 0);
            if (use) continue;
            plait_module_free(module);
            module = compile_recipe(combine, (Recipe){.target = "c", .ranks = 2});
        }
        team_free(&team);
    }
    plait_module_free(module);
}

static void an_algorithm_is_loaded_once_for_its_name(void **state) {
    (void)state;
    Team team = team_new(2);
    PlaitAlgorithm *first = NULL, *again = NULL;
    expect_success(plait_comm_load_algorithm(team.comms[0], "mine", RING, &first));
    expect_success(plait_comm_load_algorithm(team.comms[0], "mine", "not read", &again));
    assert_true(first && first == again);
    expect_failure(plait_comm_load_algorithm(team.comms[0], "other", "not read", &again), PLAIT_BAD_INPUT,
                   "expected");
    team_free(&team);
}

/* ---- The interpreter shows a missing wait ---- */

static Team run_plan(const char *between, const char *after) {
    char text[1024];
    snprintf(
        text, sizeof text,
        "plait-ir 1\nmodule f\nranks 2\nplan forward {\ninput x: f32[4]\noutput y: f32[4]\ntemp a: "
        "f32[4]\ntemp t: f32[4]\n"
        "copy a = x\nfill t = 0.0\nall_reduce t = sum a stream 1\nrecord 3 stream 1\n%s\ncopy y = t\n%s\n}\n",
        between, after);
    PlaitModule *module = compile_recipe(text, (Recipe){.target = "interp", .ranks = 2});
    Team team = team_new(2);
    team_run(&team, module);
    plait_module_free(module);
    return team;
}

static double first_result(const char *between, const char *after) {
    Team team = run_plan(between, after);
    expect_success(team.errors[0]);
    const double result = plait_tensor_get(plait_arrays_find(team.outputs[0], "y"), 0);
    team_free(&team);
    return result;
}

static void the_interpreter_shows_a_missing_wait(void **state) {
    (void)state;
    assert_true(fabs(first_result("wait 3", "")) <= 2);
    assert_true(isnan(first_result("", "wait 3")));
    assert_true(isnan(first_result("wait 2", "wait 3")));
    assert_true(first_result("fill a = 50.0\nwait 3", "") == 100);
    Team team = run_plan("", "");
    assert_true(team.errors[0] && strstr(team.errors[0]->message, "without a wait"));
    team_free(&team);
    team = run_plan("wait 3\nall_gather t = a to 1 from 0 count 2", "");
    assert_true(team.errors[0] && strstr(team.errors[0]->message, "does not fit 't'"));
    team_free(&team);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_split_all_reduce_takes_any_number_of_rows),
        cmocka_unit_test(pipelines_of_every_form_give_the_same),
        cmocka_unit_test(transfers_that_overlap_kernels_give_the_same),
        cmocka_unit_test(ranks_that_disagree_on_a_size_get_an_error),
        cmocka_unit_test(a_check_that_fails_on_one_rank_ends_the_others),
        cmocka_unit_test(a_wrong_call_aborts_the_communicator),
        cmocka_unit_test(random_inputs_are_equal_only_where_replicated),
        cmocka_unit_test(modules_and_communicators_outlive_each_other),
        cmocka_unit_test(an_algorithm_is_loaded_once_for_its_name),
        cmocka_unit_test(the_interpreter_shows_a_missing_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
