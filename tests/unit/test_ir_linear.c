/* Seeded random indices over two axes and two sizes: every claim of linear.h is held against brute force.
 * Each test also counts the claims, since a prover that never claims anything would pass. */
#include "ir_support.h"

#include <string.h>

#include "ir/plan.h"

enum { I, J, N, M, VARS };
enum { ROUNDS = 3000, MOST_SIZE = 4, MOST_POINTS = 64 };

typedef struct {
    Context *ctx;
    uint64_t seed;
    const Expr *vars[VARS];
    Exprs extents; /* to choose from */
    Axes axes;
    Scalar at[VARS];
} World;

static const Expr *parsed(Context *ctx, const char *index) {
    const char *text = format(ctx, "plan f { let i = 0; let j = 0; let v = %s }", index);
    return LAST(ir_module(ctx, text)->functions.at[0]->body)->assign.value;
}

static World world_new(Context *ctx, uint64_t seed) {
    static const char *const names[] = {"i", "j", "N", "M"};
    static const char *const extents[] = {
        "1",         "2",     "3",        "4", "N", "M", "N", "N + 1", "N - 1", "2 * M", "(N + 1) // 2",
        "min(N, 3)", "N - M", "max(N, M)"};
    World world = {.ctx = ctx, .seed = seed};
    for (int at = 0; at < VARS; at++) world.vars[at] = expr_index_var(ctx, names[at]);
    for (int at = 0; at < COUNT_OF(extents); at++) PUSH(ctx, world.extents, parsed(ctx, extents[at]));
    for (int at = I; at <= J; at++) PUSH(ctx, world.axes, (Axis){world.vars[at], NULL});
    return world;
}

static const Expr *random_extent(World *world) {
    return world->extents.at[ir_random(&world->seed, world->extents.count)];
}

static void choose_axes(World *world) {
    EACH (axis, world->axes) axis->extent = random_extent(world);
}

static int64_t value_of(const World *world, const Expr *expr) {
    return ir_evaluate(expr, world->vars, world->at).integer;
}

#define EACH_SIZES(world) \
    for ((world).at[N].integer = 0; (world).at[N].integer <= MOST_SIZE; (world).at[N].integer++) \
        for ((world).at[M].integer = 0; (world).at[M].integer <= MOST_SIZE; (world).at[M].integer++)
#define EACH_ALONG(world, axis) \
    for ((world).at[axis].integer = 0; \
         (world).at[axis].integer < value_of(&(world), (world).axes.at[axis].extent); \
         (world).at[axis].integer++)
#define EACH_POINT(world) EACH_SIZES(world) EACH_ALONG(world, I) EACH_ALONG(world, J)

static void expect_claim(const World *world, bool holds, const char *claim, const Expr *expr,
                         const Expr *other) {
    Context *ctx = world->ctx;
    if (holds) return;
    fail_bug(ctx, "%s is false for %s and %s over i < %s, j < %s at i = %d, j = %d, N = %d, M = %d", claim,
             expr_text(ctx, expr), expr_text(ctx, other), expr_text(ctx, world->axes.at[I].extent),
             expr_text(ctx, world->axes.at[J].extent), (int)world->at[I].integer, (int)world->at[J].integer,
             (int)world->at[N].integer, (int)world->at[M].integer);
}

/* Also gives what the operations that were asked for compute at the world's point. */
static const Expr *random_index_at(World *world, int depth, Scalar *value) {
    static const Op ops[] = {OP_ADD, OP_ADD, OP_ADD, OP_SUB, OP_MUL, OP_MUL, OP_FLOORDIV,
                             OP_MOD, OP_MIN, OP_MAX, OP_NEG, OP_LT,  OP_LE};
    if (!depth || !ir_random(&world->seed, 4)) {
        const int var = ir_random(&world->seed, VARS + 3);
        *value = var < VARS ? world->at[var] : (Scalar){.integer = ir_random(&world->seed, 7) - 2};
        return var < VARS ? world->vars[var] : expr_index(world->ctx, value->integer);
    }
    const Op op = IR_PICK(&world->seed, ops);
    Scalar values[2];
    const Expr *a = random_index_at(world, depth - 1, &values[0]);
    const Expr *b = random_index_at(world, depth - 1, &values[1]);
    const Expr *result = expr_binary(world->ctx, op, a, b);
    *value = op_evaluate(op, TYPE_INDEX, values);
    if (result->type != TYPE_BOOL) return result;
    *value = values[value->integer];
    return expr_select(world->ctx, result, b, a);
}

static const Expr *random_index(World *world, int depth) {
    return random_index_at(world, depth, &(Scalar){0});
}

