/* `plait sim`: predicts the time of collectives over a range of sizes, and writes the timeline of one. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/contenders.h"

enum { LEAST_BYTES = 1 << 10, MOST_BYTES = 1 << 30, TIMELINE_BYTES = 1 << 20 }; /* by default */

static const FlagId outputs[] = {FLAG_TRACE, FLAG_HTML, FLAG_SAVE_TOPOLOGY};

static void list_topologies(Job *job) {
    json_t *list = result_list(job, "topologies");
    for (int number = 0; plait_builtin_topology_name(number); number++) {
        const char *name = plait_builtin_topology_name(number);
        const char *summary = plait_builtin_topology_summary(number);
        if (job->result)
            json_array_append_new(list, json_pack("{ss ss}", "name", name, "summary", summary));
        else
            printf("%-16s  %s\n", name, summary);
    }
}

/* A range doubles from its least size, and ends with its largest. */
static bool settle_sizes(Job *job) {
    if (!job->values[FLAG_MIN_BYTES] && !job->values[FLAG_MAX_BYTES]) return true;
    if (job->size_count) return refuse(job, PLAIT_BAD_USAGE, "give --bytes or a range of sizes, not both");
    int64_t least = job->min_bytes, most = job->max_bytes;
    if (!least) least = most < LEAST_BYTES ? most : LEAST_BYTES;
    if (!most) most = least > MOST_BYTES ? least : MOST_BYTES;
    if (least > most) return refuse(job, PLAIT_BAD_USAGE, "--min-bytes is above --max-bytes");
    for (int64_t size = least; size < most; size *= 2) job->sizes[job->size_count++] = size;
    job->sizes[job->size_count++] = most;
    return true;
}

static bool same_file(const char *one, const char *other) {
    struct stat first, second;
    if (stat(one, &first) != 0 || stat(other, &second) != 0) return !strcmp(one, other);
    return S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool is_read_or_written_earlier(const Job *job, int output) {
    const char *path = job->values[outputs[output]], *topology = job->values[FLAG_TOPOLOGY];
    for (int at = 0; at < job->files.count; at++)
        if (same_file(path, job->files.at[at])) return true;
    for (int at = 0; at < output; at++)
        if (job->values[outputs[at]] && same_file(path, job->values[outputs[at]])) return true;
    return topology && same_file(path, topology);
}

/* The errno that writing the file would meet, or 0. A regular file is replaced by way of its folder. */
static int obstacle_to_writing(const char *path) {
    struct stat about;
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode)) return S_ISDIR(about.st_mode) ? EISDIR : 0;
    const char *slash = strrchr(path, '/');
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    return access(folder, W_OK) == 0 ? 0 : errno;
}

/* Asked first, so that a slip in one path neither wastes a long run nor leaves the other outputs changed. */
static bool outputs_can_be_written(Job *job) {
    for (int at = 0; at < COUNT_OF(outputs); at++) {
        const char *path = job->values[outputs[at]];
        if (path && is_read_or_written_earlier(job, at))
            return refuse(job, PLAIT_BAD_USAGE, "--%s would replace %s, which this command already uses",
                          flags[outputs[at]].name, path);
        const int obstacle = path ? obstacle_to_writing(path) : 0;
        if (obstacle) return refuse(job, PLAIT_BAD_INPUT, "cannot write %s: %s", path, strerror(obstacle));
    }
    return true;
}

static bool save_topology(Job *job) {
    const char *path = job->values[FLAG_SAVE_TOPOLOGY];
    return !path || succeeded(job, plait_topology_save(job->topology, path));
}

/* ---- The timeline ---- */

static const PlaitPrediction *prediction_to_draw(const Job *job, const PlaitSimulation *simulation) {
    const PlaitPrediction *chosen = NULL, *each = NULL;
    for (int number = 0; (each = plait_prediction(simulation, number)); number++)
        if (job->size_count ? !chosen || each->bytes > chosen->bytes : each->bytes <= TIMELINE_BYTES)
            chosen = each;
    return chosen;
}

/* The page has the tighter limit, so it is made before the trace is saved. */
static bool save_timeline(Job *job, PlaitTimeline *timeline) {
    const char *trace = job->values[FLAG_TRACE], *html = job->values[FLAG_HTML], *text = NULL;
    if (trace && html && !succeeded(job, plait_timeline_text(timeline, PLAIT_TIMELINE_HTML, &text)))
        return false;
    return (!trace || succeeded(job, plait_timeline_save(timeline, PLAIT_TIMELINE_TRACE, trace))) &&
           (!html || succeeded(job, plait_timeline_save(timeline, PLAIT_TIMELINE_HTML, html)));
}

static bool draw(Job *job, const Contenders *contenders, const PlaitSimulation *simulation) {
    if (!job->values[FLAG_TRACE] && !job->values[FLAG_HTML]) return true;
    const PlaitPrediction *prediction = prediction_to_draw(job, simulation);
    const int fastest = prediction->ranking[0];
    PlaitTimeline *timeline = NULL;
    const bool done = succeeded(job, plait_timeline(contenders->schedules[fastest], job->topology,
                                                    prediction->bytes, job->options, &timeline)) &&
                      save_timeline(job, timeline);
    plait_timeline_free(timeline);
    if (!done) return false;
    if (contenders->count > 1 || job->size_count != 1)
        give_note(job, "the timeline is of '%s' at %lld bytes; -e and --bytes choose another",
                  contenders->labels[fastest], (long long)prediction->bytes);
    if (job->result)
        json_object_set_new(job->result, "timeline",
                            json_pack("{so sI}", "name", json_text(contenders->labels[fastest]), "bytes",
                                      (json_int_t)prediction->bytes));
    return true;
}

/* ---- The table ---- */

static bool report_simulation(Job *job, const PlaitSimulation *simulation) {
    erase_progress(job);
    if (!job->result) {
        fputs(plait_simulation_table(simulation), stdout);
        return true;
    }
    json_error_t error;
    json_t *predictions = json_loads(plait_simulation_json(simulation), 0, &error);
    if (!predictions) return refuse(job, PLAIT_INTERNAL, "the predictions are not JSON: %s", error.text);
    json_object_update(job->result, predictions);
    json_decref(predictions);
    return true;
}

static bool simulate(Job *job, const Contenders *contenders) {
    PlaitSimulation *simulation = NULL;
    const bool done =
        succeeded(job, plait_simulate((const PlaitSchedule *const *)contenders->schedules,
                                      (const char *const *)contenders->labels, contenders->count,
                                      job->topology, job->size_count ? job->sizes : NULL, job->size_count,
                                      job->options, &simulation)) &&
        draw(job, contenders, simulation) && save_topology(job) && report_simulation(job, simulation);
    plait_simulation_free(simulation);
    return done;
}

bool command_sim(Job *job) {
    if (job->values[FLAG_LIST_TOPOLOGIES]) {
        list_topologies(job);
        return true;
    }
    if (!settle_sizes(job) || !outputs_can_be_written(job)) return false;
    const bool draws = job->values[FLAG_TRACE] || job->values[FLAG_HTML];
    if (job->values[FLAG_SAVE_TOPOLOGY] && !job->files.count && !draws)
        return open_topology(job, topology_spec(job), 0) && save_topology(job);
    Contenders contenders = {0};
    const bool done = gather_contenders(job, &contenders) && simulate(job, &contenders);
    contenders_free(&contenders);
    return done;
}
