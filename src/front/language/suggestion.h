/* Finds the candidate that a misspelt name most likely stands for. */
#ifndef PLAIT_FRONT_LANGUAGE_SUGGESTION_H
#define PLAIT_FRONT_LANGUAGE_SUGGESTION_H

#include "base/context.h"

typedef struct {
    const char *wrong, *best;
    int distance;
} Suggestion;
void suggest_name(Suggestion *suggestion, const char *candidate);
const char *suggestion_text(Context *ctx, Suggestion suggestion); /* "; did you mean 'x'?" or "" */

#endif