IR_TEST(the_normal_form_keeps_values_and_is_stable) {
    World world = world_new(ctx, 1);
    choose_axes(&world);
    for (int round = 0; round < 4 * ROUNDS; round++) {
        Scalar wanted;
        for (int var = 0; var < VARS; var++)
            world.at[var].integer = ir_random(&world.seed, 15) - (var < N ? 7 : 0);
        const Expr *index = random_index_at(&world, 4, &wanted);
        expect_claim(&world, value_of(&world, index) == wanted.integer, "equality", index,
                     expr_index(ctx, wanted.integer));
        if (round % 4) continue;
        const Expr *again = parsed(ctx, expr_text(ctx, index));
        expect_claim(&world, again == index, "reading back", index, again);
    }
}

IR_TEST(equal_polynomials_are_one_expression) {
    assert_ptr_equal(parsed(ctx, "(i + N) * (j - 2) + 2 * N"), parsed(ctx, "j * N - i * 2 + j * i"));
    assert_ptr_equal(parsed(ctx, "(4 * i + j + 8) // 4"), parsed(ctx, "i + (j + 8) // 4"));
}

IR_TEST(bounds_hold) {
    World world = world_new(ctx, 2);
    int claims = 0;
    for (int round = 0; round < ROUNDS; round++) {
        choose_axes(&world);
        const Expr *index = random_index(&world, 3);
        const BoundSide side = round % 2 ? BOUND_UPPER : BOUND_LOWER;
        const Expr *bound = index_bound(ctx, index, world.axes, side);
        if (!bound) continue;
        claims += bound != index;
        assert_false(expr_contains(bound, world.vars[I]) || expr_contains(bound, world.vars[J]));
        EACH_POINT(world) {
            const int64_t room = value_of(&world, bound) - value_of(&world, index);
            expect_claim(&world, side == BOUND_UPPER ? room >= 0 : room <= 0, round % 2 ? "upper" : "lower",
                         index, bound);
        }
    }
    assert_true(claims > ROUNDS / 4);
}

IR_TEST(proofs_of_ranges_hold) {
    World world = world_new(ctx, 3);
    int claims = 0;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        choose_axes(&world);
        const Expr *index = random_index(&world, 3);
        const Expr *extent = round % 2 ? random_extent(&world) : random_index(&world, 2);
        if (!index_not_negative(ctx, index, world.axes)) continue;
        const bool within = index_within(ctx, index, extent, world.axes);
        claims += within && !expr_is_const(index);
        EACH_POINT(world) {
            expect_claim(&world, value_of(&world, index) >= 0, "not negative", index, index);
            expect_claim(&world, !within || value_of(&world, index) < value_of(&world, extent), "within",
                         index, extent);
        }
    }
    assert_true(claims > ROUNDS / 50);
}

IR_TEST(simplifying_within_ranges_keeps_values) {
    World world = world_new(ctx, 4);
    int claims = 0;
    for (int round = 0; round < ROUNDS; round++) {
        choose_axes(&world);
        const Expr *index = random_index(&world, 3), *simple = expr_simplify_within(ctx, index, world.axes);
        if (simple == index) continue;
        claims++;
        EACH_POINT(world)
        expect_claim(&world, value_of(&world, simple) == value_of(&world, index), "equality", index, simple);
    }
    assert_true(claims > ROUNDS / 10);
}

IR_TEST(strides_hold) {
    World world = world_new(ctx, 5);
    int claims = 0;
    for (int round = 0; round < ROUNDS; round++) {
        choose_axes(&world);
        const Expr *index = random_index(&world, 3), *stride = index_stride(ctx, index, world.vars[I]);
        if (!stride || !expr_contains(index, world.vars[I])) continue;
        claims++;
        assert_false(expr_contains(stride, world.vars[I]));
        EACH_POINT(world) {
            World next = world;
            next.at[I].integer++;
            expect_claim(&world, value_of(&next, index) - value_of(&world, index) == value_of(&world, stride),
                         "stride", index, stride);
        }
    }
    assert_true(claims > ROUNDS / 20);
}

/* Mostly the forms that real subscripts have: axes times strides that are extents. */
static const Expr *random_subscript(World *world) {
    Context *ctx = world->ctx;
    if (!ir_random(&world->seed, 4)) return random_index(world, 2);
    const Expr *sum = ir_random(&world->seed, 6) ? expr_index(ctx, 0) : random_index(world, 1);
    for (int axis = I; axis <= J; axis++) {
        const Axis own = world->axes.at[axis];
        const Expr *strides[] = {expr_index(ctx, 0), expr_index(ctx, 0),           expr_index(ctx, 1),
                                 expr_index(ctx, 1), world->axes.at[!axis].extent, random_extent(world)};
        const Expr *digit =
            ir_random(&world->seed, 6) ? own.var : expr_sub(ctx, expr_plus(ctx, own.extent, -1), own.var);
        sum = expr_add(ctx, sum, expr_mul(ctx, digit, IR_PICK(&world->seed, strides)));
    }
    return sum;
}

