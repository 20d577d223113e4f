/* A private MPI communicator for one of Plait's, from its making to its safe end. */
#ifndef PLAIT_RUNTIME_MPI_CHANNEL_H
#define PLAIT_RUNTIME_MPI_CHANNEL_H

#include <mpi.h>
#include <stdbool.h>

typedef struct MpiChannel {
    MPI_Comm ranks; /* its errors are returned */
    char message[MPI_MAX_ERROR_STRING + 1];

    bool is_closed;
    MPI_Request tally;
    struct MpiChannel *next;
    long long addressed; /* messages to this rank, once the tally is in */
    long long received;
    long long sent[]; /* by peer */
} MpiChannel;

/* Collective, as MPI_Comm_split() is; `parent` must return its errors. Gives NULL, or on all ranks a constant
 * message. */
const char *mpi_channel_open(MPI_Comm parent, int colour, int key, MpiChannel **opened);

/* Waits for nobody. */
void mpi_channel_close(MpiChannel *channel);

/* Arranges for MPI_Finalize() to end all channels, after any clean-up that is arranged later. */
void mpi_channels_start(void);

/* Has MPI_Finalize() call the function while MPI still works, the latest first. */
void mpi_at_finalize(MPI_Comm_delete_attr_function *function);

/* Whether MPI has been initialised, and not yet finalised. */
bool mpi_is_running(void);

#endif
