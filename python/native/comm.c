/* The communicator's collectives on Python's arrays. A wait ends when a signal's handler raises. */
#include "comm.h"

#include <unistd.h>

#include "views.h"

static bool is_ours(const Communicator *comm) {
    return comm->handle && comm->process == getpid();
}

static void close_handle(Communicator *comm) {
    if (is_ours(comm)) plait_comm_free(comm->handle);
    comm->handle = NULL;
}

static void free_communicator(Communicator *comm) {
    close_handle(comm);
    free_object(comm);
}

static void watch_signals(void *self) {
    Communicator *comm = self;
    PyEval_RestoreThread(comm->thread);
    if (PyErr_Occurred() || PyErr_CheckSignals() != 0) plait_comm_abort(comm->handle, "it was interrupted");
    PyEval_SaveThread();
}

bool communicator_begin(Communicator *comm) {
    const char *fault = !comm->handle    ? "the process group has been destroyed"
                        : !is_ours(comm) ? "the child of a fork cannot use its parent's process group"
                        : comm->is_busy  ? "the process group is in the middle of another call"
                                         : NULL;
    if (fault) {
        raise_usage(comm->state, fault);
        return false;
    }
    comm->is_busy = true;
    plait_comm_set_timeout(comm->handle, comm->timeout);
    comm->thread = PyEval_SaveThread(); /* not leave_python(): a fork must not wait for other ranks */
    return true;
}

bool communicator_end(Communicator *comm, const PlaitError *error) {
    PyEval_RestoreThread(comm->thread);
    comm->is_busy = false;
    if (comm->closes_after) close_handle(comm);
    return !failed(comm->state, error);
}

/* ---- Collectives ---- */

typedef struct {
    uintptr_t start;
    size_t count, bytes;
} Span;

static Span span_of(const View *view) {
    const size_t count = (size_t)plait_tensor_elements(&view->tensor);
    return (Span){(uintptr_t)view->tensor.data, count, count * (size_t)plait_type_bytes(view->tensor.type)};
}

/* The communicator allows no overlap but that of a call in place. */
static bool may_run_on(Span share, Span whole, int place) {
    return share.start >= whole.start + whole.bytes || whole.start >= share.start + share.bytes ||
           share.start == whole.start + (size_t)place * share.bytes;
}

static PyObject *run_on_views(Communicator *comm, PlaitCall call, const View *input, const View *output) {
    const bool scatters = call.collective == PLAIT_REDUCESCATTER;
    const bool has_shares = scatters || call.collective == PLAIT_ALLGATHER;
    const Span share = span_of(scatters ? output : input), whole = span_of(scatters ? input : output);
    const size_t ranks = (size_t)comm->info.ranks, parts = call.collective == PLAIT_ALLTOALL ? ranks : 1;
    call.input = input->tensor.data;
    call.output = output->tensor.data;
    call.type = input->tensor.type;
    call.count = share.count / parts;
    const bool fits = call.type == output->tensor.type && share.count % parts == 0 &&
                      whole.count == (has_shares ? ranks : 1) * share.count;
    if (!fits) return raise_usage(comm->state, "the input and the output do not fit together");
    if (!input->is_plain || !output->is_plain || !may_run_on(share, whole, has_shares ? comm->info.rank : 0))
        Py_RETURN_FALSE;
    if (!communicator_begin(comm) || !communicator_end(comm, plait_comm_run(comm->handle, &call)))
        return NULL;
    Py_RETURN_TRUE;
}

