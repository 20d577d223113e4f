/* Making, walking and copying the statements of a plan. */
#include "ir/plan.h"

#include "base/text.h"

Stmt *stmt_new(Context *ctx, StmtKind kind, Pos pos) {
    Stmt *stmt = NEW(ctx, Stmt);
    stmt->kind = kind;
    stmt->pos = pos;
    return stmt;
}

/* The map gets its own copy of the axes, since passes change them in place. */
Stmt *stmt_map(Context *ctx, Pos pos, Axes axes, Block body) {
    Stmt *stmt = stmt_new(ctx, STMT_MAP, pos);
    EACH (axis, axes) PUSH(ctx, stmt->map.axes, *axis);
    stmt->body = body;
    return stmt;
}

Stmt *stmt_loop(Context *ctx, Pos pos, const Expr *var, const Expr *begin, const Expr *end, int64_t step,
                Block body) {
    Stmt *stmt = NEW(ctx, Stmt);
    *stmt = (Stmt){.kind = STMT_LOOP, .pos = pos, .body = body, .loop = {var, begin, end, .step = step}};
    return stmt;
}

Stmt *stmt_assign(Context *ctx, StmtKind kind, Pos pos, const Expr *var, const Expr *value) {
    Stmt *stmt = stmt_new(ctx, kind, pos);
    stmt->assign.var = var;
    stmt->assign.value = value;
    return stmt;
}

Stmt *stmt_store(Context *ctx, Pos pos, const Expr *place, Op reducer, const Expr *value) {
    Stmt *stmt = stmt_new(ctx, STMT_STORE, pos);
    stmt->store.place = place;
    stmt->store.reducer = reducer;
    stmt->store.value = value;
    return stmt;
}

Stmt *stmt_copy(Context *ctx, Pos pos, Tensor *to, Tensor *from, const Expr *slot) {
    Stmt *stmt = NEW(ctx, Stmt);
    *stmt = (Stmt){.kind = STMT_COPY, .pos = pos, .copy = {to, from, slot}};
    return stmt;
}

Stmt *stmt_transfer(Context *ctx, Pos pos, Exchange exchange, Window window, Stream stream) {
    Stmt *stmt = NEW(ctx, Stmt);
    *stmt = (Stmt){.kind = STMT_TRANSFER, .pos = pos, .transfer = {exchange, window, stream}};
    return stmt;
}

Stmt *stmt_record(Context *ctx, Pos pos, const Expr *event, Stream stream) {
    Stmt *stmt = NEW(ctx, Stmt);
    *stmt = (Stmt){.kind = STMT_RECORD, .pos = pos, .event = {event, stream}};
    return stmt;
}

Stmt *stmt_wait(Context *ctx, Pos pos, const Expr *event) {
    Stmt *stmt = stmt_new(ctx, STMT_WAIT, pos);
    stmt->event.number = event;
    return stmt;
}

Stmt *stmt_branch(Context *ctx, StmtKind kind, Pos pos, const Expr *condition, Block body) {
    Stmt *stmt = NEW(ctx, Stmt);
    *stmt = (Stmt){.kind = kind, .pos = pos, .body = body, .branch = {.condition = condition}};
    return stmt;
}

Stmt *stmt_check(Context *ctx, Pos pos, Check check) {
    Stmt *stmt = stmt_new(ctx, STMT_CHECK, pos);
    stmt->check = check;
    return stmt;
}

Stmt *stmt_label(Context *ctx, StmtKind kind, Pos pos, const char *name) {
    Stmt *stmt = stmt_new(ctx, kind, pos);
    stmt->label = intern(ctx, name);
    return stmt;
}

Stmt *stmt_create(Context *ctx, Tensor *tensor) {
    Stmt *stmt = stmt_new(ctx, STMT_CREATE, tensor->pos);
    stmt->created = tensor;
    tensor->created = true;
    return stmt;
}

Block block_of(Context *ctx, Stmt *stmt) {
    Block block = {0};
    PUSH(ctx, block, stmt);
    return block;
}

void block_append(Context *ctx, Block *block, Block more) {
    EACH (stmt, more) PUSH(ctx, *block, *stmt);
}

void block_visit(Block block, void (*visit)(Stmt *stmt, void *data), void *data) {
    EACH (stmt, block) {
        visit(*stmt, data);
        block_visit((*stmt)->body, visit, data);
        if ((*stmt)->kind == STMT_IF) block_visit((*stmt)->branch.otherwise, visit, data);
    }
}

static void visit_window(Window *window, void (*visit)(const Expr **expr, void *data), void *data) {
    const Expr **parts[] = {&window->to, &window->from, &window->count, &window->stride};
    for (int at = 0; at < COUNT_OF(parts); at++)
        if (*parts[at]) visit(parts[at], data);
}

static void visit_gemm(Gemm *gemm, void (*visit)(const Expr **expr, void *data), void *data) {
    Matrix *matrices[] = {&gemm->a, &gemm->b, &gemm->c};
    for (int at = 0; at < COUNT_OF(matrices); at++) {
        visit(&matrices[at]->first.offset, data);
        visit(&matrices[at]->row_stride, data);
        visit(&matrices[at]->column_stride, data);
    }
    const Expr **scalars[] = {&gemm->rows, &gemm->columns, &gemm->depth, &gemm->alpha, &gemm->beta};
    for (int at = 0; at < COUNT_OF(scalars); at++) visit(scalars[at], data);
}

void stmt_visit_addresses(Stmt *stmt, void (*visit)(Pointer *address, bool writes, void *data), void *data) {
    if (stmt->kind == STMT_GEMM) {
        visit(&stmt->gemm->a.first, false, data);
        visit(&stmt->gemm->b.first, false, data);
        visit(&stmt->gemm->c.first, true, data);
    }
    if (stmt->kind != STMT_FOREIGN) return;
    EACH (name, stmt->foreign.names)
        if (name->kind != BIND_VALUE) visit(&name->address, foreign_name_writes(name), data);
}

