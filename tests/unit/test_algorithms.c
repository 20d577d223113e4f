/* Every algorithm of lib/collectives.plait is right as written and as lowered, at the cost that is claimed.
 */
#include <string.h>

#include "base/file.h"
#include "collective/lower.h"
#include "collective/prove.h"
#include "front/language/language.h"
#include "ir_support.h"

static const Program *library(Context *ctx) {
    return language_parse(ctx, source_read(ctx, PLAIT_SOURCE_DIR "/lib/collectives.plait"));
}

typedef struct {
    const char *name;
    int ranks, root;
    bool in_place;
    Define define; /* a further one, if it has a name */
} Case;

static ChunkProgram *trace(Context *ctx, const Program *program, Case c) {
    Defines defines = {0};
    PUSH(ctx, defines, (Define){"inplace", c.in_place ? "true" : "false"});
    if (c.define.name) PUSH(ctx, defines, c.define);
    return language_collective(ctx, program, c.name, defines, c.ranks, c.root, NULL);
}

static void expect(Context *ctx, Case c, bool holds, const char *problem) {
    if (!holds)
        fail(ctx, STATUS_BUG, NOWHERE, "%s on %d ranks, root %d, %s: %s", c.name, c.ranks, c.root,
             c.in_place ? "in place" : "out of place", problem);
}

/* In place, too, the input is the caller's wherever no result goes. */
static bool writes_only_results(const ChunkProgram *chunks) {
    const Collective *collective = &chunks->collective;
    EACH (transfer, chunks->transfers) {
        const ChunkPlace to = transfer->to;
        if (to.buffer >= AREA_SCRATCH) continue;
        const Address start = collective_resolve(collective, to.rank, (Address){AREA_OUTPUT, 0});
        if (!collective_wants(collective, to.rank, 0).rank_count || to.buffer != (int)start.area ||
            to.index < start.index || to.index + transfer->count > start.index + collective->output_chunks)
            return false;
    }
    return true;
}

static void check(Context *parent, const Program *program, Case c) {
    Context *ctx = context_child(parent);
    const ChunkProgram *chunks = trace(ctx, program, c);
    expect(ctx, c, chunks->collective.in_place == c.in_place, "the placement is ignored");
    expect(ctx, c, writes_only_results(chunks), "it writes to the caller's data");
    const Verdict written = judge_chunks(ctx, chunks);
    expect(ctx, c, written.kind == VERDICT_OK, written.summary);
    const Verdict lowered =
        prove(ctx, lower_chunks(ctx, chunks, chunks->settings).schedule, (ProofTerms){.slots = 2});
    expect(ctx, c, lowered.kind == VERDICT_OK, lowered.summary);
    expect(ctx, c, !lowered.deadlocks_above, "it deadlocks at some size");
    expect(ctx, c, lowered.same_order, "ranks add in different orders");
    context_free(ctx);
}

IR_TEST(every_algorithm_is_right_for_any_ranks_root_and_placement) {
    static const int counts[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 16, 17, 24, 31, 32, 33};
    const Program *program = library(ctx);
    bool has_kind[COLLECTIVE_CUSTOM] = {0};
    for (int number = 0; language_collective_at(program, number); number++) {
        const char *name = language_collective_at(program, number);
        const CollectiveKind kind = language_collective_kind(ctx, program, name);
        const bool uses_root = collective_is_rooted(kind) || strstr(name, "binomial");
        has_kind[kind] = true;
        for (const int *ranks = counts; ranks < counts + COUNT_OF(counts); ranks++)
            for (int root = 0; root < (uses_root ? *ranks : 1); root += 1 + *ranks / 10)
                for (int in_place = 0; in_place < 2; in_place++)
                    check(ctx, program, (Case){name, *ranks, root, .in_place = in_place});
    }
    for (int kind = 0; kind < COLLECTIVE_CUSTOM; kind++) assert_true(has_kind[kind]);
}

IR_TEST(parameters_keep_the_algorithms_right) {
    static const char *const values[][3] = {{"per_node", "1"},       {"per_node", "2"}, {"per_node", "3"},
                                            {"per_node", "6"},       {"pieces", "1"},   {"pieces", "3"},
                                            {"order", "3,0,5,1,4,2"}};
    const Program *program = library(ctx);
    for (int at = 0; at < COUNT_OF(values); at++) {
        int takers = 0;
        for (int number = 0; language_collective_at(program, number); number++) {
            Case c = {language_collective_at(program, number), 6, 4,
                      .define = {values[at][0], values[at][1]}};
            if (!language_collective_takes(ctx, program, c.name, c.define.name)) continue;
            check(ctx, program, c);
            c.in_place = true;
            check(ctx, program, c);
            takers++;
        }
        assert_true(takers >= 2);
    }
}

IR_TEST(a_ring_follows_its_order) {
    const int next[] = {2, 3, 1, 0};
    const ChunkProgram *chunks =
        trace(ctx, library(ctx), (Case){"ring_allreduce", 4, 0, true, {"order", "0,2,1,3"}});
    assert_int_equal(chunks->transfers.count, 2 * 4 * 3);
    EACH (transfer, chunks->transfers) assert_int_equal(transfer->to.rank, next[transfer->from.rank]);
}

