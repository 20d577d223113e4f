/* A topology from a matrix of lanes and a list of shared links, as scripts describe one. */
#include "front/topology/readers.h"

static bool are_lanes(double lanes) {
    return lanes >= LEAST_LANES && lanes <= MOST_LANES;
}

/* The lanes that every pair has, or 0 if they differ. */
static double common_lanes(Context *ctx, const LinkMatrix *matrix) {
    double common = matrix->ranks > 1 ? matrix->lanes[1] : 0;
    for (int from = 0; from < matrix->ranks; from++)
        for (int to = 0; to < matrix->ranks; to++) {
            const double lanes = matrix->lanes[from * matrix->ranks + to];
            if (from == to) continue;
            if (lanes != 0 && !are_lanes(lanes))
                fail(ctx, STATUS_INPUT, NOWHERE,
                     "the link from rank %d to rank %d must have 0 lanes, or from %g to %g, not %g", from, to,
                     LEAST_LANES, MOST_LANES, lanes);
            if (lanes != common) common = 0;
        }
    return common;
}

static void add_wires(Topology *topology, const LinkMatrix *matrix, Wire wire) {
    wire.lanes = common_lanes(topology->ctx, matrix);
    if (wire.lanes > 0) {
        const RankSet all = rank_set_run(topology->ctx, 0, topology->node_ranks);
        topology_add_fabric(topology, NOWHERE, (Fabric){false, all, wire});
        return;
    }
    for (int from = 0; from < matrix->ranks; from++)
        for (int to = 0; to < matrix->ranks; to++) {
            wire.lanes = matrix->lanes[from * matrix->ranks + to];
            if (from != to && wire.lanes > 0) topology_add_cable(topology, NOWHERE, (Cable){from, to, wire});
        }
}

static RankSet set_of(const Topology *topology, int link, const int *ranks, int count) {
    Context *scratch = context_child(topology->ctx);
    RankRun *runs = NEW_ARRAY(scratch, RankRun, count);
    for (int at = 0; at < count; at++) {
        if (ranks[at] < 0 || ranks[at] >= topology->node_ranks)
            fail(scratch, STATUS_INPUT, NOWHERE, "shared link %d names rank %d, but the ranks are 0 to %d",
                 link, ranks[at], topology->node_ranks - 1);
        runs[at] = (RankRun){ranks[at], ranks[at] + 1};
    }
    const RankSet set = rank_set_of_runs(topology->ctx, runs, count);
    context_free(scratch);
    return set;
}

Topology *topology_of_matrix(Context *ctx, const LinkMatrix *matrix, const char *parameters) {
    Parameters parsed = parameters_parse(ctx, parameters, 0);
    Topology *topology = topology_new(ctx, NOWHERE, matrix->name, matrix->ranks);
    const Wire wire = parameter_wire(&parsed, ASSUMED_LANE_BANDWIDTH);
    add_wires(topology, matrix, wire);
    for (int number = 0; number < matrix->shared_count; number++) {
        const MatrixSharedLink *given = &matrix->shared[number];
        if (!are_lanes(given->lanes))
            fail(ctx, STATUS_INPUT, NOWHERE, "shared link %d must have from %g to %g lanes, not %g", number,
                 LEAST_LANES, MOST_LANES, given->lanes);
        const SharedLink link = {given->name, set_of(topology, number, given->senders, given->sender_count),
                                 set_of(topology, number, given->receivers, given->receiver_count),
                                 given->lanes * wire.lane_bandwidth, ANY_FABRIC};
        if (link.senders.count && link.receivers.count) topology_add_shared(topology, NOWHERE, link);
    }
    finish_topology(topology, &parsed, ASSUMED_NETWORK);
    return topology;
}
