/* The `plait` command. It uses the public API alone, so whatever it does a program can do too. */
#ifndef PLAIT_CLI_CLI_H
#define PLAIT_CLI_CLI_H

#include <jansson.h>
#include <plait/topology.h>
#include <plait/tuning.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { MAX_TIMED_RUNS = 1000000, MAX_SIZES = 256 };

typedef enum {
    FLAG_ENTRY,
    FLAG_INPUT,
    FLAG_OUTPUT,
    FLAG_GRAD,
    FLAG_DEFINE,
    FLAG_TARGET,
    FLAG_RANKS,
    FLAG_ROOT,
    FLAG_TOPOLOGY,
    FLAG_COLLECTIVE,
    FLAG_BYTES,
    FLAG_MIN_BYTES,
    FLAG_MAX_BYTES,
    FLAG_RUNTIME,
    FLAG_PROTOCOL,
    FLAG_INSTANCES,
    FLAG_LAYOUT,
    FLAG_THREADBLOCKS,
    FLAG_FUSE,
    FLAG_NO_FUSE,
    FLAG_HOIST_WAITS,
    FLAG_NO_HOIST_WAITS,
    FLAG_TYPE,
    FLAG_OP,
    FLAG_OWN_BUFFERS,
    FLAG_SHOW_RANK,
    FLAG_TRACE,
    FLAG_HTML,
    FLAG_SAVE_TOPOLOGY,
    FLAG_LIST_TOPOLOGIES,
    FLAG_MACHINE,
    FLAG_BLAS,
    FLAG_UNITS,
    FLAG_BUILDER,
    FLAG_NO_SPLIT,
    FLAG_NO_PIPELINE,
    FLAG_THREADS,
    FLAG_SEED,
    FLAG_CHECK,
    FLAG_REPEAT,
    FLAG_PASSES,
    FLAG_UNTIL,
    FLAG_LIST_PASSES,
    FLAG_DOT,
    FLAG_JSON,
    FLAG_DUMP_AFTER,
    FLAG_TIME_PASSES,
    FLAG_VERIFY,
    FLAG_INSTRUMENT,
    FLAG_HELP,
    FLAG_COUNT
} FlagId;

typedef uint64_t FlagSet;
_Static_assert(FLAG_COUNT <= 64, "each flag needs a bit in a FlagSet");
#define FLAG_BIT(id) ((FlagSet)1 << (id))
#define FLAGS_FROM(first, last) (2 * FLAG_BIT(last) - FLAG_BIT(first))
#define COLLECTIVE_FLAGS FLAGS_FROM(FLAG_ROOT, FLAG_LIST_TOPOLOGIES)   /* that mean nothing to a function */
#define LOWERING_FLAGS FLAGS_FROM(FLAG_INSTANCES, FLAG_NO_HOIST_WAITS) /* that mean nothing to XML */

typedef struct {
    char letter;       /* or 0 */
    const char *name;  /* after two dashes */
    const char *value; /* what the help calls it; NULL in a switch */
    const char *help;
} Flag;
extern const Flag flags[FLAG_COUNT];

typedef struct Job Job;
typedef struct Failure Failure;
typedef struct MpiJob MpiJob;

typedef struct {
    const char *name, *usage, *summary, *examples;
    FlagSet flags; /* that it takes */
    bool (*run)(Job *job);
    bool runs_ranks;          /* it joins a job of mpiexec, and its sizes are those of calls to make */
    bool prefers_collectives; /* in a file with both, -n alone means the collective */
    bool compares;            /* it takes several files and entries, and its sizes are those to predict */
} Command;
const Command *command_at(int number); /* NULL past the last */

typedef struct {
    const char **at; /* with room for every word of the command line */
    int count;
} Words;

/* One invocation. Functions that take it give false once they have recorded a failure in it. */
struct Job {
    const Command *command;
    Words files, entry_names, define_names, define_values, dumps;
    const char **word_memory;
    const char *values[FLAG_COUNT]; /* the last that was given, or NULL; a switch is its own value */
    const char **passes;
    int pass_count;
    int threads, repeat, ranks, root, instances, shown_rank;
    uint64_t seed;
    int64_t sizes[MAX_SIZES], min_bytes, max_bytes;
    int size_count;

    json_t *result;   /* what --json prints; NULL without it */
    json_t *warnings; /* the set of those that were printed */
    bool shows_progress, progress_shown;
    double first_count_time;
    PlaitStatus status;

    /* See ranks.h. */
    int rank;
    int launched_ranks; /* by mpiexec; else 0 */
    int result_file;    /* in which rank 0 leaves the result for the process that started it */
    Failure *failure;   /* where a rank keeps its failure; NULL if that is printed at once */
    MpiJob *mpi;
    PlaitComm *comm;
    PlaitArrays *all_inputs; /* if `inputs` are one rank's part of them */

    PlaitOptions *options;
    PlaitSource *source;
    PlaitArrays *inputs; /* NULL without -i */
    PlaitModule *module;
    PlaitEntries *entries; /* NULL for a file that does not parse; XML is read only when need be */
    PlaitTopology *topology;
    PlaitSchedule *schedule;
};

