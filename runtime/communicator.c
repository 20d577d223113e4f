/* A communicator's life: making it, splitting it and freeing it. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "driver/error.h"
#include "runtime/channel.h"
#include "runtime/joining.h"

static const double USUAL_TIMEOUT = 1800;

static double usual_timeout(Context *ctx) {
    const char *text = getenv("PLAIT_TIMEOUT"), *end = NULL;
    if (!text || !*text) return USUAL_TIMEOUT;
    const double seconds = parse_real(ctx, text, &end);
    if (*end || isnan(seconds))
        fail(ctx, STATUS_USAGE, NOWHERE,
             "PLAIT_TIMEOUT must be a number of seconds, or 0 for none, not '%.40s'", text);
    return seconds > 0 ? seconds : -1;
}

static void furnish(Context *ctx, void *argument) {
    PlaitComm *comm = argument;
    comm->usual_timeout = usual_timeout(ctx);
    comm->local_of = NEW_ARRAY(ctx, int, comm->info.ranks);
    comm->rank_of = NEW_ARRAY(ctx, int, comm->info.ranks);
    for (int rank = 0; rank < comm->info.ranks; rank++) comm->local_of[rank] = comm->rank_of[rank] = rank;
}

const PlaitError *comm_new(int ranks, int rank, double timeout, PlaitComm *parent, PlaitComm **comm) {
    *comm = NULL;
    if (ranks < 1 || ranks > MAX_RANKS)
        return error_of_usage("the number of ranks must be from 1 to %d, not %d", MAX_RANKS, ranks);
    if (rank < 0 || rank >= ranks)
        return error_of_usage("there is no rank %d: the ranks are 0 to %d", rank, ranks - 1);
    PlaitComm *made = malloc(sizeof *made);
    if (!made) return error_without_memory();
    *made = (PlaitComm){
        .info = {.ranks = ranks, .rank = rank, .hosts = 1, .local_ranks = ranks},
        .arithmetic = arithmetic_here(),
        .ctx = context_new(),
        .parent = parent,
    };
    const PlaitError *error = made->ctx ? attempt(made->ctx, furnish, made) : error_without_memory();
    if (error) {
        plait_comm_free(made);
        return error;
    }
    plait_comm_set_timeout(made, timeout);
    *comm = made;
    return NULL;
}

void plait_comm_set_timeout(PlaitComm *comm, double timeout) {
    if (!comm) return;
    comm_settle(comm);
    comm->timeout = timeout > 0 || timeout < 0 ? timeout : comm->usual_timeout;
}

void plait_comm_set_watch(PlaitComm *comm, void (*watch)(void *self), void *self) {
    if (!comm) return;
    comm_settle(comm);
    comm->watch = watch;
    comm->watcher = self;
}

const PlaitCommInfo *plait_comm_info(const PlaitComm *comm) {
    return comm ? &comm->info : NULL;
}

void plait_comm_free(PlaitComm *comm) {
    if (!comm) return;
    queue_close(comm);
    if (comm->courier && comm->transport.close) courier_close(comm);
    channels_close(comm);
    if (comm->transport.close) comm->transport.close(comm->transport.self);
    if (comm->own) {
        heap_close(comm);
        comm->own->has_left = true;
    }
    segment_close(comm->segment);
    context_free(comm->ctx);
    free(comm);
}

/* ---- Splitting ---- */

typedef struct {
    int colour, key;
    PlaitCommId id;
} Wish;

typedef struct {
    int ranks, rank;
    PlaitCommId id; /* of its first rank in the parent */
    int *members;
} Group;

static void list_group(Group *group, const Wish *wishes, int count, int own) {
    for (int rank = 0; rank < count; rank++) {
        if (wishes[rank].colour != wishes[own].colour) continue;
        if (!group->ranks) group->id = wishes[rank].id;
        group->members[group->ranks++] = rank;
        group->rank +=
            wishes[rank].key < wishes[own].key || (wishes[rank].key == wishes[own].key && rank < own);
    }
}

static const PlaitError *find_group(PlaitComm *comm, int colour, int key, Group *group) {
    Wish own = {.colour = colour, .key = key}, *wishes = calloc((size_t)comm->info.ranks, sizeof *wishes);
    const PlaitError *error = wishes && group->members ? plait_comm_new_id(&own.id) : error_without_memory();
    if (error) comm_give_up(comm, error->status, "%s", error->message);
    if (!error) error = plait_comm_all_gather(comm, &own, wishes, sizeof own, PLAIT_U8);
    if (!error && wishes && group->members) list_group(group, wishes, comm->info.ranks, comm->info.rank);
    free(wishes);
    return error;
}

static const PlaitError *split_transport(PlaitComm *comm, int colour, Group group, PlaitComm **child) {
    PlaitTransport transport = comm->transport;
    const char *reason = transport.split(comm->transport.self, colour, group.rank, &transport.self);
    if (reason) {
        comm_give_up(comm, PLAIT_UNAVAILABLE, "cannot split the transport: %s", reason);
        return comm_error(comm);
    }
    transport.ranks = group.ranks;
    transport.rank = group.rank;
    return colour < 0 ? NULL : comm_join_by_transport(&transport, comm->timeout, comm, child);
}

static const PlaitError *split_host(PlaitComm *comm, const Group *group, PlaitComm **child) {
    const PlaitError *error = comm_new(group->ranks, group->rank, comm->timeout, comm, child);
    if (*child) {
        (*child)->parent_ranks = group->members;
        error = comm_join_by_id(&group->id, child);
    }
    if (error) comm_give_up(comm, error->status, "%s", error->message);
    return error;
}

const PlaitError *plait_comm_split(PlaitComm *comm, int colour, int key, PlaitComm **child) {
    REQUIRE(child);
    *child = NULL;
    REQUIRE(comm);
    Group group = {.members = calloc((size_t)comm->info.ranks, sizeof(int))};
    const PlaitError *error = find_group(comm, colour, key, &group);
    if (!error && comm->transport.split)
        error = split_transport(comm, colour, group, child);
    else if (!error && colour >= 0)
        error = split_host(comm, &group, child);
    free(group.members);
    return error;
}
