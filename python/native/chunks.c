/* Chunks, a chunk program: making one, the calls on it as a whole, and chunk(), which uses the current one.
 */
#include "chunks.h"

#include <structmember.h>

/* ---- Making and freeing ---- */

static Chunks *chunks_without_handle(State *state, Options *options, PyObject *areas) {
    Chunks *chunks = new_object(state, CHUNKS_TYPE);
    if (!chunks) return NULL;
    chunks->state = state;
    chunks->options = (Options *)new_reference(options);
    bool made = (chunks->buffers = PySequence_List(areas)) != NULL &&
                (chunks->buffer_numbers = PyDict_New()) != NULL &&
                (chunks->path = PyBytes_FromString("")) != NULL;
    for (int area = 0; made && area < COUNT_OF(chunks->areas); area++) {
        chunks->areas[area] = buffer_name(chunks, area);
        made = chunks->areas[area] != NULL;
    }
    if (!made) Py_CLEAR(chunks);
    return chunks;
}

static PyObject *chunks_unless(Chunks *chunks, const PlaitError *error) {
    if (program_failed(chunks->state, error)) Py_CLEAR(chunks);
    return (PyObject *)chunks;
}

static PlaitCollective collective_named(const char *name) {
    PlaitCollective collective = 0;
    while (plait_collective_name(collective) && strcmp(plait_collective_name(collective), name) != 0)
        collective++;
    return collective;
}

static PyObject *new_chunks(PyObject *module, PyObject *arguments) {
    State *state = state_of(module);
    const char *name, *collective;
    long long ranks, chunk_factor;
    int in_place;
    Options *options;
    PyObject *areas;
    if (!PyArg_ParseTuple(arguments, "ssLLpO!O:new_chunks", &name, &collective, &ranks, &chunk_factor,
                          &in_place, state->types[OPTIONS_TYPE], &options, &areas))
        return NULL;
    Chunks *chunks = chunks_without_handle(state, options, areas);
    if (!chunks) return NULL;
    return chunks_unless(chunks, plait_chunks_new(name, collective_named(collective), ranks, chunk_factor,
                                                  in_place, options->handle, &chunks->handle));
}

static PyObject *new_custom_chunks(PyObject *module, PyObject *arguments) {
    State *state = state_of(module);
    const char *name, *given;
    int ranks, inputs, outputs, in_place;
    Py_ssize_t given_count;
    Options *options;
    PyObject *areas;
    if (!PyArg_ParseTuple(arguments, "siiipy#O!O:new_custom_chunks", &name, &ranks, &inputs, &outputs,
                          &in_place, &given, &given_count, state->types[OPTIONS_TYPE], &options, &areas))
        return NULL;
    if (given_count != (int64_t)ranks * inputs)
        return raise_usage(state, "new_custom_chunks() needs one flag for each input chunk");
    Chunks *chunks = chunks_without_handle(state, options, areas);
    if (!chunks) return NULL;
    return chunks_unless(chunks,
                         plait_chunks_new_custom(name, ranks, inputs, outputs, in_place, (const bool *)given,
                                                 options->handle, &chunks->handle));
}

static int visit_chunks(Chunks *chunks, visitproc visit, void *arg) {
    PyObject *held[] = {(PyObject *)Py_TYPE((PyObject *)chunks),
                        chunks->buffers,
                        chunks->buffer_numbers,
                        chunks->show,
                        chunks->translate,
                        chunks->labels,
                        chunks->journal};
    for (int at = 0; at < COUNT_OF(held); at++) Py_VISIT(held[at]);
    return 0;
}

static int clear_hooks(Chunks *chunks) {
    PyObject **hooks[] = {&chunks->show, &chunks->translate, &chunks->labels, &chunks->journal};
    for (int at = 0; at < COUNT_OF(hooks); at++) Py_CLEAR(*hooks[at]);
    return 0;
}

