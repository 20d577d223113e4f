/* Reads Plait's JSON for topologies. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "front/topology/json_value.h"
#include "front/topology/readers.h"
#include "ir/collective.h"

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    Topology *topology;
    Pos pos;
    Wire usual; /* a figure is negative if the file has none for all its parts */
} Reader;

static double read_quantity(const JsonValue *value, Quantity quantity) {
    const char *text = json_is_number(value->json)
                           ? format_digits(value->ctx, json_number_value(value->json), 6)
                           : value_string(value, NULL);
    double number = 0;
    const char *problem = quantity_parse(value->ctx, quantity, text, &number);
    if (problem) value_fail(value, "%s", problem);
    return number;
}

static double optional_figure(const JsonValue *object, const char *key, Quantity quantity, double if_absent) {
    const JsonValue member = value_member(object, key);
    return member.json ? read_quantity(&member, quantity) : if_absent;
}

static double read_figure(const JsonValue *object, const char *key, Quantity quantity, double usual) {
    if (usual < 0) value_required(object, key);
    return optional_figure(object, key, quantity, usual);
}

static Wire read_wire(const Reader *reader, const JsonValue *object) {
    const JsonValue lanes = value_member(object, "lanes");
    Wire wire = {.lanes = lanes.json ? json_number_value(lanes.json) : 1};
    if (wire.lanes < LEAST_LANES || wire.lanes > MOST_LANES)
        value_fail(&lanes, "must be a number from %g to %g", LEAST_LANES, MOST_LANES);
    wire.lane_bandwidth = read_figure(object, "bandwidth", QUANTITY_BANDWIDTH, reader->usual.lane_bandwidth);
    wire.latency = read_figure(object, "latency", QUANTITY_TIME, reader->usual.latency);
    return wire;
}

static int scan_rank(const Reader *reader, const JsonValue *value, const char **at) {
    *at += strspn(*at, " ");
    if (!isdigit((unsigned char)**at)) value_fail(value, "must list ranks, as \"0-3,6\" does");
    char *end = NULL;
    const long rank = strtol(*at, &end, 10);
    if (rank >= reader->topology->node_ranks)
        value_fail(value, "names rank %ld, but a node's ranks are 0 to %d", rank,
                   reader->topology->node_ranks - 1);
    *at = end + strspn(end, " ");
    return (int)rank;
}

static void add_runs(const Reader *reader, const JsonValue *value, RankSet *runs) {
    if (!json_is_string(value->json)) {
        const int rank = value_integer(value, 0, reader->topology->node_ranks - 1);
        PUSH(value->ctx, *runs, (RankRun){rank, rank + 1});
        return;
    }
    for (const char *at = json_string_value(value->json);; at++) {
        const int first = scan_rank(reader, value, &at);
        int last = first;
        if (*at == '-') {
            at++;
            last = scan_rank(reader, value, &at);
        }
        if (last < first || (*at && *at != ',')) value_fail(value, "must list ranks, as \"0-3,6\" does");
        PUSH(value->ctx, *runs, (RankRun){first, last + 1});
        if (!*at) return;
    }
}

/* 3, "0-3,6", or a list of such. */
static RankSet read_ranks(const Reader *reader, const JsonValue *object, const char *key) {
    const JsonValue value = value_required(object, key);
    RankSet runs = {0};
    if (!json_is_array(value.json)) add_runs(reader, &value, &runs);
    for (size_t index = 0; index < json_array_size(value.json); index++) {
        const JsonValue item = value_item(&value, index);
        add_runs(reader, &item, &runs);
    }
    if (!runs.count) value_fail(&value, "names no rank");
    return rank_set_of_runs(reader->topology->ctx, runs.at, runs.count);
}

static bool is_one_way(const JsonValue *object) {
    const JsonValue flag = value_member(object, "one_way");
    return value_flag(&flag);
}

static void add_cable(const Reader *reader, const JsonValue *object, Cable cable) {
    if (topology_cable(reader->topology, cable.from, cable.to))
        value_fail(object,
                   "is a second cable from rank %d to rank %d; a cable goes both ways unless it is "
                   "\"one_way\", and \"lanes\" widens it",
                   cable.from, cable.to);
    topology_add_cable(reader->topology, reader->pos, cable);
}

static void read_cable(const Reader *reader, const JsonValue *object) {
    value_require_keys(object, KEYS("from", "to", "one_way", "lanes", "bandwidth", "latency", "comment"));
    const JsonValue from_value = value_required(object, "from");
    const int from = value_integer(&from_value, 0, reader->topology->node_ranks - 1);
    const RankSet ends = read_ranks(reader, object, "to");
    const Wire wire = read_wire(reader, object);
    const bool one_way = is_one_way(object);
    if (rank_set_has(ends, from)) value_fail(object, "joins rank %d to itself", from);
    EACH (run, ends)
        for (int to = run->first; to < run->end; to++) {
            add_cable(reader, object, (Cable){from, to, wire});
            if (!one_way) add_cable(reader, object, (Cable){to, from, wire});
        }
}

