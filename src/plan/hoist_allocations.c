/* hoist-allocations: decides where each created temporary lives, and each one whose storage the user chose.
 *
 * Small ones go on the stack, and are created once at the start of their C function. Those that the sizes
 * bound become ordinary temporaries, which the workspace holds. The rest stay as they are, and get memory
 * that grows. Inside a map over the cores, each worker has its own. */
#include "base/text.h"
#include "ir/ir_text.h"
#include "plan/allocation.h"
#include "plan/nest.h"
#include "plan/passes.h"
#include "plan/size_bounds.h"

enum {
    UNASKED_STACK_BYTES = 512, /* of one temporary whose storage is open */
    FRAME_BYTES = 65536        /* of all in one C function */
};

/* A block that becomes a C function. */
typedef struct {
    Block *body;
    Block creates; /* to go first */
    int64_t stack_bytes;
    bool on_cores;
    bool counted; /* the sizes bound the number of its workers */
} Home;

typedef struct {
    Home *home;           /* NULL for the function's own */
    Home *worker;         /* a map over the cores that uses it */
    const Expr *elements; /* at most; NULL if the sizes do not say */
    int64_t limit;        /* the same for any sizes, or UNLIMITED */
    bool moved;           /* its create is no longer where it was */
} Life;

typedef struct {
    Function *fn;
    Context *ctx;
    const Uses *uses;
    Table homes, lives; /* by body and by tensor */
    Home *outermost;
    Table offsets; /* the tensors to flatten */
} Hoist;

static Home *home_in(Hoist *hoist, Block *body) {
    Home *home = RECORD(hoist->ctx, &hoist->homes, body, Home);
    home->body = body;
    return home;
}

static Life *life_of(Hoist *hoist, const Tensor *tensor) {
    return RECORD(hoist->ctx, &hoist->lives, tensor, Life);
}

static int64_t limit_of(const Expr *bound) {
    const bool clamped = bound->op == OP_MAX && expr_equals(bound->args[1], 0);
    const int64_t limit = extent_limit(clamped ? bound->args[0] : bound);
    return limit < 0 ? 0 : limit;
}

static void measure(Surroundings *around, const Tensor *tensor, Life *life) {
    Context *ctx = around->fn->module->ctx;
    life->elements = expr_index(ctx, life->limit = 1);
    for (int at = 0; at < tensor->rank; at++) {
        const Expr *most = most_in_sizes(around, tensor->shape[at]);
        life->elements = most && life->elements ? expr_mul(ctx, life->elements, most) : NULL;
        if (!most || __builtin_mul_overflow(life->limit, limit_of(most), &life->limit))
            life->limit = UNLIMITED;
    }
}

static void survey_workers(Hoist *hoist, Surroundings *around, Stmt *cores) {
    Home *home = home_in(hoist, &cores->body);
    home->on_cores = true;
    Tensors tensors = {0};
    block_tensors(hoist->ctx, cores->body, &tensors);
    bool has_own = false;
    EACH (tensor, tensors) {
        life_of(hoist, *tensor)->worker = home;
        has_own |=
            (*tensor)->created || (*tensor)->scope != SCOPE_GLOBAL || (*tensor)->storage != STORAGE_ANY;
    }
    home->counted = has_own && most_iterations(around, cores->map.axes);
}

static void survey(Surroundings *around, Stmt *stmt, void *data) {
    Hoist *hoist = data;
    if (stmt->kind == STMT_MAP && stmt->map.level == MAP_CORES) survey_workers(hoist, around, stmt);
    if (stmt->kind != STMT_CREATE) return;
    Life *life = life_of(hoist, stmt->created);
    Stmt *owner = around->cores ? around->cores : around->kernel;
    life->home = owner ? home_in(hoist, &owner->body) : NULL;
    measure(around, stmt->created, life);
}

static void create_first(Hoist *hoist, Tensor *tensor, Home *home) {
    life_of(hoist, tensor)->moved = true;
    PUSH(hoist->ctx, home->creates, stmt_create(hoist->ctx, tensor));
}

/* The elements keep their order for the shape of the moment, which gemms and foreign code count on. */
static void take_largest_shape(Hoist *hoist, Tensor *tensor) {
    if (life_of(hoist, tensor)->elements != tensor_elements(hoist->ctx, tensor))
        table_add(hoist->ctx, &hoist->offsets, tensor);
}

static bool asks_for_stack(const Tensor *tensor) {
    return tensor->storage == STORAGE_REGISTER || tensor->storage == STORAGE_GPU_SHARED;
}

