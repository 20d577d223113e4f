/* Lists of named arrays, and their files. */
#include "driver/arrays.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "driver/error.h"
#include "driver/tensor.h"

typedef struct {
    PlaitArrays *arrays;
    void (*fill)(PlaitArrays *arrays, void *data);
    void *data;
} FillJob;

static void run_fill(Context *ctx, void *data) {
    (void)ctx;
    const FillJob *job = data;
    if (job->fill) job->fill(job->arrays, job->data);
}

const PlaitError *arrays_make(void (*fill)(PlaitArrays *arrays, void *data), void *data, PlaitArrays **made) {
    PlaitArrays *arrays = calloc(1, sizeof *arrays);
    if (arrays) arrays->ctx = context_new();
    const PlaitError *error = arrays && arrays->ctx
                                  ? attempt(arrays->ctx, run_fill, &(FillJob){arrays, fill, data})
                                  : error_without_memory();
    if (error) plait_arrays_free(arrays);
    *made = error ? NULL : arrays;
    return error;
}

void plait_arrays_free(PlaitArrays *arrays) {
    if (!arrays) return;
    for (int number = 0; number < arrays->entries.count; number++) arrays_release(arrays, number);
    context_free(arrays->ctx);
    free(arrays);
}

void arrays_append(PlaitArrays *arrays, const char *name, PlaitTensor tensor) {
    Context *ctx = arrays->ctx;
    int64_t *shape = NEW_ARRAY(ctx, int64_t, tensor.rank);
    for (int axis = 0; axis < tensor.rank; axis++) shape[axis] = tensor.shape[axis];
    tensor.shape = shape;
    arrays->tensors.count = arrays->entries.count; /* in step again, had an earlier append failed midway */
    PUSH(ctx, arrays->tensors, tensor);
    PUSH(ctx, arrays->entries, (ArrayEntry){.name = intern(ctx, name)});
}

static void *memory_of_comm(Context *ctx, PlaitComm *comm, const char *name, size_t bytes) {
    void *memory = NULL;
    const PlaitError *error = plait_comm_allocate(comm, bytes ? bytes : 1, &memory);
    if (!error) return memory;
    char reason[MAX_MESSAGE];
    snprintf(reason, sizeof reason, "%s", error->message);
    plait_error_free(error);
    fail(ctx, STATUS_MACHINE, NOWHERE, "there is no memory for '%s': %s", name, reason);
}

void arrays_release(PlaitArrays *arrays, int number) {
    void **owned = &arrays->entries.at[number].owned;
    if (arrays->comm)
        plait_error_free(plait_comm_release(arrays->comm, *owned));
    else
        free(*owned);
    *owned = NULL;
}

void *arrays_allocate(PlaitArrays *arrays, int number) {
    ArrayEntry *entry = &arrays->entries.at[number];
    PlaitTensor *tensor = &arrays->tensors.at[number];
    const size_t bytes = tensor_bytes(arrays->ctx, entry->name, tensor);
    entry->owned = arrays->comm ? memory_of_comm(arrays->ctx, arrays->comm, entry->name, bytes)
                                : memory_for_array(arrays->ctx, entry->name, bytes);
    return tensor->data = entry->owned;
}

int arrays_number(const PlaitArrays *arrays, const char *name, int likely) {
    for (int step = 0; step < arrays->entries.count; step++) {
        const int number = (likely + step) % arrays->entries.count;
        if (!strcmp(arrays->entries.at[number].name, name)) return number;
    }
    return -1;
}

typedef struct {
    Npz *file;
    int number;
    DType type;
    void *data;
} ReadJob;

static void read_stored(Context *ctx, void *data) {
    (void)ctx;
    const ReadJob *job = data;
    npz_read(job->file, job->number, job->type, job->data);
}

void arrays_read(Context *ctx, const PlaitArrays *arrays, int number, DType type, void *data) {
    if (number < arrays->stored) {
        if (!context_try(arrays->ctx, read_stored, &(ReadJob){arrays->file, number, type, data}))
            fail_with(ctx, context_error(arrays->ctx));
        return;
    }
    const PlaitTensor *tensor = &arrays->tensors.at[number];
    const DType from = (DType)tensor->type;
    tensor_check_data(ctx, arrays->entries.at[number].name, tensor);
    for (int64_t at = 0, count = plait_tensor_elements(tensor); at < count; at++)
        scalar_store(data, at, type, scalar_convert(scalar_load(tensor->data, at, from), from, type));
}

