/* Registering passes, targets and changes of order, and resolving their names when a compile starts. */
#include "driver/extend/extensions.h"

#include <string.h>

#include "base/text.h"
#include "driver/catalog.h"
#include "driver/extend/handle.h"
#include "driver/options.h"

typedef struct {
    PlaitOptions *options;
    const char *call;
    bool complete;
    ExtensionRequest request;
} Registration;

static void keep_request(Context *ctx, void *data) {
    const Registration *registration = data;
    ExtensionRequest request = registration->request;
    if (!registration->complete) fail(ctx, STATUS_USAGE, NOWHERE, "%s() was given NULL", registration->call);
    const char **names[] = {&request.name, &request.like, &request.anchor};
    for (int at = 0; at < COUNT_OF(names); at++)
        if (*names[at]) *names[at] = intern(ctx, *names[at]);
    PUSH(ctx, registration->options->requests, request);
}

static void add_request(PlaitOptions *options, const char *call, bool complete, ExtensionRequest request) {
    if (options &&
        !context_try(options->ctx, keep_request, &(Registration){options, call, complete, request}))
        options->spoiled = true;
}

void plait_add_pass(PlaitOptions *options, const char *name, PlaitPassFunction *run, void *data) {
    add_request(options, __func__, name && run,
                (ExtensionRequest){REQUEST_PASS, name, .run = run, .data = data});
}

void plait_add_target(PlaitOptions *options, const char *name, const char *like, const char *last,
                      PlaitPassFunction *emit, void *data) {
    add_request(options, __func__, name && like && emit,
                (ExtensionRequest){REQUEST_TARGET, name, like, last, emit, data});
}

void plait_run_pass_before(PlaitOptions *options, const char *pass, const char *anchor) {
    add_request(options, __func__, pass && anchor,
                (ExtensionRequest){REQUEST_BEFORE, pass, .anchor = anchor});
}

void plait_run_pass_after(PlaitOptions *options, const char *pass, const char *anchor) {
    add_request(options, __func__, pass && anchor, (ExtensionRequest){REQUEST_AFTER, pass, .anchor = anchor});
}

void plait_skip_pass(PlaitOptions *options, const char *pass) {
    add_request(options, __func__, pass, (ExtensionRequest){REQUEST_SKIP, .name = pass});
}

typedef struct {
    Pass pass; /* first, so that its address is this one's */
    PlaitPassFunction *run;
    void *data;
} OwnPass;

static void run_own_pass(Module *module, const Pass *pass) {
    const OwnPass *own = (const OwnPass *)pass;
    plan_handle_lend(module, pass->name, own->run, own->data);
}

static const Pass *own_pass(Context *ctx, const char *name, const ExtensionRequest *request) {
    OwnPass *own = NEW(ctx, OwnPass);
    *own = (OwnPass){{.name = intern(ctx, name),
                      .level = LEVEL_PLAN,
                      .spoils = ALL_ANALYSES,
                      .from_outside = run_own_pass},
                     request->run,
                     request->data};
    return &own->pass;
}

static const Pass *find_pass(const Extensions *extensions, const char *name) {
    EACH (pass, extensions->passes)
        if (!strcmp((*pass)->name, name)) return *pass;
    return NULL;
}

static const Target *find_target(const Extensions *extensions, const char *name) {
    EACH (target, extensions->targets)
        if (name && !strcmp((*target)->name, name)) return *target;
    return NULL;
}

const Pass *extended_pass(Context *ctx, const Extensions *extensions, const char *name) {
    const Pass *own = find_pass(extensions, name);
    return own ? own : catalog_pass(ctx, name);
}

const Target *extended_target(Context *ctx, const Extensions *extensions, const char *name) {
    const Target *own = find_target(extensions, name);
    return own ? own : catalog_target(ctx, name);
}

/* A program's name wins over one of Plait's, so that it goes on working when a later version takes that name.
 */
static const Pass *add_pass(Context *ctx, Extensions *extensions, const char *name,
                            const ExtensionRequest *request) {
    if (find_pass(extensions, name)) fail(ctx, STATUS_USAGE, NOWHERE, "pass '%s' is added twice", name);
    const Pass *pass = own_pass(ctx, name, request);
    PUSH(ctx, extensions->passes, pass);
    return pass;
}

static void add_target(Context *ctx, Extensions *extensions, const ExtensionRequest *request) {
    if (find_target(extensions, request->name))
        fail(ctx, STATUS_USAGE, NOWHERE, "target '%s' is added twice", request->name);
    const Target *like = catalog_target(ctx, request->like);
    if (!like->default_machine)
        fail(ctx, STATUS_USAGE, NOWHERE, "target '%s' cannot be like '%s', which plans for no machine",
             request->name, like->name);
    const Pass **passes = NEW_ARRAY(ctx, const Pass *, 2);
    passes[0] = add_pass(ctx, extensions, format(ctx, "emit-%s", request->name), request);
    Target *target = NEW(ctx, Target);
    *target = (Target){.name = intern(ctx, request->name),
                       .default_machine = like->default_machine,
                       .plans_for = like->plans_for,
                       .last_common = request->anchor ? catalog_pass(ctx, request->anchor) : NULL,
                       .passes = passes};
    PUSH(ctx, extensions->targets, target);
}

static void add_edit(Context *ctx, Extensions *extensions, const ExtensionRequest *request) {
    const PipelineEdit edit = {extended_pass(ctx, extensions, request->name),
                               request->anchor ? extended_pass(ctx, extensions, request->anchor) : NULL,
                               request->kind == REQUEST_AFTER};
    PUSH(ctx, extensions->edits, edit);
}

Extensions extensions_of(Context *ctx, ExtensionRequests requests) {
    Extensions extensions = {0};
    EACH (request, requests) {
        if (request->kind == REQUEST_PASS) add_pass(ctx, &extensions, request->name, request);
        if (request->kind == REQUEST_TARGET) add_target(ctx, &extensions, request);
    }
    EACH (request, requests)
        if (request->kind != REQUEST_PASS && request->kind != REQUEST_TARGET)
            add_edit(ctx, &extensions, request);
    return extensions;
}
