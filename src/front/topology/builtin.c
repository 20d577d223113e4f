/* The built-in topologies. Their figures are assumptions, which docs/topologies.md lists. */
#include <ctype.h>
#include <inttypes.h>

#include "front/topology/readers.h"

static void add_fabric(Topology *topology, bool is_switch, Wire wire) {
    const RankSet all = rank_set_run(topology->ctx, 0, topology->node_ranks);
    topology_add_fabric(topology, NOWHERE, (Fabric){is_switch, all, wire});
}

static void join(Topology *topology, int one, int other, Wire wire, double lanes) {
    wire.lanes = lanes;
    topology_add_cables(topology, NOWHERE, (Cable){one, other, wire});
}

static void build_mesh(Topology *topology, Wire wire) {
    add_fabric(topology, false, wire);
}

static void build_switch(Topology *topology, Wire wire) {
    add_fabric(topology, true, wire);
}

static void build_line(Topology *topology, Wire wire) {
    for (int rank = 1; rank < topology->node_ranks; rank++) join(topology, rank - 1, rank, wire, 1);
}

static void build_ring(Topology *topology, Wire wire) {
    build_line(topology, wire);
    if (topology->node_ranks > 2) join(topology, topology->node_ranks - 1, 0, wire, 1);
}

static void build_star(Topology *topology, Wire wire) {
    for (int rank = 1; rank < topology->node_ranks; rank++) join(topology, 0, rank, wire, 1);
}

static void build_blocking_star(Topology *topology, Wire wire) {
    build_star(topology, wire);
    if (topology->node_ranks == 1) return;
    const RankSet centre = rank_set_run(topology->ctx, 0, 1);
    const RankSet points = rank_set_run(topology->ctx, 1, topology->node_ranks);
    topology_add_shared_both_ways(topology, NOWHERE,
                                  (SharedLink){"centre", centre, points, wire_bandwidth(wire), ANY_FABRIC});
}

/* Two fully connected quads, and a cable from each rank to its twin in the other. */
static void build_dgx1(Topology *topology, Wire wire) {
    static const int quad[][3] = {{0, 1, 2}, {0, 2, 1}, {0, 3, 1}, {1, 2, 1}, {1, 3, 2}, {2, 3, 2}};
    for (int first = 0; first < 8; first += 4)
        for (int at = 0; at < COUNT_OF(quad); at++)
            join(topology, first + quad[at][0], first + quad[at][1], wire, quad[at][2]);
    for (int rank = 0; rank < 4; rank++) join(topology, rank, rank + 4, wire, rank % 2 ? 1 : 2);
}

static void build_dgx_a100(Topology *topology, Wire wire) {
    wire.lanes = 12;
    add_fabric(topology, true, wire);
}

static void build_amd4(Topology *topology, Wire wire) {
    static const int ring[] = {0, 1, 3, 2};
    for (int at = 0; at < 4; at++) join(topology, ring[at], ring[(at + 1) % 4], wire, 1);
}

/* Two hives of four, with wider cables inside each. */
static void build_amd8(Topology *topology, Wire wire) {
    static const int hive[] = {0, 1, 0, 0, 1, 0, 1, 1};
    for (int one = 0; one < 8; one++)
        for (int other = one + 1; other < 8; other++)
            join(topology, one, other, wire, hive[one] == hive[other] ? 6 : 5);
}

typedef struct {
    const char *name, *summary;
    void (*build)(Topology *, Wire);
    int ranks, nics;                      /* 0 for any number of ranks, and for the usual NIC */
    double lane_bandwidth, nic_bandwidth; /* 0 for the usual ones */
} Builtin;

static const Builtin builtins[] = {
    {"fully-connected", "a cable between every two ranks", .build = build_mesh},
    {"switch", "each rank has one port on a switch", .build = build_switch},
    {"ring", "cables between neighbours, and from the last rank to the first", .build = build_ring},
    {"line", "cables between neighbours", .build = build_line},
    {"star", "a cable from rank 0 to each other rank", .build = build_star},
    {"blocking-star", "a star whose cables share the bandwidth of one", .build = build_blocking_star},
    {"hub-and-spoke", "another name for switch", .build = build_switch},
    {"dgx1", "8 GPUs with six NVLinks each, in a cube mesh", build_dgx1, 8, 4, .nic_bandwidth = 12.5e9},
    {"dgx-a100", "8 GPUs with twelve NVLinks each to a switch", build_dgx_a100, .ranks = 8, .nics = 8},
    {"amd4", "4 GPUs in the ring 0, 1, 3, 2", build_amd4, .ranks = 4},
    {"amd8", "8 fully connected GPUs in two hives", build_amd8, 8, .lane_bandwidth = 5e9},
};

const char *builtin_topology_name(int number) {
    return number >= 0 && number < COUNT_OF(builtins) ? builtins[number].name : NULL;
}

const char *builtin_topology_summary(int number) {
    return builtin_topology_name(number) ? builtins[number].summary : NULL;
}

/* "DGX_A100" and "dgx-1" are understood too. */
static bool same_name(const char *own, const char *given) {
    for (;; own++, given++) {
        while (*own == '-') own++;
        while (*given == '-' || *given == '_') given++;
        if (*own != tolower((unsigned char)*given)) return false;
        if (!*own) return true;
    }
}

static int64_t node_ranks(const Builtin *builtin, Parameters *parameters) {
    Context *ctx = parameters->ctx;
    const int given = parameter_count(parameters, "ranks", builtin->ranks);
    if (builtin->ranks && given != builtin->ranks)
        fail(ctx, STATUS_USAGE, NOWHERE,
             "a node of '%s' has %d ranks, not %d; 'nodes' makes a cluster of them", builtin->name,
             builtin->ranks, given);
    if (given) return given;
    const int nodes = parameter_nodes(parameters);
    if (!parameters->needed_ranks || !nodes)
        fail(ctx, STATUS_USAGE, NOWHERE, "the topology '%s' needs a number of ranks, as in '%s:8'",
             builtin->name, builtin->name);
    if (parameters->needed_ranks % nodes)
        fail(ctx, STATUS_USAGE, NOWHERE, "%" PRId64 " ranks do not divide among %d nodes",
             parameters->needed_ranks, nodes);
    return parameters->needed_ranks / nodes;
}

static Topology *build(const Builtin *builtin, Parameters *parameters) {
    Topology *topology =
        topology_new(parameters->ctx, NOWHERE, builtin->name, node_ranks(builtin, parameters));
    const double lane = builtin->lane_bandwidth > 0 ? builtin->lane_bandwidth : ASSUMED_LANE_BANDWIDTH;
    builtin->build(topology, parameter_wire(parameters, lane));
    Network network = ASSUMED_NETWORK;
    if (builtin->nics) network.nics = builtin->nics;
    if (builtin->nic_bandwidth > 0) network.bandwidth = builtin->nic_bandwidth;
    finish_topology(topology, parameters, network);
    return topology;
}

Topology *builtin_topology(const char *name, Parameters *parameters) {
    for (int number = 0; number < COUNT_OF(builtins); number++)
        if (same_name(builtins[number].name, name)) return build(&builtins[number], parameters);
    return NULL;
}
