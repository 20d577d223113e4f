/* Lists the functions and collectives of a source, and answers what can be known without compiling them. */
#include <inttypes.h>

#include "base/text.h"
#include "driver/entry.h"
#include "driver/settings.h"
#include "front/xml/xml.h"
#include "ir/ir_text.h"

struct PlaitEntries {
    Context *ctx;
    const Program *program; /* NULL for the other sources, which have one entry and no constants */
    int xml_ranks;
    VEC(PlaitEntry) list;
};

typedef struct {
    const PlaitSource *source;
    PlaitEntries *made;
} Reading;

static void list_program(Context *ctx, PlaitEntries *entries, const Source *source) {
    const Program *program = entries->program = language_parse(ctx, source_copy(ctx, source));
    const char *name = NULL;
    for (int number = 0; (name = language_entry_at(program, number)); number++)
        PUSH(ctx, entries->list, (PlaitEntry){name, false, PLAIT_CUSTOM});
    for (int number = 0; (name = language_collective_at(program, number)); number++)
        PUSH(ctx, entries->list,
             (PlaitEntry){name, true, (PlaitCollective)language_collective_kind(ctx, program, name)});
}

static void list_xml(Context *ctx, PlaitEntries *entries, const Source *source) {
    Context *temporary = context_child(ctx);
    const Schedule *schedule = xml_read(temporary, source, -1);
    entries->xml_ranks = schedule->collective.ranks;
    PUSH(ctx, entries->list,
         (PlaitEntry){intern(ctx, schedule->name), true, (PlaitCollective)schedule->collective.kind});
    context_free(temporary);
}

static void read_entries(Context *ctx, void *data) {
    Reading *reading = data;
    const Source *source = reading->source->source;
    PlaitEntries *entries = NEW(ctx, PlaitEntries);
    entries->ctx = ctx;
    if (plait_source_is_xml(reading->source))
        list_xml(ctx, entries, source);
    else if (plait_source_is_sdfg(reading->source))
        PUSH(ctx, entries->list,
             (PlaitEntry){sdfg_import(ctx, sdfg_parse(ctx, source), (SdfgOptions){.ranks = 0})->name, false,
                          PLAIT_CUSTOM});
    else if (is_ir_text(source))
        PUSH(ctx, entries->list, (PlaitEntry){module_parse(ctx, source)->name, false, PLAIT_CUSTOM});
    else
        list_program(ctx, entries, source);
    reading->made = entries;
}

const PlaitError *plait_entries_read(const PlaitSource *source, PlaitEntries **entries) {
    REQUIRE(entries);
    *entries = NULL;
    REQUIRE(source);
    Context *ctx = NULL;
    Reading reading = {.source = source};
    const PlaitError *error = attempt_anew(&ctx, read_entries, &reading);
    if (error) context_free(ctx);
    *entries = reading.made;
    return error;
}

const PlaitEntry *plait_entry(const PlaitEntries *entries, int number) {
    return entries && number >= 0 && number < entries->list.count ? &entries->list.at[number] : NULL;
}

void plait_entries_free(PlaitEntries *entries) {
    if (entries) context_free(entries->ctx);
}

typedef struct {
    const PlaitEntries *entries;
    const PlaitEntry *entry;
    const PlaitOptions *options;
    int64_t ranks;
    const char *reason;
} Question;

static void find_ranks(Context *ctx, void *data) {
    Question *question = data;
    const Program *program = question->entries->program;
    settings_from(ctx, question->options, lower_defaults());
    question->ranks = program ? language_collective_ranks(ctx, program, question->entry->name,
                                                          options_defines(ctx, question->options))
                              : question->entries->xml_ranks;
}

static void find_refusal(Context *ctx, void *data) {
    Question *question = data;
    const PlaitOptions *options = question->options;
    const Program *program = question->entries->program;
    const int own_ranks = question->entries->xml_ranks;
    const int64_t root = setting_or(options->collective.root, NOT_GIVEN);
    settings_from(ctx, options, lower_defaults());
    if (question->ranks < 1 || question->ranks > MAX_RANKS)
        fail(ctx, STATUS_USAGE, NOWHERE, "the number of ranks must be from 1 to %d, not %" PRId64, MAX_RANKS,
             question->ranks);
    if (root >= question->ranks)
        question->reason = format(ctx, "there is no rank %" PRId64 " to be the root", root);
    else if (program)
        question->reason = language_collective_refusal(ctx, program, question->entry->name,
                                                       options_defines(ctx, options), question->ranks, root);
    else if (question->ranks != own_ranks)
        question->reason = format(ctx, "it is written for %d ranks", own_ranks);
}

typedef struct {
    const Program *program;
    const PlaitEntry *entry;
    Define define;
    bool is_taken;
} Offer;

static void offer_define(Context *ctx, void *data) {
    Offer *offer = data;
    const char *entry = offer->entry->name;
    const Define define = {intern(ctx, offer->define.name), intern(ctx, offer->define.value)};
    offer->is_taken = offer->entry->is_collective
                          ? language_collective_takes(ctx, offer->program, entry, define.name)
                          : entry_takes_define(ctx, offer->program, entry, define);
}

bool plait_entry_takes(PlaitEntries *entries, int number, const char *name, const char *value) {
    const PlaitEntry *entry = plait_entry(entries, number);
    if (!entry || !entries->program || !name || !value) return false;
    Offer offer = {entries->program, entry, {name, value}, false};
    return context_try(entries->ctx, offer_define, &offer) && offer.is_taken;
}

static const PlaitError *ask(PlaitEntries *entries, int number, void (*body)(Context *, void *),
                             Question *question) {
    question->entries = entries;
    question->entry = plait_entry(entries, number);
    question->options = options_or_defaults(question->options);
    if (!question->entry || !question->entry->is_collective)
        return error_of_usage("entry number %d is not a collective", number);
    return attempt(entries->ctx, body, question);
}

const PlaitError *plait_entry_ranks(PlaitEntries *entries, int number, const PlaitOptions *options,
                                    int *ranks) {
    REQUIRE(entries);
    REQUIRE(ranks);
    Question question = {.options = options};
    const PlaitError *error = ask(entries, number, find_ranks, &question);
    *ranks = error || question.ranks == NOT_GIVEN ? 0 : (int)question.ranks;
    return error;
}

const PlaitError *plait_entry_refusal(PlaitEntries *entries, int number, const PlaitOptions *options,
                                      int64_t ranks, const char **reason) {
    REQUIRE(entries);
    REQUIRE(reason);
    Question question = {.options = options, .ranks = ranks};
    const PlaitError *error = ask(entries, number, find_refusal, &question);
    *reason = question.reason;
    return error;
}
