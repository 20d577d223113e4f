/* Lifetimes and slots of temporaries, and analyse-allocation, the pass that asks for them. */
#include "plan/allocation.h"

#include "plan/nest.h"
#include "plan/passes.h"
#include "plan/size_bounds.h"

enum { PAGE_BYTES = 4096, MAX_SLOTS_COMPARED = 256 };

typedef struct {
    const Expr *bytes;
    const Placement *holder;
} Slot;
typedef VEC(Slot) Slots;

int64_t elements_on_stack(const Tensor *tensor) {
    if (tensor->storage != STORAGE_REGISTER) return -1;
    int64_t elements = 1;
    for (int at = 0; at < tensor->rank; at++) {
        const int64_t extent = expr_integer_or(tensor->shape[at], -1);
        if (extent < 0 || __builtin_mul_overflow(elements, extent, &elements)) return -1;
    }
    return elements <= MAX_STACK_BYTES / dtype_bytes(tensor->type) ? elements : -1;
}

static const Expr *bytes_in_whole_lines(Context *ctx, const Tensor *tensor) {
    const Expr *bytes = expr_index(ctx, dtype_bytes(tensor->type));
    for (int at = 0; at < tensor->rank; at++)
        bytes = expr_mul(ctx, bytes, at_least_zero(ctx, tensor->shape[at]));
    return expr_times(ctx, expr_ceil_div(ctx, bytes, expr_index(ctx, LINE_BYTES)), LINE_BYTES);
}

/* A queued transfer uses its tensors until a wait in the pool's own block is sure to cover it. */
typedef struct {
    Block queued;
    int over;               /* of those */
    int events[MAX_EVENTS]; /* how many of them each stands for, at the least */
} InFlight;

static void follow_transfers(Context *ctx, InFlight *flight, Stmt *stmt, Tensors *in_use) {
    Block transfers = {0};
    block_transfers(ctx, block_of(ctx, stmt), &transfers);
    EACH (transfer, transfers)
        if ((*transfer)->transfer.stream) PUSH(ctx, flight->queued, *transfer);
    if (stmt->kind != STMT_RECORD && stmt->kind != STMT_WAIT) return;
    const int64_t event = expr_integer_or(stmt->event.number, -1);
    if (event < 0) return;
    if (stmt->kind == STMT_RECORD)
        flight->events[event] = stmt->event.stream ? flight->queued.count : 0;
    else
        for (; flight->over < flight->queued.count && flight->over < flight->events[event]; flight->over++)
            block_tensors(ctx, block_of(ctx, flight->queued.at[flight->over]), in_use);
}

static void find_stream_work(Stmt *stmt, void *found) {
    *(bool *)found |= stmt->kind == STMT_TRANSFER || stmt->kind == STMT_RECORD || stmt->kind == STMT_WAIT;
}

/* The sides of a branch count as one after the other, so that their temporaries can share memory too. A
 * loop is one step, so what it carries from turn to turn is safe. */
static void add_steps(Context *ctx, Block *steps, Block block) {
    EACH (each, block) {
        Stmt *stmt = *each;
        bool opaque = stmt->kind != STMT_TIMED && (stmt->kind != STMT_IF || stmt->branch.condition->loads);
        if (!opaque) block_visit((Block){each, 1, 1}, find_stream_work, &opaque);
        if (opaque) {
            PUSH(ctx, *steps, stmt);
            continue;
        }
        add_steps(ctx, steps, stmt->body);
        if (stmt->kind == STMT_IF) add_steps(ctx, steps, stmt->branch.otherwise);
    }
}

/* A jump backwards makes a loop of the steps from its label on. Loops that overlap count as one. */
typedef struct {
    Table labels; /* the steps of those passed so far */
    int step;
    int *first, *last; /* for each step: of the loop that it is in, or itself */
} Cycles;

static void follow_jump(Stmt *stmt, void *data) {
    Cycles *cycles = data;
    const int *label = stmt->kind == STMT_JUMP ? table_get(&cycles->labels, stmt->label) : NULL;
    if (label) cycles->last[*label] = cycles->step;
}

static void extend_over_cycles(Context *ctx, Pool *pool, Block steps) {
    Cycles cycles = {.first = NEW_ARRAY(ctx, int, steps.count), .last = NEW_ARRAY(ctx, int, steps.count)};
    for (int at = 0; at < steps.count; at++) {
        cycles.step = cycles.last[at] = at;
        if (steps.at[at]->kind == STMT_LABEL) *RECORD(ctx, &cycles.labels, steps.at[at]->label, int) = at;
        if (cycles.labels.count) block_visit((Block){&steps.at[at], 1, 1}, follow_jump, &cycles);
    }
    for (int first = 0, last = 0; first < steps.count; first = ++last) {
        for (int at = first; at <= last; at++)
            if (cycles.last[at] > last) last = cycles.last[at];
        for (int at = first; at <= last; at++) cycles.first[at] = first, cycles.last[at] = last;
    }
    EACH (placement, pool->placements) {
        placement->first = cycles.first[placement->first];
        placement->last = cycles.last[placement->last];
    }
}

