/* Dependences between statements, by the tensors that they touch. */
#include "plan/order.h"

#include <string.h>

typedef struct {
    Item *writer;
    VEC(Item *) readers; /* since that write */
} History;

static void must_follow(Context *ctx, Item *item, Item *earlier) {
    if (!earlier || earlier == item || (earlier->successors.count && LAST(earlier->successors) == item))
        return;
    PUSH(ctx, earlier->successors, item);
    item->waiting++;
}

static void touch(Context *ctx, History *history, Item *item, bool writes) {
    must_follow(ctx, item, history->writer);
    if (!writes) {
        PUSH(ctx, history->readers, item);
        return;
    }
    EACH (reader, history->readers) must_follow(ctx, item, *reader);
    history->readers.count = 0;
    history->writer = item;
}

Order order_of(Context *ctx, Block block) {
    Order order = {.ctx = ctx};
    Table histories = {0};
    History everything = {0}, transfers = {0};
    EACH (stmt, block) {
        Item *item = NEW(ctx, Item);
        const bool is_transfer = (*stmt)->kind == STMT_TRANSFER && !(*stmt)->transfer.stream;
        *item = (Item){.stmt = *stmt, .movable = is_transfer || is_made_of_nests(*stmt)};
        if (is_transfer) touch(ctx, &transfers, item, true);
        touch(ctx, &everything, item, !item->movable);
        const Accesses accesses = item->movable ? all_accesses(ctx, *stmt) : (Accesses){0};
        EACH (access, accesses)
            touch(ctx, RECORD(ctx, &histories, access->tensor, History), item, access->writes);
        if (!item->waiting) PUSH(ctx, order.ready, item);
    }
    return order;
}

void lift_declarations(Context *ctx, Block block) {
    enum { MAX_PASSED = 64 };
    for (int from = 1; from < block.count; from++) {
        Stmt *stmt = block.at[from];
        if (stmt->kind != STMT_LET && stmt->kind != STMT_CREATE) continue;
        const Accesses loads = own_accesses(ctx, stmt);
        for (int at = from; at > 0 && from - at < MAX_PASSED && is_made_of_nests(block.at[at - 1]); at--) {
            if (loads.count && accesses_conflict(loads, all_accesses(ctx, block.at[at - 1]))) break;
            block.at[at] = block.at[at - 1];
            block.at[at - 1] = stmt;
        }
    }
}

Item *order_remove(Order *order, int at) {
    Item *item = order->ready.at[at];
    order->ready.count--;
    memmove(order->ready.at + at, order->ready.at + at + 1,
            (size_t)(order->ready.count - at) * sizeof(Item *));
    return item;
}

void order_release(Order *order, const Item *item) {
    EACH (successor, item->successors)
        if (--(*successor)->waiting == 0) PUSH(order->ctx, order->ready, *successor);
}

Stmt *order_take(Order *order, int at) {
    const Item *item = order_remove(order, at);
    order_release(order, item);
    return item->stmt;
}
