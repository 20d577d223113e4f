/* Commands that run as several ranks: processes that the command starts, or those of an mpiexec job.
 *
 * Every rank goes through the same command. Only rank 0 has a stdout, and a rank keeps its failure to itself
 * until the end, when the one that caused the others is reported. */
#ifndef PLAIT_CLI_RANKS_H
#define PLAIT_CLI_RANKS_H

#include "cli/cli.h"

enum { MAX_LOCAL_RANKS = 256, MAX_AXES = 64 };

/* How long a rank that failed may take to say so, once its failure has stopped another. */
#define GRACE_SECONDS 1.0

struct Failure {
    int rank, line, column;
    char message[1024], path[1024], text[8192];
    volatile PlaitStatus status; /* set last, since a rank may be killed at any time */
};

/* ---- ranks.c ---- */

/* Holds -n against mpiexec's number, or takes that. */
bool settle_ranks(Job *job);

/* True in each rank, which then has its communicator. In a process that has started the ranks and seen them
 * end, it is false, whatever became of them. */
bool start_ranks(Job *job, int ranks);
void end_ranks(Job *job); /* after any command */

/* Outputs with an axis of ranks. The list stays empty on all ranks but 0. */
typedef struct {
    PlaitArrays *arrays;
    void **memory;
    int count;
} Gathered;
bool gathered_new(Job *job, int most, Gathered *all);
bool gather_output(Job *job, Gathered *all, const char *name, const PlaitTensor *own);
void gathered_free(Gathered *all);

void *new_buffer(Job *job, size_t count, PlaitType type); /* zeroed; NULL after a failure */
void print_layout(const Job *job);                        /* "4 ranks on 2 hosts" */
bool take_largest(Job *job, double *values, int count);   /* of all ranks, if there are ranks */

bool threads_are_given(const Job *job);
void become_rank(Job *job, int rank, Failure *failure);
void keep_failure(Failure *failure, const PlaitError *error);
bool is_cause(const Failure *failure);                            /* and not an effect of another's */
const Failure *first_failure(const Failure *failures, int count); /* NULL if there is none */
PlaitStatus exit_status_of(const Failure *failure);
void report_failure(Job *job, const Failure *failure, bool with_rank);
void nap(void);

/* ---- launch.c ---- */
bool can_start(Job *job, int ranks);
bool start_local_ranks(Job *job, int ranks);
void hand_over_result(Job *job);

/* ---- mpi_job.c ---- */
bool join_mpi_job(Job *job); /* if this process is in one */
bool start_mpi_ranks(Job *job);
void leave_mpi_job(Job *job);

#endif
