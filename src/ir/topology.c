/* Builds topologies, and finds routes in them. */
#include "ir/topology.h"

#include <inttypes.h>
#include <math.h>

#include "base/quote.h"
#include "ir/collective.h"

const char *topology_name(const Topology *topology) {
    return topology->name;
}

int topology_ranks(const Topology *topology) {
    return topology->node_ranks * topology->network.nodes;
}

static void require_ranks(Context *ctx, Pos pos, int64_t ranks) {
    if (ranks < 1 || ranks > MAX_RANKS)
        fail(ctx, STATUS_INPUT, pos, "a topology must have from 1 to %d ranks, not %" PRId64, MAX_RANKS,
             ranks);
}

Topology *topology_new(Context *ctx, Pos pos, const char *name, int64_t node_ranks) {
    require_ranks(ctx, pos, node_ranks);
    Topology *topology = NEW(ctx, Topology);
    *topology = (Topology){.ctx = ctx,
                           .name = printable(ctx, name),
                           .node_ranks = (int)node_ranks,
                           .network = {.nodes = 1, .nics = 1},
                           .links_of = NEW_ARRAY(ctx, RankLinks, node_ranks)};
    return topology;
}

void topology_add_cable(Topology *topology, Pos pos, Cable cable) {
    Context *ctx = topology->ctx;
    if (topology->cables.count == MAX_CABLES)
        fail(ctx, STATUS_INPUT, pos, "a node may have at most %d cables; use a switch or a mesh", MAX_CABLES);
    *number_map_at(ctx, &topology->cable_numbers, key_of_two(cable.from, cable.to), 0) =
        topology->cables.count;
    PUSH(ctx, topology->cables, cable);
}

void topology_add_cables(Topology *topology, Pos pos, Cable cable) {
    topology_add_cable(topology, pos, cable);
    topology_add_cable(topology, pos, (Cable){cable.to, cable.from, cable.wire});
}

int topology_add_fabric(Topology *topology, Pos pos, Fabric fabric) {
    EACH (run, fabric.ranks)
        for (int rank = run->first; rank < run->end; rank++) {
            Numbers *fabrics = &topology->links_of[rank].fabrics;
            if (fabrics->count == MAX_FABRICS_OF_RANK)
                fail(topology->ctx, STATUS_INPUT, pos, "rank %d is on more than %d switches and meshes", rank,
                     MAX_FABRICS_OF_RANK);
            PUSH(topology->ctx, *fabrics, topology->fabrics.count);
        }
    PUSH(topology->ctx, topology->fabrics, fabric);
    return topology->fabrics.count - 1;
}

void topology_add_shared(Topology *topology, Pos pos, SharedLink link) {
    Context *ctx = topology->ctx;
    if (topology->shared.count == MAX_SHARED_LINKS)
        fail(ctx, STATUS_INPUT, pos, "a node may have at most %d shared links", MAX_SHARED_LINKS);
    const bool by_sender = rank_set_size(link.senders) <= rank_set_size(link.receivers);
    const RankSet listed = by_sender ? link.senders : link.receivers;
    EACH (run, listed)
        for (int rank = run->first; rank < run->end; rank++) {
            RankLinks *links = &topology->links_of[rank];
            Numbers *list = by_sender ? &links->sends_over : &links->receives_over;
            if (list->count == MAX_SHARED_OF_RANK)
                fail(ctx, STATUS_INPUT, pos, "rank %d is behind more than %d shared links", rank,
                     MAX_SHARED_OF_RANK);
            PUSH(ctx, *list, topology->shared.count);
        }
    if (link.name) link.name = printable(ctx, link.name);
    PUSH(ctx, topology->shared, link);
}

void topology_add_shared_both_ways(Topology *topology, Pos pos, SharedLink link) {
    topology_add_shared(topology, pos, link);
    topology_add_shared(topology, pos,
                        (SharedLink){link.name, link.receivers, link.senders, link.bandwidth, link.fabric});
}

void topology_set_network(Topology *topology, Pos pos, Network network) {
    require_ranks(topology->ctx, pos, (int64_t)network.nodes * topology->node_ranks);
    if (network.nics > topology->node_ranks)
        fail(topology->ctx, STATUS_INPUT, pos, "a rank uses one NIC, so a node of %d cannot use %d",
             topology->node_ranks, network.nics);
    topology->network = network;
}

const Cable *topology_cable(const Topology *topology, int from, int to) {
    const int number = number_map_get(&topology->cable_numbers, key_of_two(from, to), -1);
    return number < 0 ? NULL : &topology->cables.at[number];
}

