/* A topology as the public API hands it out. */
#ifndef PLAIT_DRIVER_TOPOLOGY_H
#define PLAIT_DRIVER_TOPOLOGY_H

#include <plait/topology.h>

#include "ir/topology.h"

struct PlaitTopology {
    Context *ctx;
    const Topology *topology;
    const char *summary;
    Context *json_ctx; /* holds the text that plait_topology_json() last gave */
};

#endif
