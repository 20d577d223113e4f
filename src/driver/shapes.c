/* The shapes and strides of a module's arguments at given sizes. */
#include "driver/module.h"
#include "driver/sdfg/binding.h"

typedef struct {
    const PlaitModule *module;
    int number;
    const int64_t *sizes;
    int64_t *answer;
} Question;

static void check_sizes(Context *ctx, const Question *question) {
    const Exprs sizes = question->module->ir->sizes;
    for (int number = 0; number < sizes.count; number++)
        if (question->sizes[number] < 0)
            fail(ctx, STATUS_USAGE, NOWHERE, "the size '%s' is negative", sizes.at[number]->name);
}

static void find_shape(Context *ctx, void *data) {
    const Question *question = data;
    const PlaitModule *module = question->module;
    check_sizes(ctx, question);
    shape_at(ctx, module->ir, module->arguments.at[question->number].tensor, question->sizes,
             question->answer);
}

static void find_strides(Context *ctx, void *data) {
    const Question *question = data;
    const PlaitModule *module = question->module;
    check_sizes(ctx, question);
    const Parameter dense = {&(InterfaceItem){0}, .seen = module->arguments.at[question->number].tensor};
    Layout layout;
    layout_declared(ctx, module->ir,
                    module->signature ? &module->signature->parameters.at[question->number] : &dense,
                    question->sizes, &layout);
    for (int axis = 0; axis < layout.rank; axis++) question->answer[axis] = layout.strides[axis];
}

const PlaitError *plait_argument_shape(PlaitModule *module, int number, const int64_t *sizes,
                                       int64_t *shape) {
    REQUIRE(module);
    if (!plait_argument(module, number))
        return error_of_usage("'%s' has no argument %d", module->ir->name, number);
    if (module->info.size_count) REQUIRE(sizes);
    if (plait_argument(module, number)->rank) REQUIRE(shape);
    return attempt_alone(find_shape, &(Question){module, number, sizes, shape});
}

const PlaitError *plait_argument_strides(PlaitModule *module, int number, const int64_t *sizes,
                                         int64_t *strides) {
    REQUIRE(module);
    if (!plait_argument(module, number))
        return error_of_usage("'%s' has no argument %d", module->ir->name, number);
    if (module->info.size_count) REQUIRE(sizes);
    if (plait_argument(module, number)->rank) REQUIRE(strides);
    return attempt_alone(find_strides, &(Question){module, number, sizes, strides});
}
