/* Expressions in C, and the loads and stores of scalars and of contiguous, strided and scattered vectors. */
#include "target/cfamily/printer.h"

/* Bools are bytes in memory. */
static Shape stored_shape(const Expr *place) {
    return (Shape){place->type == TYPE_BOOL ? TYPE_U8 : place->type, place->lanes};
}

static const char *text_of(Printer *printer, const Expr *expr) {
    return expr_code(printer, expr, expr->lanes).text;
}

static const char *buffer_name(const Printer *printer, const Expr *place) {
    return unit_name(printer->unit, place->tensor->name);
}

static const char *element(Printer *printer, const Expr *place, const Expr *offset) {
    return format(printer->unit->ctx, "%s[%s]", buffer_name(printer, place), text_of(printer, offset));
}

static const char *active_lanes(const Printer *printer, int lanes) {
    return printer->active ? printer->active : format(printer->unit->ctx, "%d", lanes);
}

typedef struct {
    const char *whole, *first, *strided, *scattered;
} Movers;

/* The call that moves a vector from or to its place, up to its last argument. */
static const char *start_move(Printer *printer, const Expr *place, Movers movers) {
    Unit *unit = printer->unit;
    Context *ctx = unit->ctx;
    const Shape shape = stored_shape(place);
    const Expr *offset = place_offset(ctx, place), *stride = place_lane_stride(ctx, place);
    const char *active = active_lanes(printer, place->lanes);
    if (!stride)
        return format(ctx, "%s(%s, %s, %s", need_helper(unit, movers.scattered, shape),
                      buffer_name(printer, place), text_of(printer, offset), active);
    const char *first =
        element(printer, place, expr_replace(ctx, offset, expr_lane(ctx, place->lanes), expr_index(ctx, 0)));
    if (!expr_equals(stride, 1))
        return format(ctx, "%s(&%s, %s, %s", need_helper(unit, movers.strided, shape), first,
                      text_of(printer, stride), active);
    if (printer->active)
        return format(ctx, "%s(&%s, %s", need_helper(unit, movers.first, shape), first, active);
    return format(ctx, "%s(&%s", need_helper(unit, movers.whole, shape), first);
}

static Code load_code(Printer *printer, const Expr *place) {
    Context *ctx = printer->unit->ctx;
    const Movers movers = {"load", "load_first", "load_strided", "gather"};
    const char *stored = place->lanes == 1 ? element(printer, place, place_offset(ctx, place))
                                           : format(ctx, "%s)", start_move(printer, place, movers));
    return cast_code(printer->unit, (Shape){place->type, place->lanes}, stored_shape(place).type,
                     tight(stored));
}

/* One lane after another, since they may meet in an element. */
static void print_combining_store(Printer *printer, const Stmt *store) {
    Unit *unit = printer->unit;
    Context *ctx = unit->ctx;
    const Expr *place = store->store.place;
    const int lanes = place->lanes;
    const Shape stored = {stored_shape(place).type, 1}, computed = {dtype_computed(stored.type), 1};
    const Code values =
        cast_code(unit, stored_shape(place), place->type, expr_code(printer, store->store.value, lanes));
    const char *target = format(ctx, "%s[lane_offsets[lane]]", buffer_name(printer, place));
    const Code operands[] = {cast_code(unit, computed, stored.type, tight(target)),
                             cast_code(unit, computed, stored.type, tight("lane_values[lane]"))};
    const Code result = cast_code(unit, stored, computed.type,
                                  operation_code(unit, store->store.reducer, computed, operands));
    const char *offsets = text_of(printer, place_offset(ctx, place));
    text_printf(&unit->code, "{\n    const %s lane_offsets = %s;\n    const %s lane_values = %s;\n",
                c_type(unit, (Shape){TYPE_I64, lanes}), offsets, c_type(unit, stored_shape(place)),
                values.text);
    text_printf(&unit->code, "    for (int lane = 0; lane < %d%s%s; lane++) %s = %s;\n}\n", lanes,
                printer->active ? " && lane < " : "", printer->active ? printer->active : "", target,
                result.text);
}

