/* Plait's C API for topologies (docs/topologies.md), and for predicting the time of schedules on them
 * (docs/simulation.md). The conventions are those of plait.h. Times are in seconds, sizes in bytes and
 * bandwidths in bytes a second.
 *
 * Callers own PlaitSharedLink and PlaitRoute, which never change. */
#ifndef PLAIT_TOPOLOGY_H
#define PLAIT_TOPOLOGY_H

#include <plait/collective.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct PlaitSimulation PlaitSimulation; /* predictions for some schedules at some sizes */
typedef struct PlaitTimeline PlaitTimeline;     /* when each step of one schedule runs, at one size */

/* ---- Topologies. One never changes, so threads may share it. ---- */

/* The spec is a built-in name or the path of a file, then perhaps a colon and parameters: "ring",
 * "switch:8,latency=2us", "dgx-a100:nodes=4", "topo.txt:only=nvlink". `ranks` is the count of all ranks for a
 * spec that leaves it open, or 0 if that is not known. */
PLAIT_API const PlaitError *plait_topology_open(const char *spec, int64_t ranks, PlaitTopology **topology);

/* From Plait's JSON or the output of `nvidia-smi topo -m`. The path names the text in diagnostics, and the
 * parameters are what follows the colon in a spec; both may be NULL. */
PLAIT_API const PlaitError *plait_topology_from_text(const char *path, const char *text, size_t length,
                                                     const char *parameters, PlaitTopology **topology);

/* All transfers from any of the senders to any of the receivers share this many lanes. */
typedef struct {
    const char *name; /* may be NULL */
    const int *senders, *receivers;
    int sender_count, receiver_count;
    double lanes;
} PlaitSharedLink;

/* `lanes[from * ranks + to]` is the width of the cable from one rank to another, or 0 for none; the diagonal
 * is ignored. The parameters may be NULL; "bandwidth" among them is that of one lane. */
PLAIT_API const PlaitError *plait_topology_from_matrix(const char *name, int64_t ranks, const double *lanes,
                                                       const PlaitSharedLink *shared, int shared_count,
                                                       const char *parameters, PlaitTopology **topology);
PLAIT_API void plait_topology_free(PlaitTopology *topology);

PLAIT_API const char *plait_topology_name(const PlaitTopology *topology);
PLAIT_API const char *plait_topology_summary(const PlaitTopology *topology); /* its figures, in one line */
PLAIT_API int plait_topology_ranks(const PlaitTopology *topology);

typedef struct {
    double latency;
    double bandwidth; /* of its narrowest link */
    double lanes;     /* of the cable or the port that it leaves by: 2 for NV2; 1 between nodes */
} PlaitRoute;

/* False if the first rank cannot send to the second. `out` may be NULL. */
PLAIT_API bool plait_topology_route(const PlaitTopology *topology, int from, int to, PlaitRoute *out);

/* Plait's JSON, which reads back as the same topology. The text lasts until the next such call, and one
 * thread at a time may ask for it. Saving replaces the file all at once or not at all. */
PLAIT_API const PlaitError *plait_topology_json(PlaitTopology *topology, const char **text);
PLAIT_API const PlaitError *plait_topology_save(const PlaitTopology *topology, const char *path);

PLAIT_API const char *plait_builtin_topology_name(int number);
PLAIT_API const char *plait_builtin_topology_summary(int number);

/* ---- Predictions. A size is that of the larger of a rank's input and output. ---- */

/* The schedules must be sound, do the same collective on the same ranks, and find their links in the
 * topology. Labels name them in the results; NULL, for the list or in it, stands for a schedule's own name.
 * Without sizes, those are the powers of 4 from 1 KiB to 1 GiB. A schedule gets no time at a size at which it
 * deadlocks, and it is an error if that leaves it none. Only progress is read from the options. A simulation
 * needs none of its arguments afterwards. */
PLAIT_API const PlaitError *plait_simulate(const PlaitSchedule *const *schedules, const char *const *labels,
                                           int count, const PlaitTopology *topology, const int64_t *sizes,
                                           int size_count, const PlaitOptions *options,
                                           PlaitSimulation **simulation);
PLAIT_API void plait_simulation_free(PlaitSimulation *simulation);

/* Schedules are known by their places in the list that was given. */
typedef struct {
    int64_t bytes;
    const double *seconds; /* for each schedule; negative where it deadlocks */
    const int *ranking;    /* the schedules, fastest first; of equals, the earlier */
    double lower_bound;    /* that no algorithm can beat; negative for a custom collective, which has none */
} PlaitPrediction;
PLAIT_API const PlaitPrediction *plait_prediction(const PlaitSimulation *simulation,
                                                  int number); /* by size */

/* From this size on, another schedule is the fastest. */
typedef struct {
    int64_t bytes;
    int before, after;
} PlaitCrossover;
PLAIT_API const PlaitCrossover *plait_crossover(const PlaitSimulation *simulation, int number);

PLAIT_API const char *plait_simulation_table(const PlaitSimulation *simulation); /* for a terminal */
PLAIT_API const char *plait_simulation_json(const PlaitSimulation *simulation);

/* ---- Timelines. One borrows its schedule and its topology, and one thread uses it at a time. ---- */

/* Fails as plait_simulate() would. */
PLAIT_API const PlaitError *plait_timeline(const PlaitSchedule *schedule, const PlaitTopology *topology,
                                           int64_t bytes, const PlaitOptions *options,
                                           PlaitTimeline **timeline);
PLAIT_API void plait_timeline_free(PlaitTimeline *timeline);

PLAIT_API double plait_timeline_seconds(const PlaitTimeline *timeline);

typedef enum {
    PLAIT_TIMELINE_TRACE, /* Chrome's JSON, which Perfetto opens */
    PLAIT_TIMELINE_HTML   /* one page that needs no other file */
} PlaitTimelineFormat;

/* Both fail on a schedule with more steps than the format's limit. The text lasts until the next such call.
 * Saving replaces the file all at once or not at all. */
PLAIT_API const PlaitError *plait_timeline_text(PlaitTimeline *timeline, PlaitTimelineFormat format,
                                                const char **text);
PLAIT_API const PlaitError *plait_timeline_save(PlaitTimeline *timeline, PlaitTimelineFormat format,
                                                const char *path);

#ifdef __cplusplus
}
#endif

#endif
