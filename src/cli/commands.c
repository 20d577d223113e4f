/* The commands that run nothing: build, opt, explain and targets. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

bool has_file(Job *job) {
    return job->files.count || refuse(job, PLAIT_BAD_USAGE, "no file was given: plait %s %s",
                                      job->command->name, job->command->usage);
}

void report_file(Job *job, json_t *files, const char *name) {
    const char *folder = job->values[FLAG_OUTPUT];
    if (job->result)
        json_array_append_new(files, json_text(name));
    else
        printf("%s%s%s\n", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

bool open_inputs(Job *job) {
    const char *inputs = job->values[FLAG_INPUT];
    if (inputs && !succeeded(job, plait_arrays_open(inputs, &job->inputs))) return false;
    plait_set_inputs(job->options, job->inputs);
    return true;
}

bool open_files(Job *job) {
    return has_file(job) && succeeded(job, plait_source_read(job->files.at[0], &job->source)) &&
           open_inputs(job);
}

bool take_inputs_of_rank(Job *job, int rank) {
    if (!job->ranks || !job->inputs) return true;
    if (job->all_inputs)
        plait_arrays_free(job->inputs);
    else
        job->all_inputs = job->inputs;
    const PlaitError *error =
        plait_inputs_of_rank(job->source, job->options, job->all_inputs, rank, &job->inputs);
    plait_set_inputs(job->options, job->inputs);
    return succeeded(job, error);
}

bool command_build(Job *job) {
    const char *folder = job->values[FLAG_OUTPUT];
    if (!folder) return refuse(job, PLAIT_BAD_USAGE, "`plait build` needs a folder for its files: -o DIR");
    bool is_collective = false;
    if (!open_files(job) || !choose_half(job, &is_collective)) return false;
    if (is_collective) return build_collective(job);
    if (!take_inputs_of_rank(job, -1) ||
        !succeeded(job, plait_generate(job->source, job->options, &job->module)) ||
        !succeeded(job, plait_write_files(job->module, folder)))
        return false;
    report_module(job);
    json_t *files = result_list(job, "files");
    const PlaitFile *file = NULL;
    for (int number = 0; (file = plait_file(job->module, number)); number++)
        report_file(job, files, file->name);
    return true;
}

static bool print_text(Job *job, PlaitTextKind kind, const char *key) {
    const char *text = NULL;
    if (!succeeded(job, plait_module_text(job->module, kind, &text))) return false;
    report_module(job);
    if (job->result)
        json_object_set_new(job->result, key, json_text(text));
    else
        fputs(text, stdout);
    return true;
}

static void list_passes(Job *job) {
    json_t *passes = result_list(job, "passes");
    for (int number = 0; plait_pass_name(number); number++) {
        const char *name = plait_pass_name(number), *summary = plait_pass_summary(number);
        if (job->result)
            json_array_append_new(passes, json_pack("{ss ss}", "name", name, "summary", summary));
        else
            printf("%-20s  %s\n", name, summary);
    }
}

bool command_opt(Job *job) {
    if (job->values[FLAG_LIST_PASSES]) {
        list_passes(job);
        return true;
    }
    const char *until = job->values[FLAG_UNTIL];
    if (until && job->values[FLAG_PASSES])
        return refuse(job, PLAIT_BAD_USAGE, "give -p or --until, not both");
    return open_files(job) && take_inputs_of_rank(job, -1) &&
           succeeded(job, until ? plait_apply_until(job->source, job->options, until, &job->module)
                                : plait_apply_passes(job->source, job->options, job->passes, job->pass_count,
                                                     &job->module)) &&
           print_text(job, PLAIT_TEXT_IR, "ir");
}

static json_t *json_remark(const PlaitRemark *remark) {
    return json_pack("{ss so so so so so si si}", "topic", remark->topic, "function",
                     json_text(remark->function), "kernel", json_text(remark->kernel), "subject",
                     json_text(remark->subject), "text", json_text(remark->text), "path",
                     json_text(remark->path), "line", remark->line, "column", remark->column);
}

bool command_explain(Job *job) {
    bool is_collective = false;
    if (!open_files(job) || !choose_half(job, &is_collective)) return false;
    if (is_collective) return explain_collective(job);
    plait_set_default_sizes(job->options, true);
    if (!take_inputs_of_rank(job, -1) ||
        !succeeded(job, plait_generate(job->source, job->options, &job->module)))
        return false;
    if (job->values[FLAG_DOT]) return print_text(job, PLAIT_TEXT_GRAPHVIZ, "dot");
    if (!job->result) return print_text(job, PLAIT_TEXT_EXPLANATION, NULL);
    report_module(job);
    json_t *remarks = result_list(job, "remarks");
    for (int number = 0; plait_remark(job->module, number); number++)
        json_array_append_new(remarks, json_remark(plait_remark(job->module, number)));
    return true;
}

/* Adds to the JSON object, or ends the line of text. */
static void report_probe(json_t *object, const PlaitError *obstacle) {
    if (object) {
        json_object_set_new(object, "runs_here", json_boolean(!obstacle));
        json_object_set_new(object, "reason", json_text(obstacle ? obstacle->message : NULL));
    } else {
        puts(obstacle ? obstacle->message : "runs here");
    }
}

static void report_machines(json_t *list, const char *target, const char *default_machine) {
    for (int number = 0; default_machine && plait_machine_name(number); number++) {
        const char *name = plait_machine_name(number);
        const bool is_default = !strcmp(name, default_machine);
        const PlaitError *obstacle = plait_target_probe(target, name);
        if (!obstacle || obstacle->status != PLAIT_BAD_USAGE) { /* else the target does not plan for it */
            json_t *object = list ? json_pack("{ss sb}", "name", name, "default", is_default) : NULL;
            if (!list) printf("        %-10s %-9s  ", name, is_default ? "(default)" : "");
            report_probe(object, obstacle);
            json_array_append_new(list, object);
        }
        plait_error_free(obstacle);
    }
}

static void report_blas(Job *job) {
    char path[PATH_MAX];
    const PlaitError *obstacle = plait_blas_probe(path, sizeof path);
    if (job->result)
        json_object_set_new(job->result, "blas",
                            json_pack("{so so}", "path", json_text(obstacle ? NULL : path), "reason",
                                      json_text(obstacle ? obstacle->message : NULL)));
    else
        printf("\nBLAS: %s%s\n", obstacle ? "none: " : "", obstacle ? obstacle->message : path);
    plait_error_free(obstacle);
}

bool command_targets(Job *job) {
    json_t *targets = result_list(job, "targets");
    for (int number = 0; plait_target_name(number); number++) {
        const char *name = plait_target_name(number), *summary = plait_target_summary(number);
        json_t *object =
            targets ? json_pack("{ss ss s[]}", "name", name, "summary", summary, "machines") : NULL;
        if (!targets) printf("%-6s  %s: ", name, summary);
        const PlaitError *obstacle = plait_target_probe(name, NULL);
        report_probe(object, obstacle);
        plait_error_free(obstacle);
        report_machines(json_object_get(object, "machines"), name, plait_target_machine(number));
        json_array_append_new(targets, object);
    }
    report_blas(job);
    return true;
}
