/* The parameters of a spec, as in "ring:8,latency=1us,nodes=4". */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "front/topology/readers.h"
#include "ir/collective.h"

enum { MAX_PARAMETERS = 64 };

static char *trimmed(Context *ctx, const char *first, const char *end) {
    while (first < end && *first == ' ') first++;
    while (end > first && end[-1] == ' ') end--;
    return memcpy(allocate(ctx, (size_t)(end - first) + 1, 1), first, (size_t)(end - first));
}

static Parameter parse_one(Context *ctx, const char *first, const char *end) {
    const char *equals = memchr(first, '=', (size_t)(end - first));
    char *key = trimmed(ctx, first, equals ? equals : end);
    if (!equals && isdigit((unsigned char)*key)) return (Parameter){"ranks", key};
    if (!equals) fail(ctx, STATUS_USAGE, NOWHERE, "a topology's parameter is NAME=VALUE, not '%s'", key);
    for (char *at = key; *at; at++)
        if (*at == '_') *at = '-';
    return (Parameter){key, trimmed(ctx, equals + 1, end)};
}

Parameters parameters_parse(Context *ctx, const char *text, int64_t needed_ranks) {
    Parameters parameters = {.ctx = ctx, .needed_ranks = needed_ranks};
    while (text && *text) {
        const char *end = text + strcspn(text, ",");
        const Parameter parameter = parse_one(ctx, text, end);
        EACH (earlier, parameters.given)
            if (!strcmp(earlier->key, parameter.key))
                fail(ctx, STATUS_USAGE, NOWHERE, "the topology's '%s' is given twice", parameter.key);
        if (parameters.given.count == MAX_PARAMETERS)
            fail(ctx, STATUS_USAGE, NOWHERE, "the topology has more than %d parameters", MAX_PARAMETERS);
        PUSH(ctx, parameters.given, parameter);
        text = *end ? end + 1 : end;
    }
    return parameters;
}

static bool is_known(const Parameters *parameters, const char *key) {
    EACH (known, parameters->known)
        if (!strcmp(*known, key)) return true;
    return false;
}

const char *parameter_text(Parameters *parameters, const char *key) {
    if (!is_known(parameters, key)) PUSH(parameters->ctx, parameters->known, key);
    EACH (given, parameters->given)
        if (!strcmp(given->key, key)) return given->value;
    return NULL;
}

int parameter_count(Parameters *parameters, const char *key, int if_absent) {
    const char *text = parameter_text(parameters, key);
    if (!text) return if_absent;
    char *end = NULL;
    const long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MAX_RANKS)
        fail(parameters->ctx, STATUS_USAGE, NOWHERE, "the topology's '%s' must be from 1 to %d, not '%s'",
             key, MAX_RANKS, text);
    return (int)count;
}

bool parameter_flag(Parameters *parameters, const char *key) {
    const char *text = parameter_text(parameters, key);
    if (!text) return false;
    if (!strcmp(text, "yes") || !strcmp(text, "true")) return true;
    if (!strcmp(text, "no") || !strcmp(text, "false")) return false;
    fail(parameters->ctx, STATUS_USAGE, NOWHERE, "the topology's '%s' must be yes or no, not '%s'", key,
         text);
}

double parameter_quantity(Parameters *parameters, const char *key, Quantity quantity, double if_absent) {
    const char *text = parameter_text(parameters, key);
    double value = if_absent;
    const char *problem = text ? quantity_parse(parameters->ctx, quantity, text, &value) : NULL;
    if (problem) fail(parameters->ctx, STATUS_USAGE, NOWHERE, "the topology's '%s' %s", key, problem);
    return value;
}

Wire parameter_wire(Parameters *parameters, double lane_bandwidth) {
    Wire wire = {.lanes = 1};
    wire.latency = parameter_quantity(parameters, "latency", QUANTITY_TIME, ASSUMED_LATENCY);
    wire.lane_bandwidth = parameter_quantity(parameters, "bandwidth", QUANTITY_BANDWIDTH, lane_bandwidth);
    return wire;
}

int parameter_nodes(Parameters *parameters) {
    const char *text = parameter_text(parameters, "nodes");
    return text && !strcmp(text, "auto") ? 0 : parameter_count(parameters, "nodes", 1);
}

static void refuse_unknown(const Topology *topology, const Parameters *parameters) {
    EACH (given, parameters->given) {
        if (is_known(parameters, given->key)) continue;
        Text known = {.ctx = parameters->ctx};
        EACH (key, parameters->known) text_printf(&known, "%s%s", known.length ? ", " : "", *key);
        fail(parameters->ctx, STATUS_USAGE, NOWHERE, "the topology '%s' has no parameter '%s'; it has %s",
             topology->name, given->key, text_string(&known));
    }
}

static int nodes_needed(const Topology *topology, const Parameters *parameters) {
    if (!parameters->needed_ranks)
        fail(parameters->ctx, STATUS_USAGE, NOWHERE,
             "'nodes=auto' needs the number of ranks, as -n gives it");
    return (int)((parameters->needed_ranks + topology->node_ranks - 1) / topology->node_ranks);
}

void finish_topology(Topology *topology, Parameters *parameters, Network network) {
    Context *ctx = parameters->ctx;
    const bool has_nodes = parameter_text(parameters, "nodes");
    if (has_nodes) network.nodes = parameter_nodes(parameters);
    if (!network.nodes) network.nodes = nodes_needed(topology, parameters);
    network.nics = parameter_count(parameters, "nics", network.nics);
    network.latency = parameter_quantity(parameters, "nic-latency", QUANTITY_TIME, network.latency);
    network.bandwidth =
        parameter_quantity(parameters, "nic-bandwidth", QUANTITY_BANDWIDTH, network.bandwidth);
    topology->memory_bandwidth =
        parameter_quantity(parameters, "memory-bandwidth", QUANTITY_BANDWIDTH, topology->memory_bandwidth);
    refuse_unknown(topology, parameters);
    EACH (given, parameters->given)
        if (!strncmp(given->key, "nic", 3) && !has_nodes && network.nodes == 1)
            fail(ctx, STATUS_USAGE, NOWHERE, "the topology's '%s' means nothing without 'nodes'", given->key);
    topology_set_network(topology, NOWHERE, network);
    if (parameters->needed_ranks > topology_ranks(topology))
        fail(ctx, STATUS_INPUT, NOWHERE,
             "the topology '%s' has %d ranks, but %" PRId64 " are needed; with 'nodes=%d' it has enough",
             topology->name, topology_ranks(topology), parameters->needed_ranks,
             nodes_needed(topology, parameters));
}
