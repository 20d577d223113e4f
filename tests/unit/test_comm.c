/* The communicator on real data, with ranks as threads: arbitrary schedules, and every type and reduction. */
#include <math.h>
#include <plait/comm.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "collective/lower.h"
#include "driver/schedule.h"
#include "ir_support.h"
#include "random_chunks.h"

#define REJECT(...) (print_error(__VA_ARGS__), _fail(__FILE__, __LINE__))

enum { MOST_RANKS = 6, DEFAULT_PROGRAMS = 400 };

typedef struct {
    PlaitComm *comm;
    PlaitCall call;
    const PlaitError *error;
} Rank;

static void must(const PlaitError *error) {
    assert_string_equal(error ? error->message : "", "");
}

static void *make_call(void *argument) {
    Rank *rank = argument;
    rank->error = plait_comm_run(rank->comm, &rank->call);
    return NULL;
}

static void call_together(Rank *ranks, int count) {
    pthread_t threads[MOST_RANKS];
    for (int rank = 0; rank < count; rank++)
        assert_int_equal(pthread_create(&threads[rank], NULL, make_call, &ranks[rank]), 0);
    for (int rank = 0; rank < count; rank++) pthread_join(threads[rank], NULL);
    for (int rank = 0; rank < count; rank++) must(ranks[rank].error);
}

/* ---- Arbitrary schedules ---- */

/* Element e of a content is its weight times 2e + 1. */
static uint64_t *weigh_contents(Context *ctx, const Contents *contents) {
    const Content first_sum = contents_first_sum(contents);
    uint64_t *weights = NEW_ARRAY(ctx, uint64_t, first_sum + contents->sums.count);
    for (Content input = 1; input < first_sum; input++) weights[input] = hash_mix(1, (uint64_t)input) | 1;
    for (int sum = 0; sum < contents->sums.count; sum++)
        weights[first_sum + sum] =
            weights[contents->sums.at[sum].left] + weights[contents->sums.at[sum].right];
    return weights;
}

static uint64_t *new_buffer(Context *ctx, PlaitComm *comm, size_t elements, bool own) {
    void *memory = own ? NULL : NEW_ARRAY(ctx, uint64_t, elements);
    if (own) must(plait_comm_allocate(comm, elements * sizeof(uint64_t), &memory));
    return memory;
}

static void prepare_rank(Context *ctx, Rank *rank, const Schedule *schedule, const uint64_t *weights,
                         bool own) {
    const Collective *collective = &schedule->collective;
    const size_t count = rank->call.count, elements = (size_t)collective->input_chunks * count;
    must(plait_comm_add_algorithm(rank->comm, &(PlaitSchedule){.schedule = schedule}, &rank->call.algorithm));
    uint64_t *input = new_buffer(ctx, rank->comm, elements, own);
    const Content first =
        content_of_origin(collective->custom.contents, (Origin){plait_comm_info(rank->comm)->rank, 0});
    for (size_t at = 0; at < elements; at++)
        input[at] = weights[(size_t)first + at / count] * (2 * (at % count) + 1);
    rank->call.input = input;
    rank->call.output = collective->in_place ? input : new_buffer(ctx, rank->comm, elements, own);
}

static void check_rank(const Rank *rank, const Collective *collective, const uint64_t *weights, int seed) {
    const int number = plait_comm_info(rank->comm)->rank;
    const Content *wanted =
        &collective->custom.wanted[collective_cell(collective, number, (Address){AREA_OUTPUT, 0})];
    const Content first = content_of_origin(collective->custom.contents, (Origin){number, 0});
    const uint64_t *input = rank->call.input, *output = rank->call.output;
    for (size_t at = 0, count = rank->call.count; at < (size_t)collective->output_chunks * count; at++) {
        const uint64_t factor = 2 * (at % count) + 1;
        if (output[at] != weights[wanted[at / count]] * factor ||
            (input != output && input[at] != weights[(size_t)first + at / count] * factor))
            REJECT("seed %d: rank %d, element %zu", seed, number, at);
    }
}

