/* Fills the templates with a schedule's figures and tables. */
#include "target/mpi/write.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "target/cfamily/names.h"
#include "target/mpi/actions.h"
#include "target/mpi/template_files.h"

enum {
    MAX_STEM = 100,
    SAMPLE_ELEMENTS = 1 << 18,
    MAX_TABLE = 1 << 21, /* rows; a C compiler takes minutes and gigabytes for that many */
    MAX_TAG = 32767      /* the least that MPI guarantees */
};

typedef struct {
    const char *key, *value;
} Field;

static const char *fill(Context *ctx, const char *template, const Field *fields) {
    Text text = {.ctx = ctx};
    for (const char *mark; (mark = strchr(template, '@'));) {
        const size_t length = strcspn(mark + 1, "@");
        const Field *field = fields;
        while (field->key && (strlen(field->key) != length || strncmp(field->key, mark + 1, length) != 0))
            field++;
        if (!field->key) fail_bug(ctx, "a template has the unknown field %.*s", (int)length, mark + 1);
        text_append(&text, template, (size_t)(mark - template));
        text_append(&text, field->value, strlen(field->value));
        template = mark + length + 2;
    }
    text_append(&text, template, strlen(template));
    return text_string(&text);
}

/* It is only ever used with a suffix, so it can clash with no keyword, and with no header. */
static const char *stem_of(Context *ctx, const char *name) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    char stem[MAX_STEM + 1] = "";
    for (int at = 0; at < MAX_STEM && name[at]; at++)
        stem[at] = (char)(strchr(letters, name[at]) || strchr("0123456789", name[at]) ? name[at] : '_');
    return format(ctx, *stem && strchr(letters, *stem) ? "%s" : "collective%s", stem);
}

static void check_limits(Context *ctx, const Schedule *schedule) {
    const Collective *collective = &schedule->collective;
    if (schedule->step_count > MAX_TABLE)
        fail(ctx, STATUS_INPUT, schedule->pos, "this has %d steps, and target 'mpi' takes at most %d",
             schedule->step_count, MAX_TABLE);
    if (collective->kind == COLLECTIVE_CUSTOM && collective->ranks * collective->output_chunks > MAX_TABLE)
        fail(ctx, STATUS_INPUT, schedule->pos,
             "the outputs of this custom collective have %d chunks, and target 'mpi' takes at most %d",
             collective->ranks * collective->output_chunks, MAX_TABLE);
    for (const Threadblock *block = schedule->blocks; block < schedule->blocks + schedule->block_count;
         block++)
        if (block->channel > MAX_TAG)
            fail(ctx, STATUS_INPUT, schedule->pos,
                 "this uses channel %d, but channels become MPI's tags, which end at %d", block->channel,
                 MAX_TAG);
}

/* ---- Tables ---- */

static const char *const zone_names[ZONE_COUNT] = {"INPUT", "OUTPUT", "SCRATCH", "INCOMING", "OUTGOING"};

static void print_action(Text *text, const Action *action) {
    const char *to = zone_names[action->to.zone], *from = zone_names[action->from.zone];
    if (action->kind == ACTION_SEND)
        text_printf(text, "    SEND(%s, %d, %d, %d, %d, %d),\n", from, action->from.index, action->count,
                    action->peer, action->tag, action->request);
    else if (action->kind == ACTION_RECEIVE)
        text_printf(text, "    RECEIVE(%s, %d, %d, %d, %d),\n", to, action->to.index, action->count,
                    action->peer, action->tag);
    else if (action->kind == ACTION_WAIT)
        text_printf(text, "    WAIT(%d),\n", action->request);
    else
        text_printf(text, "    %s(%s, %d, %d, %s, %d),\n", action->kind == ACTION_COPY ? "COPY" : "REDUCE",
                    to, action->to.index, action->count, from, action->from.index);
}

static const char *step_tables(Context *ctx, const RankActions *ranks, int rank_count) {
    Text text = {.ctx = ctx};
    for (int rank = 0; rank < rank_count; rank++) {
        text_printf(&text, "static const Step steps_%d[] = {\n", rank);
        EACH (action, ranks[rank].actions) print_action(&text, action);
        text_put(&text, "    END,\n};\n\n");
    }
    text_put(&text, "static const Part parts[RANKS] = {\n");
    for (int rank = 0; rank < rank_count; rank++) {
        const int *chunks = ranks[rank].chunks;
        text_printf(&text, "    {steps_%d, %d, {%d, %d, %d, %d, %d}},\n", rank, ranks[rank].requests,
                    chunks[0], chunks[1], chunks[2], chunks[3], chunks[4]);
    }
    text_put(&text, "};");
    return text_string(&text);
}

static const char *custom_expectation(Context *ctx, const Sequence *sequence) {
    const Collective *collective = &sequence->schedule->collective;
    if (!collective->output_chunks) return "(void)rank, (void)share;\n    return 0;";
    const uint64_t *weights = output_weights(ctx, sequence);
    Text text = {.ctx = ctx};
    text_put(&text, "static const uint64_t weights[RANKS][OUTPUT_SHARES] = {\n");
    for (int rank = 0; rank < collective->ranks; rank++) {
        for (int chunk = 0; chunk < collective->output_chunks; chunk++)
            text_printf(&text, "%s0x%016" PRIx64 "u",
                        !chunk      ? "        {"
                        : chunk % 4 ? ", "
                                    : ",\n         ",
                        *weights++);
        text_put(&text, "},\n");
    }
    text_put(&text, "    };\n    return weights[rank][share];");
    return text_string(&text);
}

/* ---- The collectives ---- */

