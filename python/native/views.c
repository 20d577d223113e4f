/* Reads the type, shape and address of an array, and finds out whether code can run on it as it lies. */
#include "views.h"

#include "dlpack.h"

/* A tensor without memory has NULL plus its offset as its address. Nothing is ever mapped this low. */
enum { LOWEST_ADDRESS = 4096 };

static bool refuse(State *state, const ViewRequest *request, const char *why) {
    raise_formatted(state, "InputError", "'%s' %s", request->name, why);
    return false;
}

static bool find_type(int kind, int bits, PlaitType *type) {
    static const int kinds[] = {
        [PLAIT_BOOL] = DLPACK_BOOL,    [PLAIT_I8] = DLPACK_SIGNED,    [PLAIT_I16] = DLPACK_SIGNED,
        [PLAIT_I32] = DLPACK_SIGNED,   [PLAIT_I64] = DLPACK_SIGNED,   [PLAIT_U8] = DLPACK_UNSIGNED,
        [PLAIT_U16] = DLPACK_UNSIGNED, [PLAIT_U32] = DLPACK_UNSIGNED, [PLAIT_U64] = DLPACK_UNSIGNED,
        [PLAIT_F16] = DLPACK_FLOAT,    [PLAIT_BF16] = DLPACK_BFLOAT,  [PLAIT_F32] = DLPACK_FLOAT,
        [PLAIT_F64] = DLPACK_FLOAT};
    for (int each = 0; each < COUNT_OF(kinds); each++) {
        *type = (PlaitType)each;
        if (kinds[each] == kind && 8 * plait_type_bytes(*type) == bits) return true;
    }
    return false;
}

static bool order_fits(const Order *order, const DlpackTensor *found) {
    int long_axes = 0;
    for (int axis = 0; axis < found->rank; axis++) long_axes += found->shape[axis] != 1;
    for (int at = 0; at < order->count; at++) {
        if (order->axes[at] >= found->rank) return false;
        long_axes -= found->shape[order->axes[at]] != 1;
    }
    return !long_axes;
}

/* `unit` is the stride of neighbouring elements. The stride of an axis of length 1 means nothing. */
static bool describe(State *state, const ViewRequest *request, const DlpackTensor *found, int64_t unit,
                     View *view) {
    const Order *order = request->order;
    PlaitTensor *tensor = &view->tensor;
    const int rank = order ? order->count : found->rank;
    *tensor = (PlaitTensor){found->data ? (char *)found->data + found->byte_offset : NULL, view->shape, rank,
                            PLAIT_BOOL};
    if (found->lanes != 1 || !find_type(found->kind, found->bits, &tensor->type))
        return refuse(state, request, "has a type of element that Plait lacks");
    if (rank > MAX_AXES) return refuse(state, request, "has more than 8 axes");
    if (order && !order_fits(order, found)) return refuse(state, request, "has other axes than its order");
    bool is_dense = true, has_whole_strides = found->strides != NULL;
    int inner_axis = found->rank;
    uint64_t expected = (uint64_t)unit;
    for (int at = rank - 1; at >= 0; at--) {
        const int axis = order ? order->axes[at] : at;
        const int64_t extent = view->shape[at] = found->shape[axis];
        view->strides[at] = found->strides ? found->strides[axis] / unit : 0;
        if (extent == 1) continue;
        has_whole_strides = has_whole_strides && view->strides[at] * unit == found->strides[axis];
        is_dense &= found->strides ? (uint64_t)found->strides[axis] == expected : axis < inner_axis;
        inner_axis = axis;
        expected *= (uint64_t)extent;
    }
    const uintptr_t misalignment = (uintptr_t)tensor->data & (uintptr_t)(found->bits / 8 - 1);
    view->is_plain = !expected || (is_dense && !misalignment);
    view->is_plain_but_for_strides = has_whole_strides && !misalignment;
    return true;
}

/* ---- The buffer protocol ---- */

static int kind_of_format(const char *format) {
    if (!format[0] || format[1]) return -1;
    return strchr("efd", *format)      ? DLPACK_FLOAT
           : strchr("bhilqn", *format) ? DLPACK_SIGNED
           : strchr("BHILQN", *format) ? DLPACK_UNSIGNED
           : *format == '?'            ? DLPACK_BOOL
                                       : -1;
}

static bool open_buffer(State *state, PyObject *array, const ViewRequest *request, View *view) {
    const Py_buffer *buffer = &view->buffer;
    if (PyObject_GetBuffer(array, &view->buffer, PyBUF_RECORDS_RO) != 0) return false;
    if (request->is_written && buffer->readonly)
        return refuse(state, request, "is written, but is read-only");
    const char *format = buffer->format ? buffer->format : "B";
    const bool is_swapped =
        *format && strchr(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ">!" : "<", *format);
    const int kind = kind_of_format(format + strspn(format, "@=<>!"));
    int64_t shape[PyBUF_MAX_NDIM] = {0}, strides[PyBUF_MAX_NDIM] = {0};
    for (int axis = 0; axis < buffer->ndim; axis++) {
        shape[axis] = buffer->shape[axis];
        if (buffer->strides) strides[axis] = buffer->strides[axis];
    }
    const DlpackTensor found = {.data = buffer->buf,
                                .rank = buffer->ndim,
                                .kind = (uint8_t)kind,
                                .bits = (uint8_t)(8 * buffer->itemsize),
                                .lanes = 1,
                                .shape = shape,
                                .strides = buffer->strides ? strides : NULL};
    if (!describe(state, request, &found, buffer->itemsize, view)) return false;
    if (is_swapped) view->is_plain = view->is_plain_but_for_strides = false;
    return true;
}

