/* Module.bind(): one function of a module as call(threads, *arrays), which runs on the arrays' own memory. */
#include "comm.h"
#include "compiled.h"

enum { STACK_ARGUMENTS = 32, ALL_PLAIN = -1, FAILED = -2 };

typedef struct {
    const PlaitArgument *argument;
    ViewRequest request;
    Order order;
    bool is_touched, merges_leading;
} Slot;

typedef struct {
    PyObject base;
    Compiled *compiled;
    Communicator *comm; /* may be NULL */
    int function, count;
    Slot *slots;
} Binding;

static void free_binding(Binding *binding) {
    Py_XDECREF((PyObject *)binding->compiled);
    Py_XDECREF((PyObject *)binding->comm);
    PyMem_Free(binding->slots);
    free_object(binding);
}

/* Gives the view that rank, by making one axis of all before its last rank - 1, even of none. */
static void merge_leading_axes(View *view, int rank) {
    const int leading = view->tensor.rank - (rank - 1);
    if (rank < 1 || leading < 0) return;
    uint64_t rows = 1;
    for (int at = 0; at < leading; at++) rows *= (uint64_t)view->shape[at];
    memmove(view->shape + 1, view->shape + leading, (size_t)(rank - 1) * sizeof *view->shape);
    view->shape[0] = (int64_t)rows;
    view->tensor.rank = rank;
}

/* The library reads sizes from every input of the forward function, even those that the backward one does
 * not touch. Their shapes suffice. */
static bool open_slot(State *state, const Slot *slot, PyObject *given, View *view) {
    if (!slot->is_touched && !is_parameter(slot->argument)) {
        *view = (View){0};
        return true;
    }
    if (!slot->is_touched && PyTuple_Check(given)) return view_of_shape(state, given, slot->argument, view);
    if (!view_open(state, given, &slot->request, view)) return false;
    if (slot->merges_leading) merge_leading_axes(view, slot->argument->rank);
    /* The buffer protocol has no bf16, so such an array comes as its bits. */
    if (view->buffer.obj && view->tensor.type == PLAIT_U16 && slot->argument->type == PLAIT_BF16)
        view->tensor.type = PLAIT_BF16;
    return true;
}

static bool run(const Binding *binding, const PlaitTensor *tensors, int threads) {
    const Compiled *compiled = binding->compiled;
    Communicator *comm = binding->comm;
    if (comm)
        return communicator_begin(comm) &&
               communicator_end(comm, plait_call_on(compiled->handle, comm->handle, binding->function,
                                                    tensors, binding->count, usable_threads(threads)));
    PyThreadState *thread = leave_python();
    const PlaitError *error =
        plait_call(compiled->handle, binding->function, tensors, binding->count, usable_threads(threads));
    return_to_python(thread);
    return !failed(compiled->state, error);
}

/* ALL_PLAIN if the function ran, FAILED with an exception, or the number of an array that needs a copy. */
static int open_and_run(const Binding *binding, PyObject *const *arrays, int threads, View *views,
                        PlaitTensor *tensors) {
    int opened = 0, outcome = ALL_PLAIN;
    for (; opened < binding->count && outcome == ALL_PLAIN; opened++) {
        const Slot *slot = &binding->slots[opened];
        if (!open_slot(binding->compiled->state, slot, arrays[opened], &views[opened])) {
            outcome = FAILED;
            break;
        }
        tensors[opened] = views[opened].tensor;
        if (slot->is_touched && !views[opened].is_plain) outcome = opened;
    }
    if (outcome == ALL_PLAIN && !run(binding, tensors, threads)) outcome = FAILED;
    while (opened) view_close(&views[--opened]);
    return outcome;
}

static int run_with_many(const Binding *binding, PyObject *const *arrays, int threads) {
    View *views = PyMem_Malloc((size_t)binding->count * sizeof *views);
    PlaitTensor *tensors = PyMem_Malloc((size_t)binding->count * sizeof *tensors);
    if (!views || !tensors) PyErr_NoMemory();
    const int outcome = views && tensors ? open_and_run(binding, arrays, threads, views, tensors) : FAILED;
    PyMem_Free(views);
    PyMem_Free(tensors);
    return outcome;
}

