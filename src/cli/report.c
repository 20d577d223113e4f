/* What the commands share in reporting: failures, pieces of JSON, and shapes and times as text. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/ranks.h"

/* Of several failures in one job, the gravest gives the status, and the first in the input is the error. */
void record_failure(Job *job, const PlaitError *error) {
    erase_progress(job);
    if (job->failure) {
        keep_failure(job->failure, error);
        job->status = job->failure->status;
        if (job->comm) plait_comm_abort(job->comm, error->message);
        return;
    }
    fflush(stdout); /* keeps the order when both streams go to one place */
    fputs(error->text, stderr);
    if (error->status > job->status) job->status = error->status;
    if (job->result && (job->status != PLAIT_BAD_INPUT || !json_object_get(job->result, "error")))
        json_object_set_new(job->result, "error",
                            json_pack("{si so so si si}", "status", (int)error->status, "message",
                                      json_text(error->message), "path", json_text(error->path), "line",
                                      error->line, "column", error->column));
}

bool succeeded(Job *job, const PlaitError *error) {
    if (!error) return true;
    record_failure(job, error);
    plait_error_free(error);
    return false;
}

bool is_sound(Job *job, const PlaitVerdict *verdict) {
    if (verdict->kind == PLAIT_SOUND) return true;
    record_failure(job, &(PlaitError){PLAIT_BAD_INPUT, verdict->summary, verdict->text, verdict->path,
                                      verdict->line, verdict->column});
    return false;
}

bool refuse(Job *job, PlaitStatus status, const char *format, ...) {
    char message[1024], text[sizeof message + 16];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    snprintf(text, sizeof text, "error: %s\n", make_printable(message));
    record_failure(job, &(PlaitError){.status = status, .message = message, .text = text});
    return false;
}

bool refuse_file(Job *job, const char *path, const char *format, ...) {
    char message[1024], text[2 * sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    snprintf(text, sizeof text - 1, "%.900s: error: %s", path, make_printable(message));
    memcpy(make_printable(text) + strlen(text), "\n", 2);
    record_failure(job, &(PlaitError){PLAIT_BAD_INPUT, message, text, .path = path});
    return false;
}

/* JSON is UTF-8, which a file's name need not be. */
json_t *json_text(const char *text) {
    if (!text) return json_null();
    json_t *string = json_string(text);
    char *plain = string ? NULL : strdup(text);
    if (!plain) return string;
    for (char *at = plain; *at; at++)
        if (*at & 0x80) *at = '?';
    string = json_string(plain);
    free(plain);
    return string;
}

json_t *json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_shape(const PlaitTensor *tensor) {
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    return shape;
}

json_t *result_list(Job *job, const char *key) {
    if (!job->result) return NULL;
    if (!json_object_get(job->result, key)) json_object_set_new(job->result, key, json_array());
    return json_object_get(job->result, key);
}

const char *array_type_text(const PlaitTensor *tensor, char *out, size_t capacity) {
    size_t length = (size_t)snprintf(out, capacity, "%s", plait_type_name(tensor->type));
    for (int axis = 0; axis < tensor->rank && length < capacity; axis++)
        length += (size_t)snprintf(out + length, capacity - length, "%s%" PRId64 "%s", axis ? ", " : "[",
                                   tensor->shape[axis], axis == tensor->rank - 1 ? "]" : "");
    return out;
}

double seconds_now(void) {
    struct timespec time = {0};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

const char *time_text(double seconds, char *out, size_t capacity) {
    const double scale = seconds >= 1 ? 1 : seconds >= 1e-3 ? 1e3 : 1e6;
    snprintf(out, capacity, "%.2f %s", seconds * scale, scale == 1 ? "s" : scale == 1e3 ? "ms" : "us");
    return out;
}

Columns columns_for(const PlaitArrays *arrays) {
    Columns columns = {0};
    for (int number = 0; number < plait_arrays_count(arrays); number++) {
        char type[TYPE_TEXT_BYTES];
        const int name_width = (int)strlen(plait_arrays_name(arrays, number));
        const int type_width =
            (int)strlen(array_type_text(&plait_arrays_tensors(arrays)[number], type, sizeof type));
        if (name_width > columns.name) columns.name = name_width;
        if (type_width > columns.type) columns.type = type_width;
    }
    return columns;
}

void print_array_heading(Columns columns, const char *name, const PlaitTensor *tensor) {
    char type[TYPE_TEXT_BYTES];
    printf("%-*s  %-*s", columns.name, name, columns.type, array_type_text(tensor, type, sizeof type));
}

void report_module(Job *job) {
    if (!job->result) return;
    const PlaitInfo *info = plait_info(job->module);
    json_object_set_new(job->result, "entry", json_text(info->entry));
    json_object_set_new(job->result, "target", json_text(info->target));
    json_object_set_new(job->result, "machine", json_text(info->machine));
    json_object_set_new(job->result, "from_cache", json_boolean(info->from_cache));
    if (!job->values[FLAG_TIME_PASSES]) return;
    json_t *steps = result_list(job, "steps");
    const PlaitStep *step = NULL;
    for (int number = 0; (step = plait_step(job->module, number)); number++)
        json_array_append_new(
            steps, json_pack("{ss ss sf}", "name", step->name, "kind", step->kind, "seconds", step->seconds));
}

void report_kernels(Job *job, long forward_calls, long other_calls) {
    if (!plait_kernel(job->module, 0)) return;
    json_t *kernels = result_list(job, "kernels");
    if (!job->result) puts("\nkernels, mean time of a call");
    const PlaitKernel *kernel = NULL;
    for (int number = 0; (kernel = plait_kernel(job->module, number)); number++) {
        const bool is_forward = kernel->function == PLAIT_FORWARD;
        const char *function = is_forward ? "forward" : "backward";
        const double seconds =
            plait_kernel_seconds(job->module, number) / (double)(is_forward ? forward_calls : other_calls);
        char time[TIME_TEXT_BYTES];
        if (job->result)
            json_array_append_new(kernels, json_pack("{so ss so}", "name", json_text(kernel->name),
                                                     "function", function, "seconds", json_number(seconds)));
        else
            printf("  %10s  %-8s  %s\n", time_text(seconds, time, sizeof time), function, kernel->name);
    }
}

void report_timers(Job *job, long calls) {
    if (!plait_timer(job->module, 0, NULL, NULL)) return;
    json_t *timers = result_list(job, "timers");
    if (!job->result) puts("\ntimers, mean time and count in a call");
    const char *name = NULL;
    double seconds = 0;
    int64_t count = 0;
    for (int number = 0; (name = plait_timer(job->module, number, &seconds, &count)); number++) {
        const double mean_seconds = seconds / (double)calls, mean_count = (double)count / (double)calls;
        char time[TIME_TEXT_BYTES], shown[TYPE_TEXT_BYTES];
        snprintf(shown, sizeof shown, "%s", name);
        if (job->result)
            json_array_append_new(timers,
                                  json_pack("{so so so}", "name", json_text(name), "seconds",
                                            json_number(mean_seconds), "count", json_number(mean_count)));
        else
            printf("  %10s  %8.10g  %s\n", time_text(mean_seconds, time, sizeof time), mean_count,
                   make_printable(shown));
    }
}
