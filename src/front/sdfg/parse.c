/* From text to the model, by way of Jansson's tree. */
#include <string.h>

#include "front/sdfg/reader.h"

enum { SAFE_DIGITS = 18 }; /* an integer with no more fits in 64 bits */

bool is_sdfg_text(const Source *source) {
    size_t at = 0;
    while (at < source->length && source->text[at] && strchr(" \t\r\n", source->text[at])) at++;
    return at < source->length && source->text[at] == '{';
}

static size_t past_json_string(const Source *source, size_t at) {
    for (at++; at < source->length; at += source->text[at] == '\\' ? 2 : 1)
        if (source->text[at] == '"') return at + 1;
    return source->length;
}

static size_t past_json_word(const Source *source, size_t at) {
    while (at < source->length && !strchr("\",:[]{} \t\r\n", source->text[at])) at++;
    return at;
}

/* Python writes numbers that JSON or Jansson lack: infinities, NaN and long integers. Wherever the reader
 * takes a number it also takes its text, so they are put in quotes. */
static Text with_numbers_quoted(Context *ctx, const Source *source) {
    Text text = {.ctx = ctx};
    for (size_t at = 0, end = 0; at < source->length; at = end) {
        const char *word = source->text + at;
        end = *word == '"' ? past_json_string(source, at) : past_json_word(source, at);
        if (end == at) end++;
        const size_t sign = *word == '-', length = end - at - sign;
        size_t digits = 0;
        while (digits < length && word[sign + digits] >= '0' && word[sign + digits] <= '9') digits++;
        if (length == strlen("Infinity") && !memcmp(word + sign, "Infinity", length))
            text_put(&text, sign ? "\"-math.inf\"" : "\"math.inf\"");
        else if (length == strlen("NaN") && !memcmp(word + sign, "NaN", length))
            text_put(&text, "\"math.nan\"");
        else if (digits == length && digits > SAFE_DIGITS)
            text_printf(&text, "\"%.*s\"", (int)(end - at), word);
        else
            text_append(&text, word, end - at);
    }
    return text;
}

static json_t *load_json(Context *ctx, const Source *source) {
    json_error_t error;
    json_t *json = json_loadb(source->text, source->length, 0, &error);
    if (!json) {
        const Text quoted = with_numbers_quoted(ctx, source);
        if (quoted.length != source->length) json = json_loadb(quoted.bytes, quoted.length, 0, &error);
    }
    if (json) return json;
    Source *file = NEW(ctx, Source); /* without its text, since an SDFG may be one long line */
    file->path = source->path;
    const Pos pos = {file, error.line > 0 ? error.line : 0, error.column > 0 ? error.column : 1};
    fail(ctx, STATUS_INPUT, pos, "this is not valid JSON: %s", error.text);
}

static void release_json(void *json) {
    json_decref(json);
}

const Sdfg *sdfg_parse(Context *ctx, const Source *source) {
    json_t *json = load_json(ctx, source);
    defer(ctx, release_json, json);
    Sdfg *sdfg = NEW(ctx, Sdfg);
    Source *file = NEW(ctx, Source);
    file->path = source->path;
    SdfgReader reader = {
        .ctx = ctx, .path = source->path, .sdfg = sdfg, .within = "", .pos = {.source = file}};
    for (int part = 0; part < FOREIGN_COUNT; part++) reader.foreign[part].ctx = ctx;
    const char *version = member_text(&reader, json, "dace_version", "2");
    sdfg->before_2_0 = (version[0] == '0' || version[0] == '1') && version[1] == '.';
    sdfg->floors = !sdfg->before_2_0 && strncmp(version, "2.0.0a", strlen("2.0.0a")) != 0;
    sdfg->nests_whole_containers = sdfg->floors;
    sdfg->root = read_program(&reader, json, NULL);
    for (int part = 0; part < FOREIGN_COUNT; part++)
        if (reader.foreign[part].length) sdfg->foreign[part] = text_string(&reader.foreign[part]);
    undefer(ctx, json);
    json_decref(json);
    return sdfg;
}
