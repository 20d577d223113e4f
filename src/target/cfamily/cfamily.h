/* The printer that the C-family targets share. A target describes its dialect, and lists these passes
 * around one of its own that calls emit_code(). */
#ifndef PLAIT_TARGET_CFAMILY_CFAMILY_H
#define PLAIT_TARGET_CFAMILY_CFAMILY_H

#include "ir/pass.h"

#define TYPE_BIT(type) (1u << (type))
enum {
    FOR_BOOL = TYPE_BIT(TYPE_BOOL),
    FOR_F32 = TYPE_BIT(TYPE_F32),
    FOR_REALS = TYPE_BIT(TYPE_F32) | TYPE_BIT(TYPE_F64),
    FOR_SIGNED = TYPE_BIT(TYPE_I8) | TYPE_BIT(TYPE_I16) | TYPE_BIT(TYPE_I32) | TYPE_BIT(TYPE_I64),
    FOR_UNSIGNED = TYPE_BIT(TYPE_U8) | TYPE_BIT(TYPE_U16) | TYPE_BIT(TYPE_U32) | TYPE_BIT(TYPE_U64),
    FOR_INTEGERS = FOR_SIGNED | FOR_UNSIGNED,
    FOR_ALL = TYPE_BIT(TYPE_INDEX) - 1,
};

/* The pattern of a small function that generated code calls. A unit defines those that it uses, each for
 * one type and lane count, as NAME_TYPE: exp_f32x8. In the text:
 *
 *     @@  the function's name        @name  another helper, or an operation, on the same type and lanes
 *     $V  the value's type           $T     one element's type        $N  the lanes
 *     $F  the type that a cast starts from
 *     $<as> and @name<as>  the same for another type: a dtype's name; int or uint, of the same width;
 *                          one, half or full lanes; from, which is $F; pairs, bf16 of twice the lanes
 *     $(key)               a fact about the type; see fact() in helpers.c
 *     $(each ITEM)         a list of the item for each lane, whose number is #; it has no parentheses */
typedef struct {
    const char *name;
    unsigned types;
    unsigned from; /* of a cast */
    const char *text;
} Helper;

/* Starts the text of a helper that loops over lanes: a copy at each use would only slow the C compiler. */
#define OUT_OF_LINE "__attribute__((noinline)) "

/* A list of helpers, up to one without a name, and when they apply. */
typedef struct {
    const Helper *helpers;
    bool (*applies)(const Machine *machine, DType type, int lanes);
    const char *include; /* a header that they need, or NULL */
} HelperSet;

extern const HelperSet scalar_helpers;

typedef struct {
    const char *name;
    const HelperSet *const *sets; /* in order of preference, up to a NULL */
    bool has_vectors, has_openmp;
} Dialect;

void emit_code(Module *module, const PassOptions *options, const Dialect *dialect);

extern const Pass pass_state_struct, pass_emit_headers;

/* What the C compiler needs to give the results that the interpreter does. */
#define CFAMILY_FLAGS "-std=c11 -O2 -ffp-contract=off -fno-math-errno"

#endif
