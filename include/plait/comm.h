/* Plait's communicator (docs/communicator.md): runs proved collective algorithms between the ranks of a job,
 * through shared memory on one host and through a transport between hosts. The conventions are those of
 * plait.h.
 *
 * All ranks make the same collective calls in the same order. One thread uses a communicator at a time. Once
 * a collective call has failed on one rank, all later ones fail on every rank, and the communicator can only
 * be freed. */
#ifndef PLAIT_COMM_H
#define PLAIT_COMM_H

#include <plait/collective.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct PlaitComm PlaitComm;
typedef struct PlaitAlgorithm PlaitAlgorithm; /* belongs to one communicator, and lasts as long */

/* ---- Joining. A time-out is in seconds; 0 is PLAIT_TIMEOUT or else 30 minutes, and a negative one is none.
 * ---- */

/* Names one job on one host. It is text, so that it can be passed in an argument or a variable. */
typedef struct {
    char text[64];
} PlaitCommId;
PLAIT_API const PlaitError *plait_comm_new_id(PlaitCommId *id);

/* Equal for the ranks of a job that are on one host, and so can join by an id. It follows PLAIT_HOST and
 * PLAIT_SHARED_MEMORY. */
PLAIT_API uint64_t plait_comm_host_key(int rank);

/* Returns when all ranks have joined. They must be processes or threads of one user on one host. */
PLAIT_API const PlaitError *plait_comm_init(const PlaitCommId *id, int ranks, int rank, double timeout,
                                            PlaitComm **comm);

/* Makes all ranks at once, for threads of this process. */
PLAIT_API const PlaitError *plait_comm_init_all(int ranks, double timeout, PlaitComm **comms);

/* What joins hosts; <plait/mpi.h> makes one from an MPI communicator. A function gives NULL, or a message
 * that lasts until the next call. Messages between two ranks with one tag arrive in order. Tags are below
 * 2,048. */
typedef struct {
    void *self;
    int ranks, rank;
    bool any_thread; /* a thread of the communicator's own may call it while the program's threads run */

    /* These two are collective, and may block. A negative colour gives a NULL child. */
    const char *(*all_gather)(void *self, const void *mine, void *all, int bytes_each);
    const char *(*split)(void *self, int colour, int key, void **child);

    /* These never block. A peer of -1 receives from any. A request ends when it tests as done or is
     * abandoned; an abandoned receive no longer writes its buffer, but an abandoned send may still read it.
     */
    const char *(*send)(void *self, int peer, int tag, const void *data, int bytes, void **request);
    const char *(*receive)(void *self, int peer, int tag, void *data, int capacity, void **request);
    const char *(*test)(void *self, void *request, bool *done);
    void (*abandon)(void *self, void *request);
    void (*progress)(void *self); /* called all through every wait, also for a rank of this host */

    void (*close)(void *self);
} PlaitTransport;

/* Takes the transport over, even if it fails; it then fails on all ranks. Ranks that can share memory do,
 * unless PLAIT_SHARED_MEMORY is 0. PLAIT_HOST, where it is set, names a rank's host. */
PLAIT_API const PlaitError *plait_comm_init_transport(const PlaitTransport *transport, double timeout,
                                                      PlaitComm **comm);

/* Collective. Ranks of one colour form a group, in order of key and then of rank. A negative colour gives
 * NULL. The child is independent of its parent. */
PLAIT_API const PlaitError *plait_comm_split(PlaitComm *comm, int colour, int key, PlaitComm **child);

/* Waits for calls that were started, but not for other ranks. It frees the communicator's buffers too. */
PLAIT_API void plait_comm_free(PlaitComm *comm);

/* Makes the present and later calls of all ranks fail with this reason. Any thread may call it at any time;
 * ranks on other hosts hear of it from this rank's present or next call, or when it frees the communicator.
 */
PLAIT_API void plait_comm_abort(PlaitComm *comm, const char *reason);

/* For each wait on another rank. */
PLAIT_API void plait_comm_set_timeout(PlaitComm *comm, double timeout);

/* `watch` is called some tens of times a second while a call waits for another rank, on the thread that made
 * or awaits the call. It may end the wait with plait_comm_abort(), and call nothing else on the communicator.
 * NULL is none. */
PLAIT_API void plait_comm_set_watch(PlaitComm *comm, void (*watch)(void *self), void *self);

typedef struct {
    int ranks, rank;
    int hosts, host;
    int local_ranks, cores; /* on this host; the cores are those that its ranks may use between them */
} PlaitCommInfo;
PLAIT_API const PlaitCommInfo *plait_comm_info(const PlaitComm *comm);

/* ---- Buffers that the ranks of a host read and write directly, when all of them pass such buffers to a
 * call. Allocating is not collective. The memory is zeroed and aligned to a page. ---- */

PLAIT_API const PlaitError *plait_comm_allocate(PlaitComm *comm, size_t bytes, void **memory);
PLAIT_API const PlaitError *plait_comm_release(PlaitComm *comm, void *memory); /* accepts NULL */

