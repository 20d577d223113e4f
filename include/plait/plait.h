/* Plait's C API (docs/c-api.md): compile tensor programs, differentiate them, and run them on your memory.
 *
 * A function that can fail returns an error, or NULL on success; after a failure, a handle that it was to
 * make is NULL. Strings are copied unless a comment says otherwise. What a handle gives out lives as long as
 * the handle. Lists count from 0 and give NULL past their end. Every `free` accepts NULL.
 *
 * Only PlaitTensor is ever filled in by callers. The other structs belong to the library, and later
 * versions may add fields at their ends. */
#ifndef PLAIT_PLAIT_H
#define PLAIT_PLAIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define PLAIT_API __attribute__((visibility("default")))
#else
#define PLAIT_API
#endif

#define PLAIT_VERSION "0.1.0"
PLAIT_API const char *plait_version(void); /* of the library that is loaded */

typedef struct PlaitSource PlaitSource;   /* a program, an SDFG, IR text or MSCCL XML */
typedef struct PlaitOptions PlaitOptions; /* how to compile it */
typedef struct PlaitModule PlaitModule;   /* one compiled entry */
typedef struct PlaitArrays PlaitArrays;   /* a list of named arrays */
typedef struct PlaitComm PlaitComm;       /* one rank of a job; see comm.h */

/* ---- Errors ---- */

/* These are also the command's exit statuses. */
typedef enum {
    PLAIT_OK = 0,
    PLAIT_BAD_INPUT = 1,   /* the program or an array is wrong */
    PLAIT_BAD_USAGE = 2,   /* an option or a call is wrong */
    PLAIT_UNAVAILABLE = 3, /* this machine lacks something: a C compiler, memory, an instruction set */
    PLAIT_RANK_FAILED = 4, /* another rank died, stalled, left or gave up */
    PLAIT_INTERNAL = 70    /* a bug in Plait */
} PlaitStatus;

typedef struct {
    PlaitStatus status;
    const char *message; /* the cause alone */
    const char *text;    /* "file:line:column: error: message", the source line and a caret */
    const char *path;    /* NULL if it concerns no file */
    int line, column;    /* from 1; 0 if it concerns no line */
} PlaitError;

PLAIT_API void plait_error_free(const PlaitError *error);

/* ---- Tensors ---- */

typedef enum {
    PLAIT_BOOL,
    PLAIT_I8,
    PLAIT_I16,
    PLAIT_I32,
    PLAIT_I64,
    PLAIT_U8,
    PLAIT_U16,
    PLAIT_U32,
    PLAIT_U64,
    PLAIT_F16,
    PLAIT_BF16,
    PLAIT_F32,
    PLAIT_F64
} PlaitType;

PLAIT_API const char *plait_type_name(PlaitType type); /* "f32" */
PLAIT_API int plait_type_bytes(PlaitType type);        /* 0 if there is no such type */

/* Dense and in C order. It owns nothing. */
typedef struct {
    void *data;
    const int64_t *shape;
    int rank;
    PlaitType type;
} PlaitTensor;

PLAIT_API int64_t plait_tensor_elements(const PlaitTensor *tensor);
PLAIT_API double plait_tensor_get(const PlaitTensor *tensor, int64_t at); /* `at` counts in C order */
PLAIT_API void plait_tensor_set(const PlaitTensor *tensor, int64_t at,
                                double value); /* rounds or saturates */

/* ---- Lists of arrays. One thread uses a list at a time. ---- */

PLAIT_API const PlaitError *plait_arrays_new(PlaitArrays **arrays);

/* Lists what a .npz file holds. The data is NULL: a run reads each array straight into its place. */
PLAIT_API const PlaitError *plait_arrays_open(const char *path, PlaitArrays **arrays);

/* Reads one array of that file into memory that the list owns, unless it is there already. */
PLAIT_API const PlaitError *plait_arrays_load(PlaitArrays *arrays, const char *name);

