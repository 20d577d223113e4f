/* Joining the ranks of one host: by an id that they all know, or as threads that are made together. */
#include <time.h>
#include <unistd.h>

#include "base/build_id.h"
#include "base/clock.h"
#include "driver/error.h"
#include "runtime/joining.h"

enum { RETRY_NS = 200000 };

_Static_assert(sizeof(Preferences) <= MAILBOX_BYTES && sizeof(Introduction) <= MAILBOX_BYTES,
               "they go by mail");

/* The board says why; this only unwinds. */
static _Noreturn void fail_as_board_says(PlaitComm *comm) {
    fail(comm->ctx, STATUS_MACHINE, NOWHERE, "%s", comm_failure(comm)->reason);
}

void comm_take_seat(PlaitComm *comm, Segment *segment) {
    const int local = comm->local_of[comm->info.rank];
    comm->segment = segment;
    comm->board = segment_board(segment);
    if (strncmp(comm->board->version, build_id, strlen(comm->board->version)) != 0)
        fail(comm->ctx, STATUS_USAGE, NOWHERE, "the ranks of this host run different builds of Plait");
    if (comm->board->ranks != comm->info.local_ranks)
        fail(comm->ctx, STATUS_USAGE, NOWHERE, "rank %d expects %d ranks, and rank %d expects %d",
             comm->rank_of[0], comm->board->ranks, comm->info.rank, comm->info.local_ranks);
    comm->arenas = allocate(comm->ctx, (size_t)comm->info.local_ranks, sizeof *comm->arenas);
    segment_mark_alive(comm->ctx, segment, local);
    comm->own = &comm->board->records[local];
}

/* A rank that dies before it has a seat here is missed only on the parent's board. */
static void require_parent_alive(PlaitComm *comm) {
    PlaitComm *parent = comm->parent;
    if (!comm->parent_ranks) return;
    if (!comm_has_failed(parent)) comm_check_deaths(parent, comm->parent_ranks, comm->info.ranks);
    if (!comm_has_failed(parent)) return;
    comm->failed_by_others = true;
    fail(comm->ctx, STATUS_MACHINE, NOWHERE, "%s", comm_failure(parent)->reason);
}

/* Fails if the time is up, or if a rank that is known has failed. */
static void require_patience(PlaitComm *comm, double start, int awaited_rank) {
    if (comm->own && !comm_check_peers(comm, 0, awaited_rank)) fail_as_board_says(comm);
    require_parent_alive(comm);
    if (comm->timeout < 0 || clock_seconds() - start < comm->timeout) return;
    comm->failed_by_others = true;
    fail(comm->ctx, STATUS_MACHINE, NOWHERE, "timed out after %g s: rank %d has not joined", comm->timeout,
         awaited_rank);
}

static void admit_ranks(PlaitComm *comm, int listener) {
    const double start = clock_seconds();
    for (int local = 1; local < comm->info.local_ranks; local++)
        while (!comm->board->records[local].process) {
            require_patience(comm, start, comm->rank_of[local]);
            rendezvous_serve(comm->ctx, listener, segment_file(comm->segment));
        }
}

void enter_host(PlaitComm *comm, int connection) {
    const double start = clock_seconds();
    int file = -1;
    while ((file = rendezvous_receive(comm->ctx, connection)) < 0)
        require_patience(comm, start, comm->rank_of[0]);
    comm_take_seat(comm, segment_open(comm->ctx, file));
}

/* ---- By id ---- */

static void close_socket(void *socket) {
    close(*(const int *)socket);
}

static void meet(PlaitComm *comm, const PlaitCommId *id) {
    int *socket = NEW(comm->ctx, int);
    const double start = clock_seconds();
    if (comm->info.rank == 0) *socket = rendezvous_listen(comm->ctx, id);
    while (comm->info.rank > 0 && (*socket = rendezvous_connect(comm->ctx, id)) < 0) {
        require_patience(comm, start, 0);
        nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
    }
    defer(comm->ctx, close_socket, socket);
    if (comm->info.rank == 0) {
        comm_take_seat(comm, segment_create(comm->ctx, comm->info.ranks));
        admit_ranks(comm, *socket);
    } else {
        enter_host(comm, *socket);
    }
    undefer(comm->ctx, socket);
    close(*socket);
}

static void post_letter(PlaitComm *comm, int round, const void *letter, size_t bytes) {
    RankRecord *own = &comm->board->records[comm->info.rank];
    memcpy(own->mailboxes[round], letter, bytes);
    own->letters = (uint64_t)round + 1;
    wake_host(comm);
}

