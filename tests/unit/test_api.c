/* The public API, as a program that embeds Plait uses it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <plait/plait.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { COLUMNS = 3, MAX_ROWS = 4096, MAX_ARGUMENTS = 16, WORKERS = 4 };

/* `top` must be whole before y can start, so the workspace grows with B. */
static const char scale[] = "fn scale(x: f32[B, C], w: f32[C]) -> (y: f32[B, C]) {\n"
                            "    scaled[b, c] = x[b, c] * w[c]\n"
                            "    top[c] = sum[b](scaled[b, c])\n"
                            "    y[b, c] = scaled[b, c] + top[c]\n"
                            "}\n";

static void succeeds(const PlaitError *error) {
    if (error) fail_msg("%s", error->text);
}

static void fails(const PlaitError *error, PlaitStatus status, const char *words) {
    if (!error) {
        fail_msg("no error, but one with \"%s\" was expected", words);
        return;
    }
    if (error->status != status || !strstr(error->message, words))
        fail_msg("status %d: %s", (int)error->status, error->text);
    plait_error_free(error);
}

static PlaitOptions *options_for(const char *target) {
    PlaitOptions *options = NULL;
    succeeds(plait_options_new(&options));
    plait_set_target(options, target);
    return options;
}

/* Frees the options and the source, which a module must be able to do without. */
static const PlaitError *try_compile(const char *text, PlaitOptions *options, PlaitModule **module) {
    PlaitSource *source = NULL;
    succeeds(plait_source_from_text("test.plait", text, strlen(text), &source));
    const PlaitError *error = plait_compile(source, options, module);
    plait_source_free(source);
    plait_options_free(options);
    return error;
}

static PlaitModule *compile_scale(const char *target, bool gradients) {
    PlaitOptions *options = options_for(target);
    plait_define(options, "C", "3");
    plait_set_gradients(options, gradients);
    PlaitModule *module = NULL;
    succeeds(try_compile(scale, options, &module));
    return module;
}

typedef struct {
    int64_t shape[2];
    float x[MAX_ROWS * COLUMNS], w[COLUMNS], y[MAX_ROWS * COLUMNS];
    PlaitTensor tensors[3];
} Batch;

static void batch_fill(Batch *batch, int rows, float value) {
    batch->shape[0] = rows;
    batch->shape[1] = COLUMNS;
    for (int at = 0; at < rows * COLUMNS; at++) batch->x[at] = value, batch->y[at] = -1;
    for (int column = 0; column < COLUMNS; column++) batch->w[column] = (float)column + 1;
    batch->tensors[0] = (PlaitTensor){batch->x, batch->shape, 2, PLAIT_F32};
    batch->tensors[1] = (PlaitTensor){batch->w, batch->shape + 1, 1, PLAIT_F32};
    batch->tensors[2] = (PlaitTensor){batch->y, batch->shape, 2, PLAIT_F32};
}

static bool batch_is_right(const Batch *batch) {
    for (int at = 0; at < batch->shape[0] * COLUMNS; at++)
        if (batch->y[at] != batch->x[at] * batch->w[at % COLUMNS] * (float)(batch->shape[0] + 1))
            return false;
    return true;
}

static void one_module_serves_every_batch_size_and_thread_count(void **state) {
    static Batch batch;
    static const int rows[] = {2, 0, MAX_ROWS, 1, 37, 37};
    PlaitModule *module = compile_scale(*state, false);
    assert_int_equal(plait_info(module)->size_count, 1);
    assert_string_equal(plait_info(module)->size_names[0], "B");
    for (int at = 0; at < 6; at++) {
        batch_fill(&batch, rows[at], 2);
        if (!rows[at]) batch.tensors[0].data = batch.tensors[2].data = NULL;
        succeeds(plait_call(module, PLAIT_FORWARD, batch.tensors, 3, at < 4 ? 2 : at - 3));
        assert_true(batch_is_right(&batch));
    }
    plait_module_free(module);
}

