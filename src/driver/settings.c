/* The options of collectives: their setters, and how they override what a source says. */
#include "driver/settings.h"

#include <inttypes.h>
#include <strings.h>

#include "driver/topology.h"

_Static_assert((int)PLAIT_MAX_RANKS == (int)MAX_RANKS, "the API states the limit of the IR");
_Static_assert((int)PLAIT_MAX_INSTANCES == (int)MAX_INSTANCES, "the API states the limit of lowering");

#define SET(options, field, number) \
    do { \
        if (options) (options)->collective.field = (Setting){true, number}; \
    } while (0)

void plait_set_ranks(PlaitOptions *options, int64_t ranks) {
    SET(options, ranks, ranks);
}

void plait_set_root(PlaitOptions *options, int64_t root) {
    SET(options, root, root);
}

void plait_set_topology(PlaitOptions *options, const PlaitTopology *topology) {
    if (options) options->collective.topology = topology;
}

void plait_set_instances(PlaitOptions *options, int64_t instances) {
    SET(options, instances, instances);
}

void plait_set_protocol(PlaitOptions *options, const char *name) {
    if (options) options_set_name(options, &options->collective.protocol, name);
}

void plait_set_manual_threadblocks(PlaitOptions *options, bool on) {
    SET(options, manual, on);
}

void plait_set_interleaved(PlaitOptions *options, bool on) {
    SET(options, interleaved, on);
}

void plait_set_fusion(PlaitOptions *options, bool on) {
    SET(options, fuse, on);
}

void plait_set_hoist_waits(PlaitOptions *options, bool on) {
    SET(options, hoist_waits, on);
}

void plait_set_runtime(PlaitOptions *options, const char *name) {
    if (options) options_set_name(options, &options->collective.runtime, name);
}

void plait_set_min_bytes(PlaitOptions *options, int64_t bytes) {
    SET(options, min_bytes, bytes);
}

void plait_set_max_bytes(PlaitOptions *options, int64_t bytes) {
    SET(options, max_bytes, bytes);
}

void plait_set_proof_bytes(PlaitOptions *options, int64_t bytes) {
    SET(options, proof_bytes, bytes);
}

const char *plait_runtime_name(int number) {
    return runtime_at(number) ? runtime_at(number)->name : NULL;
}

const char *plait_collective_name(PlaitCollective collective) {
    return (unsigned)collective <= PLAIT_CUSTOM ? collective_kind_name((CollectiveKind)collective) : NULL;
}

static const char *runtime_name_at(const void *unused, int number) {
    (void)unused;
    return plait_runtime_name(number);
}

static const char *protocol_name_at(const void *unused, int number) {
    (void)unused;
    return number < PROTOCOL_COUNT ? protocol_traits[number].name : NULL;
}

static int number_named(Context *ctx, const char *what, const char *name,
                        const char *(*name_at)(const void *, int)) {
    for (int number = 0; name_at(NULL, number); number++)
        if (!strcasecmp(name_at(NULL, number), name)) return number;
    fail(ctx, STATUS_USAGE, NOWHERE, "there is no %s '%s'; the %ss are %s", what, name, what,
         name_list(ctx, name_at, NULL));
}

static void require_range(Context *ctx, const char *what, Setting setting, int64_t least, int64_t most) {
    if (!setting.given || (setting.value >= least && setting.value <= most)) return;
    if (most == INT64_MAX)
        fail(ctx, STATUS_USAGE, NOWHERE, "%s cannot be negative, but is %" PRId64, what, setting.value);
    fail(ctx, STATUS_USAGE, NOWHERE, "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, what, least,
         most, setting.value);
}

static void require_ranges(Context *ctx, const CollectiveOptions *given) {
    require_range(ctx, "the number of ranks", given->ranks, 1, MAX_RANKS);
    require_range(ctx, "the root", given->root, 0, setting_or(given->ranks, MAX_RANKS) - 1);
    require_range(ctx, "the number of instances", given->instances, 1, PLAIT_MAX_INSTANCES);
    require_range(ctx, "the least size of a call", given->min_bytes, 0, INT64_MAX);
    require_range(ctx, "the largest size of a call", given->max_bytes, 0, INT64_MAX);
    require_range(ctx, "the size of the call to prove", given->proof_bytes, 0, INT64_MAX);
}

LowerSettings settings_from(Context *ctx, const PlaitOptions *options, LowerSettings own) {
    if (options->spoiled) fail_with(ctx, context_error(options->ctx));
    const CollectiveOptions *given = &options->collective;
    require_ranges(ctx, given);
    own.instances = (int)setting_or(given->instances, own.instances);
    own.manual = setting_or(given->manual, own.manual);
    own.interleaved = setting_or(given->interleaved, own.interleaved);
    own.fuse = setting_or(given->fuse, own.fuse);
    own.hoist_waits = setting_or(given->hoist_waits, own.hoist_waits);
    own.bytes.least = setting_or(given->min_bytes, own.bytes.least);
    own.bytes.most = setting_or(given->max_bytes, own.bytes.most);
    if (given->protocol)
        own.protocol = (Protocol)number_named(ctx, "protocol", given->protocol, protocol_name_at);
    if (given->runtime)
        own.runtime = runtime_at(number_named(ctx, "runtime", given->runtime, runtime_name_at));
    if ((given->min_bytes.given || given->max_bytes.given) && own.bytes.most &&
        own.bytes.least > own.bytes.most)
        fail(ctx, STATUS_USAGE, NOWHERE,
             "the least size of a call, %" PRId64 " bytes, is above the largest, %" PRId64, own.bytes.least,
             own.bytes.most);
    return own;
}

const Topology *settings_topology(const PlaitOptions *options) {
    return options->collective.topology ? options->collective.topology->topology : NULL;
}
