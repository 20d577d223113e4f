/* Runs a table, once for each slice of the data. A slice is small enough to stay in cache from one action to
 * the next, and a rank fills the next slot while its peer still reads the last. */
#include "runtime/algorithm.h"

enum { LEAST_STREAMED_BYTES = 8 << 20, STREAMS = 4, STREAM_STEP = 512 };

typedef struct {
    PlaitComm *comm;
    const BoundTable *bound;
    const Work *work;
    size_t position, piece_bytes; /* of the slice in each chunk; and the room for it in a message */
} Slice;

static inline char *address_of(const Base *bases, Operand operand, size_t offset) {
    const Base *base = &bases[operand.base];
    return base->start + (size_t)operand.index * base->stride + (offset & base->moves);
}

/* A table for calls in place also serves others, so only now does it show that a copy has nothing to do. */
static inline void copy(char *to, const char *from, size_t bytes) {
    if (to && to != from) memcpy(to, from, bytes);
}

typedef struct {
    char *to, *also;
    const char *left, *right;
} Places;

static inline void reduce_part(Reducer *reduce, Places at, size_t offset, size_t count) {
    reduce(at.to + offset, at.also ? at.also + offset : NULL, at.left + offset, at.right + offset, count);
}

/* A processor's prefetcher follows each page on its own, so working in several pages by turns keeps more
 * lines on their way from memory. Data that a cache holds is quicker taken in order. */
static __attribute__((noinline)) void reduce_in_streams(Reducer *reduce, Places at, size_t bytes, int shift) {
    const size_t length = bytes / STREAMS / STREAM_STEP * STREAM_STEP;
    for (size_t start = 0; start < length; start += STREAM_STEP)
        for (size_t offset = start; offset < STREAMS * length; offset += length)
            reduce_part(reduce, at, offset, STREAM_STEP >> shift);
    reduce_part(reduce, at, STREAMS * length, (bytes - STREAMS * length) >> shift);
}

static inline void act_on_data(const Slice *slice, const Action *action) {
    const Work *work = slice->work;
    const size_t offset = (size_t)action->column * work->chunk + slice->position;
    if (offset >= work->share) return;
    size_t bytes = work->end - slice->position;
    if (bytes > slice->piece_bytes) bytes = slice->piece_bytes;
    if (bytes > work->share - offset) bytes = work->share - offset;
    const Base *bases = slice->bound->bases;
    char *to = address_of(bases, action->to, offset);
    char *also = action->also.base == NO_BASE ? NULL : address_of(bases, action->also, offset);
    if (action->kind == ACT_COPY) {
        const char *from = address_of(bases, action->left, offset);
        copy(to, from, bytes);
        copy(also, from, bytes);
    } else if (action->kind == ACT_REDUCE) {
        Reducer *reduce =
            work->arithmetic->reduce[work->reduction == PLAIT_AVERAGE ? PLAIT_SUM : work->reduction];
        const Places places = {to, also, address_of(bases, action->left, offset),
                               address_of(bases, action->right, offset)};
        if (LIKELY(work->share < LEAST_STREAMED_BYTES))
            reduce_part(reduce, places, 0, bytes >> work->arithmetic->shift);
        else
            reduce_in_streams(reduce, places, bytes, work->arithmetic->shift);
    } else {
        work->arithmetic->divide(to, bytes >> work->arithmetic->shift, slice->comm->info.ranks);
    }
}

static inline bool act_on_channel(const Slice *slice, const Action *action) {
    Channel *channel = slice->bound->channels[action->route];
    const size_t bytes = (size_t)action->to.index * slice->piece_bytes;
    const bool trades = slice->piece_bytes > TINY_BYTES && slice->bound->trades[action->route];
    if (action->kind == ACT_POST) return channel_post(slice->comm, channel, bytes, trades);
    if (action->kind == ACT_RELEASE) {
        channel_release(channel, trades);
        return true;
    }
    Base *base = &slice->bound->bases[action->to.base];
    base->stride = slice->piece_bytes;
    base->start = action->kind == ACT_RESERVE ? channel_reserve(slice->comm, channel, bytes, trades)
                                              : channel_await(slice->comm, channel, bytes, trades);
    return base->start != NULL;
}

/* Even a call of no elements runs once: its messages show that all ranks made the same call. */
bool run_table(PlaitComm *comm, BoundTable *bound, const Work *work) {
    const ActionTable *table = &bound->table;
    const Action *end =
        table->actions.at + (work->reduction == PLAIT_AVERAGE ? table->actions.count : table->plain_count);
    const size_t length = work->end - work->begin;
    Slice slice = {comm, bound, work, work->begin, length < bound->slice_bytes ? length : bound->slice_bytes};
    bound->bases[temporary_base(table)].stride = slice.piece_bytes;
    do {
        for (const Action *action = table->actions.at; action < end; action++) {
            if (action->kind <= ACT_REDUCE || action->kind == ACT_AVERAGE)
                act_on_data(&slice, action);
            else if (!LIKELY(act_on_channel(&slice, action)))
                return false;
        }
        slice.position += slice.piece_bytes;
    } while (slice.position < work->end);
    return true;
}
