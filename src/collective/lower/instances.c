/* Instances: k copies of a schedule, each on its own k-th of the data.
 *
 * Inputs and outputs are cut into runs of equal length, and each run becomes k runs side by side, one for
 * each instance. That moves data about within a run, which is right only if the collective treats a run as a
 * whole. */
#include "collective/lower/lowering.h"

static int gcd(int one, int other) {
    while (other) {
        const int rest = one % other;
        one = other;
        other = rest;
    }
    return one < 0 ? -one : one;
}

static bool is_next_to(const Contributions *before, const Contributions *after) {
    if (before->count != after->count) return false;
    for (int at = 0; at < after->count; at++) {
        const Contribution left = before->at[at], right = after->at[at];
        if (left.origin.rank != right.origin.rank || left.origin.index + 1 != right.origin.index ||
            left.times != right.times)
            return false;
    }
    return true;
}

/* Shortens `run` until each run of the buffer ends as a sum of whole runs of inputs. */
static int fit_run_to_buffer(Context *ctx, const Contents *contents, const Content *buffer, int length,
                             int run) {
    Contributions before = {0}, terms = {0};
    for (int index = 0; index < length && run > 1; index++) {
        content_expand(ctx, contents, buffer[index], &terms);
        if (!is_next_to(&before, &terms)) run = gcd(run, index);
        EACH (term, terms) run = gcd(run, term->origin.index - index);
        const Contributions spare = before;
        before = terms;
        terms = spare;
    }
    return run;
}

/* By what the program does rather than what it promises, since a postcondition may leave things out. */
static int longest_custom_run(Context *ctx, const ChunkProgram *program) {
    const Collective *collective = &program->collective;
    Context *temporary = context_child(ctx);
    int run = gcd(collective->input_chunks, collective->output_chunks);
    for (int rank = 0; rank < collective->ranks; rank++) {
        for (int index = 1; index < collective->input_chunks; index++)
            if (collective_gives(collective, (Origin){rank, index}) !=
                collective_gives(collective, (Origin){rank, index - 1}))
                run = gcd(run, index);
        for (Area area = AREA_INPUT; area <= AREA_OUTPUT; area++)
            run = fit_run_to_buffer(temporary, &program->contents,
                                    &program->cells[collective_cell(collective, rank, (Address){area, 0})],
                                    collective_chunks(collective, rank, area), run);
    }
    context_free(temporary);
    return run;
}

/* The count of every transfer of inputs and outputs, if there is one and they start at its multiples; else 0.
 */
static int common_width(const ChunkProgram *program) {
    int width = 0;
    EACH (transfer, program->transfers) {
        const ChunkPlace ends[] = {transfer->from, transfer->to};
        for (int end = 0; end < COUNT_OF(ends); end++) {
            if (ends[end].buffer >= AREA_SCRATCH) continue;
            if ((width && transfer->count != width) || ends[end].index % transfer->count) return 0;
            width = transfer->count;
        }
    }
    return width;
}

int choose_interleave(Context *ctx, const ChunkProgram *program, LowerSettings settings) {
    const Collective *collective = &program->collective;
    if (settings.instances == 1) return collective_loop_chunks(collective);
    const int longest = collective->kind == COLLECTIVE_CUSTOM ? longest_custom_run(ctx, program)
                                                              : collective_chunk_factor(collective);
    const int width = settings.interleaved ? common_width(program) : 0;
    return width && longest % width == 0 ? width : longest;
}

/* ---- The collective that the instances implement together ---- */

/* The same content, of part `part` of each chunk. Each part has its own copy of the sums. */
static Content content_of_part(const Contents *whole, const Contents *parts, Content content, int part) {
    if (content == UNWRITTEN) return UNWRITTEN;
    if (content_is_sum(whole, content))
        return contents_first_sum(parts) + part * whole->sums.count + content - contents_first_sum(whole);
    const Origin origin = content_origin(whole, content);
    const int part_count = parts->input_chunks / whole->input_chunks;
    return content_of_origin(parts, (Origin){origin.rank, origin.index * part_count + part});
}

static void scale_postcondition(Context *ctx, const Collective *whole, Collective *scaled, int instances) {
    const Contents *contents = whole->custom.contents;
    Contents *parts = NEW(ctx, Contents);
    *parts = (Contents){.ctx = ctx, .ranks = scaled->ranks, .input_chunks = scaled->input_chunks};
    for (int part = 0; part < instances; part++)
        EACH (sum, contents->sums)
            content_add(parts, content_of_part(contents, parts, sum->left, part),
                        content_of_part(contents, parts, sum->right, part));
    scaled->custom.contents = parts;
    scaled->custom.wanted = NEW_ARRAY(ctx, Content, collective_cell_count(scaled));
    for (int cell = 0; cell < collective_cell_count(scaled); cell++)
        scaled->custom.wanted[cell] =
            content_of_part(contents, parts, whole->custom.wanted[cell / instances], cell % instances);
}

Collective collective_of_instances(Context *ctx, const ChunkProgram *program, int instances) {
    const Collective *whole = &program->collective;
    if (whole->kind != COLLECTIVE_CUSTOM)
        return collective_standard(ctx, program->pos, whole->kind, whole->ranks,
                                   (int64_t)collective_chunk_factor(whole) * instances, whole->in_place,
                                   whole->root);
    Collective scaled =
        collective_custom(ctx, program->pos, whole->ranks, (int64_t)whole->input_chunks * instances,
                          (int64_t)whole->output_chunks * instances, whole->in_place);
    if (whole->custom.given) {
        scaled.custom.given = NEW_ARRAY(ctx, bool, collective_cell_count(&scaled));
        for (int cell = 0; cell < collective_cell_count(&scaled); cell++)
            scaled.custom.given[cell] = whole->custom.given[cell / instances];
    }
    if (whole->custom.wanted) scale_postcondition(ctx, whole, &scaled, instances);
    return scaled;
}
