/* Times an all-reduce with a residual and an RMSNorm on two processes of one thread each, and prints
 * Markdown: as one compiled function, and as the communicator's all-reduce followed by the compiled norm. The
 * second gets the best of every library algorithm, in place or not. Start it with `make bench
 * BENCH_FLAGS=combine`. */
#define _GNU_SOURCE
#include <math.h>
#include <plait/comm.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char program[] =
    "fn rmsnorm(x: f32[B, C], weight: f32[C], eps = 1e-5) -> (y: f32[B, C]) {\n"
    "    r[b] = rsqrt(mean[c](x[b, c] * x[b, c]) + eps)\n"
    "    y[b, c] = weight[c] * x[b, c] * r[b]\n"
    "}\n"
    "collective ring: allreduce(chunks = ranks, inplace = true) {\n"
    "    for i in 0..ranks {\n"
    "        c = chunk((i + 1) % ranks, input, i)\n"
    "        for step in 2..ranks + 1 { c = chunk((i + step) % ranks, input, i).reduce(c) }\n"
    "        for step in 1..ranks { c = c.copy((i + step) % ranks, input, i) }\n"
    "    }\n"
    "}\n"
    "fn combine(partial: f32[B, C], skip: replicated f32[B, C], weight: replicated f32[C])\n"
    "    -> (y: replicated f32[B, C]) {\n"
    "    total = all_reduce(partial, ring)\n"
    "    y = rmsnorm(total + skip, weight)\n"
    "}\n"
    "fn norm(total: f32[B, C], skip: f32[B, C], weight: f32[C]) -> (y: f32[B, C]) {\n"
    "    y = rmsnorm(total + skip, weight)\n"
    "}\n";

enum { RANKS = 2, ROWS = 512, COLUMNS = 4096, ELEMENTS = ROWS * COLUMNS, CALLS = 3, MAX_WAYS = 64 };
enum { HUGE_PAGE = 2 << 20, TIMEOUT_SECONDS = 60 };
enum { COMPILED_WAYS = 2, FINALISTS = 3, TRIAL_ROUNDS = 4 };
static const double BAR = 1.3;

typedef struct {
    PlaitComm *comm;
    int rank;
    float *partial, *total, *skip, *weight, *y;
} Rank;

/* One way to get y. With `apart`, the module is the norm alone. */
typedef struct {
    PlaitModule *module;
    bool apart, in_place;
    const char *algorithm;
    double best;
} Way;