/* ---- DLPack ---- */

/* How arrays of one type are read. */
typedef struct {
    const DlpackExchange *exchange; /* may be NULL */
    bool has_buffer;
    bool is_torch; /* it has is_neg() and detach() */
} Protocol;

static const DlpackExchange *exchange_of(PyObject *type) {
    PyObject *capsule = PyObject_GetAttrString(type, DLPACK_EXCHANGE_ATTRIBUTE);
    const DlpackExchange *exchange = capsule ? PyCapsule_GetPointer(capsule, DLPACK_EXCHANGE_CAPSULE) : NULL;
    Py_XDECREF(capsule); /* the table lasts as long as the process */
    PyErr_Clear();
    while (exchange && exchange->major != DLPACK_MAJOR) exchange = exchange->older;
    return exchange && exchange->borrow ? exchange : NULL;
}

/* The state keeps each type's protocol as bytes. */
static bool find_protocol(State *state, PyObject *array, Protocol *protocol) {
    PyObject *type = (PyObject *)Py_TYPE(array), *known = PyDict_GetItem(state->protocols, type);
    if (known) {
        memcpy(protocol, PyBytes_AsString(known), sizeof *protocol);
        return true;
    }
    *protocol = (Protocol){exchange_of(type), PyObject_CheckBuffer(array),
                           PyObject_HasAttr(type, state->is_neg_name)};
    known = PyBytes_FromStringAndSize((const char *)protocol, sizeof *protocol);
    const bool kept = known && PyDict_SetItem(state->protocols, type, known) == 0;
    Py_XDECREF(known);
    return kept;
}

/* PyTorch's __dlpack__() refuses a tensor that takes part in autograd. */
static bool export_capsule(PyObject *array, bool is_torch, View *view, DlpackTensor *found) {
    PyObject *detached = is_torch ? PyObject_CallMethod(array, "detach", NULL) : new_reference(array);
    view->capsule = detached ? PyObject_CallMethod(detached, "__dlpack__", NULL) : NULL;
    Py_XDECREF(detached);
    const DlpackTensor *held =
        view->capsule ? PyCapsule_GetPointer(view->capsule, DLPACK_TENSOR_CAPSULE) : NULL;
    if (held) *found = *held;
    return held != NULL;
}

/* Takes the reference. */
static bool is_true(PyObject *answer) {
    Py_XDECREF(answer);
    return answer == Py_True;
}

/* The exporter's own message may be pages of C++ stack. */
static bool refuse_export(State *state, PyObject *array, const ViewRequest *request) {
    if (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError)) return false;
    PyErr_Clear();
    raise_formatted(state, "InputError", "'%s', a %R, is not an array with elements in this process's memory",
                    request->name, (PyObject *)Py_TYPE(array));
    return false;
}

/* DLPack has no word for PyTorch's lazy negation, nor for its zeros without memory. */
static bool open_dlpack(State *state, PyObject *array, const ViewRequest *request, Protocol protocol,
                        View *view) {
    const bool is_negated =
        protocol.is_torch && is_true(PyObject_CallMethodObjArgs(array, state->is_neg_name, NULL));
    DlpackTensor found;
    if (PyErr_Occurred() || (protocol.exchange ? protocol.exchange->borrow(array, &found) != 0
                                               : !export_capsule(array, protocol.is_torch, view, &found)))
        return refuse_export(state, array, request);
    if (found.device_kind != DLPACK_CPU && found.device_kind != DLPACK_PINNED_BY_CUDA &&
        found.device_kind != DLPACK_PINNED_BY_ROCM)
        return refuse(state, request, "is on another device than the CPU");
    if (!describe(state, request, &found, 1, view)) return false;
    if (is_negated) view->is_plain = view->is_plain_but_for_strides = false;
    if ((uintptr_t)view->tensor.data >= LOWEST_ADDRESS || !plait_tensor_elements(&view->tensor)) return true;
    view->is_plain = view->is_plain_but_for_strides = false;
    if (protocol.is_torch && is_true(PyObject_CallMethod(array, "_is_zerotensor", NULL))) return true;
    PyErr_Clear();
    return refuse(state, request, "has no memory of its own");
}

bool view_open(State *state, PyObject *array, const ViewRequest *request, View *view) {
    Protocol protocol;
    view->buffer.obj = view->capsule = NULL;
    if (!find_protocol(state, array, &protocol)) return false;
    const bool opened = protocol.has_buffer && !protocol.exchange
                            ? open_buffer(state, array, request, view)
                            : open_dlpack(state, array, request, protocol, view);
    if (!opened) view_close(view);
    return opened;
}

void view_close(View *view) {
    if (view->buffer.obj) PyBuffer_Release(&view->buffer);
    Py_CLEAR(view->capsule);
}

bool view_of_shape(State *state, PyObject *shape, const PlaitArgument *argument, View *view) {
    view->buffer.obj = view->capsule = NULL;
    const Py_ssize_t rank = PySequence_Size(shape);
    if (rank < 0) return false;
    if (rank > MAX_AXES) return refuse(state, &(ViewRequest){.name = argument->name}, "has more than 8 axes");
    for (int axis = 0; axis < rank; axis++) {
        PyObject *extent = PySequence_GetItem(shape, axis);
        const bool is_read = extent && integer_or(extent, 0, &view->shape[axis]);
        Py_XDECREF(extent);
        if (!is_read) return false;
    }
    view->tensor = (PlaitTensor){NULL, view->shape, (int)rank, argument->type};
    return true;
}
