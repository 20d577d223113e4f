/* From a collective in Plait's language, or from MSCCL XML, to a proved schedule. */
#include <string.h>

#include "base/text.h"
#include "driver/lowering.h"
#include "driver/settings.h"
#include "front/xml/xml.h"
#include "ir/ir_text.h"

/* ---- The language ---- */

static bool is_function(const Program *program, const char *entry) {
    for (int number = 0; language_entry_at(program, number); number++)
        if (!strcmp(language_entry_at(program, number), entry)) return true;
    return false;
}

/* Functions beside the file's one collective do not make the choice unclear. */
static const char *choose_entry(Context *ctx, const Program *program, const Compilation *compile) {
    const Pos file = {.source = compile->source->source};
    const char *entry = compile->options->entry, *first = language_collective_at(program, 0);
    if (entry && is_function(program, entry))
        fail(ctx, STATUS_USAGE, file, "'%s' is a function, not a collective", entry);
    if (entry) return intern(ctx, entry);
    if (!first)
        fail(ctx, language_entry_at(program, 0) ? STATUS_USAGE : STATUS_INPUT, file,
             "the file has no collective");
    return language_collective_at(program, 1) ? NULL : first;
}

static void trace(Context *ctx, void *data) {
    Compilation *compile = data;
    const PlaitOptions *options = compile->options;
    const Source *source = compile->source->source;
    refuse_tensor_options(ctx, options);
    if (is_ir_text(source))
        fail(ctx, STATUS_USAGE, (Pos){.source = source}, "IR text holds a function, not a collective");
    const Program *program = language_parse(ctx, source);
    compile->program =
        language_collective(ctx, program, choose_entry(ctx, program, compile), options_defines(ctx, options),
                            setting_or(options->collective.ranks, NOT_GIVEN),
                            setting_or(options->collective.root, NOT_GIVEN), settings_topology(options));
}

static void finish_traced(Context *ctx, void *data) {
    end_timed_step(data, "trace", "front end");
    lower_and_prove(ctx, data);
}

/* The trace has memory of its own, so that the schedule does not keep it. */
static const PlaitError *compile_language(Compilation *compile) {
    Context *trace_memory = context_new();
    if (!trace_memory) return error_without_memory();
    const PlaitError *error = run_stage(compile, trace_memory, trace);
    if (!error) error = run_stage(compile, compile->made->ctx, finish_traced);
    context_free(trace_memory);
    return error;
}

/* ---- XML ---- */

static void refuse_lowering_options(Context *ctx, Pos file, const PlaitOptions *options) {
    const CollectiveOptions *given = &options->collective;
    const char *subject = "MSCCL XML, which is lowered already";
    refuse_option(ctx, file, options->defines.count, "a define", subject);
    refuse_option(ctx, file, given->instances.given, "a number of instances", subject);
    refuse_option(ctx, file, given->manual.given, "a choice of threadblocks", subject);
    refuse_option(ctx, file, given->interleaved.given, "a layout of instances", subject);
    refuse_option(ctx, file, given->fuse.given, "a choice about fusion", subject);
    refuse_option(ctx, file, given->hoist_waits.given, "a choice about hoisting waits", subject);
}

static void require_xml_agrees(Context *ctx, const Schedule *schedule, const PlaitOptions *options) {
    const Collective *collective = &schedule->collective;
    require_same_ranks(ctx, schedule->pos, collective, &options->collective);
    if (options->entry && strcmp(options->entry, schedule->name) != 0)
        fail(ctx, STATUS_USAGE, schedule->pos, "there is no entry '%s'; this is the XML of '%s'",
             options->entry, schedule->name);
    if (options->collective.root.given && !collective_is_rooted(collective->kind))
        fail(ctx, STATUS_USAGE, schedule->pos, "a root cannot apply to this file: %s has none",
             collective_kind_name(collective->kind));
}

static void read_and_prove(Context *ctx, void *data) {
    Compilation *compile = data;
    PlaitSchedule *made = compile->made;
    const PlaitOptions *options = compile->options;
    const Source *source = compile->source->source;
    made->source = source_retain(compile->source);
    refuse_tensor_options(ctx, options);
    refuse_lowering_options(ctx, (Pos){.source = source}, options);
    Schedule *schedule = xml_read(ctx, source, (int)setting_or(options->collective.root, -1));
    require_xml_agrees(ctx, schedule, options);
    LowerSettings settings = lower_defaults();
    settings.protocol = schedule->protocol;
    settings.bytes = schedule->bytes;
    settings = settings_from(ctx, options, settings);
    schedule->protocol = settings.protocol;
    schedule->bytes = settings.bytes;
    made->runtime = settings.runtime;
    made->schedule = schedule;
    end_timed_step(compile, "read XML", "front end");
    made->verdict = prove_at(ctx, schedule, made->proof_bytes);
    end_timed_step(compile, "prove", "analysis");
    conclude_schedule(ctx, compile, NULL);
}

const PlaitError *plait_compile_collective(const PlaitSource *source, const PlaitOptions *options,
                                           PlaitSchedule **schedule) {
    REQUIRE(schedule);
    *schedule = NULL;
    REQUIRE(source);
    options = options_or_defaults(options);
    Compilation compile;
    const PlaitError *error = compile_start(&compile, options, options->listener);
    compile.source = source;
    if (!error)
        error = plait_source_is_xml(source) ? run_stage(&compile, compile.made->ctx, read_and_prove)
                                            : compile_language(&compile);
    return compile_finish(&compile, error, schedule);
}
