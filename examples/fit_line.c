/* Fits a linear model by gradient descent: Plait derives the backward pass, and runs both passes on this
 * program's own memory.
 *
 *     cc fit_line.c $(pkg-config --cflags --libs plait) -o fit_line && ./fit_line [TARGET]
 */
#include <plait/plait.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char program[] = "fn error(x: f32[B, C], y: f32[B], w: f32[C]) -> (loss: f32) {\n"
                              "    miss[b] = sum[c](x[b, c] * w[c]) - y[b]\n"
                              "    loss = mean[b](miss[b] * miss[b])\n"
                              "}\n";

enum { ROWS = 32, COLUMNS = 3, STEPS = 200 };

static void check(const PlaitError *error) {
    if (!error) return;
    fputs(error->text, stderr);
    const int status = (int)error->status;
    plait_error_free(error);
    exit(status);
}

static PlaitModule *compile(const char *target) {
    PlaitSource *source = NULL;
    PlaitOptions *options = NULL;
    PlaitModule *module = NULL;
    check(plait_source_from_text("error.plait", program, strlen(program), &source));
    check(plait_options_new(&options));
    plait_set_target(options, target);
    plait_set_gradients(options, true);
    plait_define(options, "C", "3"); /* B stays a run-time size: any number of rows will do */
    check(plait_compile(source, options, &module));
    plait_options_free(options);
    plait_source_free(source);
    return module;
}

/* Memory for every argument, among them any that the forward pass saves for the backward one. */
static PlaitTensor *allocate_arguments(PlaitModule *module, int64_t rows) {
    const int count = plait_info(module)->argument_count;
    PlaitTensor *tensors = (PlaitTensor *)calloc((size_t)count, sizeof *tensors);
    for (int number = 0; number < count; number++) {
        const PlaitArgument *argument = plait_argument(module, number);
        int64_t *shape = (int64_t *)calloc((size_t)argument->rank + 1, sizeof *shape);
        if (!tensors || !shape) exit(PLAIT_UNAVAILABLE);
        check(plait_argument_shape(module, number, &rows, shape));
        PlaitTensor *tensor = &tensors[number];
        tensor->type = argument->type;
        tensor->rank = argument->rank;
        tensor->shape = shape;
        tensor->data = calloc((size_t)plait_tensor_elements(tensor), (size_t)plait_type_bytes(tensor->type));
    }
    return tensors;
}

static float *floats(const PlaitModule *module, const PlaitTensor *tensors, const char *name) {
    int number = 0;
    while (strcmp(plait_argument(module, number)->name, name) != 0) number++;
    if (!tensors[number].data) exit(PLAIT_UNAVAILABLE);
    return (float *)tensors[number].data;
}

int main(int argc, char **argv) {
    PlaitModule *module = compile(argc > 1 ? argv[1] : NULL);
    const int count = plait_info(module)->argument_count;
    PlaitTensor *tensors = allocate_arguments(module, ROWS);
    float *x = floats(module, tensors, "x"), *y = floats(module, tensors, "y");
    float *w = floats(module, tensors, "w"), *d_w = floats(module, tensors, "d_w");

    const float truth[COLUMNS] = {2.0f, -3.0f, 0.5f};
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            x[row * COLUMNS + column] = row >> column & 1 ? 1.0f : -1.0f;
            y[row] += x[row * COLUMNS + column] * truth[column];
        }
    }

    *floats(module, tensors, "d_loss") = 1;
    for (int step = 0; step < STEPS; step++) {
        check(plait_call(module, PLAIT_FORWARD, tensors, count, 0));
        check(plait_call(module, PLAIT_BACKWARD, tensors, count, 0));
        for (int column = 0; column < COLUMNS; column++) w[column] -= 0.1f * d_w[column];
    }
    printf("w = %.3f %.3f %.3f, loss = %.6f\n", w[0], w[1], w[2], *floats(module, tensors, "loss"));

    for (int number = 0; number < count; number++) {
        free(tensors[number].data);
        free((void *)tensors[number].shape);
    }
    free(tensors);
    plait_module_free(module);
    return 0;
}