static const struct {
    const char *promise, *in_place, *expectation;
    bool reduces;
} kinds[] = {
    [COLLECTIVE_ALLREDUCE] = {"Every rank gets the reduction of all inputs",
                              "the input is taken from `recvbuf`",
                              "(void)rank;\n    return total_weight(share);", true},
    [COLLECTIVE_ALLGATHER] = {"Every rank gets each rank's input, in order",
                              "the input is this rank's share of `recvbuf`",
                              "(void)rank;\n    return weight(share, 0);", false},
    [COLLECTIVE_REDUCESCATTER] = {"Rank r gets the reduction of share r of all inputs",
                                  "the input is taken from `recvbuf`, and the result goes to its start",
                                  "(void)share;\n    return total_weight(rank);", true},
    [COLLECTIVE_ALLTOALL] = {"Share s of rank r's output is share r of rank s's input",
                             "the input is taken from `recvbuf`", "return weight(share, rank);", false},
    [COLLECTIVE_BROADCAST] = {"Every rank gets the root's input", "the input is taken from `recvbuf`",
                              "(void)rank;\n    return weight(ROOT, share);", false},
    [COLLECTIVE_REDUCE] = {"The root gets the reduction of all inputs",
                           "the root's input is taken from `recvbuf`",
                           "return rank == ROOT ? total_weight(share) : 0;", true},
    [COLLECTIVE_GATHER] = {"The root gets each rank's input, in order",
                           "the root's input is its share of `recvbuf`",
                           "return rank == ROOT ? weight(share, 0) : 0;", false},
    [COLLECTIVE_SCATTER] = {"Rank r gets share r of the root's input",
                            "which here stands for the root's `recvbuf`, the root gets nothing",
                            "(void)share;\n    return weight(ROOT, rank);", false},
    [COLLECTIVE_CUSTOM] = {"A share is one of its chunks; those that it does not write stay as they are",
                           "the input is taken from `recvbuf`", NULL, false},
};

static bool has_reduction(const Schedule *schedule) {
    for (const Step *step = schedule->steps; step < schedule->steps + schedule->step_count; step++)
        if (step_traits[step->kind].reads_src &&
            (step_traits[step->kind].receives || step->kind == STEP_REDUCE))
            return true;
    return false;
}

static int longest_run(const Schedule *schedule, int share_chunks) {
    int longest = share_chunks;
    for (const Step *step = schedule->steps; step < schedule->steps + schedule->step_count; step++)
        if (step->kind != STEP_NOP && step->count > longest) longest = step->count;
    return longest;
}

static const char *number(Context *ctx, int value) {
    return format(ctx, "%d", value);
}

void mpi_write(Context *ctx, const Schedule *schedule, bool overwrites_input, MpiFile files[MPI_FILE_COUNT]) {
    check_limits(ctx, schedule);
    const Collective *collective = &schedule->collective;
    const CollectiveKind kind = collective->kind;
    const bool is_custom = kind == COLLECTIVE_CUSTOM;
    const int share_chunks = is_custom ? 1 : collective_chunk_factor(collective);
    const Sequence sequence = sequence_new(ctx, schedule);
    const char *stem = stem_of(ctx, schedule->name);
    const Field fields[] = {
        {"stem", stem},
        {"title", c_comment_text(ctx, schedule->name, strlen(schedule->name))},
        {"kind", collective_kind_name(kind)},
        {"promise", kinds[kind].promise},
        {"in_place", kinds[kind].in_place},
        {"ranks", number(ctx, collective->ranks)},
        {"root", number(ctx, collective_is_rooted(kind) ? collective->root : -1)},
        {"input_shares", number(ctx, collective->input_chunks / share_chunks)},
        {"output_shares", number(ctx, collective->output_chunks / share_chunks)},
        {"share_chunks", number(ctx, share_chunks)},
        {"whole_count",
         number(ctx, share_chunks * (SAMPLE_ELEMENTS / collective_loop_chunks(collective) + 1))},
        {"longest_run", number(ctx, longest_run(schedule, share_chunks))},
        {"only_root_gives", number(ctx, kind == COLLECTIVE_BROADCAST || kind == COLLECTIVE_SCATTER)},
        {"only_root_gets", number(ctx, kind == COLLECTIVE_REDUCE || kind == COLLECTIVE_GATHER)},
        {"gathers", number(ctx, kind == COLLECTIVE_ALLGATHER || kind == COLLECTIVE_GATHER)},
        {"scatters", number(ctx, kind == COLLECTIVE_REDUCESCATTER || kind == COLLECTIVE_SCATTER)},
        {"reduces", number(ctx, is_custom ? has_reduction(schedule) : kinds[kind].reduces)},
        {"is_custom", number(ctx, is_custom)},
        {"one_buffer", number(ctx, collective->in_place)},
        {"overwrites_input", number(ctx, overwrites_input)},
        {"tables", step_tables(ctx, actions_of(ctx, &sequence), collective->ranks)},
        {"expectation", is_custom ? custom_expectation(ctx, &sequence) : kinds[kind].expectation},
        {NULL, NULL}};
    files[0] = (MpiFile){format(ctx, "%s_mpi.h", stem), fill(ctx, mpi_collective_h_in, fields)};
    files[1] = (MpiFile){format(ctx, "%s_mpi.c", stem), fill(ctx, mpi_collective_c_in, fields)};
    files[2] = (MpiFile){"main.c", fill(ctx, mpi_main_c_in, fields)};
    files[3] = (MpiFile){"CMakeLists.txt", fill(ctx, mpi_CMakeLists_txt_in, fields)};
}
