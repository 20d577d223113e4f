/* Joining through a transport. The ranks go through the stages together and compare notes after each, so that
 * a failure on one of them fails all, and none is left waiting. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "driver/error.h"
#include "runtime/joining.h"

typedef struct {
    PlaitStatus status;
    union {
        char reason[MAX_REASON];
        Introduction introduction;
        PlaitCommId id;
        Preferences preferences;
    };
} Note;

typedef struct {
    PlaitComm *comm;
    Note own, *all; /* from the last stage */
    int socket;
} Joining;

static bool is_first_of_host(const PlaitComm *comm) {
    return comm->rank_of[0] == comm->info.rank;
}

static void introduce(Context *ctx, void *argument) {
    (void)ctx;
    Joining *joining = argument;
    joining->own.introduction = introduce_self(joining->comm->info.rank);
}

static void open_host(Context *ctx, void *argument) {
    Joining *joining = argument;
    PlaitComm *comm = joining->comm;
    Context *temporary = context_child(ctx);
    Introduction *all = NEW_ARRAY(temporary, Introduction, comm->info.ranks);
    for (int rank = 0; rank < comm->info.ranks; rank++) all[rank] = joining->all[rank].introduction;
    settle_layout(comm, all);
    context_free(temporary);
    if (!is_first_of_host(comm)) return;
    comm_take_seat(comm, segment_create(ctx, comm->info.local_ranks));
    const PlaitError *error = plait_comm_new_id(&joining->own.id);
    plait_error_free(error);
    if (error) fail(ctx, STATUS_MACHINE, NOWHERE, "cannot get random bytes");
    joining->socket = rendezvous_listen(ctx, &joining->own.id);
}

static void knock(Context *ctx, void *argument) {
    Joining *joining = argument;
    const PlaitComm *comm = joining->comm;
    if (is_first_of_host(comm)) return;
    joining->socket = rendezvous_connect(ctx, &joining->all[comm->rank_of[0]].id);
    if (joining->socket < 0)
        fail(ctx, STATUS_MACHINE, NOWHERE,
             "cannot reach rank %d, which seems to be on this host; PLAIT_HOST can tell them apart",
             comm->rank_of[0]);
}

/* All have knocked, so the first need only answer each. If it fails, closing the socket ends their wait. */
static void enter(Context *ctx, void *argument) {
    Joining *joining = argument;
    PlaitComm *comm = joining->comm;
    if (!is_first_of_host(comm)) enter_host(comm, joining->socket);
    for (int served = 1; is_first_of_host(comm) && served < comm->info.local_ranks;)
        served += rendezvous_serve(ctx, joining->socket, segment_file(comm->segment));
}

static void read_preferences(Context *ctx, void *argument) {
    (void)ctx;
    Joining *joining = argument;
    if (joining->comm->info.rank == 0)
        joining->own.preferences = chooser_read_preferences(joining->comm->chooser);
}

static void close_socket(Joining *joining) {
    if (joining->socket >= 0) close(joining->socket);
    joining->socket = -1;
}

/* Takes this rank's error, and gives its own or the first of the others'. */
static const PlaitError *compare_notes(const PlaitTransport *transport, Joining *joining,
                                       const PlaitError *error) {
    if (error) {
        close_socket(joining);
        joining->own.status = error->status;
        snprintf(joining->own.reason, sizeof joining->own.reason, "%s", error->message);
    }
    const char *reason = transport->all_gather(transport->self, &joining->own, joining->all, sizeof(Note));
    if (error) return error;
    if (reason) return error_of_status(PLAIT_RANK_FAILED, "the ranks cannot reach each other: %s", reason);
    for (int rank = 0; rank < transport->ranks; rank++)
        if (joining->all[rank].status)
            return error_of_status(joining->all[rank].status, "rank %d failed: %s", rank,
                                   joining->all[rank].reason);
    return NULL;
}

const PlaitError *comm_join_by_transport(const PlaitTransport *transport, double timeout, PlaitComm *parent,
                                         PlaitComm **comm) {
    static void (*const stages[])(Context *, void *) = {introduce, open_host, knock, enter, read_preferences};
    Joining joining = {.all = calloc(transport->ranks > 0 ? (size_t)transport->ranks : 1, sizeof(Note)),
                       .socket = -1};
    const PlaitError *error =
        joining.all ? comm_new(transport->ranks, transport->rank, timeout, parent, &joining.comm)
                    : error_without_memory();
    for (int stage = 0; joining.all && stage < COUNT_OF(stages) && (!error || stage == 0); stage++)
        error = compare_notes(transport, &joining,
                              error ? error : attempt(joining.comm->ctx, stages[stage], &joining));
    close_socket(&joining);
    if (!error && joining.all) {
        chooser_prefer(joining.comm->chooser, &joining.all[0].preferences);
        joining.comm->transport = *transport;
        joining.comm->parent = NULL;
        *comm = joining.comm;
    } else {
        plait_comm_free(joining.comm);
        transport->close(transport->self);
    }
    free(joining.all);
    return error;
}

const PlaitError *plait_comm_init_transport(const PlaitTransport *transport, double timeout,
                                            PlaitComm **comm) {
    REQUIRE(comm);
    *comm = NULL;
    REQUIRE(transport);
    if (!transport->all_gather || !transport->split || !transport->send || !transport->receive ||
        !transport->test || !transport->abandon || !transport->progress || !transport->close)
        return error_of_usage("the transport lacks one of its functions");
    return comm_join_by_transport(transport, timeout, NULL, comm);
}
