/* Options: new_options(**settings), where each keyword is a plait_set_* function. None leaves the default. */
#include "native.h"

static const struct {
    const char *name;
    void (*set_integer)(PlaitOptions *, int64_t);
    void (*set_flag)(PlaitOptions *, bool);
    void (*set_text)(PlaitOptions *, const char *);
} setters[] = {
    {"root", .set_integer = plait_set_root},
    {"instances", .set_integer = plait_set_instances},
    {"protocol", .set_text = plait_set_protocol},
    {"manual_threadblocks", .set_flag = plait_set_manual_threadblocks},
    {"interleaved", .set_flag = plait_set_interleaved},
    {"fusion", .set_flag = plait_set_fusion},
    {"hoist_waits", .set_flag = plait_set_hoist_waits},
    {"runtime", .set_text = plait_set_runtime},
    {"min_bytes", .set_integer = plait_set_min_bytes},
    {"max_bytes", .set_integer = plait_set_max_bytes},
    {"proof_bytes", .set_integer = plait_set_proof_bytes},
};

/* An exception, such as an interrupt, stays pending until the library's call returns. */
static void listen(void *listener, PlaitMessageKind kind, const char *text) {
    if (PyErr_Occurred()) return;
    PyObject *result = PyObject_CallFunction(listener, "iN", (int)kind, text_of(text));
    Py_XDECREF(result);
}

static bool set_by_table(PlaitOptions *handle, int number, PyObject *value) {
    int64_t integer;
    const char *text;
    if (setters[number].set_integer) {
        if (!integer_or(value, 0, &integer)) return false;
        setters[number].set_integer(handle, integer);
    } else if (setters[number].set_flag) {
        const int on = PyObject_IsTrue(value);
        if (on < 0) return false;
        setters[number].set_flag(handle, on);
    } else {
        if (!PyArg_Parse(value, "s", &text)) return false;
        setters[number].set_text(handle, text);
    }
    return true;
}

static bool is_named(PyObject *keyword, const char *name) {
    return PyUnicode_CompareWithASCIIString(keyword, name) == 0;
}

static bool set_option(State *state, Options *options, PyObject *keyword, PyObject *value) {
    if (is_named(keyword, "listener")) {
        options->listener = new_reference(value);
        plait_set_listener(options->handle, listen, value);
        return true;
    }
    if (is_named(keyword, "topology") && Py_TYPE(value) == state->types[TOPOLOGY_TYPE]) {
        options->topology = new_reference(value);
        plait_set_topology(options->handle, ((Topology *)value)->handle);
        return true;
    }
    for (int number = 0; number < COUNT_OF(setters); number++)
        if (is_named(keyword, setters[number].name)) return set_by_table(options->handle, number, value);
    PyErr_Format(PyExc_TypeError, "no option %R takes %R", keyword, value);
    return false;
}

static PyObject *new_options(PyObject *module, PyObject *arguments, PyObject *keywords) {
    State *state = state_of(module);
    Options *options = PyArg_ParseTuple(arguments, ":new_options") ? new_object(state, OPTIONS_TYPE) : NULL;
    bool made = options && !failed(state, plait_options_new(&options->handle));
    PyObject *keyword, *value;
    for (Py_ssize_t at = 0; made && keywords && PyDict_Next(keywords, &at, &keyword, &value);)
        made = value == Py_None || set_option(state, options, keyword, value);
    if (!made) Py_CLEAR(options);
    return (PyObject *)options;
}

static void free_options(Options *options) {
    plait_options_free(options->handle);
    Py_XDECREF(options->listener);
    Py_XDECREF(options->topology);
    free_object(options);
}

static PyObject *runtime_name(PyObject *module, PyObject *argument) {
    (void)module;
    int number;
    return PyArg_Parse(argument, "i", &number) ? text_of(plait_runtime_name(number)) : NULL;
}

static PyMethodDef functions[] = {
    {"new_options", METHOD(new_options), METH_VARARGS | METH_KEYWORDS, NULL},
    {"runtime_name", runtime_name, METH_O, NULL},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_new, refuse_new}, {Py_tp_dealloc, free_options}, {0}};
static PyType_Spec spec = {"plait._native.Options", sizeof(Options), 0, Py_TPFLAGS_DEFAULT, slots};

bool add_options(PyObject *module) {
    return add_type(module, OPTIONS_TYPE, &spec) && PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddIntConstant(module, "PROGRESS", PLAIT_PROGRESS) == 0;
}
