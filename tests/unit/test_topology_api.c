/* Topologies, predictions and timelines through the public API. */
#include "sandbox.h"

#include <math.h>
#include <plait/topology.h>
#include <string.h>

#include "base/quote.h"

static void succeed(const PlaitError *error) {
    if (error) print_error("%s", error->text);
    assert_null(error);
}

static void assert_error(const PlaitError *error, PlaitStatus status, const char *words) {
    assert_non_null(error);
    assert_int_equal(error->status, status);
    assert_contains(error->message, words);
    plait_error_free(error);
}

static void assert_near(double found, double wanted) {
    assert_true(fabs(found - wanted) <= 1e-8 * wanted);
}

static void free_topology(void *topology) {
    plait_topology_free(topology);
}

static PlaitTopology *opened(Sandbox *box, const char *spec, int ranks) {
    PlaitTopology *topology = NULL;
    succeed(plait_topology_open(spec, ranks, &topology));
    defer(box->ctx, free_topology, topology);
    return topology;
}

static PlaitRoute route_of(const PlaitTopology *topology, int from, int to) {
    PlaitRoute route = {0};
    assert_true(plait_topology_route(topology, from, to, &route));
    return route;
}

static void every_builtin_reads_back_as_a_cluster(Sandbox *box) {
    for (int number = 0; plait_builtin_topology_name(number); number++) {
        const char *name = plait_builtin_topology_name(number), *text = NULL;
        const int ranks = strcmp(name, "amd4") ? 24 : 12;
        PlaitTopology *one = opened(box, format(box->ctx, "%s:nodes=3,latency=700ns", name), ranks),
                      *other = NULL;
        succeed(plait_topology_json(one, &text));
        succeed(plait_topology_from_text(NULL, text, strlen(text), NULL, &other));
        assert_string_equal(plait_topology_summary(one), plait_topology_summary(other));
        for (int pair = 0; pair < ranks * ranks; pair++) {
            PlaitRoute first = {0}, second = {0};
            assert_int_equal(plait_topology_route(one, pair / ranks, pair % ranks, &first),
                             plait_topology_route(other, pair / ranks, pair % ranks, &second));
            assert_near(second.bandwidth, first.bandwidth);
            assert_near(second.latency, first.latency);
        }
        plait_topology_free(other);
    }
}

static void the_largest_cluster_has_routes(Sandbox *box) {
    const PlaitTopology *cluster = opened(box, "dgx-a100:nodes=auto", 16384);
    assert_int_equal(plait_topology_ranks(cluster), 16384);
    assert_near(route_of(cluster, 16383, 16376).bandwidth, 300e9);
    assert_near(route_of(cluster, 16383, 16376).lanes, 12);
    assert_near(route_of(cluster, 16383, 16375).bandwidth, 25e9);
    assert_false(plait_topology_route(cluster, 5, 5, NULL));
    assert_false(plait_topology_route(cluster, -1, 5, NULL));
    assert_false(plait_topology_route(cluster, 5, 16384, NULL));
}

static void a_matrix_goes_by_sender(Sandbox *box) {
    (void)box;
    double lanes[] = {9, 2, 4, 0, 0, 1, 0, 0, 0};
    PlaitSharedLink shared = {"bridge", (int[]){0}, (int[]){2, 1}, 1, 2, 3};
    PlaitTopology *topology = NULL;
    succeed(plait_topology_from_matrix("mine", 3, lanes, &shared, 1, "bandwidth=1GB/s", &topology));
    assert_near(route_of(topology, 0, 1).bandwidth, 2e9);
    assert_near(route_of(topology, 0, 2).bandwidth, 3e9);
    assert_near(route_of(topology, 0, 2).lanes, 4);
    assert_false(plait_topology_route(topology, 1, 0, NULL));
    plait_topology_free(topology);

    shared.senders = (int[]){3};
    assert_error(plait_topology_from_matrix("mine", 3, lanes, &shared, 1, NULL, &topology), PLAIT_BAD_INPUT,
                 "rank 3");
    lanes[1] = NAN;
    assert_error(plait_topology_from_matrix("mine", 3, lanes, NULL, 0, NULL, &topology), PLAIT_BAD_INPUT,
                 "from rank 0 to rank 1");
    assert_error(plait_topology_from_matrix("mine", 1000000000, lanes, NULL, 0, NULL, &topology),
                 PLAIT_BAD_INPUT, "16384");
    assert_null(topology);
}

