/* What is known of the indices at one point of a plan, and what follows from it. Unlike the proofs of
 * ir/linear.h, these take ranges that depend on one another, and the conditions of branches. */
#ifndef PLAIT_PLAN_FLOW_FACTS_H
#define PLAIT_PLAN_FLOW_FACTS_H

#include "ir/linear.h"

/* A sum that is not negative. */
typedef struct {
    const Expr *sum;
    Linear linear;
} Fact;

/* A stack: to forget the latest, lower the count. The caller sees to it that equal expressions in it, and in
 * the questions, have equal values. */
typedef struct {
    Context *ctx;
    VEC(Fact) known;
} Facts;

void facts_add(Facts *facts, const Expr *sum);
void facts_add_range(Facts *facts, const Expr *var, const Expr *begin, const Expr *end);

/* Adds what a condition with that outcome says. If `rest` is not NULL it receives the parts that are no
 * inequalities, each as a bool that holds. */
void facts_assume(Facts *facts, const Expr *condition, bool outcome, Exprs *rest);

/* Proofs; false means "not shown". The first asks whether the facts from that position on cannot all hold
 * beside the earlier ones (refute.c). */
bool facts_clash(Facts *facts, int first);
bool facts_show(Facts *facts, const Expr *sum); /* that it is not negative */
bool facts_rule_out(Facts *facts, const Expr *condition, bool outcome);

/* A comparison, minimum or maximum of indices as its result, if the facts decide it; else as it is. */
const Expr *facts_decide(Facts *facts, const Expr *expr);

#endif
