/* Child processes. Each writes to a pipe, whose end tells us that it is done: waiting for just any child
 * would steal those of the program that hosts us. */
#define _GNU_SOURCE
#include "driver/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

#define BLANKS " \t\n"
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

enum { MAX_OUTPUT_BYTES = 1 << 20 };

static const char *take_word(Text *word, const char *at) {
    for (char quote = 0; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == quote) {
            quote = 0;
        } else if (!quote && (*at == '\'' || *at == '"')) {
            quote = *at;
        } else {
            if (*at == '\\' && at[1] && quote != '\'') at++;
            text_append(word, at, 1);
        }
    }
    return at;
}

void words_split(Context *ctx, Words *words, const char *line) {
    for (line += strspn(line, BLANKS); *line; line += strspn(line, BLANKS)) {
        Text word = {.ctx = ctx};
        line = take_word(&word, line);
        PUSH(ctx, *words, text_string(&word));
    }
}

static bool is_program(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && access(path, X_OK) == 0;
}

const char *program_find(Context *ctx, const char *name) {
    if (strchr(name, '/')) return is_program(name) ? name : NULL;
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : DEFAULT_PATH;; folders++) {
        const int length = (int)strcspn(folders, ":");
        const char *path = format(ctx, "%.*s/%s", length ? length : 1, length ? folders : ".", name);
        if (is_program(path)) return path;
        folders += length;
        if (!*folders) return NULL;
    }
}

typedef struct {
    Job *job;
    pid_t id;
    Text output;
} Child;

/* The first `running` children and their pipes are alive. */
typedef struct {
    Context *ctx;
    Child *children;
    struct pollfd *pipes;
    int running;
    const Job *failed;
} Pool;

int usable_cores(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

/* These two return 0 or an error number. A compiler that inherited an ignored SIGCHLD could not wait for
 * its own children. */
static int spawn_with(const char *const *arguments, const posix_spawn_file_actions_t *actions, pid_t *id) {
    posix_spawnattr_t attributes;
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGCHLD);
    int error = posix_spawnattr_init(&attributes);
    if (error) return error;
    error = posix_spawnattr_setsigdefault(&attributes, &restored);
    if (!error) error = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    if (!error)
        error = posix_spawn(id, arguments[0], actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int spawn(const char *const *arguments, int output, pid_t *id) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) return error;
    error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error) error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (!error) error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error) error = spawn_with(arguments, &actions, id);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static void start(Pool *pool, Job *job) {
    const char **arguments = NEW_ARRAY(pool->ctx, const char *, job->command.count + 1);
    memcpy(arguments, job->command.at, (size_t)job->command.count * sizeof *arguments);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        fail(pool->ctx, STATUS_MACHINE, NOWHERE, "cannot run %s: %s", arguments[0], strerror(errno));
    Child child = {.job = job, .output = {.ctx = pool->ctx}};
    const int error = spawn(arguments, ends[1], &child.id);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        fail(pool->ctx, STATUS_MACHINE, NOWHERE, "cannot run %s: %s", arguments[0], strerror(error));
    }
    pool->children[pool->running] = child;
    pool->pipes[pool->running++] = (struct pollfd){.fd = ends[0], .events = POLLIN};
}

static void finish(Pool *pool, int slot) {
    Child *child = &pool->children[slot];
    int status = 0;
    close(pool->pipes[slot].fd);
    while (waitpid(child->id, &status, 0) < 0 && errno == EINTR) continue;
    child->job->output = text_string(&child->output);
    child->job->failed = status != 0;
    child->job->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (child->job->failed && !pool->failed) pool->failed = child->job;
    pool->running--;
    pool->children[slot] = pool->children[pool->running];
    pool->pipes[slot] = pool->pipes[pool->running];
}

static void collect(Pool *pool, int slot) {
    char piece[4096];
    Text *output = &pool->children[slot].output;
    const ssize_t length = read(pool->pipes[slot].fd, piece, sizeof piece);
    if (length > 0 && output->length < MAX_OUTPUT_BYTES) text_append(output, piece, (size_t)length);
    if (length == 0 || (length < 0 && errno != EINTR)) finish(pool, slot);
}

static void await_output(Pool *pool) {
    if (poll(pool->pipes, (nfds_t)pool->running, -1) < 0) {
        if (errno == EINTR) return;
        fail(pool->ctx, STATUS_MACHINE, NOWHERE, "cannot wait for a process: %s", strerror(errno));
    }
    for (int slot = pool->running - 1; slot >= 0; slot--)
        if (pool->pipes[slot].revents) collect(pool, slot);
}

static void stop_children(void *resource) {
    Pool *pool = resource;
    while (pool->running) {
        kill(pool->children[0].id, SIGKILL);
        finish(pool, 0);
    }
}

const Job *jobs_run(Context *ctx, Job *jobs, int count) {
    const int slots = usable_cores();
    Pool *pool = NEW(ctx, Pool);
    *pool = (Pool){
        .ctx = ctx, .children = NEW_ARRAY(ctx, Child, slots), .pipes = NEW_ARRAY(ctx, struct pollfd, slots)};
    defer(ctx, stop_children, pool);
    for (int next = 0;;) {
        while (next < count && pool->running < slots && !pool->failed) start(pool, &jobs[next++]);
        if (!pool->running) break;
        await_output(pool);
    }
    undefer(ctx, pool);
    return pool->failed;
}
