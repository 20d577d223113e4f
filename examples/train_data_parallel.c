/* Trains an mHC layer on two ranks, each a process with its own batch. The gradients that the backward
 * function gives are already those of all batches, so the parameters stay the same on every rank.
 *
 *     cc train_data_parallel.c $(pkg-config --cflags --libs plait) -o train && ./train
 * data_parallel_mhc.plait
 */
#define _POSIX_C_SOURCE 200809L
#include <plait/comm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANKS = 2, STEPS = 100, REPORT_EVERY = 20 };
static const float RATE = 0.5f;
static const char *const parameters[][2] = {
    {"phi", "d_phi"}, {"alpha", "d_alpha"}, {"bias", "d_bias"}, {"weight", "d_weight"}};

static void check(const PlaitError *error) {
    if (!error) return;
    fputs(error->text, stderr);
    const int status = (int)error->status;
    plait_error_free(error);
    exit(status);
}

static PlaitModule *compile(const char *path, const char *target) {
    PlaitSource *source = NULL;
    PlaitOptions *options = NULL;
    PlaitModule *module = NULL;
    check(plait_source_read(path, &source));
    check(plait_options_new(&options));
    plait_set_target(options, target);
    plait_set_ranks(options, RANKS);
    plait_set_gradients(options, true);
    plait_define(options, "B", "32");
    plait_define(options, "n", "4");
    plait_define(options, "C", "16");
    check(plait_compile(source, options, &module));
    plait_options_free(options);
    plait_source_free(source);
    return module;
}

static float *floats(const PlaitArrays *arrays, const char *name) {
    return (float *)plait_arrays_find(arrays, name)->data;
}

static int64_t length(const PlaitArrays *arrays, const char *name) {
    return plait_tensor_elements(plait_arrays_find(arrays, name));
}

/* The layer is to learn to pass its streams on unchanged. */
static void train(PlaitModule *module, PlaitComm *comm) {
    PlaitArrays *arrays = NULL;
    check(plait_prepare_on(module, comm, NULL, 1,
                           &arrays)); /* random: x differs between ranks, the parameters do not */
    memcpy(floats(arrays, "target"), floats(arrays, "x"), (size_t)length(arrays, "x") * sizeof(float));
    *floats(arrays, "d_loss") = 1;
    for (int step = 0; step <= STEPS; step++) {
        for (int function = PLAIT_FORWARD; function <= PLAIT_BACKWARD; function++)
            check(plait_call_on(module, comm, function, plait_arrays_tensors(arrays),
                                plait_arrays_count(arrays), 1));
        for (size_t number = 0; number < sizeof parameters / sizeof parameters[0]; number++) {
            float *value = floats(arrays, parameters[number][0]);
            const float *gradient = floats(arrays, parameters[number][1]);
            for (int64_t at = 0, count = length(arrays, parameters[number][0]); at < count; at++)
                value[at] -= RATE * gradient[at];
        }
        if (step % REPORT_EVERY == 0 && plait_comm_info(comm)->rank == 0)
            printf("step %3d: loss %.4f\n", step, *floats(arrays, "loss"));
    }
    printf("rank %d: x[0] = %.9g, phi[0] = %.9g\n", plait_comm_info(comm)->rank, *floats(arrays, "x"),
           *floats(arrays, "phi"));
    plait_arrays_free(arrays);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: train data_parallel_mhc.plait [TARGET]\n", stderr);
        return PLAIT_BAD_USAGE;
    }
    PlaitModule *module = compile(argv[1], argc > 2 ? argv[2] : NULL);
    PlaitCommId id;
    check(plait_comm_new_id(&id));
    const pid_t child = fork();
    if (child < 0) return PLAIT_UNAVAILABLE;

    PlaitComm *comm = NULL;
    check(plait_comm_init(&id, RANKS, child ? 0 : 1, 60, &comm));
    train(module, comm);
    plait_comm_free(comm);
    plait_module_free(module);
    int status = 0;
    return child && (waitpid(child, &status, 0) < 0 || status);
}
