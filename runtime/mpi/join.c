/* The functions of <plait/mpi.h>. */
#include <plait/mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/mpi/channel.h"
#include "runtime/mpi/transport.h"

/* One allocation, as plait_error_free() expects. The message is a constant. */
static const PlaitError *error_of(PlaitStatus status, const char *message) {
    const size_t room = strlen(message) + sizeof "error: \n";
    PlaitError *error = malloc(sizeof *error + room);
    if (!error) return plait_comm_init_transport(NULL, 0, NULL); /* which has an error for lack of memory */
    snprintf((char *)(error + 1), room, "error: %s\n", message);
    *error = (PlaitError){.status = status, .message = message, .text = (char *)(error + 1)};
    return error;
}

const PlaitError *plait_comm_init_mpi(MPI_Comm ranks, double timeout, PlaitComm **comm) {
    if (!comm) return error_of(PLAIT_BAD_USAGE, "plait_comm_init_mpi() was given NULL for 'comm'");
    *comm = NULL;
    if (!mpi_is_running())
        return error_of(PLAIT_BAD_USAGE,
                        "plait_comm_init_mpi() belongs between MPI_Init() and MPI_Finalize()");
    int is_inter = 0;
    if (ranks == MPI_COMM_NULL || PMPI_Comm_test_inter(ranks, &is_inter) != MPI_SUCCESS || is_inter)
        return error_of(PLAIT_BAD_USAGE, "plait_comm_init_mpi() needs an intracommunicator");
    PlaitTransport transport;
    const char *problem = transport_open(ranks, &transport);
    if (problem) return error_of(PLAIT_UNAVAILABLE, problem);
    return plait_comm_init_transport(&transport, timeout, comm);
}

const char *plait_mpi_start(PlaitTransport *world) {
    if (!world) return "plait_mpi_start() was given NULL for 'world'";
    int initialised = 0, threads = 0;
    PMPI_Initialized(&initialised);
    if (!initialised) PMPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &threads);
    return mpi_is_running() ? transport_open(MPI_COMM_WORLD, world) : "MPI could not be initialised";
}

void plait_mpi_finish(void) {
    if (mpi_is_running()) PMPI_Finalize();
}

void plait_mpi_abort(int status) {
    if (mpi_is_running()) PMPI_Abort(MPI_COMM_WORLD, status);
}
