/* Turns the library's errors into the exceptions of plait.errors, and its strings into Python's. */
#include "native.h"

PyObject *text_of(const char *text) {
    if (!text) Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *path_of(const char *path) {
    if (!path) Py_RETURN_NONE;
    return PyUnicode_DecodeFSDefault(path);
}

static void raise_error(State *state, const char *class_name, const PlaitError *error) {
    PyObject *exception =
        PyObject_CallMethod(state->errors, class_name, "NNNii", text_of(error->message), text_of(error->text),
                            path_of(error->path), error->line, error->column);
    if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
}

static bool failed_as(State *state, const PlaitError *error, const char *input_class) {
    if (!error) return PyErr_Occurred() != NULL;
    const char *class_name = error->status == PLAIT_BAD_INPUT     ? input_class
                             : error->status == PLAIT_BAD_USAGE   ? "UsageError"
                             : error->status == PLAIT_UNAVAILABLE ? "UnavailableError"
                             : error->status == PLAIT_RANK_FAILED ? "RankFailedError"
                                                                  : "InternalError";
    if (!PyErr_Occurred()) raise_error(state, class_name, error);
    plait_error_free(error);
    return true;
}

bool failed(State *state, const PlaitError *error) {
    return failed_as(state, error, "InputError");
}

bool program_failed(State *state, const PlaitError *error) {
    return failed_as(state, error, "ProgramError");
}

PyObject *raise_usage(State *state, const char *message) {
    raise_error(state, "UsageError", &(PlaitError){.message = message});
    return NULL;
}

PyObject *raise_formatted(State *state, const char *class_name, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *message = PyUnicode_FromFormatV(format, values);
    va_end(values);
    PyObject *exception = PyObject_CallMethod(state->errors, class_name, "N", message);
    if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}