IR_TEST(parameters_that_do_not_fit_the_ranks_are_refused) {
    static const char *const cases[][4] = {{"hierarchical_allreduce", "per_node", "4", "whole nodes of 4"},
                                           {"two_step_alltoall", "per_node", "0", "whole nodes of 0"},
                                           {"ring_allgather", "order", "0,1,2", "each rank once"},
                                           {"ring_reduce", "order", "0,1,2,3,4,4", "each rank once"},
                                           {"ring_allreduce", "order", "0,1,2,3,4,6", "each rank once"}};
    const Program *program = library(ctx);
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const Defines defines = {&(Define){cases[at][1], cases[at][2]}, 1, 1};
        const char *refusal = language_collective_refusal(ctx, program, cases[at][0], defines, 6, 0);
        assert_true(refusal && strstr(refusal, cases[at][3]));
    }
}

/* ---- Costs ---- */

typedef struct {
    int hops;       /* the longest chain of messages in which each carries what the last brought */
    double traffic; /* the most that one rank sends or receives, in whole buffers */
} Cost;

static int *hops_at(Context *ctx, NumberMap *hops, ChunkPlace place, int offset) {
    return number_map_at(ctx, hops, key_of_two(place.rank << 16 | place.buffer, place.index + offset), 0);
}

static int larger(int one, int other) {
    return one > other ? one : other;
}

static Cost cost_of(Context *ctx, const ChunkProgram *chunks) {
    NumberMap hops = {0};
    int *sent = NEW_ARRAY(ctx, int, chunks->collective.ranks),
        *got = NEW_ARRAY(ctx, int, chunks->collective.ranks);
    int longest = 0, busiest = 0;
    EACH (transfer, chunks->transfers) {
        const bool is_remote = transfer->from.rank != transfer->to.rank;
        int before = 0;
        for (int at = 0; at < transfer->count; at++)
            before = larger(before, *hops_at(ctx, &hops, transfer->from, at));
        for (int at = 0; at < transfer->count; at++) {
            int *after = hops_at(ctx, &hops, transfer->to, at);
            *after = larger(before + is_remote, transfer->reduces ? *after : 0);
        }
        if (!is_remote) continue;
        longest = larger(longest, before + 1);
        busiest = larger(busiest, larger(sent[transfer->from.rank] += transfer->count,
                                         got[transfer->to.rank] += transfer->count));
    }
    return (Cost){longest, (double)busiest / collective_loop_chunks(&chunks->collective)};
}

IR_TEST(the_costs_are_those_in_the_manual) {
    enum { P = 32, LOG = 5, NODE = 8, NODES = P / NODE };
    const double share = (P - 1.0) / P;
    const struct {
        const char *name;
        Cost cost;
    } claims[] = {
        {"ring_allreduce", {2 * (P - 1), 2 * share}},
        {"ring_reducescatter", {P - 1, share}},
        {"ring_allgather", {P - 1, share}},
        {"ring_broadcast", {P - 1, 1}},
        {"ring_reduce", {P - 1, 1}},
        {"allpairs_one_phase_allreduce", {1, P - 1}},
        {"allpairs_two_phase_allreduce", {2, 2 * share}},
        {"allpairs_reducescatter", {1, share}},
        {"allpairs_allgather", {1, share}},
        {"halving_doubling_allreduce", {2 * LOG, 2 * share}},
        {"halving_reducescatter", {LOG, share}},
        {"doubling_allgather", {LOG, share}},
        {"doubling_allreduce", {LOG, LOG}},
        {"binomial_broadcast", {LOG, LOG}},
        {"binomial_reduce", {LOG, LOG}},
        {"binomial_allreduce", {2 * LOG, LOG}},
        {"binomial_gather", {LOG, share}},
        {"binomial_scatter", {LOG, share}},
        {"double_binary_tree_allreduce", {2 * LOG, 2}},
        {"bruck_allgather", {LOG, share}},
        {"bruck_alltoall", {LOG, LOG / 2.0}},
        {"direct_alltoall", {1, share}},
        {"two_step_alltoall", {2, (NODE - 1.0) / NODE + (NODES - 1.0) / NODES}},
        {"hierarchical_allreduce", {2 * (NODE - 1) + 2 * (NODES - 1), 2 * share}},
    };
    const Program *program = library(ctx);
    const char *manual = source_read(ctx, PLAIT_SOURCE_DIR "/docs/algorithms.md")->text;
    for (int at = 0; at < COUNT_OF(claims); at++) {
        const Case c = {claims[at].name, P, .root = 0};
        const Cost cost = cost_of(ctx, trace(ctx, program, c));
        expect(ctx, c, cost.hops == claims[at].cost.hops && cost.traffic == claims[at].cost.traffic,
               format(ctx, "%d hops and a traffic of %g", cost.hops, cost.traffic));
        expect(ctx, c, strstr(manual, format(ctx, "| `%s` |", c.name)), "the manual lacks it");
    }
    assert_null(language_collective_at(program, COUNT_OF(claims)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_is_right_for_any_ranks_root_and_placement),
        cmocka_unit_test(parameters_keep_the_algorithms_right),
        cmocka_unit_test(a_ring_follows_its_order),
        cmocka_unit_test(parameters_that_do_not_fit_the_ranks_are_refused),
        cmocka_unit_test(the_costs_are_those_in_the_manual),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