/* ---- Collectives. `count` is the elements of one rank's share, as in NCCL. A call is in place if the
 * smaller buffer is this rank's part of the larger; buffers may not overlap otherwise. One that this rank has
 * no use for may be NULL. ---- */

typedef enum { PLAIT_SUM, PLAIT_PRODUCT, PLAIT_MIN, PLAIT_MAX, PLAIT_AVERAGE } PlaitReduction;
PLAIT_API const char *plait_reduction_name(PlaitReduction reduction); /* "sum"; NULL past the last */

PLAIT_API const PlaitError *plait_comm_all_reduce(PlaitComm *comm, const void *input, void *output,
                                                  size_t count, PlaitType type, PlaitReduction reduction);
PLAIT_API const PlaitError *plait_comm_all_gather(PlaitComm *comm, const void *input, void *output,
                                                  size_t count, PlaitType type);
PLAIT_API const PlaitError *plait_comm_reduce_scatter(PlaitComm *comm, const void *input, void *output,
                                                      size_t count, PlaitType type, PlaitReduction reduction);
PLAIT_API const PlaitError *plait_comm_all_to_all(PlaitComm *comm, const void *input, void *output,
                                                  size_t count, PlaitType type);
PLAIT_API const PlaitError *plait_comm_broadcast(PlaitComm *comm, const void *input, void *output,
                                                 size_t count, PlaitType type, int root);
PLAIT_API const PlaitError *plait_comm_reduce(PlaitComm *comm, const void *input, void *output, size_t count,
                                              PlaitType type, PlaitReduction reduction, int root);
PLAIT_API const PlaitError *plait_comm_gather(PlaitComm *comm, const void *input, void *output, size_t count,
                                              PlaitType type, int root);
PLAIT_API const PlaitError *plait_comm_scatter(PlaitComm *comm, const void *input, void *output, size_t count,
                                               PlaitType type, int root);
PLAIT_API const PlaitError *plait_comm_barrier(PlaitComm *comm);

/* Any of those. Callers fill it in, with zero for what they do not need; it never changes. */
typedef struct {
    PlaitCollective collective;
    const void *input;
    void *output;
    size_t count; /* of a custom collective: the elements of one chunk */
    PlaitType type;
    PlaitReduction reduction;
    int root;
    PlaitAlgorithm *algorithm; /* NULL leaves it to the communicator */

    /* Elements from one rank's share to the next, in a buffer that has a share for each; 0 is `count`. With
     * more, a call works on a tile of each share. */
    size_t stride;
} PlaitCall;
PLAIT_API const PlaitError *plait_comm_run(PlaitComm *comm, const PlaitCall *call);

/* Queues the call, whose buffers are in use until a wait for this ticket or a later one has returned. Calls
 * run in order, on a thread of the communicator's own if the host has a core to spare, and else at once; so
 * does a small one with none before it. Any other call on the communicator waits for them first. */
PLAIT_API const PlaitError *plait_comm_start(PlaitComm *comm, const PlaitCall *call, uint64_t *ticket);
PLAIT_API const PlaitError *plait_comm_wait(PlaitComm *comm, uint64_t ticket);

/* ---- Algorithms. None of these is collective, but ranks that run different algorithms get an error. ---- */

/* The library's algorithms for a collective; NULL past the last. */
PLAIT_API const char *plait_comm_algorithm_name(PlaitComm *comm, PlaitCollective collective, int number);
PLAIT_API const PlaitError *plait_comm_find_algorithm(PlaitComm *comm, const char *name,
                                                      PlaitAlgorithm **algorithm);

/* From a sound schedule for this many ranks, which may be freed afterwards. It serves any count and type, in
 * place or not, whatever it declares; a rooted one serves its own root. */
PLAIT_API const PlaitError *plait_comm_add_algorithm(PlaitComm *comm, const PlaitSchedule *schedule,
                                                     PlaitAlgorithm **algorithm);

/* For later calls of that collective that name none. NULL brings back the automatic choice. */
PLAIT_API const PlaitError *plait_comm_set_algorithm(PlaitComm *comm, PlaitCollective collective,
                                                     PlaitAlgorithm *algorithm);

/* The name of the algorithm that the call would run. */
PLAIT_API const PlaitError *plait_comm_choice(PlaitComm *comm, const PlaitCall *call, const char **name);

/* ---- What compiled functions keep in a communicator. Neither call is collective. ---- */

/* One buffer of the communicator's own, which it replaces when it is too small. It may be used, but not
 * released, until the next such call. Its contents are undefined. */
PLAIT_API const PlaitError *plait_comm_workspace(PlaitComm *comm, size_t bytes, void **memory);

/* The algorithm that was loaded under this name. The first time, it is compiled from the text: one
 * collective, in Plait's language or as MSCCL XML. */
PLAIT_API const PlaitError *plait_comm_load_algorithm(PlaitComm *comm, const char *name, const char *text,
                                                      PlaitAlgorithm **algorithm);

#ifdef __cplusplus
}
#endif

#endif