/* Copies the shape and borrows the data, which may be NULL where only the shape matters. */
PLAIT_API const PlaitError *plait_arrays_add(PlaitArrays *arrays, const char *name,
                                             const PlaitTensor *tensor);

PLAIT_API int plait_arrays_count(const PlaitArrays *arrays);
PLAIT_API const char *plait_arrays_name(const PlaitArrays *arrays, int number);
PLAIT_API const PlaitTensor *plait_arrays_tensors(const PlaitArrays *arrays); /* all; until the next add */
PLAIT_API const PlaitTensor *plait_arrays_find(const PlaitArrays *arrays, const char *name); /* or NULL */

/* Writes a .npz file, all at once or not at all. */
PLAIT_API const PlaitError *plait_arrays_save(const PlaitArrays *arrays, const char *path);
PLAIT_API void plait_arrays_free(PlaitArrays *arrays);

/* ---- Sources ---- */

/* The content decides what a source is. It may be compressed with gzip. */
PLAIT_API const PlaitError *plait_source_read(const char *path, PlaitSource **source);

/* The path names the text in diagnostics. It may be NULL. */
PLAIT_API const PlaitError *plait_source_from_text(const char *path, const char *text, size_t length,
                                                   PlaitSource **source);
PLAIT_API void plait_source_free(PlaitSource *source);

PLAIT_API bool plait_source_is_sdfg(const PlaitSource *source); /* one of DaCe's, as JSON */

/* ---- Options. A wrong one is reported by the compile that uses it. NULL stands for the defaults. ---- */

PLAIT_API const PlaitError *plait_options_new(PlaitOptions **options);
PLAIT_API void plait_options_free(PlaitOptions *options);

PLAIT_API void plait_set_entry(PlaitOptions *options, const char *name);   /* default: the only function */
PLAIT_API void plait_set_target(PlaitOptions *options, const char *name);  /* default: "cpu" */
PLAIT_API void plait_set_machine(PlaitOptions *options, const char *name); /* default: this one */
PLAIT_API void plait_set_gradients(PlaitOptions *options, bool on);        /* adds the backward function */

/* Leaves d_PARAMETER out of the backward function, with all that only it needs. */
PLAIT_API void plait_freeze(PlaitOptions *options, const char *parameter);

/* Pins a size or a symbol, or sets a constant or an SDFG's scalar. The value is the text of a literal. */
PLAIT_API void plait_define(PlaitOptions *options, const char *name, const char *value);

/* Specialises the code for the shapes of these inputs, but for sizes that only ever lead a shape. The list
 * is borrowed, and read by each compile with these options. */
PLAIT_API void plait_set_inputs(PlaitOptions *options, const PlaitArrays *inputs);

/* Without inputs, gives small values to the sizes that nothing else gives, for runs on random inputs. */
PLAIT_API void plait_set_default_sizes(PlaitOptions *options, bool on);

/* A function with collectives is compiled for a number of ranks: plait_set_ranks() of collective.h. Both of
 * these are on by default. The first shares the row-wise work after an all-reduce out among the ranks; the
 * second cuts transfers and the work between them into tiles. */
PLAIT_API void plait_set_split(PlaitOptions *options, bool on);
PLAIT_API void plait_set_pipeline(PlaitOptions *options, bool on);

/* How code is built (docs/cache.md). NULL leaves each to PLAIT_BLAS, PLAIT_UNITS or PLAIT_BUILDER. */
PLAIT_API void plait_set_blas(PlaitOptions *options,
                              const char *choice); /* auto, on, off, a name or a path */
PLAIT_API void plait_set_units(PlaitOptions *options, const char *choice); /* auto, one, kernel or a size */
PLAIT_API void plait_set_builder(PlaitOptions *options, const char *name); /* direct or cmake */

