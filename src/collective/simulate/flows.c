/* Max-min fair rates, kept up to date locally.
 *
 * After a change, only the new flows are "open": they share what the others leave, by progressive filling. A
 * link on which that is unfair, or leaves bandwidth idle, opens all its flows, and the filling is done again.
 * So the work follows how far a change really spreads, not how many flows there are.
 *
 * In an uneven all-to-all every change does spread everywhere. When the work outruns the changes like that, a
 * crowded link stays unfair until a review, which comes after a small part of its flows' lifetime. Each flow
 * is then opened a few hundred times, however many there are. */
#include "collective/simulate/flows.h"

#include <limits.h>
#include <math.h>

enum { NO_HOP = -1, CAREFUL_ROUNDS = 3, CREDIT_FOR_A_CHANGE = 32, FIRST_CREDIT = 1 << 20 };

typedef struct {
    Path path;
    double rate, bytes, bytes_left, since; /* what was left at the time `since` */
    double new_rate;                       /* negative until the filling reaches it */
    bool is_open;
} Flow;

typedef struct {
    int flow, place; /* its place among its link's members */
    int next_open;   /* on the same link */
} Hop;

typedef struct {
    int first_member, member_count;
    double load, bytes; /* of all its flows */
    double level;       /* the rate of the flows that this link holds back; infinite if there are none */
    bool is_touched, awaits_review;

    /* Of one filling. */
    int first_open, open_count, rising_count;
    double spare, fastest, new_level;
} Link;

struct Flows {
    const Paths *paths;
    Flow *flows;
    Hop *hops;
    Link *links;
    int *members; /* hops, link after link */
    int *open, *touched;
    int open_count, touched_count;
    Heap *ends, shares, reviews;
    int64_t credit; /* how many more flows may be filled before reviews take over */
};

Path paths_add(Context *ctx, Paths *paths, const RouteLink *links, int count) {
    const Path path = {paths->hops.count, count};
    for (int at = 0; at < count; at++) {
        const int link = *number_map_at(ctx, &paths->link_numbers, links[at].key, paths->bandwidths.count);
        if (link == paths->bandwidths.count) PUSH(ctx, paths->bandwidths, links[at].bandwidth);
        PUSH(ctx, paths->hops, link);
    }
    return path;
}

Flows *flows_new(Context *ctx, const Paths *paths, int limit, Heap *ends) {
    const int link_count = paths->bandwidths.count;
    Flows *flows = NEW(ctx, Flows);
    *flows = (Flows){.paths = paths,
                     .flows = NEW_ARRAY(ctx, Flow, limit),
                     .hops = NEW_ARRAY(ctx, Hop, paths->hops.count),
                     .links = NEW_ARRAY(ctx, Link, link_count),
                     .members = NEW_ARRAY(ctx, int, paths->hops.count),
                     .open = NEW_ARRAY(ctx, int, limit),
                     .touched = NEW_ARRAY(ctx, int, link_count),
                     .ends = ends,
                     .shares = heap_new(ctx, link_count),
                     .reviews = heap_new(ctx, link_count),
                     .credit = FIRST_CREDIT};
    EACH (link, paths->hops) flows->links[*link].member_count++;
    for (int number = 0, first = 0; number < link_count; number++) {
        const int room = flows->links[number].member_count;
        flows->links[number] = (Link){.first_member = first, .level = INFINITY};
        first += room;
    }
    return flows;
}

#define EACH_HOP(hop, flow) \
    for (int hop = (flow)->path.first_hop; hop < (flow)->path.first_hop + (flow)->path.hop_count; hop++)

static Link *link_at(const Flows *flows, int hop) {
    return &flows->links[flows->paths->hops.at[hop]];
}

static void touch(Flows *flows, int hop) {
    Link *link = link_at(flows, hop);
    if (!link->is_touched) flows->touched[flows->touched_count++] = flows->paths->hops.at[hop];
    link->is_touched = true;
}

