/* Decides which symbols of an SDFG are compiled in and which stay run-time values, and imports it. */
#include <string.h>

#include "base/text.h"
#include "driver/entry.h"
#include "driver/sdfg/named_inputs.h"

/* Below the least default size, since a number that is no size may well be a subscript. */
enum { DEFAULT_COUNT = 4 };

typedef struct {
    PlaitModule *module;
    const PlaitOptions *options;
    Purpose purpose;
    bool can_pin;          /* IR text cannot */
    const Signature *open; /* with nothing pinned */
    SdfgOptions import;
} Entry;

static bool has_preset(const Entry *entry, const Parameter *parameter) {
    EACH (preset, entry->module->presets)
        if (preset->name == parameter->item->name) return true;
    return parameter->item->pinned != NULL;
}

static void add_preset(Entry *entry, const Parameter *parameter, Preset preset, bool pins) {
    Context *ctx = entry->module->ctx;
    PUSH(ctx, entry->module->presets, preset);
    if (pins)
        PUSH(ctx, entry->import.pins,
             (SdfgPin){preset.name, number_text(ctx, (Number){parameter->item->type, preset.value})});
}

static const char *value_name_at(const void *signature, int number) {
    EACH (parameter, ((const Signature *)signature)->parameters)
        if (!is_array(parameter) && !is_from_mpi(parameter) && !number--) return parameter->item->name;
    return NULL;
}

static void take_define(Entry *entry, Define define) {
    Context *ctx = entry->module->ctx;
    const Parameter *parameter = signature_parameter(entry->open, define.name);
    if (!parameter || is_array(parameter) || is_from_mpi(parameter))
        fail(ctx, STATUS_USAGE, NOWHERE, "'%s' has no free symbol or scalar '%s'; it has %s",
             entry->open->ir->name, define.name,
             value_name_at(entry->open, 0) ? name_list(ctx, value_name_at, entry->open) : "none");
    Number number;
    if (!number_parse(ctx, define.value, &number))
        fail(ctx, STATUS_USAGE, NOWHERE, "the %s '%s' must be a number, not '%s'", parameter_kind(parameter),
             define.name, define.value);
    const Scalar value = parameter_value(ctx, parameter, number, STATUS_USAGE);
    if (parameter->item->pinned) {
        if (value.integer == parameter->preset->value.integer) return;
        fail(ctx, STATUS_USAGE, NOWHERE, "this IR has %s = %s compiled in", define.name,
             number_text(ctx, (Number){parameter->item->type, parameter->preset->value}));
    }
    const bool pins = entry->can_pin && parameter->item->passing == PASSED_SYMBOL;
    if (!pins && entry->purpose == TO_TRANSFORM && !entry->options->default_sizes)
        fail(ctx, STATUS_USAGE, NOWHERE, "%s cannot be specialised: -D %s only gives a value to a run",
             entry->can_pin ? "a scalar argument" : "IR text", define.name);
    add_preset(entry, parameter, (Preset){parameter->item->name, value, .reason = "from -D"}, pins);
}

/* The language's rule, by which the sizes in strides do not only lead either. */
static Table inner_symbols(Context *ctx, const Signature *open) {
    Table inner = inner_sizes(ctx, &open->seen);
    Exprs names = {0};
    EACH (parameter, open->parameters)
        EACH (stride, parameter->item->strides) expr_collect(ctx, *stride, OP_VAR, &names);
    EACH (name, names) table_add(ctx, &inner, *name);
    return inner;
}

static void pin_from_inputs(Entry *entry) {
    Context *ctx = entry->module->ctx;
    const Module *ir = entry->open->ir;
    const Signature *defined = signature_new(ctx, ir, NULL, entry->module->presets);
    const Binding binding = bind_inputs(ctx, defined, entry->options->inputs, NULL,
                                        NEW_ARRAY(ctx, int, defined->parameters.count));
    const Table inner = inner_symbols(ctx, defined);
    for (int at = 0; entry->can_pin && at < defined->parameters.count; at++) {
        const Parameter *parameter = &defined->parameters.at[at];
        if (parameter->size < 0 || parameter->preset || is_from_mpi(parameter) || !binding.is_known[at] ||
            !table_get(&inner, ir->sizes.at[parameter->size]))
            continue;
        const char *reason = format(ctx, "from '%s' when compiling", binding.sizes.origins[parameter->size]);
        add_preset(entry, parameter, (Preset){parameter->item->name, binding.values[at], .reason = reason},
                   true);
    }
}

