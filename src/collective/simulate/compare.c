/* Ranks schedules at each size, and bisects for the sizes at which the lead changes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "collective/simulate/simulator.h"

#define EQUAL_WITHIN 1e-6
#define CROSSOVER_WITHIN 0.005

enum { NO_LEADER = -1 };

typedef struct {
    Context *ctx;
    const Simulator *const *simulators;
    int count;
} Field;

static bool is_faster(double one, double other) {
    return one >= 0 && (other < 0 || one < other * (1 - EQUAL_WITHIN));
}

static Prediction predict(const Field *field, int64_t bytes) {
    const Prediction prediction = {bytes, NEW_ARRAY(field->ctx, double, field->count),
                                   NEW_ARRAY(field->ctx, int, field->count)};
    for (int number = 0; number < field->count; number++) {
        const Simulator *simulator = field->simulators[number];
        const double seconds =
            simulator_deadlocks(simulator, bytes) ? NO_TIME : simulate(field->ctx, simulator, bytes);
        prediction.seconds[number] = seconds;
        int place = number;
        for (; place > 0 && is_faster(seconds, prediction.seconds[prediction.ranking[place - 1]]); place--)
            prediction.ranking[place] = prediction.ranking[place - 1];
        prediction.ranking[place] = number;
    }
    return prediction;
}

/* A tie does not take the lead from its holder. */
static int leader_at(const Prediction *prediction, int holder) {
    const int first = prediction->ranking[0];
    if (prediction->seconds[first] < 0) return NO_LEADER;
    return is_faster(prediction->seconds[first], prediction->seconds[holder]) ? first : holder;
}

/* The holder leads at `low` and not at `high`. */
static Prediction first_loss(const Field *field, int holder, int64_t low, Prediction high) {
    while (high.bytes > low + 1 && (double)high.bytes > (double)low * (1 + CROSSOVER_WITHIN)) {
        const int64_t middle = (int64_t)sqrt((double)low * (double)high.bytes);
        const Prediction between = predict(field, middle > low ? middle : low + 1);
        if (leader_at(&between, holder) == holder)
            low = between.bytes;
        else
            high = between;
    }
    return high;
}

static void find_crossovers(const Field *field, Comparison *comparison) {
    int holder = comparison->predictions.at[0].ranking[0];
    int64_t low = comparison->predictions.at[0].bytes;
    EACH (sample, comparison->predictions) {
        while (leader_at(sample, holder) != holder) {
            const Prediction loss = first_loss(field, holder, low, *sample);
            const int next = leader_at(&loss, holder);
            if (next == NO_LEADER) return;
            PUSH(field->ctx, comparison->crossovers, (Crossover){loss.bytes, holder, next});
            holder = next;
            low = loss.bytes;
        }
        low = sample->bytes;
    }
}

static int compare_sizes(const void *one, const void *other) {
    const int64_t a = *(const int64_t *)one, b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

Comparison compare_schedules(Context *ctx, const Simulator *const *simulators, int count,
                             const int64_t *sizes, int size_count) {
    int64_t *sorted = memcpy(NEW_ARRAY(ctx, int64_t, size_count), sizes, (size_t)size_count * sizeof *sizes);
    qsort(sorted, (size_t)size_count, sizeof *sorted, compare_sizes);
    require_simulated_size(ctx, sorted[size_count - 1]);
    for (int number = 0; number < count; number++) simulator_require_size(ctx, simulators[number], sorted[0]);
    const Field field = {ctx, simulators, count};
    Comparison comparison = {0};
    for (int at = 0; at < size_count; at++)
        if (!at || sorted[at] != sorted[at - 1])
            PUSH(ctx, comparison.predictions, predict(&field, sorted[at]));
    if (count > 1 && comparison.predictions.count > 1) find_crossovers(&field, &comparison);
    return comparison;
}