static void read_shared(const Reader *reader, const JsonValue *owner, int fabric, RankSet among) {
    const JsonValue list = value_member(owner, "shared");
    for (size_t index = 0; index < value_length(&list); index++) {
        const JsonValue object = value_item(&list, index);
        value_require_keys(&object, KEYS("name", "from", "to", "one_way", "bandwidth", "comment"));
        const JsonValue name = value_member(&object, "name");
        SharedLink link = {value_string(&name, NULL), read_ranks(reader, &object, "from"), .fabric = fabric};
        link.receivers = value_member(&object, "to").json
                             ? read_ranks(reader, &object, "to")
                             : rank_set_without(reader->topology->ctx, among, link.senders);
        link.bandwidth = read_figure(&object, "bandwidth", QUANTITY_BANDWIDTH, reader->usual.lane_bandwidth);
        if (!link.receivers.count) value_fail(&object, "leaves no other rank to send to; give \"to\"");
        if (!rank_set_covers(among, link.senders) || !rank_set_covers(among, link.receivers))
            value_fail(&object, "names a rank that is not among %s", rank_set_text(object.ctx, among));
        if (is_one_way(&object))
            topology_add_shared(reader->topology, reader->pos, link);
        else
            topology_add_shared_both_ways(reader->topology, reader->pos, link);
    }
}

static RankSet all_ranks(const Reader *reader) {
    return rank_set_run(reader->topology->ctx, 0, reader->topology->node_ranks);
}

static void read_fabrics(const Reader *reader, const JsonValue *root, const char *key, bool is_switch) {
    const JsonValue list = value_member(root, key);
    for (size_t index = 0; index < value_length(&list); index++) {
        const JsonValue object = value_item(&list, index);
        value_require_keys(&object, KEYS("ranks", "lanes", "bandwidth", "latency", "shared", "comment"));
        const bool has_ranks = value_member(&object, "ranks").json;
        const RankSet ranks = has_ranks ? read_ranks(reader, &object, "ranks") : all_ranks(reader);
        const Fabric fabric = {is_switch, ranks, read_wire(reader, &object)};
        read_shared(reader, &object, topology_add_fabric(reader->topology, reader->pos, fabric), ranks);
    }
}

static Network read_cluster(const Reader *reader, const JsonValue *root) {
    const JsonValue object = value_member(root, "cluster");
    if (!object.json) return ASSUMED_NETWORK;
    value_require_keys(&object, KEYS("nodes", "nics", "bandwidth", "latency", "comment"));
    const JsonValue nodes = value_required(&object, "nodes"), nics = value_member(&object, "nics");
    const int size = reader->topology->node_ranks;
    Network network = {.nodes = value_integer(&nodes, 1, MAX_RANKS / size)};
    network.nics = nics.json ? value_integer(&nics, 1, size) : 1;
    network.bandwidth = read_figure(&object, "bandwidth", QUANTITY_BANDWIDTH, reader->usual.lane_bandwidth);
    network.latency = read_figure(&object, "latency", QUANTITY_TIME, reader->usual.latency);
    return network;
}

static void require_version(const JsonValue *root) {
    const JsonValue version = value_member(root, "plait_topology");
    if (!version.json)
        value_fail(root, "needs \"plait_topology\": %d, its format's version", TOPOLOGY_FORMAT_VERSION);
    if (json_number_value(version.json) != TOPOLOGY_FORMAT_VERSION)
        value_fail(&version, "must be %d, the only version that this Plait reads", TOPOLOGY_FORMAT_VERSION);
}

Topology *json_topology(const Source *source, Parameters *parameters) {
    Context *scratch = context_child(parameters->ctx);
    const JsonValue root = value_parse(scratch, source);
    require_version(&root);
    value_require_keys(&root,
                       KEYS("plait_topology", "name", "ranks", "bandwidth", "latency", "memory_bandwidth",
                            "cables", "meshes", "switches", "shared", "cluster", "comment"));
    const JsonValue name = value_member(&root, "name"), ranks = value_required(&root, "ranks");
    Reader reader = {.pos = {.source = source}};
    reader.topology = topology_new(parameters->ctx, reader.pos, value_string(&name, file_name_of(source)),
                                   value_integer(&ranks, 1, MAX_RANKS));
    reader.usual.lane_bandwidth = optional_figure(&root, "bandwidth", QUANTITY_BANDWIDTH, -1);
    reader.usual.latency = optional_figure(&root, "latency", QUANTITY_TIME, -1);
    reader.topology->memory_bandwidth = optional_figure(&root, "memory_bandwidth", QUANTITY_BANDWIDTH, 0);

    const JsonValue cables = value_member(&root, "cables");
    for (size_t index = 0; index < value_length(&cables); index++) {
        const JsonValue cable = value_item(&cables, index);
        read_cable(&reader, &cable);
    }
    read_fabrics(&reader, &root, "meshes", false);
    read_fabrics(&reader, &root, "switches", true);
    read_shared(&reader, &root, ANY_FABRIC, all_ranks(&reader));
    const Network network = read_cluster(&reader, &root);
    context_free(scratch);
    finish_topology(reader.topology, parameters, network);
    return reader.topology;
}
