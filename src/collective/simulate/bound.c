/* Lower bounds. Some bytes must cross between any set of ranks and the rest, no faster than the links between
 * them allow, and the last of those arrives a latency later. Capacities here may be too high, but never too
 * low. */
#include <math.h>

#include "collective/simulate.h"
#include "collective/simulate/hops.h"

enum { MAX_CUTS_AT_SHARED_LINKS = 64 };

/* Keeps a schedule that meets the bound from beating it by rounding. */
#define BELOW_ROUNDING (1 - 1e-9)

/* Out of a set of ranks, and into it. */
typedef struct {
    double out, in;
} Traffic;

/* For each byte of the call's size. */
static Traffic traffic_needed(const Collective *collective, int ranks, bool has_root) {
    const double inside = (double)ranks / collective->ranks, outside = 1 - inside;
    switch (collective->kind) {
    case COLLECTIVE_ALLREDUCE: return (Traffic){1, 1};
    case COLLECTIVE_ALLGATHER: return (Traffic){inside, outside};
    case COLLECTIVE_REDUCESCATTER: return (Traffic){outside, inside};
    case COLLECTIVE_ALLTOALL: return (Traffic){ranks * outside, ranks * outside};
    case COLLECTIVE_BROADCAST: return (Traffic){has_root, !has_root};
    case COLLECTIVE_REDUCE: return (Traffic){!has_root, has_root};
    case COLLECTIVE_GATHER: return has_root ? (Traffic){0, outside} : (Traffic){inside, 0};
    case COLLECTIVE_SCATTER: return has_root ? (Traffic){outside, 0} : (Traffic){0, inside};
    default: return (Traffic){0, 0};
    }
}

/* Between all the parts together. To reach each part, or to gather a term from each, an element must cross
 * once for each part but one; an all-reduce must do the one and then the other. */
static double total_needed(const Collective *collective, int parts) {
    switch (collective->kind) {
    case COLLECTIVE_ALLREDUCE: return 2.0 * (parts - 1);
    case COLLECTIVE_ALLGATHER:
    case COLLECTIVE_REDUCESCATTER:
    case COLLECTIVE_BROADCAST:
    case COLLECTIVE_REDUCE: return parts - 1;
    default: return 0;
    }
}

/* Where there is no link at all, no schedule exists to be bounded. */
static void raise_to(CostLine *line, Traffic needed, Traffic capacity) {
    if (capacity.out > 0) line->seconds_per_byte = fmax(line->seconds_per_byte, needed.out / capacity.out);
    if (capacity.in > 0) line->seconds_per_byte = fmax(line->seconds_per_byte, needed.in / capacity.in);
}

typedef struct {
    Context *work;
    const Collective *collective;
    const Topology *topology;
    RankSet used; /* within the first node */
} Setting;

static double narrowest_of(const Setting *setting, Numbers candidates, RankSet from, RankSet to, int fabric) {
    double narrowest = INFINITY;
    EACH (number, candidates) {
        const SharedLink *link = &setting->topology->shared.at[*number];
        if (link->fabric == fabric && rank_set_covers(link->senders, from) &&
            rank_set_covers(link->receivers, to))
            narrowest = fmin(narrowest, link->bandwidth);
    }
    return narrowest;
}

/* Of the shared links that every route between the sets crosses. */
static double narrowest_shared(const Setting *setting, RankSet from, RankSet to, int fabric) {
    if (!from.count || !to.count) return 0;
    const RankLinks *links_of = setting->topology->links_of;
    return fmin(narrowest_of(setting, links_of[from.at[0].first].sends_over, from, to, fabric),
                narrowest_of(setting, links_of[to.at[0].first].receives_over, from, to, fabric));
}

static Traffic fabric_capacity(const Setting *setting, int number, RankSet inside) {
    const Fabric *fabric = &setting->topology->fabrics.at[number];
    const RankSet members = rank_set_common(setting->work, fabric->ranks, setting->used);
    const RankSet near = rank_set_common(setting->work, members, inside);
    const RankSet far = rank_set_without(setting->work, members, inside);
    const double here = rank_set_size(near), there = rank_set_size(far);
    const double wires =
        (fabric->is_switch ? fmin(here, there) : here * there) * wire_bandwidth(fabric->wire);
    return (Traffic){fmin(wires, narrowest_shared(setting, near, far, number)),
                     fmin(wires, narrowest_shared(setting, far, near, number))};
}

/* Between some ranks of a node and its others, given that of the cables and the fabrics that they are on. */
static Traffic capacity_in_node(const Setting *setting, RankSet inside, Traffic cables, Numbers fabrics) {
    Context *scratch = context_child(setting->work);
    const Setting brief = {scratch, setting->collective, setting->topology, setting->used};
    Traffic sum = cables;
    EACH (number, fabrics) {
        const Traffic part = fabric_capacity(&brief, *number, inside);
        sum = (Traffic){sum.out + part.out, sum.in + part.in};
    }
    const RankSet outside = rank_set_without(scratch, setting->used, inside);
    sum = (Traffic){fmin(sum.out, narrowest_shared(setting, inside, outside, ANY_FABRIC)),
                    fmin(sum.in, narrowest_shared(setting, outside, inside, ANY_FABRIC))};
    context_free(scratch);
    return sum;
}