static void check(const PlaitError *error) {
    if (!error) return;
    fputs(error->text, stderr);
    exit(2);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static PlaitModule *compile(const char *entry, int ranks, bool pipelined) {
    PlaitSource *source = NULL;
    PlaitOptions *options = NULL;
    PlaitModule *module = NULL;
    check(plait_source_from_text("combine.plait", program, strlen(program), &source));
    check(plait_options_new(&options));
    plait_set_entry(options, entry);
    plait_define(options, "C", "4096");
    if (ranks) plait_set_ranks(options, ranks);
    plait_set_pipeline(options, pipelined);
    check(plait_compile(source, options, &module));
    plait_options_free(options);
    plait_source_free(source);
    return module;
}

static float made_up(int at, int salt) {
    return (float)((uint32_t)(at + 7919 * salt) * 2654435761U >> 20) / 2048 - 1;
}

static float *buffer(const Rank *rank, bool of_comm) {
    void *memory = NULL;
    if (of_comm) {
        check(plait_comm_allocate(rank->comm, ELEMENTS * sizeof(float), &memory));
    } else {
        if (posix_memalign(&memory, HUGE_PAGE, ELEMENTS * sizeof(float))) exit(2);
        madvise(memory, ELEMENTS * sizeof(float), MADV_HUGEPAGE);
    }
    return memory;
}

static void fill_inputs(const Rank *rank) {
    for (int at = 0; at < ELEMENTS; at++) {
        rank->partial[at] = made_up(at, rank->rank);
        rank->skip[at] = made_up(at, RANKS);
        rank->y[at] = NAN;
    }
    for (int at = 0; at < COLUMNS; at++) rank->weight[at] = made_up(at, RANKS + 1);
}

static void run(const Rank *rank, const Way *way) {
    static const int64_t shape[] = {ROWS, COLUMNS};
    float *first = way->apart && !way->in_place ? rank->total : rank->partial;
    const PlaitTensor arguments[] = {{first, shape, 2, PLAIT_F32},
                                     {rank->skip, shape, 2, PLAIT_F32},
                                     {rank->weight, shape + 1, 1, PLAIT_F32},
                                     {rank->y, shape, 2, PLAIT_F32}};
    PlaitCall sum = {.collective = PLAIT_ALLREDUCE,
                     .input = rank->partial,
                     .output = first,
                     .count = ELEMENTS,
                     .type = PLAIT_F32};
    if (way->algorithm) check(plait_comm_find_algorithm(rank->comm, way->algorithm, &sum.algorithm));
    if (way->apart) check(plait_comm_run(rank->comm, &sum));
    check(plait_call_on(way->module, rank->comm, PLAIT_FORWARD, arguments, 4, 1));
}

static void require_right_result(const Rank *rank, const Way *way) {
    fill_inputs(rank);
    run(rank, way);
    for (int first = 0; first < ELEMENTS; first += COLUMNS) {
        double x[COLUMNS], squares = 0;
        for (int at = 0; at < COLUMNS; at++) {
            x[at] = (double)made_up(first + at, 0) + made_up(first + at, 1) + rank->skip[first + at];
            squares += x[at] * x[at];
        }
        const double scale = 1 / sqrt(squares / COLUMNS + 1e-5);
        for (int at = 0; at < COLUMNS; at++) {
            if (fabs(rank->y[first + at] - rank->weight[at] * x[at] * scale) < 1e-4) continue;
            fprintf(stderr, "error: element %d is wrong on rank %d\n", first + at, rank->rank);
            exit(2);
        }
    }
}

/* Sums in place grow to infinity from call to call, which takes no longer than other values. */
static void time_round(const Rank *rank, Way *way) {
    run(rank, way);
    for (int call = 0; call < CALLS; call++) {
        check(plait_comm_barrier(rank->comm));
        const double start = now();
        run(rank, way);
        double seconds = now() - start;
        check(plait_comm_all_reduce(rank->comm, &seconds, &seconds, 1, PLAIT_F64, PLAIT_MAX));
        if (way->best == 0 || seconds < way->best) way->best = seconds;
    }
}

typedef struct {
    PlaitModule *fused, *untiled, *norm;
    int rounds;
} Setup;

static int list_ways(const Rank *rank, const Setup *setup, Way *ways) {
    int count = 0;
    ways[count++] = (Way){.module = setup->fused};
    ways[count++] = (Way){.module = setup->untiled};
    for (int number = -1; count + 2 <= MAX_WAYS; number++) {
        const char *name = number < 0 ? NULL : plait_comm_algorithm_name(rank->comm, PLAIT_ALLREDUCE, number);
        if (number >= 0 && !name) break;
        ways[count++] = (Way){setup->norm, .apart = true, .algorithm = name};
        ways[count++] = (Way){setup->norm, .apart = true, .in_place = true, .algorithm = name};
    }
    return count;
}

static void time_ways(const Rank *rank, Way *ways, int count, int rounds) {
    for (int at = 0; at < count; at++) ways[at].best = 0;
    for (int round = 0; round < rounds; round++)
        for (int at = 0; at < count; at++) time_round(rank, &ways[at]);
}

static int by_time(const void *one, const void *other) {
    const double first = ((const Way *)one)->best, second = ((const Way *)other)->best;
    return (first > second) - (first < second);
}

/* Gives whether the bar is met. Trials pick the best few baselines, which are then timed afresh, since the
 * least of very many times would be low by chance alone. */
static bool measure(Rank rank, const Setup *setup, bool of_comm) {
    float **buffers[] = {&rank.partial, &rank.total, &rank.skip, &rank.weight, &rank.y};
    enum { BUFFERS = sizeof buffers / sizeof buffers[0] };
    for (int at = 0; at < BUFFERS; at++) *buffers[at] = buffer(&rank, of_comm);
    Way ways[MAX_WAYS];
    const int count = list_ways(&rank, setup, ways);
    for (int at = 0; at < count; at++) require_right_result(&rank, &ways[at]);
    time_ways(&rank, ways, count, TRIAL_ROUNDS);
    qsort(ways + COMPILED_WAYS, (size_t)(count - COMPILED_WAYS), sizeof *ways, by_time);
    time_ways(&rank, ways, COMPILED_WAYS + FINALISTS, setup->rounds);
    qsort(ways + COMPILED_WAYS, FINALISTS, sizeof *ways, by_time);
    const Way *apart = &ways[COMPILED_WAYS];
    const double ratio = apart->best / ways[0].best;
    if (rank.rank == 0)
        printf("| %s | %.0f (%s%s) | %.0f | %.0f | %.2f | %.1f%s |\n",
               of_comm ? "the communicator's" : "private", 1e6 * apart->best,
               apart->algorithm ? apart->algorithm : "automatic", apart->in_place ? ", in place" : "",
               1e6 * ways[1].best, 1e6 * ways[0].best, ratio, BAR, ratio >= BAR ? "" : ", missed");
    fflush(stdout);
    for (int at = 0; at < BUFFERS; at++) {
        if (of_comm)
            check(plait_comm_release(rank.comm, *buffers[at]));
        else
            free(*buffers[at]);
    }
    return ratio >= BAR;
}

/* One core for each rank, so that neither way has a spare one for its transfers. */
static void pin(int rank) {
    cpu_set_t allowed, own;
    if (sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < RANKS) return;
    CPU_ZERO(&own);
    for (int core = 0; !CPU_COUNT(&own); core++)
        if (CPU_ISSET(core, &allowed) && !rank--) CPU_SET(core, &own);
    sched_setaffinity(0, sizeof own, &own);
}

int main(int argc, char **argv) {
    Setup setup = {compile("combine", RANKS, true), compile("combine", RANKS, false),
                   compile("norm", 0, false), 20};
    bool strict = false;
    for (int at = 1; at < argc; at++) {
        strict |= !strcmp(argv[at], "--strict");
        if (!strcmp(argv[at], "--rounds") && at + 1 < argc) setup.rounds = (int)strtol(argv[++at], NULL, 10);
    }
    if (setup.rounds < 1) return fputs("error: --rounds must be at least 1\n", stderr), 2;
    printf("# An all-reduce, a residual and an RMSNorm\n\nB = %d, C = %d, f32, %d ranks of one thread; "
           "microseconds, "
           "best call of %d rounds.\n\n| Buffers | All-reduce, then norm | Split | Split and pipelined | "
           "Speed-up "
           "| Bar |\n"
           "|---|---|---|---|---|---|\n",
           ROWS, COLUMNS, RANKS, setup.rounds);
    fflush(stdout);

    PlaitCommId id;
    check(plait_comm_new_id(&id));
    const pid_t child = fork();
    if (child < 0) return perror("fork"), 2;
    Rank rank = {.rank = child == 0};
    pin(rank.rank);
    check(plait_comm_init(&id, RANKS, rank.rank, TIMEOUT_SECONDS, &rank.comm));
    bool met = measure(rank, &setup, false);
    met &= measure(rank, &setup, true);
    plait_comm_free(rank.comm);
    plait_module_free(setup.fused);
    plait_module_free(setup.untiled);
    plait_module_free(setup.norm);
    int status = 0;
    if (child && (waitpid(child, &status, 0) < 0 || status)) return 2;
    return child && strict && !met;
}
