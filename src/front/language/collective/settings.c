/* The kind and the settings of a collective, from their syntax to an empty chunk program. */
#include <inttypes.h>
#include <string.h>

#include "front/language/collective/head.h"
#include "front/language/suggestion.h"

static const char *const setting_names[SETTING_COUNT] = {
    [SETTING_RANKS] = "ranks",
    [SETTING_ROOT] = "root",
    [SETTING_CHUNKS] = "chunks",
    [SETTING_INPLACE] = "inplace",
    [SETTING_INPUTS] = "inputs",
    [SETTING_OUTPUTS] = "outputs",
    [SETTING_GIVEN] = "given",
    [SETTING_NAME] = "name",
    [SETTING_INSTANCES] = "instances",
    [SETTING_PROTOCOL] = "protocol",
    [SETTING_THREADBLOCKS] = "threadblocks",
    [SETTING_INTERLEAVED] = "interleaved",
    [SETTING_FUSION] = "fusion",
    [SETTING_HOIST_WAITS] = "hoist_waits",
    [SETTING_MIN_BYTES] = "min_bytes",
    [SETTING_MAX_BYTES] = "max_bytes",
    [SETTING_RUNTIME] = "runtime",
};

static void list_word(Text *list, const char *word) {
    text_printf(list, "%s%s", list->length ? ", " : "", word);
}

/* ---- Resolving ---- */

CollectiveKind head_kind(Context *ctx, const Routine *collective) {
    CollectiveKind kind = COLLECTIVE_CUSTOM;
    if (collective_kind_named(collective->head->name, &kind)) return kind;
    Text kinds = {.ctx = ctx};
    for (kind = 0; kind <= COLLECTIVE_CUSTOM; kind++) list_word(&kinds, collective_kind_name(kind));
    fail(ctx, STATUS_INPUT, collective->head->pos, "unknown kind '%s'; the kinds are: %s",
         collective->head->name, text_string(&kinds));
}

static Setting setting_named(Context *ctx, const Ast *ast, CollectiveKind kind) {
    if (ast->kind != AST_NAMED)
        fail(ctx, STATUS_INPUT, ast->pos, "expected a setting, such as 'chunks = ranks'");
    Setting setting = 0;
    Suggestion suggestion = {.wrong = ast->name};
    for (; setting < SETTING_COUNT && strcmp(setting_names[setting], ast->name) != 0; setting++)
        suggest_name(&suggestion, setting_names[setting]);
    if (setting == SETTING_COUNT)
        fail(ctx, STATUS_INPUT, ast->pos, "unknown setting '%s'%s", ast->name,
             suggestion_text(ctx, suggestion));
    const bool is_custom =
        setting == SETTING_INPUTS || setting == SETTING_OUTPUTS || setting == SETTING_GIVEN;
    if (is_custom && kind != COLLECTIVE_CUSTOM)
        fail(ctx, STATUS_INPUT, ast->pos, "only a custom collective has the setting '%s'", ast->name);
    return setting;
}

/* Names are interned where the file was parsed, so the condition's own spellings are looked for. */
static const char *spelling_in(const Ast *ast, const char *name) {
    if (ast->kind == AST_NAME && !strcmp(ast->name, name)) return ast->name;
    const char *found = NULL;
    for (int at = 0; at < ast->parts.count && !found; at++) found = spelling_in(ast->parts.at[at], name);
    return found;
}

static const Code *resolve_given(Resolver *resolver, Head *head, const Ast *condition) {
    const char *names[] = {"rank", "index"};
    const Local *hidden[COUNT_OF(names)];
    head->rank_slot = head->procedure.slot_count;
    head->index_slot = head->rank_slot + 1;
    for (int at = 0; at < COUNT_OF(names); at++) {
        const char *spelling = spelling_in(condition, names[at]);
        if (spelling) names[at] = spelling;
        hidden[at] = local_hide(resolver, names[at]);
    }
    const Code *code = resolve_value(resolver, condition);
    for (int at = 0; at < COUNT_OF(names); at++) local_restore(resolver, names[at], hidden[at]);
    return code;
}

void resolve_settings(Resolver *resolver, Head *head) {
    EACH (part, head->procedure.routine->head->parts) {
        const Setting setting = setting_named(resolver->ctx, *part, head->kind);
        if (head->settings[setting])
            fail(resolver->ctx, STATUS_INPUT, (*part)->pos, "'%s' is given twice", (*part)->name);
        const Ast *value = (*part)->parts.at[0];
        head->settings[setting] =
            setting == SETTING_GIVEN ? resolve_given(resolver, head, value) : resolve_value(resolver, value);
    }
}

/* ---- Evaluating ---- */

static int64_t number_setting(Tracer *tracer, const Head *head, Setting setting, int64_t preset,
                              int64_t least, int64_t most) {
    const Code *code = head->settings[setting];
    const int64_t value = integer_or(tracer, code, preset);
    if (code && (value < least || value > most))
        TRACE_ERROR(tracer, code, "'%s' must be from %" PRId64 " to %" PRId64 ", not %" PRId64,
                    setting_names[setting], least, most, value);
    return value;
}

