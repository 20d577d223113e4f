/* Predicted times and timelines. Each is made, read out and freed within one call. */
#include "native.h"

static PyObject *prediction_of(const PlaitPrediction *prediction, int schedule_count) {
    PyObject *seconds = PyTuple_New(schedule_count), *ranking = seconds ? PyTuple_New(schedule_count) : NULL;
    for (int at = 0; ranking && at < schedule_count; at++) {
        PyObject *time = PyFloat_FromDouble(prediction->seconds[at]);
        PyObject *place =
            time && PyTuple_SetItem(seconds, at, time) == 0 ? PyLong_FromLong(prediction->ranking[at]) : NULL;
        if (!place || PyTuple_SetItem(ranking, at, place) < 0) Py_CLEAR(ranking);
    }
    return Py_BuildValue("LNNd", (long long)prediction->bytes, seconds, ranking, prediction->lower_bound);
}

/* Takes the item, and gives up the list if there is none. */
static void append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *results_of(const PlaitSimulation *simulation, int schedule_count) {
    PyObject *predictions = PyList_New(0);
    for (int at = 0; predictions && plait_prediction(simulation, at); at++)
        append(&predictions, prediction_of(plait_prediction(simulation, at), schedule_count));
    PyObject *crossovers = predictions ? PyList_New(0) : NULL;
    for (int at = 0; crossovers && plait_crossover(simulation, at); at++) {
        const PlaitCrossover *crossover = plait_crossover(simulation, at);
        append(&crossovers,
               Py_BuildValue("Lii", (long long)crossover->bytes, crossover->before, crossover->after));
    }
    return Py_BuildValue("NNN", predictions, crossovers, text_of(plait_simulation_table(simulation)));
}

static bool read_schedules(State *state, PyObject *tuple, const PlaitSchedule **handles) {
    for (Py_ssize_t at = 0; at < PyTuple_Size(tuple); at++) {
        Schedule *schedule;
        if (!PyArg_Parse(PyTuple_GetItem(tuple, at), "O!", state->types[SCHEDULE_TYPE], &schedule))
            return false;
        handles[at] = schedule->handle;
    }
    return true;
}

static PyObject *simulate(PyObject *module, PyObject *arguments) {
    State *state = state_of(module);
    PyObject *schedules, *results = NULL;
    Topology *topology;
    const char *sizes;
    Py_ssize_t size_bytes;
    Options *options;
    if (!PyArg_ParseTuple(arguments, "O!O!y#O!:simulate", &PyTuple_Type, &schedules,
                          state->types[TOPOLOGY_TYPE], &topology, &sizes, &size_bytes,
                          state->types[OPTIONS_TYPE], &options))
        return NULL;
    const int count = (int)PyTuple_Size(schedules), size_count = (int)((size_t)size_bytes / sizeof(int64_t));
    const PlaitSchedule **handles = calloc((size_t)count + 1, sizeof *handles);
    PlaitSimulation *simulation = NULL;
    if (!handles) return PyErr_NoMemory();
    if (read_schedules(state, schedules, handles) &&
        !failed(state, plait_simulate(handles, NULL, count, topology->handle,
                                      size_count ? (const int64_t *)sizes : NULL, size_count, options->handle,
                                      &simulation)))
        results = results_of(simulation, count);
    plait_simulation_free(simulation);
    free(handles);
    return results;
}

static PyObject *save_timeline(PyObject *module, PyObject *arguments) {
    State *state = state_of(module);
    Schedule *schedule;
    Topology *topology;
    long long bytes;
    int as_page;
    const char *path;
    Options *options;
    if (!PyArg_ParseTuple(arguments, "O!O!LpyO!:save_timeline", state->types[SCHEDULE_TYPE], &schedule,
                          state->types[TOPOLOGY_TYPE], &topology, &bytes, &as_page, &path,
                          state->types[OPTIONS_TYPE], &options))
        return NULL;
    PlaitTimeline *timeline = NULL;
    const bool saved =
        !failed(state,
                plait_timeline(schedule->handle, topology->handle, bytes, options->handle, &timeline)) &&
        !failed(state,
                plait_timeline_save(timeline, as_page ? PLAIT_TIMELINE_HTML : PLAIT_TIMELINE_TRACE, path));
    plait_timeline_free(timeline);
    return saved ? new_reference(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"simulate", simulate, METH_VARARGS, NULL},
    {"save_timeline", save_timeline, METH_VARARGS, NULL},
    {0},
};

bool add_simulation(PyObject *module) {
    return PyModule_AddFunctions(module, functions) == 0;
}
