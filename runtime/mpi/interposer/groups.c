/* A group hangs on its communicator as an attribute, so MPI says when the communicator is freed. */
#include "runtime/mpi/interposer/groups.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/mpi/channel.h"
#include "runtime/mpi/transport.h"

/* Each of Plait's communicators takes shared memory, descriptors and one of MPI's own, of which MPICH has
 * only 2,048; and setting one up takes as long as a great many small calls. So only so many live at once,
 * and once a process has set up that many, a new one must show that it is in steady use. */
enum { MOST_ALIVE = 64, CALLS_BETWEEN_VOTES = 256 };
enum { KEPT_SCRATCH_BYTES = 32 << 20 };

_Thread_local RecentGroups recent_groups;
atomic_uint_least64_t groups_epoch;

static pthread_once_t started = PTHREAD_ONCE_INIT;
static int group_key = MPI_KEYVAL_INVALID;
static atomic_bool finished, has_warned;
static atomic_int alive;
static atomic_llong ever_set_up;

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static Group *first_group;

static Group not_running = {.route = PASS_NOT_RUNNING}, invalid = {.route = PASS_INVALID};

/* ---- Ending ---- */

static void link_group(Group *group) {
    pthread_mutex_lock(&list_lock);
    group->next = first_group;
    if (first_group) first_group->previous = group;
    first_group = group;
    pthread_mutex_unlock(&list_lock);
}

static void unlink_group(const Group *group) {
    pthread_mutex_lock(&list_lock);
    *(group->previous ? &group->previous->next : &first_group) = group->next;
    if (group->next) group->next->previous = group->previous;
    pthread_mutex_unlock(&list_lock);
}

static void close_communicator(Group *group) {
    PlaitComm *comm = group->comm;
    group->comm = NULL;
    if (comm) atomic_fetch_sub(&alive, 1);
    plait_comm_free(comm);
}

static int on_free(MPI_Comm handle, int key, void *value, void *unused) {
    (void)handle, (void)key, (void)unused;
    Group *group = value;
    atomic_fetch_add(&groups_epoch, 1);
    unlink_group(group);
    close_communicator(group);
    free(group->scratch);
    free(group);
    return MPI_SUCCESS;
}

/* MPI_Finalize() first deletes the attributes of MPI_COMM_SELF, the oldest last. So this runs after the
 * program's own clean-up, which may still call collectives, and while MPI still works. Closing one
 * communicator lets MPI free others, so each search starts afresh. */
static int on_finalize(MPI_Comm handle, int key, void *value, void *unused) {
    (void)handle, (void)key, (void)value, (void)unused;
    atomic_store(&finished, true);
    atomic_fetch_add(&groups_epoch, 1);
    for (Group *group = first_group; group;) {
        if (group->comm) {
            close_communicator(group);
            group = first_group;
        } else {
            group = group->next;
        }
    }
    report_print();
    return MPI_SUCCESS;
}

/* ---- Finding ---- */

static void start(void) {
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &group_key, NULL);
    mpi_channels_start();
    mpi_at_finalize(on_finalize);
}

void groups_start(void) {
    pthread_once(&started, start);
}

/* Without a group this rank could not keep in step with the others, so it cannot just pass the call on. */
static Group *new_group(MPI_Comm handle) {
    Group *group = calloc(1, sizeof *group);
    if (!group || PMPI_Comm_set_attr(handle, group_key, group) != MPI_SUCCESS) {
        fputs("plait: error: out of memory\n", stderr);
        PMPI_Abort(handle, PLAIT_UNAVAILABLE);
        free(group);
        return &invalid;
    }
    int is_inter = 0;
    PMPI_Comm_test_inter(handle, &is_inter);
    PMPI_Comm_size(handle, &group->ranks);
    PMPI_Comm_rank(handle, &group->rank);
    group->handle = handle;
    group->route = is_inter ? PASS_INTERCOMMUNICATOR : group->ranks == 1 ? PASS_ONE_RANK : TAKEN;
    link_group(group);
    return group;
}

static void remember(uint64_t epoch, MPI_Comm handle, Group *group) {
    RecentGroups *recent = &recent_groups;
    if (recent->epoch != epoch) *recent = (RecentGroups){.epoch = epoch};
    recent->handles[recent->oldest] = handle;
    recent->groups[recent->oldest] = group;
    recent->oldest = (recent->oldest + 1) % REMEMBERED_GROUPS;
    if (recent->count < REMEMBERED_GROUPS) recent->count++;
}

Group *group_look_up(MPI_Comm handle) {
    if (atomic_load(&finished) || !mpi_is_running()) return &not_running;
    groups_start();
    const uint64_t epoch = atomic_load(&groups_epoch);
    Group *group = NULL;
    int found = 0;
    if (handle == MPI_COMM_NULL || PMPI_Comm_get_attr(handle, group_key, &group, &found) != MPI_SUCCESS)
        return &invalid;
    if (!found) group = new_group(handle);
    remember(epoch, handle, group);
    return group;
}

/* ---- Setting up ---- */

/* What one rank has set up, another may not have, so they decide together. */
static bool all_are_ready(const Group *group) {
    const int mine =
        atomic_load(&alive) < MOST_ALIVE && (group->has_waited || atomic_load(&ever_set_up) < MOST_ALIVE);
    int all = 0;
    return PMPI_Allreduce(&mine, &all, 1, MPI_INT, MPI_MIN, group->handle) == MPI_SUCCESS && all;
}

static void give_up(Group *group, const char *problem) {
    group->route = PASS_SET_UP_FAILED;
    if (group->rank == 0 && !atomic_exchange(&has_warned, true))
        fprintf(stderr, "plait: warning: a communicator is left to MPI: %s\n", problem);
}

/* MPI has no time-outs, and a program may well compute for hours on one rank while the others wait. */
static double timeout_setting(void) {
    const char *setting = getenv("PLAIT_TIMEOUT");
    return setting && *setting ? 0 : -1;
}

Route group_set_up(Group *group) {
    if (group->calls_to_go > 0) {
        group->calls_to_go--;
        return PASS_MANY_COMMUNICATORS;
    }
    if (!all_are_ready(group)) {
        group->calls_to_go = CALLS_BETWEEN_VOTES - 1;
        group->has_waited = true;
        return PASS_MANY_COMMUNICATORS;
    }
    atomic_fetch_add(&ever_set_up, 1);
    PlaitTransport transport;
    const char *problem = transport_open(group->handle, &transport);
    const PlaitError *error =
        problem ? NULL : plait_comm_init_transport(&transport, timeout_setting(), &group->comm);
    if (problem || error) {
        give_up(group, problem ? problem : error->message);
        plait_error_free(error);
        return group->route;
    }
    atomic_fetch_add(&alive, 1);
    report_communicator(plait_comm_info(group->comm)->hosts);
    return TAKEN;
}

/* ---- Scratch ---- */

char *group_scratch(Group *group, size_t bytes) {
    if (bytes <= group->scratch_bytes) return group->scratch;
    free(group->scratch);
    group->scratch = malloc(bytes);
    group->scratch_bytes = group->scratch ? bytes : 0;
    return group->scratch;
}

void group_trim(Group *group) {
    if (group->scratch_bytes <= KEPT_SCRATCH_BYTES) return;
    free(group->scratch);
    group->scratch = NULL;
    group->scratch_bytes = 0;
}
