/* Support for tests that run a function on ranks, which are threads. */
#ifndef PLAIT_TESTS_RANKS_H
#define PLAIT_TESTS_RANKS_H

#include <plait/comm.h>

enum { MAX_TEST_RANKS = 8 };

void expect_success(const PlaitError *error);
void expect_failure(const PlaitError *error, PlaitStatus status, const char *words); /* frees it */

typedef struct {
    const char *target; /* or "plan": the interpreter, on what all of the passes for target cpu leave */
    int ranks;
    const char *pinned_rows; /* the value of B, or NULL */
    bool gradients, no_split, no_pipeline;
} Recipe;

/* The entry is `f`, unless the text is IR. The IR is checked after each pass. */
PlaitModule *compile_recipe(const char *text, Recipe recipe);

typedef struct {
    int ranks;
    PlaitComm *comms[MAX_TEST_RANKS];
    int64_t rows[MAX_TEST_RANKS]; /* each rank's value for every run-time size */
    int threads;
    PlaitArrays *outputs[MAX_TEST_RANKS];
    const PlaitError *errors[MAX_TEST_RANKS];
} Team;

Team team_new(int ranks);
void team_free(Team *team);
void team_set_rows(Team *team, int64_t rows);

/* Replaces the outputs and the errors. Inputs follow from their names and, unless replicated, from the rank.
 * Integers are the rank times 1,000. */
void team_run(Team *team, PlaitModule *module);

/* Neither team has an error, their outputs are close, and replicated ones have the same bits on all ranks. */
void expect_same_outputs(const Team *found, const Team *wanted, const PlaitModule *module, double tolerance);

#endif