PLAIT_API void plait_set_verify(PlaitOptions *options, bool on);        /* checks the IR after each pass */
PLAIT_API void plait_set_instrument(PlaitOptions *options, bool on);    /* times each kernel */
PLAIT_API void plait_set_time_passes(PlaitOptions *options, bool on);   /* sends PLAIT_TIMES */
PLAIT_API void plait_add_dump(PlaitOptions *options, const char *pass); /* a pass's name, or "all" */

typedef enum {
    PLAIT_NOTE,    /* something was done for you, such as a conversion: "file: note: ..." */
    PLAIT_DUMP,    /* the IR text after a pass */
    PLAIT_TIMES,   /* a table of the steps of a compile */
    PLAIT_WARNING, /* something may be a mistake: "file:line:column: warning: ...", with the source line */
    PLAIT_PROGRESS /* one line that replaces the last, a few times a second in a long job; empty at its end */
} PlaitMessageKind;

/* The library prints nothing: it calls the listener, in the caller's thread, with text that ends in a
 * newline and lasts for the call. A module keeps the listener that it was compiled with. */
typedef void PlaitListener(void *data, PlaitMessageKind kind, const char *text);
PLAIT_API void plait_set_listener(PlaitOptions *options, PlaitListener *listener, void *data);

/* ---- Compiling. A module needs neither its source nor its options afterwards. ---- */

/* Compiles and loads, ready to run. */
PLAIT_API const PlaitError *plait_compile(const PlaitSource *source, const PlaitOptions *options,
                                          PlaitModule **module);

/* Stops at the target's files, so it needs no C compiler and may plan for another machine. */
PLAIT_API const PlaitError *plait_generate(const PlaitSource *source, const PlaitOptions *options,
                                           PlaitModule **module);

/* Stops at the entry's signature: the module has its arguments and its sizes, and no code. */
PLAIT_API const PlaitError *plait_declare(const PlaitSource *source, const PlaitOptions *options,
                                          PlaitModule **module);

/* Runs just these passes, in order; there may be none. */
PLAIT_API const PlaitError *plait_apply_passes(const PlaitSource *source, const PlaitOptions *options,
                                               const char *const *passes, int count, PlaitModule **module);

/* Runs the target's pipeline, and stops once this pass has run. */
PLAIT_API const PlaitError *plait_apply_until(const PlaitSource *source, const PlaitOptions *options,
                                              const char *pass, PlaitModule **module);

/* Validates the entry, or every function if the options name none. Collectives are for collective.h. */
PLAIT_API const PlaitError *plait_check(const PlaitSource *source, const PlaitOptions *options);

PLAIT_API void plait_module_free(PlaitModule *module);

/* ---- What a module takes and gives ---- */

enum { PLAIT_FORWARD = 0, PLAIT_BACKWARD = 1 };

typedef struct {
    const char *entry, *target;
    const char *machine; /* NULL in the interpreter */
    int function_count;  /* 2 with gradients */
    int argument_count;
    int size_count; /* of run-time sizes */
    const char *const *size_names;
    bool from_cache;   /* the code was loaded without running the C compiler */
    int ranks;         /* that it was compiled for; 0 for none */
    bool communicates; /* it needs a communicator of that many ranks */
    bool is_sdfg;      /* or IR text with an interface */
} PlaitInfo;
PLAIT_API const PlaitInfo *plait_info(const PlaitModule *module);

typedef enum {
    PLAIT_INPUT,  /* a parameter, or d_RESULT */
    PLAIT_OUTPUT, /* a result, or d_PARAMETER */
    PLAIT_SAVED,  /* written by the forward function, only for the backward one to read */
    PLAIT_INOUT   /* an inout parameter: the function reads it, and leaves its new value there */
} PlaitRole;

/* Only an SDFG has arguments that are no arrays. Each is one number, in a tensor of any type, and must fit
 * the argument's type. With NULL as its data it is left out: it then has the value that was defined, or that
 * the arrays determine. The last two are for maps that are scheduled for MPI; left out, they are those of the
 * communicator, or 0 and 1. */
