/* A job's hosts as a topology for the simulator, and the work that is left to each rank's core. */
#include "runtime/choice_model.h"

#include <math.h>

#define CORE_BANDWIDTH 8e9
#define NIC_BANDWIDTH 5e9
#define HOP_SECONDS 0.15e-6
#define CONTEXT_SWITCH_SECONDS 2e-6
#define NETWORK_SECONDS 3e-6
#define MESSAGE_SECONDS 30e-9 /* at each end */
#define NETWORK_MESSAGE_SECONDS 300e-9
#define PASS_COST 0.15 /* of a pass over the caller's data, against fetching it from another core */

enum { RANKS_OF_CROWDED_CORE = 4 };

static RankSet *ranks_of_hosts(Context *ctx, JobLayout layout) {
    RankSet *hosts = NEW_ARRAY(ctx, RankSet, layout.hosts);
    for (int rank = 0; rank < layout.ranks; rank++) {
        RankSet *host = &hosts[layout.host_of[rank]];
        if (host->count && LAST(*host).end == rank)
            LAST(*host).end++;
        else
            PUSH(ctx, *host, (RankRun){rank, rank + 1});
    }
    return hosts;
}

/* Hosts may differ in size and their ranks may interleave, so the whole job is one node of the topology. A
 * route takes the first switch that has both ranks: their host's, or else the network. */
const Topology *layout_topology(Context *ctx, JobLayout layout) {
    Topology *topology = topology_new(ctx, NOWHERE, "this job", layout.ranks);
    const RankSet *hosts = ranks_of_hosts(ctx, layout), all = rank_set_run(ctx, 0, layout.ranks);
    const double switching = layout.crowded ? CONTEXT_SWITCH_SECONDS : 0;
    const Wire memory = {1, CORE_BANDWIDTH, HOP_SECONDS + switching};
    const Wire network = {1, CORE_BANDWIDTH, NETWORK_SECONDS + switching};
    for (int host = 0; host < layout.hosts; host++)
        topology_add_fabric(topology, NOWHERE, (Fabric){true, hosts[host], memory});
    if (layout.hosts == 1) return topology;
    const int fabric = topology_add_fabric(topology, NOWHERE, (Fabric){true, all, network});
    for (int host = 0; host < layout.hosts; host++)
        topology_add_shared_both_ways(topology, NOWHERE,
                                      (SharedLink){NULL, hosts[host], all, NIC_BANDWIDTH, fabric});
    return topology;
}

/* Of one rank, in chunks. The communicator follows values, not addresses: it adds straight from a peer's
 * slot, and a copy through scratch costs nothing. A step that receives and sends is one pass. */
typedef struct {
    double message_seconds;
    int64_t received, passes;
} Work;

static double message_seconds(JobLayout layout, int rank, int peer) {
    return layout.host_of[rank] == layout.host_of[peer] ? MESSAGE_SECONDS : NETWORK_MESSAGE_SECONDS;
}

static void add_block(Work *work, JobLayout layout, const Schedule *schedule, const Threadblock *block) {
    for (int at = block->first_step; at < block->first_step + block->step_count; at++) {
        const Step *step = &schedule->steps[at];
        if (step_traits[step->kind].receives) {
            work->message_seconds += message_seconds(layout, block->rank, block->recv_peer);
            work->received += step->count;
        }
        if (step_traits[step->kind].sends)
            work->message_seconds += message_seconds(layout, block->rank, block->send_peer);
        if (step_traits[step->kind].sends || step_traits[step->kind].receives) work->passes += step->count;
    }
}

static Work work_of_rank(JobLayout layout, const Schedule *schedule, int rank) {
    const RankSchedule *own = &schedule->ranks[rank];
    Work work = {0};
    for (int block = own->first_block; block < own->first_block + own->block_count; block++)
        add_block(&work, layout, schedule, &schedule->blocks[block]);
    return work;
}

/* Sending is in the simulator's time already. A crowded core also does all the work of other ranks. */
static CostLine core_cost(JobLayout layout, const Schedule *schedule) {
    const double share = layout.crowded ? (RANKS_OF_CROWDED_CORE - 1.0) / layout.ranks : 0;
    double most_seconds = 0, most_chunks = 0, all_seconds = 0, all_chunks = 0;
    for (int rank = 0; rank < layout.ranks; rank++) {
        const Work work = work_of_rank(layout, schedule, rank);
        most_seconds = fmax(most_seconds, work.message_seconds);
        most_chunks = fmax(most_chunks, (double)work.received + PASS_COST * (double)work.passes);
        all_seconds += work.message_seconds;
        all_chunks += (double)work.passes;
    }
    const double buffers = (most_chunks + share * all_chunks) / collective_loop_chunks(&schedule->collective);
    return (CostLine){most_seconds + share * all_seconds, buffers / CORE_BANDWIDTH};
}

Cost cost_new(Context *ctx, JobLayout layout, const Topology *topology, const Schedule *schedule,
              const Verdict *verdict) {
    return (Cost){simulator_new(ctx, schedule, verdict, topology), core_cost(layout, schedule)};
}

double cost_at(Context *ctx, const Cost *cost, int64_t bytes) {
    if (simulator_deadlocks(cost->simulator, bytes)) return INFINITY;
    return simulate(ctx, cost->simulator, bytes) + cost->core.latency +
           cost->core.seconds_per_byte * (double)bytes;
}
