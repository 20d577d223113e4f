/* Makes a Module. All that the compile needs is taken from Python first, so that it runs without the GIL. */
#include "compiled.h"

typedef struct {
    State *state;
    PlaitSource *source;
    PlaitOptions *options;
    PlaitArrays *inputs;
} Request;

static void request_free(const Request *request) {
    plait_arrays_free(request->inputs);
    plait_options_free(request->options);
    plait_source_free(request->source);
}

/* Without a text, the file is read. */
static bool read_source(Request *request, PyObject *text, PyObject *path) {
    PyObject *encoded = NULL;
    const char *bytes;
    Py_ssize_t length;
    if (!PyArg_Parse(text, "z#", &bytes, &length)) return false;
    if (path != Py_None && !PyUnicode_FSConverter(path, &encoded)) return false;
    const char *name = encoded ? PyBytes_AsString(encoded) : NULL;
    const PlaitError *error = bytes ? plait_source_from_text(name, bytes, (size_t)length, &request->source)
                                    : plait_source_read(name, &request->source);
    Py_XDECREF(encoded);
    return !failed(request->state, error);
}

static bool define(PlaitOptions *options, PyObject *name, PyObject *value) {
    PyObject *literal =
        PyBool_Check(value) ? PyUnicode_FromString(value == Py_True ? "true" : "false") : PyObject_Str(value);
    const char *name_text, *value_text;
    const bool is_text =
        literal && PyArg_Parse(name, "s", &name_text) && PyArg_Parse(literal, "s", &value_text);
    if (is_text) plait_define(options, name_text, value_text);
    Py_XDECREF(literal);
    return is_text;
}

static bool read_options(Request *request, const char *entry, PyObject *constants, int ranks) {
    if (failed(request->state, plait_options_new(&request->options))) return false;
    if (entry) plait_set_entry(request->options, entry);
    if (ranks) plait_set_ranks(request->options, ranks);
    PyObject *name, *value;
    for (Py_ssize_t at = 0; constants && PyDict_Next(constants, &at, &name, &value);)
        if (!define(request->options, name, value)) return false;
    return true;
}

static bool freeze(PlaitOptions *options, PyObject *names) {
    for (Py_ssize_t at = 0; at < PyTuple_Size(names); at++) {
        const char *name;
        if (!PyArg_Parse(PyTuple_GetItem(names, at), "s", &name)) return false;
        plait_freeze(options, name);
    }
    return true;
}

static bool add_input(Request *request, const PlaitArgument *parameter, PyObject *shapes) {
    PyObject *shape = PyMapping_GetItemString(shapes, parameter->name);
    View view;
    const bool added =
        shape && view_of_shape(request->state, shape, parameter, &view) &&
        !failed(request->state, plait_arrays_add(request->inputs, parameter->name, &view.tensor));
    Py_XDECREF(shape);
    return added;
}

/* The library wants arrays, so each shape gets the type that its parameter is declared with. */
static bool read_shapes(Request *request, PyObject *shapes) {
    PlaitModule *declared = NULL;
    bool is_read = !failed(request->state, plait_declare(request->source, request->options, &declared)) &&
                   !failed(request->state, plait_arrays_new(&request->inputs));
    const PlaitArgument *argument;
    for (int number = 0; is_read && (argument = plait_argument(declared, number)); number++)
        is_read = !is_parameter(argument) || add_input(request, argument, shapes);
    plait_module_free(declared);
    if (is_read) plait_set_inputs(request->options, request->inputs);
    return is_read;
}

static void take_note(void *data, PlaitMessageKind kind, const char *text) {
    Notes *notes = data;
    const size_t length = strlen(text) + 1;
    const bool is_news = kind == PLAIT_NOTE || kind == PLAIT_WARNING;
    char *grown = is_news ? realloc(notes->bytes, notes->length + length) : NULL;
    if (!grown) return;
    memcpy(grown + notes->length, text, length);
    *notes = (Notes){grown, notes->length + length};
}

typedef const PlaitError *Compiler(const PlaitSource *, const PlaitOptions *, PlaitModule **);

static PyObject *compile_with(Compiler *compiler, const Request *request) {
    Compiled *compiled = new_object(request->state, MODULE_TYPE);
    if (!compiled) return NULL;
    compiled->state = request->state;
    plait_set_listener(request->options, take_note, &compiled->notes);
    PyThreadState *thread = leave_python();
    const PlaitError *error = compiler(request->source, request->options, &compiled->handle);
    return_to_python(thread);
    if (failed(request->state, error)) Py_CLEAR(compiled);
    return (PyObject *)compiled;
}

PyObject *compiled_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"text", "path",  "entry",  "constants", "gradients", "shapes",  "target",
                            "load", "ranks", "frozen", "blas",      "units",     "builder", NULL};
    PyObject *text, *path = Py_None, *constants = NULL, *shapes = Py_None, *frozen = NULL, *compiled = NULL;
    const char *entry = NULL, *target = "cpu", *blas = NULL, *units = NULL, *builder = NULL;
    int gradients = false, load = true, ranks = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O$zO!pOspiO!zzz:Module", names, &text, &path,
                                     &entry, &PyDict_Type, &constants, &gradients, &shapes, &target, &load,
                                     &ranks, &PyTuple_Type, &frozen, &blas, &units, &builder))
        return NULL;
    Request request = {.state = PyType_GetModuleState(type)};
    if (read_source(&request, text, path) && read_options(&request, entry, constants, ranks) &&
        (!frozen || freeze(request.options, frozen)) &&
        (shapes == Py_None || read_shapes(&request, shapes))) {
        plait_set_gradients(request.options, gradients);
        plait_set_target(request.options, target);
        plait_set_blas(request.options, blas);
        plait_set_units(request.options, units);
        plait_set_builder(request.options, builder);
        compiled = compile_with(load ? plait_compile : plait_generate, &request);
    }
    request_free(&request);
    return compiled;
}

PyObject *compiled_declare(PyObject *module, PyObject *arguments) {
    PyObject *text, *path, *constants, *compiled = NULL;
    const char *entry;
    int ranks = 0;
    if (!PyArg_ParseTuple(arguments, "OOzO!|i:declare", &text, &path, &entry, &PyDict_Type, &constants,
                          &ranks))
        return NULL;
    Request request = {.state = state_of(module)};
    if (read_source(&request, text, path) && read_options(&request, entry, constants, ranks))
        compiled = compile_with(plait_declare, &request);
    request_free(&request);
    return compiled;
}
