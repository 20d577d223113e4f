/* Where topologies come from (docs/topologies.md): built-in names, Plait's JSON, the output of nvidia-smi,
 * and matrices. Parameters are what follows the colon in a spec, and may be NULL. */
#ifndef PLAIT_FRONT_TOPOLOGY_TOPOLOGY_H
#define PLAIT_FRONT_TOPOLOGY_TOPOLOGY_H

#include "ir/topology.h"

/* `ranks` is how many are needed, or 0 if that is not known. */
Topology *topology_open(Context *ctx, const char *spec, int64_t ranks);
Topology *topology_read(Context *ctx, const Source *source, const char *parameters);

typedef struct {
    const char *name;
    const int *senders, *receivers;
    int sender_count, receiver_count;
    double lanes;
} MatrixSharedLink;

typedef struct {
    const char *name;
    int64_t ranks;
    const double *lanes; /* by sender, then receiver */
    const MatrixSharedLink *shared;
    int shared_count;
} LinkMatrix;
Topology *topology_of_matrix(Context *ctx, const LinkMatrix *matrix, const char *parameters);

/* Both give NULL past the last. */
const char *builtin_topology_name(int number);
const char *builtin_topology_summary(int number);

const char *topology_write_json(Context *ctx, const Topology *topology);

#endif
