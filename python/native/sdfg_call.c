/* Module.bind_sdfg(): an SDFG as call(positionals, keywords), which finds each argument, makes the results
 * and runs on the arrays' own memory. */
#include "compiled.h"

enum { STACK_ARGUMENTS = 24, DONE = -1, FAILED = -2 };

typedef struct {
    PyObject base;
    Compiled *compiled;
    PyObject *names;  /* of the arguments */
    PyObject *makers; /* for each argument None, or what makes it if it is not given */
    int count, result_count;
} SdfgBinding;

typedef struct {
    View view;
    union {
        int64_t integer;
        double real;
    } number;
    PyObject *array; /* a reference; NULL for a number, and for a result that is still to be made */
} Slot;

typedef struct {
    const SdfgBinding *binding;
    State *state;
    PlaitModule *module;
    Slot *slots;
    PlaitTensor *tensors;
    const int64_t **strides;
    int64_t *sizes;
    int opened; /* slots */
} Call;

static void free_binding(SdfgBinding *binding) {
    Py_XDECREF((PyObject *)binding->compiled);
    Py_XDECREF(binding->names);
    Py_XDECREF(binding->makers);
    free_object(binding);
}

/* ---- Numbers go in the widest type of their kind; the library sees whether they fit ---- */

static bool read_integer(PyObject *whole, Slot *slot, PlaitType *type) {
    int overflow = 0;
    *type = PLAIT_I64;
    slot->number.integer = PyLong_AsLongLongAndOverflow(whole, &overflow);
    if (overflow <= 0) return !overflow;
    *type = PLAIT_U64;
    slot->number.integer = (int64_t)PyLong_AsUnsignedLongLong(whole);
    return !PyErr_Occurred();
}

static bool has_length(PyObject *value) {
    const bool has = PySequence_Check(value) && PyObject_Size(value) >= 0;
    PyErr_Clear();
    return has;
}

static bool is_integer(PlaitType type) {
    return type >= PLAIT_I8 && type <= PLAIT_U64;
}

static bool read_number(const Call *call, const PlaitArgument *argument, PyObject *value, int number) {
    Slot *slot = &call->slots[number];
    PlaitTensor *tensor = &call->tensors[number];
    *tensor = (PlaitTensor){&slot->number, .type = PLAIT_F64};
    PyObject *whole = is_integer(argument->type) && PyIndex_Check(value) ? PyNumber_Index(value) : NULL;
    if (whole) {
        const bool fits = read_integer(whole, slot, &tensor->type);
        Py_DECREF(whole);
        if (fits) return true;
        PyErr_Clear();
        return raise_formatted(call->state, "InputError", "'%s' is %s, which does not hold %R",
                               argument->name, argument->declaration, value);
    }
    if (PyFloat_Check(value) || !has_length(value)) {
        PyErr_Clear();
        slot->number.real = PyFloat_AsDouble(value);
        if (!PyErr_Occurred()) return true;
        if (!PyErr_ExceptionMatches(PyExc_TypeError)) return false;
        PyErr_Clear();
    }
    return raise_formatted(call->state, "ArgumentError", "'%s' is a %s, so it takes a number, not %R",
                           argument->name, argument->passing == PLAIT_AS_SCALAR ? "scalar" : "symbol",
                           (PyObject *)Py_TYPE(value));
}

/* ---- Arrays ---- */

/* DONE, FAILED, or the argument's own number if Python has to make a plain array of it. */
static int open_array(const Call *call, const PlaitArgument *argument, PyObject *array, int number) {
    Slot *slot = &call->slots[number];
    const ViewRequest request = {.name = argument->name, .is_written = argument->written_by != 0};
    if (!view_open(call->state, array, &request, &slot->view)) {
        if (PyErr_ExceptionMatches(PyExc_MemoryError) || !PyErr_ExceptionMatches(PyExc_Exception))
            return FAILED;
        PyErr_Clear();
        return number;
    }
    slot->array = new_reference(array);
    PlaitTensor *tensor = &slot->view.tensor;
    /* The buffer protocol has no bf16, so such an array comes as its bits. */
    if (slot->view.buffer.obj && tensor->type == PLAIT_U16 && argument->type == PLAIT_BF16)
        tensor->type = PLAIT_BF16;
    call->tensors[number] = *tensor;
    call->strides[number] = slot->view.is_plain ? NULL : slot->view.strides;
    return slot->view.is_plain || slot->view.is_plain_but_for_strides ? DONE : number;
}