/* Those that only strides mention are left out, for the arrays are then packed tightly. */
static Table sizes_of_strides_alone(Context *ctx, const Signature *open) {
    Exprs in_shapes = {0}, in_strides = {0};
    EACH (parameter, open->parameters) {
        for (int axis = 0; axis < parameter->seen->rank; axis++)
            expr_collect(ctx, parameter->seen->shape[axis], OP_VAR, &in_shapes);
        EACH (stride, parameter->item->strides) expr_collect(ctx, *stride, OP_VAR, &in_strides);
    }
    Table alone = {0};
    EACH (size, in_strides)
        if (exprs_find(in_shapes, *size) < 0) table_add(ctx, &alone, *size);
    return alone;
}

static void choose_defaults(Entry *entry) {
    Context *ctx = entry->module->ctx;
    const Table inner = inner_symbols(ctx, entry->open), packed = sizes_of_strides_alone(ctx, entry->open);
    Text chosen = {.ctx = ctx};
    EACH (parameter, entry->open->parameters) {
        const Expr *size = parameter->size < 0 ? NULL : entry->open->ir->sizes.at[parameter->size];
        const bool is_inner = size && table_get(&inner, size), pins = is_inner && entry->can_pin;
        if (is_array(parameter) || is_from_mpi(parameter) || !dtype_is_integer(parameter->item->type) ||
            has_preset(entry, parameter) || (size && table_get(&packed, size)) ||
            (!pins && entry->purpose != TO_RUN))
            continue;
        const int value = is_inner ? DEFAULT_INNER_SIZE : size ? DEFAULT_LEADING_SIZE : DEFAULT_COUNT;
        add_preset(entry, parameter, (Preset){parameter->item->name, {.integer = value}, "by default", !pins},
                   pins);
        text_printf(&chosen, "%s%s = %d", chosen.length ? ", " : "", parameter->item->name, value);
    }
    if (chosen.length) note(ctx, NOWHERE, "using %s; -D NAME=VALUE sets a symbol", text_string(&chosen));
}

static void settle_symbols(Entry *entry) {
    PlaitModule *module = entry->module;
    const PlaitOptions *options = entry->options;
    if (options->gradients)
        fail(module->ctx, STATUS_USAGE, (Pos){.source = module->source},
             "an SDFG has no gradients: Plait differentiates only functions of its own language");
    entry->open = signature_new(module->ctx, module->ir, NULL, (Presets){0});
    module->declared = &entry->open->seen;
    EACH (define, options->defines) take_define(entry, *define);
    if (options->inputs)
        pin_from_inputs(entry);
    else if (options->default_sizes)
        choose_defaults(entry);
}

void entry_from_interface(PlaitModule *module, const PlaitOptions *options, Purpose purpose) {
    settle_symbols(&(Entry){module, options, purpose, .can_pin = false});
}

/* Which symbols there are, and which of them are sizes, shows only in an import. */
void entry_from_sdfg(PlaitModule *module, const Sdfg *sdfg, const PlaitOptions *options, Purpose purpose) {
    Context *ctx = module->ctx;
    const int64_t ranks = ranks_for(ctx, options, purpose);
    Entry entry = {module, options, purpose, .can_pin = true, .import.ranks = ranks > 0 ? (int)ranks : 0};
    module->ir = sdfg_import(ctx, sdfg, entry.import);
    if (options->entry && strcmp(options->entry, module->ir->name) != 0)
        fail(ctx, STATUS_USAGE, (Pos){.source = module->source}, "there is no entry '%s'; this SDFG is '%s'",
             options->entry, module->ir->name);
    settle_symbols(&entry);
    if (entry.import.pins.count) module->ir = sdfg_import(ctx, sdfg, entry.import);
}
