/* The split-all-reduce pass. An all-reduce is a reduce-scatter and then an all-gather. Row-wise work on its
 * total and on other replicated values moves between the two, where each rank has only its own rows to do.
 *
 * The work must leave at most one value to gather, and none larger than the total. Values that it saves for
 * backward stay with their rank, so backward must share out its own work on them in the same way. Everything
 * is decided before anything is rewritten. */
#include "base/text.h"
#include "tensor/passes.h"
#include "tensor/split/split.h"

/* Of the nodes that one region may have, and of the cuts through it that are tried. */
enum { MAX_MEMBERS = 256, MAX_CUTS = 8 };

typedef struct {
    Context *ctx;
    Survey *backward; /* NULL if there is none */
    const Tensor *total;
    const char *reason; /* why the first cut would not do */
} Splitter;

static bool refuse(Splitter *splitter, const char *reason) {
    if (!splitter->reason) splitter->reason = reason;
    return false;
}

static const Expr *row_bytes(Context *ctx, const Tensor *tensor, DType type) {
    const Expr *bytes = expr_index(ctx, dtype_bytes(type));
    for (int at = 1; at < tensor->rank; at++) bytes = expr_mul(ctx, bytes, tensor->shape[at]);
    return bytes;
}

static bool is_seed(const Region *region, const Tensor *tensor) {
    EACH (seed, region->seeds)
        if (*seed == tensor) return true;
    return false;
}

/* Gradients are wide even where their values are not. */
static bool adds_no_traffic(Splitter *splitter, const Region *region, bool for_gradients) {
    Context *ctx = splitter->ctx;
    if (!region->needed.count) return true;
    const Tensor *needed = region->needed.at[0], *total = splitter->total;
    if (region->needed.count > 1 || is_seed(region, needed))
        return refuse(splitter, format(ctx, "'%s' is needed whole as well", needed->name));
    const Expr *room =
        expr_sub(ctx, row_bytes(ctx, total, for_gradients ? dtype_computed(total->type) : total->type),
                 row_bytes(ctx, needed, needed->type));
    return (needed->type != TYPE_INDEX && index_not_negative(ctx, room, (Axes){0})) ||
           refuse(splitter, format(ctx, "'%s' would have to be gathered, and may be larger", needed->name));
}

static Tensors saved_inputs(const Splitter *splitter, Tensors saved) {
    Tensors inputs = {0};
    EACH (output, saved)
        EACH (input, splitter->backward->fn->arguments)
            if ((*input)->name == (*output)->name) PUSH(splitter->ctx, inputs, *input);
    return inputs;
}

static Region *best_region(Splitter *splitter, Survey *survey, Tensors seeds, bool from_saved);

static bool backward_follows(Splitter *splitter, Region *region) {
    const Tensors seeds = splitter->backward ? saved_inputs(splitter, region->saved) : (Tensors){0};
    if (!seeds.count) return true;
    Splitter inner = *splitter;
    region->backward = best_region(&inner, splitter->backward, seeds, true);
    return region->backward ||
           refuse(splitter,
                  format(splitter->ctx, "the backward function needs '%s' whole", seeds.at[0]->name));
}

/* The longest run of row-wise work from the seeds that can be shared out; or NULL. */
static Region *best_region(Splitter *splitter, Survey *survey, Tensors seeds, bool from_saved) {
    const Numbers needs = region_needs(region_grow(survey, seeds, MAX_MEMBERS));
    for (int count = needs.count - 1, cuts = 0; count > 0 && cuts < MAX_CUTS; count--) {
        if (needs.at[count] > 1) continue;
        cuts++;
        Region *region = region_grow(survey, seeds, count);
        region_close(region);
        if (adds_no_traffic(splitter, region, from_saved) &&
            (from_saved || backward_follows(splitter, region)))
            return region;
    }
    refuse(splitter, needs.count == 1
                         ? "no row-wise work on replicated values follows it"
                         : "it is needed whole as well, or several results would have to be gathered");
    return NULL;
}

/* ---- Deciding, and saying so ---- */

