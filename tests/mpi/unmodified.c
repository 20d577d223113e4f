/* Scenarios about communicators, errors and progress, and main(). */
#include "unmodified.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

int rank, ranks;

void expect(bool holds, const char *what, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: on rank %d, this is false: %s\n", file, line, rank, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static int sum(int value, MPI_Comm comm) {
    EXPECT(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
    return value;
}

static void pause_for(long milliseconds) {
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

static void append_digit(void *from, void *into, int *count, MPI_Datatype *type) {
    (void)count, (void)type;
    int *left = from, *right = into;
    right[0] += left[0] * right[1];
    right[1] *= left[1];
}

static void try_passing(void) {
    MPI_Op in_order;
    MPI_Op_create(append_digit, false, &in_order);
    int digits[] = {rank + 1, 10}, bits = 1 << rank, expected = 0;
    MPI_Allreduce(MPI_IN_PLACE, digits, 1, MPI_2INT, in_order, MPI_COMM_WORLD);
    for (int at = 1; at <= ranks; at++) expected = 10 * expected + at;
    EXPECT(digits[0] == expected);
    MPI_Allreduce(MPI_IN_PLACE, &bits, 1, MPI_INT, MPI_BOR, MPI_COMM_WORLD);
    EXPECT(bits == (1 << ranks) - 1);
    long double wide = 1;
    MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(wide == ranks);
    float turn[] = {0, rank < 2};
    turn[0] = rank >= 2;
    MPI_Allreduce(MPI_IN_PLACE, turn, 1, MPI_C_FLOAT_COMPLEX, MPI_PROD, MPI_COMM_WORLD);
    EXPECT(turn[0] == -1 && turn[1] == 0);
    MPI_Allreduce(&bits, &expected, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Bcast(NULL, 0, MPI_INT, 0, MPI_COMM_WORLD);
    EXPECT(sum(5, MPI_COMM_SELF) == 5);

    MPI_Comm side, across;
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, !rank, 0, &across);
    MPI_Allreduce(&(int){1}, &bits, 1, MPI_INT, MPI_SUM, across);
    EXPECT(bits == (rank ? 1 : ranks - 1));
    MPI_Bcast(&bits, 1, MPI_INT, rank ? 0 : MPI_ROOT, across);
    EXPECT(bits == ranks - 1);
}

static int errors_handled, handled_class;

static void count_error(MPI_Comm *comm, int *code, ...) {
    (void)comm;
    MPI_Error_class(*code, &handled_class);
    errors_handled++;
}

static void count_errors(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
}

/* Of the handler's error, since MPICH 5 returns success once a handler has dealt with it. */
static int class_of(int returned) {
    (void)returned;
    return handled_class;
}

/* Only one rank errs, and the communicator still works afterwards. */
static void try_invalid_arguments(void) {
    count_errors();
    EXPECT(sum(1, MPI_COMM_WORLD) == ranks);
    int one[8] = {0}, other[8];
    MPI_Comm world = MPI_COMM_WORLD;
    if (rank == 0) {
        EXPECT(class_of(MPI_Bcast(one, -1, MPI_INT, 0, world)) == MPI_ERR_COUNT);
        EXPECT(class_of(MPI_Allreduce(one, other, 1, MPI_INT, MPI_OP_NULL, world)) == MPI_ERR_OP);
        EXPECT(class_of(MPI_Allreduce(one, other, 1, MPI_INT, MPI_SUM, MPI_COMM_NULL)) == MPI_ERR_COMM);
        EXPECT(class_of(MPI_Allreduce(one, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, world)) == MPI_ERR_BUFFER);
        EXPECT(class_of(MPI_Bcast(one, 1, MPI_INT, ranks, world)) == MPI_ERR_ROOT);
        EXPECT(class_of(MPI_Bcast(one, 1, MPI_DATATYPE_NULL, 0, world)) == MPI_ERR_TYPE);
        EXPECT(class_of(MPI_Alltoall(one, -1, MPI_INT, other, 1, MPI_INT, world)) == MPI_ERR_COUNT);
    }
    EXPECT(sum(1, world) == ranks);
    EXPECT(errors_handled == (rank ? 0 : 7));
}

/* Rank 1 joins the collective only when it has a message that rank 0, which waits there, has not yet moved.
 */
static void try_progress(void) {
    enum { WORDS = 1 << 20 };
    static int message[2 * WORDS];
    MPI_Datatype strided;
    MPI_Type_vector(WORDS, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    EXPECT(sum(1, MPI_COMM_WORLD) == ranks);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Irecv(message, 1, strided, 1, 7, MPI_COMM_WORLD, &request);
    if (rank == 1) {
        pause_for(100);
        message[2 * WORDS - 2] = 42;
        MPI_Ssend(message, 1, strided, 0, 7, MPI_COMM_WORLD);
    }
    EXPECT(sum(1, MPI_COMM_WORLD) == ranks);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(rank > 1 || message[2 * WORDS - 2] == 42);
}

static void *sum_on_thread(void *argument) {
    for (int round = 0; round < 3; round++) {
        MPI_Comm own;
        MPI_Comm_dup(*(MPI_Comm *)argument, &own);
        for (int turn = 0; turn < 50; turn++) EXPECT(sum(turn + round, own) == (turn + round) * ranks);
        MPI_Comm_free(&own);
    }
    return NULL;
}

static void try_threads(void) {
    MPI_Comm comms[3];
    pthread_t threads[3];
    for (int at = 0; at < 3; at++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[at]);
    for (int at = 0; at < 3; at++) pthread_create(&threads[at], NULL, sum_on_thread, &comms[at]);
    for (int at = 0; at < 3; at++) pthread_join(threads[at], NULL);
}

/* Each new communicator has other members, and probably the handle of the last. */
static void try_reused_handles(void) {
    for (int left_out = 0; left_out < 2 * ranks; left_out++) {
        MPI_Comm comm;
        MPI_Comm_split(MPI_COMM_WORLD, rank == left_out % ranks, -rank, &comm);
        const int all = (1 << ranks) - 1, alone = 1 << left_out % ranks;
        EXPECT(sum(1 << rank, comm) == (rank == left_out % ranks ? alone : all - alone));
        MPI_Comm_free(&comm);
    }
}

/* MPICH has room for this many only if they do not each cost a second one. */
static void try_many_communicators(void) {
    static MPI_Comm comms[1500];
    for (int at = 0; at < COUNT_OF(comms); at++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[at]);
        EXPECT(sum(at, comms[at]) == at * ranks);
    }
    for (int at = 1; at < COUNT_OF(comms); at++) MPI_Comm_free(&comms[at]);
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
    for (int turn = 0; turn < 300; turn++) EXPECT(sum(turn, comms[1]) == turn * ranks);
}

static void try_failing_set_up(void) {
    MPI_Comm other;
    MPI_Comm_dup(MPI_COMM_WORLD, &other);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (rank == 1) setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, files.rlim_max});
    EXPECT(sum(1, MPI_COMM_WORLD) == ranks);
    setrlimit(RLIMIT_NOFILE, &files);
    EXPECT(sum(2, MPI_COMM_WORLD) == 2 * ranks);
    EXPECT(sum(3, other) == 3 * ranks);
}

