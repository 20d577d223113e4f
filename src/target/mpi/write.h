/* Writes a schedule as a C program that needs only MPI (docs/mpi.md). */
#ifndef PLAIT_TARGET_MPI_WRITE_H
#define PLAIT_TARGET_MPI_WRITE_H

#include "ir/schedule.h"

enum { MPI_FILE_COUNT = 4 };

typedef struct {
    const char *name, *text;
} MpiFile;

/* The schedule must be sound. Fails, with the limit, if it is too large for tables in C. */
void mpi_write(Context *ctx, const Schedule *schedule, bool overwrites_input, MpiFile files[MPI_FILE_COUNT]);

#endif
