/* Makes and frees chunk programs, and keeps the place that their calls come from. */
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
