/* Symbols come from their own values first, then from shapes, and last from strides. */
#include "driver/sdfg/binding.h"

#include <string.h>

#include "base/text.h"
#include "driver/tensor.h"
#include "ir/interpret.h"

Given given_on(const PlaitComm *comm, Given given) {
    if (!comm) return given;
    given.rank = plait_comm_info(comm)->rank;
    given.ranks = plait_comm_info(comm)->ranks;
    return given;
}

Binding binding_new(Context *ctx, const Signature *signature) {
    const int count = signature->parameters.count;
    return (Binding){signature,
                     sizes_new(ctx, signature->ir, signature->settled),
                     NEW_ARRAY(ctx, Scalar, count),
                     NEW_ARRAY(ctx, bool, count),
                     NEW_ARRAY(ctx, Shape, count),
                     NEW_ARRAY(ctx, const char *, signature->ir->sizes.count)};
}

/* ---- Values ---- */

static Scalar given_value(Context *ctx, const Parameter *parameter, const PlaitTensor *tensor) {
    const char *name = parameter->item->name;
    tensor_check_form(ctx, name, tensor);
    if (tensor->rank > 1 || plait_tensor_elements(tensor) != 1)
        fail(ctx, STATUS_INPUT, parameter->seen->pos, "'%s' has shape %s, but it is a %s", name,
             shape_text(ctx, tensor->shape, tensor->rank), parameter_kind(parameter));
    tensor_check_data(ctx, name, tensor);
    const DType type = (DType)tensor->type;
    return parameter_value(ctx, parameter, (Number){type, scalar_load(tensor->data, 0, type)}, STATUS_INPUT);
}

static void check_against_preset(Context *ctx, const Parameter *parameter, Scalar value) {
    const Preset *preset = parameter->preset;
    const DType type = parameter->item->type;
    if (value.integer == preset->value.integer || (dtype_is_float(type) && value.real == preset->value.real))
        return;
    fail(ctx, STATUS_INPUT, parameter->seen->pos, "%s = %s is given, but %s = %s %s", preset->name,
         number_text(ctx, (Number){type, value}), preset->name,
         number_text(ctx, (Number){type, preset->value}), preset->reason);
}

/* Gives the origin of the value, or NULL if nothing gives one. */
static const char *find_value(Context *ctx, const Parameter *parameter, const PlaitTensor *tensor,
                              Given given, Scalar *value) {
    const Preset *preset = parameter->preset && !parameter->preset->is_default ? parameter->preset : NULL;
    if (tensor->data) {
        *value = given_value(ctx, parameter, tensor);
        if (preset) check_against_preset(ctx, parameter, *value);
        return parameter->item->name;
    }
    if (preset) {
        *value = preset->value;
        return preset->reason;
    }
    if (!is_from_mpi(parameter)) return NULL;
    value->integer = parameter->item->passing == PASSED_RANK ? given.rank : given.ranks ? given.ranks : 1;
    return "MPI";
}

static void take_values(Context *ctx, Binding *binding, Given given) {
    const Signature *signature = binding->signature;
    int64_t rank = 0, ranks = 1;
    for (int number = 0; number < signature->parameters.count; number++) {
        const Parameter *parameter = &signature->parameters.at[number];
        if (is_array(parameter)) continue;
        Scalar *value = &binding->values[number];
        *value = (Scalar){.integer = 0};
        const char *origin = find_value(ctx, parameter, &given.tensors[number], given, value);
        binding->is_known[number] = origin != NULL;
        if (is_from_mpi(parameter))
            *(parameter->item->passing == PASSED_RANK ? &rank : &ranks) = value->integer;
        if (parameter->size < 0) continue;
        binding->sizes.values[parameter->size] = value->integer;
        binding->sizes.origins[parameter->size] = origin;
    }
    if (rank >= ranks)
        fail(ctx, STATUS_INPUT, NOWHERE, "there is no rank %lld among %lld", (long long)rank,
             (long long)ranks);
}

/* ---- Shapes and strides ---- */

static bool is_given_array(const Parameter *parameter, Given given) {
    return is_array(parameter) && (given.arrays == ALL_ARRAYS ||
                                   (given.arrays == INPUT_ARRAYS && parameter->seen->role == ROLE_INPUT));
}

static void take_shapes(Context *ctx, Binding *binding, Given given) {
    const Signature *signature = binding->signature;
    int count = 0;
    for (int number = 0; number < signature->parameters.count; number++) {
        const Parameter *parameter = &signature->parameters.at[number];
        const PlaitTensor *found = &given.tensors[number];
        if (!is_given_array(parameter, given)) continue;
        tensor_check_form(ctx, parameter->item->name, found);
        if ((DType)found->type != parameter->item->type)
            fail(ctx, STATUS_INPUT, parameter->seen->pos, "'%s' has type %s, but %s is wanted",
                 parameter->item->name, plait_type_name(found->type), dtype_name(parameter->item->type));
        tensor_bytes(ctx, parameter->item->name, found);
        binding->shapes[count++] = (Shape){parameter->seen, parameter->declared, found};
    }
    sizes_infer(ctx, &binding->sizes, binding->shapes, count);
}