static void run_random_program(Context *ctx, int seed) {
    const ChunkProgram *program = random_chunk_program(ctx, (uint64_t)seed);
    const Schedule *schedule = lower_chunks(ctx, program, program->settings).schedule;
    const Collective *collective = &schedule->collective;
    const uint64_t *weights = weigh_contents(ctx, collective->custom.contents);
    const size_t counts[] = {1, 9, 40000 / (size_t)collective->input_chunks};
    PlaitComm *comms[MOST_RANKS];
    Rank ranks[MOST_RANKS];
    must(plait_comm_init_all(collective->ranks, 60, comms));
    for (int own = 0; own < 2; own++) {
        for (int rank = 0; rank < collective->ranks; rank++) {
            ranks[rank] = (Rank){
                comms[rank], {PLAIT_CUSTOM, .count = counts[(seed + own) % 3], .type = PLAIT_U64}, NULL};
            prepare_rank(ctx, &ranks[rank], schedule, weights, own);
        }
        call_together(ranks, collective->ranks);
        for (int rank = 0; rank < collective->ranks; rank++)
            check_rank(&ranks[rank], collective, weights, seed);
    }
    for (int rank = 0; rank < collective->ranks; rank++) plait_comm_free(comms[rank]);
}

IR_TEST(any_schedule_gives_what_its_program_traced) {
    const char *wanted = getenv("PLAIT_CHUNK_PROGRAMS");
    for (int seed = 0; seed < (wanted ? strtol(wanted, NULL, 10) : DEFAULT_PROGRAMS); seed++) {
        Context *temporary = context_child(ctx);
        run_random_program(temporary, seed);
        context_free(temporary);
    }
}

/* ---- Types and reductions ---- */

static double reduce_reals(double a, double b, PlaitReduction reduction) {
    if (reduction == PLAIT_PRODUCT) return a * b;
    if (reduction == PLAIT_SUM || reduction == PLAIT_AVERAGE || isnan(a) || isnan(b)) return a + b;
    return reduction == PLAIT_MIN ? fmin(a, b) : fmax(a, b);
}

static int64_t reduce_integers(int64_t a, int64_t b, PlaitReduction reduction, DType type) {
    const bool is_less = dtype_is_signed(type) ? a < b : (uint64_t)a < (uint64_t)b;
    if (reduction == PLAIT_MIN || reduction == PLAIT_MAX) return is_less == (reduction == PLAIT_MIN) ? a : b;
    return (int64_t)(reduction == PLAIT_PRODUCT ? (uint64_t)a * (uint64_t)b : (uint64_t)a + (uint64_t)b);
}

static Scalar reduce_two(Scalar a, Scalar b, PlaitReduction reduction, DType type) {
    if (dtype_is_float(type)) {
        const Scalar total =
            scalar_convert((Scalar){.real = reduce_reals(a.real, b.real, reduction)}, TYPE_F64, type);
        return reduction == PLAIT_AVERAGE ? scalar_convert((Scalar){.real = total.real / 2}, TYPE_F64, type)
                                          : total;
    }
    const Scalar total = scalar_convert(
        (Scalar){.integer = reduce_integers(a.integer, b.integer, reduction, type)}, TYPE_I64, type);
    if (reduction != PLAIT_AVERAGE) return total;
    return (Scalar){.integer =
                        dtype_is_signed(type) ? total.integer / 2 : (int64_t)((uint64_t)total.integer / 2)};
}

/* Any bits at all, so the 16-bit floats meet their subnormals, infinities and NaNs. */
static void check_reduction(Context *ctx, PlaitComm **comms, PlaitType api_type, PlaitReduction reduction) {
    enum { COUNT = 60013 };
    DType type = TYPE_BOOL;
    assert_true(dtype_named(plait_type_name(api_type), &type));
    uint64_t seed = api_type;
    Rank ranks[2];
    for (int rank = 0; rank < 2; rank++) {
        uint8_t *input = NEW_ARRAY(ctx, uint8_t, 8 * COUNT);
        for (int at = 0; at < COUNT * dtype_bytes(type); at++)
            input[at] = (uint8_t)ir_random(&seed, type == TYPE_BOOL ? 2 : 256);
        ranks[rank] = (Rank){comms[rank],
                             {PLAIT_ALLREDUCE, input, NEW_ARRAY(ctx, uint64_t, COUNT), COUNT, api_type,
                              .reduction = reduction},
                             NULL};
    }
    call_together(ranks, 2);
    assert_memory_equal(ranks[0].call.output, ranks[1].call.output,
                        (size_t)COUNT * (size_t)dtype_bytes(type));
    for (int at = 0; at < COUNT; at++) {
        const Scalar wanted = reduce_two(scalar_load(ranks[0].call.input, at, type),
                                         scalar_load(ranks[1].call.input, at, type), reduction, type);
        const Scalar got = scalar_load(ranks[0].call.output, at, type);
        const bool is_same = dtype_is_float(type)
                                 ? got.real == wanted.real || (isnan(got.real) && isnan(wanted.real))
                                 : got.integer == wanted.integer;
        if (!is_same)
            REJECT("%s of %s, element %d", plait_reduction_name(reduction), plait_type_name(api_type), at);
    }
}

