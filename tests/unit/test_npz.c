/* Array files: headers, round trips, and damage at every byte. tests/test_npz.py holds them against NumPy. */
#include "sandbox.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/npy.h"
#include "base/npz.h"

static const char *problem_with(Sandbox *box, const char *type, const char *shape) {
    const char *text = format(box->ctx, "{'descr': %s, 'fortran_order': False, 'shape': %s, }", type, shape);
    const char *problem = npy_parse(box->ctx, text, &(NpyHeader){0});
    return problem ? problem : "none";
}

static void headers_are_python_dictionaries(Sandbox *box) {
    NpyHeader header = {0};
    assert_null(
        npy_parse(box->ctx, "{\"shape\":(2L,3L),\"fortran_order\":True,\"descr\":\"|V2\"}\n", &header));
    assert_true(header.fortran_order && header.elements == 6 && header.array.type == TYPE_BF16);
    assert_string_equal(problem_with(box, "'bfloat16'", "()"), "none");
    assert_contains(problem_with(box, "'<f4'", "(-1,)"), "not valid");
    assert_contains(problem_with(box, "'<f4'", "(1 2)"), "not valid");
    assert_contains(problem_with(box, "''", "(1,)"), "not valid");
    assert_contains(problem_with(box, "'<f4'", "(99999999999999999999999,)"), "too large");
    assert_contains(problem_with(box, "'<f4'", "(0, 4294967296, 4294967296)"), "too large");
    assert_contains(problem_with(box, "'<f4'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"), "axes");
}

static void no_part_of_a_header_is_one(Sandbox *box) {
    const char *whole = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }";
    for (int length = 0; whole[length]; length++)
        assert_non_null(npy_parse(box->ctx, format(box->ctx, "%.*s", length, whole), &(NpyHeader){0}));
}

static void every_type_comes_back(Sandbox *box) {
    enum { ELEMENTS = 3 * 25000 }; /* several buffers' worth */
    const char *path = sandbox_path(box, "a.npz");
    for (DType type = TYPE_BOOL; type <= TYPE_F64; type++) {
        Array array = {"größe", type, 2, {3, ELEMENTS / 3}, NEW_ARRAY(box->ctx, double, ELEMENTS)};
        for (int at = 0; at < ELEMENTS; at++)
            scalar_store(array.data, at, type,
                         scalar_convert((Scalar){.integer = at % 251 - 9}, TYPE_I64, type));
        npz_write(box->ctx, path, &array, 1);
        Npz *npz = npz_open(box->ctx, path);
        assert_int_equal(npz_count(npz), 1);
        assert_string_equal(npz_name(npz, 0), array.name);
        assert_int_equal(npz_describe(npz, 0)->type, type == TYPE_BF16 ? TYPE_F32 : type);
        assert_memory_equal(npz_describe(npz, 0)->shape, array.shape, sizeof array.shape);
        void *data = NEW_ARRAY(box->ctx, double, ELEMENTS);
        npz_read(npz, 0, type, data);
        assert_memory_equal(data, array.data, ELEMENTS * sizeof(double));
    }
    npz_write(box->ctx, path, NULL, 0);
    assert_int_equal(npz_count(npz_open(box->ctx, path)), 0);
}

static const float values[] = {1, 2, 3, 4, 5, 6};

static void read_values(Context *ctx, void *path) {
    Npz *npz = npz_open(ctx, path);
    if (!npz_count(npz)) fail(ctx, STATUS_INPUT, NOWHERE, "the array is missing");
    const Array *array = npz_describe(npz, 0);
    assert_true(array->rank == 1 && array->shape[0] == COUNT_OF(values));
    float got[COUNT_OF(values)];
    npz_read(npz, 0, TYPE_F32, got);
    assert_memory_equal(got, values, sizeof values);
}

static bool reads(const char *path) {
    Context *ctx = context_new();
    const bool succeeded = context_try(ctx, read_values, (void *)path);
    if (!succeeded) assert_int_equal(context_error(ctx)->status, STATUS_INPUT);
    context_free(ctx);
    return succeeded;
}

static void flip(int file, off_t at, int bit) {
    unsigned char byte = 0;
    assert_int_equal(pread(file, &byte, 1, at), 1);
    byte ^= 1 << bit;
    assert_int_equal(pwrite(file, &byte, 1, at), 1);
}

static void damage_never_gives_wrong_values(Sandbox *box) {
    const char *path = sandbox_path(box, "a.npz");
    npz_write(box->ctx, path, &(Array){"x", TYPE_F32, 1, {COUNT_OF(values)}, (void *)values}, 1);
    assert_true(reads(path));
    const int file = open(path, O_RDWR);
    const off_t length = lseek(file, 0, SEEK_END);
    int refused = 0;
    for (off_t bit = 0; bit < 8 * length; bit++) {
        flip(file, bit / 8, bit % 8);
        refused += !reads(path);
        flip(file, bit / 8, bit % 8);
    }
    assert_in_range(refused, 4 * length, 8 * length);
    for (off_t kept = length - 1; kept >= 0; kept--) {
        assert_int_equal(ftruncate(file, kept), 0);
        assert_false(reads(path));
    }
    close(file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOX_TEST(headers_are_python_dictionaries),
        SANDBOX_TEST(no_part_of_a_header_is_one),
        SANDBOX_TEST(every_type_comes_back),
        SANDBOX_TEST(damage_never_gives_wrong_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
