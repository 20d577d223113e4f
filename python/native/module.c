/* The module itself: its state, and how its types and objects are made. */
#include "native.h"

State *state_of(PyObject *module) {
    return PyModule_GetState(module);
}

PyObject *new_reference(void *object) {
    Py_INCREF((PyObject *)object);
    return object;
}

bool add_type(PyObject *module, int number, PyType_Spec *spec) {
    PyObject *type = PyType_FromModuleAndSpec(module, spec, NULL);
    state_of(module)->types[number] = (PyTypeObject *)type;
    return type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
}

PyObject *refuse_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)arguments, (void)keywords;
    return PyErr_Format(PyExc_TypeError, "%R cannot be made directly", type);
}

void *new_object(State *state, int type) {
    return PyType_GenericAlloc(state->types[type], 0);
}

void free_object(void *object) {
    PyTypeObject *type = Py_TYPE((PyObject *)object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

static int fill_module(PyObject *module) {
    State *state = state_of(module);
    const bool filled = (state->errors = PyImport_ImportModule("plait.errors")) != NULL &&
                        (state->lasti_name = PyUnicode_InternFromString("f_lasti")) != NULL &&
                        (state->is_neg_name = PyUnicode_InternFromString("is_neg")) != NULL &&
                        (state->protocols = PyDict_New()) != NULL &&
                        PyModule_AddStringConstant(module, "version", plait_version()) == 0 &&
                        add_options(module) && add_topology(module) && add_chunks(module) &&
                        add_ref(module) && add_schedule(module) && add_simulation(module) &&
                        add_exit(module) && add_compiled(module) && add_binding(module) && add_fork(module) &&
                        add_sdfg_binding(module) && add_communicator(module);
    return filled ? 0 : -1;
}

static int visit_module(PyObject *module, visitproc visit, void *arg) {
    const State *state = state_of(module);
    for (int type = 0; type < TYPE_COUNT; type++) Py_VISIT(state->types[type]);
    Py_VISIT(state->errors);
    Py_VISIT(state->current);
    Py_VISIT(state->protocols);
    return 0;
}

static int clear_module(PyObject *module) {
    State *state = state_of(module);
    Py_CLEAR(state->current);
    for (int type = 0; type < TYPE_COUNT; type++) Py_CLEAR(state->types[type]);
    Py_CLEAR(state->errors);
    Py_CLEAR(state->lasti_name);
    Py_CLEAR(state->is_neg_name);
    Py_CLEAR(state->protocols);
    return 0;
}

static void free_module(void *module) {
    clear_module(module);
}

static PyModuleDef_Slot slots[] = {{Py_mod_exec, fill_module}, {0}};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,   .m_name = "plait._native", .m_doc = "Plait's C API. Private to the package.",
    .m_size = sizeof(State), .m_slots = slots,          .m_traverse = visit_module,
    .m_clear = clear_module, .m_free = free_module,
};

PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&definition);
}
