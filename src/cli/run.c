/* `plait run`: compiles, runs once, and writes or sums up the results. */
#include <math.h>
#include <stdio.h>

#include "cli/cli.h"

enum { SHOWN_WHOLE = 8 }; /* a result of at most so many elements is printed as it is */

typedef struct {
    int64_t finite, others;
    double least, most, mean; /* of the finite elements */
} Summary;

static Summary summarise(const PlaitTensor *tensor) {
    Summary summary = {.least = NAN, .most = NAN};
    long double total = 0;
    for (int64_t at = 0, count = plait_tensor_elements(tensor); at < count; at++) {
        const double value = plait_tensor_get(tensor, at);
        if (!isfinite(value)) {
            summary.others++;
            continue;
        }
        if (!summary.finite || value < summary.least) summary.least = value;
        if (!summary.finite || value > summary.most) summary.most = value;
        summary.finite++;
        total += value;
    }
    summary.mean = summary.finite ? (double)(total / summary.finite) : NAN;
    return summary;
}

/* Integers of 64 bits would lose digits on their way through a double. */
static void print_element(const PlaitTensor *tensor, int64_t at) {
    if (tensor->type == PLAIT_I64)
        printf(" %lld", (long long)((const int64_t *)tensor->data)[at]);
    else if (tensor->type == PLAIT_U64)
        printf(" %llu", (unsigned long long)((const uint64_t *)tensor->data)[at]);
    else
        printf(" %.*g", is_float(tensor->type) ? 6 : 10, plait_tensor_get(tensor, at));
}

static void print_summary(const PlaitTensor *tensor) {
    const int64_t count = plait_tensor_elements(tensor);
    if (count <= SHOWN_WHOLE) {
        fputs(count ? " " : "  empty", stdout);
        for (int64_t at = 0; at < count; at++) print_element(tensor, at);
    } else {
        const Summary summary = summarise(tensor);
        if (summary.finite)
            printf("  min %.6g  mean %.6g  max %.6g", summary.least, summary.mean, summary.most);
        if (summary.others) printf("  %lld not finite", (long long)summary.others);
    }
    putchar('\n');
}

static json_t *json_summary(const char *name, const PlaitTensor *tensor) {
    const Summary summary = summarise(tensor);
    return json_pack("{so ss so so so so sI}", "name", json_text(name), "type", plait_type_name(tensor->type),
                     "shape", json_shape(tensor), "min", json_number(summary.least), "mean",
                     json_number(summary.mean), "max", json_number(summary.most), "not_finite",
                     (json_int_t)summary.others);
}

static void report_outputs(Job *job, const PlaitArrays *outputs) {
    json_t *list = result_list(job, "outputs");
    const Columns columns = columns_for(outputs);
    for (int number = 0; number < plait_arrays_count(outputs); number++) {
        const char *name = plait_arrays_name(outputs, number);
        const PlaitTensor *tensor = &plait_arrays_tensors(outputs)[number];
        if (job->result) {
            json_array_append_new(list, json_summary(name, tensor));
        } else if (!job->values[FLAG_OUTPUT]) {
            print_array_heading(columns, name, tensor);
            print_summary(tensor);
        }
    }
}

bool command_run(Job *job) {
    plait_set_default_sizes(job->options, true);
    PlaitArrays *outputs = NULL;
    const char *path = job->values[FLAG_OUTPUT];
    const bool done =
        open_files(job) && succeeded(job, plait_compile(job->source, job->options, &job->module)) &&
        succeeded(job, plait_run(job->module, job->inputs, job->seed, job->threads, &outputs)) &&
        (!path || succeeded(job, plait_arrays_save(outputs, path)));
    if (done) {
        report_module(job);
        report_outputs(job, outputs);
        report_kernels(job, 1, 1);
    }
    plait_arrays_free(outputs);
    return done;
}
