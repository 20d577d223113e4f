/* Ranks on different hosts share no board, so they send notices: of a failure, of leaving, and after a long
 * wait, of the call that they are in. Ranks that disagree may wait on connections that nobody uses; then all
 * of them are stuck in that call, and somewhere round the circle two neighbours differ. */
#include <stdlib.h>

#include "base/clock.h"
#include "runtime/communicator.h"

enum { NOTICE_TAG = 2047 };
static const double ASK_AFTER_SECONDS = 0.5, FAREWELL_SECONDS = 0.5;

typedef enum { NOTICE_NONE, NOTICE_WAITING, NOTICE_LEFT, NOTICE_FAILURE } NoticeKind;

typedef struct {
    int sender;
    NoticeKind kind;
    uint64_t call; /* that the sender is in, or its last */
    Signature signature;
    Failure failure;
} Notice;

/* Apart from the context, since a transport may go on reading one that was abandoned. */
typedef struct Letter {
    struct Letter *next;
    void *request;
    Notice notice;
} Letter;

struct Courier {
    Notice arriving, neighbour;
    void *request;
    Letter *sent;
    uint64_t told_call;
    bool has_spread;
};

Courier *courier_new(Context *ctx) {
    return NEW(ctx, Courier);
}

/* A notice that cannot be sent leaves its receiver to time out. */
static void send_notice(PlaitComm *comm, int peer, NoticeKind kind) {
    Letter *letter = calloc(1, sizeof *letter);
    if (!letter) return;
    letter->notice.sender = comm->info.rank;
    letter->notice.kind = kind;
    letter->notice.call = comm->calls;
    letter->notice.signature = *own_signature(comm);
    if (kind == NOTICE_FAILURE) memcpy(&letter->notice.failure, comm_failure(comm), sizeof(Failure));
    if (comm->transport.send(comm->transport.self, peer, NOTICE_TAG, &letter->notice, sizeof(Notice),
                             &letter->request)) {
        free(letter);
        return;
    }
    letter->next = comm->courier->sent;
    comm->courier->sent = letter;
}

static bool is_done(const PlaitComm *comm, void *request) {
    bool done = false;
    comm->transport.test(comm->transport.self, request, &done);
    return done;
}

static void drop_delivered(PlaitComm *comm) {
    for (Letter **link = &comm->courier->sent; *link;) {
        Letter *letter = *link;
        if (is_done(comm, letter->request)) {
            *link = letter->next;
            free(letter);
        } else {
            link = &letter->next;
        }
    }
}

static void read_notices(PlaitComm *comm) {
    Courier *courier = comm->courier;
    while (!courier->request || is_done(comm, courier->request)) {
        if (courier->request && courier->arriving.kind == NOTICE_FAILURE)
            comm_adopt_failure(comm, &courier->arriving.failure);
        else if (courier->request)
            courier->neighbour = courier->arriving;
        if (comm->transport.receive(comm->transport.self, -1, NOTICE_TAG, &courier->arriving, sizeof(Notice),
                                    &courier->request)) {
            courier->request = NULL;
            return;
        }
    }
}

bool courier_check(PlaitComm *comm, double waited) {
    Courier *courier = comm->courier;
    const int next = (comm->info.rank + 1) % comm->info.ranks;
    if (waited > ASK_AFTER_SECONDS && courier->told_call < comm->calls && comm->local_of[next] == REMOTE) {
        courier->told_call = comm->calls;
        send_notice(comm, next, NOTICE_WAITING);
    }
    drop_delivered(comm);
    read_notices(comm);
    if (courier->neighbour.kind == NOTICE_LEFT && courier->neighbour.call < comm->calls)
        return comm_declare(comm, PLAIT_RANK_FAILED,
                            "rank %d has freed its communicator, and the others go on",
                            courier->neighbour.sender);
    if (comm->calls && courier->neighbour.call == comm->calls &&
        !same_signature(&courier->neighbour.signature, own_signature(comm)))
        return comm_disagree(comm, courier->neighbour.sender, &courier->neighbour.signature);
    return !comm_has_failed(comm);
}

/* Any rank of the host on which it happened may be the only one left to tell. */
void courier_spread_failure(PlaitComm *comm) {
    const Failure *failure = comm_failure(comm);
    if (comm->courier->has_spread || (failure->rank >= 0 && comm->local_of[failure->rank] == REMOTE)) return;
    comm->courier->has_spread = true;
    for (int peer = 0; peer < comm->info.ranks; peer++)
        if (comm->local_of[peer] == REMOTE) send_notice(comm, peer, NOTICE_FAILURE);
    for (const double start = clock_seconds();
         comm->courier->sent && clock_seconds() - start < FAREWELL_SECONDS;)
        drop_delivered(comm);
}

void courier_close(PlaitComm *comm) {
    Courier *courier = comm->courier;
    const int next = (comm->info.rank + 1) % comm->info.ranks;
    if (comm_has_failed(comm))
        courier_spread_failure(comm);
    else if (comm->local_of[next] == REMOTE)
        send_notice(comm, next, NOTICE_LEFT);
    drop_delivered(comm);
    read_notices(comm);
    if (courier->request) comm->transport.abandon(comm->transport.self, courier->request);
    for (const Letter *letter = courier->sent; letter; letter = letter->next)
        comm->transport.abandon(comm->transport.self, letter->request);
}
