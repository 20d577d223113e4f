/* How a communicator fails: the first reason goes on the board, where every rank of the host finds it. */
#include <inttypes.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "driver/error.h"
#include "runtime/communicator.h"

bool comm_adopt_failure(PlaitComm *comm, const Failure *failure) {
    Failure *first = &comm->board->failure;
    uint32_t well = ALL_WELL;
    if (!atomic_compare_exchange_strong(&first->state, &well, FAILURE_CLAIMED)) return false;
    first->status = failure->status;
    first->status_elsewhere = failure->status_elsewhere;
    first->rank = failure->rank;
    memcpy(first->reason, failure->reason, sizeof first->reason - 1);
    first->state = FAILURE_WRITTEN;
    wake_host(comm);
    return false;
}

PRINTF_LIKE(4, 0)
static bool record(PlaitComm *comm, PlaitStatus status, PlaitStatus elsewhere, const char *format,
                   va_list arguments) {
    Failure failure = {.status = status, .status_elsewhere = elsewhere, .rank = comm->info.rank};
    vsnprintf(failure.reason, sizeof failure.reason, format, arguments);
    return comm_adopt_failure(comm, &failure);
}

bool comm_give_up(PlaitComm *comm, PlaitStatus status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(comm, status, PLAIT_OK, format, arguments);
    va_end(arguments);
    return false;
}

bool comm_declare(PlaitComm *comm, PlaitStatus status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(comm, status, status, format, arguments);
    va_end(arguments);
    return false;
}

void plait_comm_abort(PlaitComm *comm, const char *reason) {
    if (comm)
        comm_declare(comm, PLAIT_RANK_FAILED, "rank %d aborted: %s", comm->info.rank,
                     reason ? reason : "no reason given");
}

bool comm_try(PlaitComm *comm, void (*body)(Context *, void *), void *argument) {
    const PlaitError *error = attempt(comm->ctx, body, argument);
    if (!error) return true;
    if (error->path && error->line)
        comm_give_up(comm, error->status, "%s:%d:%d: %s", error->path, error->line, error->column,
                     error->message);
    else
        comm_give_up(comm, error->status, "%s%s%s", error->path ? error->path : "", error->path ? ": " : "",
                     error->message);
    plait_error_free(error);
    return false;
}

const Failure *comm_failure(const PlaitComm *comm) {
    static const Failure cut_short = {FAILURE_WRITTEN, PLAIT_RANK_FAILED, PLAIT_RANK_FAILED, -1,
                                      "a rank died while it reported a failure"};
    const double start = clock_seconds();
    while (comm->board->failure.state != FAILURE_WRITTEN) {
        if (clock_seconds() - start > 1) return &cut_short;
        sched_yield();
    }
    return &comm->board->failure;
}

const PlaitError *comm_error(PlaitComm *comm) {
    const Failure *failure = comm_failure(comm);
    if (comm->courier) courier_spread_failure(comm);
    if (failure->rank == comm->info.rank) return error_of_status(failure->status, "%s", failure->reason);
    if (failure->status_elsewhere) return error_of_status(failure->status_elsewhere, "%s", failure->reason);
    return error_of_status(PLAIT_RANK_FAILED, "rank %d failed: %s", failure->rank, failure->reason);
}

/* ---- What can be wrong with a peer ---- */

typedef struct {
    char text[128];
} CallText;

static CallText describe_call(const Signature *call) {
    CallText out = {"barrier"};
    if (call->collective >= BARRIER) return out;
    const CollectiveKind kind = (CollectiveKind)call->collective;
    char reduction[32] = "", root[32] = "";
    if (kind == COLLECTIVE_CUSTOM || collective_sums(kind))
        snprintf(reduction, sizeof reduction, " (%s)", plait_reduction_name((PlaitReduction)call->reduction));
    if (collective_is_rooted(kind)) snprintf(root, sizeof root, " with root %d", call->root);
    snprintf(out.text, sizeof out.text, "%s%s of %" PRIu64 " %s%s", collective_kind_name(kind), reduction,
             call->count, plait_type_name((PlaitType)call->type), root);
    return out;
}

bool comm_disagree(PlaitComm *comm, int peer, const Signature *theirs) {
    const int rank = comm->info.rank, low = rank < peer ? rank : peer, high = rank < peer ? peer : rank;
    const CallText first = describe_call(rank < peer ? own_signature(comm) : theirs);
    const CallText second = describe_call(rank < peer ? theirs : own_signature(comm));
    if (!strcmp(first.text, second.text))
        return comm_declare(comm, PLAIT_BAD_USAGE,
                            "the ranks disagree in call %" PRIu64
                            ": ranks %d and %d run different algorithms for %s",
                            comm->calls, low, high, first.text);
    return comm_declare(comm, PLAIT_BAD_USAGE,
                        "the ranks disagree in call %" PRIu64 ": rank %d called %s, and rank %d called %s",
                        comm->calls, low, first.text, high, second.text);
}

static bool report_death(PlaitComm *comm, int local) {
    return comm_declare(comm, PLAIT_RANK_FAILED, "rank %d (process %d) has died", comm->rank_of[local],
                        comm->board->records[local].process);
}

/* One that has finished the call has sent all that it owes, and may go. So that is read after the news that
 * it went. Call 0 is the joining. */
static bool check_peer(PlaitComm *comm, int local, uint64_t call, bool probes) {
    const RankRecord *record = &comm->board->records[local];
    const int peer = comm->rank_of[local];
    const Announcement *announced = &record->announcements[call % 2];
    if (call == comm->calls && announced->call == call &&
        !same_signature(&announced->signature, own_signature(comm)))
        return comm_disagree(comm, peer, &announced->signature);
    const bool has_died = probes && segment_has_died(comm->segment, local), has_left = record->has_left;
    if ((!has_died && !has_left) || (call ? record->finished >= call : record->letters == 2)) return true;
    if (has_left)
        return comm_declare(comm, PLAIT_RANK_FAILED,
                            "rank %d has freed its communicator, and the others go on", peer);
    return report_death(comm, local);
}

void comm_check_deaths(PlaitComm *comm, const int *ranks, int count) {
    for (int at = 0; at < count; at++)
        if (segment_has_died(comm->segment, comm->local_of[ranks[at]]))
            report_death(comm, comm->local_of[ranks[at]]);
}

/* Asking whether a rank lives is a system call, so each check asks of the awaited one and of one other in
 * turn. */
bool comm_check_peers(PlaitComm *comm, uint64_t call, int awaited) {
    comm->probed = (comm->probed + 1) % comm->info.local_ranks;
    for (int local = 0; local < comm->info.local_ranks; local++) {
        const bool probes = local == comm->probed || local == comm->local_of[awaited];
        if (&comm->board->records[local] != comm->own && !check_peer(comm, local, call, probes)) return false;
    }
    return !comm_has_failed(comm);
}
