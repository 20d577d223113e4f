/* Transfers that share links, max-min fairly: none could go faster without slowing one that is no faster. */
#ifndef PLAIT_COLLECTIVE_SIMULATE_FLOWS_H
#define PLAIT_COLLECTIVE_SIMULATE_FLOWS_H

#include "collective/simulate/heap.h"
#include "ir/topology.h"

/* Rates are left alone while they are this close to fair, and no more than this part of a link is idle. No
 * link is ever given more than its bandwidth. */
#define FAIRNESS_TOLERANCE 1e-3

/* Where that would take too long, a link with more flows than this catches up only after this part of their
 * lifetime. */
enum { CROWDED_ABOVE = 16 };
#define REVIEW_AFTER 5e-3

typedef struct {
    int first_hop, hop_count;
} Path;

/* The links that are in use, numbered from 0, and the paths over them. A zeroed one is empty. */
typedef struct {
    VEC(double) bandwidths; /* by link */
    Numbers hops;           /* links, path after path */
    NumberMap link_numbers;
} Paths;
Path paths_add(Context *ctx, Paths *paths, const RouteLink *links, int count);

typedef struct Flows Flows;

/* Flows are numbered below `limit`, and their ends are kept in the heap under those numbers. A path carries
 * one flow at a time. */
Flows *flows_new(Context *ctx, const Paths *paths, int limit, Heap *ends);
void flows_start(Flows *flows, int flow, Path path, double bytes);
void flows_stop(Flows *flows, int flow); /* once its end has been taken from the heap */

/* Brings rates and ends up to date after the starts and stops of one moment. */
void flows_settle(Flows *flows, double now);
double flows_next_review(const Flows *flows); /* when to settle though nothing changes; may be infinite */
double flows_rate(const Flows *flows, int flow);

#endif
