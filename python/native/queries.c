/* The methods of Ref that ask what a chunk holds. */
#include "chunks.h"

typedef struct {
    PyObject *const *arguments;
    Py_ssize_t count;
    PyObject *keywords;
} Call;

static bool read_offset(const char *function, Call call, int64_t *offset) {
    const Signature signature = {function, 0, {"index"}};
    PyObject *value = NULL;
    return unpack(&signature, call.arguments, call.count, call.keywords, &value) &&
           integer_or(value, 0, offset);
}

/* The method get_FIELD(). In a custom collective, the answer is that field of the user's own object. */
static PyObject *field_of(Ref *ref, const char *function, bool of_destination, bool of_index, Call call) {
    Chunks *chunks = ref->chunks;
    int64_t offset;
    PlaitOrigin found;
    if (!read_offset(function, call, &offset) || !place_at_caller(chunks)) return NULL;
    const PlaitError *error = of_destination && !chunks->labels
                                  ? plait_destination(chunks->handle, ref->at, offset, &found)
                                  : plait_origin(chunks->handle, ref->at, offset, &found);
    if (program_failed(chunks->state, error)) return NULL;
    if (!chunks->labels) return PyLong_FromLong(of_index ? found.index : found.rank);
    PyObject *row = PySequence_GetItem(chunks->labels, found.rank);
    PyObject *label = row ? PySequence_GetItem(row, found.index) : NULL;
    PyObject *field = label ? PyObject_GetAttrString(label, function + strlen("get_")) : NULL;
    Py_XDECREF(label);
    Py_XDECREF(row);
    return field;
}

PyObject *ref_origin_rank(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    return field_of(ref, "get_origin_rank", false, false, (Call){arguments, count, keywords});
}

PyObject *ref_origin_index(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    return field_of(ref, "get_origin_index", false, true, (Call){arguments, count, keywords});
}

PyObject *ref_dst_rank(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    return field_of(ref, "get_dst_rank", true, false, (Call){arguments, count, keywords});
}

PyObject *ref_dst_index(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    return field_of(ref, "get_dst_index", true, true, (Call){arguments, count, keywords});
}

PyObject *ref_contributions(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    int64_t offset;
    const PlaitContribution *terms;
    int term_count;
    if (!read_offset("contributions", (Call){arguments, count, keywords}, &offset) ||
        !place_at_caller(ref->chunks) ||
        program_failed(ref->chunks->state,
                       plait_contributions(ref->chunks->handle, ref->at, offset, &terms, &term_count)))
        return NULL;
    PyObject *list = PyList_New(term_count);
    for (int at = 0; list && at < term_count; at++) {
        const PlaitContribution term = terms[at];
        PyObject *item = Py_BuildValue("iiL", term.origin.rank, term.origin.index, (long long)term.times);
        if (!item || PyList_SetItem(list, at, item) < 0) Py_CLEAR(list);
    }
    return list;
}

PyObject *ref_print(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    int64_t offset;
    if (!read_offset("print_chunk_info", (Call){arguments, count, keywords}, &offset)) return NULL;
    return PyObject_CallMethod((PyObject *)ref->chunks, "show", "OL", ref, (long long)offset);
}