static void a_call_checks_its_tensors_before_it_runs(void **state) {
    static Batch batch;
    PlaitModule *module = compile_scale(*state, false);
    const int64_t wide[] = {4, 4}, short_by_one[] = {3, COLUMNS}, negative[] = {-4, COLUMNS};
    const struct {
        int number;
        PlaitTensor tensor;
        PlaitStatus status;
        const char *words;
    } cases[] = {
        {0, {batch.x, batch.shape, 2, PLAIT_I32}, PLAIT_BAD_INPUT, "'x' has type i32, but f32 is wanted"},
        {0, {batch.x, batch.shape, 2, (PlaitType)99}, PLAIT_BAD_USAGE, "unknown type 99"},
        {0, {batch.x, batch.shape, 1, PLAIT_F32}, PLAIT_BAD_INPUT, "f32[B, C] has 2 axes"},
        {0, {batch.x, batch.shape, -1, PLAIT_F32}, PLAIT_BAD_USAGE, "rank -1"},
        {0, {batch.x, NULL, 2, PLAIT_F32}, PLAIT_BAD_USAGE, "shape of 'x' is NULL"},
        {0, {batch.x, negative, 2, PLAIT_F32}, PLAIT_BAD_USAGE, "negative extent"},
        {0, {batch.x, wide, 2, PLAIT_F32}, PLAIT_BAD_INPUT, "wants [4, 3], as C = 3"},
        {2, {batch.y, short_by_one, 2, PLAIT_F32}, PLAIT_BAD_INPUT, "B = 4 from 'x'"},
        {0, {NULL, batch.shape, 2, PLAIT_F32}, PLAIT_BAD_USAGE, "data of 'x' is NULL"},
        {0, {(char *)batch.x + 2, batch.shape, 2, PLAIT_F32}, PLAIT_BAD_USAGE, "not aligned"},
        {0, {batch.y, batch.shape, 2, PLAIT_F32}, PLAIT_BAD_USAGE, "'y' overlaps 'x'"},
        {1, {batch.y + 11, batch.shape + 1, 1, PLAIT_F32}, PLAIT_BAD_USAGE, "'y' overlaps 'w'"},
    };
    for (size_t at = 0; at < sizeof cases / sizeof cases[0]; at++) {
        batch_fill(&batch, 4, 1);
        batch.tensors[cases[at].number] = cases[at].tensor;
        fails(plait_call(module, PLAIT_FORWARD, batch.tensors, 3, 1), cases[at].status, cases[at].words);
        assert_true(batch.y[0] == -1);
    }
    batch_fill(&batch, 4, 1);
    fails(plait_call(module, PLAIT_FORWARD, batch.tensors, 2, 1), PLAIT_BAD_USAGE, "has 3 arguments");
    fails(plait_call(module, PLAIT_BACKWARD, batch.tensors, 3, 1), PLAIT_BAD_USAGE, "without gradients");
    fails(plait_call(module, PLAIT_FORWARD, batch.tensors, 3, -1), PLAIT_BAD_USAGE, "threads");
    batch.shape[0] = INT64_MAX / 2;
    fails(plait_call(module, PLAIT_FORWARD, batch.tensors, 3, 1), PLAIT_UNAVAILABLE, "too large");

    batch.shape[0] = 4; /* inputs may share memory, and an output may start where an input ends */
    batch.tensors[1].data = batch.x;
    batch.tensors[2].data = batch.x + 4 * COLUMNS;
    succeeds(plait_call(module, PLAIT_FORWARD, batch.tensors, 3, 1));
    assert_true(batch.x[4 * COLUMNS] == 5);
    plait_module_free(module);
}

