/* Finds, reads and updates the tuning file. */
#define _GNU_SOURCE
#include "runtime/tuning_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/quote.h"
#include "base/text.h"
#include "driver/cache.h"
#include "front/topology/json_value.h"

enum { VERSION = 1, LARGEST_CLASS = 62 /* whose sizes JSON's integers hold */ };

/* ---- Where it is, and for what ---- */

static const char *named_path(void) {
    const char *path = getenv("PLAIT_TUNING");
    return path && path[0] ? path : NULL;
}

/* NULL if there is to be none. */
static const char *file_path(Context *ctx) {
    const char *named = named_path();
    if (named) return strcmp(named, "off") != 0 ? named : NULL;
    const char *folder = cache_folder(ctx);
    return folder ? format(ctx, "%s/tuning.json", folder) : NULL;
}

static const char *folder_of(Context *ctx, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? format(ctx, "%.*s", (int)(slash + 1 - path), path) : ".";
}

/* Arm's kernels give no model name, but the number of the part. */
static const char *processor_name(Context *ctx) {
    char line[256];
    const char *value = NULL;
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && !value && fgets(line, sizeof line, file))
        if (!strncmp(line, "model name", strlen("model name")) ||
            !strncmp(line, "CPU part", strlen("CPU part")))
            value = strstr(line, ": ");
    if (file) fclose(file);
    if (value) return printable(ctx, intern_bytes(ctx, value + 2, strcspn(value + 2, "\n")));
    struct utsname system;
    return uname(&system) == 0 ? intern(ctx, system.machine) : "unknown";
}

/* ---- Reading ---- */

typedef struct {
    Chooser *chooser;
    const char *path, *processor;
    json_t *root, *own_job; /* NULL if there is none */
    Preferences preferences;
} Reading;

static int64_t bytes_of(const JsonValue *range, const char *key) {
    const JsonValue value = value_required(range, key);
    if (!json_is_integer(value.json) || json_integer_value(value.json) < 0)
        value_fail(&value, "must be a whole number of bytes");
    return json_integer_value(value.json);
}

static int algorithm_of(Reading *reading, const JsonValue *range, CollectiveKind kind) {
    const JsonValue value = value_required(range, "algorithm");
    const char *name = printable(value.ctx, value_string(&value, NULL));
    const int algorithm = chooser_find(reading->chooser, name);
    if (algorithm < 0 || chooser_kind(reading->chooser, algorithm) != kind)
        value_fail(&value, "is '%.60s', which is no %s of the library", name, collective_kind_name(kind));
    if (!chooser_is_same_order(reading->chooser, algorithm))
        value_fail(&value, "is '%s', in which ranks add in different orders", name);
    return algorithm;
}

static void read_range(Reading *reading, const JsonValue *range) {
    value_require_keys(range, (const char *[]){"collective", "min_bytes", "max_bytes", "algorithm", NULL});
    const JsonValue collective = value_required(range, "collective");
    CollectiveKind kind;
    if (!collective_kind_named(value_string(&collective, NULL), &kind) || kind == COLLECTIVE_CUSTOM)
        value_fail(&collective, "must be a standard collective, such as \"allreduce\"");
    const int64_t least = bytes_of(range, "min_bytes"), most = bytes_of(range, "max_bytes");
    if (least > most) value_fail(range, "has a \"min_bytes\" above its \"max_bytes\"");
    const int algorithm = algorithm_of(reading, range, kind);
    for (int size = size_class_of((uint64_t)least); size <= size_class_of((uint64_t)most); size++)
        reading->preferences.algorithm[kind][size] = (uint8_t)(algorithm + 1);
}

static bool is_own_job(const Reading *reading, const JsonValue *job) {
    value_require_keys(job, (const char *[]){"processor", "ranks", "hosts", "crowded", "choices", NULL});
    const JsonValue processor = value_required(job, "processor"), crowded = value_required(job, "crowded");
    const JsonValue ranks = value_required(job, "ranks"), hosts = value_required(job, "hosts");
    const JobLayout own = chooser_layout(reading->chooser);
    const JobLayout its = {.ranks = value_integer(&ranks, 1, MAX_RANKS),
                           .hosts = value_integer(&hosts, 1, MAX_RANKS),
                           .crowded = value_flag(&crowded)};
    return !strcmp(value_string(&processor, NULL), reading->processor) && its.ranks == own.ranks &&
           its.hosts == own.hosts && its.crowded == own.crowded;
}

static void read_job(Reading *reading, const JsonValue *job) {
    if (!is_own_job(reading, job)) return;
    if (reading->own_job) value_fail(job, "is for the same job as an earlier entry");
    reading->own_job = job->json;
    const JsonValue choices = value_required(job, "choices");
    for (size_t at = 0; at < value_length(&choices); at++) {
        const JsonValue range = value_item(&choices, at);
        read_range(reading, &range);
    }
}

static void read_whole(Context *ctx, void *data) {
    Reading *reading = data;
    JsonValue root = value_parse(ctx, source_read(ctx, reading->path));
    root.key = "the tuning file";
    const JsonValue version = value_required(&root, "plait_tuning");
    if (value_integer(&version, 1, INT32_MAX) != VERSION)
        value_fail(&version, "is of a newer Plait; this one reads version %d", VERSION);
    value_require_keys(&root, (const char *[]){"plait_tuning", "jobs", NULL});
    reading->root = root.json;
    const JsonValue jobs = value_required(&root, "jobs");
    for (size_t at = 0; at < value_length(&jobs); at++) {
        const JsonValue job = value_item(&jobs, at);
        read_job(reading, &job);
    }
}