static int open_argument(const Call *call, int number, PyObject *positionals, PyObject *keywords) {
    const PlaitArgument *argument = plait_argument(call->module, number);
    PyObject *value = PyDict_GetItem(keywords, PyTuple_GetItem(call->binding->names, number));
    call->slots[number].array = NULL;
    call->tensors[number] = (PlaitTensor){0};
    call->strides[number] = NULL;
    const bool is_positional = argument->position && argument->position <= PyTuple_Size(positionals);
    if (is_positional ? value != NULL : !value && !argument->is_optional && argument->role != PLAIT_OUTPUT) {
        raise_formatted(call->state, "ArgumentError", "%s() %s '%s'", plait_info(call->module)->entry,
                        value ? "got multiple values for" : "is missing its argument", argument->name);
        return FAILED;
    }
    if (is_positional) value = PyTuple_GetItem(positionals, argument->position - 1);
    if (!value) return DONE;
    if (argument->passing == PLAIT_AS_ARRAY) return open_array(call, argument, value, number);
    return read_number(call, argument, value, number) ? DONE : FAILED;
}

/* ---- Results ---- */

static PyObject *make_result(const Call *call, const PlaitArgument *argument, int number) {
    int64_t shape[MAX_AXES], strides[MAX_AXES];
    if (argument->rank > MAX_AXES)
        return raise_formatted(call->state, "InputError", "'%s' has more than 8 axes", argument->name);
    if (failed(call->state, plait_argument_shape(call->module, number, call->sizes, shape)) ||
        (argument->has_strides &&
         failed(call->state, plait_argument_strides(call->module, number, call->sizes, strides))))
        return NULL;
    PyObject *maker = PyTuple_GetItem(call->binding->makers, number);
    return argument->has_strides ? PyObject_CallFunction(maker, "NN", tuple_of(shape, argument->rank),
                                                         tuple_of(strides, argument->rank))
                                 : PyObject_CallFunction(maker, "(N)", tuple_of(shape, argument->rank));
}

/* A module with state makes this wait for another thread's call. */
static bool find_sizes(const Call *call) {
    PyThreadState *thread = leave_python();
    const PlaitError *error = plait_infer_sizes_strided(call->module, call->tensors, call->strides,
                                                        call->binding->count, call->sizes);
    return_to_python(thread);
    return !failed(call->state, error);
}

static bool make_results(const Call *call) {
    bool has_sizes = false;
    for (int number = 0; number < call->binding->count; number++) {
        const PlaitArgument *argument = plait_argument(call->module, number);
        if (argument->role != PLAIT_OUTPUT || call->slots[number].array) continue;
        if (!has_sizes && !find_sizes(call)) return false;
        has_sizes = true;
        PyObject *array = make_result(call, argument, number);
        const int outcome = array ? open_array(call, argument, array, number) : FAILED;
        Py_XDECREF(array);
        if (outcome >= 0)
            raise_formatted(call->state, "InternalError", "the array that was made for '%s' is of no use",
                            argument->name);
        if (outcome != DONE) return false;
    }
    return true;
}

static PyObject *run(const Call *call) {
    const int count = call->opened;
    PyThreadState *thread = leave_python();
    const PlaitError *error =
        plait_call_strided(call->module, call->tensors, call->strides, count, usable_threads(0));
    return_to_python(thread);
    PyObject *results = failed(call->state, error) ? NULL : PyTuple_New(call->binding->result_count);
    for (int number = 0, at = 0; results && number < count; number++)
        if (plait_argument(call->module, number)->role == PLAIT_OUTPUT)
            PyTuple_SetItem(results, at++, new_reference(call->slots[number].array));
    return results;
}