static void backward_is_a_call_of_its_own(void **state) {
    static float memory[MAX_ARGUMENTS][2 * COLUMNS];
    PlaitModule *module = compile_scale(*state, true);
    const int count = plait_info(module)->argument_count;
    assert_in_range(count, 6, MAX_ARGUMENTS);
    int64_t shapes[MAX_ARGUMENTS][2] = {{2, COLUMNS}, {COLUMNS}}, rows = 0;
    PlaitTensor tensors[MAX_ARGUMENTS] = {{NULL, shapes[0], 2, PLAIT_F32}, {NULL, shapes[1], 1, PLAIT_F32}};
    succeeds(plait_infer_sizes(module, tensors, count, &rows));
    assert_int_equal(rows, 2);
    const float *d_w = memory[0];
    for (int function = PLAIT_FORWARD; function <= PLAIT_BACKWARD; function++) {
        for (int number = 0; number < count; number++) {
            const PlaitArgument *argument = plait_argument(module, number);
            succeeds(plait_argument_shape(module, number, &rows, shapes[number]));
            const bool touched = (argument->read_by | argument->written_by) & 1u << function;
            tensors[number] =
                (PlaitTensor){touched ? memory[number] : NULL, shapes[number], argument->rank, PLAIT_F32};
            for (int at = 0; argument->role == PLAIT_INPUT && at < 2 * COLUMNS; at++)
                memory[number][at] = (float)at;
            if (!strcmp(argument->name, "d_w")) d_w = memory[number];
        }
        succeeds(plait_call(module, function, tensors, count, 1));
    }
    for (int c = 0; c < COLUMNS; c++) /* x and d_y both have the column (c, c + 3) */
        assert_true(d_w[c] == (float)(c * c + (c + 3) * (c + 3) + (2 * c + 3) * (2 * c + 3)));
    plait_module_free(module);
}

typedef struct {
    PlaitModule *module;
    int number, right;
    Batch batch;
} Worker;

static void *work(void *data) {
    Worker *worker = data;
    for (int round = 0; round < 50; round++) {
        batch_fill(&worker->batch, 1 + (round * 37 + worker->number * 11) % 200, (float)worker->number);
        const PlaitError *error = plait_call(worker->module, PLAIT_FORWARD, worker->batch.tensors, 3, 1);
        worker->right += !error && batch_is_right(&worker->batch);
        plait_error_free(error);
    }
    return NULL;
}

static void threads_share_a_module(void **state) {
    static Worker workers[WORKERS];
    pthread_t threads[WORKERS];
    PlaitModule *module = compile_scale(*state, false);
    for (int at = 0; at < WORKERS; at++) {
        workers[at] = (Worker){.module = module, .number = at + 1};
        assert_int_equal(pthread_create(&threads[at], NULL, work, &workers[at]), 0);
    }
    for (int at = 0; at < WORKERS; at++) pthread_join(threads[at], NULL);
    for (int at = 0; at < WORKERS; at++) assert_int_equal(workers[at].right, 50);
    plait_module_free(module);
}

static void a_failed_check_names_its_place_and_spoils_nothing(void **state) {
    PlaitModule *module = NULL;
    succeeds(try_compile("fn pick(table: f32[4], at: i32[B]) -> (y: f32[B]) {\n    y[b] = table[at[b]]\n}\n",
                         options_for(*state), &module));
    float table[] = {10, 11, 12, 13}, y[2];
    int32_t at[] = {1, 77};
    const int64_t four = 4, two = 2;
    const PlaitTensor tensors[] = {
        {table, &four, 1, PLAIT_F32}, {at, &two, 1, PLAIT_I32}, {y, &two, 1, PLAIT_F32}};
    const PlaitError *error = plait_call(module, PLAIT_FORWARD, tensors, 3, 1);
    assert_true(error && error->line == 2 && strstr(error->text, "y[b] = table[at[b]]"));
    fails(error, PLAIT_BAD_INPUT, "77");
    at[1] = 3;
    succeeds(plait_call(module, PLAIT_FORWARD, tensors, 3, 1));
    assert_true(y[0] == 11 && y[1] == 13);
    plait_module_free(module);
}

