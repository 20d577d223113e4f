/* Derives the callers' view of a module from its interface. */
#include "driver/sdfg/signature.h"

#include <string.h>

/* Names to their numbers. */
typedef struct {
    Table slots, sizes;
} Numbers;

static int number_in(const Table *table, const char *name) {
    const int *number = table_get(table, name);
    return number ? *number : -1;
}

static Numbers number_names(Context *ctx, const Module *ir) {
    const Tensors arguments = ir->functions.at[0]->arguments;
    Numbers numbers = {0};
    for (int at = 0; at < arguments.count; at++)
        *RECORD(ctx, &numbers.slots, arguments.at[at]->name, int) = at;
    for (int at = 0; at < ir->sizes.count; at++)
        *RECORD(ctx, &numbers.sizes, ir->sizes.at[at]->name, int) = at;
    return numbers;
}

/* A caller's mistake has nothing to do with the node that first uses the argument. */
static Pos place_of(const Function *fn, int slot) {
    return slot >= 0 && fn->arguments.at[slot]->pos.line ? fn->arguments.at[slot]->pos : fn->pos;
}

static Tensor *seen_tensor(Context *ctx, const Function *fn, const InterfaceItem *item, int slot) {
    Tensor *seen = NEW(ctx, Tensor);
    *seen = (Tensor){.name = item->name, .type = item->type, .role = ROLE_INPUT, .pos = place_of(fn, slot)};
    if (item->passing != PASSED_ARRAY) return seen;
    *seen = *fn->arguments.at[slot];
    seen->pos = place_of(fn, slot);
    if (item->shape.count) seen->rank = item->shape.count;
    for (int axis = 0; axis < item->shape.count; axis++) seen->shape[axis] = item->shape.at[axis];
    return seen;
}

static const Tensor *declared_tensor(const Function *declared, const Tensor *seen, int likely) {
    for (int step = 0; declared && step < declared->arguments.count; step++) {
        const Tensor *tensor = declared->arguments.at[(likely + step) % declared->arguments.count];
        if (tensor->name == seen->name) return tensor->rank == seen->rank ? tensor : seen;
    }
    return seen;
}

static const Preset *preset_for(Context *ctx, const InterfaceItem *item, Presets presets) {
    EACH (preset, presets)
        if (preset->name == item->name) return preset;
    if (!item->pinned) return NULL;
    Preset *preset = NEW(ctx, Preset);
    *preset = (Preset){item->name, scalar_convert(item->pinned->value, item->pinned->type, item->type),
                       .reason = "when compiling"};
    return preset;
}

Signature *signature_new(Context *ctx, const Module *ir, const Function *declared, Presets presets) {
    const Interface *interface = ir->interface;
    const Numbers numbers = number_names(ctx, ir);
    Signature *signature = NEW(ctx, Signature);
    signature->ir = ir;
    EACH (item, interface->parameters) {
        const int slot = number_in(&numbers.slots, item->name);
        if (item->passing == PASSED_KEPT || item->passing == PASSED_EXTERNAL) {
            PUSH(ctx, signature->kept, slot);
            continue;
        }
        Tensor *seen = seen_tensor(ctx, ir->functions.at[0], item, slot);
        const Preset *preset = preset_for(ctx, item, presets);
        PUSH(ctx, signature->parameters,
             (Parameter){item, seen, declared_tensor(declared, seen, signature->parameters.count), slot,
                         number_in(&numbers.sizes, item->name), preset});
        PUSH(ctx, signature->seen.arguments, seen);
        if (preset && dtype_is_integer(item->type))
            PUSH(ctx, signature->settled, (SettledSize){item->name, preset->value.integer, preset->reason});
    }
    signature->has_state = signature->kept.count;
    for (int part = 0; part < FOREIGN_COUNT; part++) signature->has_state |= interface->foreign[part] != NULL;
    return signature;
}

const Parameter *signature_parameter(const Signature *signature, const char *name) {
    EACH (parameter, signature->parameters)
        if (!strcmp(parameter->item->name, name)) return parameter;
    return NULL;
}

const char *parameter_kind(const Parameter *parameter) {
    return is_array(parameter) ? "array" : parameter->item->passing == PASSED_SCALAR ? "scalar" : "symbol";
}
