/* The calls that write a chunk program and ask about its chunks. Scripts make millions, so none takes lasting
 * memory but to record its work. */
#include <stdlib.h>

#include "driver/chunks.h"

/* The arguments and the answer of any call. */
typedef struct {
    ChunkProgram *program;
    ChunkRef ref, other;
    int64_t rank, index, count;
    int buffer;
    const void *pointer;
    Origin origin;
    Content content;
} Call;

static ChunkRef ref_in(PlaitRef ref) {
    return (ChunkRef){{ref.rank, ref.buffer, ref.index}, ref.size};
}

static const PlaitError *make_call(PlaitChunks *chunks, void (*body)(Context *, void *), Call *call) {
    call->program = chunks->program;
    const PlaitError *error = attempt(chunks->ctx, body, call);
    if (error) progress_end(&chunks->progress);
    return error;
}

static const PlaitError *call_for_ref(PlaitChunks *chunks, void (*body)(Context *, void *), Call *call,
                                      PlaitRef *ref) {
    const PlaitError *error = make_call(chunks, body, call);
    const ChunkPlace at = call->ref.at;
    if (ref && !error) *ref = (PlaitRef){at.rank, at.buffer, at.index, call->ref.count};
    return error;
}

static Hints hints_of(const Call *call) {
    const PlaitHints *hints = call->pointer;
    if (!hints) return NO_HINTS;
    return chunks_hints(call->program, hints->send_threadblock, hints->recv_threadblock, hints->channel);
}

static void add_slice(Context *ctx, void *data) {
    (void)ctx;
    Call *call = data;
    call->buffer = chunks_add_slice(call->program, call->pointer);
}

const PlaitError *plait_add_slice(PlaitChunks *chunks, const char *name, int *buffer) {
    REQUIRE(chunks);
    REQUIRE(name);
    REQUIRE(buffer);
    Call call = {.pointer = name};
    const PlaitError *error = make_call(chunks, add_slice, &call);
    if (!error) *buffer = call.buffer;
    return error;
}

int plait_buffer_length(const PlaitChunks *chunks, int rank, int buffer) {
    if (!chunks || rank < 0 || rank >= chunks->program->collective.ranks || buffer < 0) return 0;
    return chunks_buffer_length(chunks->program, rank, buffer);
}

static void refer(Context *ctx, void *data) {
    (void)ctx;
    Call *call = data;
    call->ref = chunks_refer(call->program, call->rank, call->buffer, call->index, call->count);
}

const PlaitError *plait_chunk(PlaitChunks *chunks, int64_t rank, int buffer, int64_t index, int64_t size,
                              PlaitRef *ref) {
    REQUIRE(chunks);
    REQUIRE(ref);
    return call_for_ref(chunks, refer, &(Call){.rank = rank, .buffer = buffer, .index = index, .count = size},
                        ref);
}

static void copy(Context *ctx, void *data) {
    (void)ctx;
    Call *call = data;
    call->ref = chunks_copy(call->program, call->ref, call->rank, call->buffer, call->index, hints_of(call));
}

const PlaitError *plait_copy(PlaitChunks *chunks, PlaitRef from, int64_t rank, int buffer, int64_t index,
                             const PlaitHints *hints, PlaitRef *to) {
    REQUIRE(chunks);
    Call call = {.ref = ref_in(from), .rank = rank, .buffer = buffer, .index = index, .pointer = hints};
    return call_for_ref(chunks, copy, &call, to);
}

static void reduce(Context *ctx, void *data) {
    (void)ctx;
    const Call *call = data;
    chunks_reduce(call->program, call->ref, call->other, hints_of(call));
}

const PlaitError *plait_reduce(PlaitChunks *chunks, PlaitRef into, PlaitRef other, const PlaitHints *hints) {
    REQUIRE(chunks);
    return make_call(chunks, reduce, &(Call){.ref = ref_in(into), .other = ref_in(other), .pointer = hints});
}

static void split(Context *ctx, void *data) {
    (void)ctx;
    Call *call = data;
    call->ref = chunks_split(call->program, call->ref, call->count, call->index);
}

const PlaitError *plait_split(PlaitChunks *chunks, PlaitRef whole, int64_t parts, int64_t part,
                              PlaitRef *ref) {
    REQUIRE(chunks);
    REQUIRE(ref);
    return call_for_ref(chunks, split, &(Call){.ref = ref_in(whole), .count = parts, .index = part}, ref);
}

static void group(Context *ctx, void *data) {
    (void)ctx;
    Call *call = data;
    call->ref = chunks_group(call->program, call->ref, call->other);
}

const PlaitError *plait_group(PlaitChunks *chunks, PlaitRef one, PlaitRef other, PlaitRef *ref) {
    REQUIRE(chunks);
    REQUIRE(ref);
    return call_for_ref(chunks, group, &(Call){.ref = ref_in(one), .other = ref_in(other)}, ref);
}

