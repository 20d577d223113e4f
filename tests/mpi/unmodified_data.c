/* Scenarios that compare every byte of the buffers, gaps included, with what MPI itself leaves there. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "unmodified.h"

enum { ROOM = 1 << 21 };
static _Alignas(16) char input[ROOM], original[ROOM], ours[ROOM], theirs[ROOM];

static void fill_bytes(char *buffer, size_t bytes, int seed) {
    for (size_t at = 0; at < bytes; at++) buffer[at] = (char)(at * 7 + at / 251 + rank * 31 + seed);
}

/* ---- Reductions ---- */

typedef struct {
    MPI_Datatype type;
    char kind; /* signed, unsigned, real or complex */
} Arithmetic;

/* Small enough that no sum or product rounds or overflows; but one rank has an unsigned type's top bit. */
static void fill_numbers(Arithmetic type, MPI_Op op, int count, int size) {
    const int parts = type.kind == 'c' ? 2 : 1, bytes = size / parts;
    for (int at = 0; at < count * parts; at++) {
        int64_t value = at % ranks == rank ? at % 5 + 2 : 1 + (op != MPI_PROD) * ((at + rank) % 3);
        if (type.kind != 'u' && (at + rank) % 4 == 0) value = -value;
        if (type.kind == 'u' && op != MPI_SUM && op != MPI_PROD && at % 7 == rank) value = -value;
        const float single = (float)value;
        const double twice = (double)value;
        const bool is_integer = type.kind == 's' || type.kind == 'u';
        memcpy(input + (size_t)at * bytes,
               is_integer   ? (const void *)&value
               : bytes == 4 ? (const void *)&single
                            : &twice,
               bytes);
    }
}

