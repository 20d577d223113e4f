/* The calls that write a chunk program. Scripts make millions, so none allocates but to record its work. */
#include "driver/chunks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "driver/settings.h"

/* ---- Making and freeing ---- */

typedef struct {
    const char *name;
    PlaitCollective kind;
    int64_t ranks, chunk_factor, input_chunks, output_chunks;
    bool in_place;
    const bool *given;
    const PlaitOptions *options;
    PlaitChunks *made;
} Request;

/* In place the input may have grown to the size of the output, and the rest of it holds nothing. */
static Collective custom_collective(Context *ctx, const Request *request) {
    Collective collective = collective_custom(ctx, NOWHERE, request->ranks, request->input_chunks,
                                              request->output_chunks, request->in_place);
    if (!request->given && collective.input_chunks == request->input_chunks) return collective;
    bool *given = NEW_ARRAY(ctx, bool, collective_cell_count(&collective));
    for (int rank = 0; rank < collective.ranks; rank++)
        for (int index = 0; index < request->input_chunks; index++)
            given[collective_cell(&collective, rank, (Address){AREA_INPUT, index})] =
                !request->given || request->given[rank * request->input_chunks + index];
    collective.custom.given = given;
    return collective;
}

static void make_program(Context *ctx, void *data) {
    const Request *request = data;
    const PlaitOptions *options = request->options;
    if (options->spoiled) fail_with(ctx, context_error(options->ctx));
    const Collective collective =
        request->kind == PLAIT_CUSTOM
            ? custom_collective(ctx, request)
            : collective_standard(ctx, NOWHERE, (CollectiveKind)request->kind, request->ranks,
                                  request->chunk_factor, request->in_place,
                                  setting_or(options->collective.root, 0));
    request->made->program = chunks_new(ctx, NOWHERE, request->name, collective, settings_topology(options));
}

static const PlaitError *chunks_handle_new(Request request, PlaitChunks **made) {
    PlaitChunks *chunks = request.made = calloc(1, sizeof *chunks);
    if (!chunks) return error_without_memory();
    request.options = options_or_defaults(request.options);
    chunks->ctx = context_new();
    const PlaitError *error =
        chunks->ctx ? attempt(chunks->ctx, make_program, &request) : error_without_memory();
    if (error) {
        plait_chunks_free(chunks);
        return error;
    }
    chunks->progress = progress_start(request.options->listener);
    progress_watch(&chunks->progress, chunks->ctx);
    *made = chunks;
    return NULL;
}

const PlaitError *plait_chunks_new(const char *name, PlaitCollective collective, int64_t ranks,
                                   int64_t chunk_factor, bool in_place, const PlaitOptions *options,
                                   PlaitChunks **chunks) {
    REQUIRE(chunks);
    *chunks = NULL;
    REQUIRE(name);
    if (collective == PLAIT_CUSTOM)
        return error_of_usage("a custom collective is made by plait_chunks_new_custom()");
    if (!plait_collective_name(collective))
        return error_of_usage("there is no collective number %d", (int)collective);
    return chunks_handle_new(
        (Request){name, collective, ranks, chunk_factor, .in_place = in_place, .options = options}, chunks);
}

const PlaitError *plait_chunks_new_custom(const char *name, int64_t ranks, int64_t input_chunks,
                                          int64_t output_chunks, bool in_place, const bool *given,
                                          const PlaitOptions *options, PlaitChunks **chunks) {
    REQUIRE(chunks);
    *chunks = NULL;
    REQUIRE(name);
    return chunks_handle_new(
        (Request){name, PLAIT_CUSTOM, ranks, 0, input_chunks, output_chunks, in_place, given, options, NULL},
        chunks);
}

void plait_chunks_free(PlaitChunks *chunks) {
    if (!chunks) return;
    context_free(chunks->verdict_memory);
    context_free(chunks->text_memory);
    context_free(chunks->ctx);
    free(chunks->contributions);
    free(chunks);
}

/* ---- Places ---- */

static void read_text(Context *ctx, void *data) {
    Source *source = data;
    *source = *source_read(ctx, source->path);
}

/* Reading a pipe or a terminal would take the script's own input, or never end. */
static const Source *source_named(PlaitChunks *chunks, const char *path) {
    Context *ctx = chunks->ctx;
    path = intern(ctx, path);
    Source *source = RECORD(ctx, &chunks->sources, path, Source);
    if (source->path) return source;
    source->path = path;
    struct stat about;
    if (stat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_size <= MAX_SOURCE_BYTES)
        context_try(ctx, read_text, source);
    return source;
}

typedef struct {
    PlaitChunks *chunks;
    const char *path;
    int line;
} Move;

static bool is_in_file(Pos pos, const char *path) {
    return path && pos.source && !strcmp(pos.source->path, path);
}

static void move_to(Context *ctx, void *data) {
    (void)ctx;
    const Move *move = data;
    PlaitChunks *chunks = move->chunks;
    Pos pos = NOWHERE;
    if (move->path) {
        const bool stays = is_in_file(chunks->place, move->path);
        pos.source = stays ? chunks->place.source : source_named(chunks, move->path);
        pos.line = move->line > 0 ? move->line : 0;
    }
    chunks_at(chunks->program, pos);
    chunks->place = pos;
    if (!chunks->program->pos.source) chunks->program->pos = pos;
}

void plait_chunks_at(PlaitChunks *chunks, const char *path, int line) {
    if (!chunks || (line == chunks->place.line && is_in_file(chunks->place, path))) return;
    if (context_try(chunks->ctx, move_to, &(Move){chunks, path, line})) return;
    chunks->place = NOWHERE; /* without memory, no place is better than the last one */
    chunks->program->site = 0;
}

/* ---- Calls. One struct carries the arguments and the answer of each. ---- */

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