/* A cache folder that cannot be entered holds nothing, but a file that was asked for must be readable. */
static Reading read_file(Chooser *chooser, const char *path) {
    Context *ctx = chooser_context(chooser);
    Reading reading = {chooser, .path = path};
    struct stat about;
    if (!path || (stat(path, &about) != 0 && (errno == ENOENT || !named_path()))) return reading;
    reading.processor = processor_name(ctx);
    if (context_try(ctx, read_whole, &reading)) return reading;
    const Diagnostic error = *context_error(ctx);
    if (error.status != STATUS_INPUT) fail_with(ctx, &error);
    fail(ctx, error.status, error.pos,
         "%.800s; delete this file and run `plait tune` again, or set PLAIT_TUNING to another file or to "
         "'off'",
         error.message);
}

Preferences tuning_file_read(Chooser *chooser) {
    return read_file(chooser, file_path(chooser_context(chooser))).preferences;
}

/* ---- Writing ---- */

const char *tuning_file_prepare(Context *ctx) {
    if (!named_path()) cache_open(ctx);
    const char *path = file_path(ctx);
    if (!path) fail(ctx, STATUS_USAGE, NOWHERE, "PLAIT_TUNING is 'off', so there is no file to tune");
    const char *folder = folder_of(ctx, path);
    make_folders(ctx, folder, 0777);
    if (access(folder, W_OK) != 0)
        fail(ctx, STATUS_MACHINE, NOWHERE, "cannot write %s: %s", printable(ctx, path), strerror(errno));
    return path;
}

static void release_json(void *json) {
    json_decref(json);
}

static void require_memory(Context *ctx, bool had_enough) {
    if (!had_enough) fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory");
}

static void append_ranges(const Chooser *chooser, json_t *choices, CollectiveKind kind, const uint8_t *best) {
    for (int first = 0, last = 0; last <= LARGEST_CLASS; last++) {
        if (last < LARGEST_CLASS && best[last + 1] == best[last]) continue;
        const json_int_t least = first ? ((json_int_t)1 << (first - 1)) + 1 : 0;
        first = last + 1;
        if (!best[last]) continue;
        json_t *range =
            json_pack("{s:s, s:I, s:I, s:s}", "collective", collective_kind_name(kind), "min_bytes", least,
                      "max_bytes", (json_int_t)1 << last, "algorithm", chooser_name(chooser, best[last] - 1));
        require_memory(chooser_context(chooser), json_array_append_new(choices, range) == 0);
    }
}

static void add_own_job(Context *ctx, Reading *reading) {
    if (!reading->root) {
        reading->root = json_pack("{s:i, s:[]}", "plait_tuning", VERSION, "jobs");
        defer(ctx, release_json, reading->root);
    }
    const JobLayout layout = chooser_layout(reading->chooser);
    reading->own_job = json_pack("{s:s, s:i, s:i, s:b, s:[]}", "processor", processor_name(ctx), "ranks",
                                 layout.ranks, "hosts", layout.hosts, "crowded", layout.crowded, "choices");
    require_memory(ctx, json_array_append_new(json_object_get(reading->root, "jobs"), reading->own_job) == 0);
}

static void write_json(Context *ctx, const char *path, const json_t *root) {
    const size_t length = json_dumpb(root, NULL, 0, JSON_INDENT(2));
    char *text = allocate(ctx, length + 1, 1);
    require_memory(ctx, length && json_dumpb(root, text, length, JSON_INDENT(2)) == length);
    text[length] = '\n';
    NewFile *file = new_file_open(ctx, path);
    new_file_write(file, text, length + 1);
    new_file_commit(file);
}

static void unlock(void *resource) {
    const int *folder = resource;
    flock(*folder, LOCK_UN);
    close(*folder);
}

/* The file is replaced, so the lock is on its folder. Where the file system has no locks, the file is still
 * whole, but the later of two writers may win. */
static int *lock_folder(Context *ctx, const char *path) {
    int *folder = NEW(ctx, int);
    *folder = open(folder_of(ctx, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*folder < 0)
        fail(ctx, STATUS_MACHINE, NOWHERE, "cannot write %s: %s", printable(ctx, path), strerror(errno));
    defer(ctx, unlock, folder);
    while (flock(*folder, LOCK_EX) != 0 && errno == EINTR) continue;
    return folder;
}

void tuning_file_merge(Chooser *chooser, const char *path, const Preferences *measured) {
    Context *ctx = chooser_context(chooser);
    int *lock = lock_folder(ctx, path);
    Reading reading = read_file(chooser, path);
    if (!reading.own_job) add_own_job(ctx, &reading);
    json_t *choices = json_object_get(reading.own_job, "choices");
    json_array_clear(choices);
    for (CollectiveKind kind = 0; kind < COLLECTIVE_CUSTOM; kind++) {
        uint8_t *best = reading.preferences.algorithm[kind];
        for (int size = 0; size < SIZE_CLASSES; size++)
            if (measured->algorithm[kind][size]) best[size] = measured->algorithm[kind][size];
        append_ranges(chooser, choices, kind, best);
    }
    write_json(ctx, path, reading.root);
    undefer(ctx, lock);
    unlock(lock);
}
