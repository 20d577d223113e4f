/* The entry: choosing it, applying defines to its signature, and making its module. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "front/language/elaborator.h"
#include "front/language/language.h"

typedef struct {
    Elaborator el;
    const Definition *definition;
    Defines defines;
    int64_t ranks;
    bool with_body;
    Diagnostic error;
} Job;

static void list_name(Text *list, const char *name) {
    text_printf(list, "%s%s", list->length ? ", " : "", name);
}

const char *choose_entry(Context *ctx, const Program *file, const char *entry) {
    const Pos whole = {.source = file->source};
    VEC(const char *) entries = {0};
    EACH (definition, file->definitions) PUSH(ctx, entries, (*definition)->name);
    EACH (collective, file->collectives) PUSH(ctx, entries, (*collective)->name);
    if (!entries.count) fail(ctx, STATUS_INPUT, whole, "the file defines no function and no collective");
    if (!entry && entries.count == 1) return entries.at[0];
    Text names = {.ctx = ctx};
    EACH (name, entries) {
        if (entry && !strcmp(*name, entry)) return *name;
        list_name(&names, *name);
    }
    if (!entry) fail(ctx, STATUS_USAGE, whole, "choose an entry among: %s", text_string(&names));
    const char *kinds = !file->collectives.count   ? "function"
                        : !file->definitions.count ? "collective"
                                                   : "function or collective";
    fail(ctx, STATUS_USAGE, whole, "no %s is named '%s'; the entries are: %s", kinds, entry,
         text_string(&names));
}

static const Definition *find_entry(Context *ctx, const Program *program, const char *entry) {
    const char *name = choose_entry(ctx, program, entry);
    const Definition *definition = table_get(&program->definition_named, name);
    if (!definition)
        fail(ctx, STATUS_USAGE, (Pos){.source = program->source}, "'%s' is a collective, not a function",
             name);
    return definition;
}

static void check_define_names(Context *ctx, const Job *job) {
    const Definition *definition = job->definition;
    Table valid = {0};
    Text names = {.ctx = ctx};
    EACH (size, definition->sizes) {
        table_add(ctx, &valid, intern(ctx, (*size)->name));
        list_name(&names, (*size)->name);
    }
    EACH (parameter, definition->parameters) {
        if (!parameter->preset) continue;
        table_add(ctx, &valid, intern(ctx, parameter->name));
        list_name(&names, parameter->name);
    }
    EACH (define, job->defines)
        if (!table_get(&valid, intern(ctx, define->name)))
            fail(ctx, STATUS_USAGE, NOWHERE, "'%s' has no size or constant '%s'; it has: %s",
                 definition->name, define->name, names.length ? text_string(&names) : "none");
}

/* The last define of that name, or NULL. */
static const char *defined_text(const Job *job, const char *name) {
    const char *text = NULL;
    EACH (define, job->defines)
        if (!strcmp(define->name, name)) text = define->value;
    return text;
}

/* NULL for an expr if the text is no literal. */
static Value literal_value(Elaborator *el, const char *text) {
    if (!strcmp(text, "true") || !strcmp(text, "false"))
        return weak_value(expr_number(el->ctx, TYPE_BOOL, text[0] == 't'));
    const bool negative = text[0] == '-';
    text += negative || text[0] == '+';
    if (!strcmp(text, "inf")) return weak_real(el, negative ? -INFINITY : INFINITY);
    if (!strcmp(text, "nan")) return weak_real(el, NAN);
    Number number = {0};
    const size_t length = number_read(el->ctx, text, &number);
    if (!length || text[length] || (negative && number.type == TYPE_U64)) return (Value){0};
    const Expr *magnitude = expr_const(el->ctx, number.type, number.value);
    return (Value){.expr = negative ? expr_unary(el->ctx, OP_NEG, magnitude) : magnitude,
                   .weak = number.type != TYPE_U64};
}

static void bind_size(Job *job, Module *module, const char *name) {
    Elaborator *el = &job->el;
    const char *text = defined_text(job, name);
    if (module->ranks && !strcmp(name, RANKS_NAME)) {
        const char *ranks = format(el->ctx, "%d", module->ranks);
        if (text && strcmp(text, ranks) != 0)
            fail(el->ctx, STATUS_USAGE, NOWHERE, "the size 'ranks' is the number of ranks, %s, not '%s'",
                 ranks, text);
        text = ranks;
    }
    const Expr *size = text ? literal_value(el, text).expr : module_add_size(module, name);
    if (text && (!size || size->type != TYPE_INDEX || (uint64_t)size->value.integer >> ELEMENT_BITS))
        fail(el->ctx, STATUS_USAGE, NOWHERE,
             "the size '%s' must be a whole number from 0 and below 2^%d, not '%s'", name, ELEMENT_BITS,
             text);
    bind_name(el, name, NAME_SIZE, weak_value(size));
}

static void bind_constant(Job *job, const Parameter *constant) {
    Elaborator *el = &job->el;
    el->pos = constant->pos;
    const Value preset = evaluate_preset(el, constant);
    const char *text = defined_text(job, constant->name);
    Value value = text ? literal_value(el, text) : preset;
    if (value.expr) value = constant_like(el, preset, value);
    if (!value.expr)
        fail(el->ctx, STATUS_USAGE, NOWHERE, "the constant '%s' must be %s, not '%s'", constant->name,
             constant_kind_text(preset), text);
    bind_name(el, constant->name, NAME_CONSTANT, value);
}

