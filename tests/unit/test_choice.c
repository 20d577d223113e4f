/* The simulator's choice of algorithm, for layouts that no test could start. */
#include "sandbox.h"

#include "runtime/choice.h"

enum { TINY = 3, HUGE_CLASS = 28 };

static Chooser *chooser_for(Context *ctx, int ranks, int hosts, bool interleaved) {
    int *host_of = NEW_ARRAY(ctx, int, ranks);
    for (int rank = 0; rank < ranks; rank++)
        host_of[rank] = interleaved ? rank % hosts : rank * hosts / ranks;
    return chooser_new(ctx, (JobLayout){ranks, hosts, host_of, false});
}

/* What leaves the busiest host, or the busiest rank if there is one host, in buffers. */
static double traffic(Context *ctx, Chooser *chooser, CollectiveKind kind, int size_class) {
    const JobLayout layout = chooser_layout(chooser);
    const Schedule *schedule = chooser_build(ctx, chooser, chooser_pick(chooser, kind, size_class), 0);
    int *sent = NEW_ARRAY(ctx, int, layout.ranks), most = 0;
    for (const Threadblock *block = schedule->blocks; block < schedule->blocks + schedule->block_count;
         block++) {
        const int sender = layout.hosts > 1 ? layout.host_of[block->rank] : block->rank;
        if (block->send_peer < 0 || (layout.hosts > 1 && layout.host_of[block->send_peer] == sender))
            continue;
        for (int at = block->first_step; at < block->first_step + block->step_count; at++)
            if (step_traits[schedule->steps[at].kind].sends) sent[sender] += schedule->steps[at].count;
        if (sent[sender] > most) most = sent[sender];
    }
    return (double)most / collective_loop_chunks(&schedule->collective);
}

static void small_calls_trade_traffic_for_hops(Sandbox *box) {
    Chooser *chooser = chooser_for(box->ctx, 8, 1, false);
    assert_true(traffic(box->ctx, chooser, COLLECTIVE_ALLREDUCE, TINY) >= 3);
    assert_true(traffic(box->ctx, chooser, COLLECTIVE_ALLREDUCE, HUGE_CLASS) < 2);
    assert_true(traffic(box->ctx, chooser, COLLECTIVE_BROADCAST, HUGE_CLASS) == 1);
}

static void large_calls_spare_the_network(Sandbox *box) {
    for (int interleaved = 0; interleaved < 2; interleaved++)
        assert_true(traffic(box->ctx, chooser_for(box->ctx, 16, 2, interleaved), COLLECTIVE_ALLREDUCE,
                            HUGE_CLASS) < 2);
}

/* Ranks meet the sizes in any order. */
static void the_choice_depends_on_the_layout_alone(Sandbox *box) {
    Chooser *up = chooser_for(box->ctx, 7, 3, true), *down = chooser_for(box->ctx, 7, 3, true);
    for (CollectiveKind kind = 0; kind < COLLECTIVE_CUSTOM; kind++) {
        int picks[SIZE_CLASSES];
        for (int size = 0; size < SIZE_CLASSES; size += 7) picks[size] = chooser_pick(up, kind, size);
        for (int size = SIZE_CLASSES - 1; size >= 0; size -= 7) {
            assert_int_equal(chooser_pick(down, kind, size), picks[size]);
            assert_int_equal(chooser_kind(down, picks[size]), kind);
        }
    }
}

static void a_large_job_takes_no_quadratic_algorithm(Sandbox *box) {
    enum { RANKS = 300 };
    Chooser *chooser = chooser_for(box->ctx, RANKS, 1, false);
    const int algorithm = chooser_pick(chooser, COLLECTIVE_ALLREDUCE, HUGE_CLASS);
    assert_true(chooser_build(box->ctx, chooser, algorithm, 0)->step_count < RANKS * RANKS / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOX_TEST(small_calls_trade_traffic_for_hops),
        SANDBOX_TEST(large_calls_spare_the_network),
        SANDBOX_TEST(the_choice_depends_on_the_layout_alone),
        SANDBOX_TEST(a_large_job_takes_no_quadratic_algorithm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
