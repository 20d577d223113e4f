/* The table of options, and the reading of a command line into a job. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

const Flag flags[FLAG_COUNT] = {
    [FLAG_ENTRY] = {'e', "entry", "NAME", "the function or collective, if the file has several"},
    [FLAG_INPUT] = {'i', "input", "IN.npz", "arrays by parameter name; their shapes give the sizes"},
    [FLAG_OUTPUT] = {'o', "output", "PATH", "where the results go"},
    [FLAG_GRAD] = {0, "grad", NULL, "derive gradients: d_RESULT goes in, d_PARAMETER comes out"},
    [FLAG_DEFINE] = {'D', "define", "NAME=VALUE", "pin a size or a symbol, or set a constant"},
    [FLAG_TARGET] = {0, "target", "NAME", "one of `plait targets` (default: cpu)"},
    [FLAG_RANKS] = {'n', "ranks", "N", "the number of ranks"},
    [FLAG_ROOT] = {0, "root", "R", "the root of a broadcast, reduce, gather or scatter (default: 0)"},
    [FLAG_TOPOLOGY] = {0, "topology", "SPEC",
                       "a built-in name, a JSON file, or the text of nvidia-smi topo -m"},
    [FLAG_COLLECTIVE] = {0, "collective", "KIND", "take the algorithms for this one, such as allreduce"},
    [FLAG_BYTES] = {0, "bytes", "SIZE", "the size of the call, such as 8M or 1GiB"},
    [FLAG_MIN_BYTES] = {0, "min-bytes", "SIZE", "the least size of a call"},
    [FLAG_MAX_BYTES] = {0, "max-bytes", "SIZE", "the largest size of a call"},
    [FLAG_RUNTIME] = {0, "runtime", "NAME", "whose limits to keep: portable, microsoft, azure, rccl or none"},
    [FLAG_PROTOCOL] = {0, "protocol", "NAME", "Simple, LL or LL128"},
    [FLAG_INSTANCES] = {0, "instances", "N", "run so many copies side by side, each on a part of the data"},
    [FLAG_LAYOUT] = {0, "layout", "HOW", "of the instances' chunks: interleaved or batched"},
    [FLAG_THREADBLOCKS] = {0, "threadblocks", "HOW", "auto, or manual to follow the program's hints"},
    [FLAG_FUSE] = {0, "fuse", NULL, "join a receive to the send that follows it (the default)"},
    [FLAG_NO_FUSE] = {0, "no-fuse", NULL, "keep them apart"},
    [FLAG_HOIST_WAITS] = {0, "hoist-waits", NULL, "gather the waits of a run of local reduces before it"},
    [FLAG_NO_HOIST_WAITS] = {0, "no-hoist-waits", NULL, "leave them in place (the default)"},
    [FLAG_TYPE] = {0, "type", "TYPE", "of a collective's elements (default: f32, or that of -i)"},
    [FLAG_OP] = {0, "op", "NAME", "sum (the default), product, min, max or average"},
    [FLAG_OWN_BUFFERS] = {0, "own-buffers", NULL, "use the communicator's buffers, which ranks share"},
    [FLAG_SHOW_RANK] = {0, "show-rank", "R", "list the steps of this rank (default: 0)"},
    [FLAG_TRACE] = {0, "trace", "OUT.json", "write a timeline for Perfetto"},
    [FLAG_HTML] = {0, "html", "OUT.html", "write a timeline as one page"},
    [FLAG_SAVE_TOPOLOGY] = {0, "save-topology", "OUT.json", "write the topology as JSON, to edit"},
    [FLAG_LIST_TOPOLOGIES] = {0, "list-topologies", NULL, "name the built-in topologies"},
    [FLAG_MACHINE] = {0, "machine", "NAME", "the processor to plan for (default: this one)"},
    [FLAG_BLAS] = {0, "blas", "WHICH", "for large products: auto, on, off, or a library's name or path"},
    [FLAG_UNITS] = {0, "units", "HOW", "translation units: auto, one, kernel, or the operations in each"},
    [FLAG_BUILDER] = {0, "builder", "NAME",
                      "direct (the default) calls the compilers; cmake has CMake do it"},
    [FLAG_NO_SPLIT] = {0, "no-split", NULL, "do not share out the work that follows an all-reduce"},
    [FLAG_NO_PIPELINE] = {0, "no-pipeline", NULL, "do not overlap tiles of work with transfers"},
    [FLAG_THREADS] = {0, "threads", "N", "default: OMP_NUM_THREADS, or a rank's share of the cores"},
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

static void add_word(Words *words, const char *word) {
    words->at[words->count++] = word;
}

static bool take_define(Job *job, char *value) {
    char *equals = strchr(value, '=');
    if (!equals || equals == value || !equals[1])
        return refuse(job, PLAIT_BAD_USAGE, "-D takes NAME=VALUE, not '%s'", value);
    *equals = '\0';
    add_word(&job->define_names, value);
    add_word(&job->define_values, equals + 1);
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

static bool take_int(Job *job, FlagId id, int least, int most, int *value) {
    uint64_t number = 0;
    if (!take_number(job, id, (uint64_t)least, (uint64_t)most, &number)) return false;
    *value = (int)number;
    return true;
}

static bool take_either(Job *job, FlagId id, const char *one, const char *other) {
    const char *value = job->values[id];
    return !strcmp(value, one) || !strcmp(value, other) ||
           refuse(job, PLAIT_BAD_USAGE, "--%s takes %s or %s, not '%s'", flags[id].name, one, other, value);
}

static bool take_sizes(Job *job, char *list) {
    if (!job->command->compares) {
        job->size_count = 1;
        return parse_size(job, FLAG_BYTES, list, &job->sizes[0]);
    }
    for (char *next = NULL; list; list = next) {
        next = strchr(list, ',');
        if (next) *next++ = '\0';
        if (job->size_count == MAX_SIZES)
            return refuse(job, PLAIT_BAD_USAGE, "--bytes takes at most %d sizes", MAX_SIZES);
        if (!parse_size(job, FLAG_BYTES, list, &job->sizes[job->size_count++])) return false;
    }
    return true;
}

static bool take_flag(Job *job, FlagId id, char *value) {
    job->values[id] = value;
    switch (id) {
    case FLAG_DEFINE: return take_define(job, value);
    case FLAG_PASSES: return take_passes(job, value);
    case FLAG_THREADS: return take_int(job, id, 1, PLAIT_MAX_THREADS, &job->threads);
    case FLAG_REPEAT: return take_int(job, id, 1, MAX_TIMED_RUNS, &job->repeat);
    case FLAG_SEED: return take_number(job, id, 0, UINT64_MAX, &job->seed);
    case FLAG_RANKS: return take_int(job, id, 1, PLAIT_MAX_RANKS, &job->ranks);
    case FLAG_ROOT: return take_int(job, id, 0, PLAIT_MAX_RANKS - 1, &job->root);
    case FLAG_SHOW_RANK: return take_int(job, id, 0, PLAIT_MAX_RANKS - 1, &job->shown_rank);
    case FLAG_INSTANCES: return take_int(job, id, 1, PLAIT_MAX_INSTANCES, &job->instances);
    case FLAG_LAYOUT: return take_either(job, id, "interleaved", "batched");
    case FLAG_THREADBLOCKS: return take_either(job, id, "auto", "manual");
    case FLAG_BYTES: return take_sizes(job, value);
    case FLAG_MIN_BYTES: return parse_size(job, id, value, &job->min_bytes);
    case FLAG_MAX_BYTES: return parse_size(job, id, value, &job->max_bytes);
    case FLAG_FUSE: job->values[FLAG_NO_FUSE] = NULL; break;
    case FLAG_NO_FUSE: job->values[FLAG_FUSE] = NULL; break;
    case FLAG_HOIST_WAITS: job->values[FLAG_NO_HOIST_WAITS] = NULL; break;
    case FLAG_NO_HOIST_WAITS: job->values[FLAG_HOIST_WAITS] = NULL; break;
    case FLAG_ENTRY: add_word(&job->entry_names, value); break;
    case FLAG_DUMP_AFTER: add_word(&job->dumps, value); break;
    default: break;
    }
    return true;
}

/* Takes the option at words[*at], and moves past its value if that is the next word. */
static bool take_option(Job *job, int count, char **words, int *at) {
    char *word = words[*at], *value = NULL;
    const char *command = job->command->name;
    const FlagId id = flag_in(word, &value);
    if (id < FLAG_TARGET && job->command->run == command_tune) return refuse_to_tune_entry(job);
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
    if (job->command->run == command_tune) return refuse_to_tune_entry(job);
    if ((job->files.count && !job->command->compares) || !(job->command->flags & FLAG_BIT(FLAG_ENTRY)))
        return refuse(job, PLAIT_BAD_USAGE, "'%s' is one word too many for `plait %s %s`", word,
                      job->command->name, job->command->usage);
    add_word(&job->files, word);
    return true;
}

static bool make_room(Job *job, int count) {
    Words *const lists[] = {&job->files, &job->entry_names, &job->define_names, &job->define_values,
                            &job->dumps};
    job->word_memory = calloc((size_t)count * COUNT_OF(lists) + 1, sizeof *job->word_memory);
    if (!job->word_memory) return refuse(job, PLAIT_UNAVAILABLE, "out of memory");
    for (int number = 0; number < COUNT_OF(lists); number++)
        lists[number]->at = job->word_memory + (size_t)number * (size_t)count;
    return true;
}

bool parse_arguments(Job *job, int count, char **words) {
    if (!make_room(job, count)) return false;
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
