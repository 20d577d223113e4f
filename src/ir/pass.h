/* Passes, analyses and the manager that runs them. An analysis is computed when a pass first needs it,
 * and kept until a pass that spoils it has run. */
#ifndef PLAIT_IR_PASS_H
#define PLAIT_IR_PASS_H

#include "ir/function.h"

typedef enum { ANALYSIS_USES, ANALYSIS_METADATA, ANALYSIS_ALLOCATION, ANALYSIS_COUNT } AnalysisId;

#define ANALYSIS_BIT(id) (1u << (id))
#define ALL_ANALYSES (ANALYSIS_BIT(ANALYSIS_COUNT) - 1)

typedef struct {
    const char *name;
    unsigned needs;
    const void *(*compute)(const Function *fn);
} Analysis;

typedef struct {
    bool instrument;           /* time each kernel */
    bool loadable;             /* add the fixed entry points of target/loadable.h */
    bool no_split;             /* leave all-reduces whole */
    bool no_pipeline;          /* leave transfers whole */
    const char *const *frozen; /* parameters that get no gradient; the names are not interned */
    int frozen_count;
    const char *blas;        /* the path of the CBLAS that generated code may call, or NULL */
    const char *why_no_blas; /* for remarks; may be NULL */
    int unit_operations;     /* the size at which a translation unit is full; 0 for the default */
} PassOptions;

typedef struct Pass {
    const char *name;
    const char *summary;
    Level level;            /* of the functions that it takes */
    unsigned needs, spoils; /* sets of ANALYSIS_BIT() */
    /* One of the three, or none in a pass that only asks for an analysis. */
    void (*on_function)(Function *fn);
    void (*on_module)(Module *module, const PassOptions *options);
    void (*from_outside)(Module *module,
                         const struct Pass *pass); /* a program's own, which is always checked */
} Pass;

typedef struct {
    const char *name; /* of a pass or an analysis */
    bool is_analysis;
    double seconds;
} PassTime;

typedef struct {
    const Analysis *const *analyses; /* by AnalysisId */
    PassOptions options;
    bool verify;     /* run the checker after each pass, and report a failure as that pass's bug */
    bool rearranged; /* the same, but the order is the user's, and so is the mistake */
    void (*after_pass)(Module *module, const Pass *pass, void *data); /* may be NULL */
    void *data;
    VEC(PassTime) times; /* everything that ran, in order */
} PassManager;

/* Fails with a usage error if the module is at the wrong level for the pass. */
void pass_run(PassManager *manager, Module *module, const Pass *pass);

/* The result of an analysis that the running pass declared in `needs`. */
const void *analysis_result(const Function *fn, AnalysisId id);

#endif
