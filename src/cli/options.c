/* Hands the flags of a job to the library, as options. */
#include <string.h>

#include "cli/cli.h"

static void set_function_option(const Job *job, FlagId id, PlaitOptions *options) {
    switch (id) {
    case FLAG_GRAD: plait_set_gradients(options, true); break;
    case FLAG_MACHINE: plait_set_machine(options, job->values[id]); break;
    case FLAG_BLAS: plait_set_blas(options, job->values[id]); break;
    case FLAG_UNITS: plait_set_units(options, job->values[id]); break;
    case FLAG_BUILDER: plait_set_builder(options, job->values[id]); break;
    case FLAG_NO_SPLIT: plait_set_split(options, false); break;
    case FLAG_NO_PIPELINE: plait_set_pipeline(options, false); break;
    case FLAG_VERIFY: plait_set_verify(options, true); break;
    case FLAG_INSTRUMENT: plait_set_instrument(options, true); break;
    case FLAG_INPUT: plait_set_inputs(options, job->inputs); break;
    case FLAG_DUMP_AFTER:
        for (int at = 0; at < job->dumps.count; at++) plait_add_dump(options, job->dumps.at[at]);
        break;
    default: break;
    }
}

static void set_option(const Job *job, FlagId id, PlaitOptions *options) {
    const char *value = job->values[id];
    switch (id) {
    case FLAG_TARGET: plait_set_target(options, value); break;
    case FLAG_TIME_PASSES: plait_set_time_passes(options, true); break;
    case FLAG_RANKS: plait_set_ranks(options, job->ranks); break;
    case FLAG_ROOT: plait_set_root(options, job->root); break;
    case FLAG_BYTES: plait_set_proof_bytes(options, job->sizes[0]); break;
    case FLAG_MIN_BYTES: plait_set_min_bytes(options, job->min_bytes); break;
    case FLAG_MAX_BYTES: plait_set_max_bytes(options, job->max_bytes); break;
    case FLAG_RUNTIME: plait_set_runtime(options, value); break;
    case FLAG_PROTOCOL: plait_set_protocol(options, value); break;
    case FLAG_INSTANCES: plait_set_instances(options, job->instances); break;
    case FLAG_LAYOUT: plait_set_interleaved(options, !strcmp(value, "interleaved")); break;
    case FLAG_THREADBLOCKS: plait_set_manual_threadblocks(options, !strcmp(value, "manual")); break;
    case FLAG_FUSE:
    case FLAG_NO_FUSE: plait_set_fusion(options, id == FLAG_FUSE); break;
    case FLAG_HOIST_WAITS:
    case FLAG_NO_HOIST_WAITS: plait_set_hoist_waits(options, id == FLAG_HOIST_WAITS); break;
    default: set_function_option(job, id, options); break;
    }
}

static bool options_without_defines(Job *job, FlagSet left_out, PlaitOptions **options) {
    if (!succeeded(job, plait_options_new(options))) return false;
    if (job->command->compares || job->command->runs_ranks)
        left_out |= FLAGS_FROM(FLAG_BYTES, FLAG_MAX_BYTES);
    plait_set_listener(*options, hear, job);
    plait_set_topology(*options, job->topology);
    for (FlagId id = 0; id < FLAG_COUNT; id++)
        if (job->values[id] && !(left_out & FLAG_BIT(id))) set_option(job, id, *options);
    return true;
}

bool make_options(Job *job) {
    if (!options_without_defines(job, 0, &job->options)) return false;
    plait_set_entry(job->options, job->values[FLAG_ENTRY]);
    for (int at = 0; at < job->define_names.count; at++)
        plait_define(job->options, job->define_names.at[at], job->define_values.at[at]);
    return true;
}

bool define_is_taken(const Job *job, int define, PlaitEntries *entries, int number) {
    return plait_entry_takes(entries, number, job->define_names.at[define], job->define_values.at[define]);
}

bool refuse_unused_define(Job *job, int define) {
    return refuse(job, PLAIT_BAD_USAGE, "no entry has a size or a constant '%s' that can be %s",
                  job->define_names.at[define], job->define_values.at[define]);
}

bool options_for_entry(Job *job, PlaitEntries *entries, int number, FlagSet left_out,
                       PlaitOptions **options) {
    if (!options_without_defines(job, left_out, options)) return false;
    plait_set_entry(*options, plait_entry(entries, number)->name);
    for (int at = 0; at < job->define_names.count; at++)
        if (define_is_taken(job, at, entries, number))
            plait_define(*options, job->define_names.at[at], job->define_values.at[at]);
    return true;
}

FlagId first_given(const Job *job, FlagSet set) {
    FlagId id = 0;
    while (id < FLAG_COUNT && !(job->values[id] && set & FLAG_BIT(id))) id++;
    return id;
}
