/* What the readers of topologies share: the parameters of a spec, and the figures that they assume. */
#ifndef PLAIT_FRONT_TOPOLOGY_READERS_H
#define PLAIT_FRONT_TOPOLOGY_READERS_H

#include "base/units.h"
#include "front/topology/topology.h"

#define ASSUMED_LATENCY 2e-6
#define ASSUMED_LANE_BANDWIDTH 25e9
#define ASSUMED_NETWORK ((Network){.nodes = 1, .nics = 1, .bandwidth = 25e9, .latency = 5e-6})
#define LEAST_LANES 1e-6
#define MOST_LANES 1e6

enum { TOPOLOGY_FORMAT_VERSION = 1 };

typedef struct {
    const char *key, *value;
} Parameter;

/* A reader asks for each parameter that it knows, and finish_topology() refuses the rest. */
typedef struct {
    Context *ctx;
    VEC(Parameter) given;
    VEC(const char *) known;
    int64_t needed_ranks; /* 0 if not known */
} Parameters;

Parameters parameters_parse(Context *ctx, const char *text, int64_t needed_ranks);
const char *parameter_text(Parameters *parameters, const char *key); /* NULL if it is absent */
int parameter_count(Parameters *parameters, const char *key, int if_absent);
bool parameter_flag(Parameters *parameters, const char *key);
double parameter_quantity(Parameters *parameters, const char *key, Quantity quantity, double if_absent);
Wire parameter_wire(Parameters *parameters, double lane_bandwidth); /* of one lane */
int parameter_nodes(Parameters *parameters);                        /* 1 if it is absent, and 0 for "auto" */

/* Applies the parameters that every topology takes. `network` has the figures for those left out. */
void finish_topology(Topology *topology, Parameters *parameters, Network network);

Topology *builtin_topology(const char *name, Parameters *parameters); /* NULL if there is none of the name */
Topology *json_topology(const Source *source, Parameters *parameters);
Topology *smi_topology(const Source *source, Parameters *parameters);

const char *file_name_of(const Source *source); /* without its folders */

#endif
