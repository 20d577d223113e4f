/* A topology: which ranks can send to which, with what latency, and over which links of what bandwidth. */
#ifndef PLAIT_IR_TOPOLOGY_H
#define PLAIT_IR_TOPOLOGY_H

#include "base/context.h"

typedef struct Topology Topology;

const char *topology_name(const Topology *topology);
int topology_ranks(const Topology *topology);
bool topology_connects(const Topology *topology, int from, int to); /* in constant time */

#endif
