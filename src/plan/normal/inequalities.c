/* Fourier-Motzkin elimination, with each inequality tightened to the integers. */
#include "plan/normal/inequalities.h"

#include <stdlib.h>
#include <string.h>

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

void system_add(System *system, Inequality row) {
    int64_t divisor = 0;
    for (int at = 0; at < MAX_UNKNOWNS; at++) {
        if (llabs(row.factors[at]) > MAX_FACTOR) return;
        if (row.factors[at]) divisor = common_divisor(llabs(row.factors[at]), divisor);
    }
    system->contradicts |= !divisor && row.constant < 0;
    if (!divisor || llabs(row.constant) > MAX_FACTOR) return;
    for (int at = 0; at < MAX_UNKNOWNS && divisor > 1; at++) row.factors[at] /= divisor;
    row.constant = (row.constant - (row.constant < 0 ? divisor - 1 : 0)) / divisor;
    for (Inequality *known = system->rows; known < system->rows + system->count; known++) {
        if (memcmp(known->factors, row.factors, sizeof row.factors) != 0) continue;
        if (row.constant < known->constant) known->constant = row.constant;
        return;
    }
    if (system->count < MAX_INEQUALITIES) system->rows[system->count++] = row;
}

/* One that makes few new rows. Those with a factor of 1 go first, since they lose no integer information. */
static int next_unknown(const System *system) {
    int best = 0, least = INT32_MAX;
    for (int at = 0; at < MAX_UNKNOWNS; at++) {
        int lower = 0, upper = 0, scaled = 0;
        for (int row = 0; row < system->count; row++) {
            const int64_t factor = system->rows[row].factors[at];
            lower += factor > 0, upper += factor<0, scaled |= llabs(factor)> 1;
        }
        const int cost = lower * upper * (scaled ? MAX_INEQUALITIES : 1);
        if (lower + upper && cost < least) best = at, least = cost;
    }
    return best;
}

static Inequality without_unknown(const Inequality *lower, const Inequality *upper, int unknown) {
    const int64_t a = -upper->factors[unknown], b = lower->factors[unknown];
    Inequality sum = {.constant = a * lower->constant + b * upper->constant};
    for (int at = 0; at < MAX_UNKNOWNS; at++)
        sum.factors[at] = a * lower->factors[at] + b * upper->factors[at];
    return sum;
}

static void eliminate(System *system, int unknown) {
    Inequality bounds[MAX_INEQUALITIES];
    int count = 0, kept = 0;
    for (int at = 0; at < system->count; at++)
        *(system->rows[at].factors[unknown] ? &bounds[count++] : &system->rows[kept++]) = system->rows[at];
    system->count = kept;
    for (int lower = 0; lower < count; lower++)
        for (int upper = 0; upper < count && bounds[lower].factors[unknown] > 0; upper++)
            if (bounds[upper].factors[unknown] < 0)
                system_add(system, without_unknown(&bounds[lower], &bounds[upper], unknown));
}

bool system_is_unsolvable(System *system) {
    while (system->count && !system->contradicts) eliminate(system, next_unknown(system));
    return system->contradicts;
}
