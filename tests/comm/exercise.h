/* Runs collective calls on one rank of a communicator, and checks every element. It uses only the public API.
 * A wrong element, or an error, ends the process with a message and status 1. */
#ifndef PLAIT_TESTS_EXERCISE_H
#define PLAIT_TESTS_EXERCISE_H

#include <plait/comm.h>

typedef struct {
    PlaitCollective collective;
    PlaitAlgorithm *algorithm;
    size_t count, gap; /* the gap lies between shares */
    int root;
    bool in_place, own_buffers;
} Exercise;

void must(const PlaitError *error);
_Noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The data are 32-bit hashes of rank and position, summed with wrap-around, so any misplacement shows. Memory
 * around the buffers, their gaps and an input out of place must stay as they were. */
void exercise(PlaitComm *comm, Exercise what);

/* Awkward counts, in place and not, on private buffers and the communicator's own, and with gaps. */
void exercise_algorithm(PlaitComm *comm, PlaitCollective collective, PlaitAlgorithm *algorithm, int root);

void exercise_library(PlaitComm *comm);
void exercise_file(PlaitComm *comm, const char *path); /* with one standard collective */

#endif