static void open_flow(Flows *flows, int number) {
    Flow *flow = &flows->flows[number];
    if (flow->is_open) return;
    flow->is_open = true;
    flows->open[flows->open_count++] = number;
    EACH_HOP(hop, flow) {
        touch(flows, hop);
        link_at(flows, hop)->load -= flow->rate; /* until the end of the settling, that of the closed flows */
    }
}

static void open_link(Flows *flows, const Link *link) {
    for (int place = 0; place < link->member_count; place++)
        open_flow(flows, flows->hops[flows->members[link->first_member + place]].flow);
}

void flows_start(Flows *flows, int number, Path path, double bytes) {
    Flow *flow = &flows->flows[number];
    *flow = (Flow){.path = path, .bytes = bytes, .bytes_left = bytes};
    flows->credit += CREDIT_FOR_A_CHANGE;
    EACH_HOP(hop, flow) {
        Link *link = link_at(flows, hop);
        flows->hops[hop] = (Hop){.flow = number, .place = link->member_count};
        flows->members[link->first_member + link->member_count++] = hop;
        link->bytes += bytes;
    }
    open_flow(flows, number);
}

void flows_stop(Flows *flows, int number) {
    const Flow *flow = &flows->flows[number];
    EACH_HOP(hop, flow) {
        Link *link = link_at(flows, hop);
        const int moved = flows->members[link->first_member + --link->member_count];
        flows->hops[moved].place = flows->hops[hop].place;
        flows->members[link->first_member + flows->hops[hop].place] = moved;
        link->load -= flow->rate;
        link->bytes -= flow->bytes;
        touch(flows, hop);
    }
    flows->credit += CREDIT_FOR_A_CHANGE;
}

static void start_filling(Flows *flows) {
    for (int at = 0; at < flows->touched_count; at++) {
        Link *link = &flows->links[flows->touched[at]];
        link->first_open = NO_HOP;
        link->open_count = 0;
        link->fastest = 0;
        link->new_level = INFINITY;
    }
    for (int at = 0; at < flows->open_count; at++) {
        Flow *flow = &flows->flows[flows->open[at]];
        flow->new_rate = -1;
        EACH_HOP(hop, flow) {
            Link *link = link_at(flows, hop);
            flows->hops[hop].next_open = link->first_open;
            link->first_open = hop;
            link->open_count++;
        }
    }
    for (int at = 0; at < flows->touched_count; at++) {
        Link *link = &flows->links[flows->touched[at]];
        if (link->open_count == link->member_count) link->load = 0; /* so that rounding does not add up */
        link->spare = flows->paths->bandwidths.at[flows->touched[at]] - link->load;
        link->rising_count = link->open_count;
        if (link->open_count) heap_set(&flows->shares, flows->touched[at], link->spare / link->open_count);
    }
}

static void hold_back(Flows *flows, Link *full, double level) {
    full->new_level = level;
    for (int member = full->first_open; member != NO_HOP; member = flows->hops[member].next_open) {
        Flow *flow = &flows->flows[flows->hops[member].flow];
        if (flow->new_rate >= 0) continue;
        flow->new_rate = level;
        EACH_HOP(hop, flow) {
            Link *link = link_at(flows, hop);
            link->spare -= level;
            link->rising_count--;
            link->fastest = level;
        }
    }
}

/* All open flows speed up together, and each stops when one of its links is full. A link's share can only
 * grow meanwhile, so its key is corrected when it comes first. */
static void fill(Flows *flows) {
    start_filling(flows);
    flows->credit -= flows->open_count;
    double level = 0;
    while (flows->shares.count) {
        const HeapEntry least = heap_pop(&flows->shares);
        Link *link = &flows->links[least.item];
        if (!link->rising_count) continue;
        const double share = link->spare / link->rising_count;
        if (share > least.key) {
            heap_set(&flows->shares, least.item, share);
            continue;
        }
        if (share > level) level = share;
        hold_back(flows, link, level);
    }
}

