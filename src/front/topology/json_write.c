/* Writes a topology as Plait's JSON, laid out for editing: one part to a line. */
#include "base/quote.h"
#include "base/text.h"
#include "front/topology/readers.h"

enum { DIGITS = 15 };

/* A member of an object that is written with its first item. */
typedef struct {
    Text *text;
    const char *opening, *indent;
    bool is_open;
} List;

static void list_next(List *list) {
    text_printf(list->text, "%s\n%s  ", list->is_open ? "," : list->opening, list->indent);
    list->is_open = true;
}

static void list_close(const List *list) {
    if (list->is_open) text_printf(list->text, "\n%s]", list->indent);
}

static void put_figure(Text *text, const char *before, const char *key, Quantity quantity, double value) {
    text_printf(text, "%s\"%s\": \"%s\"", before, key, format_quantity(text->ctx, quantity, value, DIGITS));
}

static void put_wire(Text *text, Wire wire, Wire usual) {
    if (wire.lanes != 1) text_printf(text, ", \"lanes\": %s", format_digits(text->ctx, wire.lanes, DIGITS));
    if (wire.lane_bandwidth != usual.lane_bandwidth)
        put_figure(text, ", ", "bandwidth", QUANTITY_BANDWIDTH, wire.lane_bandwidth);
    if (wire.latency != usual.latency) put_figure(text, ", ", "latency", QUANTITY_TIME, wire.latency);
}

static bool same_wire(Wire one, Wire other) {
    return one.lanes == other.lanes && one.lane_bandwidth == other.lane_bandwidth &&
           one.latency == other.latency;
}

static void put_cables(Text *text, const Topology *topology, Wire usual) {
    List list = {text, ",\n  \"cables\": [", "  ", false};
    EACH (cable, topology->cables) {
        const Cable *back = topology_cable(topology, cable->to, cable->from);
        const bool both_ways = back && same_wire(back->wire, cable->wire);
        if (both_ways && back < cable) continue;
        list_next(&list);
        text_printf(text, "{\"from\": %d, \"to\": %d", cable->from, cable->to);
        put_wire(text, cable->wire, usual);
        text_put(text, both_ways ? "}" : ", \"one_way\": true}");
    }
    list_close(&list);
}

static bool are_opposite(const SharedLink *one, const SharedLink *other) {
    return one->fabric == other->fabric && one->bandwidth == other->bandwidth &&
           rank_set_equal(one->senders, other->receivers) && rank_set_equal(one->receivers, other->senders);
}

/* Those of one fabric lie together, from `*next` on. */
static void put_shared(List list, const Topology *topology, int fabric, int *next) {
    Text *text = list.text;
    while (*next < topology->shared.count && topology->shared.at[*next].fabric == fabric) {
        const SharedLink *link = &topology->shared.at[(*next)++];
        const bool both_ways = *next < topology->shared.count && are_opposite(link, link + 1);
        *next += both_ways;
        list_next(&list);
        text_put(text, "{");
        if (link->name) text_printf(text, "\"name\": %s, ", json_quoted(text->ctx, link->name));
        text_printf(text, "\"from\": \"%s\", \"to\": \"%s\"", rank_set_text(text->ctx, link->senders),
                    rank_set_text(text->ctx, link->receivers));
        put_figure(text, ", ", "bandwidth", QUANTITY_BANDWIDTH, link->bandwidth);
        text_put(text, both_ways ? "}" : ", \"one_way\": true}");
    }
    list_close(&list);
}

/* Every reader adds meshes before switches, a fabric's shared links just after it, and the node's last. */
static void put_fabrics(Text *text, const Topology *topology, Wire usual) {
    List meshes = {text, ",\n  \"meshes\": [", "  ", false},
         switches = {text, ",\n  \"switches\": [", "  ", false};
    int number = 0, next_shared = 0;
    for (int is_switch = 0; is_switch < 2; is_switch++) {
        List *list = is_switch ? &switches : &meshes;
        for (; number < topology->fabrics.count && topology->fabrics.at[number].is_switch == is_switch;
             number++) {
            list_next(list);
            text_printf(text, "{\"ranks\": \"%s\"",
                        rank_set_text(text->ctx, topology->fabrics.at[number].ranks));
            put_wire(text, topology->fabrics.at[number].wire, usual);
            put_shared((List){text, ", \"shared\": [", "    ", false}, topology, number, &next_shared);
            text_put(text, "}");
        }
        list_close(list);
    }
    put_shared((List){text, ",\n  \"shared\": [", "  ", false}, topology, ANY_FABRIC, &next_shared);
    if (number < topology->fabrics.count || next_shared < topology->shared.count)
        fail_bug(text->ctx, "the parts of the topology are not in the order of its file");
}

static void put_cluster(Text *text, const Network *network) {
    text_printf(text, ",\n  \"cluster\": {\"nodes\": %d, \"nics\": %d", network->nodes, network->nics);
    put_figure(text, ", ", "bandwidth", QUANTITY_BANDWIDTH, network->bandwidth);
    put_figure(text, ", ", "latency", QUANTITY_TIME, network->latency);
    text_put(text, "}");
}

const char *topology_write_json(Context *ctx, const Topology *topology) {
    Text text = {.ctx = ctx};
    text_printf(&text, "{\n  \"plait_topology\": %d,\n  \"name\": %s,\n  \"ranks\": %d",
                TOPOLOGY_FORMAT_VERSION, json_quoted(ctx, topology->name), topology->node_ranks);
    Wire usual = {0};
    if (topology->cables.count || topology->fabrics.count) {
        usual = topology->cables.count ? topology->cables.at[0].wire : topology->fabrics.at[0].wire;
        put_figure(&text, ",\n  ", "bandwidth", QUANTITY_BANDWIDTH, usual.lane_bandwidth);
        put_figure(&text, ",\n  ", "latency", QUANTITY_TIME, usual.latency);
    }
    if (topology->memory_bandwidth > 0)
        put_figure(&text, ",\n  ", "memory_bandwidth", QUANTITY_BANDWIDTH, topology->memory_bandwidth);
    put_cables(&text, topology, usual);
    put_fabrics(&text, topology, usual);
    if (topology->network.nodes > 1) put_cluster(&text, &topology->network);
    text_put(&text, "\n}\n");
    return text_string(&text);
}