static void free_schedule(void *schedule) {
    plait_schedule_free(schedule);
}

/* From rank 0 of two; without `sends` it is wrong. */
static const PlaitSchedule *broadcast(Sandbox *box, const char *protocol, bool sends) {
    PlaitChunks *chunks = NULL;
    PlaitOptions *options = NULL;
    PlaitSchedule *schedule = NULL;
    PlaitRef ref;
    succeed(plait_options_new(&options));
    plait_set_protocol(options, protocol);
    succeed(plait_chunks_new("once", PLAIT_BROADCAST, 2, 1, true, NULL, &chunks));
    succeed(plait_chunk(chunks, 0, PLAIT_BUFFER_INPUT, 0, 1, &ref));
    if (sends) succeed(plait_copy(chunks, ref, 1, PLAIT_BUFFER_OUTPUT, 0, NULL, NULL));
    succeed(plait_lower(chunks, options, &schedule));
    plait_chunks_free(chunks);
    plait_options_free(options);
    defer(box->ctx, free_schedule, schedule);
    return schedule;
}

static void predictions_come_in_order_of_size(Sandbox *box) {
    const PlaitSchedule *schedules[] = {broadcast(box, "LL", true), broadcast(box, "Simple", true)};
    PlaitSimulation *simulation = NULL;
    succeed(plait_simulate(schedules, NULL, 2, opened(box, "line:latency=1us,bandwidth=1GB/s", 2),
                           (int64_t[]){4000, 1000, 4000}, 3, NULL, &simulation));
    const PlaitPrediction *larger = plait_prediction(simulation, 1);
    assert_int_equal(larger->bytes, 4000);
    assert_near(larger->seconds[0], 9e-6);
    assert_near(larger->seconds[1], 5e-6);
    assert_near(larger->lower_bound, 5e-6);
    assert_int_equal(larger->ranking[0], 1);
    assert_null(plait_prediction(simulation, 2));
    assert_null(plait_crossover(simulation, 0));
    assert_contains(plait_simulation_table(simulation), "fastest from 1000 B: once#2");
    plait_simulation_free(simulation);
}

static void a_timeline_needs_a_sound_schedule_and_a_size(Sandbox *box) {
    const PlaitTopology *line = opened(box, "line:latency=1us,bandwidth=1GB/s", 2);
    const PlaitSchedule *sound = broadcast(box, "Simple", true);
    PlaitTimeline *timeline = NULL;
    const char *text = NULL;
    assert_error(plait_timeline(broadcast(box, "LL", false), line, 1, NULL, &timeline), PLAIT_BAD_INPUT,
                 "not sound");
    assert_error(plait_timeline(sound, line, 0, NULL, &timeline), PLAIT_BAD_USAGE, "from 1 B");
    assert_error(plait_timeline(sound, opened(box, "line", 1), 1, NULL, &timeline), PLAIT_BAD_INPUT,
                 "has only 1");
    succeed(plait_timeline(sound, line, 2000, NULL, &timeline));
    assert_near(plait_timeline_seconds(timeline), 3e-6);
    succeed(plait_timeline_save(timeline, PLAIT_TIMELINE_HTML, sandbox_path(box, "page.html")));
    succeed(plait_timeline_text(timeline, PLAIT_TIMELINE_HTML, &text));
    assert_string_equal(text, sandbox_read(box, "page.html"));
    assert_error(plait_timeline_text(timeline, (PlaitTimelineFormat)7, &text), PLAIT_BAD_USAGE, "no format");
    plait_timeline_free(timeline);
}

static void names_are_made_harmless(Sandbox *box) {
    assert_string_equal(printable(box->ctx, "\x1b[2J \xC2\x9B caf\xC3\xA9 \xED\xA0\x80 \xE2\x82"),
                        "?[2J ?? caf\xC3\xA9 ??? ??");
    assert_string_equal(json_quoted(box->ctx, "</script>\"\\\n"), "\"\\u003c/script>\\\"\\\\?\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOX_TEST(every_builtin_reads_back_as_a_cluster),
        SANDBOX_TEST(the_largest_cluster_has_routes),
        SANDBOX_TEST(a_matrix_goes_by_sender),
        SANDBOX_TEST(predictions_come_in_order_of_size),
        SANDBOX_TEST(a_timeline_needs_a_sound_schedule_and_a_size),
        SANDBOX_TEST(names_are_made_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
