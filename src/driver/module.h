/* A compiled entry, as the files of the driver share it. After the compile only what the lock guards
 * changes, so that many threads can run it at once. */
#ifndef PLAIT_DRIVER_MODULE_H
#define PLAIT_DRIVER_MODULE_H

#include <pthread.h>

#include "driver/error.h"
#include "driver/sdfg/signature.h"
#include "ir/plan.h"
#include "target/loadable.h"
#include "target/target.h"

typedef struct {
    PlaitArgument shown;
    const Tensor *tensor;   /* in the first function that takes it */
    const Tensor *declared; /* as in Shape */
    bool has_batch_axis;    /* it is declared to start with a size that only ever leads */
} Argument;

/* How a function is called. */
typedef struct {
    const Function *fn;
    int *slots; /* the number among the module's arguments of each of the function's */
    VEC(const Stmt *) checks;
    bool checks_late;
} Callee;

typedef struct {
    LoadableInit *init;
    LoadableRun *run;
    LoadableTimes *times; /* NULL unless instrumented */
    LoadableTimer *timer; /* NULL unless the module has timers */
    LoadableError *error;
    LoadableExit *exit;
} NativeCode;

typedef struct {
    const char *name;
    double seconds;
    int64_t count;
} Timer;

typedef struct Drawing Drawing;

struct PlaitModule {
    Context *ctx;
    const Source *source;
    Module *ir;
    const Target *target;
    Listener listener;
    const Function *declared; /* the entry's signature with no size pinned */
    SettledSizes settled;     /* pinned sizes, and the values of run-time sizes for random inputs */
    Presets presets;          /* the same for a module with an interface */
    bool runnable;
    NativeCode native; /* zero in the interpreter */

    PlaitInfo info;
    const Signature *signature; /* NULL without an interface; else the arguments are its parameters */
    VEC(Argument) arguments;
    VEC(Callee) callees;
    Block transfers;      /* as generated code numbers them */
    Table algorithm_keys; /* by algorithm */
    VEC(PlaitKernel) kernels;
    VEC(PlaitRemark) remarks;
    VEC(PlaitStep) steps;
    VEC(PlaitFile) files;
    const Drawing *drawing; /* NULL unless the graph was captured */

    pthread_mutex_t turn; /* held for each call of a module that has state */
    pthread_mutex_t lock; /* guards the context, and what follows */
    struct Runner *idle;
    double *kernel_seconds;
    VEC(Timer) timers; /* as generated code numbers them */
    const char *texts[PLAIT_TEXT_GRAPHVIZ + 1];
};

PlaitModule *module_handle_new(void); /* NULL without memory */

/* Fills in what the API shows of module->ir, once the passes have run. */
void module_describe(PlaitModule *module, bool instrumented);

const char *explanation_text(const Module *ir); /* explain.c */

/* draw.c: the graph is captured while there is one, and drawn once the remarks name its kernels. */
const Drawing *drawing_capture(const Module *ir);
const char *drawing_text(const Drawing *drawing, const Module *ir);

#endif