static void errors_outlive_their_source(void **state) {
    (void)state;
    PlaitModule *module = NULL;
    const PlaitError *error = try_compile("fn f(x: f32[B]) -> (y: f32[B]) {\n    y[b] = nope[b]\n}\n",
                                          options_for("interp"), &module);
    assert_null(module);
    assert_true(error && !strcmp(error->path, "test.plait") && error->line == 2 && error->column == 12);
    assert_true(error && strstr(error->text, "test.plait:2:12: error: ") == error->text);
    fails(error, PLAIT_BAD_INPUT, "nope");
}

static void a_signature_gives_shapes_without_its_body(void **state) {
    (void)state;
    static const char text[] = "fn f(x: i8[B, 2 * C]) -> (y: f32[B + C]) { y = nope }";
    PlaitSource *source = NULL;
    PlaitModule *module = NULL;
    succeeds(plait_source_from_text(NULL, text, strlen(text), &source));
    succeeds(plait_declare(source, NULL, &module));
    plait_source_free(source);
    assert_string_equal(plait_argument(module, 1)->name, "y");
    const PlaitTensor tensors[2] = {{NULL, (int64_t[]){5, 6}, 2, PLAIT_I8}};
    int64_t sizes[2], shape[1];
    succeeds(plait_infer_sizes(module, tensors, 2, sizes));
    succeeds(plait_argument_shape(module, 1, sizes, shape));
    assert_int_equal(shape[0], 8);
    fails(plait_call(module, PLAIT_FORWARD, tensors, 2, 0), PLAIT_BAD_USAGE, "plait_compile()");
    plait_module_free(module);
}

static void misuse_is_an_error(void **state) {
    (void)state;
    PlaitModule *module = NULL;
    PlaitSource *source = NULL;
    fails(plait_compile(NULL, NULL, &module), PLAIT_BAD_USAGE, "NULL for 'source'");
    fails(plait_call(NULL, PLAIT_FORWARD, NULL, 0, 0), PLAIT_BAD_USAGE, "NULL for 'module'");
    fails(try_compile(scale, options_for("abacus"), &module), PLAIT_BAD_USAGE, "no target 'abacus'");
    PlaitOptions *options = options_for("interp");
    plait_define(options, "C", NULL);
    fails(try_compile(scale, options, &module), PLAIT_BAD_USAGE, "plait_define()");

    succeeds(plait_source_from_text(NULL, scale, strlen(scale), &source));
    succeeds(plait_apply_passes(source, NULL, NULL, 0, &module));
    fails(plait_call(module, PLAIT_FORWARD, NULL, 0, 0), PLAIT_BAD_USAGE, "plait_compile()");
    assert_null(plait_argument(module, -1));
    assert_null(plait_argument(module, 3));
    plait_module_free(module);
    plait_source_free(source);
}

static void collect_note(void *notes, PlaitMessageKind kind, const char *text) {
    if (kind == PLAIT_NOTE) snprintf((char *)notes + strlen(notes), 128, "%s", text);
}

static void inputs_are_borrowed_or_converted(void **state) {
    (void)state;
    float x[] = {1, 2, 3, 4, 5, 6};
    double w[] = {1, 10, 100};
    const int64_t shape[] = {2, COLUMNS};
    PlaitArrays *inputs = NULL, *arguments = NULL, *outputs = NULL;
    succeeds(plait_arrays_new(&inputs));
    succeeds(plait_arrays_add(inputs, "w", &(PlaitTensor){w, shape + 1, 1, PLAIT_F64}));
    succeeds(plait_arrays_add(inputs, "x", &(PlaitTensor){x, shape, 2, PLAIT_F32}));
    fails(plait_arrays_add(inputs, "x", &(PlaitTensor){x, shape, 2, PLAIT_F32}), PLAIT_BAD_USAGE, "already");

    char notes[1024] = "";
    PlaitOptions *options = options_for("interp");
    plait_set_inputs(options, inputs);
    plait_set_listener(options, collect_note, notes);
    PlaitModule *module = NULL;
    succeeds(try_compile(scale, options, &module));
    assert_string_equal(plait_argument(module, 0)->declaration, "f32[B, 3]");

    succeeds(plait_prepare(module, inputs, 0, &arguments));
    assert_string_equal(notes, "note: 'w' is converted from f64 to f32\n");
    assert_ptr_equal(plait_arrays_find(arguments, "x")->data, x);
    assert_int_equal((uintptr_t)plait_arrays_find(arguments, "y")->data % 64, 0);
    succeeds(plait_run(module, inputs, 0, 0, &outputs));
    assert_int_equal(plait_arrays_count(outputs), 1);
    assert_true(plait_tensor_get(plait_arrays_find(outputs, "y"), 5) == 600 + 900);
    plait_arrays_free(outputs);
    fails(plait_run(module, NULL, 0, 0, &outputs), PLAIT_BAD_USAGE, "the size 'B'");
    plait_arrays_free(arguments);
    plait_arrays_free(inputs);
    plait_module_free(module);
}

