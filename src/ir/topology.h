/* A topology: which ranks can send to which, with what latency, and over which links of what bandwidth.
 *
 * It describes one node, and how many copies of it a network joins. Routes are worked out when they are asked
 * for, so its size is that of the description. Times are in seconds, and bandwidths in bytes a second. */
#ifndef PLAIT_IR_TOPOLOGY_H
#define PLAIT_IR_TOPOLOGY_H

#include "base/number_map.h"
#include "ir/rank_set.h"

enum {
    MAX_CABLES = 1 << 22, /* each direction counts */
    MAX_FABRICS_OF_RANK = 16,
    MAX_SHARED_LINKS = 1 << 16,
    MAX_SHARED_OF_RANK = 1 << 8,
    ANY_FABRIC = -1
};

typedef struct {
    double lanes, lane_bandwidth, latency;
} Wire;

static inline double wire_bandwidth(Wire wire) {
    return wire.lanes * wire.lane_bandwidth;
}

/* In one direction. */
typedef struct {
    int from, to;
    Wire wire;
} Cable;

/* Joins all its ranks. A switch gives each of them a wire in and a wire out; a mesh gives one to each ordered
 * pair. */
typedef struct {
    bool is_switch;
    RankSet ranks;
    Wire wire;
} Fabric;

/* Routes from a sender to a receiver cross it too: those through one fabric, or all inside the node. */
typedef struct {
    const char *name; /* may be NULL */
    RankSet senders, receivers;
    double bandwidth;
    int fabric;
} SharedLink;

/* Joins ranks of different nodes. Neighbouring ranks of a node share a NIC. */
typedef struct {
    int nodes, nics;
    double bandwidth, latency;
} Network;

typedef VEC(int) Numbers;

typedef struct {
    Numbers fabrics;
    Numbers sends_over, receives_over; /* shared links; each is listed only on its side with fewer ranks */
} RankLinks;

/* Inside a node, a route takes the cable if there is one, and else the first fabric that has both ranks. */
typedef struct Topology {
    Context *ctx;
    const char *name;
    int node_ranks;
    VEC(Cable) cables;
    VEC(Fabric) fabrics;
    VEC(SharedLink) shared;
    Network network;
    double memory_bandwidth; /* of each rank; 0 if local work is free */
    NumberMap cable_numbers;
    RankLinks *links_of;
} Topology;

const char *topology_name(const Topology *topology);
int topology_ranks(const Topology *topology);
bool topology_connects(const Topology *topology, int from, int to); /* in constant time */

/* ---- Building. Ranks must be in range; a call that passes a limit fails at `pos`. ---- */

Topology *topology_new(Context *ctx, Pos pos, const char *name, int64_t node_ranks);
void topology_add_cable(Topology *topology, Pos pos, Cable cable);  /* the pair must have none yet */
void topology_add_cables(Topology *topology, Pos pos, Cable cable); /* one each way */
int topology_add_fabric(Topology *topology, Pos pos, Fabric fabric);
void topology_add_shared(Topology *topology, Pos pos, SharedLink link);
void topology_add_shared_both_ways(Topology *topology, Pos pos, SharedLink link);
void topology_set_network(Topology *topology, Pos pos, Network network);

/* ---- Routes ---- */

const Cable *topology_cable(const Topology *topology, int from, int to); /* in a node; NULL if none */
int topology_nic(const Topology *topology, int rank);                    /* counted within its node */

typedef struct {
    uint64_t key; /* routes that cross one link have the same key for it */
    double bandwidth;
} RouteLink;

typedef struct {
    double latency;
    VEC(RouteLink) links;
} Route;

/* Replaces what `route` held; its links grow in `ctx`. False if there is no route. */
bool topology_route(Context *ctx, const Topology *topology, int from, int to, Route *route);
RouteLink topology_memory(const Topology *topology, int rank);

/* The latency, the lanes and the narrowest bandwidth of a route, without its links. */
typedef struct {
    double latency, lanes, bandwidth;
} RouteFigures;
bool topology_figures(const Topology *topology, int from, int to, RouteFigures *figures);

/* Its figures in a line: "8 ranks; a switch with ports of 300 GB/s, 2 us". */
const char *topology_summary(Context *ctx, const Topology *topology);

#endif
