/* Joins the job of an mpiexec that started this process. The command links no MPI: it loads the transport
 * that was built for that launcher's MPI. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/ranks.h"

enum { FAILURE_TAG, STATUS_TAG, PATH_BYTES = PATH_MAX + 256 };

typedef struct {
    const char *size_variable, *folder, *title;
} Launcher;

static const Launcher launchers[] = {{"OMPI_COMM_WORLD_SIZE", "openmpi", "Open MPI"},
                                     {"PMI_SIZE", "mpich", "MPICH"}};

struct MpiJob {
    void (*finish)(void);
    void (*abort)(int status);
    PlaitTransport world; /* until the communicator takes it over */
    PlaitTransport aside; /* for failures, which a communicator that has failed cannot carry */
    bool has_world, has_failed;
    Failure failures[]; /* on rank 0 of all ranks, and else its own */
};

/* ---- Joining ---- */

static bool find_library(Job *job, const Launcher *launcher, char *path) {
    const char *named = getenv("PLAIT_MPI_LIBRARY");
    if (named && *named) return snprintf(path, PATH_BYTES, "%s", named);
    char folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0) *strrchr(folder, '/') = '\0';
    static const char *const places[] = {"mpi", PLAIT_INSTALLED_MPI};
    for (int at = 0; at < COUNT_OF(places); at++) {
        snprintf(path, PATH_BYTES, "%s/%s/%s/libplait_comm_mpi.so", folder, places[at], launcher->folder);
        if (access(path, F_OK) == 0) return true;
    }
    return refuse(job, PLAIT_UNAVAILABLE,
                  "this is a job of %s's mpiexec (%s is set), but Plait was built without %s; build it again "
                  "with that installed, or run it with -n and without mpiexec",
                  launcher->title, launcher->size_variable, launcher->title);
}

/* Open MPI's plugins need its symbols to be global, and no MPI can be unloaded. */
static bool start_mpi(Job *job, const char *path, MpiJob *mpi) {
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!library) return refuse(job, PLAIT_UNAVAILABLE, "cannot join the job of mpiexec: %s", dlerror());
    const char *(*start)(PlaitTransport *) =
        (const char *(*)(PlaitTransport *))dlsym(library, "plait_mpi_start");
    mpi->finish = (void (*)(void))dlsym(library, "plait_mpi_finish");
    mpi->abort = (void (*)(int))dlsym(library, "plait_mpi_abort");
    if (!start || !mpi->finish || !mpi->abort)
        return refuse(job, PLAIT_UNAVAILABLE, "%s is not Plait's transport for MPI", path);
    const char *problem = start(&mpi->world);
    mpi->aside = mpi->world;
    if (!problem && mpi->world.ranks == job->launched_ranks)
        problem = mpi->world.split(mpi->world.self, 0, mpi->world.rank, &mpi->aside.self);
    if (problem) return refuse(job, PLAIT_UNAVAILABLE, "cannot join the job of mpiexec: %s", problem);
    if (mpi->world.ranks == job->launched_ranks) return true;
    mpi->world.close(mpi->world.self);
    mpi->finish();
    return refuse(job, PLAIT_UNAVAILABLE,
                  "mpiexec started %d processes, but MPI finds %d: %s was built for another MPI; "
                  "PLAIT_MPI_LIBRARY can name the right one",
                  job->launched_ranks, mpi->world.ranks, path);
}

/* A job of one process needs no MPI, and may be just a shell that a batch system started. */
bool join_mpi_job(Job *job) {
    const Launcher *launcher = launchers;
    while (launcher < launchers + COUNT_OF(launchers) && !getenv(launcher->size_variable)) launcher++;
    if (launcher == launchers + COUNT_OF(launchers)) return true;
    const char *size = getenv(launcher->size_variable);
    char *end = NULL, path[PATH_BYTES];
    const long ranks = strtol(size, &end, 10);
    if (*end || ranks < 1 || ranks > PLAIT_MAX_RANKS)
        return refuse(job, PLAIT_BAD_USAGE, "%s is '%s', but a job has from 1 to %d ranks",
                      launcher->size_variable, size, PLAIT_MAX_RANKS);
    job->launched_ranks = (int)ranks;
    if (ranks == 1) return true;
    MpiJob *mpi = calloc(1, sizeof *mpi + (size_t)ranks * sizeof(Failure));
    if (!mpi) return refuse(job, PLAIT_UNAVAILABLE, "out of memory");
    if (!find_library(job, launcher, path) || !start_mpi(job, path, mpi)) {
        free(mpi);
        return false;
    }
    mpi->has_world = true;
    job->mpi = mpi;
    become_rank(job, mpi->world.rank, mpi->failures);
    return true;
}

