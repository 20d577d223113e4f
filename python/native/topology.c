/* Topology: from a spec, from text, or from a matrix of lanes. */
#include "native.h"

static PyObject *topology_unless(State *state, const PlaitError *error, PlaitTopology *const *handle) {
    Topology *topology = failed(state, error) ? NULL : new_object(state, TOPOLOGY_TYPE);
    if (topology)
        topology->handle = *handle;
    else
        plait_topology_free(*handle);
    return (PyObject *)topology;
}

static void free_topology(Topology *topology) {
    plait_topology_free(topology->handle);
    free_object(topology);
}

static PyObject *open_topology(PyObject *module, PyObject *arguments) {
    const char *spec;
    long long ranks;
    PlaitTopology *handle = NULL;
    if (!PyArg_ParseTuple(arguments, "yL:open_topology", &spec, &ranks)) return NULL;
    return topology_unless(state_of(module), plait_topology_open(spec, ranks, &handle), &handle);
}

static PyObject *topology_from_text(PyObject *module, PyObject *arguments) {
    const char *path, *text, *parameters;
    Py_ssize_t length;
    PlaitTopology *handle = NULL;
    if (!PyArg_ParseTuple(arguments, "ss#z:topology_from_text", &path, &text, &length, &parameters))
        return NULL;
    const PlaitError *error = plait_topology_from_text(path, text, (size_t)length, parameters, &handle);
    return topology_unless(state_of(module), error, &handle);
}

/* The links borrow from the tuple. */
static bool read_shared_links(PyObject *tuple, PlaitSharedLink *links) {
    for (Py_ssize_t at = 0; at < PyTuple_Size(tuple); at++) {
        const char *senders, *receivers;
        Py_ssize_t sender_bytes, receiver_bytes;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, at), "y#y#ds", &senders, &sender_bytes, &receivers,
                              &receiver_bytes, &links[at].lanes, &links[at].name))
            return false;
        links[at].senders = (const int *)senders;
        links[at].receivers = (const int *)receivers;
        links[at].sender_count = (int)((size_t)sender_bytes / sizeof(int));
        links[at].receiver_count = (int)((size_t)receiver_bytes / sizeof(int));
    }
    return true;
}

static PyObject *topology_from_matrix(PyObject *module, PyObject *arguments) {
    State *state = state_of(module);
    const char *name, *lanes;
    int ranks;
    Py_ssize_t lane_bytes;
    PyObject *shared, *topology = NULL;
    if (!PyArg_ParseTuple(arguments, "siy#O!:topology_from_matrix", &name, &ranks, &lanes, &lane_bytes,
                          &PyTuple_Type, &shared))
        return NULL;
    if (lane_bytes / (Py_ssize_t)sizeof(double) != (int64_t)ranks * ranks)
        return raise_usage(state, "topology_from_matrix() needs a square matrix");
    const int link_count = (int)PyTuple_Size(shared);
    PlaitSharedLink *links = calloc((size_t)link_count + 1, sizeof *links);
    PlaitTopology *handle = NULL;
    if (!links) return PyErr_NoMemory();
    if (read_shared_links(shared, links))
        topology = topology_unless(
            state,
            plait_topology_from_matrix(name, ranks, (const double *)lanes, links, link_count, NULL, &handle),
            &handle);
    free(links);
    return topology;
}

static PyObject *topology_name(Topology *topology, PyObject *unused) {
    (void)unused;
    return text_of(plait_topology_name(topology->handle));
}

static PyObject *topology_ranks(Topology *topology, PyObject *unused) {
    (void)unused;
    return PyLong_FromLong(plait_topology_ranks(topology->handle));
}

static PyObject *topology_lanes(Topology *topology, PyObject *arguments) {
    int from, to;
    PlaitRoute route;
    if (!PyArg_ParseTuple(arguments, "ii:lanes", &from, &to)) return NULL;
    const bool linked = from != to && plait_topology_route(topology->handle, from, to, &route);
    return PyFloat_FromDouble(linked ? route.lanes : 0);
}

static PyMethodDef functions[] = {
    {"open_topology", open_topology, METH_VARARGS, NULL},
    {"topology_from_text", topology_from_text, METH_VARARGS, NULL},
    {"topology_from_matrix", topology_from_matrix, METH_VARARGS, NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"name", METHOD(topology_name), METH_NOARGS, NULL},
    {"ranks", METHOD(topology_ranks), METH_NOARGS, NULL},
    {"lanes", METHOD(topology_lanes), METH_VARARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, refuse_new}, {Py_tp_dealloc, free_topology}, {Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {"plait._native.Topology", sizeof(Topology), 0, Py_TPFLAGS_DEFAULT, slots};

bool add_topology(PyObject *module) {
    return add_type(module, TOPOLOGY_TYPE, &spec) && PyModule_AddFunctions(module, functions) == 0;
}