void stmt_visit_exprs(Stmt *stmt, void (*visit)(const Expr **expr, void *data), void *data) {
    const Expr **first = NULL, **second = NULL;
    switch (stmt->kind) {
    case STMT_MAP:
        EACH (axis, stmt->map.axes) visit(&axis->extent, data);
        break;
    case STMT_LOOP: first = &stmt->loop.begin, second = &stmt->loop.end; break;
    case STMT_WHILE:
    case STMT_IF: first = &stmt->branch.condition; break;
    case STMT_MASKED: first = &stmt->masked.active; break;
    case STMT_KERNEL:
    case STMT_LABEL:
    case STMT_JUMP:
    case STMT_TIMED: break;
    case STMT_LET: first = &stmt->assign.value; break;
    case STMT_SET: first = &stmt->assign.value, second = &stmt->assign.var; break;
    case STMT_STORE: first = &stmt->store.value, second = &stmt->store.place; break;
    case STMT_PREFETCH: first = &stmt->prefetch.place; break;
    case STMT_COPY: first = &stmt->copy.slot; break;
    case STMT_LIBRARY: first = &stmt->library.value; break;
    case STMT_CHECK: first = &stmt->check.condition, second = &stmt->check.detail; break;
    case STMT_ALLOCATE: first = &stmt->allocate.offset; break;
    case STMT_TRANSFER: visit_window(&stmt->transfer.window, visit, data); break;
    case STMT_RECORD:
    case STMT_WAIT: first = &stmt->event.number; break;
    case STMT_CREATE:
        for (int at = 0; at < stmt->created->rank; at++) visit(&stmt->created->shape[at], data);
        break;
    case STMT_GEMM: visit_gemm(stmt->gemm, visit, data); break;
    case STMT_FOREIGN:
        EACH (name, stmt->foreign.names)
            visit(name->kind == BIND_VALUE ? &name->value : &name->address.offset, data);
        break;
    }
    if (first && *first) visit(first, data);
    if (second && *second) visit(second, data);
    if (stmt->kind == STMT_STORE && stmt->store.streams) visit(&stmt->store.streams, data);
}

typedef struct {
    void (*visit)(Tensor *tensor, void *data);
    void *data;
} TensorVisit;

static void visit_addressed(Pointer *address, bool writes, void *data) {
    (void)writes;
    const TensorVisit *tensors = data;
    tensors->visit(address->tensor, tensors->data);
}

void stmt_visit_tensors(Stmt *stmt, void (*visit)(Tensor *tensor, void *data), void *data) {
    Tensor *first = NULL, *second = NULL, *last = NULL;
    switch (stmt->kind) {
    case STMT_ALLOCATE: last = stmt->allocate.tensor; break;
    case STMT_CREATE: last = stmt->created; break;
    case STMT_COPY: first = stmt->copy.from, last = stmt->copy.to; break;
    case STMT_TRANSFER: first = stmt->transfer.exchange.input, last = stmt->transfer.exchange.output; break;
    case STMT_LIBRARY: first = stmt->library.a, second = stmt->library.b, last = stmt->library.out; break;
    default: stmt_visit_addresses(stmt, visit_addressed, &(TensorVisit){visit, data});
    }
    if (first) visit(first, data);
    if (second) visit(second, data);
    if (last) visit(last, data);
}

static void rewrite_expr(const Expr **expr, void *rewrite) {
    *expr = expr_rewrite(rewrite, *expr);
}

static void rewrite_stmt(Stmt *stmt, void *rewrite) {
    stmt_visit_exprs(stmt, rewrite_expr, rewrite);
}

void block_rewrite(Block block, Rewrite *rewrite) {
    block_visit(block, rewrite_stmt, rewrite);
}

void block_replace(Function *fn, Block *block, StmtReplacer *replace) {
    Block out = {0};
    EACH (stmt, *block) {
        block_replace(fn, &(*stmt)->body, replace);
        if ((*stmt)->kind == STMT_IF) block_replace(fn, &(*stmt)->branch.otherwise, replace);
        replace(fn, *stmt, &out);
    }
    *block = out;
}

typedef struct {
    Context *ctx;
    Tensors *found;
    Table seen;
} TensorSearch;

static void found_tensor(Tensor *tensor, void *data) {
    TensorSearch *search = data;
    if (table_add(search->ctx, &search->seen, tensor)) PUSH(search->ctx, *search->found, tensor);
}

static void search_expr(const Expr **expr, void *search) {
    if (!(*expr)->loads) return;
    if ((*expr)->op == OP_LOAD) found_tensor((*expr)->tensor, search);
    for (int at = 0; at < (*expr)->count; at++) {
        const Expr *operand = (*expr)->args[at];
        search_expr(&operand, search);
    }
}

static void search_stmt(Stmt *stmt, void *search) {
    stmt_visit_exprs(stmt, search_expr, search);
    stmt_visit_tensors(stmt, found_tensor, search);
}

void block_tensors(Context *ctx, Block block, Tensors *found) {
    TensorSearch search = {.ctx = ctx, .found = found};
    EACH (tensor, *found) table_add(ctx, &search.seen, *tensor);
    block_visit(block, search_stmt, &search);
}

void block_transfers(Context *ctx, Block block, Block *found) {
    EACH (stmt, block) {
        if ((*stmt)->kind == STMT_TRANSFER) PUSH(ctx, *found, *stmt);
        block_transfers(ctx, (*stmt)->body, found);
        if ((*stmt)->kind == STMT_IF) block_transfers(ctx, (*stmt)->branch.otherwise, found);
    }
}
