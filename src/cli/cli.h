/* The `plait` command. It uses the public API alone, so whatever it does a program can do too. */
#ifndef PLAIT_CLI_CLI_H
#define PLAIT_CLI_CLI_H

#include <jansson.h>
#include <plait/plait.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { MAX_TIMED_RUNS = 1000000 };

typedef enum {
    FLAG_ENTRY,
    FLAG_INPUT,
    FLAG_OUTPUT,
    FLAG_GRAD,
    FLAG_DEFINE,
    FLAG_TARGET,
    FLAG_MACHINE,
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
#define FLAG_BIT(id) (1u << (id))

typedef struct {
    char letter;       /* or 0 */
    const char *name;  /* after two dashes */
    const char *value; /* what the help calls it; NULL in a switch */
    const char *help;
} Flag;
extern const Flag flags[FLAG_COUNT];

typedef struct Job Job;

typedef struct {
    const char *name, *usage, *summary, *examples;
    unsigned flags; /* the set that it takes */
    bool (*run)(Job *job);
} Command;
const Command *command_at(int number); /* NULL past the last */

/* One invocation. Functions that take it give false once they have recorded a failure in it. */
struct Job {
    const Command *command;
    const char *file;
    const char *values[FLAG_COUNT]; /* the last that was given, or NULL; a switch is its own value */
    const char **passes;
    int pass_count;
    int threads, repeat;
    uint64_t seed;
    json_t *result; /* what --json prints; NULL without it */
    PlaitStatus status;

    PlaitOptions *options;
    PlaitSource *source;
    PlaitArrays *inputs; /* NULL without -i */
    PlaitModule *module;
};

static inline bool is_float(PlaitType type) {
    return type == PLAIT_F16 || type == PLAIT_BF16 || type == PLAIT_F32 || type == PLAIT_F64;
}

/* ---- arguments.c, help.c ---- */
bool parse_arguments(Job *job, int count, char **words); /* those after the command's name; changes them */
void print_help(const Command *command);                 /* NULL for the whole program's */

/* ---- report.c ---- */
bool succeeded(Job *job, const PlaitError *error); /* reports and frees an error */
bool refuse(Job *job, PlaitStatus status, const char *format, ...) __attribute__((format(printf, 3, 4)));

json_t *json_text(const char *text); /* null for NULL; takes any bytes */
json_t *json_number(double value);   /* null unless it is finite */
json_t *json_shape(const PlaitTensor *tensor);
json_t *result_list(Job *job, const char *key); /* a new list in the result, which owns it */

enum { TIME_TEXT_BYTES = 32 };
const char *time_text(double seconds, char *out, size_t capacity); /* 1.25 ms */

/* The start of an array's row in a table: its name, type and shape. */
typedef struct {
    int name, type;
} Columns;
Columns columns_for(const PlaitArrays *arrays);
void print_array_heading(Columns columns, const char *name, const PlaitTensor *tensor);

void report_module(Job *job); /* in the result only */

/* The mean time of each kernel, given how often the forward function was called, and how often the rest. */
void report_kernels(Job *job, long forward_calls, long other_calls);

/* ---- The commands ---- */
bool open_files(Job *job); /* the source, and the inputs if there are any */
bool command_run(Job *job);
bool command_bench(Job *job);
bool command_build(Job *job);
bool command_check(Job *job);
bool command_opt(Job *job);
bool command_explain(Job *job);
bool command_targets(Job *job);

/* compare.c: holds the outputs among the module's arguments against the interpreter's. */
bool check_against_interpreter(Job *job, const PlaitArrays *arguments);

#endif
