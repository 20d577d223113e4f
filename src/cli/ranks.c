/* What ranks do alike, however they were started: their share of the cores, their results and failures. */
#include "cli/ranks.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { NAP_NANOSECONDS = 1000 * 1000 };

bool settle_ranks(Job *job) {
    if (job->ranks && job->launched_ranks && job->ranks != job->launched_ranks)
        return refuse(job, PLAIT_BAD_USAGE, "-n is %d, but this is a job of mpiexec with %d %s; leave -n out",
                      job->ranks, job->launched_ranks, job->launched_ranks == 1 ? "process" : "processes");
    if (job->mpi) job->ranks = job->launched_ranks;
    if (job->ranks) plait_set_ranks(job->options, job->ranks);
    return job->mpi || can_start(job, job->ranks);
}

bool threads_are_given(const Job *job) {
    const char *asked = getenv("OMP_NUM_THREADS");
    return job->threads || (asked && *asked);
}

static int threads_of_rank(const PlaitCommInfo *info) {
    const int share = info->cores / info->local_ranks;
    return share < 1 ? 1 : share < PLAIT_MAX_THREADS ? share : PLAIT_MAX_THREADS;
}

bool start_ranks(Job *job, int ranks) {
    if (!(job->mpi ? start_mpi_ranks(job) : start_local_ranks(job, ranks))) return false;
    if (!threads_are_given(job)) job->threads = threads_of_rank(plait_comm_info(job->comm));
    if (job->result) json_object_set_new(job->result, "ranks", json_integer(ranks));
    return true;
}

void end_ranks(Job *job) {
    plait_comm_free(job->comm);
    job->comm = NULL;
    if (job->mpi)
        leave_mpi_job(job);
    else if (job->failure)
        hand_over_result(job);
}

void become_rank(Job *job, int rank, Failure *failure) {
    job->rank = failure->rank = rank;
    job->failure = failure;
    if (!rank) return;
    job->shows_progress = false;
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0 || nowhere == STDOUT_FILENO) return;
    dup2(nowhere, STDOUT_FILENO);
    close(nowhere);
}

/* ---- Results ---- */

bool gather_output(Job *job, Gathered *all, const char *name, const PlaitTensor *own) {
    const int ranks = plait_comm_info(job->comm)->ranks;
    const size_t count = (size_t)plait_tensor_elements(own);
    int64_t shape[MAX_AXES + 1] = {ranks};
    for (int axis = 0; axis < own->rank && axis < MAX_AXES; axis++) shape[axis + 1] = own->shape[axis];
    PlaitTensor whole = {NULL, shape, own->rank + 1, own->type};
    if (!job->rank) {
        whole.data = all->memory[all->count++] = new_buffer(job, ranks * count, own->type);
        if (!whole.data || !succeeded(job, plait_arrays_add(all->arrays, name, &whole))) return false;
    }
    return succeeded(job, plait_comm_gather(job->comm, own->data, whole.data, count, own->type, 0));
}

bool gathered_new(Job *job, int most, Gathered *all) {
    *all = (Gathered){.memory = (void **)calloc((size_t)most + 1, sizeof *all->memory)};
    if (!all->memory) return refuse(job, PLAIT_UNAVAILABLE, "out of memory");
    return succeeded(job, plait_arrays_new(&all->arrays));
}

void gathered_free(Gathered *all) {
    plait_arrays_free(all->arrays);
    for (int at = 0; at < all->count; at++) free(all->memory[at]);
    free((void *)all->memory);
}

void *new_buffer(Job *job, size_t count, PlaitType type) {
    const size_t bytes = count * (size_t)plait_type_bytes(type);
    void *memory = NULL;
    if (posix_memalign(&memory, (size_t)sysconf(_SC_PAGESIZE), bytes ? bytes : 1) == 0)
        return memset(memory, 0, bytes);
    refuse(job, PLAIT_UNAVAILABLE, "out of memory: a buffer needs %zu bytes", bytes);
    return NULL;
}

void print_layout(const Job *job) {
    const PlaitCommInfo *info = plait_comm_info(job->comm);
    printf("%d %s", info->ranks, info->ranks == 1 ? "rank" : "ranks");
    if (info->hosts > 1)
        printf(" on %d hosts", info->hosts);
    else if (info->ranks > info->cores)
        printf(" that share %d %s", info->cores, info->cores == 1 ? "core" : "cores");
}

bool take_largest(Job *job, double *values, int count) {
    return !job->comm || succeeded(job, plait_comm_all_reduce(job->comm, values, values, (size_t)count,
                                                              PLAIT_F64, PLAIT_MAX));
}

/* ---- Failures ---- */

void keep_failure(Failure *failure, const PlaitError *error) {
    if (failure->status) return;
    snprintf(failure->message, sizeof failure->message, "%s", error->message);
    snprintf(failure->path, sizeof failure->path, "%s", error->path ? error->path : "");
    if (snprintf(failure->text, sizeof failure->text, "%s", error->text) >= (int)sizeof failure->text)
        failure->text[sizeof failure->text - 2] = '\n';
    failure->line = error->line;
    failure->column = error->column;
    failure->status = error->status;
}

bool is_cause(const Failure *failure) {
    return failure->status && failure->status != PLAIT_RANK_FAILED;
}

const Failure *first_failure(const Failure *failures, int count) {
    const Failure *first = NULL;
    for (const Failure *failure = failures; failure < failures + count; failure++) {
        if (is_cause(failure)) return failure;
        if (failure->status && !first) first = failure;
    }
    return first;
}

/* The command has no status of its own for a rank that is gone: it is something that the machine lacks. */
PlaitStatus exit_status_of(const Failure *failure) {
    return is_cause(failure) ? failure->status : PLAIT_UNAVAILABLE;
}

void report_failure(Job *job, const Failure *failure, bool with_rank) {
    job->failure = NULL;
    job->status = PLAIT_OK;
    record_failure(job, &(PlaitError){exit_status_of(failure), failure->message, failure->text,
                                      *failure->path ? failure->path : NULL, failure->line, failure->column});
    if (!is_cause(failure)) return; /* the message names the rank that it waited for */
    if (with_rank) fprintf(stderr, "note: that was on rank %d\n", failure->rank);
    if (job->result)
        json_object_set_new(json_object_get(job->result, "error"), "rank", json_integer(failure->rank));
}

void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}
