/* Loads arrays from their file, and takes one rank's part of those that have an axis of ranks. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "driver/inputs.h"
#include "driver/options.h"
#include "driver/sdfg/signature.h"
#include "driver/tensor.h"
#include "front/sdfg/sdfg.h"
#include "ir/ir_text.h"

static void load(Context *ctx, PlaitArrays *arrays, int number) {
    ArrayEntry *entry = &arrays->entries.at[number];
    PlaitTensor *tensor = &arrays->tensors.at[number];
    if (entry->unreadable) fail_with(ctx, entry->unreadable);
    if (tensor->data || number >= arrays->stored) return;
    const size_t bytes = tensor_bytes(ctx, entry->name, tensor);
    memory_expect(ctx, (double)bytes);
    void *data = memory_for_array(ctx, entry->name, bytes);
    defer(ctx, free, data);
    arrays_read(ctx, arrays, number, (DType)tensor->type, data);
    undefer(ctx, data);
    tensor->data = entry->owned = data;
}

typedef struct {
    PlaitArrays *arrays;
    const char *name;
} Loading;

static const char *array_name_at(const void *arrays, int number) {
    return plait_arrays_name(arrays, number);
}

static void load_named(Context *ctx, void *data) {
    const Loading *job = data;
    const int number = arrays_number(job->arrays, job->name, 0);
    if (number < 0)
        fail(ctx, STATUS_INPUT, inputs_pos(ctx, job->arrays), "the array '%s' is missing; there %s %s",
             job->name, job->arrays->entries.count == 1 ? "is" : "are",
             job->arrays->entries.count ? name_list(ctx, array_name_at, job->arrays) : "no arrays");
    load(ctx, job->arrays, number);
}

const PlaitError *plait_arrays_load(PlaitArrays *arrays, const char *name) {
    REQUIRE(arrays);
    REQUIRE(name);
    return attempt_alone(load_named, &(Loading){arrays, name});
}

typedef struct {
    const PlaitSource *source;
    const PlaitOptions *options;
    PlaitArrays *all;
    int ranks, rank;
} Slicing;

static const Module *signature_of(Context *ctx, const Slicing *job) {
    const PlaitOptions *options = job->options;
    if (options->spoiled) fail_with(ctx, context_error(options->ctx));
    const Source *source = job->source->source;
    if (is_ir_text(source)) return module_parse(ctx, source);
    if (plait_source_is_sdfg(job->source))
        return sdfg_import(ctx, sdfg_parse(ctx, source), (SdfgOptions){.ranks = job->ranks});
    return language_signature(ctx, language_parse(ctx, source),
                              options->entry ? intern(ctx, options->entry) : NULL,
                              options_defines(ctx, options), job->ranks);
}

/* What the array is laid out like: a parameter, or the result of which it is the gradient. Or NULL. */
static const Tensor *declaration_of(const Module *signature, const char *name, bool gradients) {
    const Tensor *result = NULL;
    const bool may_be_gradient = gradients && !strncmp(name, "d_", 2);
    EACH (fn, signature->functions)
        EACH (argument, (*fn)->arguments) {
            const Tensor *tensor = *argument;
            if (tensor->role == ROLE_INPUT && !strcmp(tensor->name, name)) return tensor;
            if (tensor->role == ROLE_OUTPUT && may_be_gradient && !strcmp(tensor->name, name + 2))
                result = tensor;
        }
    return result;
}

static void require_rank_axis(Context *ctx, const Slicing *job, int number, const Tensor *declared) {
    const PlaitTensor *found = &job->all->tensors.at[number];
    if (found->rank == declared->rank + 1 && found->shape[0] == job->ranks) return;
    fail(ctx, STATUS_INPUT, declared->pos,
         "'%s' has shape %s, but is not replicated, so it needs a leading axis of %d for the ranks, and then "
         "those of %s",
         job->all->entries.at[number].name, shape_text(ctx, found->shape, found->rank), job->ranks,
         tensor_type_text(ctx, declared));
}

static PlaitTensor part_of(Context *ctx, const Slicing *job, int number, const Tensor *declared) {
    const ArrayEntry *entry = &job->all->entries.at[number];
    if (entry->unreadable) fail_with(ctx, entry->unreadable);
    if (!declared->replicated) require_rank_axis(ctx, job, number, declared);
    if (job->rank >= 0) load(ctx, job->all, number);
    PlaitTensor part = job->all->tensors.at[number];
    if (job->rank < 0) part.data = NULL;
    if (declared->replicated) return part;
    part.shape++;
    part.rank--;
    if (part.data) part.data = (char *)part.data + (size_t)job->rank * tensor_bytes(ctx, entry->name, &part);
    return part;
}

/* An SDFG declares nothing as replicated, so whatever lacks the axis of ranks is. A compile needs its values.
 */
static PlaitTensor part_for_sdfg(Context *ctx, const Slicing *job, int number, const Parameter *parameter) {
    if (!parameter || parameter->seen->role != ROLE_INPUT || is_from_mpi(parameter)) return (PlaitTensor){0};
    Tensor declared = *parameter->seen;
    declared.replicated = job->all->tensors.at[number].rank <= declared.rank;
    Slicing with_values = *job;
    if (job->rank < 0 && !is_array(parameter)) with_values.rank = 0;
    return part_of(ctx, &with_values, number, &declared);
}

/* Arrays that the function has no use for stay in the list, so that a run can tell of them. */
static void take_parts(PlaitArrays *own, void *data) {
    const Slicing *job = data;
    const Module *signature = signature_of(own->ctx, job);
    const Signature *of_sdfg =
        signature->interface ? signature_new(own->ctx, signature, NULL, (Presets){0}) : NULL;
    own->path = job->all->path;
    for (int number = 0; number < job->all->entries.count; number++) {
        const char *name = job->all->entries.at[number].name;
        if (of_sdfg) {
            arrays_append(own, name,
                          part_for_sdfg(own->ctx, job, number, signature_parameter(of_sdfg, name)));
            continue;
        }
        const Tensor *declared = declaration_of(signature, name, job->options->gradients);
        arrays_append(own, name, declared ? part_of(own->ctx, job, number, declared) : (PlaitTensor){0});
    }
}

const PlaitError *plait_inputs_of_rank(const PlaitSource *source, const PlaitOptions *options,
                                       PlaitArrays *all, int rank, PlaitArrays **inputs) {
    REQUIRE(inputs);
    *inputs = NULL;
    REQUIRE(source);
    REQUIRE(options);
    REQUIRE(all);
    const int64_t ranks = setting_or(options->collective.ranks, 0);
    if (ranks < 1 || ranks > PLAIT_MAX_RANKS)
        return error_of_usage("the options need a number of ranks, from 1 to %d", PLAIT_MAX_RANKS);
    if (rank < -1 || rank >= ranks) return error_of_usage("there is no rank %d among %d", rank, (int)ranks);
    return arrays_make(take_parts, &(Slicing){source, options, all, (int)ranks, rank}, inputs);
}
