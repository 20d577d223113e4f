/* Makes the tensors that a binding takes out of a list of inputs, or out of nothing. */
#include "driver/sdfg/named_inputs.h"

#include "driver/inputs.h"

/* One that is no single number keeps its shape, for the binding to refuse. */
static PlaitTensor read_value(Context *ctx, const PlaitArrays *inputs, int number) {
    if (inputs->entries.at[number].unreadable) fail_with(ctx, inputs->entries.at[number].unreadable);
    PlaitTensor tensor = inputs->tensors.at[number];
    if (number >= inputs->stored) return tensor;
    tensor.data = NEW(ctx, Scalar);
    if (plait_tensor_elements(&tensor) == 1)
        arrays_read(ctx, inputs, number, (DType)tensor.type, tensor.data);
    return tensor;
}

Binding bind_inputs(Context *ctx, const Signature *signature, const PlaitArrays *inputs, PlaitComm *comm,
                    int *numbers) {
    PlaitTensor *tensors = NEW_ARRAY(ctx, PlaitTensor, signature->parameters.count);
    for (int at = 0; at < signature->parameters.count; at++) {
        const Parameter *parameter = &signature->parameters.at[at];
        const char *name = parameter->item->name;
        numbers[at] = -1;
        if (parameter->seen->role != ROLE_INPUT || is_from_mpi(parameter)) continue;
        if (is_array(parameter)) {
            numbers[at] = input_find(ctx, inputs, name, parameter->declared, at);
            tensors[at] = inputs->tensors.at[numbers[at]];
            tensors[at].type = (PlaitType)parameter->item->type; /* which it is converted to */
        } else {
            numbers[at] = arrays_number(inputs, name, at);
            if (numbers[at] >= 0) tensors[at] = read_value(ctx, inputs, numbers[at]);
        }
    }
    Binding binding = binding_new(ctx, signature);
    binding_infer(ctx, &binding, given_on(comm, (Given){tensors, .arrays = INPUT_ARRAYS}));
    return binding;
}

Binding bind_defaults(Context *ctx, const Signature *signature, uint64_t seed, PlaitComm *comm) {
    PlaitTensor *tensors = NEW_ARRAY(ctx, PlaitTensor, signature->parameters.count);
    for (int at = 0; at < signature->parameters.count; at++) {
        const Parameter *parameter = &signature->parameters.at[at];
        const InterfaceItem *item = parameter->item;
        if (is_array(parameter) || is_from_mpi(parameter) || (!parameter->preset && parameter->size >= 0))
            continue;
        tensors[at] = (PlaitTensor){NEW(ctx, Scalar), .type = (PlaitType)item->type};
        if (parameter->preset)
            scalar_store(tensors[at].data, 0, item->type, parameter->preset->value);
        else
            input_randomize(&tensors[at], item->name, seed, 1);
    }
    Binding binding = binding_new(ctx, signature);
    binding_infer(ctx, &binding, given_on(comm, (Given){tensors, .arrays = NO_ARRAYS}));
    return binding;
}
