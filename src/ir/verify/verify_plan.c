/* The rules of plan.h. */
#include "ir/plan.h"
#include "ir/verify/checker.h"

/* What stands around a statement. */
typedef struct {
    const Stmt *parent;
    bool in_kernel;
    int walls; /* blocks that no jump may leave */
} Around;

static void write_tensor(Checker *checker, const Tensor *tensor) {
    writable_tensor(checker, tensor)->written = true;
    use_tensor(checker, tensor);
}

static void check_lanes(Checker *checker, const char *name, const Expr *target, const Expr *value) {
    if (value->lanes != 1 && value->lanes != target->lanes)
        REJECT(checker, "'%s' takes %s here, but the value is %s", name,
               value_type_text(checker->ctx, target), value_type_text(checker->ctx, value));
}

static void check_let(Checker *checker, const Expr *var, const Expr *value) {
    check_expr(checker, value, REACH_ALL, "the value");
    declare(checker, var, NAME_VARIABLE);
    check_lanes(checker, var->name, var, value);
    if (var->type != value->type && var->type != TYPE_AUTO && value->type != TYPE_AUTO)
        REJECT(checker, "'%s' is declared as %s, but its value is %s", var->name, dtype_name(var->type),
               dtype_name(value->type));
}

static void check_set(Checker *checker, const Expr *var, const Expr *value) {
    check_expr(checker, value, REACH_ALL, "the value");
    const Name *use = check_variable(checker, var);
    if (use->kind != NAME_VARIABLE) REJECT(checker, "'%s' cannot be set: no let declares it", var->name);
    if (use->maps != checker->maps)
        REJECT(checker, "'%s' cannot be set in a map, since it is declared outside", var->name);
    if (use->in_shape) REJECT(checker, "'%s' cannot be set, since a shape uses it", var->name);
    RECORD(checker->ctx, &checker->names, var->name, Name)->is_set = true;
    check_lanes(checker, var->name, var, value);
}

static void check_created_extent(Checker *checker, const Expr *extent) {
    check_scalar(checker, extent, TYPE_INDEX, REACH_VARIABLES, "a shape");
    Exprs vars = {0};
    expr_collect(checker->ctx, extent, OP_VAR, &vars);
    EACH (var, vars) {
        Name *use = RECORD(checker->ctx, &checker->names, (*var)->name, Name);
        if (use->is_set) REJECT(checker, "a shape cannot use '%s', since it is set", (*var)->name);
        use->in_shape = true;
    }
}

static void check_create(Checker *checker, const Tensor *tensor) {
    if (!tensor->created) REJECT(checker, "'%s' is not marked as created", tensor->name);
    if (table_get(&checker->tensors, tensor)) REJECT(checker, "'%s' is created twice", tensor->name);
    for (int at = 0; at < tensor->rank; at++) check_created_extent(checker, tensor->shape[at]);
    Name *creation = &tensor_state(checker, tensor)->creation;
    creation->var = expr_index_var(checker->ctx, tensor->name);
    PUSH(checker->ctx, checker->scope, creation);
}

static void check_store(Checker *checker, const Stmt *stmt, const Stmt *parent) {
    const Expr *place = stmt->store.place;
    if (stmt->store.fresh && (!parent || parent->kind != STMT_MAP || stmt->store.reducer == OP_NONE))
        REJECT(checker, "a fresh store must have a reducer and stand directly in a map");
    if (stmt->store.reducer != OP_NONE) check_reducer(checker, stmt->store.reducer);
    if (stmt->store.streams)
        check_scalar(checker, stmt->store.streams, TYPE_BOOL, REACH_THREADS, "when a store streams");
    check_expr(checker, stmt->store.value, REACH_ALL, "the value");
    check_place(checker, place, stmt->store.fresh ? REACH_BEFORE_MAP : REACH_ALL);
    write_tensor(checker, place->tensor);
    check_lanes(checker, place->tensor->name, place, stmt->store.value);
}

static void check_operand(Checker *checker, const Tensor *operand, const Tensor *result) {
    if (!operand) REJECT(checker, "an operand of '%s' is missing", result->name);
    if (operand == result) REJECT(checker, "'%s' cannot be both an operand and the result", result->name);
    use_tensor(checker, operand);
}

/* Whether `less` has the shape of `more` without the axes whose bits are set. */
static bool shape_without(const Tensor *less, const Tensor *more, uint32_t axes) {
    int kept = 0;
    for (int at = 0; at < more->rank; at++)
        if (!(axes >> at & 1) && (kept == less->rank || less->shape[kept++] != more->shape[at])) return false;
    return kept == less->rank && !(axes >> more->rank);
}

