/* Predictions in the public API. */
#include <string.h>

#include "base/quote.h"
#include "base/text.h"
#include "driver/options.h"
#include "driver/progress.h"
#include "driver/schedule.h"
#include "driver/simulation_report.h"
#include "driver/topology.h"

enum { MAX_SCHEDULES = 256, MAX_SIZES = 1024 };

struct PlaitSimulation {
    Context *ctx;
    VEC(PlaitPrediction) predictions;
    VEC(PlaitCrossover) crossovers;
    const char *table, *json;
};

typedef struct {
    const PlaitSchedule *const *schedules;
    const char *const *labels;
    int count;
    const Topology *topology;
    const int64_t *sizes;
    int size_count;
    PlaitSimulation *made;
} Job;

static const char *given_label(Context *ctx, const Job *job, int number) {
    const bool has_label = job->labels && job->labels[number];
    return printable(ctx, has_label ? job->labels[number] : job->schedules[number]->schedule->name);
}

static const char *distinct_label(Context *ctx, const Job *job, int number) {
    const char *label = given_label(ctx, job, number);
    for (int other = 0; other < job->count; other++)
        if (!*label || (other != number && !strcmp(label, given_label(ctx, job, other))))
            return format(ctx, "%s#%d", label, number + 1);
    return label;
}

static const char *task_of(Context *ctx, const Schedule *schedule) {
    const Collective *collective = &schedule->collective;
    const char *task =
        format(ctx, "%s on %d ranks", collective_kind_name(collective->kind), collective->ranks);
    return collective_is_rooted(collective->kind) ? format(ctx, "%s with root %d", task, collective->root)
                                                  : task;
}

static Entrant *entrants_of(Context *ctx, const Job *job) {
    Entrant *entrants = NEW_ARRAY(ctx, Entrant, job->count);
    for (int number = 0; number < job->count; number++) {
        const PlaitSchedule *given = job->schedules[number];
        entrants[number] =
            (Entrant){distinct_label(ctx, job, number), given->schedule, given->verdict.deadlocks_above};
        const char *first = task_of(ctx, entrants[0].schedule), *own = task_of(ctx, given->schedule);
        if (strcmp(first, own) != 0)
            fail(ctx, STATUS_INPUT, given->schedule->pos,
                 "'%s' does %s, so it cannot be compared with '%s', which does %s", entrants[number].label,
                 own, entrants[0].label, first);
    }
    return entrants;
}

static void use_usual_sizes(Context *ctx, Job *job) {
    VEC(int64_t) sizes = {0};
    for (int64_t bytes = 1 << 10; bytes <= 1 << 30; bytes *= 4) PUSH(ctx, sizes, bytes);
    job->sizes = sizes.at;
    job->size_count = sizes.count;
}

static PlaitSimulation *publish(Context *ctx, const SimulationReport *report) {
    PlaitSimulation *made = NEW(ctx, PlaitSimulation);
    *made =
        (PlaitSimulation){ctx, .table = simulation_table(ctx, report), .json = simulation_json(ctx, report)};
    EACH (found, report->comparison.predictions)
        PUSH(ctx, made->predictions,
             (PlaitPrediction){found->bytes, found->seconds, found->ranking,
                               lower_bound_at(&report->bound, found->bytes)});
    EACH (found, report->comparison.crossovers)
        PUSH(ctx, made->crossovers, (PlaitCrossover){found->bytes, found->before, found->after});
    return made;
}

static void run_job(Context *ctx, void *data) {
    Job *job = data;
    Context *work = context_child(ctx);
    const Simulator **simulators = NEW_ARRAY(work, const Simulator *, job->count);
    for (int number = 0; number < job->count; number++) {
        const PlaitSchedule *given = job->schedules[number];
        simulators[number] = simulator_new(work, given->schedule, &given->verdict, job->topology);
    }
    if (!job->size_count) use_usual_sizes(work, job);
    SimulationReport report = {entrants_of(work, job), job->count, .topology = job->topology};
    report.comparison = compare_schedules(ctx, simulators, job->count, job->sizes, job->size_count);
    report.bound = lower_bound(work, &report.entrants[0].schedule->collective, job->topology);
    job->made = publish(ctx, &report);
    context_free(work);
}

const PlaitError *plait_simulate(const PlaitSchedule *const *schedules, const char *const *labels, int count,
                                 const PlaitTopology *topology, const int64_t *sizes, int size_count,
                                 const PlaitOptions *options, PlaitSimulation **simulation) {
    REQUIRE(simulation);
    *simulation = NULL;
    REQUIRE(schedules);
    REQUIRE(topology);
    if (count < 1 || count > MAX_SCHEDULES)
        return error_of_usage("from 1 to %d schedules can be compared, not %d", MAX_SCHEDULES, count);
    if (size_count < 0 || size_count > MAX_SIZES)
        return error_of_usage("at most %d sizes can be simulated, not %d", MAX_SIZES, size_count);
    for (int number = 0; number < count; number++) REQUIRE(schedules[number]);
    Context *ctx = context_new();
    if (!ctx) return error_without_memory();
    Job job = {schedules, labels, count, topology->topology, sizes, .size_count = sizes ? size_count : 0};
    Progress progress = progress_start(options_or_defaults(options)->listener);
    progress_watch(&progress, ctx);
    const PlaitError *error = attempt(ctx, run_job, &job);
    progress_watch(NULL, ctx);
    progress_end(&progress);
    if (error) context_free(ctx);
    *simulation = job.made;
    return error;
}

void plait_simulation_free(PlaitSimulation *simulation) {
    if (simulation) context_free(simulation->ctx);
}

const PlaitPrediction *plait_prediction(const PlaitSimulation *simulation, int number) {
    const bool exists = simulation && number >= 0 && number < simulation->predictions.count;
    return exists ? &simulation->predictions.at[number] : NULL;
}

const PlaitCrossover *plait_crossover(const PlaitSimulation *simulation, int number) {
    const bool exists = simulation && number >= 0 && number < simulation->crossovers.count;
    return exists ? &simulation->crossovers.at[number] : NULL;
}

const char *plait_simulation_table(const PlaitSimulation *simulation) {
    return simulation ? simulation->table : NULL;
}

const char *plait_simulation_json(const PlaitSimulation *simulation) {
    return simulation ? simulation->json : NULL;
}