static const Expr *random_place(World *world) {
    Context *ctx = world->ctx;
    Tensor *tensor = NEW(ctx, Tensor);
    const Expr *subscripts[2];
    *tensor = (Tensor){.name = "t", .type = TYPE_F32, .rank = 1 + ir_random(&world->seed, 2)};
    choose_axes(world);
    for (int at = 0; at < tensor->rank; at++) {
        subscripts[at] = random_subscript(world);
        const Expr *last = index_bound(ctx, subscripts[at], world->axes, BOUND_UPPER);
        tensor->shape[at] =
            last && ir_random(&world->seed, 4) ? expr_plus(ctx, last, 1) : random_extent(world);
    }
    return expr_load(ctx, tensor, subscripts, tensor->rank);
}

/* The element that each iteration addresses, at the world's sizes. */
typedef struct {
    int count;
    struct {
        int64_t axes[2], element[2];
    } at[MOST_POINTS];
} Visits;

static Visits visits_of(World *world, const Expr *place) {
    Visits visits = {0};
    EACH_ALONG(*world, I) EACH_ALONG(*world, J) {
        for (int at = 0; at < place->count; at++)
            visits.at[visits.count].element[at] = value_of(world, place->args[at]);
        for (int axis = I; axis <= J; axis++) visits.at[visits.count].axes[axis] = world->at[axis].integer;
        visits.count++;
    }
    return visits;
}

static bool separates(const Visits *visits, int axis) {
    for (int a = 0; a < visits->count; a++)
        for (int b = 0; b < a; b++)
            if (visits->at[a].axes[axis] != visits->at[b].axes[axis] &&
                !memcmp(visits->at[a].element, visits->at[b].element, sizeof visits->at[a].element))
                return false;
    return true;
}

IR_TEST(places_that_separate_do) {
    World world = world_new(ctx, 6);
    int claims = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const Expr *place = random_place(&world);
        if (!place_separates(ctx, place, world.axes, world.vars[I])) continue;
        claims++;
        EACH_SIZES(world) {
            const Visits visits = visits_of(&world, place);
            expect_claim(&world, separates(&visits, I), "separation", place, world.vars[I]);
        }
    }
    assert_true(claims > ROUNDS / 10);
}

static bool covers(World *world, const Expr *place) {
    const Tensor *tensor = place->tensor;
    const Visits visits = visits_of(world, place);
    for (int visit = 0; visit < visits.count; visit++)
        for (int at = 0; at < tensor->rank; at++) {
            const int64_t subscript = visits.at[visit].element[at];
            if (subscript < 0 || subscript >= value_of(world, tensor->shape[at])) return false;
        }
    return visits.count == value_of(world, tensor_elements(world->ctx, tensor)) && separates(&visits, I) &&
           separates(&visits, J);
}

static bool sizes_are_possible(const World *world, const Tensor *tensor) {
    for (int at = 0; at < tensor->rank; at++)
        if (value_of(world, tensor->shape[at]) < 0) return false;
    return true;
}

/* Only the axes in the place count, so the others get one iteration. */
IR_TEST(places_that_cover_do) {
    World world = world_new(ctx, 7);
    int claims = 0;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        const Expr *place = random_place(&world);
        if (!place_covers_tensor(ctx, place, world.axes)) continue;
        claims++;
        EACH (axis, world.axes)
            if (!expr_contains(place, axis->var)) axis->extent = expr_index(ctx, 1);
        EACH_SIZES(world)
        if (sizes_are_possible(&world, place->tensor))
            expect_claim(&world, covers(&world, place), "covering", place,
                         tensor_elements(ctx, place->tensor));
    }
    assert_true(claims > ROUNDS / 10);
}

IR_TEST(an_axis_of_one_iteration_hides_no_offset) {
    World world = world_new(ctx, 8);
    Tensor tensor = {.name = "t", .type = TYPE_F32, .rank = 1, .shape = {expr_index(ctx, 1)}};
    const Expr *subscript = parsed(ctx, "select(3 < i, i, 3)");
    EACH (axis, world.axes) axis->extent = expr_index(ctx, 1);
    assert_false(place_covers_tensor(ctx, expr_load(ctx, &tensor, &subscript, 1), world.axes));
    assert_true(place_covers_tensor(ctx, expr_load(ctx, &tensor, &world.vars[I], 1), world.axes));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_normal_form_keeps_values_and_is_stable),
        cmocka_unit_test(equal_polynomials_are_one_expression),
        cmocka_unit_test(bounds_hold),
        cmocka_unit_test(proofs_of_ranges_hold),
        cmocka_unit_test(simplifying_within_ranges_keeps_values),
        cmocka_unit_test(strides_hold),
        cmocka_unit_test(places_that_separate_do),
        cmocka_unit_test(places_that_cover_do),
        cmocka_unit_test(an_axis_of_one_iteration_hides_no_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
