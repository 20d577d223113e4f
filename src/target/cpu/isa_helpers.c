/* What AVX2, AVX-512 and NEON add to generic vectors: fused multiply-add, square roots, rounding, masked
 * memory access, and conversions and dot products of narrow floats. */
#include "target/cpu/helpers.h"

#define MM "_mm$(vector_bits)"
#define X86_UNARY(body) "$V @@($V a) { return " body "; }"
/* The instruction passes on a NaN in b only. For one in a, the comparison's bits make a NaN. */
#define X86_EXTREME(name) "$V @@($V a, $V b) { return ($V)(($<int>)" MM "_" name "_$(ps)(a, b) | (a != a)); }"
#define NEON_UNARY(name) "$V @@($V a) { return ($V)" name "q_f$(bits)(" NEON("a") "); }"
#define NEON(value) "(float$(bits)x$N_t)" value

#define AVX512_ON_INTEGERS(name) \
    "$V @@($V a, $V b) { return ($V)_mm512_" name "$(bits)((__m512i)a, (__m512i)b); }"

#define FOR_WIDE_INTEGERS (TYPE_BIT(TYPE_I32) | TYPE_BIT(TYPE_U32) | TYPE_BIT(TYPE_I64) | TYPE_BIT(TYPE_U64))
#define FOR_HALVES (TYPE_BIT(TYPE_BF16) | TYPE_BIT(TYPE_F16))

/* clang-format off */
static const Helper x86[] = {
    {"fma", FOR_REALS, 0, "$V @@($V a, $V b, $V c) { return " MM "_fmadd_$(ps)(a, b, c); }"},
    {"sqrt", FOR_REALS, 0, X86_UNARY(MM "_sqrt_$(ps)(a)")},
    {"at_least", FOR_REALS, 0, "$V @@($V a, $T low) { return " MM "_max_$(ps)(@splat(low), a); }"},
    {"at_most", FOR_REALS, 0, "$V @@($V a, $T high) { return " MM "_min_$(ps)(@splat(high), a); }"},
    {"max", FOR_REALS, 0, X86_EXTREME("max")},
    {"min", FOR_REALS, 0, X86_EXTREME("min")},
    {0},
};

/* On vectors of 16-bit elements that widen to one register. */
static const Helper x86_narrowing[] = {
    {"cast", TYPE_BIT(TYPE_F16), FOR_F32, "$V @@($F a) { return ($V)_mm$(machine_bits)_cvtps_ph(a, 0); }"},
    {"widen", TYPE_BIT(TYPE_BF16), 0,
     "$<u32> @@($V a) { return ($<u32>)_mm$(machine_bits)_cvtepu16_epi32((__m$(vector_bits)i)a); }"},
    {0},
};

/* On vectors of any width that the machine has. */
static const Helper x86_streaming[] = {
    {"stream", FOR_ALL, 0,
     "void @@($T *to, bool large, $V a) {\n"
     "    if (large && (uintptr_t)to % sizeof a == 0)\n"
     "        $(mm)_stream_si$(vector_bits)((__m$(vector_bits)i *)to, (__m$(vector_bits)i)a);\n"
     "    else @store(to, a);\n"
     "}"},
    {"fence", FOR_BOOL, 0, "void @@(void) { _mm_sfence(); }"},
    {0},
};

/* On vectors of 16-bit elements that widen to one AVX-512 register. */
static const Helper avx512_narrow[] = {
    {"load_first", FOR_HALVES, 0,
     "$V @@(const $T *from, int64_t count) { return ($V)_mm256_maskz_loadu_epi16(@mask<f32>(count), from); }"},
    {"store_first", FOR_HALVES, 0,
     "void @@($T *to, int64_t count, $V a) { _mm256_mask_storeu_epi16(to, @mask<f32>(count), (__m256i)a); }"},
    {0},
};

/* The instruction flushes subnormals to zero, so a vector that holds one is rounded the long way. */
static const Helper avx512_bf16[] = {
    {"cast", TYPE_BIT(TYPE_BF16), FOR_F32,
     "$V @@($F a) {\n"
     "    if (__builtin_expect(_mm512_fpclass_ps_mask(a, 0x20), 0)) return @from_f32(a);\n"
     "    return ($V)_mm512_cvtneps_pbh(a);\n"
     "}"},
    {0},
};