static bool bool_setting(Tracer *tracer, const Head *head, Setting setting, bool preset) {
    return head->settings[setting] ? truth_of(tracer, head->settings[setting]) : preset;
}

/* The number of the word among those that word_at() gives before its NULL. */
static int word_setting(Tracer *tracer, const Head *head, Setting setting, int preset,
                        const char *word_at(int)) {
    const Code *code = head->settings[setting];
    if (!code) return preset;
    const char *word = datum_of_kind(tracer, code, DATUM_STRING).text;
    Text words = {.ctx = tracer->ctx};
    for (int number = 0; word_at(number); number++) {
        if (!strcmp(word_at(number), word)) return number;
        list_word(&words, format(tracer->ctx, "\"%s\"", word_at(number)));
    }
    TRACE_ERROR(tracer, code, "'%s' must be one of %s, not \"%s\"", setting_names[setting],
                text_string(&words), word);
}

static const char *protocol_word(int number) {
    return number < PROTOCOL_COUNT ? protocol_traits[number].name : NULL;
}

static const char *threadblocks_word(int manual) {
    return manual == 0 ? "auto" : manual == 1 ? "manual" : NULL;
}

static const char *runtime_word(int number) {
    return runtime_at(number) ? runtime_at(number)->name : NULL;
}

static LowerSettings lower_settings(Tracer *tracer, const Head *head) {
    LowerSettings lower = lower_defaults();
    lower.instances = (int)number_setting(tracer, head, SETTING_INSTANCES, lower.instances, 1, MAX_INSTANCES);
    lower.protocol =
        (Protocol)word_setting(tracer, head, SETTING_PROTOCOL, (int)lower.protocol, protocol_word);
    lower.manual = word_setting(tracer, head, SETTING_THREADBLOCKS, lower.manual, threadblocks_word);
    lower.interleaved = bool_setting(tracer, head, SETTING_INTERLEAVED, lower.interleaved);
    lower.fuse = bool_setting(tracer, head, SETTING_FUSION, lower.fuse);
    lower.hoist_waits = bool_setting(tracer, head, SETTING_HOIST_WAITS, lower.hoist_waits);
    lower.bytes.most = number_setting(tracer, head, SETTING_MAX_BYTES, 0, 0, INT64_MAX);
    lower.bytes.least = number_setting(tracer, head, SETTING_MIN_BYTES, 0, 0,
                                       lower.bytes.most ? lower.bytes.most : INT64_MAX);
    lower.runtime =
        runtime_at(word_setting(tracer, head, SETTING_RUNTIME, (int)lower.runtime->kind, runtime_word));
    return lower;
}

static bool *given_inputs(Context *ctx, Tracer *tracer, const Head *head, const Collective *collective) {
    const Code *condition = head->settings[SETTING_GIVEN];
    bool *given = NEW_ARRAY(ctx, bool, collective_cell_count(collective));
    for (int rank = 0; rank < collective->ranks; rank++)
        for (Address at = {AREA_INPUT, 0}; at.index < collective->input_chunks; at.index++) {
            spend_steps(tracer, condition, 1);
            tracer->slots[head->rank_slot] = integer_datum(rank);
            tracer->slots[head->index_slot] = integer_datum(at.index);
            given[collective_cell(collective, rank, at)] = truth_of(tracer, condition);
        }
    return given;
}

static Collective collective_of_settings(Context *ctx, Tracer *tracer, const Head *head) {
    const Pos pos = head->procedure.routine->head->pos;
    const int64_t ranks = tracer->globals[GLOBAL_RANKS].number, root = tracer->globals[GLOBAL_ROOT].number;
    const bool in_place = bool_setting(tracer, head, SETTING_INPLACE, false);
    tracer->globals[GLOBAL_INPLACE] = bool_datum(in_place);
    const int64_t chunks = number_setting(tracer, head, SETTING_CHUNKS, 1, 1, MAX_CELLS);
    tracer->globals[GLOBAL_CHUNKS] = integer_datum(chunks);
    if (head->kind != COLLECTIVE_CUSTOM)
        return collective_standard(ctx, pos, head->kind, ranks, chunks, in_place, root);
    const int64_t inputs = number_setting(tracer, head, SETTING_INPUTS, chunks, 1, MAX_CELLS);
    const int64_t outputs = number_setting(tracer, head, SETTING_OUTPUTS, chunks, 0, MAX_CELLS);
    Collective collective = collective_custom(ctx, pos, ranks, inputs, outputs, in_place);
    if (head->settings[SETTING_GIVEN]) collective.custom.given = given_inputs(ctx, tracer, head, &collective);
    return collective;
}

ChunkProgram *program_of_settings(Context *ctx, Tracer *tracer, const Head *head) {
    const Routine *routine = head->procedure.routine;
    const Collective collective = collective_of_settings(ctx, tracer, head);
    const LowerSettings lower = lower_settings(tracer, head);
    const Code *name = head->settings[SETTING_NAME];
    ChunkProgram *program =
        chunks_new(ctx, routine->pos, name ? datum_of_kind(tracer, name, DATUM_STRING).text : routine->name,
                   collective, tracer->topology);
    program->settings = lower;
    return program;
}
