/* The orders in which a block's statements may run. The fusion passes take statements one at a time from
 * those that are ready, choosing the ones that fit the group that they are building. */
#ifndef PLAIT_PLAN_ORDER_H
#define PLAIT_PLAN_ORDER_H

#include "plan/nest.h"

typedef struct Item {
    Stmt *stmt;
    bool movable; /* made of nests, or a transfer on the main stream; any other keeps its place among the rest
                   */
    int waiting;
    VEC(struct Item *) successors;
    void *notes; /* the pass's own */
} Item;

typedef struct {
    Context *ctx;
    VEC(Item *) ready;
} Order;

Order order_of(Context *ctx, Block block);

/* Moves each let and create ahead of the nests before it, unless they write what it reads, so that it does
 * not keep them apart from those after it. */
void lift_declarations(Context *ctx, Block block);

/* Removes a ready item, and appends those that only waited for it. */
Stmt *order_take(Order *order, int at);

/* The two halves of that. */
Item *order_remove(Order *order, int at);
void order_release(Order *order, const Item *item);

#endif
