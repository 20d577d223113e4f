/* Running a plan, at any stage after type inference. The iterations of a map run one after the other. */
#include <inttypes.h>

#include "ir/interpret/run.h"

typedef VEC(struct Step) Steps;

typedef struct Step {
    const Stmt *stmt;
    Steps body, otherwise;
    Domain domain;     /* a map's axes; in a fresh store, those of them that its place has */
    Buffers privates;  /* of a map over cores: what no iteration may inherit from the one before */
    Scalar *variable;  /* of a loop, let or set */
    Buffer *to, *from; /* of a copy, an allocate or a create */
    union {
        struct {
            Formula value; /* the statement's one expression, or a loop's beginning */
            Formula end;
        };
        Store store;
        LibraryCall library;
        Guard guard;
        TransferCall *transfer;
        GemmCall *gemm;
        Formula *shape; /* of a create */
    };
} Step;

static Steps translate_block(Run *run, Block block);

static bool is_fresh(const Step *step) {
    return step->stmt->kind == STMT_STORE && step->stmt->store.fresh;
}

static void translate_map(Run *run, Step *map) {
    const Axes axes = map->stmt->map.axes;
    const int first_mention = run->mentions.count;
    map->body = translate_block(run, map->stmt->body);
    if (map->stmt->map.level == MAP_CORES && !run->fn->workspace)
        for (int at = first_mention; at < run->mentions.count; at++) {
            Buffer *buffer = run->mentions.at[at];
            if (buffer->tensor->scope != SCOPE_GLOBAL && buffer->last_mention == at)
                PUSH(run->ctx, map->privates, buffer);
        }
    run->pos = map->stmt->pos;
    map->domain = translate_axes(run, axes);
    EACH (step, map->body)
        for (int at = 0; is_fresh(step) && at < axes.count; at++)
            if (expr_contains(step->stmt->store.place, axes.at[at].var))
                PUSH(run->ctx, step->domain, map->domain.at[at]);
}

static void translate_create(Run *run, Step *step) {
    const Tensor *tensor = step->stmt->created;
    step->to = buffer_of(run, tensor);
    step->shape = NEW_ARRAY(run->ctx, Formula, tensor->rank);
    for (int at = 0; at < tensor->rank; at++) step->shape[at] = translate_extent(run, tensor->shape[at]);
}

static void translate_head(Run *run, Step *step) {
    const Stmt *stmt = step->stmt;
    switch (stmt->kind) {
    case STMT_LOOP:
        step->variable = variable_of(run, stmt->loop.var);
        step->value = translate_extent(run, stmt->loop.begin);
        step->end = translate_extent(run, stmt->loop.end);
        break;
    case STMT_WHILE:
    case STMT_IF: step->value = translate_value(run, stmt->branch.condition); break;
    case STMT_MASKED: step->value = translate_extent(run, stmt->masked.active); break;
    case STMT_LET:
    case STMT_SET:
        step->variable = variable_of(run, stmt->assign.var);
        step->value = translate_value(run, stmt->assign.value);
        break;
    case STMT_STORE:
        step->store = translate_store(run, stmt->store.place, stmt->store.reducer, stmt->store.value,
                                      stmt->store.fresh);
        break;
    case STMT_COPY:
        step->to = buffer_of(run, stmt->copy.to);
        step->from = buffer_of(run, stmt->copy.from);
        if (stmt->copy.slot) step->value = translate_value(run, stmt->copy.slot);
        break;
    case STMT_LIBRARY: step->library = translate_library(run, stmt); break;
    case STMT_CHECK: step->guard = translate_check(run, &stmt->check); break;
    case STMT_ALLOCATE:
        step->to = buffer_of(run, stmt->allocate.tensor);
        step->to->in_workspace = true;
        step->value = translate_extent(run, stmt->allocate.offset);
        break;
    case STMT_TRANSFER:
        step->transfer = NEW(run->ctx, TransferCall);
        *step->transfer = translate_transfer(run, stmt);
        break;
    case STMT_RECORD:
    case STMT_WAIT: step->value = translate_extent(run, stmt->event.number); break;
    case STMT_CREATE: translate_create(run, step); break;
    case STMT_GEMM: step->gemm = translate_gemm(run, stmt->gemm); break;
    case STMT_FOREIGN:
        fail(run->ctx, STATUS_INPUT, stmt->pos, "the interpreter cannot run C++; the targets c and cpu can");
    case STMT_LABEL:
    case STMT_JUMP:
    case STMT_TIMED:
    case STMT_MAP:
    case STMT_KERNEL:
    case STMT_PREFETCH: break;
    }
}

static Steps translate_block(Run *run, Block block) {
    Steps steps = {NEW_ARRAY(run->ctx, Step, block.count), block.count, block.count};
    for (int at = 0; at < block.count; at++) {
        Step *step = &steps.at[at];
        const Stmt *stmt = step->stmt = block.at[at];
        run->pos = stmt->pos;
        translate_head(run, step);
        if (stmt->kind == STMT_MAP)
            translate_map(run, step);
        else
            step->body = translate_block(run, stmt->body);
        if (stmt->kind == STMT_IF) step->otherwise = translate_block(run, stmt->branch.otherwise);
    }
    return steps;
}

/* What runs statements gives the label of a jump that leaves them, or NULL. */
static const char *run_block(Run *run, Steps steps);

