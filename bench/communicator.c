/* Times a collective of f32 in four ways that take turns: by MPI, by Plait on private buffers, by the
 * interposer, and by Plait on the communicator's own buffers. bench/communicator.py runs it; by hand:
 *
 *     mpiexec -n 2 env LD_PRELOAD=.../libplait_mpi.so bench_communicator [COLLECTIVE [ROUNDS [LEAST MOST]]]
 *
 * A size is the bytes of the larger buffer. A time is the mean of a round's calls on the slowest rank, in the
 * best round. Each call follows a write of its input, and the first of each round is checked. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <plait/mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef enum { BY_MPI, BY_PLAIT, BY_INTERPOSER, BY_OWN_BUFFERS, WAY_COUNT } Way;

typedef struct {
    PlaitComm *comm;
    PlaitCollective collective;
    int ranks, rank;
    float *inputs[WAY_COUNT], *outputs[WAY_COUNT];
    int count; /* of one share */
    size_t input_count, output_count;
} Bench;

static _Noreturn void stop(const char *message) {
    fprintf(stderr, "error: %s\n", message);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static void check(const PlaitError *error) {
    if (error) stop(error->message);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void call_mpi(const Bench *bench, bool direct, float *input, float *output) {
    const int count = bench->count;
    MPI_Comm world = MPI_COMM_WORLD;
    if (bench->collective == PLAIT_ALLREDUCE)
        (direct ? PMPI_Allreduce : MPI_Allreduce)(MPI_IN_PLACE, output, count, MPI_FLOAT, MPI_SUM, world);
    else if (bench->collective == PLAIT_ALLGATHER)
        (direct ? PMPI_Allgather : MPI_Allgather)(input, count, MPI_FLOAT, output, count, MPI_FLOAT, world);
    else if (bench->collective == PLAIT_ALLTOALL)
        (direct ? PMPI_Alltoall : MPI_Alltoall)(input, count, MPI_FLOAT, output, count, MPI_FLOAT, world);
    else
        (direct ? PMPI_Reduce_scatter_block : MPI_Reduce_scatter_block)(input, output, count, MPI_FLOAT,
                                                                        MPI_SUM, world);
}

static void call(const Bench *bench, Way way) {
    float *input = bench->inputs[way], *output = bench->outputs[way];
    const size_t count = (size_t)bench->count;
    if (way == BY_MPI || way == BY_INTERPOSER)
        call_mpi(bench, way == BY_MPI, input, output);
    else if (bench->collective == PLAIT_ALLREDUCE)
        check(plait_comm_all_reduce(bench->comm, input, output, count, PLAIT_F32, PLAIT_SUM));
    else if (bench->collective == PLAIT_ALLGATHER)
        check(plait_comm_all_gather(bench->comm, input, output, count, PLAIT_F32));
    else if (bench->collective == PLAIT_ALLTOALL)
        check(plait_comm_all_to_all(bench->comm, input, output, count, PLAIT_F32));
    else
        check(plait_comm_reduce_scatter(bench->comm, input, output, count, PLAIT_F32, PLAIT_SUM));
}

static bool sums(const Bench *bench) {
    return bench->collective == PLAIT_ALLREDUCE || bench->collective == PLAIT_REDUCESCATTER;
}

static bool scatters(const Bench *bench) {
    return bench->collective == PLAIT_REDUCESCATTER || bench->collective == PLAIT_ALLTOALL;
}

static float sample(size_t weight, size_t index) {
    return (float)(weight * (index % 251 + 1));
}

static void verify(const Bench *bench, Way way) {
    const size_t count = (size_t)bench->count, ranks = (size_t)bench->ranks;
    for (size_t at = 0; at < bench->input_count; at++) bench->inputs[way][at] = sample(bench->rank + 1, at);
    PMPI_Barrier(MPI_COMM_WORLD);
    call(bench, way);
    const size_t first = scatters(bench) ? bench->rank * count : 0;
    for (size_t share = 0; share < bench->output_count / count; share++) {
        const size_t weight = sums(bench) ? ranks * (ranks + 1) / 2 : share + 1;
        for (size_t at = 0; at < count; at++)
            if (bench->outputs[way][share * count + at] != sample(weight, first + at)) stop("wrong result");
    }
}

static double time_round(const Bench *bench, Way way, long calls) {
    verify(bench, way);
    call(bench, way); /* brings the ranks back in step */
    double spent = 0;
    for (long turn = 0; turn < calls; turn++) {
        memset(bench->inputs[way], 0, bench->input_count * sizeof(float));
        const double start = now();
        call(bench, way);
        spent += now() - start;
    }
    PMPI_Allreduce(MPI_IN_PLACE, &spent, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return spent / (double)calls;
}

static void measure(Bench *bench, long elements, int rounds) {
    const size_t ranks = (size_t)bench->ranks;
    bench->count = (int)(bench->collective == PLAIT_ALLREDUCE ? elements : (elements - 1) / bench->ranks + 1);
    bench->input_count = bench->count * (scatters(bench) ? ranks : 1);
    bench->output_count = bench->count * (sums(bench) ? 1 : ranks);
    const bool is_crowded = plait_comm_info(bench->comm)->local_ranks > plait_comm_info(bench->comm)->cores;
    long calls = (is_crowded ? 400000 : 4000000) / (elements + 2000) + 2;
    PMPI_Bcast(&calls, 1, MPI_LONG, 0, MPI_COMM_WORLD);
    double best[WAY_COUNT];
    for (int round = 0; round < rounds; round++)
        for (Way way = 0; way < WAY_COUNT; way++) {
            const double seconds = time_round(bench, way, calls);
            if (round == 0 || seconds < best[way]) best[way] = seconds;
        }
    if (bench->rank) return;
    printf("%-9ld", elements * (long)sizeof(float));
    for (Way way = 0; way < WAY_COUNT; way++) printf(" %13.3f", 1e6 * best[way]);
    putchar('\n');
    fflush(stdout);
}

/* All-reduce runs in place, and the others do not. */
static void allocate_buffers(Bench *bench, size_t bytes) {
    float **sides[] = {bench->outputs, bench->inputs};
    for (int side = 0; side < 2; side++) {
        if (side && bench->collective == PLAIT_ALLREDUCE) {
            memcpy(bench->inputs, bench->outputs, sizeof bench->inputs);
            break;
        }
        void *private = aligned_alloc(4096, bytes), *own = NULL;
        if (!private) stop("out of memory");
        check(plait_comm_allocate(bench->comm, bytes, &own));
        for (Way way = 0; way < WAY_COUNT; way++) sides[side][way] = way == BY_OWN_BUFFERS ? own : private;
    }
}

static void require_interposer(void) {
    Dl_info place;
    if (!dladdr(dlsym(RTLD_DEFAULT, "MPI_Allreduce"), &place) || !strstr(place.dli_fname, "libplait_mpi"))
        stop("libplait_mpi.so must be in LD_PRELOAD");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    require_interposer();
    Bench bench = {0};
    while (argc > 1 && strcmp(argv[1], plait_collective_name(bench.collective)) != 0)
        if (++bench.collective > PLAIT_ALLTOALL)
            stop("the collectives are allreduce, allgather, reducescatter and alltoall");
    const long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 9;
    const long least = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    const long most = argc > 4 ? strtol(argv[4], NULL, 10) : 64 << 20;
    if (rounds < 1 || most < 8 || most > 1 << 30)
        stop("there must be a round, and sizes from 8 bytes to 1 GiB");
    MPI_Comm_size(MPI_COMM_WORLD, &bench.ranks);
    MPI_Comm_rank(MPI_COMM_WORLD, &bench.rank);
    check(plait_comm_init_mpi(MPI_COMM_WORLD, 120, &bench.comm));
    allocate_buffers(&bench, ((size_t)(most + 4L * bench.ranks) / 4096 + 1) * 4096);

    if (!bench.rank)
        printf("%-9s %13s %13s %13s %13s\n", "bytes", "mpi_us", "private_us", "interposer_us", "own_us");
    for (long elements = 2; 4 * elements <= most; elements = elements == 2 ? 256 : 4 * elements)
        if (4 * elements >= least) measure(&bench, elements, (int)rounds);
    if (bench.inputs[BY_MPI] != bench.outputs[BY_MPI]) free(bench.inputs[BY_MPI]);
    free(bench.outputs[BY_MPI]);
    plait_comm_free(bench.comm);
    return MPI_Finalize();
}