static PyObject *open_and_run(Call *call, PyObject *positionals, PyObject *keywords) {
    int outcome = DONE;
    while (outcome == DONE && call->opened < call->binding->count)
        outcome = open_argument(call, call->opened++, positionals, keywords);
    PyObject *answer = outcome >= 0                            ? PyLong_FromLong(outcome)
                       : outcome == DONE && make_results(call) ? run(call)
                                                               : NULL;
    for (Slot *slot = call->slots; slot < call->slots + call->opened; slot++) {
        if (slot->array) view_close(&slot->view);
        Py_XDECREF(slot->array);
    }
    return answer;
}

/* Every size is an argument, so there are no more sizes than arguments. */
static PyObject *run_with_many(Call *call, PyObject *positionals, PyObject *keywords) {
    const size_t count = (size_t)call->binding->count;
    call->slots = PyMem_Malloc(count * sizeof *call->slots);
    call->tensors = PyMem_Malloc(count * sizeof *call->tensors);
    call->strides = (const int64_t **)PyMem_Malloc(count * sizeof *call->strides);
    call->sizes = PyMem_Malloc(count * sizeof *call->sizes);
    PyObject *answer = call->slots && call->tensors && call->strides && call->sizes
                           ? open_and_run(call, positionals, keywords)
                           : PyErr_NoMemory();
    PyMem_Free(call->slots);
    PyMem_Free(call->tensors);
    PyMem_Free((void *)call->strides);
    PyMem_Free(call->sizes);
    return answer;
}

static PyObject *call_sdfg(SdfgBinding *binding, PyObject *const *arguments, Py_ssize_t count) {
    if (count != 2 || !PyTuple_Check(arguments[0]) || !PyDict_Check(arguments[1]))
        return PyErr_Format(PyExc_TypeError, "the call takes a tuple and a dict");
    Slot slots[STACK_ARGUMENTS];
    PlaitTensor tensors[STACK_ARGUMENTS];
    const int64_t *strides[STACK_ARGUMENTS];
    int64_t sizes[STACK_ARGUMENTS];
    Call call = {binding, binding->compiled->state, binding->compiled->handle, slots, tensors, strides, sizes,
                 0};
    return (binding->count <= STACK_ARGUMENTS ? open_and_run : run_with_many)(&call, arguments[0],
                                                                              arguments[1]);
}

static PyMethodDef call_method = {"call", METHOD(call_sdfg), METH_FASTCALL, NULL};

static bool name_arguments(SdfgBinding *binding) {
    binding->names = PyTuple_New(binding->count);
    for (int number = 0; binding->names && number < binding->count; number++) {
        const PlaitArgument *argument = plait_argument(binding->compiled->handle, number);
        PyObject *name = PyUnicode_InternFromString(argument->name);
        if (!name || PyTuple_SetItem(binding->names, number, name) < 0) return false;
        binding->result_count += argument->role == PLAIT_OUTPUT;
    }
    return binding->names != NULL;
}

PyObject *compiled_bind_sdfg(Compiled *compiled, PyObject *makers) {
    const PlaitInfo *info = plait_info(compiled->handle);
    if (!info->is_sdfg)
        return raise_formatted(compiled->state, "InputError", "'%s' is not an SDFG", info->entry);
    if (!PyTuple_Check(makers) || PyTuple_Size(makers) != info->argument_count)
        return PyErr_Format(PyExc_TypeError, "bind_sdfg() takes a tuple of %d", info->argument_count);
    SdfgBinding *binding = new_object(compiled->state, SDFG_BINDING_TYPE);
    if (!binding) return NULL;
    binding->compiled = (Compiled *)new_reference(compiled);
    binding->makers = new_reference(makers);
    binding->count = info->argument_count;
    PyObject *callable =
        name_arguments(binding) ? PyCFunction_NewEx(&call_method, (PyObject *)binding, NULL) : NULL;
    Py_DECREF((PyObject *)binding);
    return callable;
}

static PyType_Slot slots[] = {{Py_tp_new, refuse_new}, {Py_tp_dealloc, free_binding}, {0}};
static PyType_Spec spec = {"plait._native.SdfgBinding", sizeof(SdfgBinding), 0, Py_TPFLAGS_DEFAULT, slots};

bool add_sdfg_binding(PyObject *module) {
    return add_type(module, SDFG_BINDING_TYPE, &spec);
}