static const Helper avx2[] = {
    {"load_first", FOR_REALS, 0,
     "$V @@(const $T *from, int64_t count) {\n"
     "    return _mm256_maskload_$(ps)(from, (__m256i)__builtin_convertvector(@first<bool>(count), $<int>));\n"
     "}"},
    {"select", FOR_F32, 0, "$V @@($<bool> condition, $V a, $V b) { return _mm256_blendv_ps(b, a, ($V)condition); }"},
    {"floor", FOR_REALS, 0, X86_UNARY("_mm256_round_$(ps)(a, 9)")},
    {"ceil", FOR_REALS, 0, X86_UNARY("_mm256_round_$(ps)(a, 10)")},
    {"round", FOR_REALS, 0, X86_UNARY("_mm256_round_$(ps)(a, 8)")},
    {"trunc", FOR_REALS, 0, X86_UNARY("_mm256_round_$(ps)(a, 11)")},
    {"cast", FOR_F32, TYPE_BIT(TYPE_F16), "$V @@($F a) { return _mm256_cvtph_ps((__m128i)a); }"},
    {0},
};

static const Helper avx512[] = {
    {"mask", FOR_REALS | FOR_WIDE_INTEGERS, 0,
     "__mmask$N @@(int64_t count) { return (__mmask$N)(count >= $N ? ~0u : count > 0 ? (1u << count) - 1 : 0); }"},
    {"load_first", FOR_REALS, 0,
     "$V @@(const $T *from, int64_t count) { return _mm512_maskz_loadu_$(ps)(@mask(count), from); }"},
    {"store_first", FOR_REALS, 0,
     "void @@($T *to, int64_t count, $V a) { _mm512_mask_storeu_$(ps)(to, @mask(count), a); }"},
    {"load_first", FOR_WIDE_INTEGERS, 0,
     "$V @@(const $T *from, int64_t count) { return ($V)_mm512_maskz_loadu_epi$(bits)(@mask(count), from); }"},
    {"store_first", FOR_WIDE_INTEGERS, 0,
     "void @@($T *to, int64_t count, $V a) { _mm512_mask_storeu_epi$(bits)(to, @mask(count), (__m512i)a); }"},
    {"min", FOR_WIDE_INTEGERS & FOR_SIGNED, 0, AVX512_ON_INTEGERS("min_epi")},
    {"max", FOR_WIDE_INTEGERS & FOR_SIGNED, 0, AVX512_ON_INTEGERS("max_epi")},
    {"store_strided", FOR_REALS, 0,
     "void @@($T *to, int64_t stride, int64_t count, $V a) {\n"
     "    enum { half = $N / 2 };\n"
     "    if (stride != 2 || count < $N) @store_apart(to, stride, count, a);\n"
     "    else {\n"
     "        _mm512_mask_storeu_$(ps)(to, (__mmask$N)0x5555, ($V){$(each a[# / 2])});\n"
     "        _mm512_mask_storeu_$(ps)(to + $N, (__mmask$N)0x5555, ($V){$(each a[# / 2 + half])});\n"
     "    }\n"
     "}"},
    {"scale", FOR_REALS, 0, "$V @@($V a, $V k) { return _mm512_scalef_$(ps)(a, k); }"},
    {"scale_near", FOR_REALS, 0, "$V @@($V a, $V k) { return @scale(a, k); }"},
    {"floor", FOR_REALS, 0, X86_UNARY("_mm512_roundscale_$(ps)(a, 9)")},
    {"ceil", FOR_REALS, 0, X86_UNARY("_mm512_roundscale_$(ps)(a, 10)")},
    {"round", FOR_REALS, 0, X86_UNARY("_mm512_roundscale_$(ps)(a, 8)")},
    {"trunc", FOR_REALS, 0, X86_UNARY("_mm512_roundscale_$(ps)(a, 11)")},
    {"cast", FOR_F32, TYPE_BIT(TYPE_F16), "$V @@($F a) { return _mm512_cvtph_ps((__m256i)a); }"},
    {"dot_pairs", FOR_F32, 0,
     "$V @@($<pairs> a, $<pairs> b, $V c) { return _mm512_dpbf16_ps(c, (__m512bh)a, (__m512bh)b); }"},
    {0},
};

