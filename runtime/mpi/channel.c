/* A message that nobody received outlives its communicator, and MPI may deliver it on the next one that gets
 * the same context: perhaps to the program. Plait does leave such messages, such as a rank's notice that it
 * has left. So closing only starts a tally of what was sent to each rank. A later call discards what is still
 * to come, and frees the communicator then. */
#include "runtime/mpi/channel.h"

#include <pthread.h>
#include <stdlib.h>

static const double LAST_MESSAGES_SECONDS = 1;

static pthread_once_t started = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held in a call of MPI */
static MpiChannel *open_channels, *closed_channels;

bool mpi_is_running(void) {
    int initialised = 0, finalised = 0;
    PMPI_Initialized(&initialised);
    PMPI_Finalized(&finalised);
    return initialised && !finalised;
}

void mpi_at_finalize(MPI_Comm_delete_attr_function *function) {
    int key = MPI_KEYVAL_INVALID;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, function, &key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
}

static void add_to(MpiChannel **list, MpiChannel *channel) {
    pthread_mutex_lock(&lock);
    channel->next = *list;
    *list = channel;
    pthread_mutex_unlock(&lock);
}

static MpiChannel *take_all(MpiChannel **list) {
    pthread_mutex_lock(&lock);
    MpiChannel *first = *list;
    *list = NULL;
    pthread_mutex_unlock(&lock);
    return first;
}

/* ---- Ending ---- */

static void start_tally(MpiChannel *channel) {
    if (PMPI_Ireduce_scatter_block(channel->sent, &channel->addressed, 1, MPI_LONG_LONG, MPI_SUM,
                                   channel->ranks, &channel->tally) != MPI_SUCCESS)
        channel->tally = MPI_REQUEST_NULL;
}

/* Into room for all of it: Open MPI writes past the end of a buffer that is too short. */
static bool discard_message(MpiChannel *channel) {
    MPI_Status status;
    int found = 0, bytes = 0;
    PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, channel->ranks, &found, &status);
    if (found) PMPI_Get_count(&status, MPI_BYTE, &bytes);
    void *room = found ? malloc((size_t)bytes + 1) : NULL;
    if (!room) return false;
    PMPI_Recv(room, bytes, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, channel->ranks, MPI_STATUS_IGNORE);
    free(room);
    return true;
}

static bool is_drained(MpiChannel *channel) {
    int is_tallied = 0;
    PMPI_Test(&channel->tally, &is_tallied, MPI_STATUS_IGNORE);
    while (is_tallied && channel->received < channel->addressed && discard_message(channel))
        channel->received++;
    return is_tallied && channel->received >= channel->addressed;
}

static void free_drained(void) {
    for (MpiChannel *channel = take_all(&closed_channels), *next; channel; channel = next) {
        next = channel->next;
        if (is_drained(channel)) {
            PMPI_Comm_free(&channel->ranks);
            free(channel);
        } else {
            add_to(&closed_channels, channel);
        }
    }
}

void mpi_channel_close(MpiChannel *channel) {
    if (channel->is_closed) { /* by MPI_Finalize() */
        free(channel);
        return;
    }
    pthread_mutex_lock(&lock);
    MpiChannel **link = &open_channels;
    while (*link != channel) link = &(*link)->next;
    *link = channel->next;
    pthread_mutex_unlock(&lock);
    start_tally(channel);
    add_to(&closed_channels, channel);
    free_drained();
}

/* A rank that never closed a channel still owes the others its tally. */
static int on_finalize(MPI_Comm self, int key, void *value, void *unused) {
    (void)self, (void)key, (void)value, (void)unused;
    for (MpiChannel *channel = open_channels; channel; channel = channel->next) start_tally(channel);
    for (MpiChannel *channel = take_all(&open_channels); channel; channel = channel->next) {
        PMPI_Wait(&channel->tally, MPI_STATUS_IGNORE);
        is_drained(channel);
        channel->is_closed = true;
    }
    for (MpiChannel *channel = closed_channels; channel; channel = channel->next)
        PMPI_Wait(&channel->tally, MPI_STATUS_IGNORE);
    for (const double start = PMPI_Wtime(); closed_channels && PMPI_Wtime() - start < LAST_MESSAGES_SECONDS;)
        free_drained();
    return MPI_SUCCESS;
}

/* ---- Opening ---- */

static void start(void) {
    mpi_at_finalize(on_finalize);
}

void mpi_channels_start(void) {
    pthread_once(&started, start);
}

/* Always by splitting: a duplicate would run the copy functions of the program's attributes. */
const char *mpi_channel_open(MPI_Comm parent, int colour, int key, MpiChannel **opened) {
    mpi_channels_start();
    free_drained();
    int most_ranks = 0, all = 0;
    PMPI_Comm_size(parent, &most_ranks);
    MpiChannel *channel = calloc(1, sizeof *channel + (size_t)most_ranks * sizeof channel->sent[0]);
    MPI_Comm ranks = MPI_COMM_NULL;
    const bool was_split = PMPI_Comm_split(parent, colour, key, &ranks) == MPI_SUCCESS;
    const int mine = was_split && channel;
    if (PMPI_Allreduce(&mine, &all, 1, MPI_INT, MPI_MIN, parent) != MPI_SUCCESS) all = 0;
    *opened = NULL;
    if (channel && all && ranks != MPI_COMM_NULL) {
        PMPI_Comm_set_errhandler(ranks, MPI_ERRORS_RETURN);
        channel->ranks = ranks;
        add_to(&open_channels, channel);
        *opened = channel;
        return NULL;
    }
    if (was_split && ranks != MPI_COMM_NULL) PMPI_Comm_free(&ranks);
    free(channel);
    return all ? NULL : "MPI could not make another communicator";
}
