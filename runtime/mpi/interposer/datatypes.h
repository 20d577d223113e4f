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

Number number_of(MPI_Datatype type);

typedef struct {
    MPI_Count bytes; /* of one element's data; negative if the datatype is invalid */
    bool is_dense;   /* elements in memory are just what MPI_Pack() would make of them */
} Layout;

Layout layout_of(MPI_Datatype type);

#endif
