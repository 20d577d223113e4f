/* A topology's figures in one line, so that a prediction shows what it assumed. */
#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "ir/topology.h"

typedef struct {
    double least, most;
} Spread;

/* Of one kind of part. */
typedef struct {
    int count;
    Spread bandwidth, latency;
} Parts;

static void widen(Spread *spread, double value, bool is_first) {
    *spread =
        is_first ? (Spread){value, value} : (Spread){fmin(spread->least, value), fmax(spread->most, value)};
}

static void add_part(Parts *parts, double bandwidth, double latency) {
    widen(&parts->bandwidth, bandwidth, !parts->count);
    widen(&parts->latency, latency, !parts->count);
    parts->count++;
}

static const char *spread_text(Context *ctx, Quantity quantity, Spread spread) {
    const char *least = format_quantity(ctx, quantity, spread.least, 4);
    if (spread.least == spread.most) return least;
    return format(ctx, "%s to %s", least, format_quantity(ctx, quantity, spread.most, 4));
}

static void put_parts(Text *text, const Parts *parts, const char *what, bool with_latency) {
    if (!parts->count) return;
    text_printf(text, "; %s of %s", what, spread_text(text->ctx, QUANTITY_BANDWIDTH, parts->bandwidth));
    if (with_latency) text_printf(text, ", %s", spread_text(text->ctx, QUANTITY_TIME, parts->latency));
}

const char *topology_summary(Context *ctx, const Topology *topology) {
    Parts cables = {0}, ports = {0}, shared = {0}, nics = {0}, memory = {0};
    const Network *network = &topology->network;
    EACH (cable, topology->cables) add_part(&cables, wire_bandwidth(cable->wire), cable->wire.latency);
    EACH (fabric, topology->fabrics)
        add_part(fabric->is_switch ? &ports : &cables, wire_bandwidth(fabric->wire), fabric->wire.latency);
    EACH (link, topology->shared) add_part(&shared, link->bandwidth, 0);
    if (network->nodes > 1) add_part(&nics, network->bandwidth, network->latency);
    if (topology->memory_bandwidth > 0) add_part(&memory, topology->memory_bandwidth, 0);

    Text text = {.ctx = ctx};
    if (network->nodes > 1) text_printf(&text, "%d nodes of ", network->nodes);
    text_printf(&text, "%d rank%s", topology->node_ranks, topology->node_ranks == 1 ? "" : "s");
    put_parts(&text, &cables, "cables", true);
    put_parts(&text, &ports, "switch ports", true);
    put_parts(&text, &shared, "shared links", false);
    put_parts(&text, &nics,
              format(ctx, "in each node %d NIC%s", network->nics, network->nics == 1 ? "" : "s"), true);
    put_parts(&text, &memory, "memory", false);
    return text_string(&text);
}