typedef enum { PLAIT_AS_ARRAY, PLAIT_AS_SCALAR, PLAIT_AS_SYMBOL, PLAIT_AS_RANK, PLAIT_AS_RANKS } PlaitPassing;

/* The functions of a module share one list of arguments. An SDFG's are sorted by name. */
typedef struct {
    const char *name;
    const char *declaration; /* "f32[B, 4]" */
    PlaitType type;
    int rank;
    PlaitRole role;
    unsigned read_by, written_by; /* sets of 1 << PLAIT_FORWARD and 1 << PLAIT_BACKWARD */
    bool replicated;              /* one value that all ranks hold */
    PlaitPassing passing;
    int position;     /* in an SDFG's `arg_names`, from 1; else 0 */
    bool has_strides; /* of its own: the SDFG does not declare it dense and in C order */
    bool is_optional; /* a call may leave this number out, though a size then has to follow from the arrays */
} PlaitArgument;
PLAIT_API const PlaitArgument *plait_argument(const PlaitModule *module, int number);

/* Fills `sizes` with the run-time sizes that the forward function's inputs give. Like plait_call() it takes
 * a tensor for each argument, but it reads only the shapes of those inputs. */
PLAIT_API const PlaitError *plait_infer_sizes(PlaitModule *module, const PlaitTensor *arguments, int count,
                                              int64_t *sizes);

/* Fills `shape` with the argument's extents at these run-time sizes. */
PLAIT_API const PlaitError *plait_argument_shape(PlaitModule *module, int number, const int64_t *sizes,
                                                 int64_t *shape);

/* ---- Running. Any number of threads may use one module at once. Threads 0 is OpenMP's default. ---- */

enum { PLAIT_MAX_THREADS = 1024 };

/* Runs one function on your memory: no copies and, after the first call at a size, no allocation. Takes a
 * tensor for each argument. Those that the function neither reads nor writes are ignored, but the forward
 * function's inputs always need their shapes. Everything is checked before any code runs. */
PLAIT_API const PlaitError *plait_call(PlaitModule *module, int function, const PlaitTensor *arguments,
                                       int count, int threads);

/* Makes every argument, in the order that plait_call() takes. Inputs are found by name, and borrowed unless
 * they are inout or must be read or converted; if `inputs` is NULL they are random, from the seed. */
PLAIT_API const PlaitError *plait_prepare(PlaitModule *module, const PlaitArrays *inputs, uint64_t seed,
                                          PlaitArrays **arguments);

/* Prepares, calls each function, and gives the outputs, with the new values of inout parameters. Of an
 * SDFG it gives every array. */
PLAIT_API const PlaitError *plait_run(PlaitModule *module, const PlaitArrays *inputs, uint64_t seed,
                                      int threads, PlaitArrays **outputs);

/* An SDFG may keep state between calls: arrays that persist, and whatever its C++ holds. Its calls then take
 * turns. This ends that state, so that the next call starts afresh; of any module it frees the workspaces. */
PLAIT_API void plait_reset(PlaitModule *module);

/* ---- An SDFG's arrays with strides, which count elements. `strides` has an item for each argument; the list
 * or an item is NULL for C order, which is what the functions above take. Symbols are also read from strides.
 * An array that lies otherwise than the SDFG declares is copied for the call, and back if it is written. ----
 */

PLAIT_API const PlaitError *plait_call_strided(PlaitModule *module, const PlaitTensor *arguments,
                                               const int64_t *const *strides, int count, int threads);
PLAIT_API const PlaitError *plait_infer_sizes_strided(PlaitModule *module, const PlaitTensor *arguments,
                                                      const int64_t *const *strides, int count,
                                                      int64_t *sizes);

/* Fills `strides` with those that the SDFG declares for the argument, at these run-time sizes. */
PLAIT_API const PlaitError *plait_argument_strides(PlaitModule *module, int number, const int64_t *sizes,
                                                   int64_t *strides);

