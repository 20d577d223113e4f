/* The prover: does a schedule put the right data in the right place, whatever the timing? */
#ifndef PLAIT_COLLECTIVE_PROVE_H
#define PLAIT_COLLECTIVE_PROVE_H

#include "ir/chunks.h"

/* In order of precedence. */
typedef enum {
    VERDICT_OK,
    VERDICT_MALFORMED,
    VERDICT_DEADLOCK,
    VERDICT_RACE,
    VERDICT_WRONG_RESULT
} VerdictKind;
const char *verdict_word(VerdictKind kind); /* "wrong-result" */

typedef struct {
    Pos pos;
    const char *text;
} StoryLine;

typedef struct {
    VerdictKind kind;
    const char *summary;  /* one line; empty if all is well */
    Pos pos;              /* the first place to look */
    VEC(StoryLine) story; /* the cycle of waits, the two racing steps, where a term came twice */

    /* The rest is known only of a schedule that is otherwise right. */
    int64_t deadlocks_above; /* the largest call, in bytes, below the first that deadlocks; 0 if none does */
    bool result_checked;     /* false for a custom collective without a postcondition */
    bool same_order;         /* ranks that get the same sum add its terms in the same order */
    bool overwrites_input;   /* out of place, it writes to the caller's input, first at `overwrite_pos` */
    Pos overwrite_pos;
} Verdict;

typedef struct {
    int slots;     /* of a connection; 0 is a rendezvous */
    int64_t bytes; /* the size of the call; 0 for one message to a step */
} ProofTerms;

/* Checks the form first, so the schedule may come from anywhere as long as its arrays are whole. A fault is a
 * verdict, not a failure. Time and memory are about linear in the chunks that the steps move. */
Verdict prove(Context *ctx, const Schedule *schedule, ProofTerms terms);

/* Only the result of the program as it is written: ok or wrong-result. */
Verdict judge_chunks(Context *ctx, const ChunkProgram *program);

#endif
