/* Spells a schedule's name, collective and range of sizes for one runtime. */
#include "target/msccl/header.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum { MAX_VALUE_BYTES = 255, SCRATCH_BUDGET = 1 << 30, MICROSOFT_DEFAULT_BYTES = 128 << 20 };

/* The bytes of the character that starts here; 0 if it is no printable character of XML in UTF-8. */
static size_t character_length(const unsigned char *at) {
    static const uint32_t least[] = {0, ' ', 0xA0, 0x800, 0x10000};
    if (*at >= 0x7F && (*at < 0xC0 || *at > 0xF4)) return 0;
    const size_t length = 1 + (*at >= 0xC0) + (*at >= 0xE0) + (*at >= 0xF0);
    uint32_t code = length == 1 ? *at : *at & 0x7Fu >> length;
    for (size_t next = 1; next < length; next++) {
        if ((at[next] & 0xC0) != 0x80) return 0;
        code = code << 6 | (at[next] & 0x3F);
    }
    const bool is_reserved = (code >= 0xD800 && code < 0xE000) || code == 0xFFFE || code == 0xFFFF;
    return code < least[length] || code > 0x10FFFF || is_reserved ? 0 : length;
}

static const char *entity_of(char character) {
    switch (character) {
    case '&': return "&amp;";
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '"': return "&quot;";
    default: return NULL;
    }
}

/* The loaders copy a value into 256 bytes without a check. */
static const char *escape_name(Context *ctx, const char *name) {
    Text text = {.ctx = ctx};
    while (*name) {
        const size_t length = character_length((const unsigned char *)name);
        const char *substitute = length ? entity_of(*name) : "?";
        const size_t written = substitute ? strlen(substitute) : length;
        if (text.length + written > MAX_VALUE_BYTES) break;
        text_append(&text, substitute ? substitute : name, written);
        name += length ? length : 1;
    }
    return text_string(&text);
}

/* Microsoft's runtime has no way to say "any size", and at start-up it allocates the scratch for a call of
 * maxBytes. So a schedule with scratch cannot claim a huge size. */
static int64_t microsoft_open_end(Context *ctx, const Schedule *schedule) {
    int64_t scratch = 0;
    for (int rank = 0; rank < schedule->collective.ranks; rank++)
        if (schedule->ranks[rank].scratch_chunks > scratch) scratch = schedule->ranks[rank].scratch_chunks;
    if (!scratch) return INT64_MAX;
    const int64_t affordable =
        (int64_t)SCRATCH_BUDGET * collective_loop_chunks(&schedule->collective) / scratch;
    int64_t end = MICROSOFT_DEFAULT_BYTES;
    while (end <= INT64_MAX / 2 && (2 * end <= affordable || end <= schedule->bytes.least)) end *= 2;
    if (end <= schedule->bytes.least) return INT64_MAX;
    note(ctx, schedule->pos,
         "the XML declares calls of up to %" PRId64 " MiB, since Microsoft's MSCCL allocates scratch for the "
         "largest at start-up; set the maximum size to choose another",
         end >> 20);
    return end;
}

/* Only Azure's executor and RCCL have gather and scatter, and they count the chunks and the bytes of one
 * rank's share. Everything else is counted by the larger buffer. */
static bool counts_share(const Collective *collective) {
    return collective->kind == COLLECTIVE_GATHER || collective->kind == COLLECTIVE_SCATTER;
}

/* Microsoft's runtime excludes the upper end. A portable file keeps the figure as it is, so that no runtime
 * uses it beyond what was declared. */
static int64_t max_bytes(Context *ctx, const Schedule *schedule, RuntimeKind runtime, int shares) {
    const int64_t most = schedule->bytes.most;
    if (most && most < shares)
        fail(ctx, STATUS_INPUT, schedule->pos, "the maximum size must leave a byte for each of the %d ranks",
             shares);
    if (most) return most / shares + (runtime == RUNTIME_MICROSOFT && most < INT64_MAX);
    if (runtime == RUNTIME_AZURE || runtime == RUNTIME_RCCL) return 0;
    if (runtime == RUNTIME_NONE || counts_share(&schedule->collective)) return INT64_MAX;
    return microsoft_open_end(ctx, schedule);
}

const char *algo_tag(Context *ctx, const Schedule *schedule, const Runtime *runtime) {
    const Collective *collective = &schedule->collective;
    const bool spells_as_microsoft = runtime->kind != RUNTIME_AZURE && runtime->kind != RUNTIME_RCCL;
    const bool has_underscore = collective->kind == COLLECTIVE_REDUCESCATTER && spells_as_microsoft;
    const int shares = counts_share(collective) ? collective->ranks : 1;
    const int64_t least = schedule->bytes.least / shares + (schedule->bytes.least % shares != 0);
    Text text = {.ctx = ctx};
    text_printf(&text, "<algo name=\"%s\" proto=\"%s\" nchannels=\"%d\" nchunksperloop=\"%d\" ngpus=\"%d\"",
                escape_name(ctx, schedule->name ? schedule->name : ""),
                protocol_traits[schedule->protocol].name, schedule->channels,
                collective_loop_chunks(collective) / shares, collective->ranks);
    text_printf(&text, " coll=\"%s\" inplace=\"%d\"",
                has_underscore ? "reduce_scatter" : collective_kind_name(collective->kind),
                collective->in_place);
    if (runtime->kind != RUNTIME_MICROSOFT)
        text_printf(&text, " outofplace=\"%d\"", !collective->in_place || schedule->also_out_of_place);
    text_printf(&text, " minBytes=\"%" PRId64 "\" maxBytes=\"%" PRId64 "\"", least,
                max_bytes(ctx, schedule, runtime->kind, shares));
    if (schedule->threads && spells_as_microsoft) text_printf(&text, " nthreads=\"%d\"", schedule->threads);
    if (collective_is_rooted(collective->kind)) {
        text_printf(&text, " root=\"%d\"", collective->root);
        if (runtime->kind != RUNTIME_NONE)
            warn(
                ctx, schedule->pos,
                "this file is right only for calls whose root is rank %d, and the runtimes do not check that",
                collective->root);
    }
    text_put(&text, ">\n");
    return text_string(&text);
}