static Tensor *add_argument(Elaborator *el, const Parameter *parameter, Role role) {
    el->pos = parameter->pos;
    const Shape shape = declared_shape(el, parameter);
    check_element_count(el, parameter->name, shape);
    Tensor *tensor =
        tensor_new(el->fn, parameter->name, role, parameter->type, shape.extents, shape.rank, parameter->pos);
    if (tensor->name != intern(el->ctx, parameter->name))
        reject(el, parameter->pos, "the name '%s' is also used inside the signature", parameter->name);
    tensor->replicated = parameter->replicated;
    tensor->inout = parameter->inout;
    return tensor;
}

static void elaborate_signature(Job *job) {
    Elaborator *el = &job->el;
    const Definition *definition = job->definition;
    Module *module = module_new(el->ctx, definition->name);
    if (job->ranks > 0) module->ranks = (int)job->ranks;
    el->frame = frame_new(el, definition);
    check_define_names(el->ctx, job);
    EACH (size, definition->sizes) bind_size(job, module, (*size)->name);
    el->fn = function_new(module, "forward", LEVEL_GRAPH, definition->pos);
    if (module->ranks)
        PUSH(el->ctx, el->counters, (Axis){module_rank(module), expr_index(el->ctx, module->ranks)});
    EACH (parameter, definition->parameters)
        if (parameter->preset) bind_constant(job, parameter);
    EACH (parameter, definition->parameters)
        if (!parameter->preset)
            bind_name(el, parameter->name, NAME_VALUE,
                      value_of_tensor(el, add_argument(el, parameter, ROLE_INPUT), 0));
    EACH (result, definition->results)
        if (!result->inout) add_argument(el, result, ROLE_OUTPUT);
    declare_results(el);
}

static void elaborate_body(Elaborator *el, const Definition *definition) {
    elaborate_block(el, definition->body);
    const Parameter *result = definition->results.at;
    EACH (each, el->fn->arguments) {
        Tensor *argument = *each;
        if (!tensor_is_given_back(argument)) continue;
        const Value value = result_value(el, result);
        el->pos = binding_of(el, result++->name)->pos;
        if (argument->inout)
            argument->update =
                tensor_like(el->fn, format(el->ctx, "new_%s", argument->name), ROLE_TEMPORARY, argument);
        value_store_in(el, argument_result(argument), value);
    }
    const Nodes body = region_nodes(el, *el->region);
    el->fn->nodes = el->size_checks;
    EACH (node, body) PUSH(el->ctx, el->fn->nodes, *node);
    check_promises(el);
}

static void run_job(Context *ctx, void *argument) {
    Job *job = argument;
    job->el.region = NEW(ctx, Region);
    for (int at = 0; at < MAX_USER_RANK; at++)
        job->el.placeholders[at] = expr_index_var(ctx, format(ctx, "#%d", at));
    elaborate_signature(job);
    if (job->with_body) elaborate_body(&job->el, job->definition);
}

/* False if it failed, with the job's error set. */
static bool try_job(Job *job, int64_t ranks) {
    Context *ctx = job->el.ctx;
    job->el = (Elaborator){.ctx = ctx, .pos = job->definition->pos};
    job->ranks = ranks;
    if (context_try(ctx, run_job, job)) return true;
    job->error = *context_error(ctx); /* the expression constructors know no position */
    if (!job->error.pos.source && (job->error.status == STATUS_INPUT || job->error.status == STATUS_BUG))
        job->error.pos = job->el.pos;
    return false;
}

/* Shapes and algorithms may suit only some numbers of ranks. If none of the usual ones will do, the error is
 * that of the attempt that came furthest. */
static bool try_usual_ranks(Job *job) {
    static const int usual[] = {2, 4, 8, 3, 16};
    Job furthest = {.el.steps = -1};
    for (int at = 0; at < COUNT_OF(usual); at++) {
        if (try_job(job, usual[at]) || (job->el.fixed_ranks > 0 && try_job(job, job->el.fixed_ranks)))
            return true;
        if (job->el.steps > furthest.el.steps) furthest = *job;
    }
    *job = furthest;
    return false;
}

static Module *elaborate(Context *ctx, const Program *program, const char *entry, Defines defines,
                         int64_t ranks, bool with_body) {
    Job job = {.el.ctx = ctx,
               .definition = find_entry(ctx, program, entry),
               .defines = defines,
               .with_body = with_body};
    if (try_job(&job, ranks)) return job.el.fn->module;
    if (ranks != ANY_RANKS || !job.el.needs_ranks) fail_with(ctx, &job.error);
    const bool suits = try_usual_ranks(&job);
    if (with_body)
        note(ctx, job.definition->pos, "'%s' is checked on %" PRId64 " ranks; -n gives another number",
             job.definition->name, job.ranks);
    if (!suits) fail_with(ctx, &job.error);
    return job.el.fn->module;
}

Module *language_signature(Context *ctx, const Program *program, const char *entry, Defines defines,
                           int64_t ranks) {
    return elaborate(ctx, program, entry, defines, ranks, false);
}

Module *language_elaborate(Context *ctx, const Program *program, const char *entry, Defines defines,
                           int64_t ranks) {
    return elaborate(ctx, program, entry, defines, ranks, true);
}