static void free_chunks(Chunks *chunks) {
    PyObject_GC_UnTrack(chunks);
    plait_chunks_free(chunks->handle);
    clear_hooks(chunks);
    forget_places(chunks);
    Py_XDECREF(chunks->buffers);
    Py_XDECREF(chunks->buffer_numbers);
    Py_XDECREF((PyObject *)chunks->options);
    free_object(chunks);
}

/* ---- Methods ---- */

static PyObject *chunks_at(Chunks *chunks, PyObject *arguments) {
    PyObject *path;
    int line;
    if (!PyArg_ParseTuple(arguments, "O&i:at", PyUnicode_FSConverter, &path, &line)) return NULL;
    place_at(chunks, path, line);
    Py_DECREF(path);
    Py_RETURN_NONE;
}

static PyObject *chunks_ref(Chunks *chunks, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *keywords) {
    static const Signature signature = {"ref", 3, {"rank", "buffer", "index", "size"}};
    PyObject *values[4] = {0};
    PlaitRef ref;
    if (!unpack(&signature, arguments, count, keywords, values) || !refer(chunks, values, &ref)) return NULL;
    return ref_new(chunks, ref);
}

static PyObject *chunks_length(Chunks *chunks, PyObject *arguments) {
    int rank, buffer;
    PyObject *name;
    if (!PyArg_ParseTuple(arguments, "iO:length", &rank, &name) || !buffer_number(chunks, name, &buffer))
        return NULL;
    return PyLong_FromLong(plait_buffer_length(chunks->handle, rank, buffer));
}

static PyObject *chunks_buffer_names(Chunks *chunks, PyObject *unused) {
    (void)unused;
    return PyList_AsTuple(chunks->buffers);
}

static PyObject *chunks_replay(Chunks *chunks, PyObject *arguments) {
    PyObject *path, *from_name, *to_name;
    int line, reduces;
    PlaitRef from, to;
    long long send, receive, channel;
    if (!PyArg_ParseTuple(arguments, "Sip(iOi)(iOi)i(LLL):replay", &path, &line, &reduces, &from.rank,
                          &from_name, &from.index, &to.rank, &to_name, &to.index, &from.size, &send, &receive,
                          &channel) ||
        !buffer_number(chunks, from_name, &from.buffer) || !buffer_number(chunks, to_name, &to.buffer))
        return NULL;
    to.size = from.size;
    const PlaitHints hints = {send, receive, channel};
    place_at(chunks, path, line);
    const PlaitError *error =
        reduces ? plait_reduce(chunks->handle, to, from, &hints)
                : plait_copy(chunks->handle, from, to.rank, to.buffer, to.index, &hints, NULL);
    return program_failed(chunks->state, error) ? NULL : new_reference(Py_None);
}

static PyObject *chunks_raise_unwritten(Chunks *chunks, PyObject *unused) {
    (void)unused;
    return raise_unwritten(chunks);
}

static PyObject *chunks_expect_traced(Chunks *chunks, PyObject *unused) {
    (void)unused;
    return program_failed(chunks->state, plait_expect_traced(chunks->handle)) ? NULL : new_reference(Py_None);
}

static PyObject *chunks_check(Chunks *chunks, PyObject *unused) {
    (void)unused;
    const PlaitVerdict *verdict;
    if (program_failed(chunks->state, plait_chunks_check(chunks->handle, &verdict))) return NULL;
    return verdict_fields(verdict);
}

static PyObject *chunks_text(Chunks *chunks, PyObject *unused) {
    (void)unused;
    const char *text;
    return program_failed(chunks->state, plait_chunks_text(chunks->handle, &text)) ? NULL : text_of(text);
}

static PyObject *chunks_lower(Chunks *chunks, PyObject *argument) {
    Options *options;
    if (!PyArg_Parse(argument, "O!:lower", chunks->state->types[OPTIONS_TYPE], &options)) return NULL;
    PlaitSchedule *schedule;
    if (!program_failed(chunks->state, plait_lower(chunks->handle, options->handle, &schedule)))
        return schedule_new(chunks->state, schedule, options);
    plait_schedule_free(schedule);
    return NULL;
}

/* ---- The current program ---- */

