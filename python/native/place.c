/* Tells a chunk program which line of Python is calling it. */
#include "chunks.h"

#include <frameobject.h>

void place_at(Chunks *chunks, PyObject *path, int line) {
    PyObject *before = chunks->path;
    chunks->path = new_reference(path);
    chunks->line = line;
    Py_XDECREF(before);
    plait_chunks_at(chunks->handle, PyBytes_AsString(path), line);
}

static void forget_site(CallSite *site) {
    Py_CLEAR(site->code);
    Py_CLEAR(site->path);
}

static bool learn_site(CallSite *site, PyFrameObject *frame, PyObject *code, long instruction) {
    PyObject *name = PyObject_GetAttrString(code, "co_filename");
    PyObject *path = name ? PyUnicode_EncodeFSDefault(name) : NULL;
    Py_XDECREF(name);
    if (!path) return false;
    forget_site(site);
    *site = (CallSite){new_reference(code), instruction, path, PyFrame_GetLineNumber(frame)};
    return true;
}

bool place_at_caller(Chunks *chunks) {
    PyFrameObject *frame = PyEval_GetFrame();
    if (!frame) return true;
    PyObject *lasti = PyObject_GetAttr((PyObject *)frame, chunks->state->lasti_name);
    if (!lasti) return false;
    const long instruction = PyLong_AsLong(lasti);
    Py_DECREF(lasti);
    PyObject *code = (PyObject *)PyFrame_GetCode(frame);
    CallSite *site = &chunks->sites[((uintptr_t)code / 16 + (uintptr_t)instruction / 2) % CALL_SITE_COUNT];
    const bool known = (site->code == code && site->instruction == instruction) ||
                       learn_site(site, frame, code, instruction);
    Py_DECREF(code);
    if (known) place_at(chunks, site->path, site->line);
    return known;
}

void forget_places(Chunks *chunks) {
    for (int site = 0; site < CALL_SITE_COUNT; site++) forget_site(&chunks->sites[site]);
    Py_CLEAR(chunks->path);
    Py_CLEAR(chunks->unwritten_path);
}