static const char *work_text(Context *ctx, const Region *region) {
    enum { MAX_NAMED = 6 };
    const Survey *survey = region->survey;
    Text text = {.ctx = ctx};
    int count = 0;
    EACH (member, region->members) {
        Tensors defined = {0};
        if (survey->nodes->at[*member]->kind != NODE_EXCHANGE)
            node_defines(ctx, survey->nodes->at[*member], &defined);
        if (defined.count && count++ < MAX_NAMED)
            text_printf(&text, "%s%s", count > 1 ? ", " : "", defined.at[0]->name);
    }
    if (count > MAX_NAMED) text_printf(&text, " and %d more", count - MAX_NAMED);
    if (region->needed.count) text_printf(&text, "; then an all-gather of %s", region->needed.at[0]->name);
    return text_string(&text);
}

static void claim(Region *region) {
    Survey *survey = region->survey;
    EACH (member, region->members) {
        survey->owners[*member] = region;
        if (*member > region->last) region->last = *member;
        if (survey->nodes->at[*member]->kind == NODE_EXCHANGE)
            remark(
                survey->fn, TOPIC_COLLECTIVE, NULL, node_output(survey->nodes->at[*member]),
                "all-reduce split: only its reduce-scatter is left, since work that is shared out reads it");
    }
}

static void accept(Context *ctx, Region *region, int number) {
    Survey *survey = region->survey;
    const Exchange *exchange = &survey->nodes->at[number]->exchange;
    const Algorithm *named = exchange->algorithm;
    survey->owners[number] = region;
    region->gather = named ? named->gather : NULL;
    claim(region);
    remark(survey->fn, TOPIC_COLLECTIVE, NULL, exchange->output,
           "all-reduce split%s: a reduce-scatter; then each rank computes its rows of %s",
           named ? format(ctx, " into the two halves of '%s'", named->name) : "", work_text(ctx, region));
    if (!region->backward) return;
    claim(region->backward);
    remark(region->backward->survey->fn, TOPIC_COLLECTIVE, NULL, region->backward->seeds.at[0],
           "each rank saved only its rows, and computes its rows of %s", work_text(ctx, region->backward));
}

static const char *obstacle(const Module *module, const Exchange *exchange) {
    const Tensor *total = exchange->output;
    if (exchange->whole) return "the call says split = false, or it is a small gradient";
    if (module->ranks == 1) return "there is one rank";
    if (!total->rank || expr_integer_or(total->shape[0], module->ranks) < module->ranks)
        return "it has fewer rows than there are ranks";
    if (exchange->algorithm && !exchange->algorithm->scatter)
        return format(module->ctx, "'%s' is not a reduce-scatter of equal shares followed by an all-gather",
                      exchange->algorithm->name);
    return NULL;
}

static void decide(Survey *survey, int number, Survey *backward) {
    Context *ctx = survey->fn->module->ctx;
    const Node *node = survey->nodes->at[number];
    if (node->kind != NODE_EXCHANGE || node->exchange.kind != COLLECTIVE_ALLREDUCE || survey->owners[number])
        return;
    Splitter splitter = {ctx, backward, node->exchange.output, obstacle(survey->fn->module, &node->exchange)};
    Tensors seeds = {0};
    PUSH(ctx, seeds, node->exchange.output);
    Region *region = splitter.reason ? NULL : best_region(&splitter, survey, seeds, false);
    if (region)
        accept(ctx, region, number);
    else
        remark(survey->fn, TOPIC_COLLECTIVE, NULL, splitter.total, "all-reduce kept whole: %s",
               splitter.reason);
}

static void split_all_reduces(Module *module, const PassOptions *options) {
    if (!module->ranks || options->no_split) return;
    if (module->functions.count > 2)
        fail(module->ctx, STATUS_USAGE, NOWHERE,
             "all-reduces are split in a forward and a backward function, no more");
    const Surveys forward = survey_function(module->functions.at[0]);
    const Surveys backward =
        module->functions.count > 1 ? survey_function(module->functions.at[1]) : (Surveys){0};
    EACH (survey, forward)
        for (int at = 0; at < (*survey)->nodes->count; at++)
            decide(*survey, at, backward.count ? backward.at[0] : NULL);
    EACH (survey, backward)
        for (int at = 0; at < (*survey)->nodes->count; at++) decide(*survey, at, NULL);
    EACH (survey, forward) share_out(*survey);
    EACH (survey, backward) share_out(*survey);
}

const Pass pass_split_all_reduce = {
    .name = "split-all-reduce",
    .summary = "share out row-wise work between the reduce-scatter and the all-gather of an all-reduce",
    .level = LEVEL_GRAPH,
    .spoils = ALL_ANALYSES,
    .on_module = split_all_reduces,
};