static bool put_on_stack(Hoist *hoist, Tensor *tensor, Home *home) {
    Life *life = life_of(hoist, tensor);
    const bool open = tensor->storage == STORAGE_ANY && tensor->created && tensor->scope == SCOPE_GLOBAL;
    if (!asks_for_stack(tensor) && !open) return false;
    const int64_t count = life->limit;
    const int size = dtype_bytes(tensor->type);
    if (count <= (open ? UNASKED_STACK_BYTES : MAX_STACK_BYTES) / size &&
        home->stack_bytes + count * size <= FRAME_BYTES) {
        home->stack_bytes += count * size;
        tensor->storage = STORAGE_REGISTER;
        life->elements = expr_index(hoist->ctx, count);
        take_largest_shape(hoist, tensor);
        create_first(hoist, tensor, home);
        remark(hoist->fn, TOPIC_BUFFER, NULL, tensor, "on the stack%s",
               home->on_cores ? " of each worker" : "");
        return true;
    }
    if (open) return false;
    tensor->storage = STORAGE_HEAP;
    remark(hoist->fn, TOPIC_BUFFER, NULL, tensor, "not on the stack, %s",
           count == UNLIMITED ? "since its size is not a constant" : "which has too little room for it");
    return false;
}

static bool touches(Context *ctx, Block block, const Tensor *tensor) {
    const Use use = use_of(uses_in(ctx, block), tensor);
    return use.reads || use.writes;
}

static bool creates(Block block, const Tensor *tensor) {
    EACH (stmt, block)
        if ((*stmt)->kind == STMT_CREATE && (*stmt)->created == tensor) return true;
    return false;
}

/* In the workspace, a buffer that only a worker's last loop touches holds nothing from one turn to the next.
 */
static bool would_lose_values(Context *ctx, const Home *home, const Tensor *tensor) {
    const Block body = *home->body;
    return home->on_cores && LAST(body)->kind == STMT_LOOP && (!tensor->created || creates(body, tensor)) &&
           !touches(ctx, (Block){body.at, body.count - 1, 0}, tensor);
}

static bool repeats(Block block, const Block *body, bool in_loop) {
    EACH (stmt, block) in_loop |= (*stmt)->kind == STMT_LABEL;
    EACH (each, block) {
        const Stmt *stmt = *each;
        if (&stmt->body == body) return in_loop;
        const bool loops = stmt->kind == STMT_LOOP || stmt->kind == STMT_WHILE || stmt->kind == STMT_MAP;
        if (repeats(stmt->body, body, in_loop || loops)) return true;
        if (stmt->kind == STMT_IF && repeats(stmt->branch.otherwise, body, in_loop)) return true;
    }
    return false;
}

/* Workers are not tied to iterations, so values that pass from one map to another need a common copy. */
static bool is_for_each_thread(Hoist *hoist, Tensor *tensor) {
    const Life *life = life_of(hoist, tensor);
    if (tensor->storage != STORAGE_THREAD || tensor->scope != SCOPE_GLOBAL || !life->worker ||
        life->home == life->worker)
        return false;
    if (confined_to(uses_in(hoist->ctx, *life->worker->body), hoist->uses, tensor) &&
        !repeats(hoist->fn->body, life->worker->body, false))
        return true;
    remark(hoist->fn, TOPIC_BUFFER, NULL, tensor, "one copy for all threads, since its values outlast a map");
    return false;
}

static void put_in_memory(Hoist *hoist, Tensor *tensor, Home *home) {
    Life *life = life_of(hoist, tensor);
    const bool narrowed = tensor->scope != SCOPE_GLOBAL && life->home != home;
    if (life->elements && (!home->on_cores || home->counted) &&
        (narrowed || !would_lose_values(hoist->ctx, home, tensor))) {
        take_largest_shape(hoist, tensor);
        if (table_get(&hoist->offsets, tensor))
            remark(hoist->fn, TOPIC_BUFFER, NULL, tensor, "allocated once, with room for %s elements",
                   expr_text(hoist->ctx, life->elements));
        tensor->created = false;
        life->moved = true;
        return;
    }
    if (home->on_cores && life->home != home) create_first(hoist, tensor, home);
    remark(hoist->fn, TOPIC_BUFFER, NULL, tensor, "in memory that %s keeps, and enlarges when it must",
           home->on_cores ? "each worker" : "the state");
}

