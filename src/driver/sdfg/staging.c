/* Gives each of the plan's arguments its memory: the caller's own wherever that will do. */
#include "driver/sdfg/staging.h"

#include <stdlib.h>
#include <string.h>

#include "driver/overlap.h"
#include "driver/tensor.h"

/* What stands behind an argument that is not in the caller's memory. */
typedef struct {
    Scalar value; /* as an element in memory */
    void *memory;
    size_t bytes;
    int64_t shape[MAX_RANK]; /* of an argument that is kept */
    bool is_copy;            /* in this call */
} Own;

struct Staging {
    Binding binding;
    Tensors arguments; /* the plan's */
    Own *own;
    void **data;
    Span *spans;
};

Staging *staging_new(Context *ctx, const Signature *signature) {
    const Tensors arguments = signature->ir->functions.at[0]->arguments;
    Staging *staging = NEW(ctx, Staging);
    *staging = (Staging){binding_new(ctx, signature), arguments, NEW_ARRAY(ctx, Own, arguments.count),
                         NEW_ARRAY(ctx, void *, arguments.count), NEW_ARRAY(ctx, Span, arguments.count)};
    return staging;
}

void staging_free(Staging *staging) {
    for (int slot = 0; staging && slot < staging->arguments.count; slot++) free(staging->own[slot].memory);
}

Binding *staging_binding(Staging *staging) {
    return &staging->binding;
}

static size_t plan_bytes(Context *ctx, const Staging *staging, int slot, int64_t *shape) {
    const Tensor *tensor = staging->arguments.at[slot];
    shape_at(ctx, staging->binding.signature->ir, tensor, staging->binding.sizes.values, shape);
    return tensor_bytes(ctx, tensor->name,
                        &(PlaitTensor){NULL, shape, tensor->rank, (PlaitType)tensor->type});
}

static void renew(Context *ctx, Own *own, const char *name, size_t bytes) {
    memory_expect(ctx, (double)bytes);
    void *memory = memory_for_array(ctx, name, bytes);
    free(own->memory);
    own->memory = memset(memory, 0, bytes);
    own->bytes = bytes;
}

/* What was kept for another shape would mean nothing. */
static void *kept_memory(Context *ctx, Staging *staging, int slot) {
    const Tensor *tensor = staging->arguments.at[slot];
    Own *own = &staging->own[slot];
    int64_t shape[MAX_RANK];
    const size_t bytes = plan_bytes(ctx, staging, slot, shape),
                 shape_bytes = (size_t)tensor->rank * sizeof *shape;
    if (own->memory && !memcmp(own->shape, shape, shape_bytes)) return own->memory;
    renew(ctx, own, tensor->name, bytes);
    memcpy(own->shape, shape, shape_bytes);
    return own->memory;
}

typedef struct {
    const Parameter *parameter;
    void *data;
    Layout found, wanted;
} Placement;

static void place(Context *ctx, const Staging *staging, Given given, int number, Placement *placement) {
    const Signature *signature = staging->binding.signature;
    placement->parameter = &signature->parameters.at[number];
    placement->data = given.tensors[number].data;
    layout_given(given, number, &placement->found);
    layout_declared(ctx, signature->ir, placement->parameter, staging->binding.sizes.values,
                    &placement->wanted);
}

static void *copy_in(Context *ctx, Staging *staging, const Placement *placement) {
    const Tensor *seen = placement->parameter->seen;
    const Layout *found = &placement->found, *wanted = &placement->wanted;
    Own *own = &staging->own[placement->parameter->slot];
    int64_t shape[MAX_RANK];
    const size_t whole = plan_bytes(ctx, staging, placement->parameter->slot, shape),
                 reached = (size_t)layout_reach(ctx, seen, wanted).end,
                 bytes = whole > reached ? whole : reached;
    if (tensor_is_given_back(seen) && !layout_is_nested(found))
        fail(ctx, STATUS_USAGE, NOWHERE, "'%s' is written, but its strides %s make its elements overlap",
             seen->name, shape_text(ctx, found->strides, found->rank));
    if (bytes > own->bytes) renew(ctx, own, seen->name, bytes);
    layout_copy(own->memory, wanted, placement->data, found, seen->type);
    if (!layout_is_nested(wanted) && !layout_equal(own->memory, wanted, placement->data, found, seen->type))
        fail(ctx, STATUS_INPUT, seen->pos,
             "at these symbols '%s' has shape %s and strides %s, which put different elements in one place",
             seen->name, shape_text(ctx, wanted->shape, wanted->rank),
             shape_text(ctx, wanted->strides, wanted->rank));
    return own->memory;
}

static Span enter_array(Context *ctx, Staging *staging, Given given, int number) {
    Placement placement;
    place(ctx, staging, given, number, &placement);
    const Tensor *seen = placement.parameter->seen;
    const int slot = placement.parameter->slot;
    Own *own = &staging->own[slot];
    const bool has_elements = tensor_check_data(ctx, seen->name, &given.tensors[number]) != 0;
    const Reach reach = layout_reach(ctx, seen, &placement.found);
    own->is_copy = !layouts_agree(&placement.found, &placement.wanted);
    /* An empty array gets some aligned address, since even memcpy() of nothing may not be given NULL. */
    staging->data[slot] = own->is_copy   ? copy_in(ctx, staging, &placement)
                          : has_elements ? placement.data
                                         : &own->value;
    const uintptr_t first = (uintptr_t)placement.data;
    return (Span){first + (uintptr_t)reach.begin, first + (uintptr_t)reach.end, seen};
}

void *const *staging_enter(Context *ctx, Staging *staging, Given given) {
    const Signature *signature = staging->binding.signature;
    binding_infer(ctx, &staging->binding, given);
    binding_require(ctx, &staging->binding, false);
    int spans = 0;
    for (int number = 0; number < signature->parameters.count; number++) {
        const Parameter *parameter = &signature->parameters.at[number];
        if (is_array(parameter)) {
            const Span span = staging->spans[spans] = enter_array(ctx, staging, given, number);
            spans += span.begin != span.end;
        } else if (parameter->slot >= 0) {
            void *element = staging->data[parameter->slot] = &staging->own[parameter->slot].value;
            scalar_store(element, 0, parameter->item->type, staging->binding.values[number]);
        }
    }
    refuse_overlap(ctx, staging->spans, spans);
    EACH (slot, signature->kept) staging->data[*slot] = kept_memory(ctx, staging, *slot);
    return staging->data;
}

void staging_leave(Context *ctx, Staging *staging, Given given) {
    const Signature *signature = staging->binding.signature;
    for (int number = 0; number < signature->parameters.count; number++) {
        const Parameter *parameter = &signature->parameters.at[number];
        if (!tensor_is_given_back(parameter->seen) || !staging->own[parameter->slot].is_copy) continue;
        Placement placement;
        place(ctx, staging, given, number, &placement);
        layout_copy(placement.data, &placement.found, staging->own[parameter->slot].memory, &placement.wanted,
                    parameter->seen->type);
    }
}