/* ---- Running on ranks. These are the same three, called by every rank with its own communicator and its own
 * arrays. A module keeps nothing of a communicator: ranks that are threads may share one, and either may be
 * freed first. Any failure aborts the communicator, so that no other rank is left waiting. ---- */

PLAIT_API const PlaitError *plait_call_on(PlaitModule *module, PlaitComm *comm, int function,
                                          const PlaitTensor *arguments, int count, int threads);

/* Random inputs are the same on all ranks where they are replicated, and else differ. The arrays that it
 * makes are buffers of the communicator's own, so the list must be freed before the communicator. */
PLAIT_API const PlaitError *plait_prepare_on(PlaitModule *module, PlaitComm *comm, const PlaitArrays *inputs,
                                             uint64_t seed, PlaitArrays **arguments);

/* The outputs do not depend on the communicator. */
PLAIT_API const PlaitError *plait_run_on(PlaitModule *module, PlaitComm *comm, const PlaitArrays *inputs,
                                         uint64_t seed, int threads, PlaitArrays **outputs);

/* ---- Looking inside a module ---- */

typedef enum {
    PLAIT_TEXT_IR,          /* as the last pass left it; plait_source_from_text() reads it back */
    PLAIT_TEXT_EXPLANATION, /* the remarks, arranged for reading */
    PLAIT_TEXT_GRAPHVIZ     /* the graph with its kernels; needs a module from plait_generate() */
} PlaitTextKind;
PLAIT_API const PlaitError *plait_module_text(PlaitModule *module, PlaitTextKind kind, const char **text);

typedef struct {
    const char *name, *text;
    const char *kind; /* "source" or "header" of the library; "sample", "build" or "other" */
} PlaitFile;
PLAIT_API const PlaitFile *plait_file(const PlaitModule *module, int number);

/* Makes the folder if need be. No file is replaced until all are written. */
PLAIT_API const PlaitError *plait_write_files(const PlaitModule *module, const char *folder);

/* What a pass decided, and why. */
typedef struct {
    const char *topic; /* "gradient", "fused", "not-fused", "schedule", "buffer" or "collective" */
    const char *function;
    const char *kernel, *subject, *path; /* each may be NULL; the subject is a tensor */
    int line, column;
    const char *text;
} PlaitRemark;
PLAIT_API const PlaitRemark *plait_remark(const PlaitModule *module, int number);

/* The steps of the compile, in the order in which they ran. */
typedef struct {
    const char *name;
    const char *kind; /* "front end", "pass", "analysis" or "build" */
    double seconds;
} PlaitStep;
PLAIT_API const PlaitStep *plait_step(const PlaitModule *module, int number);

/* The kernels of an instrumented module, and the time that each has taken over all finished calls. */
typedef struct {
    const char *name;
    int function;
} PlaitKernel;
PLAIT_API const PlaitKernel *plait_kernel(const PlaitModule *module, int number);
PLAIT_API double plait_kernel_seconds(PlaitModule *module, int number);

/* The timers that an SDFG's author set: each one's name, and its totals over all finished calls. Either
 * pointer may be NULL. The interpreter has no timers. */
PLAIT_API const char *plait_timer(PlaitModule *module, int number, double *seconds, int64_t *count);

/* ---- What this version has ---- */

PLAIT_API const char *plait_target_name(int number);
PLAIT_API const char *plait_target_summary(int number);
PLAIT_API const char *plait_target_machine(int number); /* its default here; NULL if it plans for none */
PLAIT_API const char *plait_machine_name(int number);
PLAIT_API const char *plait_pass_name(int number);
PLAIT_API const char *plait_pass_summary(int number);

/* NULL if this computer can run what the target makes for the machine (NULL: its default); else why not. */
PLAIT_API const PlaitError *plait_target_probe(const char *target, const char *machine);

/* Writes the path of the BLAS that an SDFG would call here, cut to fit; or says why there is none. */
PLAIT_API const PlaitError *plait_blas_probe(char *path, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
