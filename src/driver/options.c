/* Sources and options. Setters only record: the compile that uses the options judges them. */
#include "driver/options.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"
#include "front/sdfg/sdfg.h"
#include "front/xml/xml.h"
#include "ir/ir_text.h"

typedef struct {
    const char *path, *text; /* without text, the file is read */
    size_t length;
    PlaitSource *made;
} SourceJob;

static bool ends_in(const char *path, const char *ending) {
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot, ending);
}

static void make_source(Context *ctx, void *data) {
    SourceJob *job = data;
    const char *path = job->path;
    const Source *source =
        job->text ? source_from_text(ctx, path, job->text, job->length) : source_read(ctx, path);
    job->made = NEW(ctx, PlaitSource);
    job->made->ctx = ctx;
    job->made->source = source;
    atomic_init(&job->made->users, 1);
}

static const PlaitError *source_new(SourceJob job, PlaitSource **source) {
    Context *ctx = context_new();
    if (!ctx) return error_without_memory();
    const PlaitError *error = attempt(ctx, make_source, &job);
    if (error) context_free(ctx);
    *source = job.made;
    return error;
}

const PlaitError *plait_source_read(const char *path, PlaitSource **source) {
    REQUIRE(source);
    *source = NULL;
    REQUIRE(path);
    return source_new((SourceJob){.path = path}, source);
}

const PlaitError *plait_source_from_text(const char *path, const char *text, size_t length,
                                         PlaitSource **source) {
    REQUIRE(source);
    *source = NULL;
    REQUIRE(text);
    return source_new((SourceJob){.path = path ? path : "<text>", .text = text, .length = length}, source);
}

void plait_source_free(PlaitSource *source) {
    if (source && atomic_fetch_sub(&source->users, 1) == 1) context_free(source->ctx);
}

PlaitSource *source_retain(const PlaitSource *source) {
    PlaitSource *shared = (PlaitSource *)source;
    atomic_fetch_add(&shared->users, 1);
    return shared;
}

bool plait_source_is_xml(const PlaitSource *source) {
    return source && (ends_in(source->source->path, ".xml") || looks_like_xml(source->source));
}

/* A damaged file that is named as an SDFG gets the importer's error, not the language's. */
bool plait_source_is_sdfg(const PlaitSource *source) {
    if (!source || plait_source_is_xml(source)) return false;
    const Source *file = source->source;
    return is_sdfg_text(file) ||
           ((ends_in(file->path, ".sdfg") || ends_in(file->path, ".sdfgz")) && !is_ir_text(file));
}

const Source *source_copy(Context *ctx, const Source *source) {
    Source *copy = NEW(ctx, Source);
    *copy = (Source){.path = format(ctx, "%s", source->path), .length = source->length};
    if (source->text) copy->text = memcpy(allocate(ctx, source->length + 1, 1), source->text, source->length);
    return copy;
}

Defines options_defines(Context *ctx, const PlaitOptions *options) {
    Defines defines = {0};
    EACH (define, options->defines)
        PUSH(ctx, defines, (Define){intern(ctx, define->name), intern(ctx, define->value)});
    return defines;
}

const PlaitError *plait_options_new(PlaitOptions **options) {
    REQUIRE(options);
    *options = calloc(1, sizeof **options);
    if (*options && ((*options)->ctx = context_new())) return NULL;
    free(*options);
    *options = NULL;
    return error_without_memory();
}

void plait_options_free(PlaitOptions *options) {
    if (options) context_free(options->ctx);
    free(options);
}

typedef struct {
    PlaitOptions *options;
    const char **field;
    const char *name, *value;
} Change;

static void apply(void (*body)(Context *, void *), Change change) {
    if (!context_try(change.options->ctx, body, &change)) change.options->spoiled = true;
}

static void set_field(Context *ctx, void *data) {
    const Change *change = data;
    *change->field = change->name ? intern(ctx, change->name) : NULL;
}

/* The last value of a name wins. */
static void set_define(Context *ctx, void *data) {
    const Change *change = data;
    if (!change->name || !change->value)
        fail(ctx, STATUS_USAGE, NOWHERE, "plait_define() needs a name and a value, but was given NULL");
    const Define define = {intern(ctx, change->name), intern(ctx, change->value)};
    EACH (earlier, change->options->defines) {
        if (earlier->name != define.name) continue;
        *earlier = define;
        return;
    }
    PUSH(ctx, change->options->defines, define);
}

static void add_dump(Context *ctx, void *data) {
    const Change *change = data;
    if (!change->name) fail(ctx, STATUS_USAGE, NOWHERE, "plait_add_dump() was given NULL for 'pass'");
    PUSH(ctx, change->options->dumps, intern(ctx, change->name));
}

static void freeze(Context *ctx, void *data) {
    const Change *change = data;
    if (!change->name) fail(ctx, STATUS_USAGE, NOWHERE, "plait_freeze() was given NULL for 'parameter'");
    PUSH(ctx, change->options->frozen, intern(ctx, change->name));
}

const PlaitOptions *options_or_defaults(const PlaitOptions *options) {
    static const PlaitOptions defaults = {0};
    return options ? options : &defaults;
}

void options_set_name(PlaitOptions *options, const char **field, const char *name) {
    apply(set_field, (Change){options, .field = field, .name = name});
}

void plait_set_entry(PlaitOptions *options, const char *name) {
    if (options) options_set_name(options, &options->entry, name);
}

void plait_set_target(PlaitOptions *options, const char *name) {
    if (options) options_set_name(options, &options->target, name);
}

void plait_set_machine(PlaitOptions *options, const char *name) {
    if (options) options_set_name(options, &options->machine, name);
}

void plait_define(PlaitOptions *options, const char *name, const char *value) {
    if (options) apply(set_define, (Change){options, .name = name, .value = value});
}

void plait_add_dump(PlaitOptions *options, const char *pass) {
    if (options) apply(add_dump, (Change){options, .name = pass});
}

void plait_set_gradients(PlaitOptions *options, bool on) {
    if (options) options->gradients = on;
}

void plait_freeze(PlaitOptions *options, const char *parameter) {
    if (options) apply(freeze, (Change){options, .name = parameter});
}

void plait_set_inputs(PlaitOptions *options, const PlaitArrays *inputs) {
    if (options) options->inputs = inputs;
}

void plait_set_default_sizes(PlaitOptions *options, bool on) {
    if (options) options->default_sizes = on;
}

void plait_set_split(PlaitOptions *options, bool on) {
    if (options) options->no_split = !on;
}

void plait_set_pipeline(PlaitOptions *options, bool on) {
    if (options) options->no_pipeline = !on;
}

void plait_set_blas(PlaitOptions *options, const char *choice) {
    if (options) options_set_name(options, &options->blas, choice);
}

void plait_set_units(PlaitOptions *options, const char *choice) {
    if (options) options_set_name(options, &options->units, choice);
}

void plait_set_builder(PlaitOptions *options, const char *name) {
    if (options) options_set_name(options, &options->builder, name);
}

void plait_set_verify(PlaitOptions *options, bool on) {
    if (options) options->verify = on;
}

void plait_set_instrument(PlaitOptions *options, bool on) {
    if (options) options->instrument = on;
}

void plait_set_time_passes(PlaitOptions *options, bool on) {
    if (options) options->time_passes = on;
}

void plait_set_listener(PlaitOptions *options, PlaitListener *listener, void *data) {
    if (options) options->listener = (Listener){listener, data};
}