static bool is_fair(const Flows *flows, int number) {
    const Link *link = &flows->links[number];
    if (link->open_count == link->member_count) return true;
    if (isinf(link->level)) return isinf(link->new_level);
    const double margin = FAIRNESS_TOLERANCE * link->level;
    if (!isinf(link->new_level)) return fabs(link->new_level - link->level) <= margin;
    return link->fastest <= link->level + margin &&
           link->spare <= FAIRNESS_TOLERANCE * flows->paths->bandwidths.at[number];
}

/* False if it opened nothing. A change that keeps spreading, as along a chain, doubles the open flows in each
 * round, or else the rounds would add up to a square. */
static bool open_unfair_links(Flows *flows, int round, int most_members) {
    const int before = flows->open_count, touched = flows->touched_count;
    for (int at = 0; at < touched; at++) {
        const Link *link = &flows->links[flows->touched[at]];
        if (link->member_count <= most_members && !is_fair(flows, flows->touched[at])) open_link(flows, link);
    }
    if (flows->open_count == before) return false;
    for (int at = 0; round >= CAREFUL_ROUNDS && at < flows->touched_count && flows->open_count < 2 * before;
         at++) {
        const Link *link = &flows->links[flows->touched[at]];
        if (link->member_count <= most_members) open_link(flows, link);
    }
    return true;
}

/* The lifetime is that of the link's mean flow, or of a smaller one that is just starting. */
static void plan_review(Flows *flows, int number, double now) {
    Link *link = &flows->links[number];
    double bytes = link->bytes;
    for (int hop = link->first_open; hop != NO_HOP; hop = flows->hops[hop].next_open) {
        const Flow *flow = &flows->flows[flows->hops[hop].flow];
        if (flow->rate == 0) bytes = fmin(bytes, flow->bytes * link->member_count);
    }
    const double due = now + REVIEW_AFTER * bytes / flows->paths->bandwidths.at[number];
    if (!link->awaits_review || due < heap_key(&flows->reviews, number))
        heap_set(&flows->reviews, number, due);
    link->awaits_review = true;
}

static void close_link(Flows *flows, int number, double now) {
    Link *link = &flows->links[number];
    link->is_touched = false;
    if (link->open_count == link->member_count) {
        link->level = link->new_level;
        if (link->awaits_review) heap_set(&flows->reviews, number, INFINITY);
        link->awaits_review = false;
    } else if (!is_fair(flows, number)) {
        plan_review(flows, number, now);
    }
}

static void close_flow(Flows *flows, int number, double now) {
    Flow *flow = &flows->flows[number];
    flow->is_open = false;
    EACH_HOP(hop, flow) link_at(flows, hop)->load += flow->new_rate;
    if (flow->new_rate == flow->rate) return;
    flow->bytes_left -= flow->rate * (now - flow->since);
    flow->since = now;
    flow->rate = flow->new_rate;
    heap_set(flows->ends, number, flow->bytes_left > 0 ? now + flow->bytes_left / flow->rate : now);
}

double flows_next_review(const Flows *flows) {
    return flows->reviews.count ? flows->reviews.entries[0].key : INFINITY;
}

void flows_settle(Flows *flows, double now) {
    const bool is_review = flows_next_review(flows) <= now;
    while (flows_next_review(flows) <= now) {
        Link *due = &flows->links[heap_pop(&flows->reviews).item];
        due->awaits_review = false;
        open_link(flows, due);
    }
    const int most_members = is_review || flows->credit > 0 ? INT_MAX : CROWDED_ABOVE;
    int round = 0;
    do fill(flows);
    while (open_unfair_links(flows, ++round, most_members));
    for (int at = 0; at < flows->touched_count; at++) close_link(flows, flows->touched[at], now);
    for (int at = 0; at < flows->open_count; at++) close_flow(flows, flows->open[at], now);
    flows->open_count = flows->touched_count = 0;
}

double flows_rate(const Flows *flows, int flow) {
    return flows->flows[flow].rate;
}