const PlaitError *plait_arrays_new(PlaitArrays **arrays) {
    REQUIRE(arrays);
    return arrays_make(NULL, NULL, arrays);
}

static void describe_stored(Context *ctx, void *data) {
    (void)ctx;
    PlaitArrays *arrays = data;
    const Array *array = npz_describe(arrays->file, arrays->entries.count - 1);
    LAST(arrays->tensors) = (PlaitTensor){NULL, array->shape, array->rank, (PlaitType)array->type};
}

/* An array that cannot be read is listed as a scalar, and is an error only for a run that wants it. */
static void list_file(PlaitArrays *arrays, void *path) {
    arrays->path = format(arrays->ctx, "%s", *(const char **)path);
    arrays->file = npz_open(arrays->ctx, arrays->path);
    arrays->stored = npz_count(arrays->file);
    for (int number = 0; number < arrays->stored; number++) {
        arrays_append(arrays, npz_name(arrays->file, number), (PlaitTensor){0});
        if (context_try(arrays->ctx, describe_stored, arrays)) continue;
        Diagnostic *why = NEW(arrays->ctx, Diagnostic);
        *why = *context_error(arrays->ctx);
        LAST(arrays->entries).unreadable = why;
    }
}

const PlaitError *plait_arrays_open(const char *path, PlaitArrays **arrays) {
    REQUIRE(arrays);
    *arrays = NULL;
    REQUIRE(path);
    return arrays_make(list_file, &path, arrays);
}

typedef struct {
    PlaitArrays *arrays;
    const char *name;
    const PlaitTensor *tensor;
} AddJob;

static void add_array(Context *ctx, void *data) {
    const AddJob *job = data;
    if (arrays_number(job->arrays, job->name, 0) >= 0)
        fail(ctx, STATUS_USAGE, NOWHERE, "the list already has an array '%s'", job->name);
    tensor_check_form(ctx, job->name, job->tensor);
    arrays_append(job->arrays, job->name, *job->tensor);
}

const PlaitError *plait_arrays_add(PlaitArrays *arrays, const char *name, const PlaitTensor *tensor) {
    REQUIRE(arrays);
    REQUIRE(name);
    REQUIRE(tensor);
    return attempt(arrays->ctx, add_array, &(AddJob){arrays, name, tensor});
}

int plait_arrays_count(const PlaitArrays *arrays) {
    return arrays ? arrays->entries.count : 0;
}

const char *plait_arrays_name(const PlaitArrays *arrays, int number) {
    return number >= 0 && number < plait_arrays_count(arrays) ? arrays->entries.at[number].name : NULL;
}

const PlaitTensor *plait_arrays_tensors(const PlaitArrays *arrays) {
    return arrays ? arrays->tensors.at : NULL;
}

const PlaitTensor *plait_arrays_find(const PlaitArrays *arrays, const char *name) {
    const int number = arrays && name ? arrays_number(arrays, name, 0) : -1;
    return number < 0 ? NULL : &arrays->tensors.at[number];
}

typedef struct {
    const PlaitArrays *arrays;
    const char *path;
} SaveJob;

static void save_arrays(Context *ctx, void *data) {
    const SaveJob *job = data;
    const int count = job->arrays->entries.count;
    Array *arrays = NEW_ARRAY(ctx, Array, count);
    for (int number = 0; number < count; number++) {
        const PlaitTensor *tensor = &job->arrays->tensors.at[number];
        const char *name = job->arrays->entries.at[number].name;
        tensor_check_data(ctx, name, tensor);
        arrays[number] = (Array){name, (DType)tensor->type, tensor->rank, .data = tensor->data};
        memcpy(arrays[number].shape, tensor->shape, (size_t)tensor->rank * sizeof(int64_t));
    }
    npz_write(ctx, job->path, arrays, count);
}

const PlaitError *plait_arrays_save(const PlaitArrays *arrays, const char *path) {
    REQUIRE(arrays);
    REQUIRE(path);
    return attempt_alone(save_arrays, &(SaveJob){arrays, path});
}