static Traffic *rank_capacities(const Setting *setting) {
    const Topology *topology = setting->topology;
    const int used = rank_set_size(setting->used);
    Traffic *capacities = NEW_ARRAY(setting->work, Traffic, used);
    EACH (cable, topology->cables) {
        if (cable->from >= used || cable->to >= used) continue;
        capacities[cable->from].out += wire_bandwidth(cable->wire);
        capacities[cable->to].in += wire_bandwidth(cable->wire);
    }
    const double nic = setting->collective->ranks > used ? topology->network.bandwidth : 0;
    for (int rank = 0; rank < used; rank++) {
        const Traffic inside = capacity_in_node(setting, rank_set_run(setting->work, rank, rank + 1),
                                                capacities[rank], topology->links_of[rank].fabrics);
        capacities[rank] = (Traffic){inside.out + nic, inside.in + nic};
    }
    return capacities;
}

static void cut_at_ranks(const Setting *setting, CostLine *line) {
    const Collective *collective = setting->collective;
    const Traffic *capacities = rank_capacities(setting);
    Traffic total = {0};
    for (int rank = 0; rank < collective->ranks; rank++) {
        const Traffic capacity = capacities[rank % setting->topology->node_ranks];
        raise_to(line, traffic_needed(collective, 1, rank == collective->root), capacity);
        total = (Traffic){total.out + capacity.out, total.in + capacity.in};
    }
    const double needed = total_needed(collective, collective->ranks);
    raise_to(line, (Traffic){needed, needed}, total);
}

static void cut_at(const Setting *setting, RankSet ranks, Numbers fabrics, CostLine *line) {
    const RankSet inside = rank_set_common(setting->work, ranks, setting->used);
    const int size = rank_set_size(inside), used = setting->collective->ranks;
    if (size == 0 || size == used) return;
    Traffic cables = {0};
    EACH (cable, setting->topology->cables) {
        const bool leaves = rank_set_has(inside, cable->from);
        if (cable->from < used && cable->to < used && leaves != rank_set_has(inside, cable->to))
            *(leaves ? &cables.out : &cables.in) += wire_bandwidth(cable->wire);
    }
    raise_to(line, traffic_needed(setting->collective, size, rank_set_has(inside, setting->collective->root)),
             capacity_in_node(setting, inside, cables, fabrics));
}

/* In a single node: between its halves, and around the ranks behind a bridge or a socket. */
static void cut_through_node(const Setting *setting, CostLine *line) {
    const Topology *topology = setting->topology;
    Numbers fabrics = {0};
    for (int number = 0; number < topology->fabrics.count; number++) PUSH(setting->work, fabrics, number);
    cut_at(setting, rank_set_run(setting->work, 0, setting->collective->ranks / 2), fabrics, line);
    for (int number = 0; number < topology->shared.count && number < MAX_CUTS_AT_SHARED_LINKS; number++)
        cut_at(setting, topology->shared.at[number].senders, fabrics, line);
}

static CostLine cut_at_nodes(const Collective *collective, const Topology *topology) {
    CostLine line = {.latency = topology->network.latency};
    const int size = topology->node_ranks, nodes = (collective->ranks + size - 1) / size;
    double total = 0;
    for (int node = 0; node < nodes; node++) {
        const int ranks = node < nodes - 1 ? size : collective->ranks - node * size;
        const double nics = (topology_nic(topology, ranks - 1) + 1) * topology->network.bandwidth;
        raise_to(&line, traffic_needed(collective, ranks, collective->root / size == node),
                 (Traffic){nics, nics});
        total += nics;
    }
    raise_to(&line, (Traffic){.out = total_needed(collective, nodes)}, (Traffic){.out = total});
    return line;
}

static double least_latency(const Topology *topology, bool spans_nodes) {
    double least = spans_nodes ? topology->network.latency : INFINITY;
    EACH (cable, topology->cables) least = fmin(least, cable->wire.latency);
    EACH (fabric, topology->fabrics) least = fmin(least, fabric->wire.latency);
    return least;
}

LowerBound lower_bound(Context *ctx, const Collective *collective, const Topology *topology) {
    LowerBound bound = {.exists = collective->kind != COLLECTIVE_CUSTOM};
    if (!bound.exists || collective->ranks == 1) return bound;
    Context *work = context_child(ctx);
    const bool spans_nodes = collective->ranks > topology->node_ranks;
    const Setting setting = {work, collective, topology,
                             rank_set_run(work, 0, spans_nodes ? topology->node_ranks : collective->ranks)};
    bound.hops.latency = unavoidable_latency(work, collective, topology);
    bound.rank_links.latency = least_latency(topology, spans_nodes);
    cut_at_ranks(&setting, &bound.rank_links);
    if (spans_nodes)
        bound.node_links = cut_at_nodes(collective, topology);
    else
        cut_through_node(&setting, &bound.rank_links);
    context_free(work);
    return bound;
}

static double cost_at(CostLine line, int64_t bytes) {
    return line.latency + line.seconds_per_byte * (double)bytes;
}

double lower_bound_at(const LowerBound *bound, int64_t bytes) {
    if (!bound->exists) return NO_TIME;
    const double links = fmax(cost_at(bound->rank_links, bytes), cost_at(bound->node_links, bytes));
    return fmax(cost_at(bound->hops, bytes), links) * BELOW_ROUNDING;
}
