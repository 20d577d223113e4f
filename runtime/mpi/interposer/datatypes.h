/* What MPI's datatypes are to Plait: numbers to reduce, or bytes to move. */
#ifndef PLAIT_RUNTIME_MPI_INTERPOSER_DATATYPES_H
#define PLAIT_RUNTIME_MPI_INTERPOSER_DATATYPES_H

#include <mpi.h>
#include <plait/plait.h>

typedef struct {
    PlaitType type;
    int parts; /* 2 in a complex number; 0 if Plait cannot reduce it */
    int bytes; /* of all parts */
} Number;

Number number_look_up(MPI_Datatype type);

/* The most used need not even a call. MPI defines no arithmetic on bytes. */
static inline Number number_of(MPI_Datatype type) {
    _Static_assert(sizeof(int) == 4, "MPI_INT is taken for i32");
    if (type == MPI_FLOAT) return (Number){PLAIT_F32, 1, 4};
    if (type == MPI_DOUBLE) return (Number){PLAIT_F64, 1, 8};
    if (type == MPI_INT) return (Number){PLAIT_I32, 1, 4};
    if (type == MPI_BYTE) return (Number){PLAIT_U8, 0, 1};
    return number_look_up(type);
}

typedef struct {
    MPI_Count bytes; /* of one element's data; negative if the datatype is invalid */
    bool is_dense;   /* elements in memory are just what MPI_Pack() would make of them */
} Layout;

Layout layout_look_up(MPI_Datatype type);

static inline Layout layout_of(MPI_Datatype type) {
    const int bytes = number_of(type).bytes;
    return bytes ? (Layout){bytes, true} : layout_look_up(type);
}

#endif
