/* Builds a verdict, and the words in which its story names steps and chunks. */
#ifndef PLAIT_COLLECTIVE_PROVE_STORY_H
#define PLAIT_COLLECTIVE_PROVE_STORY_H

#include "collective/prove.h"

typedef struct {
    Context *ctx;  /* of the verdict */
    Context *work; /* of everything else */
    Verdict verdict;
} Case;

Case case_open(Context *ctx);
Verdict case_close(Case *open);

/* Gives false, as do all the prover's checks when they find a fault. */
bool convict(Case *open, VerdictKind kind, Pos pos, const char *format, ...) PRINTF_LIKE(4, 5);
void tell(Case *open, Pos pos, const char *format, ...) PRINTF_LIKE(3, 4);

const char *plural(int64_t count); /* "s" or "" */
const char *area_name(Area area);
const char *chunks_name(Context *ctx, Address first, int count); /* "input[3]", "scratch[0..4]" */

#endif