static const Helper neon[] = {
    {"fma", FOR_REALS, 0,
     "$V @@($V a, $V b, $V c) { return ($V)vfmaq_f$(bits)(" NEON("c") ", " NEON("a") ", " NEON("b") "); }"},
    {"sqrt", FOR_REALS, 0, NEON_UNARY("vsqrt")},
    {"floor", FOR_REALS, 0, NEON_UNARY("vrndm")},
    {"ceil", FOR_REALS, 0, NEON_UNARY("vrndp")},
    {"round", FOR_REALS, 0, NEON_UNARY("vrndn")},
    {"trunc", FOR_REALS, 0, NEON_UNARY("vrnd")},
    {"cast", FOR_F32, TYPE_BIT(TYPE_F16), "$V @@($F a) { return ($V)vcvt_f32_f16((float16x4_t)a); }"},
    {"dot_pairs", FOR_F32, 0,
     "$V @@($<pairs> a, $<pairs> b, $V c) {\n"
     "    return ($V)vbfdotq_f32(" NEON("c") ", vreinterpretq_bf16_u16((uint16x8_t)a), vreinterpretq_bf16_u16((uint16x8_t)b));\n"
     "}"},
    {0},
};

/* Vectors of every width use it, so that the maths functions round alike in all of them. */
static const Helper fused[] = {
    {"muladd", FOR_REALS, 0, "$V @@($V a, $V b, $V c) { return @fma(a, b, c); }"},
    {"product_error", FOR_REALS, 0, "$V @@($V a, $V b) { return @fma(a, b, -(a * b)); }"},
    {0},
};
/* clang-format on */

static bool fills_register(const Machine *machine, DType type, int lanes) {
    return dtype_bytes(type) * lanes == machine->vector_bytes;
}

static bool for_x86(const Machine *machine, DType type, int lanes) {
    return machine->isa == ISA_X86 && fills_register(machine, type, lanes);
}

static bool for_x86_narrowing(const Machine *machine, DType type, int lanes) {
    return for_x86(machine, type, 2 * lanes);
}

static bool for_x86_streaming(const Machine *machine, DType type, int lanes) {
    const int bytes = dtype_bytes(type) * lanes;
    return machine->isa == ISA_X86 && (lanes == 1 || (bytes >= 16 && bytes <= machine->vector_bytes));
}

static bool for_avx2(const Machine *machine, DType type, int lanes) {
    return for_x86(machine, type, lanes) && machine->vector_bytes == 32;
}

static bool for_avx512(const Machine *machine, DType type, int lanes) {
    return for_x86(machine, type, lanes) && machine->vector_bytes == 64;
}

static bool for_avx512_narrow(const Machine *machine, DType type, int lanes) {
    return for_avx512(machine, type, 2 * lanes);
}

static bool for_avx512_bf16(const Machine *machine, DType type, int lanes) {
    return machine->has_bf16_dot && for_avx512_narrow(machine, type, lanes);
}

static bool for_neon(const Machine *machine, DType type, int lanes) {
    return machine->isa == ISA_ARM && fills_register(machine, type, lanes);
}

bool for_fused_vectors(const Machine *machine, DType type, int lanes) {
    (void)type;
    return machine->has_fma && lanes > 1;
}

const HelperSet x86_helpers = {x86, for_x86, "<immintrin.h>"};
const HelperSet x86_narrowing_helpers = {x86_narrowing, for_x86_narrowing, "<immintrin.h>"};
const HelperSet x86_streaming_helpers = {x86_streaming, for_x86_streaming, "<immintrin.h>"};
const HelperSet avx2_helpers = {avx2, for_avx2, "<immintrin.h>"};
const HelperSet avx512_helpers = {avx512, for_avx512, "<immintrin.h>"};
const HelperSet avx512_narrow_helpers = {avx512_narrow, for_avx512_narrow, "<immintrin.h>"};
const HelperSet avx512_bf16_helpers = {avx512_bf16, for_avx512_bf16, "<immintrin.h>"};
const HelperSet neon_helpers = {neon, for_neon, "<arm_neon.h>"};
const HelperSet fused_helpers = {fused, for_fused_vectors, NULL};