static PyObject *run(Communicator *comm, PyObject *const *arguments, Py_ssize_t count) {
    int64_t collective, detail;
    if (count != 4) return PyErr_Format(PyExc_TypeError, "run() takes 4 arguments, not %zd", count);
    if (!integer_or(arguments[0], 0, &collective) || !integer_or(arguments[3], 0, &detail)) return NULL;
    if (collective < PLAIT_ALLREDUCE || collective > PLAIT_BROADCAST || detail < 0 || detail > INT_MAX)
        return raise_usage(comm->state, "there is no such collective");
    const PlaitCall call = {
        .collective = (PlaitCollective)collective, .reduction = (PlaitReduction)detail, .root = (int)detail};
    const bool is_in_place = arguments[1] == arguments[2];
    View input, output;
    if (!view_open(comm->state, arguments[2], &(ViewRequest){.name = "output", .is_written = true}, &output))
        return NULL;
    PyObject *ran = NULL;
    if (is_in_place) {
        ran = run_on_views(comm, call, &output, &output);
    } else if (view_open(comm->state, arguments[1], &(ViewRequest){.name = "input"}, &input)) {
        ran = run_on_views(comm, call, &input, &output);
        view_close(&input);
    }
    view_close(&output);
    return ran;
}

static PyObject *barrier(Communicator *comm, PyObject *unused) {
    (void)unused;
    if (!communicator_begin(comm) || !communicator_end(comm, plait_comm_barrier(comm->handle))) return NULL;
    Py_RETURN_NONE;
}

/* ---- Its life. Any thread may call these at any time. ---- */

static PyObject *set_timeout(Communicator *comm, PyObject *arguments) {
    if (!PyArg_ParseTuple(arguments, "d:set_timeout", &comm->timeout)) return NULL;
    Py_RETURN_NONE;
}

static PyObject *abort_calls(Communicator *comm, PyObject *arguments) {
    const char *reason;
    if (!PyArg_ParseTuple(arguments, "s:abort", &reason)) return NULL;
    if (is_ours(comm)) plait_comm_abort(comm->handle, reason);
    Py_RETURN_NONE;
}

static PyObject *close_communicator(Communicator *comm, PyObject *unused) {
    (void)unused;
    comm->closes_after = true;
    if (!comm->is_busy)
        close_handle(comm);
    else if (is_ours(comm))
        plait_comm_abort(comm->handle, "its process group was destroyed during a call");
    Py_RETURN_NONE;
}

static PyObject *join(PyObject *module, PyObject *arguments) {
    const char *name;
    int ranks, rank;
    double timeout;
    PlaitCommId id;
    if (!PyArg_ParseTuple(arguments, "siid:join", &name, &ranks, &rank, &timeout)) return NULL;
    Communicator *comm = new_object(state_of(module), COMMUNICATOR_TYPE);
    if (!comm) return NULL;
    comm->state = state_of(module);
    comm->process = getpid();
    snprintf(id.text, sizeof id.text, "%s", name);
    PyThreadState *thread = PyEval_SaveThread();
    const PlaitError *error = plait_comm_init(&id, ranks, rank, timeout, &comm->handle);
    PyEval_RestoreThread(thread);
    if (!error) comm->info = *plait_comm_info(comm->handle);
    plait_comm_set_watch(comm->handle, watch_signals, comm);
    if (failed(comm->state, error)) Py_CLEAR(comm);
    return (PyObject *)comm;
}

static PyObject *host_key(PyObject *module, PyObject *arguments) {
    (void)module;
    int rank;
    if (!PyArg_ParseTuple(arguments, "i:host_key", &rank)) return NULL;
    return PyLong_FromUnsignedLongLong(plait_comm_host_key(rank));
}

static PyMethodDef functions[] = {
    {"join", join, METH_VARARGS, NULL},
    {"host_key", host_key, METH_VARARGS, NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"run", METHOD(run), METH_FASTCALL, NULL},
    {"barrier", METHOD(barrier), METH_NOARGS, NULL},
    {"set_timeout", METHOD(set_timeout), METH_VARARGS, NULL},
    {"abort", METHOD(abort_calls), METH_VARARGS, NULL},
    {"close", METHOD(close_communicator), METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, refuse_new}, {Py_tp_dealloc, free_communicator}, {Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {"plait._native.Communicator", sizeof(Communicator), 0, Py_TPFLAGS_DEFAULT, slots};

bool add_communicator(PyObject *module) {
    return add_type(module, COMMUNICATOR_TYPE, &spec) && PyModule_AddFunctions(module, functions) == 0;
}
