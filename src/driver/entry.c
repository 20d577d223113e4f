/* Decides which sizes are compiled in and which stay run-time values, and elaborates the entry. */
#include "driver/entry.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "driver/inputs.h"
#include "ir/ir_text.h"

static bool has_size(const Module *module, const char *name) {
    EACH (size, module->sizes)
        if (!strcmp((*size)->name, name)) return true;
    return false;
}

/* False if the value is not a plain decimal number of zero or more. */
static bool settle_define(PlaitModule *module, Define define) {
    char *end = NULL;
    errno = 0;
    const long long value = strtoll(define.value, &end, 10);
    if (errno || end == define.value || *end || value < 0) return false;
    PUSH(module->ctx, module->settled, (SettledSize){intern(module->ctx, define.name), value, "from -D"});
    return true;
}

static const Tensor *declared_like(const PlaitModule *module, const Function *fn, int at) {
    const Tensors declared = module->declared->arguments;
    const Tensor *tensor = fn->arguments.at[at];
    const bool same = at < declared.count && declared.at[at]->name == tensor->name;
    return same && declared.at[at]->rank == tensor->rank ? declared.at[at] : tensor;
}

static Sizes sizes_from_inputs(PlaitModule *module, const Module *signature, const PlaitArrays *inputs) {
    Context *ctx = module->ctx;
    const Function *fn = signature->functions.at[0];
    VEC(Shape) shapes = {0};
    for (int at = 0; inputs && at < fn->arguments.count; at++) {
        const Tensor *wanted = fn->arguments.at[at], *declared = declared_like(module, fn, at);
        if (wanted->role != ROLE_INPUT) continue;
        const int number = input_find(ctx, inputs, wanted->name, declared, shapes.count);
        PUSH(ctx, shapes, (Shape){wanted, declared, &inputs->tensors.at[number]});
    }
    Sizes sizes = sizes_new(ctx, signature, module->settled);
    sizes_infer(ctx, &sizes, shapes.at, shapes.count);
    return sizes;
}

static void settle_defaults(PlaitModule *module, const Module *signature, const Table *inner,
                            bool leading_too) {
    Context *ctx = module->ctx;
    Text chosen = {.ctx = ctx};
    EACH (size, signature->sizes) {
        const bool is_inner = table_get(inner, *size);
        if (settled_size(module->settled, (*size)->name) || !(is_inner || leading_too)) continue;
        const int value = is_inner ? DEFAULT_INNER_SIZE : DEFAULT_LEADING_SIZE;
        PUSH(ctx, module->settled, (SettledSize){(*size)->name, value, "by default"});
        text_printf(&chosen, "%s%s = %d", chosen.length ? ", " : "", (*size)->name, value);
    }
    if (chosen.length) note(ctx, NOWHERE, "using %s; -D NAME=VALUE sets a size", text_string(&chosen));
}

/* Settles the sizes that do not only lead, as far as anything gives them, and adds a define for each. */
static void specialise(PlaitModule *module, const Module *signature, const PlaitOptions *options, bool to_run,
                       Defines *defines) {
    Context *ctx = module->ctx;
    const Table inner = inner_sizes(ctx, signature->functions.at[0]);
    const Sizes sizes = sizes_from_inputs(module, signature, options->inputs);
    if (!options->inputs && options->default_sizes) settle_defaults(module, signature, &inner, to_run);
    for (int number = 0; number < signature->sizes.count; number++) {
        const Expr *size = signature->sizes.at[number];
        if (!table_get(&inner, size)) continue;
        if (sizes.origins[number])
            PUSH(ctx, module->settled,
                 (SettledSize){size->name, sizes.values[number],
                               format(ctx, "from '%s' when compiling", sizes.origins[number])});
        const SettledSize *settled = settled_size(module->settled, size->name);
        if (settled) PUSH(ctx, *defines, (Define){size->name, format(ctx, "%" PRId64, settled->value)});
    }
}

typedef struct {
    const Program *program;
    const char *entry;
    Defines defines;
    const Module *signature;
    int64_t ranks;
} SignatureJob;

static void make_signature(Context *ctx, void *data) {
    SignatureJob *job = data;
    job->signature = language_signature(ctx, job->program, job->entry, job->defines, job->ranks);
}

bool entry_takes_define(Context *ctx, const Program *program, const char *entry, Define define) {
    return context_try(ctx, make_signature,
                       &(SignatureJob){program, entry, {&define, 1, 1}, NULL, ANY_RANKS});
}

