/* Translating expressions into instructions, and running those. Constants and variables need none, and a
 * part that an expression uses twice gets one. */
#include <string.h>

#include <inttypes.h>

#include "ir/interpret/run.h"

typedef struct Instruction {
    Op op;
    DType type, operand_type;
    int lanes, operand_lanes, count;
    bool checked;
    Scalar *result;
    Value operands[3];
    Access access; /* of a load */
} Instruction;

typedef struct {
    Run *run;
    Code code;
    bool checked;
} Translation;

/* A part's value serves only the translation that computes it. */
typedef struct {
    const Translation *by;
    Value value;
} Computed;

Scalar *variable_of(Run *run, const Expr *var) {
    Scalar *lanes = table_get(&run->variables, var);
    if (lanes) return lanes;
    if (var->type == TYPE_AUTO)
        fail(run->ctx, STATUS_INPUT, run->pos, "'%s' is of type auto: a plan runs only after type inference",
             var->name);
    lanes = NEW_ARRAY(run->ctx, Scalar, var->lanes);
    size_lookup(run->fn->module, var, run->sizes, run->threads, &lanes->integer);
    if (run->peers && run->fn->module->ranks && !strcmp(var->name, RANK_NAME))
        lanes->integer = run->peers->rank;
    table_put(run->ctx, &run->variables, var, lanes);
    return lanes;
}

static Value translate(Translation *into, const Expr *expr);

static Access translate_access(Translation *into, const Expr *load) {
    Buffer *buffer = buffer_of(into->run, load->tensor);
    Access access = {buffer, load->lanes, load->count, NEW_ARRAY(into->run->ctx, Value, load->count),
                     load->count == load->tensor->rank ? buffer->shape : &buffer->elements};
    for (int at = 0; at < load->count; at++) access.subscripts[at] = translate(into, load->args[at]);
    return access;
}

static void emit(Translation *into, const Expr *expr, Scalar *result) {
    Instruction made = {
        .op = expr->op, .type = expr->type, .lanes = expr->lanes, .checked = into->checked, .result = result};
    if (expr->op == OP_LOAD) {
        made.access = translate_access(into, expr);
    } else {
        made.count = expr->count;
        made.operand_type = expr->args[0]->type;
        made.operand_lanes = expr->args[0]->lanes;
        for (int at = 0; at < expr->count; at++) made.operands[at] = translate(into, expr->args[at]);
    }
    PUSH(into->run->ctx, into->code, made);
}

static Value translate(Translation *into, const Expr *expr) {
    Run *run = into->run;
    if (expr->op == OP_VAR) return (Value){variable_of(run, expr), expr->lanes > 1};
    if (expr->op == OP_DETACH) return translate(into, expr->args[0]);
    Computed *computed = RECORD(run->ctx, &run->computed, expr, Computed);
    if (computed->by == into) return computed->value;

    Scalar *result = NEW_ARRAY(run->ctx, Scalar, expr->lanes);
    if (expr->op == OP_CONST)
        *result = expr->value;
    else if (expr->op == OP_LANE)
        for (int lane = 0; lane < expr->lanes; lane++) result[lane].integer = lane;
    else
        emit(into, expr, result);
    *computed = (Computed){into, {result, expr->lanes > 1}};
    return computed->value;
}

/* It is allocated so that no later translation has the same address. */
static Translation *translation_new(Run *run, bool checked) {
    Translation *translation = NEW(run->ctx, Translation);
    *translation = (Translation){.run = run, .checked = checked};
    return translation;
}

static Formula translate_formula(Translation *into, const Expr *expr) {
    const Value value = translate(into, expr);
    return (Formula){into->code, value, expr->type};
}

Formula translate_value(Run *run, const Expr *expr) {
    return translate_formula(translation_new(run, false), expr);
}

Formula translate_extent(Run *run, const Expr *expr) {
    return translate_formula(translation_new(run, true), expr);
}

Place translate_place(Run *run, const Expr *place) {
    Translation *into = translation_new(run, false);
    const Access access = translate_access(into, place);
    return (Place){into->code, access};
}

static _Noreturn void fail_outside(Run *run, const Access *access, int axis, int64_t subscript) {
    const Tensor *tensor = access->buffer->tensor;
    if (access->count != tensor->rank)
        fail(run->ctx, STATUS_INPUT, run->pos,
             "offset %" PRId64 " is out of range: '%s' has %" PRId64 " elements", subscript, tensor->name,
             access->buffer->elements);
    fail(run->ctx, STATUS_INPUT, run->pos,
         "subscript %" PRId64 " is out of range: axis %d of '%s' has size %" PRId64, subscript, axis,
         tensor->name, access->extents[axis]);
}

int64_t access_offset(Run *run, const Access *access, int lane) {
    uint64_t offset = 0; /* may wrap on the way to an empty axis */
    for (int at = 0; at < access->count; at++) {
        const int64_t subscript = value_lane(access->subscripts[at], lane).integer;
        if (subscript < 0 || subscript >= access->extents[at]) fail_outside(run, access, at, subscript);
        offset = offset * (uint64_t)access->extents[at] + (uint64_t)subscript;
    }
    return (int64_t)offset;
}

static Scalar apply(Op op, DType type, Scalar a, Scalar b) {
    return op_evaluate(op, type, (Scalar[]){a, b});
}

static Scalar across_lanes(const Instruction *step) {
    Scalar total = value_lane(step->operands[0], 0);
    for (int lane = 1; lane < step->operand_lanes; lane++)
        total = apply(op_of_across(step->op), step->type, total, value_lane(step->operands[0], lane));
    return total;
}

static Scalar dot_pair(const Value *operands, int lane) {
    Scalar total = value_lane(operands[2], lane);
    for (int at = 2 * lane; at < 2 * lane + 2; at++)
        total = apply(OP_ADD, TYPE_F32, total,
                      apply(OP_MUL, TYPE_F32, value_lane(operands[0], at), value_lane(operands[1], at)));
    return total;
}

static Scalar evaluate_lane(Run *run, const Instruction *step, int lane) {
    const Value *operands = step->operands;
    switch (step->op) {
    case OP_LOAD:
        if (lane >= active_lanes(run, step->lanes)) return (Scalar){0};
        return scalar_load(step->access.buffer->data, access_offset(run, &step->access, lane), step->type);
    case OP_CAST: return scalar_convert(value_lane(operands[0], lane), step->operand_type, step->type);
    case OP_SELECT: return value_lane(operands[value_lane(operands[0], lane).integer ? 1 : 2], lane);
    case OP_DOT_PAIRS: return dot_pair(operands, lane);
    case OP_LANE_ADD:
    case OP_LANE_MUL:
    case OP_LANE_MIN:
    case OP_LANE_MAX: return across_lanes(step);
    default: break;
    }
    Scalar values[3] = {{0}};
    for (int at = 0; at < step->count; at++) values[at] = value_lane(operands[at], lane);
    if (step->checked) return evaluate_checked(run->ctx, run->pos, step->op, step->operand_type, values);
    return op_evaluate(step->op, step->operand_type, values);
}

void code_run(Run *run, Code code) {
    EACH (step, code)
        for (int lane = 0; lane < step->lanes; lane++) step->result[lane] = evaluate_lane(run, step, lane);
}

int64_t formula_integer(Run *run, const Formula *formula) {
    code_run(run, formula->code);
    return formula->value.at->integer;
}
