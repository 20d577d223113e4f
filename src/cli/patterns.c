/* Data for collectives: random, or such that every element type holds the result exactly, whatever the order
 * of the terms. The second kind repeats with a prime period, so large buffers are filled and compared a
 * period at a time. */
#include <math.h>
#include <string.h>

#include "cli/operation.h"

enum {
    PERIOD = 4093,
    LARGEST_RESULT = 127, /* that i8 holds, and bf16 with all below it */
    MOST_DOUBLINGS = 6,
    POISON = 0xFF /* makes no value from 0 to that */
};

static uint64_t scramble(uint64_t seed, uint64_t number) {
    uint64_t bits = seed * 0xD1342543DE82EF95u + (number + 1) * 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93u;
    bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93u;
    return bits ^ bits >> 32;
}

void fill_randomly(const PlaitTensor *tensor, uint64_t seed) {
    for (int64_t at = 0, count = plait_tensor_elements(tensor); at < count; at++) {
        const uint64_t bits = scramble(seed, (uint64_t)at);
        plait_tensor_set(tensor, at,
                         is_float(tensor->type) ? (double)(bits >> 11) * 0x1p-52 - 1 : (double)(bits >> 63));
    }
}

typedef struct {
    const PlaitCall *call;
    int ranks;
    uint64_t salt;
    _Alignas(double) char period[PERIOD * sizeof(double)];
} Pattern;

/* Where all ranks together would pass the largest result, each element is left to some of them. */
static int value_of(const Pattern *pattern, int rank, int at) {
    const int ranks = pattern->ranks, turn = (rank + at) % ranks;
    const int bits = (int)(scramble(pattern->salt + (uint64_t)rank, (uint64_t)at) >> 40);
    const PlaitReduction reduction =
        reduces(pattern->call->collective) ? pattern->call->reduction : PLAIT_MAX;
    if (pattern->call->type == PLAIT_BOOL)
        return (!turn && bits % 2) != (reduction == PLAIT_MIN || reduction == PLAIT_PRODUCT);
    if (reduction == PLAIT_MIN || reduction == PLAIT_MAX) return bits % (LARGEST_RESULT + 1);
    if (reduction == PLAIT_PRODUCT) return turn < MOST_DOUBLINGS ? 1 + bits % 2 : 1;
    if (ranks > LARGEST_RESULT) return turn < LARGEST_RESULT ? bits % 2 : 0;
    return bits % (LARGEST_RESULT / ranks + 1);
}

static double result_of(const Pattern *pattern, int first_rank, int rank_count, int at) {
    const PlaitReduction reduction = pattern->call->reduction;
    double result = value_of(pattern, first_rank, at);
    for (int rank = first_rank + 1; rank < first_rank + rank_count; rank++) {
        const double value = value_of(pattern, rank, at);
        result = reduction == PLAIT_MIN       ? fmin(result, value)
                 : reduction == PLAIT_MAX     ? fmax(result, value)
                 : reduction == PLAIT_PRODUCT ? result * value
                                              : result + value;
    }
    return reduction == PLAIT_AVERAGE ? result / rank_count : result;
}

/* The period of what those ranks' inputs give from element `start` on. */
static PlaitTensor make_period(Pattern *pattern, int first_rank, int rank_count, size_t start, size_t count) {
    const PlaitTensor period = {.data = pattern->period, .type = pattern->call->type};
    for (size_t at = 0; at < PERIOD && at < count; at++)
        plait_tensor_set(&period, (int64_t)at,
                         result_of(pattern, first_rank, rank_count, (int)((start + at) % PERIOD)));
    return period;
}

static Pattern pattern_for(const Operation *operation, const PlaitCall *call, uint64_t salt) {
    return (Pattern){call, operation->ranks, .salt = salt * PLAIT_MAX_RANKS};
}

void prepare_buffers(const Operation *operation, const PlaitCall *call, int rank, uint64_t salt) {
    const size_t element = (size_t)plait_type_bytes(call->type),
                 count = call->count * (size_t)operation->input_parts;
    Pattern pattern = pattern_for(operation, call, salt);
    make_period(&pattern, rank, 1, 0, count);
    memset(call->output, POISON, call->count * (size_t)operation->output_parts * element);
    for (size_t at = 0; at < count; at += PERIOD)
        memcpy((char *)call->input + at * element, pattern.period,
               (count - at < PERIOD ? count - at : PERIOD) * element);
}

/* An average may be rounded twice. */
static bool is_near(const PlaitCall *call, double got, double wanted) {
    static const double spacing[] = {
        [PLAIT_F16] = 0x1p-10, [PLAIT_BF16] = 0x1p-7, [PLAIT_F32] = 0x1p-23, [PLAIT_F64] = 0x1p-52};
    return fabs(got - wanted) <= (call->reduction == PLAIT_AVERAGE ? spacing[call->type] * wanted : 0);
}

static int64_t count_wrong_in_part(const PlaitCall *call, char *part, const PlaitTensor *wanted) {
    const size_t element = (size_t)plait_type_bytes(call->type);
    int64_t wrong = 0;
    for (size_t start = 0; start < call->count; start += PERIOD) {
        const size_t length = call->count - start < PERIOD ? call->count - start : PERIOD;
        const PlaitTensor got = {.data = part + start * element, .type = call->type};
        if (!memcmp(got.data, wanted->data, length * element)) continue;
        for (int64_t at = 0; at < (int64_t)length; at++)
            wrong += is_float(call->type)
                         ? !is_near(call, plait_tensor_get(&got, at), plait_tensor_get(wanted, at))
                         : memcmp((char *)got.data + at * element, (char *)wanted->data + at * element,
                                  element) != 0;
    }
    return wrong;
}

int64_t count_wrong(const Operation *operation, const PlaitCall *call, int rank, uint64_t salt) {
    const PlaitCollective kind = call->collective;
    if ((kind == PLAIT_REDUCE || kind == PLAIT_GATHER) && rank != call->root) return 0;
    const bool from_root = kind == PLAIT_BROADCAST || kind == PLAIT_SCATTER;
    const size_t start = operation->input_parts > 1 ? (size_t)rank * call->count : 0;
    const size_t part_bytes = call->count * (size_t)plait_type_bytes(call->type);
    Pattern pattern = pattern_for(operation, call, salt);
    int64_t wrong = 0;
    for (int part = 0; part < operation->output_parts; part++) {
        const PlaitTensor wanted = make_period(&pattern, from_root ? call->root : part,
                                               reduces(kind) ? operation->ranks : 1, start, call->count);
        wrong += count_wrong_in_part(call, (char *)call->output + (size_t)part * part_bytes, &wanted);
    }
    return wrong;
}
