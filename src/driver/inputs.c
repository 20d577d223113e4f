/* Finding, converting and inventing the inputs of a run. */
#include "driver/inputs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "driver/error.h"
#include "driver/tensor.h"

Pos inputs_pos(Context *ctx, const PlaitArrays *inputs) {
    if (!inputs->path) return NOWHERE;
    Source *file = NEW(ctx, Source);
    file->path = inputs->path;
    return (Pos){.source = file};
}

static const char *array_name_at(const void *arrays, int number) {
    return plait_arrays_name(arrays, number);
}

static bool converts(DType from, DType to) {
    return from == to || (dtype_is_float(from) && dtype_is_float(to)) ||
           (dtype_is_integer(from) && dtype_is_integer(to));
}

int input_find(Context *ctx, const PlaitArrays *inputs, const char *name, const Tensor *declared,
               int likely) {
    const char *holder = inputs->path ? inputs->path : "the list of inputs";
    const int number = arrays_number(inputs, name, likely);
    if (number < 0)
        fail(ctx, STATUS_INPUT, declared->pos, "the array '%s' is missing from %s, which has %s", name,
             holder, inputs->entries.count ? name_list(ctx, array_name_at, inputs) : "no arrays");
    if (inputs->entries.at[number].unreadable) fail_with(ctx, inputs->entries.at[number].unreadable);
    const DType type = (DType)inputs->tensors.at[number].type;
    if (!converts(type, declared->type))
        fail(ctx, STATUS_INPUT, declared->pos, "'%s' in %s has type %s, but %s is wanted", name, holder,
             dtype_name(type), dtype_name(declared->type));
    return number;
}

static bool integer_fits(Scalar value, DType from, DType to) {
    const bool sign_survives = value.integer >= 0 || dtype_is_signed(from) == dtype_is_signed(to);
    return sign_survives && scalar_convert(value, from, to).integer == value.integer;
}

static void read_other_integers(Context *ctx, const PlaitArrays *inputs, int number, const Tensor *declared,
                                void *data) {
    const PlaitTensor *found = &inputs->tensors.at[number];
    const char *name = inputs->entries.at[number].name;
    const DType from = (DType)found->type;
    void *stored = memory_for_array(ctx, name, tensor_bytes(ctx, name, found));
    defer(ctx, free, stored);
    arrays_read(ctx, inputs, number, from, stored);
    for (int64_t at = 0, count = plait_tensor_elements(found); at < count; at++) {
        const Scalar value = scalar_load(stored, at, from);
        if (!integer_fits(value, from, declared->type))
            fail(ctx, STATUS_INPUT, declared->pos,
                 "'%s' has type %s, and its value %s does not fit the wanted %s", name, dtype_name(from),
                 from == TYPE_U64 ? format(ctx, "%" PRIu64, (uint64_t)value.integer)
                                  : format(ctx, "%" PRId64, value.integer),
                 dtype_name(declared->type));
        scalar_store(data, at, declared->type, value);
    }
    undefer(ctx, stored);
    free(stored);
}

void input_read(Context *ctx, const PlaitArrays *inputs, int number, const Tensor *declared, void *data) {
    const DType from = (DType)inputs->tensors.at[number].type, to = declared->type;
    if (from != to && dtype_is_integer(to))
        read_other_integers(ctx, inputs, number, declared, data);
    else
        arrays_read(ctx, inputs, number, to, data);
    if (from != to)
        note(ctx, inputs_pos(ctx, inputs), "'%s' is converted from %s to %s", inputs->entries.at[number].name,
             dtype_name(from), dtype_name(to));
}

/* SplitMix64 */
static uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9E3779B97F4A7C15u;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBu;
    return bits ^ (bits >> 31);
}

/* The sum of four uniform numbers, with mean 0 and variance 1: near enough to normal, the same on every
 * machine, and many times quicker. */
static double bell_shaped(uint64_t bits) {
    const uint64_t sum = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
    return ((double)sum - 2.0 * 0xFFFF) * (sqrt(3.0) / 0x10000);
}

void input_randomize(const PlaitTensor *tensor, const char *name, uint64_t seed, double deviation) {
    const DType type = (DType)tensor->type;
    uint64_t state = hash_mix(hash_bytes(name, strlen(name)), seed);
    for (int64_t at = 0, count = plait_tensor_elements(tensor); at < count; at++) {
        const uint64_t bits = next_random(&state);
        scalar_store(tensor->data, at, type,
                     dtype_is_float(type) ? (Scalar){.real = deviation * bell_shaped(bits)}
                                          : (Scalar){.integer = (int64_t)(bits >> 63)});
    }
}