int topology_nic(const Topology *topology, int rank) {
    return rank % topology->node_ranks * topology->network.nics / topology->node_ranks;
}

static int fabric_between(const Topology *topology, int from, int to) {
    EACH (number, topology->links_of[from].fabrics)
        if (rank_set_has(topology->fabrics.at[*number].ranks, to)) return *number;
    return -1;
}

static bool are_two_ranks(const Topology *topology, int from, int to) {
    const int ranks = topology_ranks(topology);
    return from != to && from >= 0 && to >= 0 && from < ranks && to < ranks;
}

bool topology_connects(const Topology *topology, int from, int to) {
    const int size = topology->node_ranks;
    if (!are_two_ranks(topology, from, to)) return false;
    return from / size != to / size || fabric_between(topology, from % size, to % size) >= 0 ||
           topology_cable(topology, from % size, to % size);
}

typedef enum {
    LINK_PAIR,
    LINK_PORT_OUT,
    LINK_PORT_IN,
    LINK_SHARED,
    LINK_NIC_OUT,
    LINK_NIC_IN,
    LINK_MEMORY
} LinkKind;

static RouteLink link_of(LinkKind kind, int owner, int number, double bandwidth) {
    return (RouteLink){key_of_two((int)kind * MAX_RANKS + owner, number), bandwidth};
}

RouteLink topology_memory(const Topology *topology, int rank) {
    return link_of(LINK_MEMORY, rank, 0, topology->memory_bandwidth);
}

/* Without a route to fill, it finds only the figures. */
typedef struct {
    const Topology *topology;
    RouteFigures figures;
    Context *ctx;
    Route *route;
} Walk;

static void cross(Walk *walk, LinkKind kind, int owner, int number, double bandwidth) {
    walk->figures.bandwidth = fmin(walk->figures.bandwidth, bandwidth);
    if (walk->route) PUSH(walk->ctx, walk->route->links, link_of(kind, owner, number, bandwidth));
}

static void cross_shared(Walk *walk, Numbers candidates, int from, int to, int fabric) {
    const int size = walk->topology->node_ranks;
    EACH (number, candidates) {
        const SharedLink *link = &walk->topology->shared.at[*number];
        if ((link->fabric == ANY_FABRIC || link->fabric == fabric) &&
            rank_set_has(link->senders, from % size) && rank_set_has(link->receivers, to % size))
            cross(walk, LINK_SHARED, from / size, *number, link->bandwidth);
    }
}

static bool walk_route(Walk *walk, int from, int to) {
    const Topology *topology = walk->topology;
    const int size = topology->node_ranks;
    if (!are_two_ranks(topology, from, to)) return false;
    if (from / size != to / size) {
        walk->figures = (RouteFigures){topology->network.latency, 1, INFINITY};
        cross(walk, LINK_NIC_OUT, from / size, topology_nic(topology, from), topology->network.bandwidth);
        cross(walk, LINK_NIC_IN, to / size, topology_nic(topology, to), topology->network.bandwidth);
        return true;
    }
    const Cable *cable = topology_cable(topology, from % size, to % size);
    const int fabric = cable ? -1 : fabric_between(topology, from % size, to % size);
    if (!cable && fabric < 0) return false;
    const Wire wire = cable ? cable->wire : topology->fabrics.at[fabric].wire;
    walk->figures = (RouteFigures){wire.latency, wire.lanes, INFINITY};
    if (!cable && topology->fabrics.at[fabric].is_switch) {
        cross(walk, LINK_PORT_OUT, from, fabric, wire_bandwidth(wire));
        cross(walk, LINK_PORT_IN, to, fabric, wire_bandwidth(wire));
    } else {
        cross(walk, LINK_PAIR, from, to, wire_bandwidth(wire));
    }
    cross_shared(walk, topology->links_of[from % size].sends_over, from, to, fabric);
    cross_shared(walk, topology->links_of[to % size].receives_over, from, to, fabric);
    return true;
}

bool topology_route(Context *ctx, const Topology *topology, int from, int to, Route *route) {
    Walk walk = {.topology = topology, .ctx = ctx, .route = route};
    route->links.count = 0;
    if (!walk_route(&walk, from, to)) return false;
    route->latency = walk.figures.latency;
    return true;
}

bool topology_figures(const Topology *topology, int from, int to, RouteFigures *figures) {
    Walk walk = {.topology = topology};
    if (!walk_route(&walk, from, to)) return false;
    *figures = walk.figures;
    return true;
}
