/* The history only grows: restoring and forgetting are changes too. */
#include "plan/flow/known.h"

typedef struct Held {
    const Expr *value;
    int restored_in;
} Held;

const Expr *known_value(const KnownValues *known, const Tensor *tensor) {
    const Held *held = table_get(&known->by_tensor, tensor);
    return held ? held->value : NULL;
}

static void change(KnownValues *known, Held *held, const Expr *value) {
    if (held->value == value) return;
    PUSH(known->ctx, known->changes, (Change){held, held->value});
    held->value = value;
}

void known_set(KnownValues *known, const Tensor *tensor, const Expr *value) {
    if (!tensor->rank) change(known, RECORD(known->ctx, &known->by_tensor, tensor, Held), value);
}

void known_restore(KnownValues *known, int point) {
    const int end = known->changes.count, turn = ++known->restorations;
    for (int at = point; at < end; at++) {
        const Change first = known->changes.at[at];
        if (first.held->restored_in == turn) continue;
        first.held->restored_in = turn;
        change(known, first.held, first.before);
    }
}

void known_forget_since(KnownValues *known, int point) {
    const int end = known->changes.count;
    for (int at = point; at < end; at++) change(known, known->changes.at[at].held, NULL);
}
