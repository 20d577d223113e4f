/* A transport over an MPI communicator. It calls MPI only by the PMPI_ names, which no interposer replaces.
 */
#ifndef PLAIT_RUNTIME_MPI_TRANSPORT_H
#define PLAIT_RUNTIME_MPI_TRANSPORT_H

#include <mpi.h>
#include <plait/comm.h>

/* Collective over an intracommunicator. Gives NULL, or on all ranks a constant message. */
const char *transport_open(MPI_Comm ranks, PlaitTransport *transport);

#endif
