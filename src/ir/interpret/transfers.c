/* Running a plan's transfers. One that is queued spoils its output as early as it could start, and runs as
 * late as it may, so that a missing wait gives wrong values whichever way the race would have gone. */
#include <inttypes.h>

#include "ir/interpret/run.h"

/* `pieces` runs of the call's count, a stride apart. */
typedef struct {
    char *begin, *end;
    int pieces;
} Span;

typedef struct {
    PeerCall call;
    Span input, output;
    Pos pos;
} Queued;

typedef struct Queue {
    VEC(Queued) calls;
    int done, waited_for; /* both count calls */
    int events[MAX_EVENTS];
} Queue;

TransferCall translate_transfer(Run *run, const Stmt *stmt) {
    const Exchange *exchange = &stmt->transfer.exchange;
    const Window window = stmt->transfer.window;
    TransferCall call = {.input = buffer_of(run, exchange->input),
                         .output = buffer_of(run, exchange->output)};
    if (!window.count) return call;
    call.to = translate_extent(run, window.to);
    call.from = translate_extent(run, window.from);
    call.count = translate_extent(run, window.count);
    call.stride = translate_extent(run, window.stride);
    return call;
}

static Queue *queue_of(Run *run) {
    if (!run->queue) run->queue = NEW(run->ctx, Queue);
    return run->queue;
}

static Span span_in(Run *run, const Buffer *buffer, int64_t offset, const PeerCall *call, bool has_shares) {
    const int pieces = has_shares ? run->fn->module->ranks : 1;
    const int64_t stride = call->stride ? call->stride : call->count, size = dtype_bytes(buffer->type);
    int64_t length = 0;
    if (offset < 0 || call->count < 0 || stride < call->count ||
        __builtin_mul_overflow(call->count ? stride : 0, pieces - 1, &length) ||
        __builtin_add_overflow(length, call->count, &length) || length > buffer->elements - offset)
        fail(run->ctx, STATUS_INPUT, run->pos,
             "a transfer from element %" PRId64 " with count %" PRId64 " and stride %" PRId64
             " does not fit '%s', which has %" PRId64 " elements",
             offset, call->count, stride, buffer->tensor->name, buffer->elements);
    char *begin = (char *)buffer->data + offset * size;
    return (Span){begin, begin + length * size, pieces};
}

static int64_t whole_count(Run *run, CollectiveKind kind, const TransferCall *call) {
    const Buffer *larger = kind == COLLECTIVE_ALLGATHER ? call->output : call->input;
    const int ranks = kind == COLLECTIVE_ALLREDUCE ? 1 : run->fn->module->ranks;
    if (ranks > 1 && larger->shape[0] % ranks)
        fail(run->ctx, STATUS_INPUT, run->pos, "%d ranks cannot share the %" PRId64 " rows of '%s'", ranks,
             larger->shape[0], larger->tensor->name);
    return larger->elements / ranks;
}

static Queued queued_form(Run *run, const Stmt *stmt, const TransferCall *call) {
    const Exchange *exchange = &stmt->transfer.exchange;
    const CollectiveKind kind = exchange->kind;
    const bool has_window = stmt->transfer.window.count;
    Queued queued = {.call = {.kind = kind, exchange->combiner, exchange->algorithm, call->input->type},
                     .pos = stmt->pos};
    queued.call.count = has_window ? formula_integer(run, &call->count) : whole_count(run, kind, call);
    queued.call.stride = has_window ? formula_integer(run, &call->stride) : 0;
    queued.input = span_in(run, call->input, has_window ? formula_integer(run, &call->from) : 0, &queued.call,
                           kind == COLLECTIVE_REDUCESCATTER || kind == COLLECTIVE_ALLTOALL);
    queued.output = span_in(run, call->output, has_window ? formula_integer(run, &call->to) : 0, &queued.call,
                            kind == COLLECTIVE_ALLGATHER || kind == COLLECTIVE_ALLTOALL);
    queued.call.input = queued.input.begin;
    queued.call.output = queued.output.begin;
    return queued;
}

/* Of a call in place, the part that is also its input is spared. */
static void spoil_output(const Queued *queued) {
    const int64_t size = dtype_bytes(queued->call.type), bytes = queued->call.count * size;
    const int64_t step = queued->call.stride ? queued->call.stride * size : bytes;
    for (int piece = 0; bytes && piece < queued->output.pieces; piece++) {
        char *begin = queued->output.begin + piece * step;
        if ((uintptr_t)begin >= (uintptr_t)queued->input.end ||
            (uintptr_t)begin + (uintptr_t)bytes <= (uintptr_t)queued->input.begin)
            memory_poison(begin, bytes);
    }
}

static void run_queue_until(Run *run, int count) {
    Queue *queue = queue_of(run);
    while (queue->done < count) {
        const Queued *next = &queue->calls.at[queue->done++];
        run->pos = next->pos;
        peers_call(run, &next->call);
        if (queue->done < queue->calls.count) spoil_output(next + 1);
    }
}

void transfer_run(Run *run, const Stmt *stmt, const TransferCall *call) {
    Queue *queue = queue_of(run);
    if (stmt->transfer.stream) {
        PUSH(run->ctx, queue->calls, queued_form(run, stmt, call));
        if (queue->done == queue->calls.count - 1) spoil_output(&LAST(queue->calls));
        return;
    }
    run_queue_until(run, queue->calls.count);
    run->pos = stmt->pos;
    if (!stmt->transfer.window.count) {
        exchange_run(run, &stmt->transfer.exchange, call->input, call->output);
        return;
    }
    const Queued now = queued_form(run, stmt, call);
    peers_call(run, &now.call);
}

void event_run(Run *run, const Stmt *stmt, int64_t number) {
    Queue *queue = queue_of(run);
    if (number < 0 || number >= MAX_EVENTS)
        fail(run->ctx, STATUS_INPUT, run->pos,
             "there is no event %" PRId64 ": they are numbered from 0 to %d", number, MAX_EVENTS - 1);
    if (stmt->kind == STMT_RECORD) {
        queue->events[number] = stmt->event.stream ? queue->calls.count : 0;
        return;
    }
    run_queue_until(run, queue->events[number]);
    if (queue->waited_for < queue->events[number]) queue->waited_for = queue->events[number];
}

void require_transfers_over(Run *run) {
    const Queue *queue = run->queue;
    if (queue && queue->waited_for < queue->calls.count)
        fail(run->ctx, STATUS_INPUT, queue->calls.at[queue->waited_for].pos,
             "the function ends without a wait for this transfer");
}