/* ---- Queries ---- */

static void find_content(Context *ctx, void *data) {
    (void)ctx;
    Call *call = data;
    call->content = chunks_content(call->program, call->ref, call->index);
}

bool plait_is_written(PlaitChunks *chunks, PlaitRef ref, int64_t offset) {
    if (!chunks) return false;
    Call call = {chunks->program, ref_in(ref), .index = offset};
    return context_try(chunks->ctx, find_content, &call) && call.content != UNWRITTEN;
}

static void find_origin(Context *ctx, void *data) {
    (void)ctx;
    Call *call = data;
    call->origin = chunks_origin(call->program, call->ref, call->index);
}

const PlaitError *plait_origin(PlaitChunks *chunks, PlaitRef ref, int64_t offset, PlaitOrigin *origin) {
    REQUIRE(chunks);
    REQUIRE(origin);
    Call call = {.ref = ref_in(ref), .index = offset};
    const PlaitError *error = make_call(chunks, find_origin, &call);
    if (!error) *origin = (PlaitOrigin){call.origin.rank, call.origin.index};
    return error;
}

const PlaitError *plait_destination(PlaitChunks *chunks, PlaitRef ref, int64_t offset,
                                    PlaitOrigin *destination) {
    REQUIRE(chunks);
    REQUIRE(destination);
    Call call = {.ref = ref_in(ref), .index = offset};
    const PlaitError *error = make_call(chunks, find_origin, &call);
    if (error) return error;
    const Origin end = collective_destination(&chunks->program->collective, call.origin);
    *destination = (PlaitOrigin){end.rank, end.index};
    return NULL;
}

typedef struct {
    PlaitChunks *chunks;
    Content content;
    int count;
} Expansion;

static bool keep_terms(PlaitChunks *chunks, const Contribution *terms, int count) {
    if (count > chunks->contribution_capacity) {
        PlaitContribution *larger = realloc(chunks->contributions, (size_t)count * sizeof *larger);
        if (!larger) return false;
        chunks->contributions = larger;
        chunks->contribution_capacity = count;
    }
    for (int at = 0; at < count; at++)
        chunks->contributions[at] =
            (PlaitContribution){{terms[at].origin.rank, terms[at].origin.index}, terms[at].times};
    return true;
}

static void expand_sum(Context *ctx, void *data) {
    Expansion *expansion = data;
    Contributions terms = {0};
    content_expand(ctx, &expansion->chunks->program->contents, expansion->content, &terms);
    if (!keep_terms(expansion->chunks, terms.at, terms.count))
        fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory");
    expansion->count = terms.count;
}

const PlaitError *plait_contributions(PlaitChunks *chunks, PlaitRef ref, int64_t offset,
                                      const PlaitContribution **contributions, int *count) {
    REQUIRE(contributions);
    REQUIRE(count);
    *contributions = NULL;
    *count = 0;
    REQUIRE(chunks);
    Call call = {.ref = ref_in(ref), .index = offset};
    const PlaitError *error = make_call(chunks, find_content, &call);
    if (error || call.content == UNWRITTEN) return error;
    const Contents *contents = &chunks->program->contents;
    Expansion expansion = {chunks, call.content, 1};
    if (content_is_sum(contents, call.content))
        error = attempt_alone(expand_sum, &expansion);
    else if (!keep_terms(chunks, &(Contribution){content_origin(contents, call.content), 1}, 1))
        error = error_without_memory();
    if (error) return error;
    *contributions = chunks->contributions;
    *count = expansion.count;
    return NULL;
}

/* ---- Postconditions ---- */

static void expect(Context *ctx, void *data) {
    (void)ctx;
    const Call *call = data;
    chunks_expect(call->program, call->ref, call->pointer, (int)call->count);
}

const PlaitError *plait_expect(PlaitChunks *chunks, PlaitRef chunk, const PlaitOrigin *terms, int count) {
    REQUIRE(chunks);
    if (count > 0) REQUIRE(terms);
    Origin *origins = calloc(count > 0 ? (size_t)count : 1, sizeof *origins);
    if (!origins) return error_without_memory();
    for (int at = 0; at < count; at++) origins[at] = (Origin){terms[at].rank, terms[at].index};
    const PlaitError *error =
        make_call(chunks, expect, &(Call){.ref = ref_in(chunk), .count = count, .pointer = origins});
    free(origins);
    return error;
}

static void expect_traced(Context *ctx, void *data) {
    (void)ctx;
    chunks_expect_traced(((const Call *)data)->program);
}

const PlaitError *plait_expect_traced(PlaitChunks *chunks) {
    REQUIRE(chunks);
    return make_call(chunks, expect_traced, &(Call){0});
}
