/* Starts ranks on this host as copies of this process, which has already compiled and read what they need. It
 * then only watches them. */
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/ranks.h"

typedef struct {
    int count, running;
    pid_t processes[MAX_LOCAL_RANKS]; /* 0 once it has ended */
    Failure *failures;                /* shared with the ranks */
    int dead_rank;                    /* whose failure is that it was killed; or -1 */
    bool reader_left;
} Launch;

bool can_start(Job *job, int ranks) {
    return ranks <= MAX_LOCAL_RANKS ||
           refuse(job, PLAIT_BAD_USAGE, "the command starts at most %d ranks itself, not %d; use mpiexec",
                  MAX_LOCAL_RANKS, ranks);
}

/* ---- In a rank ---- */

/* Two ranks that spin on one core take a hundred times as long, and the kernel may be slow to part them. All
 * cores are given out, so that several jobs do not pile up on the first few. */
static void keep_to_own_cores(int ranks, int rank) {
    cpu_set_t all, own;
    if (sched_getaffinity(0, sizeof all, &all) != 0 || CPU_COUNT(&all) < ranks) return;
    CPU_ZERO(&own);
    for (int core = 0, seen = 0, count = CPU_COUNT(&all); seen < count; core++)
        if (CPU_ISSET(core, &all) && seen++ * ranks / count == rank) CPU_SET(core, &own);
    sched_setaffinity(0, sizeof own, &own);
}

static bool run_as_rank(Job *job, const Launch *launch, const PlaitCommId *id, int rank, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) raise(SIGKILL); /* it died before that */
    if (!threads_are_given(job)) keep_to_own_cores(launch->count, rank);
    become_rank(job, rank, &launch->failures[rank]);
    return succeeded(job, plait_comm_init(id, launch->count, rank, 0, &job->comm));
}

/* The parent prints the JSON, since only it knows how the job ended. */
void hand_over_result(Job *job) {
    if (job->result && !job->rank && json_dumpfd(job->result, job->result_file, 0) != 0)
        refuse(job, PLAIT_UNAVAILABLE, "cannot pass the result on: %s", strerror(errno));
    json_decref(job->result);
    job->result = NULL;
}

/* ---- In the parent ---- */

static void record_death(Launch *launch, int rank, int how) {
    char message[128], text[sizeof message + 16];
    if (WIFSIGNALED(how))
        snprintf(message, sizeof message, "rank %d was killed by signal %d (%s)", rank, WTERMSIG(how),
                 strsignal(WTERMSIG(how)));
    else
        snprintf(message, sizeof message, "rank %d ended with status %d", rank, WEXITSTATUS(how));
    snprintf(text, sizeof text, "error: %s\n", message);
    launch->failures[rank].status = PLAIT_OK;
    launch->failures[rank].rank = rank;
    keep_failure(&launch->failures[rank],
                 &(PlaitError){.status = PLAIT_UNAVAILABLE, .message = message, .text = text});
    launch->dead_rank = rank;
    launch->reader_left = WIFSIGNALED(how) && WTERMSIG(how) == SIGPIPE;
}

/* The failure of the next rank to end, which may be none. NULL if no rank ended. */
static const Failure *reap(Launch *launch, int options) {
    int how = 0;
    const pid_t process = waitpid(-1, &how, options);
    for (int rank = 0; process > 0 && rank < launch->count; rank++) {
        if (launch->processes[rank] != process) continue;
        launch->processes[rank] = 0;
        launch->running--;
        const Failure *failure = &launch->failures[rank];
        if (how && (WIFSIGNALED(how) ? !is_cause(failure) : !failure->status))
            record_death(launch, rank, how);
        return failure;
    }
    return NULL;
}

/* Returns when all have ended, or the cause of a failure is known, or it is no use waiting for that. */
static void watch(Launch *launch) {
    double deadline = 0;
    while (launch->running && (!deadline || seconds_now() < deadline)) {
        const Failure *failure = reap(launch, deadline ? WNOHANG : 0);
        if (failure && is_cause(failure)) return;
        if (failure && failure->status && !deadline) deadline = seconds_now() + GRACE_SECONDS;
        if (!failure) nap();
    }
}

/* A rank that has recorded its failure is on its way out, and may finish cleaning up. */
static void let_failed_ranks_end(Launch *launch) {
    const double deadline = seconds_now() + GRACE_SECONDS;
    for (int rank = 0; rank < launch->count; rank++)
        while (launch->processes[rank] && launch->failures[rank].status && seconds_now() < deadline) {
            if (waitpid(launch->processes[rank], NULL, WNOHANG) > 0)
                launch->processes[rank] = 0;
            else
                nap();
        }
}

static void stop_the_rest(Launch *launch) {
    for (int rank = 0; rank < launch->count; rank++)
        if (launch->processes[rank] && !launch->failures[rank].status) kill(launch->processes[rank], SIGKILL);
    let_failed_ranks_end(launch);
    for (int rank = 0; rank < launch->count; rank++)
        if (launch->processes[rank]) kill(launch->processes[rank], SIGKILL);
    for (int rank = 0; rank < launch->count; rank++)
        while (launch->processes[rank] && waitpid(launch->processes[rank], NULL, 0) < 0 && errno == EINTR)
            continue;
}

static void take_result(Job *job) {
    json_t *result =
        lseek(job->result_file, 0, SEEK_SET) == 0 ? json_loadfd(job->result_file, 0, NULL) : NULL;
    if (result) json_object_update(job->result, result);
    json_decref(result);
}

static void supervise(Job *job, Launch *launch) {
    if (!job->status) watch(launch);
    stop_the_rest(launch);
    if (launch->reader_left) raise(SIGPIPE); /* as in `plait bench ... | head` */
    if (job->result) take_result(job);
    const Failure *failure = first_failure(launch->failures, launch->count);
    if (failure && !job->status) report_failure(job, failure, failure->rank != launch->dead_rank);
}

static bool cannot_start(Job *job, int ranks) {
    return refuse(job, PLAIT_UNAVAILABLE, "cannot start %d ranks: %s", ranks, strerror(errno));
}

bool start_local_ranks(Job *job, int ranks) {
    PlaitCommId id;
    if (!can_start(job, ranks) || !succeeded(job, plait_comm_new_id(&id))) return false;
    if (job->result && (job->result_file = memfd_create("plait-result", MFD_CLOEXEC)) < 0)
        return cannot_start(job, ranks);
    const size_t bytes = (size_t)ranks * sizeof(Failure);
    Launch launch = {.count = ranks, .dead_rank = -1};
    launch.failures = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (launch.failures == MAP_FAILED) return cannot_start(job, ranks);
    signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, no exit status would be kept */
    erase_progress(job);
    fflush(stdout);
    const pid_t parent = getpid();
    for (int rank = 0; rank < ranks && !job->status; rank++) {
        const pid_t process = fork();
        if (!process) return run_as_rank(job, &launch, &id, rank, parent);
        if (process > 0)
            launch.processes[launch.running++] = process;
        else
            cannot_start(job, ranks);
    }
    supervise(job, &launch);
    munmap(launch.failures, bytes);
    return false;
}
