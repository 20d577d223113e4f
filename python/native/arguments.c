/* Arguments of vector calls. The calls that scripts make millions of cannot afford a tuple and a dict each.
 */
#include "native.h"

static int position_of(const Signature *signature, PyObject *keyword) {
    for (int position = 0; signature->names[position]; position++)
        if (PyUnicode_CompareWithASCIIString(keyword, signature->names[position]) == 0) return position;
    return -1;
}

static bool unpack_keywords(const Signature *signature, PyObject *const *arguments, PyObject *keywords,
                            PyObject **values) {
    const Py_ssize_t count = PyTuple_Size(keywords);
    for (Py_ssize_t at = 0; at < count; at++) {
        PyObject *keyword = PyTuple_GetItem(keywords, at);
        const int position = position_of(signature, keyword);
        if (position < 0 || values[position]) {
            PyErr_Format(PyExc_TypeError, "%s() got %s argument %R", signature->function,
                         position < 0 ? "an unexpected keyword" : "multiple values for", keyword);
            return false;
        }
        values[position] = arguments[at];
    }
    return true;
}

bool unpack(const Signature *signature, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
            PyObject **values) {
    for (int position = 0; position < count; position++) {
        if (!signature->names[position]) {
            PyErr_Format(PyExc_TypeError, "%s() takes at most %d arguments, but was given %zd",
                         signature->function, position, count);
            return false;
        }
        values[position] = arguments[position];
    }
    if (keywords && !unpack_keywords(signature, arguments + count, keywords, values)) return false;
    for (int position = 0; position < signature->required; position++)
        if (!values[position]) {
            PyErr_Format(PyExc_TypeError, "%s() is missing its argument '%s'", signature->function,
                         signature->names[position]);
            return false;
        }
    return true;
}

bool integer_or(PyObject *value, int64_t otherwise, int64_t *integer) {
    *integer = otherwise;
    if (!value) return true;
    PyObject *whole = PyNumber_Index(value); /* Python 3.9 would cut a float short */
    if (!whole) return false;
    *integer = PyLong_AsLongLong(whole);
    Py_DECREF(whole);
    return *integer != -1 || !PyErr_Occurred();
}