static void place(Hoist *hoist, Tensor *tensor) {
    Life *life = life_of(hoist, tensor);
    const Use use = use_of(hoist->uses, tensor);
    if (!use.reads && !use.writes) {
        life->moved = true;
        return;
    }
    if (!tensor->created) measure(&(Surroundings){.fn = hoist->fn}, tensor, life);
    const bool is_private =
        (tensor->scope != SCOPE_GLOBAL && life->worker) || is_for_each_thread(hoist, tensor);
    Home *home = is_private ? life->worker : life->home ? life->home : hoist->outermost;
    if (tensor->storage == STORAGE_PINNED || tensor->storage == STORAGE_GPU_GLOBAL)
        remark(hoist->fn, TOPIC_BUFFER, NULL, tensor, "on the heap, since the target has no GPU");
    if (!put_on_stack(hoist, tensor, home)) put_in_memory(hoist, tensor, home);
    if (!home->on_cores)
        tensor->scope = SCOPE_GLOBAL;
    else if (tensor->scope == SCOPE_GLOBAL)
        tensor->scope = SCOPE_LOCAL;
}

static const Expr *as_offset(Context *ctx, const Expr *expr, void *offsets) {
    if (expr->op != OP_LOAD || !table_get(offsets, expr->tensor)) return expr;
    const Expr *offset = place_offset(ctx, expr);
    return expr_load(ctx, expr->tensor, &offset, 1);
}

typedef struct {
    Hoist *hoist;
    Table read; /* the expressions of the statements that follow */
} Sweep;

static void mark_read(const Expr **expr, void *data) {
    Sweep *sweep = data;
    if (!table_add(sweep->hoist->ctx, &sweep->read, *expr)) return;
    for (int at = 0; at < (*expr)->count; at++) mark_read(&(const Expr *){(*expr)->args[at]}, sweep);
}

/* Moves the creates, and drops the variables that only their shapes used. It goes from last to first. */
static void sweep_block(Sweep *sweep, Block *block) {
    int first = block->count;
    for (int at = block->count - 1; at >= 0; at--) {
        Stmt *stmt = block->at[at];
        if (stmt->kind == STMT_CREATE && life_of(sweep->hoist, stmt->created)->moved) continue;
        if (stmt->kind == STMT_LET && !table_get(&sweep->read, stmt->assign.var)) continue;
        if (stmt->kind == STMT_IF) sweep_block(sweep, &stmt->branch.otherwise);
        sweep_block(sweep, &stmt->body);
        stmt_visit_exprs(stmt, mark_read, sweep);
        block->at[--first] = stmt;
    }
    const Home *home = table_get(&sweep->hoist->homes, block);
    Block kept = home ? home->creates : (Block){0};
    EACH (stmt, kept) stmt_visit_exprs(*stmt, mark_read, sweep);
    for (int at = first; at < block->count; at++) PUSH(sweep->hoist->ctx, kept, block->at[at]);
    *block = kept;
}

static bool needs_a_decision(Hoist *hoist, const Tensor *tensor) {
    if (tensor->role != ROLE_TEMPORARY) return false;
    if (tensor->created || tensor->storage != STORAGE_ANY) return true;
    const Home *worker = life_of(hoist, tensor)->worker;
    return tensor->scope != SCOPE_GLOBAL && worker && !worker->counted;
}

static void hoist_allocations(Function *fn) {
    Context *ctx = fn->module->ctx;
    if (fn->workspace) return;
    Hoist hoist = {.fn = fn, .ctx = ctx};
    hoist.outermost = home_in(&hoist, &fn->body);
    visit_surrounded(fn, survey, &hoist);
    Tensors tensors = {0};
    block_tensors(ctx, fn->body, &tensors);
    EACH (tensor, tensors) {
        if (!needs_a_decision(&hoist, *tensor)) continue;
        if (!hoist.uses) hoist.uses = uses_in(ctx, fn->body);
        place(&hoist, *tensor);
    }
    if (!hoist.uses) return;
    if (hoist.offsets.count)
        block_rewrite(fn->body, &(Rewrite){.ctx = ctx, .rule = as_offset, .data = &hoist.offsets});
    EACH (tensor, tensors) {
        if (!table_get(&hoist.offsets, *tensor)) continue;
        (*tensor)->rank = 1;
        (*tensor)->shape[0] = life_of(&hoist, *tensor)->elements;
    }
    sweep_block(&(Sweep){.hoist = &hoist}, &fn->body);
}

const Pass pass_hoist_allocations = {.name = "hoist-allocations",
                                     .summary =
                                         "give created temporaries a place that serves every iteration",
                                     .level = LEVEL_PLAN,
                                     .spoils = ALL_ANALYSES,
                                     .on_function = hoist_allocations};
