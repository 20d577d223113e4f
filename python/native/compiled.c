/* What a Module shows of itself: its arguments, their shapes, its texts and its files. */
#include "compiled.h"

static void free_compiled(Compiled *compiled) {
    plait_module_free(compiled->handle);
    free(compiled->notes.bytes);
    free_object(compiled);
}

/* Takes the item, which is NULL after an error. A failure drops the tuple. */
static void put(PyObject **tuple, int at, PyObject *item) {
    if (!item || PyTuple_SetItem(*tuple, at, item) < 0) Py_CLEAR(*tuple);
}

PyObject *tuple_of(const int64_t *numbers, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int at = 0; tuple && at < count; at++) put(&tuple, at, PyLong_FromLongLong(numbers[at]));
    return tuple;
}

static const char *role_of(const PlaitArgument *argument) {
    static const char *const names[] = {
        [PLAIT_INPUT] = "input", [PLAIT_OUTPUT] = "output", [PLAIT_SAVED] = "saved", [PLAIT_INOUT] = "inout"};
    return names[argument->role];
}

static const char *passing_of(const PlaitArgument *argument) {
    static const char *const names[] = {[PLAIT_AS_ARRAY] = "array",
                                        [PLAIT_AS_SCALAR] = "scalar",
                                        [PLAIT_AS_SYMBOL] = "symbol",
                                        [PLAIT_AS_RANK] = "rank",
                                        [PLAIT_AS_RANKS] = "ranks"};
    return names[argument->passing];
}

static PyObject *get_arguments(Compiled *compiled, void *unused) {
    (void)unused;
    const int count = plait_info(compiled->handle)->argument_count;
    PyObject *type = (PyObject *)compiled->state->types[ARGUMENT_TYPE], *tuple = PyTuple_New(count);
    for (int number = 0; tuple && number < count; number++) {
        const PlaitArgument *each = plait_argument(compiled->handle, number);
        put(&tuple, number,
            PyObject_CallFunction(type, "((ssisIIssiN))", each->name, plait_type_name(each->type), each->rank,
                                  role_of(each), each->read_by, each->written_by, each->declaration,
                                  passing_of(each), each->position, PyBool_FromLong(each->has_strides)));
    }
    return tuple;
}

static PyObject *get_size_names(Compiled *compiled, void *unused) {
    (void)unused;
    const PlaitInfo *info = plait_info(compiled->handle);
    PyObject *tuple = PyTuple_New(info->size_count);
    for (int at = 0; tuple && at < info->size_count; at++) put(&tuple, at, text_of(info->size_names[at]));
    return tuple;
}

static PyObject *get_entry(Compiled *compiled, void *unused) {
    (void)unused;
    return text_of(plait_info(compiled->handle)->entry);
}

static PyObject *get_from_cache(Compiled *compiled, void *unused) {
    (void)unused;
    return PyBool_FromLong(plait_info(compiled->handle)->from_cache);
}

static PyObject *get_is_sdfg(Compiled *compiled, void *unused) {
    (void)unused;
    return PyBool_FromLong(plait_info(compiled->handle)->is_sdfg);
}

static PyObject *get_notes(Compiled *compiled, void *unused) {
    (void)unused;
    const Notes notes = compiled->notes;
    int count = 0;
    for (size_t at = 0; at < notes.length; at++) count += !notes.bytes[at];
    PyObject *tuple = PyTuple_New(count);
    const char *note = notes.bytes;
    for (int at = 0; tuple && at < count; at++, note += strlen(note) + 1) put(&tuple, at, text_of(note));
    return tuple;
}

static PyObject *text_of_kind(Compiled *compiled, PlaitTextKind kind) {
    const char *text;
    return failed(compiled->state, plait_module_text(compiled->handle, kind, &text)) ? NULL : text_of(text);
}

static PyObject *compiled_ir(Compiled *compiled, PyObject *unused) {
    (void)unused;
    return text_of_kind(compiled, PLAIT_TEXT_IR);
}

static PyObject *compiled_explanation(Compiled *compiled, PyObject *unused) {
    (void)unused;
    return text_of_kind(compiled, PLAIT_TEXT_EXPLANATION);
}

static PyObject *by_file(Compiled *compiled, bool kinds) {
    PyObject *files = PyDict_New();
    const PlaitFile *file;
    for (int number = 0; files && (file = plait_file(compiled->handle, number)); number++) {
        PyObject *text = text_of(kinds ? file->kind : file->text);
        if (!text || PyDict_SetItemString(files, file->name, text) < 0) Py_CLEAR(files);
        Py_XDECREF(text);
    }
    return files;
}

static PyObject *compiled_files(Compiled *compiled, PyObject *unused) {
    (void)unused;
    return by_file(compiled, false);
}

static PyObject *compiled_file_kinds(Compiled *compiled, PyObject *unused) {
    (void)unused;
    return by_file(compiled, true);
}

static PyObject *compiled_timers(Compiled *compiled, PyObject *unused) {
    (void)unused;
    int timers = 0;
    while (plait_timer(compiled->handle, timers, NULL, NULL)) timers++;
    PyObject *tuple = PyTuple_New(timers);
    for (int number = 0; tuple && number < timers; number++) {
        double seconds = 0;
        int64_t count = 0;
        const char *name = plait_timer(compiled->handle, number, &seconds, &count);
        put(&tuple, number, Py_BuildValue("NdL", text_of(name), seconds, (long long)count));
    }
    return tuple;
}

static PyObject *compiled_reset(Compiled *compiled, PyObject *unused) {
    (void)unused;
    PyThreadState *thread = leave_python();
    plait_reset(compiled->handle);
    return_to_python(thread);
    Py_RETURN_NONE;
}