static bool knows_all(const Sizes *sizes, Exprs list) {
    EACH (each, list)
        if (!sizes_know(sizes, *each)) return false;
    return true;
}

/* Symbols take their values from the array's strides only if the array can then be used where it lies. */
static void adopt_strides(Context *ctx, Binding *binding, const Parameter *parameter, const Layout *found) {
    Sizes *sizes = &binding->sizes;
    const Exprs strides = parameter->item->strides;
    const size_t bytes = (size_t)sizes->module->sizes.count * sizeof(const char *);
    memcpy((void *)binding->earlier_origins, (const void *)sizes->origins, bytes);
    for (bool progress = true; progress;) {
        progress = false;
        for (int axis = 0; axis < strides.count; axis++)
            if (found->shape[axis] > 1)
                progress |=
                    sizes_solve(ctx, sizes, strides.at[axis], found->strides[axis], parameter->item->name);
    }
    for (int axis = 0; axis < strides.count; axis++) {
        if (found->shape[axis] <= 1) continue;
        if (sizes_know(sizes, strides.at[axis]) &&
            interpret_size(ctx, sizes->module, strides.at[axis], sizes->values, 1) == found->strides[axis])
            continue;
        memcpy((void *)sizes->origins, (const void *)binding->earlier_origins, bytes);
        return;
    }
}

/* Each stride that is still open becomes the least that passes the known axes, from the last axis on. */
static void pack_strides(Context *ctx, Sizes *sizes, const Parameter *parameter) {
    const InterfaceItem *item = parameter->item;
    for (int open = item->strides.count - 1; open >= 0; open--) {
        int64_t least = 1;
        for (int axis = 0; axis < item->strides.count; axis++) {
            if (!sizes_know(sizes, item->strides.at[axis])) continue;
            int64_t end = 0;
            if (__builtin_mul_overflow(
                    interpret_size(ctx, sizes->module, item->strides.at[axis], sizes->values, 1),
                    interpret_size(ctx, sizes->module, item->shape.at[axis], sizes->values, 1), &end))
                return;
            if (end > least) least = end;
        }
        sizes_solve(ctx, sizes, item->strides.at[open], least, item->name);
    }
}

static void take_strides(Context *ctx, Binding *binding, Given given) {
    const Signature *signature = binding->signature;
    for (int number = 0; number < signature->parameters.count; number++) {
        const Parameter *parameter = &signature->parameters.at[number];
        if (knows_all(&binding->sizes, parameter->item->strides) || !is_given_array(parameter, given))
            continue;
        Layout found;
        layout_given(given, number, &found);
        adopt_strides(ctx, binding, parameter, &found);
    }
    EACH (parameter, signature->parameters)
        if (!knows_all(&binding->sizes, parameter->item->strides) &&
            knows_all(&binding->sizes, parameter->item->shape))
            pack_strides(ctx, &binding->sizes, parameter);
}

static void keep_inferred_sizes(Context *ctx, Binding *binding) {
    const Signature *signature = binding->signature;
    for (int number = 0; number < signature->parameters.count; number++) {
        const Parameter *parameter = &signature->parameters.at[number];
        if (parameter->size < 0 || binding->is_known[number] || !binding->sizes.origins[parameter->size])
            continue;
        const Number found = {TYPE_I64, {.integer = binding->sizes.values[parameter->size]}};
        binding->values[number] = parameter_value(ctx, parameter, found, STATUS_INPUT);
        binding->is_known[number] = true;
    }
}

void binding_infer(Context *ctx, Binding *binding, Given given) {
    take_values(ctx, binding, given);
    take_shapes(ctx, binding, given);
    take_strides(ctx, binding, given);
    keep_inferred_sizes(ctx, binding);
}

/* A symbol that nothing uses, not even a shape, may be left out as it is in DaCe. */
void binding_require(Context *ctx, const Binding *binding, bool only_sizes) {
    const Signature *signature = binding->signature;
    for (int number = 0; number < signature->parameters.count; number++) {
        const Parameter *parameter = &signature->parameters.at[number];
        const char *name = parameter->item->name;
        if (is_array(parameter) || binding->is_known[number] ||
            ((only_sizes || parameter->item->unused) && parameter->size < 0))
            continue;
        fail(ctx, STATUS_INPUT, parameter->seen->pos,
             "the %s '%s' is missing%s: pass it, or define it as in -D %s=8", parameter_kind(parameter), name,
             parameter->size < 0 ? "" : ", and no array determines it", name);
    }
}