static void inout_is_one_argument_that_a_failed_call_leaves_alone(void **state) {
    static const char text[] = "fn f(p: inout f32[N], g: f32[N], at: i32[N]) -> (y: f32[N]) {\n"
                               "    p = exp(p - p) + p\n"
                               "    y[i] = g[at[i]] * p[i]\n"
                               "}\n";
    PlaitModule *module = NULL;
    succeeds(try_compile(text, options_for(*state), &module));
    const PlaitArgument *argument = plait_argument(module, 0);
    assert_true(argument->role == PLAIT_INOUT && argument->read_by == 1 && argument->written_by == 1);
    float p[] = {1, 2, 3}, g[] = {10, 20}, y[2];
    int32_t at[] = {1, 0};
    const int64_t shape[] = {2};
    PlaitTensor tensors[] = {{p, shape, 1, PLAIT_F32},
                             {g, shape, 1, PLAIT_F32},
                             {at, shape, 1, PLAIT_I32},
                             {y, shape, 1, PLAIT_F32}};
    succeeds(plait_call(module, PLAIT_FORWARD, tensors, 4, 1));
    assert_true(p[0] == 2 && p[1] == 3 && y[0] == 40 && y[1] == 30);

    PlaitArrays *inputs = NULL, *outputs = NULL;
    succeeds(plait_arrays_new(&inputs));
    for (int number = 0; number < 3; number++)
        succeeds(plait_arrays_add(inputs, plait_argument(module, number)->name, &tensors[number]));
    succeeds(plait_run(module, inputs, 0, 1, &outputs));
    assert_true(plait_tensor_get(plait_arrays_find(outputs, "p"), 1) == 4);

    at[1] = 2;
    fails(plait_call(module, PLAIT_FORWARD, tensors, 4, 1), PLAIT_BAD_INPUT, "out of range");
    tensors[1].data = p + 1;
    fails(plait_call(module, PLAIT_FORWARD, tensors, 4, 1), PLAIT_BAD_USAGE,
          "inout parameter 'p' overlaps 'g'");
    assert_true(p[0] == 2 && p[1] == 3);
    plait_arrays_free(outputs);
    plait_arrays_free(inputs);
    plait_module_free(module);
}

#define ON(target, test) \
    { #test " on " target, test, NULL, NULL, target }
#define ON_EACH_TARGET(test) ON("interp", test), ON("c", test), ON("cpu", test)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_EACH_TARGET(one_module_serves_every_batch_size_and_thread_count),
        ON_EACH_TARGET(a_call_checks_its_tensors_before_it_runs),
        ON_EACH_TARGET(backward_is_a_call_of_its_own),
        ON_EACH_TARGET(threads_share_a_module),
        ON_EACH_TARGET(a_failed_check_names_its_place_and_spoils_nothing),
        ON_EACH_TARGET(inout_is_one_argument_that_a_failed_call_leaves_alone),
        cmocka_unit_test(errors_outlive_their_source),
        cmocka_unit_test(a_signature_gives_shapes_without_its_body),
        cmocka_unit_test(misuse_is_an_error),
        cmocka_unit_test(inputs_are_borrowed_or_converted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
