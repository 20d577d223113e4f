/* The sample program: runs a module once on made-up inputs. Ranks, if it needs them, are threads. */
#include <string.h>

#include "target/cfamily/printer.h"

enum { DEFAULT_SIZE = 8 };

static void sample_array(Unit *unit, const Tensor *tensor) {
    const char *name = c_name(unit->module, tensor->name), *type = c_element_type(tensor->type);
    const char *count = expr_code(&(Printer){.unit = unit}, tensor_elements(unit->ctx, tensor), 1).text;
    text_printf(&unit->code, "%s *%s = calloc((size_t)(%s) + 1, sizeof(%s));\nif (!%s) return 1;\n", type,
                name, count, type, name);
    if (tensor->role != ROLE_INPUT || !dtype_is_float(tensor->type)) return;
    const bool differs = unit->module->state->communicates && !tensor->replicated;
    const Code value = cast_code(unit, (Shape){tensor->type, 1}, TYPE_F32,
                                 tight(differs ? "filled(lane + this_rank)" : "filled(lane)"));
    text_printf(&unit->code, "for (int64_t lane = 0; lane < %s; lane++) %s[lane] = %s;\n", count, name,
                value.text);
}

static void sample_sum(Unit *unit, const Tensor *tensor) {
    const char *count = expr_code(&(Printer){.unit = unit}, tensor_elements(unit->ctx, tensor), 1).text;
    const Code element = tight(format(unit->ctx, "%s[lane]", c_name(unit->module, tensor->name)));
    const Code value = cast_code(unit, (Shape){dtype_computed(tensor->type), 1}, tensor->type, element);
    text_printf(&unit->code,
                "%s{\n    double checksum = 0;\n    for (int64_t lane = 0; lane < %s; lane++) checksum += "
                "(double)%s;\n"
                "    printf(\"%%s sums to %%.9g\\n\", %s, checksum);\n}\n",
                unit->module->state->communicates ? "if (!status && !this_rank) " : "", count, value.text,
                c_string(unit->ctx, tensor->name, strlen(tensor->name)));
}

static void sample_call(Unit *unit, const Function *fn, const char *leading, Tensors *arrays,
                        Table *declared) {
    EACH (tensor, fn->arguments) {
        if (!table_add(unit->ctx, declared, (*tensor)->name)) continue;
        sample_array(unit, *tensor);
        PUSH(unit->ctx, *arrays, *tensor);
    }
    text_printf(&unit->code, "if (!status) status = %s(state%s", c_function_name(fn), leading);
    EACH (tensor, fn->arguments) text_printf(&unit->code, ", %s", c_name(unit->module, (*tensor)->name));
    text_put(&unit->code, ");\n");
}

static void sample_run(Unit *unit) {
    const Module *module = unit->module;
    const bool communicates = module->state->communicates;
    const char *prefix = c_prefix(module);
    Text *code = &unit->code, sizes = {.ctx = unit->ctx};
    code->indent++;
    text_put(code, "(void)argc, (void)argv, (void)filled;\n");
    if (communicates) text_put(code, "const int this_rank = plait_comm_info(comm)->rank;\n");
    for (int at = 0; at < module->sizes.count; at++) {
        const char *size = c_name(module, module->sizes.at[at]->name);
        text_printf(code, "const int64_t %s = argc > %d ? strtoll(argv[%d], NULL, 10) : %d;\n", size, at + 1,
                    at + 1, DEFAULT_SIZE * (communicates ? module->ranks : 1));
        text_printf(&sizes, ", %s", size);
    }
    text_printf(code, "%s_state *state = %s_init(%s%s%d);\nif (!state) return 1;\nint status = 0;\n", prefix,
                prefix, text_string(&sizes) + (sizes.length ? 2 : 0), sizes.length ? ", " : "", communicates);
    Tensors arrays = {0};
    Table declared = {0};
    const char *leading = format(unit->ctx, "%s%s", communicates ? ", comm" : "", text_string(&sizes));
    EACH (fn, module->functions) sample_call(unit, *fn, leading, &arrays, &declared);
    text_printf(code, "if (status) fprintf(stderr, \"%%s\\n\", %s_error(state, status));\n", prefix);
    EACH (tensor, arrays)
        if (tensor_is_given_back(*tensor) && !(*tensor)->saved) sample_sum(unit, *tensor);
    EACH (tensor, arrays) text_printf(code, "free(%s);\n", c_name(module, (*tensor)->name));
    text_printf(code, "%s_exit(state);\nreturn status != 0;\n", prefix);
    code->indent--;
    text_put(code, "}\n");
}

static const char starter[] =
    "typedef struct {\n"
    "    PlaitComm *comm;\n"
    "    int argc, status;\n"
    "    char **argv;\n"
    "    pthread_t thread;\n"
    "} Job;\n\n"
    "static void *start(void *data) {\n"
    "    Job *job = data;\n"
    "    job->status = run(job->comm, job->argc, job->argv);\n"
    "    if (job->status) plait_comm_abort(job->comm, \"the sample failed\");\n"
    "    return NULL;\n"
    "}\n\n"
    "int main(int argc, char **argv) {\n"
    "    static PlaitComm *comms[RANKS];\n"
    "    static Job jobs[RANKS];\n"
    "    const PlaitError *error = plait_comm_init_all(RANKS, 0, comms);\n"
    "    if (error) {\n"
    "        fputs(error->text, stderr);\n"
    "        plait_error_free(error);\n"
    "        return 1;\n"
    "    }\n"
    "    int started = 0;\n"
    "    for (; started < RANKS; started++) {\n"
    "        jobs[started] = (Job){.comm = comms[started], .argc = argc, .argv = argv};\n"
    "        if (pthread_create(&jobs[started].thread, NULL, start, &jobs[started])) break;\n"
    "    }\n"
    "    int status = started < RANKS;\n"
    "    if (status) plait_comm_abort(comms[started], \"its thread could not be started\");\n"
    "    for (int rank = 0; rank < started; rank++) {\n"
    "        pthread_join(jobs[rank].thread, NULL);\n"
    "        status |= jobs[rank].status;\n"
    "    }\n"
    "    for (int rank = 0; rank < RANKS; rank++) plait_comm_free(comms[rank]);\n"
    "    return status;\n"
    "}\n";

const char *sample_text(const Module *module) {
    static const HelperSet *const sets[] = {&scalar_helpers, NULL};
    static const Dialect plain = {.name = "c", .sets = sets};
    Unit *unit = unit_new(module, &plain);
    const bool communicates = module->state->communicates;
    const char *prefix = c_prefix(module);
    if (communicates) unit_include(unit, "<pthread.h>");
    unit_include(unit, "<stdio.h>");
    unit_include(unit, "<stdlib.h>");
    unit_include(unit, format(unit->ctx, "\"%s.h\"", prefix));
    text_put(&unit->code,
             "static float filled(int64_t at) {\n    return (float)(at * 37 % 101 + 1) / 128;\n}\n\n");
    text_put(&unit->code, communicates ? "static int run(PlaitComm *comm, int argc, char **argv) {\n"
                                       : "int main(int argc, char **argv) {\n");
    sample_run(unit);
    if (communicates) text_printf(&unit->code, "\nenum { RANKS = %d };\n\n%s", module->ranks, starter);
    return unit_text(unit,
                     format(unit->ctx, "/* Runs %s on made-up inputs%s. The arguments are its sizes. */\n",
                            prefix, communicates ? ", with a thread for each rank" : ""));
}