static inline bool is_float(PlaitType type) {
    return type == PLAIT_F16 || type == PLAIT_BF16 || type == PLAIT_F32 || type == PLAIT_F64;
}

void finish_output(Job *job); /* main.c: prints the JSON, once */

/* ---- arguments.c, help.c ---- */
bool parse_arguments(Job *job, int count, char **words); /* those after the command's name; changes them */
void print_help(const Command *command);                 /* NULL for the whole program's */

bool parse_size(Job *job, FlagId id, const char *text, int64_t *bytes); /* sizes.c */

/* ---- options.c: from the flags to the library's options ---- */
bool make_options(Job *job); /* the job's own, with every flag */

/* For one of several entries: with the defines that it has a use for, and without the flags of `left_out`. */
bool options_for_entry(Job *job, PlaitEntries *entries, int number, FlagSet left_out, PlaitOptions **options);
bool define_is_taken(const Job *job, int define, PlaitEntries *entries, int number);
bool refuse_unused_define(Job *job, int define);
FlagId first_given(const Job *job, FlagSet set); /* or FLAG_COUNT */

/* ---- messages.c: all that goes to stderr, but errors ---- */
void hear(void *job, PlaitMessageKind kind, const char *text); /* the library's listener */
void give_note(Job *job, const char *format, ...) __attribute__((format(printf, 2, 3))); /* a note */
bool stderr_is_terminal(void); /* one that can erase a line */
void show_count(Job *job, const char *doing, const char *name, int done, int total); /* in a long job */
void erase_progress(Job *job);
char *make_printable(char *text); /* so that a user's text cannot steer the terminal */

/* ---- report.c ---- */
void record_failure(Job *job, const PlaitError *error);
bool succeeded(Job *job, const PlaitError *error);    /* reports and frees an error */
bool is_sound(Job *job, const PlaitVerdict *verdict); /* else it tells the story, as a failure */
bool refuse(Job *job, PlaitStatus status, const char *format, ...) __attribute__((format(printf, 3, 4)));
bool refuse_file(Job *job, const char *path, const char *format, ...) __attribute__((format(printf, 3, 4)));

json_t *json_text(const char *text); /* null for NULL; takes any bytes */
json_t *json_number(double value);   /* null unless it is finite */
json_t *json_shape(const PlaitTensor *tensor);
json_t *result_list(Job *job, const char *key); /* made on first use; the result owns it */

double seconds_now(void);

enum { TIME_TEXT_BYTES = 32, TYPE_TEXT_BYTES = 256 };
const char *array_type_text(const PlaitTensor *tensor, char *out, size_t capacity); /* f32[3, 4] */
const char *time_text(double seconds, char *out, size_t capacity);                  /* 1.25 ms */

/* The start of an array's row in a table: its name, type and shape. */
typedef struct {
    int name, type;
} Columns;
Columns columns_for(const PlaitArrays *arrays);
void print_array_heading(Columns columns, const char *name, const PlaitTensor *tensor);

void report_module(Job *job); /* in the result only */

/* The mean time of each kernel, given how often the forward function was called, and how often the rest. */
void report_kernels(Job *job, long forward_calls, long other_calls);
void report_timers(Job *job, long calls); /* those of an SDFG, likewise */

/* ---- The commands ---- */
bool has_file(Job *job);
bool open_files(Job *job); /* the source, and the inputs if there are any */
bool open_inputs(Job *job);
bool take_inputs_of_rank(Job *job, int rank);      /* with -n and -i; -1 for shapes alone */
bool compile_and_start(Job *job, double *seconds); /* a function, and its ranks if it has any */
const PlaitError *run_module(const Job *job, PlaitModule *module, PlaitArrays **outputs);
bool deliver_outputs(Job *job, const PlaitArrays *outputs);  /* to -o or to stdout */
void report_file(Job *job, json_t *files, const char *name); /* one that was written into -o */
bool command_run(Job *job);
bool command_bench(Job *job);
bool command_tune(Job *job);
bool refuse_to_tune_entry(Job *job);
bool command_build(Job *job);
bool command_check(Job *job);
bool command_opt(Job *job);
bool command_explain(Job *job);
bool command_targets(Job *job);
bool command_sim(Job *job);

/* ---- collectives.c ---- */

/* Reads the entries of the open source, and says which half of Plait the command is for. */
bool choose_half(Job *job, bool *is_collective);
int find_entry(const PlaitEntries *entries, const char *name); /* or -1 */
int count_collectives(const PlaitEntries *entries);

/* Without -n, `ranks` sizes a topology that leaves it open; it may be 0. */
bool open_topology(Job *job, const char *spec, int ranks);
bool open_topology_for_entry(Job *job); /* if one was named, for the ranks that the job's entry fixes */
int chosen_entry(const Job *job);       /* the collective that -e names, or the only one; else -1 */
bool has_root(PlaitCollective kind);
json_t *json_proof(const PlaitSchedule *schedule);
bool build_collective(Job *job);
bool explain_collective(Job *job);

/* compare.c: holds the outputs among the module's arguments against the interpreter's. */
bool check_against_interpreter(Job *job, const PlaitArrays *arguments);

#endif
