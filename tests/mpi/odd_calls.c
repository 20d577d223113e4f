/* Calls a generated all-reduce, named ring, with datatypes and operations that its sample does not use. */
#include <stdio.h>
#include <string.h>

#include "ring_mpi.h"

enum { SIDE = 7, ROOM = 4 * SIDE * SIDE, GAP = -1 };
static int rank, failures;

#define EXPECT(condition) \
    ((condition) ? 0 : (failures++, fprintf(stderr, "line %d: %s\n", __LINE__, #condition)))

/* An element is `length` integers: from `first`, `stride` apart. The next element starts `extent` later. */
typedef struct {
    int first, length, stride, extent;
} Shape;
static Shape shape;

static int place(int element, int part) {
    return shape.first + element * shape.extent + part * shape.stride;
}

static void add_shaped(void *from, void *into, int *count, MPI_Datatype *type) {
    (void)type;
    for (int element = 0; element < *count; element++)
        for (int part = 0; part < shape.length; part++) {
            EXPECT(((int *)from)[place(element, part)] > 0); /* never padding */
            ((int *)into)[place(element, part)] += ((int *)from)[place(element, part)];
        }
}

static void try_shape(Shape tried, int count, int in_place) {
    shape = tried;
    MPI_Datatype parts, type;
    int places[SIDE];
    for (int part = 0; part < shape.length; part++) places[part] = place(0, part);
    MPI_Type_create_indexed_block(shape.length, 1, places, MPI_INT, &parts);
    MPI_Type_create_resized(parts, 0, shape.extent * (MPI_Aint)sizeof(int), &type);
    MPI_Type_commit(&type);
    MPI_Op op;
    MPI_Op_create(add_shaped, 1, &op);

    int input[ROOM], output[ROOM], wanted[ROOM];
    for (int at = 0; at < ROOM; at++) input[at] = output[at] = wanted[at] = GAP;
    for (int element = 0; element < count; element++)
        for (int part = 0; part < shape.length; part++) {
            const int at = ROOM / 2 + place(element, part);
            (in_place ? output : input)[at] = at * (rank + 1);
            wanted[at] = at * ring_ranks * (ring_ranks + 1) / 2;
        }
    ring_run(in_place ? MPI_IN_PLACE : input + ROOM / 2, output + ROOM / 2, (size_t)count, type, op,
             MPI_COMM_WORLD);
    EXPECT(!memcmp(output, wanted, sizeof wanted));
    MPI_Op_free(&op), MPI_Type_free(&type), MPI_Type_free(&parts);
}

static void try_errors(void) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Op ordered;
    MPI_Op_create(add_shaped, 0, &ordered);
    float number = 1;
    EXPECT(ring_run(MPI_IN_PLACE, &number, 1, MPI_FLOAT, ordered, MPI_COMM_WORLD) == MPI_ERR_OP);
    EXPECT(ring_run(MPI_IN_PLACE, &number, 1, MPI_FLOAT, MPI_BXOR, MPI_COMM_WORLD) != MPI_SUCCESS);
    EXPECT(ring_run(MPI_IN_PLACE, &number, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_SELF) == MPI_ERR_COMM);
    EXPECT(number == 1);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int letter = 0, has_mail = 0;
    MPI_Request any;
    MPI_Irecv(&letter, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &any);

    /* Shifted, with gaps, a matrix's columns, and backwards. */
    const Shape shapes[] = {{3, 2, 1, 2}, {-2, 2, 3, 5}, {0, SIDE, SIDE, 1}, {0, 1, 1, -2}};
    for (int at = 0; at < 4; at++)
        for (int count = ring_ranks * 2; count <= SIDE; count++)
            try_shape(shapes[at], count, 0), try_shape(shapes[at], count, 1);
    struct {
        double value;
        int owner;
    } best[] = {{rank, rank}, {-rank, rank}};
    ring_run(MPI_IN_PLACE, best, 2, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
    EXPECT(best[0].owner == ring_ranks - 1 && best[1].owner == 0);
    try_errors();

    MPI_Test(&any, &has_mail, MPI_STATUS_IGNORE);
    EXPECT(!has_mail);
    MPI_Cancel(&any), MPI_Wait(&any, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return failures != 0;
}
