/* The public API on a module with an interface, which is what an SDFG gives. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <plait/plait.h>
#include <string.h>

/* The scalar is written, which its caller must not see. */
static const char text[] = "plait-ir 1\nmodule f\nsizes L, M, N\n\nplan forward {\n"
                           "    inout a: f64[]\n"
                           "    input x: f64[L * N]\n"
                           "    output __return: f64[M * N]\n"
                           "    a[] = a[] + f64(L)\n"
                           "    map (i < M, j < N) { __return[i + M * j] = a[] * x[i + L * j] }\n"
                           "}\n\ninterface {\n"
                           "    symbol L: i32\n"
                           "    symbol M: i32\n"
                           "    symbol N: i32\n"
                           "    array __return: f64[M, N] strides [1, M]\n"
                           "    scalar a: f64 position 2\n"
                           "    array x: f64[M, N] strides [1, L] position 1\n"
                           "}\n";

enum { L, M, N, RESULT, A, X, COUNT };
static const int64_t shape[] = {2, 3};

static void succeeds(const PlaitError *error) {
    if (error) fail_msg("%s", error->text);
}

static void fails(const PlaitError *error, const char *words) {
    const bool has_words = error && strstr(error->message, words);
    if (!has_words) fail_msg("wanted \"%s\", got: %s", words, error ? error->text : "no error");
    plait_error_free(error);
}

static int compile(void **module) {
    PlaitSource *source = NULL;
    PlaitOptions *options = NULL;
    succeeds(plait_source_from_text(NULL, text, strlen(text), &source));
    succeeds(plait_options_new(&options));
    plait_set_target(options, "interp");
    succeeds(plait_compile(source, options, (PlaitModule **)module));
    plait_options_free(options);
    plait_source_free(source);
    return 0;
}

static int release(void **module) {
    plait_module_free(*module);
    return 0;
}

static void arguments_are_those_of_the_interface(void **module) {
    assert_true(plait_info(*module)->is_sdfg);
    assert_int_equal(plait_info(*module)->argument_count, COUNT);
    const PlaitArgument *x = plait_argument(*module, X), *a = plait_argument(*module, A);
    assert_string_equal(x->declaration, "f64[M, N]");
    assert_true(x->passing == PLAIT_AS_ARRAY && x->position == 1 && x->has_strides && !x->is_optional);
    assert_true(a->passing == PLAIT_AS_SCALAR && a->role == PLAIT_INPUT && !a->is_optional);
    assert_true(plait_argument(*module, L)->passing == PLAIT_AS_SYMBOL &&
                plait_argument(*module, L)->is_optional);
}

static void a_plain_call_takes_c_order(void **module) {
    double x[] = {1, 2, 3, 4, 5, 6}, result[6] = {0}, a = 8;
    PlaitTensor tensors[COUNT] = {[RESULT] = {result, shape, 2, PLAIT_F64}, [X] = {x, shape, 2, PLAIT_F64}};
    fails(plait_call(*module, PLAIT_FORWARD, tensors, COUNT, 1), "the scalar 'a' is missing");
    tensors[A] = (PlaitTensor){&a, .type = PLAIT_F64};
    succeeds(plait_call(*module, PLAIT_FORWARD, tensors, COUNT, 1));
    assert_memory_equal(result, ((double[]){10, 20, 30, 40, 50, 60}), sizeof result);
    assert_true(a == 8);
}

static void strides_give_symbols_and_need_no_copy(void **module) {
    double x[] = {1, 4, -1, 2, 5, -1, 3, 6}, result[6] = {0};
    int8_t a = 7;
    const PlaitTensor tensors[COUNT] = {[RESULT] = {result, shape, 2, PLAIT_F64},
                                        [A] = {&a, .type = PLAIT_I8},
                                        [X] = {x, shape, 2, PLAIT_F64}};
    int64_t sizes[3], own[2];
    const int64_t *strides[COUNT] = {[RESULT] = own, [X] = (const int64_t[]){1, 3}};
    succeeds(plait_infer_sizes_strided(*module, tensors, strides, COUNT, sizes));
    assert_memory_equal(sizes, ((int64_t[]){3, 2, 3}), sizeof sizes);
    succeeds(plait_argument_strides(*module, RESULT, sizes, own));
    succeeds(plait_call_strided(*module, tensors, strides, COUNT, 1));
    assert_memory_equal(result, ((double[]){10, 40, 20, 50, 30, 60}), sizeof result);

    strides[X] = (const int64_t[]){INT64_MAX, INT64_MIN};
    fails(plait_call_strided(*module, tensors, strides, COUNT, 1), "too large for any memory");
}

static void a_run_gives_arrays_of_its_own(void **module) {
    double x[] = {1, 2, 3, 4, 5, 6}, a = 0;
    PlaitArrays *inputs = NULL, *outputs = NULL;
    succeeds(plait_arrays_new(&inputs));
    succeeds(plait_arrays_add(inputs, "x", &(PlaitTensor){x, shape, 2, PLAIT_F64}));
    succeeds(plait_arrays_add(inputs, "a", &(PlaitTensor){&a, .type = PLAIT_F64}));
    succeeds(plait_run(*module, inputs, 0, 1, &outputs));
    plait_arrays_free(inputs);
    x[5] = 0;
    assert_int_equal(plait_arrays_count(outputs), 2);
    assert_true(plait_tensor_get(plait_arrays_find(outputs, "x"), 5) == 6);
    assert_true(plait_tensor_get(plait_arrays_find(outputs, "__return"), 5) == 12);
    plait_arrays_free(outputs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_are_those_of_the_interface),
        cmocka_unit_test(a_plain_call_takes_c_order),
        cmocka_unit_test(strides_give_symbols_and_need_no_copy),
        cmocka_unit_test(a_run_gives_arrays_of_its_own),
    };
    return cmocka_run_group_tests(tests, compile, release);
}