static PyObject *call(Binding *binding, PyObject *const *arguments, Py_ssize_t count) {
    if (count != binding->count + 1)
        return PyErr_Format(PyExc_TypeError,
                            "the call takes a number of threads and %d arrays, not %zd values",
                            binding->count, count);
    const long asked = PyLong_AsLong(arguments[0]);
    if (asked == -1 && PyErr_Occurred()) return NULL;
    const int threads = asked < 0 ? -1 : asked > PLAIT_MAX_THREADS ? PLAIT_MAX_THREADS : (int)asked;
    View views[STACK_ARGUMENTS];
    PlaitTensor tensors[STACK_ARGUMENTS];
    const int outcome = binding->count <= STACK_ARGUMENTS
                            ? open_and_run(binding, arguments + 1, threads, views, tensors)
                            : run_with_many(binding, arguments + 1, threads);
    if (outcome == ALL_PLAIN) Py_RETURN_NONE;
    return outcome == FAILED ? NULL : PyLong_FromLong(outcome);
}

static bool read_order(State *state, PyObject *axes, Slot *slot) {
    View list;
    if (!view_of_shape(state, axes, slot->argument, &list)) return false;
    const int rank = slot->order.count = list.tensor.rank;
    bool is_order = rank == slot->argument->rank;
    for (int at = 0; at < rank; at++) {
        is_order &= list.shape[at] >= 0 && list.shape[at] <= UCHAR_MAX &&
                    !memchr(slot->order.axes, (int)list.shape[at], (size_t)at);
        slot->order.axes[at] = (unsigned char)list.shape[at];
    }
    slot->request.order = &slot->order;
    if (is_order) return true;
    raise_formatted(state, "UsageError", "%R is no order of the axes of '%s'", axes, slot->argument->name);
    return false;
}

static bool fill_slot(Binding *binding, int number, PyObject *orders) {
    const PlaitArgument *argument = plait_argument(binding->compiled->handle, number);
    const unsigned bit = 1u << binding->function;
    Slot *slot = &binding->slots[number];
    *slot = (Slot){argument,
                   {.name = argument->name, .is_written = argument->written_by & bit},
                   .is_touched = (argument->read_by | argument->written_by) & bit};
    if (orders == Py_None) return true;
    PyObject *axes = PySequence_GetItem(orders, number);
    const bool is_read = axes && (axes == Py_None || read_order(binding->compiled->state, axes, slot));
    Py_XDECREF(axes);
    return is_read;
}

static PyMethodDef call_method = {"call", METHOD(call), METH_FASTCALL, NULL};

PyObject *compiled_bind(Compiled *compiled, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"function", "orders", "comm", "merge_leading", NULL};
    const PlaitInfo *info = plait_info(compiled->handle);
    PyObject *orders = Py_None, *comm = NULL;
    int function, merges_leading = false;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "i|OO!$p:bind", names, &function, &orders,
                                     compiled->state->types[COMMUNICATOR_TYPE], &comm, &merges_leading))
        return NULL;
    if (function < 0 || function >= info->function_count)
        return raise_formatted(compiled->state, "UsageError", "'%s' has no function %d", info->entry,
                               function);
    Binding *binding = new_object(compiled->state, BINDING_TYPE);
    if (!binding) return NULL;
    binding->compiled = (Compiled *)new_reference(compiled);
    binding->comm = comm ? (Communicator *)new_reference(comm) : NULL;
    binding->function = function;
    binding->count = info->argument_count;
    binding->slots = PyMem_Malloc((size_t)binding->count * sizeof(Slot));
    bool is_filled = binding->slots != NULL;
    if (!is_filled) PyErr_NoMemory();
    for (int number = 0; is_filled && number < binding->count; number++) {
        is_filled = fill_slot(binding, number, orders);
        binding->slots[number].merges_leading = merges_leading;
    }
    PyObject *callable = is_filled ? PyCFunction_NewEx(&call_method, (PyObject *)binding, NULL) : NULL;
    Py_DECREF((PyObject *)binding);
    return callable;
}

static PyType_Slot slots[] = {{Py_tp_new, refuse_new}, {Py_tp_dealloc, free_binding}, {0}};
static PyType_Spec spec = {"plait._native.Binding", sizeof(Binding), 0, Py_TPFLAGS_DEFAULT, slots};

bool add_binding(PyObject *module) {
    return add_type(module, BINDING_TYPE, &spec);
}
