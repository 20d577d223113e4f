/* A program that knows only MPI, for tests of the interposer. Its argument names a scenario. */
#ifndef PLAIT_TESTS_MPI_UNMODIFIED_H
#define PLAIT_TESTS_MPI_UNMODIFIED_H

#include <mpi.h>
#include <stdbool.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
void expect(bool holds, const char *what, const char *file, int line);

extern int rank, ranks;

/* These hold the MPI_ functions against the PMPI_ ones. */
void try_reductions(void), try_datatypes(void), try_bottom(void), try_overlap(void), try_large_counts(void);
void try_fortran_kinds(void);

#endif
