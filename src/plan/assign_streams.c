/* assign-streams: a transfer that some kernel can overlap goes on the stream of transfers. The wait for it
 * stands before the first statement that needs its buffers, and kernels that do not need them go ahead of
 * that. An event is recorded only where a wait refers to it: since transfers end in order, one wait covers
 * all before it. */
#include "base/text.h"
#include "plan/access.h"
#include "plan/passes.h"

enum { MAX_LOOKAHEAD = 32 };

typedef struct {
    Stmt *stmt;
    Accesses accesses;
    const Stmt *overlapping; /* of a transfer: the first kernel that runs while it is in flight */
    Stmt *record;            /* that follows it */
} Entry;

typedef struct {
    Function *fn;
    int *events; /* used in the function so far */
    VEC(Entry *) placed, in_flight;
} Scheduler;

static Entry *entry_of(Context *ctx, Stmt *stmt) {
    Entry *entry = NEW(ctx, Entry);
    *entry = (Entry){.stmt = stmt, .accesses = tensor_accesses(ctx, stmt)};
    return entry;
}

/* How many of the transfers in flight must be over before the statement runs. */
static int transfers_needed(const Scheduler *scheduler, const Entry *entry) {
    int count = scheduler->in_flight.count;
    while (count && !accesses_conflict(scheduler->in_flight.at[count - 1]->accesses, entry->accesses))
        count--;
    return count;
}

/* Transfers that nothing has overlapped stay on the main stream. Past the last event the numbers start again,
 * which can only make a wait cover more. */
static void wait_for(Scheduler *scheduler, int count) {
    Context *ctx = scheduler->fn->module->ctx;
    Entry *last = NULL;
    for (int at = 0; at < count; at++)
        if (scheduler->in_flight.at[at]->overlapping) last = scheduler->in_flight.at[at];
    if (last) {
        const Expr *event = expr_index(ctx, (*scheduler->events)++ % MAX_EVENTS);
        last->record = stmt_record(ctx, last->stmt->pos, event, STREAM_TRANSFERS);
        PUSH(ctx, scheduler->placed, entry_of(ctx, stmt_wait(ctx, last->stmt->pos, event)));
    }
    if (!count) return;
    scheduler->in_flight.at += count;
    scheduler->in_flight.count -= count;
    scheduler->in_flight.capacity -= count;
}

/* Transfers that came with a stream have their waits already. */
static bool is_unassigned(const Stmt *stmt) {
    return stmt->kind == STMT_TRANSFER && !stmt->transfer.stream;
}

static const Stmt *first_kernel(const Stmt *stmt) {
    const Stmt *found = stmt->kind == STMT_KERNEL ? stmt : NULL;
    for (int at = 0; !found && at < stmt->body.count; at++) found = first_kernel(stmt->body.at[at]);
    return found;
}

static void place(Scheduler *scheduler, Entry *entry) {
    Context *ctx = scheduler->fn->module->ctx;
    if (is_unassigned(entry->stmt) && !entry->stmt->transfer.exchange.uneven)
        PUSH(ctx, scheduler->in_flight, entry);
    else
        wait_for(scheduler, transfers_needed(scheduler, entry));
    PUSH(ctx, scheduler->placed, entry);
    const Stmt *kernel = first_kernel(entry->stmt);
    EACH (transfer, scheduler->in_flight)
        if (!(*transfer)->overlapping) (*transfer)->overlapping = kernel;
}

/* The first kernel that needs no wait and may pass the kernels before it; else the first statement. */
static int choose_next(const Scheduler *scheduler, Entry *const *entries, int count) {
    for (int at = 0; at < count && at < MAX_LOOKAHEAD && entries[at]->stmt->kind == STMT_KERNEL; at++) {
        bool is_free = !transfers_needed(scheduler, entries[at]);
        for (int earlier = 0; is_free && earlier < at; earlier++)
            is_free = !accesses_conflict(entries[earlier]->accesses, entries[at]->accesses);
        if (is_free) return at;
    }
    return 0;
}

static void emit(const Scheduler *scheduler, const Entry *entry, Block *out) {
    Context *ctx = scheduler->fn->module->ctx;
    PUSH(ctx, *out, entry->stmt);
    if (entry->record) PUSH(ctx, *out, entry->record);
    if (!is_unassigned(entry->stmt)) return;
    const Exchange *exchange = &entry->stmt->transfer.exchange;
    entry->stmt->transfer.stream = entry->overlapping ? STREAM_TRANSFERS : STREAM_MAIN;
    remark(scheduler->fn, TOPIC_COLLECTIVE, NULL, exchange->output, "its %s %s",
           exchange_name(exchange->kind),
           entry->overlapping ? format(ctx, "runs on the stream of transfers, beside kernel %s",
                                       entry->overlapping->kernel.name)
                              : "stays on the main stream, since no kernel could overlap it");
}

static void schedule_block(Function *fn, Block *block, int *events) {
    Context *ctx = fn->module->ctx;
    EACH (stmt, *block) {
        if ((*stmt)->kind != STMT_KERNEL) schedule_block(fn, &(*stmt)->body, events);
        if ((*stmt)->kind == STMT_IF) schedule_block(fn, &(*stmt)->branch.otherwise, events);
    }
    Scheduler scheduler = {.fn = fn, .events = events};
    Entry **entries = NEW_ARRAY(ctx, Entry *, block->count);
    for (int at = 0; at < block->count; at++) entries[at] = entry_of(ctx, block->at[at]);
    for (int at = 0; at < block->count; at++) {
        int chosen = at + choose_next(&scheduler, entries + at, block->count - at);
        place(&scheduler, entries[chosen]);
        for (; chosen > at; chosen--) entries[chosen] = entries[chosen - 1];
    }
    wait_for(&scheduler, scheduler.in_flight.count);
    *block = (Block){0};
    EACH (entry, scheduler.placed) emit(&scheduler, *entry, block);
}

static void assign_streams(Function *fn) {
    if (fn->module->ranks) schedule_block(fn, &fn->body, &(int){0});
}

const Pass pass_assign_streams = {.name = "assign-streams",
                                  .summary = "let kernels overlap the transfers that they do not need",
                                  .level = LEVEL_PLAN,
                                  .spoils = ALL_ANALYSES,
                                  .on_function = assign_streams};
