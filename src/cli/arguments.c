/* The table of options, and the reading of a command line into a job. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

const Flag flags[FLAG_COUNT] = {
    [FLAG_ENTRY] = {'e', "entry", "NAME", "the function, if the file has several"},
    [FLAG_INPUT] = {'i', "input", "IN.npz", "arrays by parameter name; their shapes give the sizes"},
    [FLAG_OUTPUT] = {'o', "output", "PATH", "where the results go"},
    [FLAG_GRAD] = {0, "grad", NULL, "derive gradients: d_RESULT goes in, d_PARAMETER comes out"},
    [FLAG_DEFINE] = {'D', "define", "NAME=VALUE", "pin a size or set a constant"},
    [FLAG_TARGET] = {0, "target", "NAME", "one of `plait targets` (default: cpu)"},
    [FLAG_MACHINE] = {0, "machine", "NAME", "the processor to plan for (default: this one)"},
    [FLAG_THREADS] = {0, "threads", "N", "default: OMP_NUM_THREADS, or every core"},
    [FLAG_SEED] = {0, "seed", "N", "for the random inputs of a run without -i (default: 0)"},
    [FLAG_CHECK] = {0, "check", NULL, "first compare every result and gradient with the interpreter"},
    [FLAG_REPEAT] = {0, "repeat", "N", "time exactly so many runs (default: about half a second's)"},
    [FLAG_PASSES] = {'p', "passes", "PASS,...", "run these passes, in this order"},
    [FLAG_UNTIL] = {0, "until", "PASS", "run the target's pipeline, and stop after this pass"},
    [FLAG_LIST_PASSES] = {0, "list-passes", NULL, "name the passes"},
    [FLAG_DOT] = {0, "dot", NULL, "draw the graph for Graphviz"},
    [FLAG_JSON] = {0, "json", NULL, "print the result as JSON"},
    [FLAG_DUMP_AFTER] = {0, "dump-after", "PASS|all", "print IR text to stderr after that pass"},
    [FLAG_TIME_PASSES] = {0, "time-passes", NULL, "print the time of each step of the compile to stderr"},
    [FLAG_VERIFY] = {0, "verify", NULL, "check the IR after each pass"},
    [FLAG_INSTRUMENT] = {0, "instrument", NULL, "time each kernel"},
    [FLAG_HELP] = {'h', "help", NULL, "print this help"},
};

/* The flag that the word names, or FLAG_COUNT. A value in the same word (-Dn=4, --seed=1) is pointed out. */
static FlagId flag_in(char *word, char **attached) {
    const bool is_long = word[1] == '-';
    const size_t end = is_long ? strcspn(word, "=") : 2;
    *attached = !word[end] ? NULL : word + end + is_long;
    for (FlagId id = 0; id < FLAG_COUNT; id++)
        if (is_long ? strlen(flags[id].name) == end - 2 && !strncmp(flags[id].name, word + 2, end - 2)
                    : flags[id].letter == word[1])
            return id;
    return FLAG_COUNT;
}

static bool take_define(Job *job, char *value) {
    char *equals = strchr(value, '=');
    if (!equals || equals == value || !equals[1])
        return refuse(job, PLAIT_BAD_USAGE, "-D takes NAME=VALUE, not '%s'", value);
    *equals = '\0';
    plait_define(job->options, value, equals + 1);
    return true;
}

static bool take_passes(Job *job, char *list) {
    const size_t most = (size_t)job->pass_count + strlen(list);
    const char **passes = realloc((void *)job->passes, most * sizeof *passes);
    if (!passes) return refuse(job, PLAIT_UNAVAILABLE, "out of memory");
    job->passes = passes;
    char *rest = NULL;
    for (const char *name = strtok_r(list, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
        passes[job->pass_count++] = name;
    return true;
}

static bool take_number(Job *job, FlagId id, uint64_t least, uint64_t most, uint64_t *number) {
    const char *value = job->values[id];
    errno = 0;
    *number = strtoull(value, NULL, 10);
    if (!value[strspn(value, "0123456789")] && !errno && *number >= least && *number <= most) return true;
    return refuse(job, PLAIT_BAD_USAGE, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                  flags[id].name, least, most, value);
}

static bool take_count(Job *job, FlagId id, int most, int *count) {
    uint64_t number = 0;
    if (!take_number(job, id, 1, (uint64_t)most, &number)) return false;
    *count = (int)number;
    return true;
}

static bool take_flag(Job *job, FlagId id, char *value) {
    job->values[id] = value;
    switch (id) {
    case FLAG_DEFINE: return take_define(job, value);
    case FLAG_PASSES: return take_passes(job, value);
    case FLAG_THREADS: return take_count(job, id, PLAIT_MAX_THREADS, &job->threads);
    case FLAG_REPEAT: return take_count(job, id, MAX_TIMED_RUNS, &job->repeat);
    case FLAG_SEED: return take_number(job, id, 0, UINT64_MAX, &job->seed);
    case FLAG_ENTRY: plait_set_entry(job->options, value); break;
    case FLAG_GRAD: plait_set_gradients(job->options, true); break;
    case FLAG_TARGET: plait_set_target(job->options, value); break;
    case FLAG_MACHINE: plait_set_machine(job->options, value); break;
    case FLAG_DUMP_AFTER: plait_add_dump(job->options, value); break;
    case FLAG_TIME_PASSES: plait_set_time_passes(job->options, true); break;
    case FLAG_VERIFY: plait_set_verify(job->options, true); break;
    case FLAG_INSTRUMENT: plait_set_instrument(job->options, true); break;
    default: break;
    }
    return true;
}

/* Takes the option at words[*at], and moves past its value if that is the next word. */
static bool take_option(Job *job, int count, char **words, int *at) {
    char *word = words[*at], *value = NULL;
    const char *command = job->command->name;
    const FlagId id = flag_in(word, &value);
    if (id == FLAG_COUNT || !(job->command->flags & FLAG_BIT(id)))
        return refuse(job, PLAIT_BAD_USAGE, "`plait %s` has no option '%s'; `plait %s --help` lists them",
                      command, word, command);
    if (!flags[id].value)
        return value ? refuse(job, PLAIT_BAD_USAGE, "--%s takes no value", flags[id].name)
                     : take_flag(job, id, word);
    if (!value && *at + 1 < count && strncmp(words[*at + 1], "--", 2) != 0) value = words[++*at];
    if (!value || !*value) return refuse(job, PLAIT_BAD_USAGE, "%s needs a value: %s", word, flags[id].value);
    return take_flag(job, id, value);
}

static bool take_file(Job *job, const char *word) {
    if (job->file || !(job->command->flags & FLAG_BIT(FLAG_ENTRY)))
        return refuse(job, PLAIT_BAD_USAGE, "'%s' is one word too many for `plait %s %s`", word,
                      job->command->name, job->command->usage);
    job->file = word;
    return true;
}

bool parse_arguments(Job *job, int count, char **words) {
    bool options_ended = false;
    for (int at = 0; at < count; at++) {
        const bool is_option = !options_ended && words[at][0] == '-' && words[at][1];
        if (is_option && !strcmp(words[at], "--"))
            options_ended = true;
        else if (!(is_option ? take_option(job, count, words, &at) : take_file(job, words[at])))
            return false;
    }
    return true;
}