static void compare_reduction(Arithmetic type, MPI_Op op, int count, bool scatters, bool in_place) {
    int size = 0;
    MPI_Type_size(type.type, &size);
    const size_t bytes = (size_t)count * size * (scatters ? ranks : 1), result = (size_t)count * size;
    fill_numbers(type, op, count * (scatters ? ranks : 1), size);
    memcpy(original, input, bytes);
    fill_bytes(ours, bytes + 64, 1);
    if (in_place) memcpy(ours, input, bytes);
    memcpy(theirs, ours, bytes + 64);
    (scatters ? MPI_Reduce_scatter_block : MPI_Allreduce)(in_place ? MPI_IN_PLACE : input, ours, count,
                                                          type.type, op, MPI_COMM_WORLD);

    /* Some releases of MPI compare unsigned integers as signed, so each rank folds the inputs itself. */
    static _Alignas(16) char all[ROOM];
    PMPI_Allgather(original, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
    const char *share = all + (scatters ? rank * result : 0);
    memcpy(theirs, share, result);
    for (int peer = 1; peer < ranks; peer++) {
        const char *other = share + peer * bytes;
        if (type.kind != 'u' || op == MPI_SUM || op == MPI_PROD) {
            PMPI_Reduce_local(other, theirs, count, type.type, op);
            continue;
        }
        for (size_t at = 0; at < result; at += size) {
            uint64_t held = 0, offered = 0;
            memcpy(&held, theirs + at, size);
            memcpy(&offered, other + at, size);
            if ((offered > held) == (op == MPI_MAX)) memcpy(theirs + at, other + at, size);
        }
    }
    EXPECT(!memcmp(ours, theirs, bytes + 64));
    EXPECT(!memcmp(input, original, bytes));
}

void try_reductions(void) {
    const Arithmetic types[] = {{MPI_FLOAT, 'r'},
                                {MPI_DOUBLE, 'r'},
                                {MPI_INT, 's'},
                                {MPI_LONG, 's'},
                                {MPI_LONG_LONG, 's'},
                                {MPI_SHORT, 's'},
                                {MPI_SIGNED_CHAR, 's'},
                                {MPI_UNSIGNED, 'u'},
                                {MPI_UNSIGNED_LONG, 'u'},
                                {MPI_UNSIGNED_LONG_LONG, 'u'},
                                {MPI_UNSIGNED_SHORT, 'u'},
                                {MPI_UNSIGNED_CHAR, 'u'},
                                {MPI_INT8_T, 's'},
                                {MPI_INT16_T, 's'},
                                {MPI_INT32_T, 's'},
                                {MPI_INT64_T, 's'},
                                {MPI_UINT8_T, 'u'},
                                {MPI_UINT16_T, 'u'},
                                {MPI_UINT32_T, 'u'},
                                {MPI_UINT64_T, 'u'},
                                {MPI_AINT, 's'},
                                {MPI_COUNT, 's'},
                                {MPI_INTEGER, 's'},
                                {MPI_REAL, 'r'},
                                {MPI_DOUBLE_PRECISION, 'r'},
                                {MPI_C_FLOAT_COMPLEX, 'c'},
                                {MPI_C_DOUBLE_COMPLEX, 'c'},
                                {MPI_DOUBLE_COMPLEX, 'c'}};
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
    const int counts[] = {1, 23, 5003};
    for (int type = 0, turn = 0; type < COUNT_OF(types); type++)
        for (int op = 0; op < (types[type].kind == 'c' ? 1 : 4); op++, turn++)
            for (int scatters = 0; scatters < 2; scatters++)
                compare_reduction(types[type], ops[op], counts[turn % 3], scatters, turn / 4 % 2);
}

/* ---- Moving data: each of these describes twelve integers in another way ---- */

typedef struct {
    MPI_Datatype type;
    int count;
} Twelve;

enum { FORMS = 7 };

static void make_forms(Twelve *forms) {
    MPI_Datatype pair, block;
    forms[0] = (Twelve){MPI_INT, 12};
    MPI_Type_vector(4, 1, 3, MPI_INT, &forms[1].type), forms[1].count = 3;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_contiguous(3, pair, &forms[2].type), forms[2].count = 2;
    MPI_Type_indexed(3, (int[]){1, 1, 1}, (int[]){2, 0, 1}, MPI_INT, &forms[3].type), forms[3].count = 4;
    MPI_Type_contiguous(2, forms[3].type, &forms[4].type), forms[4].count = 2; /* no gaps, but shuffled */
    MPI_Type_create_hindexed(1, (int[]){6}, (MPI_Aint[]){8}, MPI_INT, &block);
    MPI_Type_create_resized(block, 0, 24, &forms[5].type), forms[5].count = 2; /* no gaps, but shifted */
    forms[6] = (Twelve){MPI_2INT, 6};
    for (int at = 1; at < FORMS - 1; at++) MPI_Type_commit(&forms[at].type);
    MPI_Type_free(&pair), MPI_Type_free(&block);
}

static void compare_moves(Twelve from, Twelve to, int times, bool in_place, int root) {
    const size_t bytes = (size_t)times * 128 * ranks + 64;
    const void *source = in_place ? MPI_IN_PLACE : input;
    MPI_Datatype from_type = in_place ? MPI_DATATYPE_NULL : from.type;
    const int from_count = in_place ? -1 : from.count * times, to_count = to.count * times;
    for (int call = 0; call < 3; call++) {
        fill_bytes(input, bytes, call), fill_bytes(ours, bytes, 9), fill_bytes(theirs, bytes, 9);
        if (call == 0) {
            MPI_Allgather(source, from_count, from_type, ours, to_count, to.type, MPI_COMM_WORLD);
            PMPI_Allgather(source, from_count, from_type, theirs, to_count, to.type, MPI_COMM_WORLD);
        } else if (call == 1) {
            MPI_Alltoall(source, from_count, from_type, ours, to_count, to.type, MPI_COMM_WORLD);
            /* MPI's own, in place, is not reliable with unlike datatypes. */
            memcpy(original, theirs, bytes);
            const Twelve form = in_place ? to : from;
            PMPI_Alltoall(in_place ? original : input, form.count * times, form.type, theirs, to_count,
                          to.type, MPI_COMM_WORLD);
        } else {
            MPI_Bcast(ours, to_count, to.type, root, MPI_COMM_WORLD);
            PMPI_Bcast(theirs, to_count, to.type, root, MPI_COMM_WORLD);
        }
        EXPECT(!memcmp(ours, theirs, bytes));
    }
}

void try_datatypes(void) {
    Twelve forms[FORMS];
    make_forms(forms);
    for (int turn = 0; turn < 3 * FORMS; turn++)
        compare_moves(forms[(turn + rank) % FORMS], forms[(turn / 3 + 2 * rank) % FORMS], turn % 2 ? 1 : 401,
                      turn % 3 == 0, turn % ranks);
    const Twelve padded = {MPI_DOUBLE_INT, 3};
    compare_moves(padded, padded, 1, false, 0);
}

/* These count as predefined, and so must never be freed, although they have no names. */
void try_fortran_kinds(void) {
    MPI_Datatype kinds[3];
    MPI_Type_create_f90_integer(9, &kinds[0]);
    MPI_Type_create_f90_real(6, MPI_UNDEFINED, &kinds[1]);
    MPI_Type_create_f90_complex(6, MPI_UNDEFINED, &kinds[2]);
    for (int at = 0; at < COUNT_OF(kinds); at++) {
        Twelve run = {.count = 1};
        MPI_Type_contiguous(12, kinds[at], &run.type);
        MPI_Type_commit(&run.type);
        compare_moves(run, (Twelve){kinds[at], 12}, 1, false, 0);
        compare_moves((Twelve){kinds[at], 12}, run, 1, false, 0);
        MPI_Type_free(&run.type);
    }
}

/* Only the last rank uses absolute addresses. */
void try_bottom(void) {
    int numbers[64] = {0}, own = rank + 1;
    MPI_Datatype at_numbers, at_own;
    MPI_Aint address;
    MPI_Get_address(numbers, &address);
    MPI_Type_create_hindexed(1, (int[]){1}, &address, MPI_INT, &at_numbers);
    MPI_Get_address(&own, &address);
    MPI_Type_create_hindexed(1, (int[]){1}, &address, MPI_INT, &at_own);
    MPI_Type_commit(&at_numbers), MPI_Type_commit(&at_own);
    const bool absolute = rank == ranks - 1;
    void *to = absolute ? MPI_BOTTOM : numbers;
    MPI_Datatype to_type = absolute ? at_numbers : MPI_INT;
    MPI_Allgather(absolute ? MPI_BOTTOM : &own, 1, absolute ? at_own : MPI_INT, to, 1, to_type,
                  MPI_COMM_WORLD);
    for (int at = 0; at < ranks; at++) EXPECT(numbers[at] == at + 1);
    numbers[rank] = -rank;
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT, to, 1, to_type, MPI_COMM_WORLD);
    for (int at = 0; at < ranks; at++) EXPECT(numbers[at] == -at);
    numbers[0] = 100 + rank;
    MPI_Bcast(to, 1, to_type, ranks - 1, MPI_COMM_WORLD);
    EXPECT(numbers[0] == 99 + ranks);
}

