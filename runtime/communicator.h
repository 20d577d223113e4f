/* The communicator's state, and what its files share.
 *
 * Setting up and compiling fail in the context, as the compiler does. The path that moves data cannot afford
 * that: there a function gives false, and the reason is on the board. */
#ifndef PLAIT_RUNTIME_COMMUNICATOR_H
#define PLAIT_RUNTIME_COMMUNICATOR_H

#include <string.h>

#include "base/number_map.h"
#include "runtime/arithmetic.h"
#include "runtime/choice.h"
#include "runtime/segment.h"
#include "runtime/table/table.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)

enum { REMOTE = -1, BARRIER = COLLECTIVE_CUSTOM + 1 };

typedef struct Channel Channel;
typedef struct CallQueue CallQueue;
typedef struct Courier Courier;

typedef struct {
    uint64_t place, bytes;
} HeapBlock;

typedef struct {
    const char *name;
    PlaitAlgorithm *algorithm;
} LoadedAlgorithm;

struct PlaitComm {
    PlaitCommInfo info;
    uint64_t calls; /* begun, the present one included */
    uint64_t started, awaited, failed_ticket;
    Board *board;
    RankRecord *own;
    const Arithmetic *arithmetic;
    size_t slot_bytes;
    bool spins; /* every rank of this machine has a core */

    Context *ctx;
    Segment *segment;
    JobLayout layout;
    int *local_of, *rank_of; /* each rank's number on this host, or REMOTE; and the reverse */
    bool wants_thread;       /* for calls that are started */
    double shuns_yield_until;
    int probed; /* the rank of this host that was last asked whether it lives */
    double timeout, usual_timeout;
    void (*watch)(void *); /* may be NULL */
    void *watcher;

    /* Only while it is being made. */
    PlaitComm *parent;       /* that it is split off */
    const int *parent_ranks; /* what its ranks are there, in no order */
    bool failed_by_others;

    PlaitTransport transport; /* zero if there is none */
    Courier *courier;         /* NULL on one host */
    NumberMap channel_numbers;
    VEC(Channel *) channels;

    char *(*arenas)[HEAP_ARENAS]; /* of each rank of the host, as far as they are mapped here */
    VEC(HeapBlock) blocks;        /* in order of place */

    Chooser *chooser;
    VEC(PlaitAlgorithm *) library;
    PlaitAlgorithm *named[COLLECTIVE_CUSTOM + 1];
    PlaitAlgorithm *chosen[COLLECTIVE_CUSTOM][SIZE_CLASSES];

    CallQueue *queue;

    /* For compiled functions. */
    void *workspace;
    size_t workspace_bytes;
    VEC(LoadedAlgorithm) loaded;
};

/* ---- failure.c ---- */

static inline bool comm_has_failed(const PlaitComm *comm) {
    return atomic_load_explicit(&comm->board->failure.state, memory_order_relaxed) != ALL_WELL;
}

static inline bool same_signature(const Signature *one, const Signature *other) {
    return !memcmp(one, other, sizeof *one);
}

static inline const Signature *own_signature(const PlaitComm *comm) {
    return &comm->own->announcements[comm->calls % 2].signature;
}

/* Each fails the communicator, unless something else already has, and gives false. The first is for this
 * rank's own faults, which the others hear of as its failure; the second is the same error for all. */
bool comm_give_up(PlaitComm *comm, PlaitStatus status, const char *format, ...) PRINTF_LIKE(3, 4);
bool comm_declare(PlaitComm *comm, PlaitStatus status, const char *format, ...) PRINTF_LIKE(3, 4);
bool comm_disagree(PlaitComm *comm, int peer, const Signature *theirs);
bool comm_adopt_failure(PlaitComm *comm, const Failure *failure);

/* Runs body in the context; a failure there fails the communicator. */
bool comm_try(PlaitComm *comm, void (*body)(Context *, void *), void *argument);

/* Of a communicator that has failed. */
const Failure *comm_failure(const PlaitComm *comm);
const PlaitError *comm_error(PlaitComm *comm);

/* False if some rank of the host has died or left short of this call, or has announced a different one. */
bool comm_check_peers(PlaitComm *comm, uint64_t call, int awaited);
void comm_check_deaths(PlaitComm *comm, const int *ranks, int count); /* whatever they have finished */

/* ---- wait.c ---- */

/* A wait in progress. Start one with the peer and, if it is on this host, the counter that it will raise. */
typedef struct {
    int peer;
    const _Atomic uint64_t *counter;
    uint64_t at_least;
    double start, next_check;
    bool is_asleep;
} Wait;

/* Lets some time pass. False if the communicator has failed. */
bool keep_waiting(PlaitComm *comm, Wait *wait);
void end_wait(PlaitComm *comm, const Wait *wait);

bool await_slowly(PlaitComm *comm, int peer, const _Atomic uint64_t *counter, uint64_t at_least);
bool await_request(PlaitComm *comm, int peer, void **request); /* which becomes NULL; it may be so already */

static inline bool await_counter(PlaitComm *comm, int peer, const _Atomic uint64_t *counter,
                                 uint64_t at_least) {
    for (int spins = comm->spins ? 1024 : 1; spins; spins--)
        if (atomic_load_explicit(counter, memory_order_acquire) >= at_least) return true;
    return await_slowly(comm, peer, counter, at_least);
}

void wake_sleeper(RankRecord *record);

/* No fence comes before the load, so it may miss a rank that has just lain down. Its first sleep is short. */
static inline void wake(RankRecord *record) {
    if (!LIKELY(!atomic_load_explicit(&record->sleeping, memory_order_relaxed))) wake_sleeper(record);
}

void wake_host(const PlaitComm *comm);

/* ---- courier.c: what ranks on different hosts tell each other besides data ---- */

Courier *courier_new(Context *ctx);
bool courier_check(PlaitComm *comm, double waited); /* false if the communicator has failed */
void courier_spread_failure(PlaitComm *comm);
void courier_close(PlaitComm *comm);

/* ---- rendezvous.c: hands the segment from the first rank of a host to the others. A socket is -1 once
 * closed. */

int rendezvous_listen(Context *ctx, const PlaitCommId *id);
int rendezvous_connect(Context *ctx, const PlaitCommId *id); /* -1 if nobody listens yet */
bool rendezvous_serve(Context *ctx, int listener, int file); /* false if no rank has come within a moment */
int rendezvous_receive(Context *ctx, int connection); /* the file; -1 if it has not come within a moment */

/* ---- heap.c ---- */

/* False unless all of the memory lies in one of this rank's arenas. */
bool heap_find(const PlaitComm *comm, uintptr_t memory, size_t bytes, uint64_t *place);
char *heap_address(PlaitComm *comm, int local_rank, uint64_t place); /* NULL if the communicator has failed */
void heap_close(PlaitComm *comm);

/* ---- queue.c ---- */

bool queue_is_this_thread(const PlaitComm *comm);
void queue_drain(PlaitComm *comm);
void queue_close(PlaitComm *comm);

static inline void comm_settle(PlaitComm *comm) {
    if (!LIKELY(comm->started == comm->awaited)) queue_drain(comm);
}

/* ---- call.c ---- */

bool comm_perform(PlaitComm *comm, const PlaitCall *call);

#endif
