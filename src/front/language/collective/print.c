/* The text form of a chunk program: a collective without loops, which reads back to the same program. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "front/language/language.h"
#include "front/language/lexer.h"

/* Unlike text_printf(), it leaves nothing behind in the context, and there may be millions of lines. */
PRINTF_LIKE(2, 3) static void put_short(Text *text, const char *format, ...) {
    char piece[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);
    text_put(text, piece);
}

/* Only printable ASCII stands for itself, so that the text is safe on a terminal whatever a name holds. */
static void put_string(Text *text, const char *string) {
    text_put(text, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++)
        put_short(text, *at == '\\' ? "\\%c" : *at < ' ' || *at > '~' || *at == '"' ? "\\x%02X" : "%c", *at);
    text_put(text, "\"");
}

static void put_place(Text *text, const ChunkProgram *program, ChunkPlace at) {
    if (at.buffer > AREA_SCRATCH)
        put_short(text, "%d, slice%d, %d", at.rank, at.buffer - AREA_SCRATCH, at.index);
    else
        put_short(text, "%d, %s, %d", at.rank, chunks_buffer_name(program, at.buffer), at.index);
}

static void put_chunk(Text *text, const ChunkProgram *program, ChunkPlace at, int count) {
    text_put(text, "chunk(");
    put_place(text, program, at);
    if (count > 1) put_short(text, ", %d", count);
    text_put(text, ")");
}

/* ---- The head ---- */

static void put_given_table(Text *text, const Collective *collective) {
    text_put(text, "(holds = [\n");
    for (Origin origin = {0}; origin.rank < collective->ranks; origin.rank++) {
        text_put(text, "    [");
        for (origin.index = 0; origin.index < collective->input_chunks; origin.index++)
            put_short(text, "%s%s", origin.index ? ", " : "",
                      collective_gives(collective, origin) ? "true" : "false");
        text_put(text, "],\n");
    }
    text_put(text, "])");
}

static void put_geometry(Text *text, const Collective *collective) {
    put_short(text, "ranks = %d", collective->ranks);
    if (collective_is_rooted(collective->kind) || collective->root)
        put_short(text, ", root = %d", collective->root);
    if (collective->kind == COLLECTIVE_CUSTOM)
        put_short(text, ", inputs = %d, outputs = %d", collective->input_chunks, collective->output_chunks);
    else
        put_short(text, ", chunks = %d", collective_chunk_factor(collective));
    if (collective->in_place) text_put(text, ", inplace = true");
    if (collective->custom.given) text_put(text, ", given = holds[rank][index]");
}

static void put_flag(Text *text, const char *name, bool value, bool usual) {
    if (value != usual) put_short(text, ", %s = %s", name, value ? "true" : "false");
}

static void put_settings(Text *text, LowerSettings settings) {
    const LowerSettings usual = lower_defaults();
    if (settings.instances != usual.instances) put_short(text, ", instances = %d", settings.instances);
    if (settings.protocol != usual.protocol)
        put_short(text, ", protocol = \"%s\"", protocol_traits[settings.protocol].name);
    if (settings.manual) text_put(text, ", threadblocks = \"manual\"");
    put_flag(text, "interleaved", settings.interleaved, usual.interleaved);
    put_flag(text, "fusion", settings.fuse, usual.fuse);
    put_flag(text, "hoist_waits", settings.hoist_waits, usual.hoist_waits);
    if (settings.bytes.least) put_short(text, ", min_bytes = %" PRId64, settings.bytes.least);
    if (settings.bytes.most) put_short(text, ", max_bytes = %" PRId64, settings.bytes.most);
    if (settings.runtime != usual.runtime) put_short(text, ", runtime = \"%s\"", settings.runtime->name);
}

static void put_head(Text *text, const ChunkProgram *program) {
    const bool is_plain = is_spelled_as_name(program->name);
    text_printf(text, "collective %s", is_plain ? program->name : "traced");
    if (program->collective.custom.given) put_given_table(text, &program->collective);
    put_short(text, ": %s(", collective_kind_name(program->collective.kind));
    put_geometry(text, &program->collective);
    if (!is_plain) {
        text_put(text, ", name = ");
        put_string(text, program->name);
    }
    put_settings(text, program->settings);
    text_put(text, ")");
}

/* ---- The body ---- */

static void put_transfer(Text *text, const ChunkProgram *program, const Transfer *transfer) {
    put_chunk(text, program, transfer->reduces ? transfer->to : transfer->from, transfer->count);
    text_put(text, transfer->reduces ? ".reduce(" : ".copy(");
    if (transfer->reduces)
        put_chunk(text, program, transfer->from, transfer->count);
    else
        put_place(text, program, transfer->to);
    const Hints hints = transfer->hints;
    if (hints.send_block != NO_HINT) put_short(text, ", sendtb = %d", hints.send_block);
    if (hints.recv_block != NO_HINT) put_short(text, ", recvtb = %d", hints.recv_block);
    if (hints.channel != NO_HINT) put_short(text, ", ch = %d", hints.channel);
    text_put(text, ")\n");
}

static ChunkPlace input_place(Origin origin) {
    return (ChunkPlace){origin.rank, AREA_INPUT, origin.index};
}

static void put_terms(Text *text, const ChunkProgram *program, const Contributions *terms) {
    bool is_open = false; /* a list of the terms that come once */
    EACH (term, *terms) {
        const bool once = term->times == 1;
        text_put(text, term == terms->at ? "[" : !is_open ? " + [" : once ? ", " : "] + [");
        put_chunk(text, program, input_place(term->origin), 1);
        if (!once) put_short(text, " for _ in 0..%" PRId64 "]", term->times);
        is_open = once;
    }
    if (is_open) text_put(text, "]");
}

static void put_expectations(Text *text, const ChunkProgram *program, int rank, Area area) {
    const Collective *collective = &program->collective;
    Contributions terms = {0};
    for (int index = 0; index < collective_chunks(collective, rank, area); index++) {
        const Content wanted =
            collective->custom.wanted[collective_cell(collective, rank, (Address){area, index})];
        if (wanted == UNWRITTEN) continue;
        content_expand(text->ctx, collective->custom.contents, wanted, &terms);
        text_put(text, "expect(");
        put_chunk(text, program, (ChunkPlace){rank, (int)area, index}, 1);
        text_put(text, ", ");
        put_terms(text, program, &terms);
        text_put(text, ")\n");
    }
}

const char *language_print_chunks(Context *ctx, const ChunkProgram *program) {
    const Collective *collective = &program->collective;
    Text text = {.ctx = context_child(ctx)};
    put_head(&text, program);
    text_put(&text, " {\n");
    text.indent++;
    for (int number = 0; number < program->slice_names.count; number++) {
        put_short(&text, "slice%d = new_slice(", number + 1);
        put_string(&text, program->slice_names.at[number]);
        text_put(&text, ")\n");
    }
    EACH (transfer, program->transfers) put_transfer(&text, program, transfer);
    for (int rank = 0; collective->custom.wanted && rank < collective->ranks; rank++) {
        if (!collective->in_place) put_expectations(&text, program, rank, AREA_INPUT);
        put_expectations(&text, program, rank, AREA_OUTPUT);
    }
    text.indent--;
    text_put(&text, "}\n");
    const char *result = memcpy(allocate(ctx, text.length + 1, 1), text.bytes, text.length);
    context_free(text.ctx);
    return result;
}
