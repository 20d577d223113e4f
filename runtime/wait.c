/* Waiting for another rank: spin briefly, then give up the core, then sleep. All the while, look for a reason
 * why the wait will never end. */
#define _GNU_SOURCE /* syscall, sched_getcpu */
#include <inttypes.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/communicator.h"

static const double SPIN_SECONDS = 20e-6, YIELD_SECONDS = 2e-3, CHECK_SECONDS = 20e-3;
static const double SLOW_YIELD_SECONDS = 1e-3, SHUN_SECONDS = 50e-3;
enum { SHORT_SLEEP_NS = 100000, LONG_SLEEP_NS = 20000000, SPINS_PER_TURN = 512 };

void wake_sleeper(RankRecord *record) {
    if (atomic_exchange(&record->sleeping, 0))
        syscall(SYS_futex, &record->sleeping, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void wake_host(const PlaitComm *comm) {
    for (int local = 0; local < comm->board->ranks; local++) wake(&comm->board->records[local]);
}

static bool has_come(const Wait *wait) {
    return wait->counter && atomic_load_explicit(wait->counter, memory_order_acquire) >= wait->at_least;
}

/* A sleep is short if a peer may not have seen that it began, and if a transport needs attention. */
static void sleep_once(PlaitComm *comm, Wait *wait) {
    const bool was_known = atomic_exchange(&comm->own->sleeping, 1);
    const struct timespec length = {
        .tv_nsec = was_known && wait->counter && !comm->transport.progress ? LONG_SLEEP_NS : SHORT_SLEEP_NS};
    wait->is_asleep = true;
    if (!has_come(wait)) syscall(SYS_futex, &comm->own->sleeping, FUTEX_WAIT, 1, &length, NULL, 0);
}

/* Yielding to a rank that only looks and yields again is cheaper than sleeping. But a busy process keeps the
 * core for its whole turn, while a sleeper gets it back as soon as it is woken. */
static void yield_once(PlaitComm *comm, double now) {
    sched_yield();
    const double later = clock_seconds();
    if (later - now > SLOW_YIELD_SECONDS) comm->shuns_yield_until = later + SHUN_SECONDS;
}

/* Even with cores to spare, the kernel may put two ranks on one. Spinning then only holds the peer up. */
static bool shares_core(const PlaitComm *comm, int peer) {
    const int core = sched_getcpu() + 1, local = comm->local_of[peer];
    if (comm->own->core != core) comm->own->core = core;
    return core && local != REMOTE && comm->board->records[local].core == core;
}

/* The peer may itself be waiting. One that has not even begun the call is the likelier cause. */
static bool time_out(PlaitComm *comm, const Wait *wait) {
    const uint64_t call = comm->calls;
    for (int local = 0; local < comm->info.local_ranks; local++) {
        const RankRecord *record = &comm->board->records[local];
        if (!record->process)
            return comm_declare(comm, PLAIT_RANK_FAILED, "timed out after %g s: rank %d has not joined",
                                comm->timeout, comm->rank_of[local]);
        if (record->announcements[call % 2].call < call)
            return comm_declare(comm, PLAIT_RANK_FAILED,
                                "timed out after %g s: rank %d has not begun call %" PRIu64, comm->timeout,
                                comm->rank_of[local], call);
    }
    return comm_declare(comm, PLAIT_RANK_FAILED,
                        "timed out after %g s: rank %d waits for rank %d in call %" PRIu64, comm->timeout,
                        comm->info.rank, wait->peer, call);
}

static bool is_worth_waiting(PlaitComm *comm, Wait *wait, double now) {
    wait->next_check = now + CHECK_SECONDS;
    if (comm->watch && !queue_is_this_thread(comm)) comm->watch(comm->watcher);
    if (!comm_check_peers(comm, comm->calls, wait->peer)) return false;
    if (comm->courier && !courier_check(comm, now - wait->start)) return false;
    return comm->timeout < 0 || now - wait->start < comm->timeout || has_come(wait) || time_out(comm, wait);
}

bool keep_waiting(PlaitComm *comm, Wait *wait) {
    const double now = clock_seconds();
    if (!wait->start) {
        wait->start = now;
        wait->next_check = now + CHECK_SECONDS;
    }
    if (comm_has_failed(comm) || (now >= wait->next_check && !is_worth_waiting(comm, wait, now)))
        return false;
    if (comm->transport.progress && wait->counter) comm->transport.progress(comm->transport.self);
    if (comm->spins && now - wait->start <= SPIN_SECONDS && !shares_core(comm, wait->peer))
        for (int spins = SPINS_PER_TURN; spins && wait->counter && !has_come(wait);) spins--;
    else if (now - wait->start > YIELD_SECONDS || now < comm->shuns_yield_until)
        sleep_once(comm, wait);
    else
        yield_once(comm, now);
    return true;
}

void end_wait(PlaitComm *comm, const Wait *wait) {
    if (wait->is_asleep) comm->own->sleeping = 0;
}

/* What has come counts even if the communicator has failed since: a rank may leave once it has sent it. */
bool await_slowly(PlaitComm *comm, int peer, const _Atomic uint64_t *counter, uint64_t at_least) {
    Wait wait = {.peer = peer, .counter = counter, .at_least = at_least};
    while (!has_come(&wait) && keep_waiting(comm, &wait)) continue;
    end_wait(comm, &wait);
    return has_come(&wait);
}

bool await_request(PlaitComm *comm, int peer, void **request) {
    Wait wait = {.peer = peer};
    while (*request) {
        bool done = false;
        const char *error = comm->transport.test(comm->transport.self, *request, &done);
        if (error)
            comm_declare(comm, PLAIT_RANK_FAILED, "rank %d lost touch with rank %d: %s", comm->info.rank,
                         peer, error);
        if (done) *request = NULL;
        if (error || (!done && !keep_waiting(comm, &wait))) break;
    }
    end_wait(comm, &wait);
    return !*request && !comm_has_failed(comm);
}