/* The signature with its constants set but its sizes still names, which is how messages show it. */
static const Module *declared_signature(Context *ctx, SignatureJob pinned) {
    SignatureJob job = {.program = pinned.program, .entry = pinned.entry, .ranks = pinned.ranks};
    if (!pinned.defines.count || !context_try(ctx, make_signature, &job)) return pinned.signature;
    EACH (define, pinned.defines)
        if (!has_size(job.signature, define->name)) PUSH(ctx, job.defines, *define);
    return !job.defines.count || context_try(ctx, make_signature, &job) ? job.signature : pinned.signature;
}

int64_t ranks_for(Context *ctx, const PlaitOptions *options, Purpose purpose) {
    const Setting ranks = options->collective.ranks;
    if (ranks.given && (ranks.value < 1 || ranks.value > MAX_RANKS))
        fail(ctx, STATUS_USAGE, NOWHERE, "the number of ranks must be from 1 to %d, not %" PRId64, MAX_RANKS,
             ranks.value);
    return setting_or(ranks, purpose == TO_CHECK ? ANY_RANKS : NOT_GIVEN);
}

void entry_from_program(PlaitModule *module, const Program *program, const PlaitOptions *options,
                        Purpose purpose) {
    Context *ctx = module->ctx;
    SignatureJob job = {.program = program, .entry = options->entry ? intern(ctx, options->entry) : NULL};
    job.defines = options_defines(ctx, options);
    job.ranks = ranks_for(ctx, options, purpose);
    make_signature(ctx, &job);
    const Module *declared = declared_signature(ctx, job);
    module->declared = declared->functions.at[0];
    EACH (define, job.defines)
        if (has_size(declared, define->name)) settle_define(module, *define);
    specialise(module, job.signature, options, purpose == TO_RUN, &job.defines);
    module->ir = (purpose == TO_DECLARE ? language_signature : language_elaborate)(ctx, program, job.entry,
                                                                                   job.defines, job.ranks);
}

static void settle_ir_define(PlaitModule *module, Define define, bool to_run) {
    Context *ctx = module->ctx;
    if (!to_run)
        fail(ctx, STATUS_USAGE, NOWHERE, "IR text cannot be specialised: -D %s only gives a size to a run",
             define.name);
    if (!has_size(module->ir, define.name))
        fail(ctx, STATUS_USAGE, NOWHERE, "'%s' has no run-time size '%s'", module->ir->name, define.name);
    if (!settle_define(module, define))
        fail(ctx, STATUS_USAGE, NOWHERE, "the size '%s' must be a whole number of 0 or more, not '%s'",
             define.name, define.value);
}

void entry_from_ir_text(PlaitModule *module, const Source *source, const PlaitOptions *options,
                        Purpose purpose) {
    Context *ctx = module->ctx;
    const bool to_run = purpose == TO_RUN;
    Module *ir = module->ir = module_parse(ctx, source);
    if (!ir->functions.count) fail(ctx, STATUS_INPUT, (Pos){.source = source}, "the module has no function");
    if (options->entry && strcmp(options->entry, ir->name) != 0)
        fail(ctx, STATUS_USAGE, (Pos){.source = source}, "there is no entry '%s'; this is the IR of '%s'",
             options->entry, ir->name);
    const int64_t ranks = ranks_for(ctx, options, purpose);
    if (ranks > 0 && ir->ranks && ranks != ir->ranks)
        fail(ctx, STATUS_USAGE, (Pos){.source = source}, "this IR is for %d ranks, not %" PRId64, ir->ranks,
             ranks);
    if (ir->interface) {
        entry_from_interface(module, options, purpose);
        return;
    }
    module->declared = ir->functions.at[0];
    EACH (define, options->defines) settle_ir_define(module, *define, to_run);
    const Sizes sizes = sizes_from_inputs(module, ir, options->inputs);
    for (int number = 0; number < ir->sizes.count; number++) {
        const SettledSize *defined = settled_size(module->settled, ir->sizes.at[number]->name);
        if (defined && sizes.origins[number] && defined->value != sizes.values[number])
            fail(ctx, STATUS_INPUT, NOWHERE, "%s = %" PRId64 " from '%s', but -D gives %" PRId64,
                 defined->name, sizes.values[number], sizes.origins[number], defined->value);
    }
    const Table inner = inner_sizes(ctx, module->declared);
    if (to_run && !options->inputs && options->default_sizes) settle_defaults(module, ir, &inner, true);
}
