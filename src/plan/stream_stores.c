/* stream-stores: a kernel that moves more memory than the caches hold writes its large results past them. An
 * ordinary store first reads its cache line from memory, only to replace all of it, and pushes out lines that
 * are still to be used. */
#include "plan/nest.h"
#include "plan/passes.h"
#include "plan/streaming.h"

/* In eighths of the last cache: what a kernel's tensors must come to, and the result itself. A temporary
 * needs more, since it is sure to be read again soon. */
enum { KERNEL_SHARE = 6, RESULT_SHARE = 1, TEMPORARY_SHARE = 4 };

enum {
    MAX_OPEN_LINES = 4, /* that are being filled in parts; the processor has few buffers for those */
    MIN_PARTIAL_BYTES = 16
};

typedef struct {
    Function *fn;
    const Stmt *kernel;
    Table reread; /* the tensors that the kernel reads or adds to */
    Table told;
} Streamer;

static const Expr *bytes_of(Context *ctx, const Tensor *tensor) {
    return expr_times(ctx, tensor_elements(ctx, tensor), dtype_bytes(tensor->type));
}

static const Expr *fills_share(const Module *module, const Expr *bytes, int share) {
    return expr_binary(module->ctx, OP_LE,
                       expr_index(module->ctx, module->machine->far_cache_bytes / 8 * share), bytes);
}

const Expr *when_to_stream(const Module *module, const Stmt *kernel, const Tensor *tensor) {
    Context *ctx = module->ctx;
    const int share = tensor->role == ROLE_TEMPORARY ? TEMPORARY_SHARE : RESULT_SHARE;
    const Expr *when = fills_share(module, bytes_of(ctx, tensor), share), *bytes = expr_index(ctx, 0);
    if (!module->machine->far_cache_bytes || tensor->created || expr_equals(when, 0)) return NULL;
    Tensors tensors = {0};
    block_tensors(ctx, kernel->body, &tensors);
    EACH (each, tensors)
        if ((*each)->scope == SCOPE_GLOBAL && !(*each)->created &&
            !counts_workers(tensor_elements(ctx, *each)))
            bytes = expr_add(ctx, bytes, bytes_of(ctx, *each));
    when = expr_binary(ctx, OP_AND, fills_share(module, bytes, KERNEL_SHARE), when);
    return expr_equals(when, 0) ? NULL : when;
}

static int vector_bytes(const Expr *place) {
    return place->lanes * dtype_bytes(place->type);
}

/* A bool of the sizes, or NULL if the store is never to stream. */
static const Expr *streams_when(const Streamer *streamer, const Stmt *loop, const Stmt *stmt) {
    const Module *module = streamer->fn->module;
    Context *ctx = module->ctx;
    if (stmt->kind != STMT_STORE || stmt->store.reducer != OP_NONE) return NULL;
    const Expr *place = stmt->store.place;
    if (place->tensor->scope != SCOPE_GLOBAL || table_get(&streamer->reread, place->tensor) ||
        vector_bytes(place) < MIN_PARTIAL_BYTES || place_lane_stride(ctx, place) != expr_index(ctx, 1))
        return NULL;
    if (vector_bytes(place) < LINE_BYTES &&
        (!loop || place_stride(ctx, place, loop->loop.var) != STRIDE_UNIT))
        return NULL;
    return when_to_stream(module, streamer->kernel, place->tensor);
}

static int open_lines(const Streamer *streamer, const Stmt *loop, Block block) {
    int elements = 0;
    EACH (stmt, block)
        if (streams_when(streamer, loop, *stmt) && vector_bytes((*stmt)->store.place) < LINE_BYTES)
            elements += (*stmt)->store.place->lanes;
    return loop ? (int)(elements / loop->loop.step) : 0;
}

static void stream_block(Streamer *streamer, const Stmt *loop, Block block) {
    const bool too_many = open_lines(streamer, loop, block) > MAX_OPEN_LINES;
    EACH (each, block) {
        Stmt *stmt = *each;
        if (stmt->kind != STMT_MASKED)
            stream_block(streamer, stmt->kind == STMT_LOOP ? stmt : NULL, stmt->body);
        if (stmt->kind == STMT_IF) stream_block(streamer, NULL, stmt->branch.otherwise);
        const Expr *when = streams_when(streamer, loop, stmt);
        if (!when || (too_many && vector_bytes(stmt->store.place) < LINE_BYTES)) continue;
        stmt->store.streams = when;
        const Tensor *tensor = stmt->store.place->tensor;
        if (table_add(streamer->fn->module->ctx, &streamer->told, tensor))
            remark(streamer->fn, TOPIC_SCHEDULE, streamer->kernel->kernel.name, tensor,
                   "stored past the caches%s", expr_is_const(when) ? "" : " when it is large");
    }
}

static void find_reread(Stmt *stmt, void *data) {
    Streamer *streamer = data;
    Context *ctx = streamer->fn->module->ctx;
    const Accesses accesses = own_accesses(ctx, stmt);
    EACH (access, accesses)
        if (!access->writes || (stmt->kind == STMT_STORE && stmt->store.reducer != OP_NONE))
            table_add(ctx, &streamer->reread, access->tensor);
}

static void stream_kernel(Function *fn, const Stmt *kernel) {
    Streamer streamer = {.fn = fn, .kernel = kernel};
    block_visit(kernel->body, find_reread, &streamer);
    stream_block(&streamer, NULL, kernel->body);
}

/* A kernel in a loop may touch only a part of its tensors, which the next iteration may want. */
static void stream_kernels(Function *fn, Block block) {
    EACH (stmt, block) {
        if ((*stmt)->kind == STMT_KERNEL) stream_kernel(fn, *stmt);
        if ((*stmt)->kind == STMT_TIMED) stream_kernels(fn, (*stmt)->body);
        if ((*stmt)->kind != STMT_IF) continue;
        stream_kernels(fn, (*stmt)->body);
        stream_kernels(fn, (*stmt)->branch.otherwise);
    }
}

static void stream_stores(Function *fn) {
    stream_kernels(fn, fn->body);
}

const Pass pass_stream_stores = {.name = "stream-stores",
                                 .summary = "write large results past the caches",
                                 .level = LEVEL_PLAN,
                                 .spoils = ALL_ANALYSES,
                                 .on_function = stream_stores};