/* MPI forbids these, but libraries accept them on some ranks at least. */
void try_overlap(void) {
    int numbers[64] = {0};
    numbers[rank] = rank + 1;
    MPI_Allgather(&numbers[rank], 1, MPI_INT, numbers, 1, MPI_INT, MPI_COMM_WORLD);
    for (int at = 0; at < ranks; at++) EXPECT(numbers[at] == at + 1);
    numbers[0] = -rank;
    MPI_Allgather(numbers, 1, MPI_INT, numbers, 1, MPI_INT, MPI_COMM_WORLD);
    for (int at = 0; at < ranks; at++) EXPECT(numbers[at] == -at);
    numbers[0] = 1, numbers[1] = 2;
    MPI_Allreduce(numbers, numbers + rank % 2, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(numbers[rank % 2] == ranks && numbers[rank % 2 + 1] == 2 * ranks);
}

/* Rank 0 makes the same calls by their older names. */
void try_large_counts(void) {
#if MPI_VERSION >= 4
#define EITHER(name, ...) (rank ? name##_c(__VA_ARGS__) : name(__VA_ARGS__))
    int own[64], got[64];
    MPI_Datatype one;
    MPI_Type_contiguous_c(1, MPI_INT, &one);
    MPI_Type_commit(&one);
    for (int at = 0; at < ranks; at++) own[at] = 100 * rank + at;
    EITHER(MPI_Allreduce, own, got, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    EXPECT(got[0] == 100 * (ranks - 1));
    EITHER(MPI_Reduce_scatter_block, own, got, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    EXPECT(got[0] == rank);
    EITHER(MPI_Allgather, own, 1, MPI_INT, got, 1, one, MPI_COMM_WORLD);
    EXPECT(got[1] == 100);
    EITHER(MPI_Alltoall, own, 1, one, got, 1, MPI_INT, MPI_COMM_WORLD);
    EXPECT(got[1] == 100 + rank);
    EITHER(MPI_Bcast, own, 2, MPI_INT, 1, MPI_COMM_WORLD);
    EXPECT(own[1] == 101);
#else
    if (rank == 0) puts("before MPI 4");
#endif
}