static PyObject *set_current(PyObject *module, PyObject *chunks) {
    State *state = state_of(module);
    if (chunks != Py_None && Py_TYPE(chunks) != state->types[CHUNKS_TYPE])
        return PyErr_Format(PyExc_TypeError, "%R is not a chunk program", chunks);
    PyObject *before = state->current;
    state->current = chunks == Py_None ? NULL : new_reference(chunks);
    Py_XDECREF(before);
    Py_RETURN_NONE;
}

/* None stands for a chunk that exists and is unwritten. One past the end of a slice is an error. */
static PyObject *ref_if_written(Chunks *chunks, PlaitRef ref) {
    if (plait_is_written(chunks->handle, ref, 0)) return ref_new(chunks, ref);
    Py_XDECREF(chunks->unwritten_path);
    chunks->unwritten = ref;
    chunks->unwritten_path = new_reference(chunks->path);
    chunks->unwritten_line = chunks->line;
    if (ref.index >= plait_buffer_length(chunks->handle, ref.rank, ref.buffer))
        return raise_unwritten(chunks);
    Py_RETURN_NONE;
}

static PyObject *chunk(PyObject *module, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    static const Signature signature = {"chunk", 3, {"rank", "buffer", "index", "size"}};
    State *state = state_of(module);
    PyObject *values[4] = {0};
    if (!unpack(&signature, arguments, count, keywords, values)) return NULL;
    if (!state->current)
        return raise_usage(state, "chunk() needs a program: call it in `with MSCCLProgram(...):`");
    Chunks *chunks = (Chunks *)new_reference(state->current); /* a hook may end the block */
    PlaitRef ref;
    PyObject *result =
        place_at_caller(chunks) && refer(chunks, values, &ref) ? ref_if_written(chunks, ref) : NULL;
    Py_DECREF((PyObject *)chunks);
    return result;
}

static PyMethodDef functions[] = {
    {"new_chunks", new_chunks, METH_VARARGS, NULL},
    {"new_custom_chunks", new_custom_chunks, METH_VARARGS, NULL},
    {"set_current", set_current, METH_O, NULL},
    {"chunk", METHOD(chunk), METH_FASTCALL | METH_KEYWORDS,
     "chunk($module, /, rank, buffer, index, size=1)\n--\n\n"
     "A reference to chunks of the current program, or None if the first is unwritten."},
    {0},
};

static PyMethodDef methods[] = {
    {"at", METHOD(chunks_at), METH_VARARGS, NULL},
    {"ref", METHOD(chunks_ref), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"length", METHOD(chunks_length), METH_VARARGS, NULL},
    {"buffer_names", METHOD(chunks_buffer_names), METH_NOARGS, NULL},
    {"replay", METHOD(chunks_replay), METH_VARARGS, NULL},
    {"raise_unwritten", METHOD(chunks_raise_unwritten), METH_NOARGS, NULL},
    {"expect_traced", METHOD(chunks_expect_traced), METH_NOARGS, NULL},
    {"check", METHOD(chunks_check), METH_NOARGS, NULL},
    {"text", METHOD(chunks_text), METH_NOARGS, NULL},
    {"lower", METHOD(chunks_lower), METH_O, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"transfer_count", T_LONGLONG, offsetof(Chunks, transfer_count), READONLY, NULL},
    {"show", T_OBJECT_EX, offsetof(Chunks, show), 0, NULL},
    {"translate", T_OBJECT_EX, offsetof(Chunks, translate), 0, NULL},
    {"labels", T_OBJECT_EX, offsetof(Chunks, labels), 0, NULL},
    {"journal", T_OBJECT_EX, offsetof(Chunks, journal), 0, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, refuse_new},
    {Py_tp_dealloc, free_chunks},
    {Py_tp_traverse, visit_chunks},
    {Py_tp_clear, clear_hooks},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {0},
};

static PyType_Spec spec = {"plait._native.Chunks", sizeof(Chunks), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
                           slots};

bool add_chunks(PyObject *module) {
    return add_type(module, CHUNKS_TYPE, &spec) && PyModule_AddFunctions(module, functions) == 0;
}
