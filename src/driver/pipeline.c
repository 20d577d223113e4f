/* The order of every pass. A target's own passes follow these. */
#include "driver/pipeline.h"

#include <string.h>

#include "plan/passes.h"
#include "tensor/passes.h"

typedef enum { ALWAYS, FOR_GRADIENTS, WITH_RANKS, FOR_CODE } When;

/* clang-format off */
static const struct {
    const Pass *pass;
    When when;
} steps[] = {
    {&pass_simplify, ALWAYS},
    {&pass_common_values, ALWAYS},
    {&pass_dead_values, ALWAYS},
    {&pass_differentiate, FOR_GRADIENTS},
    {&pass_simplify, FOR_GRADIENTS},
    {&pass_common_values, FOR_GRADIENTS},
    {&pass_dead_values, FOR_GRADIENTS},
    {&pass_split_all_reduce, WITH_RANKS},
    {&pass_drop_algorithms, WITH_RANKS},
    {&pass_lower_graph, FOR_CODE},

    {&pass_validate, FOR_CODE},
    {&pass_raise_control_flow, FOR_CODE},
    {&pass_forward_scalars, FOR_CODE},
    {&pass_count_loops, FOR_CODE},
    {&pass_guard_subscripts, FOR_CODE},
    {&pass_infer_types, FOR_CODE},
    {&pass_expand_library, FOR_CODE},
    {&pass_infer_types, FOR_CODE},
    {&pass_copy_to_map, FOR_CODE},
    {&pass_form_nests, FOR_CODE},
    {&pass_forward_copies, FOR_CODE},
    {&pass_call_blas, FOR_CODE},

    {&pass_split_axes, FOR_CODE},
    {&pass_form_fma, FOR_CODE},
    {&pass_unroll_short, FOR_CODE},
    {&pass_inline, FOR_CODE},
    {&pass_write_in_place, FOR_CODE},
    {&pass_roll_loops, FOR_CODE},
    {&pass_pipeline, FOR_CODE},
    {&pass_lower_transfers, FOR_CODE},
    {&pass_spread_maps, FOR_CODE},
    {&pass_few_rows, FOR_CODE},
    {&pass_fuse_rows, FOR_CODE},
    {&pass_shadow_results, FOR_CODE},
    {&pass_fuse_stages, FOR_CODE},
    {&pass_merge_maps, FOR_CODE},
    {&pass_lay_out, FOR_CODE},
    {&pass_write_out_phases, FOR_CODE},
    {&pass_split_ranges, FOR_CODE},
    {&pass_unswitch, FOR_CODE},
    {&pass_pack, FOR_CODE},
    {&pass_vectorise, FOR_CODE},
    {&pass_prefetch, FOR_CODE},
    {&pass_lower_tasklets, FOR_CODE},
    {&pass_keep_scalars, FOR_CODE},
    {&pass_share_values, FOR_CODE},
    {&pass_dead_stores, FOR_CODE},
    {&pass_stream_stores, FOR_CODE},
    {&pass_assign_streams, FOR_CODE},
    {&pass_hoist_allocations, FOR_CODE},

    {&pass_collect_metadata, FOR_CODE},
    {&pass_analyse_allocation, FOR_CODE},
    {&pass_lower_allocations, FOR_CODE},
    {&pass_lower_memlets, FOR_CODE},
    {&pass_name_strides, FOR_CODE},
    {&pass_split_files, FOR_CODE},
};
/* clang-format on */

PassManager pipeline_manager(PassOptions options) {
    static const Analysis *const analyses[ANALYSIS_COUNT] = {[ANALYSIS_USES] = &analysis_uses,
                                                             [ANALYSIS_METADATA] = &analysis_metadata,
                                                             [ANALYSIS_ALLOCATION] = &analysis_allocation};
    return (PassManager){.analyses = analyses, .options = options};
}

/* Graph passes can simply run again. A plan goes on after the first step that its stage names; one that
 * has been printed lacks only its files. */
