/* Which statements of one block use each tensor, for the passes that move values along a block. */
#ifndef PLAIT_PLAN_NORMAL_SURVEY_H
#define PLAIT_PLAN_NORMAL_SURVEY_H

#include "plan/access.h"

typedef VEC(int) Positions;

typedef struct {
    Positions readers, writers;
    int first, last; /* of all those */
    bool created;    /* by a statement of this very block, at `creation` */
    int creation;
    bool used_whole; /* by a statement that names it without a place */
} Users;

typedef struct {
    Context *ctx;
    Block block; /* statements that are dropped become NULL */
    Table users;
    int *labels, *exits; /* how many of each come before a position */
} Survey;

Survey survey_of(Context *ctx, Block block);
Users *users_of(Survey *survey, const Tensor *tensor);
void survey_note(Survey *survey, const Tensor *tensor, bool writes, int position);
Block survey_remaining(const Survey *survey);

/* Whether control may come in from elsewhere after `from`, up to `to`. */
bool label_between(const Survey *survey, int from, int to);

/* Whether a statement from `from` on, and before `to`, may not be followed by the next. */
bool exit_between(const Survey *survey, int from, int to);

/* Whether any of them lies strictly between the two. */
bool any_between(Positions positions, int from, int to);

/* Sets of statement kinds. */
#define KIND(kind) (UINT32_C(1) << (kind))
uint32_t kinds_in(Block block); /* at any depth */

#endif