static void reset_fresh(Run *run, const Step *step) {
    const Place *place = &step->store.place;
    run->pos = step->stmt->pos;
    for (bool more = domain_first(run, step->domain); more; more = domain_next(step->domain)) {
        code_run(run, place->code);
        for (int lane = 0; lane < active_lanes(run, place->access.lanes); lane++)
            store_reset(run, &step->store, access_offset(run, &place->access, lane));
    }
}

static void run_map(Run *run, const Step *map) {
    EACH (step, map->body)
        if (is_fresh(step)) reset_fresh(run, step);
    run->pos = map->stmt->pos;
    for (bool more = domain_first(run, map->domain); more; more = domain_next(map->domain)) {
        EACH (buffer, map->privates) buffer_poison(*buffer);
        run_block(run, map->body);
    }
}

/* For the expression that a loop evaluates again after its body. */
static int64_t head_integer(Run *run, const Step *step, const Formula *formula) {
    run->pos = step->stmt->pos;
    return formula_integer(run, formula);
}

static const char *run_loop(Run *run, const Step *step) {
    int64_t *var = &step->variable->integer;
    *var = formula_integer(run, &step->value);
    while (*var < head_integer(run, step, &step->end)) {
        const char *label = run_block(run, step->body);
        if (label) return label;
        if (__builtin_add_overflow(*var, step->stmt->loop.step, var))
            fail(run->ctx, STATUS_INPUT, step->stmt->pos, "the loop's counter does not fit in 64 bits");
    }
    return NULL;
}

static const char *run_while(Run *run, const Step *step) {
    const char *label = NULL;
    while (!label && head_integer(run, step, &step->value)) label = run_block(run, step->body);
    return label;
}

static void run_create(Run *run, const Step *step) {
    int64_t shape[MAX_RANK];
    for (int at = 0; at < step->to->tensor->rank; at++) shape[at] = formula_integer(run, &step->shape[at]);
    buffer_create(run, step->to, shape);
}

static void run_masked(Run *run, const Step *step) {
    const int64_t active = formula_integer(run, &step->value);
    run->active = active < 0 ? 0 : active > MAX_LANES ? MAX_LANES : (int)active;
    run_block(run, step->body);
    run->active = MAX_LANES;
}

static void run_assign(Run *run, const Step *step) {
    const Expr *var = step->stmt->assign.var;
    const int lanes = step->stmt->kind == STMT_SET ? active_lanes(run, var->lanes) : var->lanes;
    code_run(run, step->value.code);
    for (int lane = 0; lane < lanes; lane++)
        step->variable[lane] =
            scalar_convert(value_lane(step->value.value, lane), step->value.type, var->type);
}

static void run_copy(Run *run, const Step *step) {
    const int64_t slot = step->stmt->copy.slot ? formula_integer(run, &step->value) : 0;
    if (step->stmt->copy.slot && (slot < 0 || slot >= step->to->shape[0]))
        fail(run->ctx, STATUS_INPUT, run->pos,
             "slot %" PRId64 " is out of range: axis 0 of '%s' has size %" PRId64, slot,
             step->to->tensor->name, step->to->shape[0]);
    buffer_copy(step->to, slot, step->from);
}

static const char *run_step(Run *run, const Step *step) {
    run->pos = step->stmt->pos;
    switch (step->stmt->kind) {
    case STMT_MAP: run_map(run, step); break;
    case STMT_LOOP: return run_loop(run, step);
    case STMT_WHILE: return run_while(run, step);
    case STMT_IF: return run_block(run, formula_integer(run, &step->value) ? step->body : step->otherwise);
    case STMT_JUMP: return step->stmt->label;
    case STMT_MASKED: run_masked(run, step); break;
    case STMT_TIMED:
    case STMT_KERNEL: run_block(run, step->body); break;
    case STMT_LET:
    case STMT_SET: run_assign(run, step); break;
    case STMT_STORE: store_run(run, &step->store); break;
    case STMT_LABEL:
    case STMT_FOREIGN:
    case STMT_PREFETCH: break;
    case STMT_CREATE: run_create(run, step); break;
    case STMT_GEMM: gemm_run(run, step->gemm); break;
    case STMT_COPY: run_copy(run, step); break;
    case STMT_LIBRARY: library_run(run, step->stmt, &step->library); break;
    case STMT_CHECK: guard_run(run, &step->guard); break;
    case STMT_ALLOCATE: buffer_place(run, step->to, formula_integer(run, &step->value)); break;
    case STMT_TRANSFER: transfer_run(run, step->stmt, step->transfer); break;
    case STMT_RECORD:
    case STMT_WAIT: event_run(run, step->stmt, formula_integer(run, &step->value)); break;
    }
    return NULL;
}

static int find_label(Steps steps, const char *label) {
    for (int at = 0; at < steps.count; at++)
        if (steps.at[at].stmt->kind == STMT_LABEL && steps.at[at].stmt->label == label) return at;
    return -1;
}

static const char *run_block(Run *run, Steps steps) {
    for (int at = 0; at < steps.count; at++) {
        const char *label = run_step(run, &steps.at[at]);
        if (label) at = find_label(steps, label);
        if (at < 0) return label;
    }
    return NULL;
}

void run_plan(Run *run) {
    const Steps steps = translate_block(run, run->fn->body);
    if (run->fn->workspace) workspace_acquire(run);
    EACH (buffer, run->mentions) buffer_acquire(run, *buffer);
    run_block(run, steps);
    require_transfers_over(run);
}
