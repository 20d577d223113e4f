/* Topologies in the public API. */
#include "driver/topology.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "driver/error.h"
#include "front/topology/topology.h"

typedef struct Job {
    Topology *(*make)(Context *, const struct Job *);
    const char *name, *text, *parameters; /* the name is a spec, a path or that of a matrix */
    size_t length;
    int64_t ranks;
    const double *lanes;
    const PlaitSharedLink *shared;
    int shared_count;
    PlaitTopology *made;
} Job;

static void run_job(Context *ctx, void *data) {
    Job *job = data;
    const Topology *topology = job->make(ctx, job);
    const char *summary = topology_summary(ctx, topology);
    job->made = NEW(ctx, PlaitTopology);
    *job->made = (PlaitTopology){.ctx = ctx, .topology = topology, .summary = summary};
}

static const PlaitError *make_topology(Job job, PlaitTopology **topology) {
    Context *ctx = context_new();
    if (!ctx) return error_without_memory();
    const PlaitError *error = attempt(ctx, run_job, &job);
    if (error) context_free(ctx);
    *topology = job.made;
    return error;
}

static Topology *from_spec(Context *ctx, const Job *job) {
    return topology_open(ctx, job->name, job->ranks);
}

const PlaitError *plait_topology_open(const char *spec, int64_t ranks, PlaitTopology **topology) {
    REQUIRE(topology);
    *topology = NULL;
    REQUIRE(spec);
    return make_topology((Job){from_spec, spec, .ranks = ranks}, topology);
}

static Topology *from_text(Context *ctx, const Job *job) {
    const Source *source = source_from_text(ctx, format(ctx, "%s", job->name), job->text, job->length);
    return topology_read(ctx, source, job->parameters);
}

const PlaitError *plait_topology_from_text(const char *path, const char *text, size_t length,
                                           const char *parameters, PlaitTopology **topology) {
    REQUIRE(topology);
    *topology = NULL;
    REQUIRE(text);
    return make_topology((Job){from_text, path ? path : "<topology>", text, parameters, .length = length},
                         topology);
}

static Topology *from_matrix(Context *ctx, const Job *job) {
    MatrixSharedLink *shared = NEW_ARRAY(ctx, MatrixSharedLink, job->shared_count);
    for (int number = 0; number < job->shared_count; number++) {
        const PlaitSharedLink link = job->shared[number];
        if (link.sender_count < 0 || link.receiver_count < 0 || (link.sender_count && !link.senders) ||
            (link.receiver_count && !link.receivers))
            fail(ctx, STATUS_USAGE, NOWHERE, "shared link %d has a negative count, or NULL for its ranks",
                 number);
        shared[number] = (MatrixSharedLink){link.name,         link.senders,        link.receivers,
                                            link.sender_count, link.receiver_count, link.lanes};
    }
    const LinkMatrix matrix = {job->name, job->ranks, job->lanes, shared, job->shared_count};
    return topology_of_matrix(ctx, &matrix, job->parameters);
}

const PlaitError *plait_topology_from_matrix(const char *name, int64_t ranks, const double *lanes,
                                             const PlaitSharedLink *shared, int shared_count,
                                             const char *parameters, PlaitTopology **topology) {
    REQUIRE(topology);
    *topology = NULL;
    REQUIRE(name);
    REQUIRE(lanes);
    if (shared_count < 0) return error_of_usage("%s() was given a negative count", __func__);
    if (shared_count) REQUIRE(shared);
    return make_topology((Job){from_matrix, name, .parameters = parameters, .ranks = ranks, .lanes = lanes,
                               .shared = shared, .shared_count = shared_count},
                         topology);
}

void plait_topology_free(PlaitTopology *topology) {
    if (!topology) return;
    context_free(topology->json_ctx);
    context_free(topology->ctx);
}

const char *plait_topology_name(const PlaitTopology *topology) {
    return topology ? topology_name(topology->topology) : NULL;
}

const char *plait_topology_summary(const PlaitTopology *topology) {
    return topology ? topology->summary : NULL;
}

int plait_topology_ranks(const PlaitTopology *topology) {
    return topology ? topology_ranks(topology->topology) : 0;
}

bool plait_topology_route(const PlaitTopology *topology, int from, int to, PlaitRoute *out) {
    RouteFigures figures;
    if (!topology || !topology_figures(topology->topology, from, to, &figures)) return false;
    if (out)
        *out =
            (PlaitRoute){.latency = figures.latency, .bandwidth = figures.bandwidth, .lanes = figures.lanes};
    return true;
}

typedef struct {
    const Topology *topology;
    const char *path, *text; /* without a path, it only makes the text */
} WriteJob;

static void write_json(Context *ctx, void *data) {
    WriteJob *job = data;
    job->text = topology_write_json(ctx, job->topology);
    if (!job->path) return;
    NewFile *file = new_file_open(ctx, job->path);
    new_file_write(file, job->text, strlen(job->text));
    new_file_commit(file);
}

const PlaitError *plait_topology_json(PlaitTopology *topology, const char **text) {
    REQUIRE(text);
    *text = NULL;
    REQUIRE(topology);
    context_free(topology->json_ctx);
    topology->json_ctx = context_new();
    if (!topology->json_ctx) return error_without_memory();
    WriteJob job = {.topology = topology->topology};
    const PlaitError *error = attempt(topology->json_ctx, write_json, &job);
    *text = job.text;
    return error;
}

const PlaitError *plait_topology_save(const PlaitTopology *topology, const char *path) {
    REQUIRE(topology);
    REQUIRE(path);
    WriteJob job = {.topology = topology->topology, .path = path};
    return attempt_alone(write_json, &job);
}

const char *plait_builtin_topology_name(int number) {
    return builtin_topology_name(number);
}

const char *plait_builtin_topology_summary(int number) {
    return builtin_topology_summary(number);
}
