/* Checks that a schedule can run on a topology, and finds the route of each connection. */
#include "collective/simulate/simulator.h"

#include <inttypes.h>

#include "base/units.h"

static const Step *first_send(const Schedule *schedule, const Threadblock *block) {
    for (int at = block->first_step; at < block->first_step + block->step_count; at++)
        if (step_traits[schedule->steps[at].kind].sends) return &schedule->steps[at];
    return NULL;
}

static void route_block(Context *ctx, Simulator *simulator, int number, Route *route) {
    const Schedule *schedule = simulator->schedule;
    const Topology *topology = simulator->topology;
    const Threadblock *block = &schedule->blocks[number];
    if (topology->memory_bandwidth > 0) {
        const RouteLink memory = topology_memory(topology, block->rank);
        simulator->memory_path[number] = paths_add(ctx, &simulator->paths, &memory, 1);
    }
    const Step *send = first_send(schedule, block);
    if (!send) return;
    if (!topology_route(ctx, topology, block->rank, block->send_peer, route))
        fail(ctx, STATUS_INPUT,
             send->send_site > 0 ? site_pos(&schedule->sites, send->send_site) : schedule->pos,
             "this sends from rank %d to rank %d, but the topology '%s' has no link between them",
             block->rank, block->send_peer, topology_name(topology));
    simulator->send_path[number] = paths_add(ctx, &simulator->paths, route->links.at, route->links.count);
    simulator->latency[number] = route->latency;
}

const Simulator *simulator_new(Context *ctx, const Schedule *schedule, const Verdict *verdict,
                               const Topology *topology) {
    if (verdict->kind != VERDICT_OK)
        fail(ctx, STATUS_INPUT, verdict->pos, "'%s' is not sound, so it has no time to predict: %s",
             schedule->name, verdict->summary);
    if (topology_ranks(topology) < schedule->collective.ranks)
        fail(ctx, STATUS_INPUT, schedule->pos, "'%s' has %d ranks, but the topology '%s' has only %d",
             schedule->name, schedule->collective.ranks, topology_name(topology), topology_ranks(topology));
    Simulator *simulator = NEW(ctx, Simulator);
    *simulator = (Simulator){.schedule = schedule,
                             .topology = topology,
                             .deadlocks_above = verdict->deadlocks_above,
                             .links = schedule_links(ctx, schedule),
                             .send_path = NEW_ARRAY(ctx, Path, schedule->block_count),
                             .memory_path = NEW_ARRAY(ctx, Path, schedule->block_count),
                             .latency = NEW_ARRAY(ctx, double, schedule->block_count)};
    Route route = {0};
    for (int number = 0; number < schedule->block_count; number++)
        route_block(ctx, simulator, number, &route);
    return simulator;
}

bool simulator_deadlocks(const Simulator *simulator, int64_t bytes) {
    return simulator->deadlocks_above && bytes > simulator->deadlocks_above;
}

void require_simulated_size(Context *ctx, int64_t bytes) {
    if (bytes < 1 || bytes > MAX_SIMULATED_BYTES)
        fail(ctx, STATUS_USAGE, NOWHERE, "a size to simulate must be from 1 B to %s, not %" PRId64 " B",
             format_size(ctx, MAX_SIMULATED_BYTES), bytes);
}

void simulator_require_size(Context *ctx, const Simulator *simulator, int64_t bytes) {
    require_simulated_size(ctx, bytes);
    if (simulator_deadlocks(simulator, bytes))
        fail(ctx, STATUS_INPUT, simulator->schedule->pos,
             "'%s' deadlocks above %" PRId64 " bytes, so it has no time at %s; `plait check --bytes %" PRId64
             "` shows where",
             simulator->schedule->name, simulator->deadlocks_above, format_size(ctx, bytes), bytes);
}
