/* Works out a machine from the table of `nvidia-smi topo -m`: its NVLinks, whether they go through a switch,
 * and its tree of PCIe bridges and sockets. */
#include <string.h>

#include "base/text.h"
#include "front/topology/readers.h"
#include "front/topology/smi_table.h"

#define ASSUMED_PCIE_LATENCY 4e-6
#define ASSUMED_PCIE_BANDWIDTH 16e9
#define ASSUMED_SOCKET_BANDWIDTH 20e9

enum { MOST_NVLINKS_OF_A_GPU = 18 };

typedef enum { SWITCH_NEVER, SWITCH_ALWAYS, SWITCH_IF_NEEDED } SwitchRule;

/* Devices in groups, each known by its first. */
typedef struct {
    int *first;
    int count;
} Groups;

static Groups groups_new(Context *ctx, int count) {
    const Groups groups = {NEW_ARRAY(ctx, int, count), count};
    for (int device = 0; device < count; device++) groups.first[device] = device;
    return groups;
}

static void merge(Groups groups, int one, int other) {
    const int a = groups.first[one], b = groups.first[other];
    for (int device = 0; a != b && device < groups.count; device++)
        if (groups.first[device] == (a < b ? b : a)) groups.first[device] = a < b ? a : b;
}

static RankSet group_gpus(const Topology *topology, Groups groups, int first) {
    RankSet runs = {0};
    for (int gpu = first; gpu < topology->node_ranks; gpu++)
        if (groups.first[gpu] == first) PUSH(topology->ctx, runs, (RankRun){gpu, gpu + 1});
    return rank_set_of_runs(topology->ctx, runs.at, runs.count);
}

/* The NVLinks that every two GPUs of the group show; 0 if they differ. */
static int common_nvlinks(const SmiTable *table, Groups groups, int first) {
    int common = -1;
    for (int one = first; one < table->gpus; one++)
        for (int other = one + 1; other < table->gpus && groups.first[one] == first; other++) {
            const int nvlinks = smi_cell(table, one, other).nvlinks;
            if (groups.first[other] == first) common = common < 0 || common == nvlinks ? nvlinks : 0;
        }
    return common < 0 ? 0 : common;
}

static void add_cables(Topology *topology, const SmiTable *table, Groups groups, int first, Wire wire) {
    for (int one = first; one < table->gpus; one++)
        for (int other = one + 1; other < table->gpus && groups.first[one] == first; other++) {
            wire.lanes = smi_cell(table, one, other).nvlinks;
            if (wire.lanes > 0) topology_add_cables(topology, NOWHERE, (Cable){one, other, wire});
        }
}

/* Through a switch, every pair shows all of a GPU's links: more in total than a GPU has. */
static void add_nvlinks(Topology *topology, const SmiTable *table, Wire wire, SwitchRule rule) {
    const Groups groups = groups_new(topology->ctx, table->gpus);
    for (int one = 0; one < table->gpus; one++)
        for (int other = 0; other < one; other++)
            if (smi_cell(table, one, other).nvlinks) merge(groups, one, other);
    for (int first = 0; first < table->gpus; first++) {
        const RankSet gpus = group_gpus(topology, groups, first);
        const int peers = rank_set_size(gpus) - 1;
        if (peers < 1) continue;
        wire.lanes = common_nvlinks(table, groups, first);
        if (rule == SWITCH_ALWAYS && wire.lanes == 0)
            fail(topology->ctx, STATUS_INPUT, NOWHERE,
                 "GPUs %s cannot be on one NVSwitch: not every two of them show the same NVLinks",
                 rank_set_text(topology->ctx, gpus));
        if (rule == SWITCH_ALWAYS || (rule == SWITCH_IF_NEEDED && wire.lanes * peers > MOST_NVLINKS_OF_A_GPU))
            topology_add_fabric(topology, NOWHERE, (Fabric){true, gpus, wire});
        else
            add_cables(topology, table, groups, first, wire);
    }
}

/* Where NVLinks hide a path, the NICs near both GPUs, or their common cores, still tell it. */
static void merge_within(Groups groups, const SmiTable *table, PciePath farthest) {
    for (int gpu = 0; gpu < table->gpus; gpu++)
        for (int device = 0; device < table->devices; device++) {
            const SmiCell cell = smi_cell(table, gpu, device);
            const bool same_cores = cell.nvlinks && device < table->gpus && table->cores[gpu] &&
                                    table->cores[gpu] == table->cores[device];
            if (cell.path <= farthest || (same_cores && farthest == PATH_NODE)) merge(groups, gpu, device);
        }
}