static int first_step(const Module *module) {
    if (module->functions.at[0]->level == LEVEL_GRAPH) return 0;
    const Pass *last = module->stage ? pipeline_pass_named(module->stage) : NULL;
    if (!last || last->level == LEVEL_GRAPH) last = &pass_lower_graph;
    for (int at = 0; at < COUNT_OF(steps); at++)
        if (steps[at].pass == last) return at + 1;
    return COUNT_OF(steps);
}

static int end_of_steps(const Module *module, const Target *target) {
    if (!target->last_common) return COUNT_OF(steps);
    for (int at = COUNT_OF(steps); at > 0; at--)
        if (steps[at - 1].pass == target->last_common) return at;
    fail(module->ctx, STATUS_USAGE, NOWHERE, "target '%s' is to follow '%s', which is not a common pass",
         target->name, target->last_common->name);
}

typedef VEC(const Pass *) Passes;

static Passes passes_to_run(const Module *module, const Target *target, bool gradients) {
    const bool differentiates = gradients && module->functions.count == 1,
               makes_code = target->passes != NULL;
    if (differentiates && first_step(module) > 0)
        fail(module->ctx, STATUS_USAGE, NOWHERE,
             "gradients are derived from a graph, and this is already a plan");
    const bool runs[] = {[ALWAYS] = true,
                         [FOR_GRADIENTS] = differentiates,
                         [WITH_RANKS] = module->ranks > 0,
                         [FOR_CODE] = makes_code};
    Passes passes = {0};
    for (int at = first_step(module), end = end_of_steps(module, target); at < end; at++)
        if (runs[steps[at].when]) PUSH(module->ctx, passes, steps[at].pass);
    for (const Pass *const *pass = target->passes; makes_code && *pass; pass++)
        PUSH(module->ctx, passes, *pass);
    return passes;
}

static Passes edited(Context *ctx, Passes passes, PipelineEdit edit, const Target *target) {
    Passes out = {0};
    const Pass *anchor = edit.anchor;
    EACH (pass, passes) {
        if (*pass == anchor && !edit.after) PUSH(ctx, out, edit.pass);
        if (edit.anchor || *pass != edit.pass) PUSH(ctx, out, *pass);
        if (*pass == anchor && edit.after) PUSH(ctx, out, edit.pass);
        if (*pass == anchor) anchor = NULL;
    }
    if (anchor)
        fail(ctx, STATUS_USAGE, NOWHERE,
             "pass '%s' is to run %s '%s', which target '%s' does not run for this input", edit.pass->name,
             edit.after ? "after" : "before", anchor->name, target->name);
    return out;
}

void pipeline_run(PassManager *manager, Module *module, const Target *target, bool gradients,
                  PipelineEdits edits) {
    Passes passes = passes_to_run(module, target, gradients);
    EACH (edit, edits) passes = edited(module->ctx, passes, *edit, target);
    manager->rearranged = edits.count;
    EACH (pass, passes) pass_run(manager, module, *pass);
}

enum { MAX_PASSES = 128 };

static void add_once(const Pass **list, int *count, const Pass *pass) {
    for (int at = 0; at < *count; at++)
        if (list[at] == pass) return;
    if (*count < MAX_PASSES) list[(*count)++] = pass;
}

const Pass *pipeline_pass_at(int number) {
    const Pass *list[MAX_PASSES];
    int count = 0;
    for (int at = 0; at < COUNT_OF(steps); at++) add_once(list, &count, steps[at].pass);
    for (int at = 0; target_at(at); at++)
        for (const Pass *const *pass = target_at(at)->passes; pass && *pass; pass++)
            add_once(list, &count, *pass);
    return number >= 0 && number < count ? list[number] : NULL;
}

const Pass *pipeline_pass_named(const char *name) {
    for (int number = 0; pipeline_pass_at(number); number++)
        if (!strcmp(pipeline_pass_at(number)->name, name)) return pipeline_pass_at(number);
    return NULL;
}