static void check_copy(Checker *checker, const Stmt *stmt) {
    const Tensor *to = stmt->copy.to, *from = stmt->copy.from;
    check_operand(checker, from, to);
    write_tensor(checker, to);
    if (stmt->copy.slot) check_scalar(checker, stmt->copy.slot, TYPE_INDEX, REACH_ALL, "a slot");
    if (!shape_without(from, to, stmt->copy.slot != NULL))
        REJECT(checker, "%s cannot be copied to %s%s", tensor_text(checker, from),
               stmt->copy.slot ? "a slot of " : "", tensor_text(checker, to));
}

static void check_matmul(Checker *checker, const Stmt *stmt) {
    const Tensor *out = stmt->library.out, *a = stmt->library.a, *b = stmt->library.b;
    const bool turn_a = stmt->library.transpose_a, turn_b = stmt->library.transpose_b;
    check_operand(checker, a, out);
    check_operand(checker, b, out);
    if (out->rank != 2 || a->rank != 2 || b->rank != 2 || a->shape[turn_a] != out->shape[0] ||
        a->shape[!turn_a] != b->shape[turn_b] || b->shape[!turn_b] != out->shape[1])
        REJECT(checker, "%s is not the product of %s%s and %s%s", tensor_text(checker, out),
               tensor_text(checker, a), turn_a ? " transposed" : "", tensor_text(checker, b),
               turn_b ? " transposed" : "");
}

static void check_reduce(Checker *checker, const Stmt *stmt) {
    check_operand(checker, stmt->library.a, stmt->library.out);
    check_reducer(checker, stmt->library.reducer);
    if (!shape_without(stmt->library.out, stmt->library.a, stmt->library.axes))
        REJECT(checker, "reducing %s over these axes does not give %s", tensor_text(checker, stmt->library.a),
               tensor_text(checker, stmt->library.out));
}

static void check_library(Checker *checker, const Stmt *stmt) {
    write_tensor(checker, stmt->library.out);
    switch (stmt->library.kind) {
    case LIBRARY_FILL:
        check_scalar(checker, stmt->library.value, TYPE_AUTO, REACH_ALL, "a fill's value");
        break;
    case LIBRARY_MATMUL: check_matmul(checker, stmt); break;
    case LIBRARY_REDUCE: check_reduce(checker, stmt); break;
    }
}

static void check_allocate(Checker *checker, const Stmt *stmt) {
    const Tensor *tensor = stmt->allocate.tensor;
    if (tensor->role != ROLE_TEMPORARY) REJECT(checker, "argument '%s' cannot be allocated", tensor->name);
    if (!checker->fn->workspace)
        REJECT(checker, "'%s' is allocated, but there is no workspace", tensor->name);
    check_scalar(checker, stmt->allocate.offset, TYPE_INDEX, REACH_ALL, "an offset");
    TensorState *state = tensor_state(checker, tensor);
    if (state->lives) REJECT(checker, "'%s' is allocated already", tensor->name);
    if (state->used_without_allocate) REJECT(checker, "'%s' is used before it is allocated", tensor->name);
    state->allocated = state->lives = true;
}

static void check_window(Checker *checker, const Exchange *exchange, Window window) {
    check_exchange_call(checker, exchange);
    if (exchange->uneven) REJECT(checker, "a transfer of a window cannot be uneven");
    const Expr *parts[] = {window.to, window.from, window.count, window.stride};
    for (int at = 0; at < COUNT_OF(parts); at++)
        check_scalar(checker, parts[at], TYPE_INDEX, REACH_VARIABLES, "a transfer's window");
}

static void check_transfer(Checker *checker, const Stmt *stmt) {
    const Exchange *exchange = &stmt->transfer.exchange;
    if (stmt->transfer.window.count) {
        check_window(checker, exchange, stmt->transfer.window);
    } else {
        check_exchange(checker, exchange);
        check_operand(checker, exchange->input, exchange->output);
        if (exchange->uneven && stmt->transfer.stream)
            REJECT(checker, "an uneven transfer must be on the main stream");
    }
    if (exchange->input->scope != SCOPE_GLOBAL || exchange->output->scope != SCOPE_GLOBAL)
        REJECT(checker, "a transfer's tensors must be global");
    use_tensor(checker, exchange->input);
    write_tensor(checker, exchange->output);
}

static void check_event(Checker *checker, const Expr *number) {
    if (!checker->fn->module->ranks) REJECT(checker, "an event needs a module with a number of ranks");
    check_scalar(checker, number, TYPE_INDEX, REACH_VARIABLES, "an event");
    if (expr_integer_or(number, 0) < 0 || expr_integer_or(number, 0) >= MAX_EVENTS)
        REJECT(checker, "events are numbered from 0 to %d", MAX_EVENTS - 1);
}

static void check_stmt(Checker *checker, const Stmt *stmt, Around around);

