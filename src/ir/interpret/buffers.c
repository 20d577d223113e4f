/* The memory of a run: arguments, temporaries and the workspace. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ir/interpret/run.h"

/* Repeated, it is a NaN in every float type and an unlikely integer in the others. */
static const uint16_t POISON = 0xFFF5;

void memory_poison(void *data, int64_t bytes) {
    for (int64_t at = 0; at < bytes / 2; at++) memcpy((char *)data + 2 * at, &POISON, 2);
    if (bytes % 2) ((uint8_t *)data)[bytes - 1] = (uint8_t)POISON;
}

static void *take_memory(Run *run, Pos pos, const char *name, int64_t count, int size) {
    void *data = calloc(count ? (size_t)count : 1, (size_t)size);
    if (!data)
        fail(run->ctx, STATUS_MACHINE, pos, "out of memory: '%s' needs %.0f bytes", name,
             (double)count * size);
    return data;
}

static void count_elements(Run *run, Buffer *buffer) {
    const Tensor *tensor = buffer->tensor;
    buffer->bytes = dtype_bytes(buffer->type);
    for (int at = 0; at < tensor->rank; at++)
        if (buffer->shape[at] == 0) buffer->bytes = 0;
    for (int at = 0; at < tensor->rank; at++)
        if (__builtin_mul_overflow(buffer->bytes, buffer->shape[at], &buffer->bytes))
            fail(run->ctx, STATUS_INPUT, tensor->pos, "the size of '%s' does not fit in 64 bits",
                 tensor->name);
    buffer->elements = buffer->bytes / dtype_bytes(buffer->type);
}

static void measure(Run *run, Buffer *buffer) {
    const Tensor *tensor = buffer->tensor;
    /* A plan's temporary may serve a branch that these sizes never take. */
    const bool may_go_unused = run->fn->level == LEVEL_PLAN && tensor->role == ROLE_TEMPORARY;
    for (int at = 0; at < tensor->rank; at++) {
        buffer->shape[at] = run_size(run, tensor->pos, tensor->shape[at]);
        if (buffer->shape[at] < 0 && may_go_unused) buffer->shape[at] = 0;
        if (buffer->shape[at] < 0)
            fail(run->ctx, STATUS_INPUT, tensor->pos, "axis %d of '%s' would have the negative size %" PRId64,
                 at, tensor->name, buffer->shape[at]);
    }
    count_elements(run, buffer);
}

static void release_deferred(void *buffer) {
    buffer_release(buffer);
}

Buffer *buffer_of(Run *run, const Tensor *tensor) {
    Buffer *buffer = RECORD(run->ctx, &run->buffers, tensor, Buffer);
    if (!buffer->tensor) {
        if (tensor->type == TYPE_AUTO)
            fail(run->ctx, STATUS_INPUT, tensor->pos,
                 "'%s' is of type auto: a plan runs only after type inference", tensor->name);
        *buffer = (Buffer){.tensor = tensor, .type = tensor->type};
        if (!tensor->created) measure(run, buffer);
        defer(run->ctx, release_deferred, buffer);
    }
    buffer->last_mention = run->mentions.count;
    PUSH(run->ctx, run->mentions, buffer);
    return buffer;
}

void buffer_acquire(Run *run, Buffer *buffer) {
    if (buffer->data || buffer->in_workspace || buffer->tensor->role != ROLE_TEMPORARY) return;
    buffer->data = take_memory(run, buffer->tensor->pos, buffer->tensor->name, buffer->bytes, 1);
    buffer->owns_data = true;
    buffer_poison(buffer);
}

void buffer_create(Run *run, Buffer *buffer, const int64_t *shape) {
    buffer_release(buffer);
    for (int at = 0; at < buffer->tensor->rank; at++) buffer->shape[at] = shape[at] < 0 ? 0 : shape[at];
    count_elements(run, buffer);
    buffer_acquire(run, buffer);
}

void buffer_release(Buffer *buffer) {
    buffer_drop_totals(buffer);
    if (!buffer->owns_data) return;
    free(buffer->data);
    buffer->data = NULL;
    buffer->owns_data = false;
}

double *buffer_totals(Run *run, Buffer *buffer) {
    if (!buffer->totals)
        buffer->totals = take_memory(run, run->pos, buffer->tensor->name, buffer->elements, sizeof(double));
    return buffer->totals;
}

void buffer_drop_totals(Buffer *buffer) {
    free(buffer->totals);
    buffer->totals = NULL;
}

void buffer_poison(Buffer *buffer) {
    memory_poison(buffer->data, buffer->bytes);
}

void buffer_fill(Buffer *buffer, Scalar value) {
    for (int64_t at = 0; at < buffer->elements; at++) scalar_store(buffer->data, at, buffer->type, value);
}

void buffer_copy(Buffer *to, int64_t slot, const Buffer *from) {
    for (int64_t at = 0; at < from->elements; at++)
        scalar_store(to->data, slot * from->elements + at, to->type,
                     scalar_convert(scalar_load(from->data, at, from->type), from->type, to->type));
}

void workspace_acquire(Run *run) {
    run->workspace_bytes = run_size(run, run->fn->pos, run->fn->workspace);
    if (run->workspace_bytes < 0)
        fail(run->ctx, STATUS_INPUT, run->fn->pos, "the workspace would have the negative size %" PRId64,
             run->workspace_bytes);
    run->workspace = take_memory(run, run->fn->pos, "workspace", run->workspace_bytes, 1);
    defer(run->ctx, free, run->workspace);
    memory_poison(run->workspace, run->workspace_bytes);
}

void buffer_place(Run *run, Buffer *buffer, int64_t offset) {
    if (offset < 0 || offset > run->workspace_bytes - buffer->bytes)
        fail(run->ctx, STATUS_INPUT, run->pos,
             "'%s' needs %" PRId64 " bytes at offset %" PRId64 ", but the workspace has %" PRId64,
             buffer->tensor->name, buffer->bytes, offset, run->workspace_bytes);
    if (offset % dtype_bytes(buffer->type))
        fail(run->ctx, STATUS_INPUT, run->pos,
             "offset %" PRId64 " is not aligned for the %s elements of '%s'", offset,
             dtype_name(buffer->type), buffer->tensor->name);
    buffer->data = run->workspace + offset;
}