static bool crosses(const SmiTable *table, RankSet inside, PciePath path) {
    for (int gpu = 0; gpu < table->gpus; gpu++)
        for (int other = 0; other < table->gpus && rank_set_has(inside, gpu); other++) {
            const PciePath found = smi_cell(table, gpu, other).path;
            if (found > path && found != PATH_UNKNOWN && !rank_set_has(inside, other)) return true;
        }
    return false;
}

typedef struct {
    Wire port;
    double socket_bandwidth;
} Pcie;

static void add_pcie(Topology *topology, const SmiTable *table, Pcie pcie) {
    Context *ctx = topology->ctx;
    const RankSet all = rank_set_run(ctx, 0, table->gpus);
    const int fabric = topology_add_fabric(topology, NOWHERE, (Fabric){true, all, pcie.port});
    const Groups groups = groups_new(ctx, table->devices);
    int *bridged = NEW_ARRAY(ctx, int, table->gpus); /* the size of the last bridge's group that a GPU led */
    static const PciePath levels[] = {PATH_PIX, PATH_PXB, PATH_NODE};
    for (int level = 0; level < COUNT_OF(levels); level++) {
        const bool is_socket = levels[level] == PATH_NODE;
        merge_within(groups, table, levels[level]);
        for (int first = 0; first < table->gpus; first++) {
            const RankSet inside = group_gpus(topology, groups, first);
            const int size = rank_set_size(inside);
            const bool is_new_bridge = size > 1 && size > bridged[first];
            if (!size || !(is_socket || is_new_bridge) || !crosses(table, inside, levels[level])) continue;
            bridged[first] = size;
            topology_add_shared_both_ways(
                topology, NOWHERE,
                (SharedLink){is_socket ? "socket" : "PCIe bridge", inside, rank_set_without(ctx, all, inside),
                             is_socket ? pcie.socket_bandwidth : wire_bandwidth(pcie.port), fabric});
        }
    }
}

static bool needs_pcie(const SmiTable *table) {
    for (int one = 0; one < table->gpus; one++)
        for (int other = 0; other < one; other++)
            if (!smi_cell(table, one, other).nvlinks) return true;
    return false;
}

static Pcie pcie_parameters(Parameters *parameters) {
    Pcie pcie = {.port.lanes = 1};
    pcie.port.latency = parameter_quantity(parameters, "pcie-latency", QUANTITY_TIME, ASSUMED_PCIE_LATENCY);
    pcie.port.lane_bandwidth =
        parameter_quantity(parameters, "pcie-bandwidth", QUANTITY_BANDWIDTH, ASSUMED_PCIE_BANDWIDTH);
    pcie.socket_bandwidth =
        parameter_quantity(parameters, "socket-bandwidth", QUANTITY_BANDWIDTH, ASSUMED_SOCKET_BANDWIDTH);
    return pcie;
}

Topology *smi_topology(const Source *source, Parameters *parameters) {
    Context *ctx = parameters->ctx;
    const SmiTable table = smi_table_read(ctx, source);
    Topology *topology = topology_new(ctx, (Pos){.source = source}, file_name_of(source), table.gpus);
    const char *only = parameter_text(parameters, "only");
    if (only && strcmp(only, "nvlink") != 0)
        fail(ctx, STATUS_USAGE, NOWHERE, "the topology's 'only' must be nvlink, not '%s'", only);
    SwitchRule rule = SWITCH_IF_NEEDED;
    if (parameter_text(parameters, "nvswitch"))
        rule = parameter_flag(parameters, "nvswitch") ? SWITCH_ALWAYS : SWITCH_NEVER;
    add_nvlinks(topology, &table, parameter_wire(parameters, ASSUMED_LANE_BANDWIDTH), rule);
    const Pcie pcie = pcie_parameters(parameters);
    if (!only && needs_pcie(&table)) add_pcie(topology, &table, pcie);
    finish_topology(topology, parameters, ASSUMED_NETWORK);
    return topology;
}