static void read_letter(PlaitComm *comm, int round, int rank, void *letter, size_t bytes) {
    const RankRecord *record = &comm->board->records[rank];
    if (!await_counter(comm, rank, &record->letters, (uint64_t)round + 1)) fail_as_board_says(comm);
    memcpy(letter, record->mailboxes[round], bytes);
}

typedef struct {
    PlaitComm *comm;
    const PlaitCommId *id;
} Joining;

static void join(Context *ctx, void *argument) {
    PlaitComm *comm = ((Joining *)argument)->comm;
    meet(comm, ((Joining *)argument)->id);
    Introduction self = introduce_self(comm->info.rank),
                 *all = NEW_ARRAY(ctx, Introduction, comm->info.ranks);
    self.machine = self.host = 0;
    post_letter(comm, 0, &self, sizeof self);
    for (int rank = 0; rank < comm->info.ranks; rank++) read_letter(comm, 0, rank, &all[rank], sizeof self);
    settle_layout(comm, all);
    Preferences preferences =
        comm->info.rank == 0 ? chooser_read_preferences(comm->chooser) : (Preferences){0};
    post_letter(comm, 1, &preferences, sizeof preferences);
    for (int rank = comm->info.ranks - 1; rank >= 0; rank--)
        read_letter(comm, 1, rank, &preferences, sizeof preferences);
    chooser_prefer(comm->chooser, &preferences);
}

/* Where there is a board, the others learn of the failure from it, and this rank of any that came first. */
static const PlaitError *share_failure(PlaitComm *comm, const PlaitError *error) {
    const PlaitStatus status = comm->failed_by_others ? PLAIT_RANK_FAILED : error->status;
    if (comm->board && comm_has_failed(comm)) {
        plait_error_free(error);
        return comm_error(comm);
    }
    if (comm->board) comm_declare(comm, status, "%s", error->message);
    if (status == error->status) return error;
    const PlaitError *of_others = error_of_status(status, "%s", error->message);
    plait_error_free(error);
    return of_others;
}

const PlaitError *comm_join_by_id(const PlaitCommId *id, PlaitComm **comm) {
    const PlaitError *error = attempt((*comm)->ctx, join, &(Joining){*comm, id});
    (*comm)->parent = NULL;
    (*comm)->parent_ranks = NULL;
    if (!error) return NULL;
    error = share_failure(*comm, error);
    plait_comm_free(*comm);
    *comm = NULL;
    return error;
}

const PlaitError *plait_comm_init(const PlaitCommId *id, int ranks, int rank, double timeout,
                                  PlaitComm **comm) {
    REQUIRE(comm);
    *comm = NULL;
    REQUIRE(id);
    if (!id->text[0]) return error_of_usage("the id is empty; plait_comm_new_id() makes one");
    const PlaitError *error = comm_new(ranks, rank, timeout, NULL, comm);
    return error ? error : comm_join_by_id(id, comm);
}

/* ---- As threads ---- */

typedef struct {
    PlaitComm *comm, *first;
    Preferences preferences;
} Seating;

static void seat(Context *ctx, void *argument) {
    Seating *seating = argument;
    PlaitComm *comm = seating->comm;
    const bool is_first = comm == seating->first;
    comm_take_seat(comm,
                   is_first ? segment_create(ctx, comm->info.ranks) : segment_share(seating->first->segment));
    Context *temporary = context_child(ctx);
    Introduction *all = NEW_ARRAY(temporary, Introduction, comm->info.ranks);
    all[0] = introduce_self(0);
    for (int rank = 1; rank < comm->info.ranks; rank++) all[rank] = all[0];
    settle_layout(comm, all);
    context_free(temporary);
    if (is_first) seating->preferences = chooser_read_preferences(comm->chooser);
    chooser_prefer(comm->chooser, &seating->preferences);
}

const PlaitError *plait_comm_init_all(int ranks, double timeout, PlaitComm **comms) {
    REQUIRE(comms);
    Seating seating = {0};
    const PlaitError *error = NULL;
    int made = 0;
    do {
        error = comm_new(ranks, made, timeout, NULL, &seating.comm);
        if (error) break;
        comms[made++] = seating.comm;
        seating.first = comms[0];
        error = attempt(seating.comm->ctx, seat, &seating);
    } while (!error && made < ranks);
    for (int rank = 0; error && rank < made; rank++) {
        plait_comm_free(comms[rank]);
        comms[rank] = NULL;
    }
    return error;
}
