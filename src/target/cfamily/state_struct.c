/* state-struct: decides what lasts from init to exit, so that a run allocates nothing that it had before. */
#include <string.h>

#include "ir/interface.h"
#include "plan/allocation.h"
#include "target/cfamily/printer.h"

typedef struct {
    Context *ctx;
    StateStruct *state;
} Survey;

static void find_needs(Stmt *stmt, void *data) {
    Context *ctx = ((Survey *)data)->ctx;
    StateStruct *state = ((Survey *)data)->state;
    if (stmt->kind == STMT_FOREIGN) state->has_foreign = state->may_fail = true;
    if (stmt->kind == STMT_CREATE && elements_on_stack(stmt->created) < 0) {
        *RECORD(ctx, &state->numbers, stmt->created, int) = state->rooms++;
        state->may_fail = true;
    }
    if (stmt->kind == STMT_TIMED && !table_get(&state->numbers, stmt->timer)) {
        *RECORD(ctx, &state->numbers, stmt->timer, int) = state->timer_names.count;
        PUSH(ctx, state->timer_names, stmt->timer);
    }
}

static bool brings_foreign_code(const Interface *interface) {
    for (int part = 0; interface && part < FOREIGN_COUNT; part++) {
        const char *code = interface->foreign[part];
        if (code && code[strspn(code, " \t\r\n")]) return true;
    }
    return false;
}

static const char *worker_definition(Context *ctx, const StateStruct *state) {
    const int timers = state->timer_names.count;
    if (!state->rooms && !timers && !state->has_foreign) return NULL;
    Text text = {.ctx = ctx};
    text_put(&text, "/* What one thread keeps. */\ntypedef struct {\n    int status;\n");
    if (state->rooms)
        text_printf(&text, "    struct {\n        void *data;\n        int64_t bytes;\n    } rooms[%d];\n",
                    state->rooms);
    if (timers) text_printf(&text, "    double seconds[%d];\n    int64_t counts[%d];\n", timers, timers);
    if (state->has_foreign) text_put(&text, "    void *foreign;\n");
    text_printf(&text,
                "    char message[%d]; /* also keeps the threads out of each other's cache lines */\n"
                "} plait_worker;\n\n",
                MAX_MESSAGE);
    return text_string(&text);
}

static const char *state_definition(const Module *module, const StateStruct *state, bool instrument) {
    Text text = {.ctx = module->ctx};
    text_printf(&text, "struct %s_state {\n", c_prefix(module));
    if (state->grows)
        text_put(&text, "    char *memory, *workspace; /* the second is the first's first cache line */\n");
    else if (!state->communicates)
        text_put(&text, "    char *workspace; /* on a cache line, after this struct */\n");
    text_put(&text,
             "    int64_t capacity, threads;\n    int64_t detail; /* the value that failed a check */\n");
    if (state->worker_definition) text_put(&text, "    plait_worker *workers; /* one for each thread */\n");
    if (state->has_message) text_printf(&text, "    char message[%d];\n", 2 * MAX_MESSAGE);
    if (instrument)
        text_printf(&text, "    double started, seconds[%d];\n", state->timers ? state->timers : 1);
    text_put(&text, "};\n");
    return text_string(&text);
}

static void state_struct(Module *module, const PassOptions *options) {
    Context *ctx = module->ctx;
    StateStruct *state = NEW(ctx, StateStruct);
    state->communicates = module_communicates(module);
    state->grows = module->interface && !state->communicates;
    state->has_foreign = brings_foreign_code(module->interface);
    EACH (fn, module->functions) {
        const Metadata *metadata = analysis_result(*fn, ANALYSIS_METADATA);
        if (!(*fn)->workspace)
            fail(ctx, STATUS_USAGE, NOWHERE, "there is no state before lower-allocations has run");
        state->workspace = state->workspace ? expr_binary(ctx, OP_MAX, state->workspace, (*fn)->workspace)
                                            : (*fn)->workspace;
        state->timers += options->instrument ? metadata->kernels.count : 0;
        state->has_checks |= metadata->checks.count > 0;
        block_visit((*fn)->body, find_needs, &(Survey){ctx, state});
    }
    state->has_message = state->has_checks || state->communicates || state->grows || state->may_fail;
    state->worker_definition = worker_definition(ctx, state);
    state->definition = state_definition(module, state, options->instrument);
    module->state = state;
}

const Pass pass_state_struct = {.name = "state-struct",
                                .summary = "lay out the state that lasts from init to exit",
                                .level = LEVEL_PLAN,
                                .needs = ANALYSIS_BIT(ANALYSIS_METADATA),
                                .on_module = state_struct};
