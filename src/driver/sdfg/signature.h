/* What the callers of a module with an interface pass: arrays in the shapes that the SDFG declares, and
 * scalars and symbols as values. The plan itself sees sizes, and arguments that are dense. */
#ifndef PLAIT_DRIVER_SDFG_SIGNATURE_H
#define PLAIT_DRIVER_SDFG_SIGNATURE_H

#include "driver/sizes.h"
#include "ir/interface.h"

/* A value that a scalar or a symbol got when compiling. */
typedef struct {
    const char *name; /* interned */
    Scalar value;     /* of the parameter's type */
    const char *reason;
    bool is_default; /* it serves runs on random inputs alone; any other binds every call */
} Preset;
typedef VEC(Preset) Presets;

typedef struct {
    const InterfaceItem *item;
    const Tensor *seen;     /* by callers */
    const Tensor *declared; /* the same before any symbol was pinned */
    int slot;               /* its number among the plan's arguments, or -1 */
    int size;               /* its number among the module's sizes, or -1 */
    const Preset *preset;   /* may be NULL */
} Parameter;

typedef struct {
    const Module *ir;
    VEC(Parameter) parameters; /* in the interface's order */
    VEC(int) kept;             /* the plan's arguments that no caller gives */
    bool has_state;            /* a call may leave something for the next */
    Function seen;             /* has nothing but the parameters' tensors, as its arguments */
    SettledSizes settled;      /* for messages */
} Signature;

/* `declared` is the `seen` of the same SDFG with nothing pinned, or NULL. */
Signature *signature_new(Context *ctx, const Module *ir, const Function *declared, Presets presets);

static inline bool is_array(const Parameter *parameter) {
    return parameter->item->passing == PASSED_ARRAY;
}

static inline bool is_from_mpi(const Parameter *parameter) {
    return parameter->item->passing == PASSED_RANK || parameter->item->passing == PASSED_RANKS;
}

const Parameter *signature_parameter(const Signature *signature, const char *name); /* or NULL */
const char *parameter_kind(const Parameter *parameter); /* "array", "scalar" or "symbol" */

/* ---- values.c ---- */

typedef struct {
    DType type;
    Scalar value;
} Number;

const char *number_text(Context *ctx, Number number);
bool number_parse(Context *ctx, const char *text, Number *number); /* a decimal, true or false */

/* The number in the parameter's type. Floats round; for anything else it fails with this status unless the
 * value is the same, and for a size unless it is 0 or more. */
Scalar parameter_value(Context *ctx, const Parameter *parameter, Number number, Status status);

#endif
