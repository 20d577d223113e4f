/* state-struct: decides what lasts from init to exit, so that a run allocates nothing. */
#include "target/cfamily/printer.h"

static void state_struct(Module *module, const PassOptions *options) {
    Context *ctx = module->ctx;
    StateStruct *state = NEW(ctx, StateStruct);
    state->communicates = module_communicates(module);
    EACH (fn, module->functions) {
        const Metadata *metadata = analysis_result(*fn, ANALYSIS_METADATA);
        if (!(*fn)->workspace)
            fail(ctx, STATUS_USAGE, NOWHERE, "there is no state before lower-allocations has run");
        state->workspace = state->workspace ? expr_binary(ctx, OP_MAX, state->workspace, (*fn)->workspace)
                                            : (*fn)->workspace;
        state->timers += options->instrument ? metadata->kernels.count : 0;
        state->has_checks |= metadata->checks.count > 0;
    }
    Text text = {.ctx = ctx};
    text_printf(&text, "struct %s_state {\n", c_prefix(module));
    if (!state->communicates)
        text_put(&text, "    char *workspace; /* on a cache line, after this struct */\n");
    text_put(&text,
             "    int64_t capacity, threads;\n    int64_t detail; /* the value that failed a check */\n");
    if (state->has_checks || state->communicates)
        text_printf(&text, "    char message[%d];\n", 2 * MAX_MESSAGE);
    if (options->instrument)
        text_printf(&text, "    double started, seconds[%d];\n", state->timers ? state->timers : 1);
    text_put(&text, "};\n");
    state->definition = text_string(&text);
    module->state = state;
}

const Pass pass_state_struct = {.name = "state-struct",
                                .summary = "lay out the state that lasts from init to exit",
                                .level = LEVEL_PLAN,
                                .needs = ANALYSIS_BIT(ANALYSIS_METADATA),
                                .on_module = state_struct};