static int sum_at_the_end(MPI_Comm comm, int key, void *value, void *unused) {
    (void)comm, (void)key, (void)value, (void)unused;
    EXPECT(sum(1, MPI_COMM_WORLD) == ranks);
    return MPI_SUCCESS;
}

static int refuse_copy(MPI_Comm comm, int key, void *unused, void *value, void *copy, int *is_copied) {
    (void)comm, (void)key, (void)unused, (void)value, (void)copy;
    *is_copied = false;
    EXPECT(!"the program's attribute was copied");
    return MPI_SUCCESS;
}

static void try_attributes(void) {
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_at_the_end, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_create_keyval(refuse_copy, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    EXPECT(sum(1, MPI_COMM_WORLD) == ranks);
}

/* A call that only one rank makes leaves messages that nobody reads. No later communicator may deliver them.
 */
static void try_strays(void) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    EXPECT(sum(1, comm) == ranks);
    if (rank == 0) EXPECT(MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, MPI_SUM, comm) != MPI_SUCCESS);
    MPI_Comm_free(&comm);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < 2; round++) {
        MPI_Comm later[4];
        for (int at = 0; at < COUNT_OF(later); at++) MPI_Comm_dup(MPI_COMM_WORLD, &later[at]);
        EXPECT(sum(1, later[0]) == ranks);
        for (int at = 0, found = 0; at < COUNT_OF(later); at++) {
            MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, later[at], &found, MPI_STATUS_IGNORE);
            EXPECT(!found);
            MPI_Comm_free(&later[at]);
        }
    }
}

static void try_disagreement(void) {
    static int numbers[1 << 18];
    count_errors();
    const int count = rank ? 1 : COUNT_OF(numbers);
    EXPECT(MPI_Allreduce(MPI_IN_PLACE, numbers, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD) != MPI_SUCCESS);
    EXPECT(errors_handled == 1);
}

static void try_stall(void) {
    count_errors();
    EXPECT(sum(1, MPI_COMM_WORLD) == ranks);
    if (rank)
        EXPECT(MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD) != MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
}

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    {"reductions", try_reductions}, {"datatypes", try_datatypes},
    {"kinds", try_fortran_kinds},   {"bottom", try_bottom},
    {"overlap", try_overlap},       {"large-counts", try_large_counts},
    {"passing", try_passing},       {"invalid", try_invalid_arguments},
    {"progress", try_progress},     {"threads", try_threads},
    {"reuse", try_reused_handles},  {"many", try_many_communicators},
    {"set-up", try_failing_set_up}, {"attributes", try_attributes},
    {"strays", try_strays},         {"disagreement", try_disagreement},
    {"stall", try_stall},
};

int main(int argc, char **argv) {
    int threads = MPI_THREAD_MULTIPLE;
    if (argc > 1 && !strcmp(argv[1], "threads"))
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threads);
    else
        MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    EXPECT(argc == 2 && threads == MPI_THREAD_MULTIPLE);
    int number = 0;
    while (number < COUNT_OF(scenarios) && strcmp(scenarios[number].name, argv[1]) != 0) number++;
    EXPECT(number < COUNT_OF(scenarios));
    scenarios[number].run();
    return MPI_Finalize();
}
