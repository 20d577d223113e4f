/* Keeps the package usable in the child of a fork, which has only the thread that forked. Two things would
 * hang it: a lock that another thread held inside the library, and GNU OpenMP waiting for workers that were
 * not copied. So a fork waits until no thread is inside, and first dismisses the workers. The state is the
 * process's, as forks are. */
#include "native.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <time.h>

enum { PATIENCE_NANOSECONDS = 100 * 1000, OMP_PAUSE_SOFT = 1 };

static atomic_int threads_inside, forks_under_way;
static atomic_bool workers_remain; /* at the last fork */
static atomic_bool workers_are_lost;

static void wait_until_zero(atomic_int *count) {
    while (*count) nanosleep(&(struct timespec){.tv_nsec = PATIENCE_NANOSECONDS}, NULL);
}

PyThreadState *leave_python(void) {
    PyThreadState *thread = PyEval_SaveThread();
    for (threads_inside++; forks_under_way; threads_inside++) {
        threads_inside--;
        wait_until_zero(&forks_under_way);
    }
    return thread;
}

void return_to_python(PyThreadState *thread) {
    threads_inside--;
    PyEval_RestoreThread(thread);
}

int usable_threads(int asked) {
    return workers_are_lost ? 1 : asked;
}

/* LLVM's runtime sees to forks itself. GNU's starts new workers when it next needs them, but cannot dismiss
 * them before version 9. False if some may remain. */
static bool dismiss_workers(const char *library) {
    void *runtime = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    if (!runtime) return true;
    const bool is_gnu = dlsym(runtime, "GOMP_barrier") && !dlsym(runtime, "__kmpc_fork_call");
    int (*pause_all)(int) = (int (*)(int))dlsym(runtime, "omp_pause_resource_all");
    const bool dismissed = !is_gnu || (pause_all && pause_all(OMP_PAUSE_SOFT) == 0);
    dlclose(runtime);
    return dismissed;
}

/* Generated code uses the runtime whose symbols are global, as PyTorch's are, and else the compiler's. */
static PyObject *before_fork(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    forks_under_way++;
    PyThreadState *thread = PyEval_SaveThread();
    wait_until_zero(&threads_inside);
    if (!workers_are_lost) workers_remain = !dismiss_workers(NULL) || !dismiss_workers("libgomp.so.1");
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static PyObject *after_fork_in_parent(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    forks_under_way--;
    Py_RETURN_NONE;
}

static PyObject *after_fork_in_child(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    threads_inside = forks_under_way = 0;
    workers_are_lost = workers_remain;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"before_fork", before_fork, METH_NOARGS, NULL},
    {"after_fork_in_parent", after_fork_in_parent, METH_NOARGS, NULL},
    {"after_fork_in_child", after_fork_in_child, METH_NOARGS, NULL},
    {0},
};

bool add_fork(PyObject *module) {
    return PyModule_AddFunctions(module, functions) == 0;
}
