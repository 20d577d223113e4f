/* Ref, a reference to chunks: copy, reduce, split and group. queries.c has the rest of its methods. */
#include "chunks.h"

#include <structmember.h>

PyObject *ref_new(Chunks *chunks, PlaitRef at) {
    Ref *ref = PyObject_New(Ref, chunks->state->types[REF_TYPE]);
    if (!ref) return NULL;
    ref->chunks = (Chunks *)new_reference(chunks);
    ref->at = at;
    return (PyObject *)ref;
}

static void free_ref(Ref *ref) {
    Py_DECREF((PyObject *)ref->chunks);
    free_object(ref);
}

/* ---- Transfers ---- */

static bool read_hints(PyObject *const *values, PlaitHints *hints) {
    return integer_or(values[0], -1, &hints->send_threadblock) &&
           integer_or(values[1], -1, &hints->recv_threadblock) && integer_or(values[2], -1, &hints->channel);
}

static bool read_other(Ref *ref, const char *function, PyObject *value, PlaitRef *other) {
    if (Py_TYPE(value) != Py_TYPE((PyObject *)ref)) {
        PyObject *nothing = value == Py_None ? raise_unwritten(ref->chunks) : new_reference(Py_None);
        if (nothing)
            PyErr_Format(PyExc_TypeError, "%s() takes a reference from chunk(), not %R", function, value);
        Py_XDECREF(nothing);
        return false;
    }
    *other = ((Ref *)value)->at;
    if (((Ref *)value)->chunks == ref->chunks) return true;
    raise_usage(ref->chunks->state, "the two references belong to different programs");
    return false;
}

static bool record(Chunks *chunks, bool reduces, PlaitRef from, PlaitRef to, const PlaitHints *hints) {
    chunks->transfer_count++;
    if (!chunks->journal) return true;
    PyObject *entry =
        Py_BuildValue("OiN(iOi)(iOi)i(LLL)", chunks->path, chunks->line, PyBool_FromLong(reduces), from.rank,
                      buffer_name(chunks, from.buffer), from.index, to.rank, buffer_name(chunks, to.buffer),
                      to.index, from.size, (long long)hints->send_threadblock,
                      (long long)hints->recv_threadblock, (long long)hints->channel);
    const bool recorded = entry && PyList_Append(chunks->journal, entry) == 0;
    Py_XDECREF(entry);
    return recorded;
}

/* As in the standard collectives, a peer's input means the sender's part of a buffer that holds it. */
static bool translate_destination(const Ref *ref, int64_t rank, int *buffer, int64_t *index) {
    if (!ref->chunks->translate ||
        (*index == PLAIT_KEEP && (*buffer == PLAIT_KEEP || *buffer >= PLAIT_BUFFER_SCRATCH)))
        return true;
    if (*buffer == PLAIT_KEEP) *buffer = ref->at.buffer;
    if (*index == PLAIT_KEEP) *index = ref->at.index;
    return translate(ref->chunks, *buffer == PLAIT_BUFFER_INPUT ? ref->at.rank : rank, buffer, index);
}

/* A transfer is recorded even if the listener raised an exception while it was made. */
static bool transferred(Chunks *chunks, const PlaitError *error, bool reduces, PlaitRef from, PlaitRef to,
                        const PlaitHints *hints) {
    if (error) return !program_failed(chunks->state, error);
    if (!PyErr_Occurred()) return record(chunks, reduces, from, to, hints);
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    record(chunks, reduces, from, to, hints);
    PyErr_Restore(type, value, traceback);
    return false;
}

static PyObject *ref_copy(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    static const Signature signature = {"copy", 1, {"dst", "buffer", "index", "sendtb", "recvtb", "ch"}};
    Chunks *chunks = ref->chunks;
    PyObject *values[6] = {0};
    int64_t rank, index;
    int buffer = PLAIT_KEEP;
    PlaitHints hints;
    if (!unpack(&signature, arguments, count, keywords, values) || !integer_or(values[0], 0, &rank) ||
        (values[1] && values[1] != Py_None && !buffer_number(chunks, values[1], &buffer)) ||
        !integer_or(values[2], PLAIT_KEEP, &index) || !read_hints(values + 3, &hints) ||
        !translate_destination(ref, rank, &buffer, &index) || !place_at_caller(chunks))
        return NULL;
    PlaitRef to = {0};
    const PlaitError *error = plait_copy(chunks->handle, ref->at, rank, buffer, index, &hints, &to);
    to = named_as(chunks, to, buffer == PLAIT_KEEP ? ref->at.buffer : buffer);
    return transferred(chunks, error, false, ref->at, to, &hints) ? ref_new(chunks, to) : NULL;
}

static PyObject *ref_reduce(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    static const Signature signature = {"reduce", 1, {"other_chunkref", "sendtb", "recvtb", "ch"}};
    Chunks *chunks = ref->chunks;
    PyObject *values[4] = {0};
    PlaitRef other;
    PlaitHints hints;
    if (!unpack(&signature, arguments, count, keywords, values) ||
        !read_other(ref, "reduce", values[0], &other) || !read_hints(values + 1, &hints) ||
        !place_at_caller(chunks))
        return NULL;
    const PlaitError *error = plait_reduce(chunks->handle, ref->at, other, &hints);
    return transferred(chunks, error, true, other, ref->at, &hints) ? new_reference(ref) : NULL;
}

/* ---- Parts and wholes ---- */

