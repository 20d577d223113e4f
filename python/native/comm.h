/* Communicator: one rank's end of the library's communicator. */
#ifndef PLAIT_PYTHON_COMM_H
#define PLAIT_PYTHON_COMM_H

#include "native.h"

#include <plait/comm.h>

typedef struct {
    PyObject base;
    State *state;
    PlaitComm *handle; /* NULL once closed */
    PlaitCommInfo info;
    long process; /* that joined; the child of a fork leaves the handle alone */
    double timeout;
    bool is_busy, closes_after; /* a call is under way; close() came meanwhile */
    PyThreadState *thread;      /* of that call */
} Communicator;

/* These go around each collective call, and release the GIL. The first gives false, with an exception, if no
 * call can be made. The second takes the call's error, and says whether the call worked. */
bool communicator_begin(Communicator *comm);
bool communicator_end(Communicator *comm, const PlaitError *error);

#endif
