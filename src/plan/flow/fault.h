/* When a subscript is out of range, as a condition that can be taken out of the loops and branches around it:
 * outside a loop, it says that some iteration is at fault. */
#ifndef PLAIT_PLAN_FLOW_FAULT_H
#define PLAIT_PLAN_FLOW_FAULT_H

#include "ir/plan.h"
#include "plan/flow/facts.h"

typedef struct {
    Exprs sums, flags;    /* there is a fault if no sum is negative and all flags hold */
    const Expr *offender; /* a value of the subscript that is then out of range */
    bool exact;           /* if not, there is a fault only if they hold, which still serves for a proof */
} Fault;

/* `inside` holds the facts at the top of the body. */
Fault fault_outside_loop(Facts *inside, Fault fault, const Expr *var, const Expr *begin, const Expr *end,
                         int64_t step);

/* Drops the sums that go without saying. False if the facts rule the fault out. */
bool fault_simplify(Facts *facts, Fault *fault);

/* The check that fails just if an exact fault occurs. */
Check fault_check(Facts *facts, Fault fault, const char *message);

/* The integer of at most 32 bits that the subscript is a cast of, or NULL. */
static inline const Expr *narrow_subscript(const Expr *index) {
    const Expr *integer = index->op == OP_CAST ? index->args[0] : NULL;
    return integer && dtype_is_integer(integer->type) && dtype_bytes(integer->type) <= 4 ? integer : NULL;
}

/* Turns the checks in maps, and in the loops that might become maps, into notes of the offending value, which
 * are checked afterwards. What follows a failed check in its block is skipped, unless the check is a key of
 * `clamped`, which has the extent that its subscript was clamped to (defer.c). */
void defer_checks(Function *fn, const Table *clamped);

/* Whether defer_checks() takes the checks out of this statement, which none of that kind surrounds. */
bool defers_checks(const Stmt *stmt);

#endif
