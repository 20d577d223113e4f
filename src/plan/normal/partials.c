/* Finding the reductions that need partial results, and redirecting their stores. */
#include "plan/normal/partials.h"

#include "base/text.h"
#include "ir/interface.h"
#include "plan/nest.h"

enum { SMALL_RESULT = 1 << 12, MAX_PAIRS = 1024 };

static bool reducers_meet(Context *ctx, Touches touches, const Range *spread, const Range *around) {
    int pairs = 0;
    EACH (touch, touches)
        for (const Touch *other = touches.at; other <= touch && touch_reducer(touch) != OP_NONE; other++)
            if (touch_reducer(other) != OP_NONE &&
                (++pairs > MAX_PAIRS || touches_meet_across(ctx, touch, other, spread, around)))
                return true;
    return false;
}

/* The merge stores to it even if no iteration does, so it must be in range regardless. */
static const Expr *only_element(Context *ctx, Touches touches, const Range *around) {
    const Expr *place = touches.at[0].access.place;
    EACH (touch, touches) {
        if (touch->access.place != place) return NULL;
        for (const Range *range = touch->ranges; range != around; range = range->outer)
            if (expr_contains(place, range->var)) return NULL;
    }
    return place_is_in_range(ctx, place, around) ? place : NULL;
}

/* Callers of DaCe's entry points do not pass the sizes that only shapes mention. */
static bool has_unknown_size(const Module *module, const Tensor *tensor) {
    Exprs sizes = {0};
    expr_collect(module->ctx, tensor_elements(module->ctx, tensor), OP_VAR, &sizes);
    EACH (size, sizes) {
        const InterfaceItem *item =
            module->interface ? interface_parameter(module->interface, (*size)->name) : NULL;
        if (item && item->unused) return true;
    }
    return false;
}

const char *find_partials(const Module *module, const Stmt *map, const Range *spread, const Range *around,
                          bool repeated, Meetings *found) {
    Context *ctx = module->ctx;
    const Range *inside = spread;
    for (int at = 0; at < map->map.axes.count; at++) {
        Stmt rest = {.kind = STMT_MAP,
                     .map.axes = {map->map.axes.at + at + 1, map->map.axes.count - at - 1, 0}};
        if (map->map.axes.at[at].var == spread->var) inside = ranges_inside(ctx, &rest, spread);
    }
    const Traffics traffics = traffic_in(ctx, map->body, inside);
    EACH (traffic, traffics) {
        const Tensor *tensor = traffic->tensor;
        if (!reducers_meet(ctx, traffic->touches, spread, around)) continue;
        EACH (touch, traffic->touches)
            if (touch_reducer(touch) != touch_reducer(traffic->touches.at))
                return format(ctx, "iterations may meet in '%s', and do more than one reduction there",
                              tensor->name);
        const Expr *element = only_element(ctx, traffic->touches, around);
        if (!element && tensor_estimate(tensor) > SMALL_RESULT &&
            (repeated || has_unknown_size(module, tensor)))
            return format(ctx, "iterations may meet in '%s', and a copy of that for each worker will not do",
                          tensor->name);
        PUSH(ctx, *found, (Meeting){*traffic, element});
    }
    return NULL;
}

static const Expr *load_two(Context *ctx, Tensor *tensor, const Expr *first, const Expr *second) {
    return expr_load(ctx, tensor, (const Expr *[]){first, second}, 2);
}

/* A sum that stays in a register, and is stored when the part ends. */
static void reduce_in_scalar(Function *fn, Meeting partial, Tensor *parts, Frame *frame) {
    Context *ctx = fn->module->ctx;
    const Stmt *model = partial.traffic.touches.at[0].stmt;
    Tensor *own = tensor_new(fn, format(ctx, "%s_part", partial.traffic.tensor->name), ROLE_TEMPORARY,
                             parts->type, NULL, 0, parts->pos);
    const Expr *sum = expr_load(ctx, own, NULL, 0), *result = expr_load(ctx, parts, &frame->part.var, 1);
    const Expr *identity = expr_const(ctx, own->type, op_identity(model->store.reducer, own->type));
    PUSH(ctx, frame->part_start, stmt_create(ctx, own));
    PUSH(ctx, frame->part_start, stmt_store(ctx, model->pos, sum, OP_NONE, identity));
    PUSH(ctx, frame->part_end, stmt_store(ctx, model->pos, result, OP_NONE, sum));
    PUSH(ctx, frame->after,
         nest_of(ctx, model->pos, (Axes){&frame->part, 1, 0}, partial.element, model->store.reducer, result));
    EACH (touch, partial.traffic.touches) touch->stmt->store.place = sum;
}

static void reduce_in_copy(Function *fn, Meeting partial, Tensor *parts, Frame *frame) {
    Context *ctx = fn->module->ctx;
    const Stmt *model = partial.traffic.touches.at[0].stmt;
    Tensor *total = partial.traffic.tensor;
    Axes axes = tensor_axes(fn, total);
    const Expr *element = tensor_at(ctx, total, axes);
    const Expr *own = load_two(ctx, parts, frame->part.var, place_offset(ctx, element));
    PUSH(ctx, frame->part_start,
         nest_resetting(ctx, stmt_store(ctx, model->pos, own, model->store.reducer, own), axes));
    PUSH(ctx, axes, frame->part);
    PUSH(ctx, frame->after, nest_of(ctx, model->pos, axes, element, model->store.reducer, own));
    EACH (touch, partial.traffic.touches)
        touch->stmt->store.place =
            load_two(ctx, parts, frame->part.var, place_offset(ctx, touch->stmt->store.place));
}

void use_partial(Function *fn, Meeting partial, Frame *frame) {
    Context *ctx = fn->module->ctx;
    const Tensor *total = partial.traffic.tensor;
    /* Padding keeps the workers out of each other's cache lines. */
    const Expr *shape[] = {frame->part.extent, padded_row(ctx, tensor_elements(ctx, total), total->type)};
    Tensor *parts = tensor_new(fn, format(ctx, "%s_parts", total->name), ROLE_TEMPORARY, total->type, shape,
                               partial.element ? 1 : 2, total->pos);
    PUSH(ctx, frame->before, stmt_create(ctx, parts));
    (partial.element ? reduce_in_scalar : reduce_in_copy)(fn, partial, parts, frame);
}
