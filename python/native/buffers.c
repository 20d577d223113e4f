/* From the names and addresses that scripts use to those of the library. */
#include "chunks.h"

static bool add_slice(Chunks *chunks, PyObject *name, int *number) {
    PyObject *text = PyObject_Str(name);
    PyObject *bytes = text ? PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace") : NULL;
    bool added = bytes &&
                 !failed(chunks->state, plait_add_slice(chunks->handle, PyBytes_AsString(bytes), number)) &&
                 PyList_Append(chunks->buffers, name) == 0;
    PyObject *value = added ? PyLong_FromLong(*number) : NULL;
    added = value && PyDict_SetItem(chunks->buffer_numbers, name, value) == 0;
    Py_XDECREF(value);
    Py_XDECREF(bytes);
    Py_XDECREF(text);
    return added;
}

bool buffer_number(Chunks *chunks, PyObject *name, int *number) {
    for (*number = 0; *number < COUNT_OF(chunks->areas); ++*number)
        if (name == chunks->areas[*number]) return true;
    PyObject *known = PyDict_GetItemWithError(chunks->buffer_numbers, name);
    if (!known) return !PyErr_Occurred() && add_slice(chunks, name, number);
    *number = (int)PyLong_AsLong(known);
    return true;
}

PyObject *buffer_name(Chunks *chunks, int number) {
    return PyList_GetItem(chunks->buffers, number);
}

bool translate(Chunks *chunks, int64_t owner, int *buffer, int64_t *index) {
    if (!chunks->translate) return true;
    PyObject *address = PyObject_CallFunction(chunks->translate, "LOL", (long long)owner,
                                              buffer_name(chunks, *buffer), (long long)*index);
    PyObject *name, *position;
    const bool translated =
        address &&
        PyArg_Parse(address, "(OO);get_buffer_index() must return a buffer and an index", &name, &position) &&
        buffer_number(chunks, name, buffer) && integer_or(position, 0, index);
    Py_XDECREF(address);
    return translated;
}

PlaitRef named_as(const Chunks *chunks, PlaitRef ref, int buffer) {
    if (chunks->labels) ref.buffer = buffer;
    return ref;
}

bool refer(Chunks *chunks, PyObject *const *values, PlaitRef *ref) {
    int64_t rank, index, size;
    int buffer;
    if (!integer_or(values[0], 0, &rank) || !buffer_number(chunks, values[1], &buffer) ||
        !integer_or(values[2], 0, &index) || !integer_or(values[3], 1, &size) ||
        !translate(chunks, rank, &buffer, &index) ||
        program_failed(chunks->state, plait_chunk(chunks->handle, rank, buffer, index, size, ref)))
        return false;
    *ref = named_as(chunks, *ref, buffer);
    return true;
}

/* A copy onto itself reads the chunks and changes nothing. */
PyObject *raise_unwritten(Chunks *chunks) {
    const PlaitRef ref = chunks->unwritten;
    if (!ref.size) Py_RETURN_NONE;
    place_at(chunks, chunks->unwritten_path, chunks->unwritten_line);
    const PlaitError *error = plait_copy(chunks->handle, ref, ref.rank, PLAIT_KEEP, PLAIT_KEEP, NULL, NULL);
    return program_failed(chunks->state, error) ? NULL : new_reference(Py_None);
}
