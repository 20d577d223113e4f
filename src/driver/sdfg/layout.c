/* Arrays with strides: the memory that they reach, and copies from one layout to another. */
#include <stdlib.h>
#include <string.h>

#include "driver/sdfg/binding.h"
#include "driver/tensor.h"
#include "ir/interpret.h"

/* Unsigned, since huge extents may come before a zero. */
static void put_in_c_order(Layout *layout) {
    uint64_t stride = 1;
    for (int axis = layout->rank - 1; axis >= 0; axis--) {
        layout->strides[axis] = (int64_t)stride;
        stride *= (uint64_t)layout->shape[axis];
    }
}

void layout_given(Given given, int number, Layout *layout) {
    const PlaitTensor *tensor = &given.tensors[number];
    const int64_t *strides = given.strides ? given.strides[number] : NULL;
    layout->rank = tensor->rank;
    for (int axis = 0; axis < tensor->rank; axis++) {
        layout->shape[axis] = tensor->shape[axis];
        layout->strides[axis] = strides ? strides[axis] : 0;
    }
    if (!strides) put_in_c_order(layout);
}

void layout_declared(Context *ctx, const Module *ir, const Parameter *parameter, const int64_t *sizes,
                     Layout *layout) {
    const Exprs strides = parameter->item->strides;
    layout->rank = parameter->seen->rank;
    shape_at(ctx, ir, parameter->seen, sizes, layout->shape);
    put_in_c_order(layout);
    for (int axis = 0; axis < strides.count; axis++) {
        layout->strides[axis] = interpret_size(ctx, ir, strides.at[axis], sizes, 1);
        if (layout->strides[axis] < 0 && layout->shape[axis] > 1)
            fail(ctx, STATUS_INPUT, parameter->seen->pos, "at these sizes '%s' would have a negative stride",
                 parameter->item->name);
    }
}

static bool is_empty(const Layout *layout) {
    for (int axis = 0; axis < layout->rank; axis++)
        if (!layout->shape[axis]) return true;
    return false;
}

bool layouts_agree(const Layout *a, const Layout *b) {
    for (int axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis]) return is_empty(a);
    return true;
}

Reach layout_reach(Context *ctx, const Tensor *tensor, const Layout *layout) {
    if (is_empty(layout)) return (Reach){0, 0};
    const int64_t element = dtype_bytes(tensor->type);
    Reach reach = {0, element};
    for (int axis = 0; axis < layout->rank; axis++) {
        int64_t step = 0, *side = layout->strides[axis] < 0 ? &reach.begin : &reach.end;
        if (__builtin_mul_overflow(layout->shape[axis] - 1, layout->strides[axis], &step) ||
            __builtin_mul_overflow(step, element, &step) || __builtin_add_overflow(*side, step, side))
            fail(ctx, STATUS_MACHINE, NOWHERE, "'%s' with strides %s is too large for any memory",
                 tensor->name, shape_text(ctx, layout->strides, layout->rank));
    }
    return reach;
}

/* The rows of two arrays of one shape, in step. Offsets and steps are in bytes. */
typedef struct {
    const Layout *layouts[2];
    int64_t element, length, subscripts[MAX_RANK];
    int64_t offsets[2], steps[2];
} Rows;

static Rows first_row(const Layout *a, const Layout *b, DType type) {
    const int last = a->rank - 1;
    Rows rows = {{a, b}, .element = dtype_bytes(type), .length = last < 0 ? 1 : a->shape[last]};
    for (int side = 0; side < 2 && rows.length > 1; side++)
        rows.steps[side] = rows.layouts[side]->strides[last] * rows.element;
    return rows;
}

static bool next_row(Rows *rows) {
    for (int axis = rows->layouts[0]->rank - 2; axis >= 0; axis--) {
        const bool wraps = rows->subscripts[axis] + 1 == rows->layouts[0]->shape[axis];
        const int64_t move = wraps ? -rows->subscripts[axis] : 1;
        rows->subscripts[axis] += move;
        for (int side = 0; side < 2; side++)
            rows->offsets[side] += move * rows->layouts[side]->strides[axis] * rows->element;
        if (!wraps) return true;
    }
    return false;
}

static inline void copy_elements(char *to, const char *from, const Rows *rows, size_t element) {
    for (int64_t at = 0; at < rows->length; at++)
        memcpy(to + at * rows->steps[0], from + at * rows->steps[1], element);
}

/* A constant size lets the C compiler move each element at once. */
static void copy_row(char *to, const char *from, const Rows *rows) {
    switch (rows->element) {
    case 4: copy_elements(to, from, rows, 4); break;
    case 8: copy_elements(to, from, rows, 8); break;
    default: copy_elements(to, from, rows, (size_t)rows->element); break;
    }
}

void layout_copy(void *to, const Layout *to_layout, const void *from, const Layout *from_layout, DType type) {
    if (is_empty(to_layout)) return;
    Rows rows = first_row(to_layout, from_layout, type);
    do copy_row((char *)to + rows.offsets[0], (const char *)from + rows.offsets[1], &rows);
    while (next_row(&rows));
}

bool layout_equal(const void *a, const Layout *a_layout, const void *b, const Layout *b_layout, DType type) {
    if (is_empty(a_layout)) return true;
    Rows rows = first_row(a_layout, b_layout, type);
    do {
        for (int64_t at = 0; at < rows.length; at++)
            if (memcmp((const char *)a + rows.offsets[0] + at * rows.steps[0],
                       (const char *)b + rows.offsets[1] + at * rows.steps[1], (size_t)rows.element) != 0)
                return false;
    } while (next_row(&rows));
    return true;
}

/* True if each axis, taken by the size of its stride, steps over all that the earlier ones reach. */
bool layout_is_nested(const Layout *layout) {
    for (int axis = 0; axis < layout->rank; axis++) {
        if (layout->shape[axis] <= 1) continue;
        const int64_t stride = llabs(layout->strides[axis]);
        int64_t reached = 0;
        for (int inner = 0; inner < layout->rank; inner++)
            if (inner != axis && layout->shape[inner] > 1 && llabs(layout->strides[inner]) <= stride)
                reached += (layout->shape[inner] - 1) * llabs(layout->strides[inner]);
        if (reached >= stride) return is_empty(layout);
    }
    return true;
}
