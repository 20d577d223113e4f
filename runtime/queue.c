/* Calls that are started now and awaited later. With a core to spare they run on a thread of their own.
 * Without one, such a thread would only take turns with the caller, so they run at once. */
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "driver/error.h"
#include "runtime/communicator.h"

enum { QUEUED_CALLS = 64, LEAST_QUEUED_COUNT = 4096, WATCH_NS = 20000000, SECOND_NS = 1000000000 };

struct CallQueue {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    PlaitCall calls[QUEUED_CALLS];
    unsigned pending; /* the latest calls, not yet over. While there are any, the lock guards `started` */
    bool closing;
};

static void *work(void *argument) {
    PlaitComm *comm = argument;
    CallQueue *queue = comm->queue;
    pthread_mutex_lock(&queue->lock);
    while (!queue->closing) {
        if (!queue->pending) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        const uint64_t ticket = comm->started - queue->pending + 1;
        const PlaitCall call = queue->calls[ticket % QUEUED_CALLS];
        pthread_mutex_unlock(&queue->lock);
        const bool worked = comm_perform(comm, &call);
        pthread_mutex_lock(&queue->lock);
        queue->pending--;
        if (!worked && !comm->failed_ticket) comm->failed_ticket = ticket;
        pthread_cond_broadcast(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static bool needs_thread(const PlaitComm *comm) {
    return comm->wants_thread && !comm->queue && (!comm->transport.progress || comm->transport.any_thread);
}

/* The program's signals are for its own threads. */
static void start_thread(Context *ctx, void *argument) {
    PlaitComm *comm = argument;
    CallQueue *queue = comm->queue = NEW(ctx, CallQueue);
    *queue = (CallQueue){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int cause = pthread_create(&queue->thread, NULL, work, comm);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!cause) return;
    comm->queue = NULL;
    fail(ctx, STATUS_MACHINE, NOWHERE, "cannot start the communicator's thread: %s", strerror(cause));
}

bool queue_is_this_thread(const PlaitComm *comm) {
    return comm->queue && pthread_equal(comm->queue->thread, pthread_self());
}

/* With the lock held. */
static void await_change(PlaitComm *comm) {
    CallQueue *queue = comm->queue;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + WATCH_NS) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + WATCH_NS) % SECOND_NS;
    if (!pthread_cond_timedwait(&queue->changed, &queue->lock, &until) || !comm->watch) return;
    pthread_mutex_unlock(&queue->lock);
    comm->watch(comm->watcher);
    pthread_mutex_lock(&queue->lock);
}

/* Gives the first ticket that failed, or 0. */
static uint64_t await_ticket(PlaitComm *comm, uint64_t ticket) {
    CallQueue *queue = comm->queue;
    if (ticket > comm->awaited) comm->awaited = ticket;
    if (!queue) return comm->failed_ticket;
    pthread_mutex_lock(&queue->lock);
    while (comm->started - queue->pending < ticket) await_change(comm);
    const uint64_t failed = comm->failed_ticket;
    pthread_mutex_unlock(&queue->lock);
    return failed;
}

void queue_drain(PlaitComm *comm) {
    await_ticket(comm, comm->started);
}

const PlaitError *plait_comm_start(PlaitComm *comm, const PlaitCall *call, uint64_t *ticket) {
    REQUIRE(ticket);
    *ticket = 0;
    REQUIRE(comm);
    REQUIRE(call);
    /* Such a call is over sooner than the thread would wake. */
    const bool is_brief = call->count < LEAST_QUEUED_COUNT && comm->started == comm->awaited;
    if (!is_brief && needs_thread(comm) && !comm_try(comm, start_thread, comm)) return comm_error(comm);
    CallQueue *queue = comm->queue;
    if (is_brief || !queue) {
        *ticket = comm->awaited = ++comm->started;
        if (!comm_perform(comm, call) && !comm->failed_ticket) comm->failed_ticket = *ticket;
        return NULL;
    }
    if (comm->started >= QUEUED_CALLS) await_ticket(comm, comm->started + 1 - QUEUED_CALLS);
    pthread_mutex_lock(&queue->lock);
    *ticket = ++comm->started;
    queue->calls[*ticket % QUEUED_CALLS] = *call;
    queue->pending++;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

const PlaitError *plait_comm_wait(PlaitComm *comm, uint64_t ticket) {
    REQUIRE(comm);
    if (ticket > comm->started)
        return error_of_usage("plait_comm_wait() was given a ticket that no call has");
    const uint64_t failed = await_ticket(comm, ticket);
    if (!failed || failed > ticket) return NULL;
    queue_drain(comm);
    return comm_error(comm);
}

void queue_close(PlaitComm *comm) {
    CallQueue *queue = comm->queue;
    if (!queue) return;
    queue_drain(comm);
    pthread_mutex_lock(&queue->lock);
    queue->closing = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);
}
