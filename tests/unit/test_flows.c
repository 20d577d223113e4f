/* Rates that are kept up to date locally, against the definition of max-min fairness. */
#include "sandbox.h"

#include <math.h>

#include "collective/simulate/flows.h"

enum { MAX_FLOWS = 400, MAX_LINKS = 400, MAX_HOPS = 3 };

typedef struct {
    int flow_count, link_count;
    double bandwidths[MAX_LINKS], bytes[MAX_FLOWS], moved[MAX_FLOWS];
    Paths paths;
    Path path_of[MAX_FLOWS];
    bool is_active[MAX_FLOWS];
    uint64_t seed;
} Net;

static int draw(Net *net, int below) {
    net->seed = net->seed * 6364136223846793005U + 1442695040888963407U;
    return (int)(net->seed >> 33) % below;
}

/* With `chain`, each flow shares a link with the next, so that a change can run the whole way. */
static Net *random_net(Context *ctx, uint64_t seed, int flow_count, int link_count, bool chain) {
    Net *net = NEW(ctx, Net);
    *net = (Net){flow_count, link_count, .seed = seed};
    for (int link = 0; link < link_count; link++)
        net->bandwidths[link] = chain ? 100 + link : 10 << draw(net, 4);
    for (int flow = 0; flow < flow_count; flow++) {
        RouteLink links[MAX_HOPS];
        const int count = chain ? 2 : 1 + draw(net, MAX_HOPS);
        for (int hop = 0, link = chain ? flow : draw(net, link_count); hop < count; hop++) {
            links[hop] = (RouteLink){(uint64_t)link, net->bandwidths[link]};
            link = (link + 1 + (chain ? 0 : draw(net, link_count / MAX_HOPS))) % link_count;
        }
        net->path_of[flow] = paths_add(ctx, &net->paths, links, count);
        net->bytes[flow] = 1 + draw(net, 1000);
    }
    return net;
}

#define EACH_LINK(link, net, flow) \
    for (const int *link = (net)->paths.hops.at + (net)->path_of[flow].first_hop, \
                   *end_ = link + (net)->path_of[flow].hop_count; \
         link < end_; link++)

/* No link is overloaded. Unless a review is to come, each flow has a full link on which none is faster: that
 * defines the fair rates. */
static void assert_fair(const Net *net, const Flows *flows) {
    double load[MAX_LINKS] = {0}, fastest[MAX_LINKS] = {0};
    for (int flow = 0; flow < net->flow_count; flow++) {
        if (!net->is_active[flow]) continue;
        EACH_LINK(link, net, flow) {
            load[*link] += flows_rate(flows, flow);
            fastest[*link] = fmax(fastest[*link], flows_rate(flows, flow));
            assert_true(load[*link] <= net->paths.bandwidths.at[*link] * (1 + 1e-11));
        }
    }
    for (int flow = 0; flow < net->flow_count && isinf(flows_next_review(flows)); flow++) {
        bool is_held_back = !net->is_active[flow];
        EACH_LINK(link, net, flow)
        is_held_back |= load[*link] >= net->paths.bandwidths.at[*link] * (1 - 1.001 * FAIRNESS_TOLERANCE) &&
                        flows_rate(flows, flow) >= fastest[*link] * (1 - 2.001 * FAIRNESS_TOLERANCE);
        assert_true(is_held_back);
    }
}

static void start_some(Net *net, Flows *flows, int tries, double now) {
    for (; tries > 0; tries--) {
        const int flow = draw(net, net->flow_count);
        if (net->is_active[flow]) continue;
        flows_start(flows, flow, net->path_of[flow], net->bytes[flow]);
        net->is_active[flow] = true;
        net->moved[flow] = 0;
        if (draw(net, 2)) flows_settle(flows, now);
    }
    flows_settle(flows, now);
}

/* Flows start at random moments, some of them again, and each must have moved its bytes when it ends. Gives
 * the number of reviews. */
static int run_net(Context *ctx, Net *net, int events) {
    Heap ends = heap_new(ctx, net->flow_count);
    Flows *flows = flows_new(ctx, &net->paths, net->flow_count, &ends);
    double now = 0;
    int reviews = 0;
    for (int event = 0; event < events; event++) {
        start_some(net, flows, ends.count ? draw(net, 4) : net->flow_count, now);
        assert_fair(net, flows);
        const double next = fmin(ends.entries[0].key, flows_next_review(flows));
        assert_true(next >= now);
        for (int flow = 0; flow < net->flow_count; flow++)
            net->moved[flow] += flows_rate(flows, flow) * (next - now);
        now = next;
        if (ends.entries[0].key > now) {
            reviews++;
            continue;
        }
        const int ended = heap_pop(&ends).item;
        assert_true(fabs(net->moved[ended] - net->bytes[ended]) < 1e-6);
        flows_stop(flows, ended);
        net->is_active[ended] = false;
    }
    return reviews;
}

static void small_nets_stay_fair(Sandbox *box) {
    for (uint64_t seed = 0; seed < 300; seed++)
        assert_int_equal(run_net(box->ctx, random_net(box->ctx, seed, 12, 6, false), 40), 0);
}

static void crowded_links_stay_fair_or_are_reviewed(Sandbox *box) {
    for (uint64_t seed = 0; seed < 3; seed++)
        assert_true(run_net(box->ctx, random_net(box->ctx, seed, MAX_FLOWS, 24, false), 20000) > 0);
}

static void a_change_runs_along_a_chain(Sandbox *box) {
    for (uint64_t seed = 0; seed < 3; seed++)
        assert_int_equal(run_net(box->ctx, random_net(box->ctx, seed, MAX_LINKS - 1, MAX_LINKS, true), 1200),
                         0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOX_TEST(small_nets_stay_fair),
        SANDBOX_TEST(crowded_links_stay_fair_or_are_reviewed),
        SANDBOX_TEST(a_change_runs_along_a_chain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