/* ---- Agreeing on how it went. Rank 0 hears from all, reports, and tells them the exit status. ---- */

/* Ends the whole job, for when the ranks cannot all be heard. */
static _Noreturn void give_up(Job *job, const Failure *failure, const char *problem) {
    job->failure = NULL;
    if (failure) report_failure(job, failure, true);
    if (problem) refuse(job, PLAIT_UNAVAILABLE, "MPI failed: %s", problem);
    finish_output(job);
    job->mpi->abort((int)job->status);
    _exit((int)job->status);
}

static void require_mpi(Job *job, const char *problem) {
    if (problem) give_up(job, first_failure(job->mpi->failures, 1), problem);
}

/* False once the deadline, if it is not 0, has passed. */
static bool await(Job *job, void *request, double deadline) {
    const PlaitTransport *aside = &job->mpi->aside;
    for (bool done = false;; nap()) {
        require_mpi(job, aside->test(aside->self, request, &done));
        if (done || (deadline && seconds_now() > deadline)) return done;
    }
}

static bool send_to(Job *job, int peer, int tag, const void *data, int bytes, double deadline) {
    void *request = NULL;
    require_mpi(job, job->mpi->aside.send(job->mpi->aside.self, peer, tag, data, bytes, &request));
    return await(job, request, deadline);
}

static bool receive_from(Job *job, int peer, int tag, void *data, int bytes, double deadline) {
    void *request = NULL;
    require_mpi(job, job->mpi->aside.receive(job->mpi->aside.self, peer, tag, data, bytes, &request));
    return await(job, request, deadline);
}

static bool all_fail_alike(const Failure *failures, int count) {
    for (int rank = 1; rank < count; rank++)
        if (strcmp(failures[rank].text, failures->text) != 0) return false;
    return true;
}

static PlaitStatus hear_all_ranks(Job *job) {
    Failure *failures = job->mpi->failures, heard;
    const int ranks = job->launched_ranks;
    double deadline = failures->status ? seconds_now() + 2 * GRACE_SECONDS : 0;
    for (int count = 1; count < ranks; count++) {
        if (!receive_from(job, -1, FAILURE_TAG, &heard, sizeof heard, deadline))
            give_up(job, first_failure(failures, ranks), NULL);
        failures[heard.rank] = heard;
        if (heard.status && !deadline) deadline = seconds_now() + 2 * GRACE_SECONDS;
    }
    const Failure *first = first_failure(failures, ranks);
    const PlaitStatus status = first ? exit_status_of(first) : PLAIT_OK;
    if (first) report_failure(job, first, !all_fail_alike(failures, ranks));
    for (int rank = 1; rank < ranks; rank++) send_to(job, rank, STATUS_TAG, &status, sizeof status, 0);
    return status;
}

/* A rank that has failed waits longer than rank 0 would, and then takes it that rank 0 is stuck. */
static PlaitStatus tell_rank_zero(Job *job) {
    const Failure *own = job->mpi->failures;
    const double deadline = own->status ? seconds_now() + (is_cause(own) ? 4 : 5) * GRACE_SECONDS : 0;
    PlaitStatus status = PLAIT_OK;
    if (!send_to(job, 0, FAILURE_TAG, own, sizeof *own, deadline) ||
        !receive_from(job, 0, STATUS_TAG, &status, sizeof status, deadline))
        give_up(job, own, NULL);
    return status;
}

static bool all_ranks_are_well(Job *job) {
    job->status = job->rank ? tell_rank_zero(job) : hear_all_ranks(job);
    job->mpi->has_failed = job->status != PLAIT_OK;
    return !job->mpi->has_failed;
}

/* A rank that could not get this far is in leave_mpi_job(), and answers from there. */
bool start_mpi_ranks(Job *job) {
    if (!all_ranks_are_well(job)) return false;
    job->mpi->has_world = false;
    return succeeded(job, plait_comm_init_transport(&job->mpi->world, 0, &job->comm));
}

/* Finishing waits for all ranks, so no rank's exit can make mpiexec end rank 0 before it has printed. */
void leave_mpi_job(Job *job) {
    MpiJob *mpi = job->mpi;
    if (!mpi->has_failed) all_ranks_are_well(job);
    job->failure = NULL;
    finish_output(job);
    if (mpi->has_world) mpi->world.close(mpi->world.self);
    mpi->aside.close(mpi->aside.self);
    mpi->finish();
    free(mpi);
    job->mpi = NULL;
}
