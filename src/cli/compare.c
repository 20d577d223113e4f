/* `plait bench --check`: holds every result and gradient against the interpreter's. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/ranks.h"

/* A float is judged by the coarsest float among the arguments, whose rounding may have passed through it. */
static double float_tolerance(const PlaitModule *module) {
    static const double tolerances[] = {
        [PLAIT_F16] = 1e-2, [PLAIT_BF16] = 4e-2, [PLAIT_F32] = 1e-3, [PLAIT_F64] = 1e-9};
    double tolerance = 0;
    for (int number = 0; plait_argument(module, number); number++)
        tolerance = fmax(tolerance, tolerances[plait_argument(module, number)->type]);
    return tolerance;
}

/* The largest difference over the largest wanted value. NaNs and infinities must be in the same places. */
static double float_error(const PlaitTensor *got, const PlaitTensor *want) {
    double difference = 0, scale = 0;
    for (int64_t at = 0, count = plait_tensor_elements(want); at < count; at++) {
        const double a = plait_tensor_get(got, at), b = plait_tensor_get(want, at);
        if (isfinite(a) && isfinite(b)) {
            difference = fmax(difference, fabs(a - b));
            scale = fmax(scale, fabs(b));
        } else if (a != b && !(isnan(a) && isnan(b))) {
            return INFINITY;
        }
    }
    return scale > 0 ? difference / scale : difference;
}

static double error_between(const PlaitTensor *got, const PlaitTensor *want) {
    if (is_float(want->type)) return float_error(got, want);
    const size_t bytes = (size_t)plait_tensor_elements(want) * (size_t)plait_type_bytes(want->type);
    return memcmp(got->data, want->data, bytes) != 0 ? INFINITY : 0;
}

static bool compare_outputs(Job *job, const PlaitArrays *arguments, const PlaitArrays *wanted) {
    const double tolerance = float_tolerance(job->module);
    const Columns columns = columns_for(wanted);
    json_t *checks = result_list(job, "checks");
    if (!job->result) printf("largest error against the interpreter, relative (at most %.0e)\n", tolerance);
    int wrong = 0;
    for (int number = 0; number < plait_arrays_count(wanted); number++) {
        const char *name = plait_arrays_name(wanted, number);
        const PlaitTensor *want = &plait_arrays_tensors(wanted)[number];
        double error = error_between(plait_arrays_find(arguments, name), want);
        if (!take_largest(job, &error, 1)) return false;
        const bool agrees = error <= tolerance;
        wrong += !agrees;
        if (job->result) {
            json_array_append_new(checks,
                                  json_pack("{so so sf sb}", "name", json_text(name), "error",
                                            json_number(error), "tolerance", tolerance, "ok", agrees));
            continue;
        }
        fputs("  ", stdout);
        print_array_heading(columns, name, want);
        printf("  %7.1e  %s\n", error, agrees ? "ok" : "WRONG");
    }
    if (!job->result) putchar('\n');
    return !wrong || job->rank ||
           refuse(job, PLAIT_BAD_INPUT, "%d of %d results differ from the interpreter's", wrong,
                  plait_arrays_count(wanted));
}

/* The same options give the same sizes, and so the same seed gives the same inputs. */
bool check_against_interpreter(Job *job, const PlaitArrays *arguments) {
    plait_set_target(job->options, "interp");
    plait_set_machine(job->options, NULL);
    plait_set_split(job->options, false);
    plait_set_pipeline(job->options, false);
    plait_set_listener(job->options, NULL, NULL);
    PlaitModule *oracle = NULL;
    PlaitArrays *wanted = NULL;
    const bool agrees = succeeded(job, plait_compile(job->source, job->options, &oracle)) &&
                        succeeded(job, run_module(job, oracle, &wanted)) &&
                        compare_outputs(job, arguments, wanted);
    plait_arrays_free(wanted);
    plait_module_free(oracle);
    return agrees;
}