static void find_lifetimes(Context *ctx, Pool *pool, Block block) {
    Table last_uses = {0};
    InFlight flight = {0};
    for (int at = 0; at < block.count; at++) {
        Tensors tensors = {0};
        block_tensors(ctx, block_of(ctx, block.at[at]), &tensors);
        follow_transfers(ctx, &flight, block.at[at], &tensors);
        for (; at == block.count - 1 && flight.over < flight.queued.count; flight.over++)
            block_tensors(ctx, block_of(ctx, flight.queued.at[flight.over]), &tensors);
        EACH (tensor, tensors) {
            if ((*tensor)->role != ROLE_TEMPORARY || (*tensor)->created ||
                ((*tensor)->scope == SCOPE_GLOBAL) != !pool->owner)
                continue;
            if (!table_get(&last_uses, *tensor))
                PUSH(ctx, pool->placements, (Placement){.tensor = *tensor, .first = at});
            *RECORD(ctx, &last_uses, *tensor, int) = at;
        }
    }
    EACH (placement, pool->placements) placement->last = *RECORD(ctx, &last_uses, placement->tensor, int);
}

/* The free slot that is closest in size. Sizes that are not constant must be equal. */
static int best_free_slot(Slots slots, const Expr *bytes, int time) {
    int best = -1;
    int64_t least = INT64_MAX;
    for (int at = slots.count - 1; at >= 0 && slots.count - at <= MAX_SLOTS_COMPARED; at--) {
        const Slot slot = slots.at[at];
        if (slot.holder->last >= time ||
            (slot.bytes != bytes && !(expr_is_const(slot.bytes) && expr_is_const(bytes))))
            continue;
        const int64_t gap = slot.bytes == bytes ? 0 : slot.bytes->value.integer - bytes->value.integer;
        if ((gap < 0 ? -gap : gap) < least) best = at, least = gap < 0 ? -gap : gap;
    }
    return best;
}

/* By halves, since each addition takes time for all the terms so far. */
static const Expr *sum_of(Context *ctx, const Expr *const *terms, int count) {
    if (count < 2) return count ? terms[0] : expr_index(ctx, 0);
    return expr_add(ctx, sum_of(ctx, terms, count / 2), sum_of(ctx, terms + count / 2, count - count / 2));
}

static void assign_slots(Context *ctx, Pool *pool) {
    Slots slots = {0};
    EACH (placement, pool->placements) {
        const Expr *bytes = bytes_in_whole_lines(ctx, placement->tensor);
        placement->slot = best_free_slot(slots, bytes, placement->first);
        if (placement->slot < 0) {
            placement->slot = slots.count;
            PUSH(ctx, slots, (Slot){.bytes = bytes, .holder = placement});
            continue;
        }
        Slot *slot = &slots.at[placement->slot];
        placement->follows = slot->holder->tensor;
        *slot = (Slot){.bytes = expr_binary(ctx, OP_MAX, slot->bytes, bytes), .holder = placement};
    }
    EACH (slot, slots) {
        /* Buffers a whole number of pages apart would make their loads wait for each other's stores. */
        const bool whole_pages = expr_integer_or(slot->bytes, 1) % PAGE_BYTES == 0;
        PUSH(ctx, pool->slots, expr_plus(ctx, slot->bytes, whole_pages ? LINE_BYTES : 0));
    }
    pool->bytes = sum_of(ctx, pool->slots.at, pool->slots.count);
}

static bool has_private_buffers(Context *ctx, Block block) {
    Tensors tensors = {0};
    block_tensors(ctx, block, &tensors);
    EACH (tensor, tensors)
        if ((*tensor)->scope != SCOPE_GLOBAL && !(*tensor)->created) return true;
    return false;
}

/* Shared and local buffers hold nothing from one tile to the next, so their lifetimes lie within one. */
static Block one_tile(Context *ctx, const Stmt *parts) {
    const Block body = parts->body;
    if (!body.count || LAST(body)->kind != STMT_LOOP ||
        has_private_buffers(ctx, (Block){body.at, body.count - 1, 0}))
        return body;
    return LAST(body)->body;
}

typedef struct {
    Context *ctx;
    Allocation *allocation;
} Pooling;

static void add_pool(const Pooling *pooling, Stmt *owner, Block block) {
    Pool pool = {.owner = owner};
    Block steps = {0};
    add_steps(pooling->ctx, &steps, block);
    find_lifetimes(pooling->ctx, &pool, steps);
    extend_over_cycles(pooling->ctx, &pool, steps);
    assign_slots(pooling->ctx, &pool);
    PUSH(pooling->ctx, pooling->allocation->pools, pool);
}

static void add_private_pool(Surroundings *around, Stmt *stmt, void *data) {
    const Pooling *pooling = data;
    if (stmt->kind != STMT_MAP || stmt->map.level != MAP_CORES) return;
    add_pool(pooling, stmt, one_tile(pooling->ctx, stmt));
    Pool *pool = &LAST(pooling->allocation->pools);
    if (pool->placements.count) pool->copies = most_iterations(around, stmt->map.axes);
}

static const void *compute_allocation(const Function *fn) {
    Pooling pooling = {fn->module->ctx, NEW(fn->module->ctx, Allocation)};
    add_pool(&pooling, NULL, fn->body);
    visit_surrounded(fn, add_private_pool, &pooling);
    return pooling.allocation;
}

const Analysis analysis_allocation = {.name = "allocation", .compute = compute_allocation};

const Pass pass_analyse_allocation = {.name = "analyse-allocation",
                                      .summary = "find the temporaries' lifetimes, and let them share memory",
                                      .level = LEVEL_PLAN,
                                      .needs = ANALYSIS_BIT(ANALYSIS_ALLOCATION)};
