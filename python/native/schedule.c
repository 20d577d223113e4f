/* Schedule, a lowered and proved program. Its parts are read one at a time, since there may be millions. */
#include "native.h"

static PyObject *flag(bool on) {
    return on ? Py_True : Py_False; /* borrowed */
}

static PyObject *story_of(const PlaitVerdict *verdict) {
    PyObject *story = PyList_New(verdict->story_length);
    for (int at = 0; story && at < verdict->story_length; at++) {
        const PlaitStoryLine *line = &verdict->story[at];
        PyObject *item = Py_BuildValue("NiN", path_of(line->path), line->line, text_of(line->text));
        if (!item || PyList_SetItem(story, at, item) < 0) Py_CLEAR(story);
    }
    return story;
}

PyObject *verdict_fields(const PlaitVerdict *verdict) {
    return Py_BuildValue("{ss sN si sN sN sN sL sO sO}", "word", verdict->word, "path",
                         path_of(verdict->path), "line", verdict->line, "summary", text_of(verdict->summary),
                         "text", text_of(verdict->text), "story", story_of(verdict), "deadlocks_above",
                         (long long)verdict->deadlocks_above, "same_order", flag(verdict->same_order),
                         "overwrites_input", flag(verdict->overwrites_input));
}

PyObject *schedule_new(State *state, PlaitSchedule *handle, Options *options) {
    Schedule *schedule = new_object(state, SCHEDULE_TYPE);
    if (!schedule) {
        plait_schedule_free(handle);
        return NULL;
    }
    schedule->state = state;
    schedule->handle = handle;
    schedule->options = new_reference(options);
    return (PyObject *)schedule;
}

static void free_schedule(Schedule *schedule) {
    plait_schedule_free(schedule->handle);
    Py_DECREF(schedule->options);
    free_object(schedule);
}

static PyObject *schedule_verdict(Schedule *schedule, PyObject *unused) {
    (void)unused;
    return verdict_fields(plait_verdict(schedule->handle));
}

static PyObject *schedule_xml(Schedule *schedule, PyObject *unused) {
    (void)unused;
    const char *text;
    return program_failed(schedule->state, plait_schedule_xml(schedule->handle, &text)) ? NULL
                                                                                        : text_of(text);
}

static PyObject *schedule_info(Schedule *schedule, PyObject *unused) {
    (void)unused;
    const PlaitScheduleInfo *info = plait_schedule_info(schedule->handle);
    return Py_BuildValue("{ss si si si si si}", "protocol", info->protocol, "ranks", info->ranks,
                         "input_chunks", info->input_chunks, "output_chunks", info->output_chunks, "channels",
                         info->channels, "step_count", info->step_count);
}

static PyObject *no_such_part(void) {
    return PyErr_Format(PyExc_IndexError, "the schedule has no such part");
}

static PyObject *schedule_rank(Schedule *schedule, PyObject *arguments) {
    int rank;
    PlaitRank found;
    if (!PyArg_ParseTuple(arguments, "i:rank", &rank)) return NULL;
    if (!plait_schedule_rank(schedule->handle, rank, &found)) return no_such_part();
    return Py_BuildValue("ii", found.threadblock_count, found.scratch_chunks);
}

static PyObject *schedule_threadblock(Schedule *schedule, PyObject *arguments) {
    int rank, threadblock;
    PlaitThreadblock found;
    if (!PyArg_ParseTuple(arguments, "ii:threadblock", &rank, &threadblock)) return NULL;
    if (!plait_schedule_threadblock(schedule->handle, rank, threadblock, &found)) return no_such_part();
    return Py_BuildValue("iiii", found.send_peer, found.recv_peer, found.channel, found.step_count);
}

static PyObject *schedule_instruction(Schedule *schedule, PyObject *arguments) {
    int rank, threadblock, step;
    PlaitInstruction found;
    if (!PyArg_ParseTuple(arguments, "iii:instruction", &rank, &threadblock, &step)) return NULL;
    if (!plait_schedule_instruction(schedule->handle, rank, threadblock, step, &found)) return no_such_part();
    return Py_BuildValue("s(ii)(ii)i(ii)", found.type, found.src_buffer, found.src_index, found.dst_buffer,
                         found.dst_index, found.count, found.wait_threadblock, found.wait_step);
}

static PyMethodDef methods[] = {
    {"verdict", METHOD(schedule_verdict), METH_NOARGS, NULL},
    {"xml", METHOD(schedule_xml), METH_NOARGS, NULL},
    {"info", METHOD(schedule_info), METH_NOARGS, NULL},
    {"rank", METHOD(schedule_rank), METH_VARARGS, NULL},
    {"threadblock", METHOD(schedule_threadblock), METH_VARARGS, NULL},
    {"instruction", METHOD(schedule_instruction), METH_VARARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, refuse_new}, {Py_tp_dealloc, free_schedule}, {Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {"plait._native.Schedule", sizeof(Schedule), 0, Py_TPFLAGS_DEFAULT, slots};

bool add_schedule(PyObject *module) {
    return add_type(module, SCHEDULE_TYPE, &spec);
}
