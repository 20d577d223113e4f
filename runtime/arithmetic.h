/* The loops that reduce and average, for each element type. */
#ifndef PLAIT_RUNTIME_ARITHMETIC_H
#define PLAIT_RUNTIME_ARITHMETIC_H

#include <plait/comm.h>

enum { TYPE_COUNT = PLAIT_F64 + 1 };

/* `to`, and `also` unless it is NULL, get `left` op `right`. Any two are the same memory or do not overlap.
 */
typedef void Reducer(void *to, void *also, const void *left, const void *right, size_t count);
typedef void Divider(void *data, size_t count, int divisor);

typedef struct {
    int shift;                      /* from elements to bytes */
    Reducer *reduce[PLAIT_AVERAGE]; /* an average adds, and then divides */
    Divider *divide;                /* NULL for bool */
} Arithmetic;

/* By PlaitType, in the best code for this processor. All give the same bits. */
const Arithmetic *arithmetic_here(void);

#endif