IR_TEST(every_type_and_reduction_agrees_with_scalar_arithmetic) {
    PlaitComm *comms[2];
    must(plait_comm_init_all(2, 60, comms));
    for (PlaitType type = PLAIT_BOOL; type <= PLAIT_F64; type++)
        for (PlaitReduction reduction = PLAIT_SUM;
             reduction <= (type == PLAIT_BOOL ? PLAIT_MAX : PLAIT_AVERAGE); reduction++) {
            Context *temporary = context_child(ctx);
            check_reduction(temporary, comms, type, reduction);
            context_free(temporary);
        }
    plait_comm_free(comms[0]);
    plait_comm_free(comms[1]);
}

/* ---- Refusals ---- */

static void expect_error(const PlaitError *error, const char *words) {
    if (!error || !strstr(error->message, words))
        REJECT("expected '%s', got '%s'", words, error ? error->message : "");
    plait_error_free(error);
}

IR_TEST(wrong_requests_are_refused_without_harm) {
    PlaitComm *comm = NULL, *other = NULL;
    PlaitAlgorithm *algorithm = NULL;
    void *memory = NULL;
    expect_error(plait_comm_init_all(0, 0, &comm), "number of ranks must be from 1");
    expect_error(plait_comm_init(&(PlaitCommId){"job"}, 2, 2, 0, &comm), "there is no rank 2");
    expect_error(plait_comm_init(&(PlaitCommId){""}, 2, 0, 0, &comm), "the id is empty");
    must(plait_comm_init_all(1, 0, &comm));
    must(plait_comm_init_all(1, 0, &other));
    expect_error(plait_comm_find_algorithm(comm, "spiral", &algorithm),
                 "no algorithm 'spiral'; it has ring_allreduce");
    must(plait_comm_find_algorithm(comm, "ring_allreduce", &algorithm));
    expect_error(plait_comm_set_algorithm(comm, PLAIT_GATHER, algorithm), "for allreduce, not gather");
    expect_error(plait_comm_set_algorithm(other, PLAIT_ALLREDUCE, algorithm), "another communicator");
    expect_error(plait_comm_allocate(comm, SIZE_MAX, &memory), "this machine has");
    expect_error(plait_comm_release(comm, ctx), "has not allocated");
    expect_error(plait_comm_wait(comm, 1), "no call has");
    const PlaitSchedule racy = {.verdict = {.kind = VERDICT_RACE, .summary = "two steps"}};
    expect_error(plait_comm_add_algorithm(comm, &racy, &algorithm), "only a sound schedule can run: race");
    must(plait_comm_barrier(comm));
    plait_comm_free(comm);
    plait_comm_free(other);
}

/* ---- Waiting ---- */

typedef struct {
    PlaitComm *comm;
    pthread_t thread;
    int looks; /* from that thread */
} Watcher;

static void abort_at_third_look(void *self) {
    Watcher *watcher = self;
    if (!pthread_equal(watcher->thread, pthread_self()))
        plait_comm_abort(watcher->comm, "the watch ran on another thread");
    else if (++watcher->looks == 3)
        plait_comm_abort(watcher->comm, "enough");
}

static void a_watch_can_end_a_wait(void **state) {
    (void)state;
    static float data[1 << 13];
    const PlaitCall call = {PLAIT_ALLREDUCE, data, data, COUNT_OF(data), .type = PLAIT_F32};
    for (int is_queued = 0; is_queued < 2; is_queued++) {
        PlaitComm *comms[2];
        uint64_t ticket = 0;
        setenv("PLAIT_COMM_THREAD", is_queued ? "1" : "0", true);
        must(plait_comm_init_all(2, 60, comms));
        unsetenv("PLAIT_COMM_THREAD");
        Watcher watcher = {comms[0], pthread_self(), 0};
        plait_comm_set_watch(comms[0], abort_at_third_look, &watcher);
        must(plait_comm_start(comms[0], &call, &ticket));
        expect_error(plait_comm_wait(comms[0], ticket), "rank 0 aborted: enough");
        expect_error(plait_comm_barrier(comms[1]), "rank 0 aborted: enough");
        plait_comm_free(comms[0]);
        plait_comm_free(comms[1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_schedule_gives_what_its_program_traced),
        cmocka_unit_test(every_type_and_reduction_agrees_with_scalar_arithmetic),
        cmocka_unit_test(wrong_requests_are_refused_without_harm),
        cmocka_unit_test(a_watch_can_end_a_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