/* False if the store is not one to stream, or the dialect cannot. */
static bool print_streaming_store(Printer *printer, const Stmt *store, Code value) {
    Unit *unit = printer->unit;
    const Expr *place = store->store.place;
    if (!store->store.streams || printer->active || place->lanes == 1 ||
        place_lane_stride(unit->ctx, place) != expr_index(unit->ctx, 1) ||
        !find_helper(unit, "stream", stored_shape(place), TYPE_AUTO))
        return false;
    text_printf(&unit->code, "%s, %s, %s);\n", start_move(printer, place, (Movers){.whole = "stream"}),
                text_of(printer, store->store.streams), value.text);
    return printer->streamed = true;
}

void print_fence(Printer *printer) {
    if (printer->streamed)
        text_printf(&printer->unit->code, "%s();\n",
                    need_helper(printer->unit, "fence", (Shape){TYPE_BOOL, 1}));
}

void print_store(Printer *printer, const Stmt *store) {
    Unit *unit = printer->unit;
    const Expr *place = store->store.place;
    if (store->store.fresh || (store->store.reducer != OP_NONE && place->lanes == 1))
        fail(unit->ctx, STATUS_INPUT, store->pos,
             "a reduction cannot be printed before vectorise and lower-memlets have run");
    if (store->store.reducer != OP_NONE) {
        print_combining_store(printer, store);
        return;
    }
    const Code value = cast_code(unit, stored_shape(place), place->type,
                                 expr_code(printer, store->store.value, place->lanes));
    if (place->lanes == 1)
        text_printf(&unit->code, "%s = %s;\n", element(printer, place, place_offset(unit->ctx, place)),
                    value.text);
    else if (!print_streaming_store(printer, store, value))
        text_printf(&unit->code, "%s, %s);\n",
                    start_move(printer, place, (Movers){"store", "store_first", "store_strided", "scatter"}),
                    value.text);
}

static Code own_code(Printer *printer, const Expr *expr) {
    Unit *unit = printer->unit;
    const Shape shape = {expr->type, expr->lanes};
    if (expr->type == TYPE_AUTO)
        fail(unit->ctx, STATUS_INPUT, printer->pos, "a value cannot be printed before infer-types has run");
    switch (expr->op) {
    case OP_CONST: return constant_code(unit, expr->type, expr->value);
    case OP_VAR: return tight(unit_name(unit, expr->name));
    case OP_LANE: return tight(format(unit->ctx, "%s()", need_helper(unit, "lanes", shape)));
    case OP_LOAD: return load_code(printer, expr);
    case OP_CAST:
        return cast_code(unit, shape, expr->args[0]->type, expr_code(printer, expr->args[0], expr->lanes));
    default: break;
    }
    const Expr *last = expr->args[expr->count - 1];
    const int lanes = op_info(expr->op)->class == CLASS_ACROSS ? last->lanes : expr->lanes;
    Code operands[3] = {0};
    for (int at = 0; at < expr->count; at++) operands[at] = expr_code(printer, expr->args[at], lanes);
    /* GCC warns where a narrow type decides the comparison of an index; a helper hides that type. */
    const bool by_helper = op_info(expr->op)->class == CLASS_COMPARE && last->type == TYPE_INDEX &&
                           (expr->args[0]->op == OP_CAST || last->op == OP_CAST);
    return operation_code(unit, expr->op, (Shape){by_helper ? TYPE_I64 : last->type, lanes}, operands);
}

/* Only loads are printed differently in a masked block. */
static Code remembered_code(Printer *printer, const Expr *expr) {
    if (printer->active && expr->loads) return own_code(printer, expr);
    Code *code = RECORD(printer->unit->ctx, &printer->unit->codes, expr, Code);
    if (!code->text) *code = own_code(printer, expr);
    return *code;
}

Code expr_code(Printer *printer, const Expr *expr, int lanes) {
    const Code code = remembered_code(printer, expr);
    if (expr->lanes >= lanes) return code;
    return tight(format(printer->unit->ctx, "%s(%s)",
                        need_helper(printer->unit, "splat", (Shape){expr->type, lanes}), code.text));
}
