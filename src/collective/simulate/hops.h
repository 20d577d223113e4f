/* The latency that a collective cannot avoid. */
#ifndef PLAIT_COLLECTIVE_SIMULATE_HOPS_H
#define PLAIT_COLLECTIVE_SIMULATE_HOPS_H

#include "ir/collective.h"
#include "ir/topology.h"

/* Data must get from some rank to some other, and the quickest chain of routes between them takes at least
 * this. The collective must be a standard one. Temporaries stay in `work`. */
double unavoidable_latency(Context *work, const Collective *collective, const Topology *topology);

#endif