/* ---- Sizes and shapes, from the shapes of the forward function's inputs ---- */

static bool read_input_shapes(Compiled *compiled, PyObject *shapes, View *views, PlaitTensor *tensors) {
    const PlaitArgument *argument;
    Py_ssize_t taken = 0;
    for (int number = 0; (argument = plait_argument(compiled->handle, number)); number++) {
        if (!is_parameter(argument)) continue;
        PyObject *shape = PyDict_Check(shapes) ? PyMapping_GetItemString(shapes, argument->name)
                                               : PySequence_GetItem(shapes, taken++);
        const bool is_read = shape && view_of_shape(compiled->state, shape, argument, &views[number]);
        Py_XDECREF(shape);
        if (!is_read) return false;
        tensors[number] = views[number].tensor;
    }
    return true;
}

/* The caller frees them with PyMem_Free(). NULL with an exception. */
static int64_t *infer_sizes(Compiled *compiled, PyObject *shapes) {
    const PlaitInfo *info = plait_info(compiled->handle);
    View *views = PyMem_Malloc((size_t)info->argument_count * sizeof *views);
    PlaitTensor *tensors = PyMem_Malloc((size_t)info->argument_count * sizeof *tensors);
    int64_t *sizes = PyMem_Malloc((size_t)info->size_count * sizeof *sizes);
    if (!views || !tensors || !sizes) PyErr_NoMemory();
    const bool inferred =
        views && tensors && sizes && read_input_shapes(compiled, shapes, views, tensors) &&
        !failed(compiled->state, plait_infer_sizes(compiled->handle, tensors, info->argument_count, sizes));
    PyMem_Free(views);
    PyMem_Free(tensors);
    if (inferred) return sizes;
    PyMem_Free(sizes);
    return NULL;
}

static PyObject *compiled_sizes(Compiled *compiled, PyObject *input_shapes) {
    int64_t *sizes = infer_sizes(compiled, input_shapes);
    PyObject *tuple = sizes ? tuple_of(sizes, plait_info(compiled->handle)->size_count) : NULL;
    PyMem_Free(sizes);
    return tuple;
}

static PyObject *shape_of(Compiled *compiled, int number, const int64_t *sizes) {
    int64_t shape[MAX_AXES];
    if (failed(compiled->state, plait_argument_shape(compiled->handle, number, sizes, shape))) return NULL;
    return tuple_of(shape, plait_argument(compiled->handle, number)->rank);
}

static PyObject *compiled_shapes(Compiled *compiled, PyObject *input_shapes) {
    const int count = plait_info(compiled->handle)->argument_count;
    int64_t *sizes = infer_sizes(compiled, input_shapes);
    PyObject *tuple = sizes ? PyTuple_New(count) : NULL;
    for (int number = 0; tuple && number < count; number++)
        put(&tuple, number, shape_of(compiled, number, sizes));
    PyMem_Free(sizes);
    return tuple;
}

/* ---- The types ---- */

static PyMethodDef methods[] = {
    {"bind", METHOD(compiled_bind), METH_VARARGS | METH_KEYWORDS, NULL},
    {"bind_sdfg", METHOD(compiled_bind_sdfg), METH_O, NULL},
    {"file_kinds", METHOD(compiled_file_kinds), METH_NOARGS, NULL},
    {"timers", METHOD(compiled_timers), METH_NOARGS, NULL},
    {"reset", METHOD(compiled_reset), METH_NOARGS, NULL},
    {"sizes", METHOD(compiled_sizes), METH_O, NULL},
    {"shapes", METHOD(compiled_shapes), METH_O, NULL},
    {"ir", METHOD(compiled_ir), METH_NOARGS, NULL},
    {"explanation", METHOD(compiled_explanation), METH_NOARGS, NULL},
    {"files", METHOD(compiled_files), METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef attributes[] = {
    {"entry", .get = (getter)get_entry},
    {"arguments", .get = (getter)get_arguments},
    {"size_names", .get = (getter)get_size_names},
    {"from_cache", .get = (getter)get_from_cache},
    {"notes", .get = (getter)get_notes},
    {"is_sdfg", .get = (getter)get_is_sdfg},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_new, compiled_new},
                              {Py_tp_dealloc, free_compiled},
                              {Py_tp_methods, methods},
                              {Py_tp_getset, attributes},
                              {0}};
static PyType_Spec spec = {"plait._native.Module", sizeof(Compiled), 0, Py_TPFLAGS_DEFAULT, slots};

static PyStructSequence_Field argument_fields[] = {{"name", NULL},
                                                   {"dtype", NULL},
                                                   {"rank", NULL},
                                                   {"role", NULL},
                                                   {"read_by", NULL},
                                                   {"written_by", NULL},
                                                   {"declaration", NULL},
                                                   {"passing", NULL},
                                                   {"position", NULL},
                                                   {"has_strides", NULL},
                                                   {0}};
static PyStructSequence_Desc argument_description = {"plait._native.Argument", NULL, argument_fields,
                                                     COUNT_OF(argument_fields) - 1};

static PyMethodDef functions[] = {{"declare", compiled_declare, METH_VARARGS, NULL}, {0}};

bool add_compiled(PyObject *module) {
    PyTypeObject *argument_type = PyStructSequence_NewType(&argument_description);
    state_of(module)->types[ARGUMENT_TYPE] = argument_type;
    return argument_type && PyModule_AddType(module, argument_type) == 0 &&
           add_type(module, MODULE_TYPE, &spec) && PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddIntConstant(module, "FORWARD", PLAIT_FORWARD) == 0 &&
           PyModule_AddIntConstant(module, "BACKWARD", PLAIT_BACKWARD) == 0;
}
