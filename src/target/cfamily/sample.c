/* The sample program: runs a module once on made-up inputs. Ranks, if it needs them, are threads. */
#include <string.h>

#include "target/cfamily/dace.h"

enum { DEFAULT_SIZE = 8 };

static void sample_array(Unit *unit, const Tensor *tensor, const char *type) {
    const char *name = c_name(unit->module, tensor->name);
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
        sample_array(unit, *tensor, c_element_type((*tensor)->type));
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

static Unit *sample_unit(const Module *module) {
    static const HelperSet *const sets[] = {&scalar_helpers, NULL};
    static const Dialect plain = {.name = "c", .sets = sets};
    Unit *unit = unit_new(module, &plain);
    if (module->state->communicates) unit_include(unit, "<pthread.h>");
    unit_include(unit, "<stdio.h>");
    unit_include(unit, "<stdlib.h>");
    unit_include(unit, format(unit->ctx, "\"%s.h\"", c_prefix(module)));
    text_put(&unit->code,
             "static float filled(int64_t at) {\n    return (float)(at * 37 % 101 + 1) / 128;\n}\n\n");
    return unit;
}

const char *sample_text(const Module *module) {
    Unit *unit = sample_unit(module);
    const bool communicates = module->state->communicates;
    const char *prefix = c_prefix(module);
    text_put(&unit->code, communicates ? "static int run(PlaitComm *comm, int argc, char **argv) {\n"
                                       : "int main(int argc, char **argv) {\n");
    sample_run(unit);
    if (communicates) text_printf(&unit->code, "\nenum { RANKS = %d };\n\n%s", module->ranks, starter);
    return unit_text(unit,
                     format(unit->ctx, "/* Runs %s on made-up inputs%s. The arguments are its sizes. */\n",
                            prefix, communicates ? ", with a thread for each rank" : ""));
}

/* Sizes are wide here, so that their products are. Gives the names of those that the command line sets. */
static const char *sample_values(Unit *unit) {
    const Module *module = unit->module;
    Text names = {.ctx = unit->ctx};
    int position = 0;
    EACH (item, module->interface->parameters) {
        if (item->passing != PASSED_SYMBOL && item->passing != PASSED_SCALAR) continue;
        if (dace_by_address(module, item)) continue;
        const char *name = c_name(module, item->name), *type = dace_type(item->type);
        if (item->pinned) {
            const Scalar value = expr_cast(unit->ctx, item->type, item->pinned)->value;
            text_printf(&unit->code, "const %s %s = %s;\n", type, name,
                        constant_code(unit, item->type, value).text);
        } else if (item->passing == PASSED_SYMBOL && dtype_is_integer(item->type)) {
            position++;
            text_printf(&unit->code, "const int64_t %s = argc > %d ? strtoll(argv[%d], NULL, 10) : %d;\n",
                        name, position, position, DEFAULT_SIZE);
            text_printf(&names, " %s", name);
        } else {
            const Scalar one = expr_number(unit->ctx, item->type, 1)->value;
            text_printf(&unit->code, "const %s %s = %s;\n", type, name,
                        constant_code(unit, item->type, one).text);
        }
        if (item->unused) text_printf(&unit->code, "(void)%s;\n", name);
    }
    return text_string(&names);
}

static void sample_dace_calls(Unit *unit) {
    const Module *module = unit->module;
    const char *name = module->name, *symbols = dace_arguments(module, DACE_SYMBOLS),
               *prefix = c_prefix(module);
    const DaceStorages storages = dace_lent_storages(module);
    Text *code = &unit->code;
    text_printf(code, "\n%sHandle_t state = __dace_init_%s(%s);\nif (!state) return 1;\n", name, name,
                without_comma(symbols));
    EACH (storage, storages)
        text_printf(code,
                    "char *%s_%s = calloc(__dace_get_external_memory_size_%s(state%s) + 1, 1);\n"
                    "__dace_set_external_memory_%s(state, %s_%s%s);\n",
                    prefix, *storage, *storage, symbols, *storage, prefix, *storage, symbols);
    text_printf(code, "__program_%s(state%s);\nconst int status = __dace_exit_%s(state);\n\n", name,
                dace_arguments(module, DACE_EVERYTHING), name);
    EACH (storage, storages) text_printf(code, "free(%s_%s);\n", prefix, *storage);
}

const char *dace_sample_text(const Module *module) {
    Unit *unit = sample_unit(module);
    Text *code = &unit->code;
    text_put(code, "int main(int argc, char **argv) {\n");
    code->indent++;
    text_put(code, "(void)argc, (void)argv, (void)filled;\n");
    const char *symbols = sample_values(unit);
    Tensors arrays = {0};
    EACH (item, module->interface->parameters)
        if (dace_by_address(module, item)) PUSH(unit->ctx, arrays, dace_argument(module, item));
    EACH (tensor, arrays) sample_array(unit, *tensor, dace_type((*tensor)->type));
    sample_dace_calls(unit);
    EACH (tensor, arrays)
        if (tensor_is_given_back(*tensor)) sample_sum(unit, *tensor);
    EACH (tensor, arrays) text_printf(code, "free(%s);\n", c_name(module, (*tensor)->name));
    text_put(code, "return status;\n");
    code->indent--;
    text_put(code, "}\n");
    return unit_text(unit,
                     format(unit->ctx, "/* Runs %s on made-up inputs, through DaCe's entry points.%s%s */\n",
                            module->name, *symbols ? " Its arguments:" : "", symbols));
}
