/* The functions of a PlaitTransport, on a private communicator whose errors are returned. */
#include "runtime/mpi/transport.h"

#include <stdlib.h>

#include "runtime/mpi/channel.h"

enum { UNUSED_TAG = 32767 };

/* For a communicator that is freed too late, as by a destructor. */
static const char finalised[] = "MPI has been finalised";

typedef struct {
    MPI_Request handle;
    bool is_send;
} Request;

/* The class has a message of one line, where MPICH gives the code a whole stack of them. */
static const char *problem_of(MpiChannel *channel, int code) {
    if (code == MPI_SUCCESS) return NULL;
    if (channel->is_closed) return finalised;
    int kind = MPI_ERR_OTHER, length = 0;
    PMPI_Error_class(code, &kind);
    return PMPI_Error_string(kind, channel->message, &length) == MPI_SUCCESS ? channel->message
                                                                             : "MPI failed";
}

static const char *all_gather(void *self, const void *mine, void *all, int bytes_each) {
    MpiChannel *channel = self;
    return problem_of(channel,
                      PMPI_Allgather(mine, bytes_each, MPI_BYTE, all, bytes_each, MPI_BYTE, channel->ranks));
}

static const char *split(void *self, int colour, int key, void **child) {
    const MpiChannel *channel = self;
    MpiChannel *opened = NULL;
    const char *problem = mpi_channel_open(channel->ranks, colour < 0 ? MPI_UNDEFINED : colour, key, &opened);
    *child = opened;
    return problem;
}

static const char *hand_over(MpiChannel *channel, int code, Request started, Request *room, void **request) {
    *room = started;
    *request = code == MPI_SUCCESS ? room : NULL;
    if (code != MPI_SUCCESS) free(room);
    return problem_of(channel, code);
}

static const char *start_send(void *self, int peer, int tag, const void *data, int bytes, void **request) {
    MpiChannel *channel = self;
    if (channel->is_closed) return finalised;
    Request started = {.is_send = true}, *room = malloc(sizeof *room);
    if (!room) return "out of memory";
    const int code = PMPI_Isend(data, bytes, MPI_BYTE, peer, tag, channel->ranks, &started.handle);
    if (code == MPI_SUCCESS) channel->sent[peer]++;
    return hand_over(channel, code, started, room, request);
}

static const char *start_receive(void *self, int peer, int tag, void *data, int capacity, void **request) {
    MpiChannel *channel = self;
    if (channel->is_closed) return finalised;
    Request started = {0}, *room = malloc(sizeof *room);
    if (!room) return "out of memory";
    const int source = peer < 0 ? MPI_ANY_SOURCE : peer;
    const int code = PMPI_Irecv(data, capacity, MPI_BYTE, source, tag, channel->ranks, &started.handle);
    return hand_over(channel, code, started, room, request);
}

static const char *test(void *self, void *request, bool *done) {
    MpiChannel *channel = self;
    Request *tested = request;
    int flag = 0;
    const int code = channel->is_closed ? MPI_ERR_COMM : PMPI_Test(&tested->handle, &flag, MPI_STATUS_IGNORE);
    *done = flag || code != MPI_SUCCESS;
    if (!*done) return NULL;
    channel->received += !tested->is_send;
    free(tested);
    return problem_of(channel, code);
}

/* MPI cannot take a send back, nor a receive whose message has begun to arrive. */
static void abandon(void *self, void *request) {
    MpiChannel *channel = self;
    Request *given_up = request;
    if (!channel->is_closed && given_up->is_send) {
        PMPI_Request_free(&given_up->handle);
    } else if (!channel->is_closed) {
        MPI_Status status;
        int was_cancelled = 0;
        PMPI_Cancel(&given_up->handle);
        if (PMPI_Wait(&given_up->handle, &status) == MPI_SUCCESS)
            PMPI_Test_cancelled(&status, &was_cancelled);
        channel->received += !was_cancelled;
    }
    free(given_up);
}

/* A probe that finds a message may return without moving any other, so this one never finds any. */
static void progress(void *self) {
    const MpiChannel *channel = self;
    int found = 0;
    if (!channel->is_closed)
        PMPI_Iprobe(MPI_ANY_SOURCE, UNUSED_TAG, channel->ranks, &found, MPI_STATUS_IGNORE);
}

static void close_channel(void *self) {
    mpi_channel_close(self);
}

const char *transport_open(MPI_Comm ranks, PlaitTransport *transport) {
    int threads = MPI_THREAD_SINGLE;
    PMPI_Query_thread(&threads);
    *transport = (PlaitTransport){.any_thread = threads == MPI_THREAD_MULTIPLE,
                                  .all_gather = all_gather,
                                  .split = split,
                                  .send = start_send,
                                  .receive = start_receive,
                                  .test = test,
                                  .abandon = abandon,
                                  .progress = progress,
                                  .close = close_channel};
    PMPI_Comm_size(ranks, &transport->ranks);
    PMPI_Comm_rank(ranks, &transport->rank);

    /* The program's handler would end the job if MPI has run out of communicators. */
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    PMPI_Comm_get_errhandler(ranks, &handler);
    PMPI_Comm_set_errhandler(ranks, MPI_ERRORS_RETURN);
    MpiChannel *channel = NULL;
    const char *problem = mpi_channel_open(ranks, 0, transport->rank, &channel);
    transport->self = channel;
    PMPI_Comm_set_errhandler(ranks, handler);
    PMPI_Errhandler_free(&handler);
    return problem;
}
