/* Element types as the API shows them, checks on tensors, and the memory of arrays. */
#include "driver/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/pages.h"
#include "base/text.h"

enum { CACHE_LINE = 64 };

_Static_assert((int)PLAIT_BOOL == (int)TYPE_BOOL && (int)PLAIT_U8 == (int)TYPE_U8 &&
                   (int)PLAIT_BF16 == (int)TYPE_BF16 && (int)PLAIT_F64 == (int)TYPE_F64,
               "PlaitType and DType convert by a cast");

static bool type_exists(PlaitType type) {
    return (unsigned)type <= PLAIT_F64;
}

const char *plait_type_name(PlaitType type) {
    return type_exists(type) ? dtype_name((DType)type) : NULL;
}

int plait_type_bytes(PlaitType type) {
    return type_exists(type) ? dtype_bytes((DType)type) : 0;
}

int64_t plait_tensor_elements(const PlaitTensor *tensor) {
    uint64_t elements = 1; /* unsigned, since huge extents may come before a zero */
    for (int axis = 0; axis < tensor->rank; axis++) elements *= (uint64_t)tensor->shape[axis];
    return (int64_t)elements;
}

double plait_tensor_get(const PlaitTensor *tensor, int64_t at) {
    const DType type = (DType)tensor->type;
    return scalar_convert(scalar_load(tensor->data, at, type), type, TYPE_F64).real;
}

void plait_tensor_set(const PlaitTensor *tensor, int64_t at, double value) {
    const DType type = (DType)tensor->type;
    scalar_store(tensor->data, at, type, scalar_convert((Scalar){.real = value}, TYPE_F64, type));
}

const char *shape_text(Context *ctx, const int64_t *shape, int rank) {
    Text text = {.ctx = ctx};
    for (int axis = 0; axis < rank; axis++) text_printf(&text, "%s%" PRId64, axis ? ", " : "", shape[axis]);
    return format(ctx, "[%s]", text_string(&text));
}

void tensor_check_form(Context *ctx, const char *name, const PlaitTensor *tensor) {
    if (!type_exists(tensor->type))
        fail(ctx, STATUS_USAGE, NOWHERE, "'%s' has the unknown type %d", name, (int)tensor->type);
    if (tensor->rank < 0 || tensor->rank > MAX_RANK)
        fail(ctx, STATUS_USAGE, NOWHERE, "'%s' has rank %d; a rank is 0 to %d", name, tensor->rank, MAX_RANK);
    if (tensor->rank && !tensor->shape) fail(ctx, STATUS_USAGE, NOWHERE, "the shape of '%s' is NULL", name);
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] < 0)
            fail(ctx, STATUS_USAGE, NOWHERE, "'%s' has a negative extent: %s", name,
                 shape_text(ctx, tensor->shape, tensor->rank));
}

/* Empty axes are passed over, so that strides cannot overflow either. */
size_t tensor_bytes(Context *ctx, const char *name, const PlaitTensor *tensor) {
    ptrdiff_t bytes = dtype_bytes((DType)tensor->type);
    bool empty = false;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (!tensor->shape[axis])
            empty = true;
        else if (__builtin_mul_overflow(bytes, tensor->shape[axis], &bytes))
            fail(ctx, STATUS_MACHINE, NOWHERE, "'%s' of shape %s is too large for any memory", name,
                 shape_text(ctx, tensor->shape, tensor->rank));
    }
    return empty ? 0 : (size_t)bytes;
}

size_t tensor_check_data(Context *ctx, const char *name, const PlaitTensor *tensor) {
    const size_t bytes = tensor_bytes(ctx, name, tensor);
    const int element = dtype_bytes((DType)tensor->type);
    if (bytes && !tensor->data) fail(ctx, STATUS_USAGE, NOWHERE, "the data of '%s' is NULL", name);
    if (bytes && ((uintptr_t)tensor->data & (uintptr_t)(element - 1)))
        fail(ctx, STATUS_USAGE, NOWHERE, "the data of '%s' is not aligned to its %d-byte elements", name,
             element);
    return bytes;
}

void memory_expect(Context *ctx, double bytes) {
    const long pages = sysconf(_SC_PHYS_PAGES);
    const double present = (double)pages * (double)sysconf(_SC_PAGESIZE);
    if (pages > 0 && bytes > present)
        fail(ctx, STATUS_MACHINE, NOWHERE,
             "out of memory: the arrays need %.1f GB, and this machine has %.1f GB", bytes / 1e9,
             present / 1e9);
}

void *memory_for_array(Context *ctx, const char *name, size_t bytes) {
    void *memory = NULL;
    if (posix_memalign(&memory, bytes >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : CACHE_LINE, bytes ? bytes : 1))
        fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory: '%s' needs %zu bytes", name, bytes);
    ask_for_huge_pages(memory, bytes);
    return memory;
}
