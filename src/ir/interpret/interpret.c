/* Starting and ending a run. Each run has a context of its own, so that nothing of it outlives the call. */
#include <inttypes.h>
#include <string.h>

#include "ir/interpret/run.h"

typedef struct {
    Run run;
    void *const *arguments;
} Call;

static void check_sizes(const Run *run) {
    const Exprs sizes = run->fn->module->sizes;
    for (int at = 0; at < sizes.count; at++)
        if (run->sizes[at] < 0)
            fail(run->ctx, STATUS_INPUT, NOWHERE, "size '%s' is %" PRId64 ", but must not be negative",
                 sizes.at[at]->name, run->sizes[at]);
}

static void run_call(Context *ctx, void *data) {
    Call *call = data;
    Run *run = &call->run;
    run->ctx = ctx;
    check_sizes(run);
    for (int at = 0; at < run->fn->arguments.count; at++)
        buffer_of(run, run->fn->arguments.at[at])->data = call->arguments[at];
    if (run->fn->level == LEVEL_GRAPH)
        run_graph(run);
    else
        run_plan(run);
}

void interpret(Context *ctx, const Function *fn, void *const *arguments, const int64_t *sizes, int threads) {
    interpret_with_peers(ctx, fn, arguments, sizes, threads, NULL);
}

void interpret_with_peers(Context *ctx, const Function *fn, void *const *arguments, const int64_t *sizes,
                          int threads, const Peers *peers) {
    Context *own = context_new();
    if (!own) fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory");
    Call call = {{.fn = fn, .sizes = sizes, .threads = threads, .peers = peers, .active = MAX_LANES},
                 arguments};
    const bool finished = context_try(own, run_call, &call);
    const Diagnostic error = *context_error(own);
    context_free(own);
    if (!finished) fail_with(ctx, &error);
}

void fail_check(Context *ctx, Pos pos, const Check *check, int64_t detail) {
    const char *message = check->message, *hole = strstr(message, "{}");
    if (!hole) fail(ctx, STATUS_INPUT, pos, "%s", message);
    fail(ctx, STATUS_INPUT, pos, "%.*s%" PRId64 "%s", (int)(hole - message), message, detail, hole + 2);
}