static void check_block(Checker *checker, Block block, Around around) {
    const int outer = checker->scope.count;
    int scope_before_stmt = outer;
    open_labels(checker, block, around.walls, &scope_before_stmt);
    EACH (stmt, block) {
        scope_before_stmt = checker->scope.count;
        check_stmt(checker, *stmt, around);
    }
    close_labels(checker, block);
    EACH (stmt, block)
        if ((*stmt)->kind == STMT_ALLOCATE) tensor_state(checker, (*stmt)->allocate.tensor)->lives = false;
    leave_scope(checker, outer);
}

/* Checks what stands before the body, and declares what the body sees. False if there is no body. */
static bool check_head(Checker *checker, const Stmt *stmt, Around around) {
    switch (stmt->kind) {
    case STMT_MAP:
        declare_axes(checker, stmt->map.axes, REACH_ALL);
        checker->maps++;
        return true;
    case STMT_LOOP:
        check_scalar(checker, stmt->loop.begin, TYPE_INDEX, REACH_ALL, "a loop's bound");
        check_scalar(checker, stmt->loop.end, TYPE_INDEX, REACH_ALL, "a loop's bound");
        if (stmt->loop.step <= 0) REJECT(checker, "a loop's step must be positive");
        declare(checker, stmt->loop.var, NAME_AXIS);
        return true;
    case STMT_WHILE:
    case STMT_IF:
        check_scalar(checker, stmt->branch.condition, TYPE_BOOL, REACH_ALL, "a condition");
        return true;
    case STMT_MASKED:
        if (checker->masked) REJECT(checker, "masked blocks do not nest");
        check_scalar(checker, stmt->masked.active, TYPE_INDEX, REACH_ALL, "the number of active lanes");
        checker->masked = true;
        return true;
    case STMT_KERNEL:
        if (checker->maps || checker->masked || around.in_kernel)
            REJECT(checker, "a kernel must stand outside maps, masked blocks and other kernels");
        check_name(checker, stmt->kernel.name);
        return true;
    case STMT_TIMED:
        if (!stmt->timer) REJECT(checker, "a timer's name is missing");
        return true;
    default: return false;
    }
}

static void check_simple_stmt(Checker *checker, const Stmt *stmt, Around around) {
    if (stmt->body.count) REJECT(checker, "this statement cannot have a body");
    switch (stmt->kind) {
    case STMT_LET: check_let(checker, stmt->assign.var, stmt->assign.value); break;
    case STMT_SET: check_set(checker, stmt->assign.var, stmt->assign.value); break;
    case STMT_STORE: check_store(checker, stmt, around.parent); break;
    case STMT_PREFETCH:
        check_place(checker, stmt->prefetch.place, REACH_ALL);
        use_tensor(checker, stmt->prefetch.place->tensor);
        break;
    case STMT_COPY: check_copy(checker, stmt); break;
    case STMT_LIBRARY: check_library(checker, stmt); break;
    case STMT_CHECK:
        if (checker->maps || around.in_kernel) REJECT(checker, "a check must stand outside kernels and maps");
        check_guard(checker, &stmt->check, REACH_ALL);
        break;
    case STMT_ALLOCATE: check_allocate(checker, stmt); break;
    case STMT_TRANSFER:
    case STMT_RECORD:
    case STMT_WAIT:
        if (checker->maps || checker->masked || around.in_kernel)
            REJECT(checker, "transfers and events must stand outside kernels, maps and masked blocks");
        if (stmt->kind == STMT_TRANSFER)
            check_transfer(checker, stmt);
        else
            check_event(checker, stmt->event.number);
        break;
    case STMT_LABEL: check_label(checker, stmt->label); break;
    case STMT_JUMP: check_jump(checker, stmt->label, around.walls); break;
    case STMT_CREATE: check_create(checker, stmt->created); break;
    case STMT_GEMM: check_gemm(checker, stmt->gemm); break;
    case STMT_FOREIGN: check_foreign(checker, stmt); break;
    default: break;
    }
}

static void check_stmt(Checker *checker, const Stmt *stmt, Around around) {
    const int outer = checker->scope.count, maps = checker->maps;
    const bool masked = checker->masked;
    checker->pos = stmt->pos;
    if (!check_head(checker, stmt, around)) {
        check_simple_stmt(checker, stmt, around);
        return;
    }
    const bool is_open = stmt->kind == STMT_LOOP || stmt->kind == STMT_WHILE || stmt->kind == STMT_IF;
    const Around inside = {stmt, around.in_kernel || stmt->kind == STMT_KERNEL, around.walls + !is_open};
    check_block(checker, stmt->body, inside);
    if (stmt->kind == STMT_IF) check_block(checker, stmt->branch.otherwise, inside);
    leave_scope(checker, outer);
    checker->maps = maps;
    checker->masked = masked;
}

void check_plan(Checker *checker) {
    const Function *fn = checker->fn;
    if (fn->workspace) check_scalar(checker, fn->workspace, TYPE_INDEX, REACH_THREADS, "the workspace");
    check_block(checker, fn->body, (Around){0});
}
