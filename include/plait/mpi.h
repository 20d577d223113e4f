/* Plait's communicator between the ranks of an MPI job (docs/mpi.md). Link with the libplait_comm_mpi that
 * was built for your MPI, and with libplait_comm or libplait. */
#ifndef PLAIT_MPI_H
#define PLAIT_MPI_H

#include <mpi.h>
#include <plait/comm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Collective over `ranks`, an intracommunicator, whose numbering it keeps. The result has a private copy of
 * it, so the program's own messages never meet Plait's, and `ranks` may be freed. Free the result before
 * MPI_Finalize(). Calls on it count as calls of MPI for the job's level of thread support. */
PLAIT_API const PlaitError *plait_comm_init_mpi(MPI_Comm ranks, double timeout, PlaitComm **comm);

/* ---- For a program that loads this library with dlopen(), and knows no MPI itself. ---- */

/* Initialises MPI, and makes a transport over all ranks of the job for plait_comm_init_transport(). Gives
 * NULL, or a message. */
PLAIT_API const char *plait_mpi_start(PlaitTransport *world);
PLAIT_API void plait_mpi_finish(void);      /* collective; after the last communicator is freed */
PLAIT_API void plait_mpi_abort(int status); /* ends all ranks */

#ifdef __cplusplus
}
#endif

#endif
