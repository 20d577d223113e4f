/* Small systems of linear inequalities over the integers, and a proof that one has no solution. */
#ifndef PLAIT_PLAN_NORMAL_INEQUALITIES_H
#define PLAIT_PLAN_NORMAL_INEQUALITIES_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_UNKNOWNS = 24, MAX_INEQUALITIES = 96, MAX_FACTOR = 1 << 30 };

/* The constant, plus each unknown times its factor, is not negative. */
typedef struct {
    int64_t constant, factors[MAX_UNKNOWNS];
} Inequality;

/* What does not fit is left out, which can only cost a proof. */
typedef struct {
    int count;
    bool contradicts;
    Inequality rows[MAX_INEQUALITIES];
} System;

void system_add(System *system, Inequality row);

/* Uses the system up. False means "not shown". */
bool system_is_unsolvable(System *system);

#endif