static PyObject *derived(Ref *ref, const PlaitError *error, const PlaitRef *at) {
    if (program_failed(ref->chunks->state, error)) return NULL;
    return ref_new(ref->chunks, named_as(ref->chunks, *at, ref->at.buffer));
}

static PyObject *ref_split(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    static const Signature signature = {"split", 1, {"num"}};
    PyObject *value = NULL;
    int64_t part_count, number = 0;
    if (!unpack(&signature, arguments, count, keywords, &value) || !integer_or(value, 0, &part_count) ||
        !place_at_caller(ref->chunks))
        return NULL;
    PyObject *parts = PyList_New(0);
    while (parts && (number == 0 || number < part_count)) {
        PlaitRef at;
        PyObject *part =
            derived(ref, plait_split(ref->chunks->handle, ref->at, part_count, number++, &at), &at);
        if (!part || PyList_Append(parts, part) < 0) Py_CLEAR(parts);
        Py_XDECREF(part);
    }
    return parts;
}

static PyObject *ref_group(Ref *ref, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    static const Signature signature = {"group", 1, {"other"}};
    PyObject *value = NULL;
    PlaitRef other, whole;
    if (!unpack(&signature, arguments, count, keywords, &value) || !read_other(ref, "group", value, &other) ||
        !place_at_caller(ref->chunks))
        return NULL;
    return derived(ref, plait_group(ref->chunks->handle, ref->at, other, &whole), &whole);
}

/* ---- As a value ---- */

static PyObject *ref_buffer(Ref *ref, void *unused) {
    (void)unused;
    return new_reference(buffer_name(ref->chunks, ref->at.buffer));
}

static PyObject *ref_repr(Ref *ref) {
    return PyUnicode_FromFormat("Ref(rank=%d, buffer=%R, index=%d, size=%d)", ref->at.rank,
                                buffer_name(ref->chunks, ref->at.buffer), ref->at.index, ref->at.size);
}

static PyObject *ref_compare(Ref *ref, Ref *other, int relation) {
    if (Py_TYPE((PyObject *)other) != Py_TYPE((PyObject *)ref) || (relation != Py_EQ && relation != Py_NE))
        Py_RETURN_NOTIMPLEMENTED;
    const bool same = ref->chunks == other->chunks && !memcmp(&ref->at, &other->at, sizeof ref->at);
    return PyBool_FromLong(same == (relation == Py_EQ));
}

static Py_hash_t ref_hash(Ref *ref) {
    const int fields[] = {ref->at.rank, ref->at.buffer, ref->at.index, ref->at.size};
    size_t hash = 0;
    for (int at = 0; at < COUNT_OF(fields); at++) hash = hash * 1000003 + (size_t)fields[at];
    return (Py_hash_t)(hash & PY_SSIZE_T_MAX);
}

/* A reference never changes, so it is its own copy. */
static PyObject *ref_itself(Ref *ref, PyObject *unused) {
    (void)unused;
    return new_reference(ref);
}

#define REF_METHOD(name, function, parameters, text) \
    { name, METHOD(function), METH_FASTCALL | METH_KEYWORDS, name "($self, /, " parameters ")\n--\n\n" text }

static PyMethodDef methods[] = {
    REF_METHOD("copy", ref_copy, "dst, buffer=None, index=-1, sendtb=-1, recvtb=-1, ch=-1",
               "Copies the chunks to rank dst, and returns the reference to them there."),
    REF_METHOD("reduce", ref_reduce, "other_chunkref, sendtb=-1, recvtb=-1, ch=-1",
               "Adds the other chunks to these, and returns this reference."),
    REF_METHOD("split", ref_split, "num", "A list of references to num equal parts."),
    REF_METHOD("group", ref_group, "other", "One reference to both, which must touch."),
    REF_METHOD("get_origin_rank", ref_origin_rank, "index=0", "The rank whose input the chunk came from."),
    REF_METHOD("get_origin_index", ref_origin_index, "index=0", "The chunk's place in that input."),
    REF_METHOD("get_dst_rank", ref_dst_rank, "index=0", "The rank that must get the chunk; -1 for all."),
    REF_METHOD("get_dst_index", ref_dst_index, "index=0", "The chunk's place in that rank's output."),
    REF_METHOD("contributions", ref_contributions, "index=0",
               "The input chunks that the chunk is the sum of, each as (rank, index, times)."),
    REF_METHOD("print_chunk_info", ref_print, "index=0", "Prints what the chunk holds."),
    {"__copy__", METHOD(ref_itself), METH_NOARGS, NULL},
    {"__deepcopy__", METHOD(ref_itself), METH_O, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"rank", T_INT, offsetof(Ref, at.rank), READONLY, NULL},
    {"index", T_INT, offsetof(Ref, at.index), READONLY, NULL},
    {"size", T_INT, offsetof(Ref, at.size), READONLY, NULL},
    {0},
};

static PyGetSetDef properties[] = {{"buffer", (getter)ref_buffer, NULL, NULL, NULL}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc, "The address of consecutive chunks. After an overwrite it means the new data."},
    {Py_tp_new, refuse_new},
    {Py_tp_dealloc, free_ref},
    {Py_tp_repr, ref_repr},
    {Py_tp_richcompare, ref_compare},
    {Py_tp_hash, ref_hash},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {Py_tp_getset, properties},
    {0},
};

static PyType_Spec spec = {"plait.msccl.Ref", sizeof(Ref), 0, Py_TPFLAGS_DEFAULT, slots};

bool add_ref(PyObject *module) {
    return add_type(module, REF_TYPE, &spec);
}
