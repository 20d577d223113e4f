/* What the interposer keeps for each of the program's communicators. MPI's interface has no place for state,
 * so this is the one part of Plait with globals. */
#ifndef PLAIT_RUNTIME_MPI_INTERPOSER_GROUPS_H
#define PLAIT_RUNTIME_MPI_INTERPOSER_GROUPS_H

#include <mpi.h>
#include <plait/comm.h>
#include <stdatomic.h>

#include "runtime/mpi/interposer/report.h"

/* MPI allows one collective call at a time on a communicator, so only the links need a lock. */
typedef struct Group {
    MPI_Comm handle;
    int ranks, rank;
    Route route;     /* TAKEN, or why none of its calls is */
    PlaitComm *comm; /* NULL until it is set up */
    int calls_to_go; /* that pass before the ranks next vote on setting it up */
    bool has_waited; /* a vote has put it off */
    char *scratch;
    size_t scratch_bytes;
    struct Group *previous, *next;
} Group;

/* Each thread remembers the last few groups. The epoch moves on whenever a communicator is freed, since MPI
 * may give its handle to another. */
enum { REMEMBERED_GROUPS = 4 };
typedef struct {
    uint64_t epoch;
    MPI_Comm handles[REMEMBERED_GROUPS];
    Group *groups[REMEMBERED_GROUPS];
    int count, oldest;
} RecentGroups;
extern _Thread_local RecentGroups recent_groups __attribute__((tls_model("initial-exec")));
extern atomic_uint_least64_t groups_epoch;

Group *group_look_up(MPI_Comm handle);

/* Never NULL: a handle that can have no group gets a shared one, whose route says why. */
static inline Group *group_of(MPI_Comm handle) {
    if (recent_groups.epoch == atomic_load_explicit(&groups_epoch, memory_order_acquire))
        for (int at = 0; at < recent_groups.count; at++)
            if (recent_groups.handles[at] == handle) return recent_groups.groups[at];
    return group_look_up(handle);
}

/* Collective: for each call that Plait could take, while the group has no communicator. TAKEN if it now has.
 */
Route group_set_up(Group *group);

/* Memory that lasts until group_trim(); NULL if there is none. */
char *group_scratch(Group *group, size_t bytes);
void group_trim(Group *group);

/* Arranges for MPI_Finalize() to free all groups and print the report. Later calls do nothing. */
void groups_start(void);

#endif
