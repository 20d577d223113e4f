/* Shortest paths through one node. A fabric is a vertex of its own, so that it costs an edge or two for each
 * rank, not one for each pair. */
#include "collective/simulate/hops.h"

#include <math.h>

#include "collective/simulate/heap.h"

/* Any start gives a true bound, so a large node is searched from as many as this many edges allow. */
enum { EDGE_BUDGET = 1 << 23 };

typedef struct {
    int to;
    double latency;
} Edge;

typedef struct {
    VEC(Edge) edges;
    double distance;
} Vertex;

typedef struct {
    Context *ctx;
    Vertex *vertices; /* the ranks, then the fabrics */
    int ranks, vertex_count, edge_count;
    Heap frontier;
} Graph;

static void add_edge(Graph *graph, int from, int to, double latency) {
    PUSH(graph->ctx, graph->vertices[from].edges, (Edge){to, latency});
    graph->edge_count++;
}

static Graph graph_of(Context *ctx, const Topology *topology, int ranks, bool backwards) {
    const int count = ranks + topology->fabrics.count;
    Graph graph = {ctx, NEW_ARRAY(ctx, Vertex, count), ranks, count, 0, heap_new(ctx, count)};
    EACH (cable, topology->cables)
        if (cable->from < ranks && cable->to < ranks)
            add_edge(&graph, backwards ? cable->to : cable->from, backwards ? cable->from : cable->to,
                     cable->wire.latency);
    for (int rank = 0; rank < ranks; rank++)
        EACH (fabric, topology->links_of[rank].fabrics) {
            add_edge(&graph, rank, ranks + *fabric, topology->fabrics.at[*fabric].wire.latency);
            add_edge(&graph, ranks + *fabric, rank, 0);
        }
    return graph;
}

/* Infinite if some rank cannot be reached. */
static double farthest_from(Graph *graph, int start) {
    for (int at = 0; at < graph->vertex_count; at++)
        graph->vertices[at].distance = at == start ? 0 : INFINITY;
    heap_set(&graph->frontier, start, 0);
    while (graph->frontier.count) {
        const HeapEntry nearest = heap_pop(&graph->frontier);
        EACH (edge, graph->vertices[nearest.item].edges) {
            const double distance = nearest.key + edge->latency;
            if (distance >= graph->vertices[edge->to].distance) continue;
            graph->vertices[edge->to].distance = distance;
            heap_set(&graph->frontier, edge->to, distance);
        }
    }
    double farthest = 0;
    for (int rank = 0; rank < graph->ranks; rank++) farthest = fmax(farthest, graph->vertices[rank].distance);
    return farthest;
}

static double latency_in_node(Context *work, const Collective *collective, const Topology *topology) {
    const int size = topology->node_ranks;
    const bool is_rooted = collective_is_rooted(collective->kind);
    const int from_node_on = collective->ranks - (is_rooted ? collective->root / size * size : 0);
    const bool to_root = collective->kind == COLLECTIVE_REDUCE || collective->kind == COLLECTIVE_GATHER;
    Graph graph = graph_of(work, topology, from_node_on < size ? from_node_on : size, to_root);
    if (is_rooted) return farthest_from(&graph, collective->root % size);
    const int stride =
        1 + (int)((int64_t)graph.ranks * (graph.edge_count + graph.vertex_count) / EDGE_BUDGET);
    double farthest = 0;
    for (int start = 0; start < graph.ranks; start += stride)
        farthest = fmax(farthest, farthest_from(&graph, start));
    return farthest;
}

double unavoidable_latency(Context *work, const Collective *collective, const Topology *topology) {
    const double inside = latency_in_node(work, collective, topology), across = topology->network.latency;
    if (collective->ranks <= topology->node_ranks) return inside;
    return fmax(across, fmin(inside, 2 * across)); /* out of the node and back in may be quicker */
}
