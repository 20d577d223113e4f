/* What joins one call of a module to its communicator. Nothing of it outlives the call: the workspace and the
 * named algorithms are the communicator's, so that module and communicator may be freed in either order. */
#ifndef PLAIT_DRIVER_LINK_H
#define PLAIT_DRIVER_LINK_H

#include <plait/comm.h>

#include "driver/module.h"
#include "ir/interpret.h"

typedef struct {
    const PlaitModule *module;
    PlaitComm *comm;
    const PlaitError *error; /* the communicator's own */
    uint64_t ticket;         /* of the last transfer that was queued, or 0 */
    uint64_t events[MAX_EVENTS];
} Link;

LoadablePeers link_for_code(Link *link);
Peers link_for_interpreter(Link *link);

/* Ends a call that gave this error, or none. Gives the error to report. */
const PlaitError *link_finish(Link *link, const PlaitError *error);

/* An error unless the module can run on the communicator, which may be NULL. */
const PlaitError *comm_mismatch(const PlaitModule *module, const PlaitComm *comm);

/* Passes the error on. If there is one, no other rank is left waiting for this one. */
const PlaitError *abort_on_error(PlaitComm *comm, const PlaitError *error);

#endif
