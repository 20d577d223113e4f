/* Which ranks of a topology are linked. */
#include "ir/topology.h"

struct Topology {
    const char *name;
    int ranks;
    const bool *linked; /* by sender, then receiver */
};

const char *topology_name(const Topology *topology) {
    return topology->name;
}

int topology_ranks(const Topology *topology) {
    return topology->ranks;
}

bool topology_connects(const Topology *topology, int from, int to) {
    return topology->linked[(size_t)from * (size_t)topology->ranks + (size_t)to];
}
