/* Collects ranks, threadblocks and steps as they come, and then lays them out in the order of their ids.
 * Nothing is allocated for what a file only claims to have. */
#include "front/xml/xml.h"

#include <string.h>

#include "front/xml/algo.h"
#include "ir/reduce_runs.h"

/* The depths of the elements. Others are passed over with all that they hold, as the runtimes do. */
typedef enum { IN_ALGO, IN_GPU, IN_TB, IN_STEP } Level;

typedef struct {
    int id;
    Site site;
    RankSchedule rank;
    int64_t declared[2]; /* i_chunks and o_chunks, by Area; -1 if it has none that is a size */
} ReadRank;

typedef struct {
    int id;
    Threadblock block;
} ReadBlock;

typedef struct {
    Context *ctx, *work;
    Schedule *schedule;
    Algo algo;
    int root;
    int depth; /* of the innermost element that is open and known */
    VEC(ReadRank) ranks;
    VEC(ReadBlock) blocks;
    VEC(Step) steps;
    int64_t scratch, longest_declared;
    bool warned_of_octal, warned_of_hasdep, warned_of_sizes;
} Reader;

#define REFUSE(reader, ...) fail((reader)->ctx, STATUS_INPUT, __VA_ARGS__)
#define WARN_ONCE(reader, flag, ...) \
    do { \
        if (!(reader)->flag) warn((reader)->ctx, __VA_ARGS__); \
        (reader)->flag = true; \
    } while (0)

static Site add_site(Reader *reader, const Element *element) {
    return site_add(reader->ctx, &reader->schedule->sites, element->pos);
}

static void check_octal(Reader *reader, const Element *element) {
    for (const char **at = element->attributes; *at; at += 2) {
        int64_t number = 0;
        if (at[1][0] == '0' && at[1][1] && read_decimal(at[1], &number) && number > 7 &&
            strcmp(*at, "name") != 0)
            WARN_ONCE(reader, warned_of_octal, element->pos,
                      "%.40s=\"%.40s\" is read as decimal here, but as octal by the runtimes", at[0], at[1]);
    }
}

static int64_t read_declared_size(Reader *reader, const Element *gpu, const char *name) {
    const char *text = attribute_or_null(gpu, name);
    int64_t chunks = 0;
    if (!text || !read_decimal(text, &chunks) || chunks < 0) return -1;
    if (chunks > reader->longest_declared) reader->longest_declared = chunks;
    return chunks;
}

static void read_gpu(Reader *reader, const Element *gpu) {
    const int id = attribute_int(gpu, "id"), declared = attribute_int(gpu, "s_chunks");
    const int scratch = declared > 0 ? declared : 0;
    if (declared < 0)
        WARN_ONCE(reader, warned_of_sizes, gpu->pos, "s_chunks is negative, which the runtimes reject");
    reader->scratch += scratch;
    if (reader->scratch > MAX_CELLS)
        REFUSE(reader, gpu->pos, "with this s_chunks, the scratch of all ranks passes the limit of %d chunks",
               MAX_CELLS);
    ReadRank read = {.id = id, .site = add_site(reader, gpu), .rank = {reader->blocks.count, 0, scratch}};
    read.declared[AREA_INPUT] = read_declared_size(reader, gpu, "i_chunks");
    read.declared[AREA_OUTPUT] = read_declared_size(reader, gpu, "o_chunks");
    PUSH(reader->work, reader->ranks, read);
}

static void read_tb(Reader *reader, const Element *tb) {
    ReadBlock read = {.id = attribute_int(tb, "id"), .block.first_step = reader->steps.count};
    read.block.send_peer = attribute_int(tb, "send");
    read.block.recv_peer = attribute_int(tb, "recv");
    read.block.channel = attribute_int(tb, "chan");
    read.block.site = add_site(reader, tb);
    PUSH(reader->work, reader->blocks, read);
    LAST(reader->ranks).rank.block_count++;
}

static StepKind read_type(Reader *reader, const Element *step) {
    const char *name = attribute_text(step, "type");
    for (StepKind kind = STEP_NOP; kind < STEP_KIND_COUNT; kind++)
        if (!strcmp(step_traits[kind].name, name)) return kind;
    if (!strcmp(name, "ra"))
        REFUSE(reader, step->pos,
               "no runtime runs a step of type 'ra': Microsoft's MSCCL loads it, and then "
               "abandons the threadblock");
    REFUSE(reader, step->pos,
           "unknown step type '%.40s'; the types are s, r, rcs, rrs, rrc, rrcs, cpy, re and nop", name);
}

static Area read_buffer(Reader *reader, const Element *step, const char *attribute) {
    static const char letters[] = "ios";
    const char *name = attribute_text(step, attribute);
    const char *letter = name[0] && !name[1] ? strchr(letters, name[0]) : NULL;
    if (!letter) REFUSE(reader, step->pos, "%s must be i, o or s, not '%.40s'", attribute, name);
    return (Area)(letter - letters);
}

static void read_step(Reader *reader, const Element *element) {
    Threadblock *block = &LAST(reader->blocks).block;
    if (attribute_number(element, "s") != block->step_count)
        REFUSE(reader, element->pos,
               "this is step %d of its threadblock, but s is %.40s; steps run in the order "
               "in which they are written",
               block->step_count, attribute_text(element, "s"));
    Step step = {.kind = (uint8_t)read_type(reader, element)};
    step.src_area = (uint8_t)read_buffer(reader, element, "srcbuf");
    step.src = attribute_int(element, "srcoff");
    step.dst_area = (uint8_t)read_buffer(reader, element, "dstbuf");
    step.dst = attribute_int(element, "dstoff");
    step.count = attribute_int(element, "cnt");
    if (step.kind == STEP_NOP) step.count = 0;
    step.wait_block = attribute_int(element, "depid");
    step.wait_step = attribute_int(element, "deps");
    if (step.wait_block < 0) step.wait_block = step.wait_step = -1;
    const int hasdep = attribute_int(element, "hasdep");
    step.publishes = hasdep == 1 && step.kind != STEP_NOP;
    if (hasdep != 0 && hasdep != 1)
        WARN_ONCE(reader, warned_of_hasdep, element->pos,
                  "hasdep is %d, which is taken as 0 here; the runtimes "
                  "reject it",
                  hasdep);
    step.site = step.send_site = add_site(reader, element);
    PUSH(reader->work, reader->steps, step);
    block->step_count++;
}

static void read_element(void *data, const Element *element) {
    static const char *const names[] = {[IN_GPU] = "gpu", [IN_TB] = "tb", [IN_STEP] = "step"};
    Reader *reader = data;
    const int depth = element->depth;
    if (depth > reader->depth + 1 || depth > IN_STEP) return;
    const bool is_known = depth == IN_ALGO || !strcmp(element->name, names[depth]);
    reader->depth = is_known ? depth : depth - 1;
    if (!is_known) return;
    check_octal(reader, element);
    switch ((Level)depth) {
    case IN_ALGO: reader->algo = read_algo(element, reader->root); break;
    case IN_GPU: read_gpu(reader, element); break;
    case IN_TB: read_tb(reader, element); break;
    case IN_STEP: read_step(reader, element); break;
    }
}

/* ---- Laying out ---- */

/* Elements that have been placed have a site. */
static void require_free_id(Reader *reader, const char *tag, Site site, int id, int count, Site taken) {
    const Pos pos = site_pos(&reader->schedule->sites, site);
    if (id < 0 || id >= count)
        REFUSE(reader, pos, "this <%s> has the id %d, but the ids must be 0 to %d, without gaps", tag, id,
               count - 1);
    if (taken)
        REFUSE(reader, pos, "this <%s> has the id %d, and so has the one on line %d", tag, id,
               site_pos(&reader->schedule->sites, taken).line);
}

/* Sizes come from nchunksperloop; a buffer that no step names may be declared as empty. */
static void check_declared_size(Reader *reader, const ReadRank *read, Area area) {
    const Collective *collective = &reader->schedule->collective;
    const int chunks = area == AREA_INPUT ? collective->input_chunks : collective->output_chunks;
    if (read->declared[area] && read->declared[area] != chunks)
        WARN_ONCE(
            reader, warned_of_sizes, site_pos(&reader->schedule->sites, read->site),
            "by nchunksperloop, %s should be %d, which is the size that is used here; a runtime may reject "
            "the file",
            area == AREA_INPUT ? "i_chunks" : "o_chunks", chunks);
}

static void lay_out_rank(Reader *reader, const ReadRank *read) {
    Schedule *schedule = reader->schedule;
    const int count = read->rank.block_count;
    Threadblock *blocks = &schedule->blocks[schedule->block_count];
    schedule->ranks[read->id] = (RankSchedule){schedule->block_count, count, read->rank.scratch_chunks};
    schedule->block_count += count;
    for (int at = 0; at < count; at++) {
        const ReadBlock *tb = &reader->blocks.at[read->rank.first_block + at];
        require_free_id(reader, "tb", tb->block.site, tb->id, count,
                        tb->id >= 0 && tb->id < count ? blocks[tb->id].site : 0);
        blocks[tb->id] = tb->block;
    }
    for (Threadblock *block = blocks; block < blocks + count; block++) {
        if (block->step_count)
            memcpy(&schedule->steps[schedule->step_count], &reader->steps.at[block->first_step],
                   (size_t)block->step_count * sizeof(Step));
        block->rank = read->id;
        block->first_step = schedule->step_count;
        schedule->step_count += block->step_count;
    }
}

static void lay_out(Reader *reader) {
    Schedule *schedule = reader->schedule;
    const int ranks = schedule->collective.ranks;
    if (reader->ranks.count != ranks)
        REFUSE(reader, schedule->pos, "ngpus is %d, but the file has %d <gpu> element%s", ranks,
               reader->ranks.count, reader->ranks.count == 1 ? "" : "s");
    ReadRank *by_id = NEW_ARRAY(reader->work, ReadRank, ranks);
    EACH (read, reader->ranks) {
        require_free_id(reader, "gpu", read->site, read->id, ranks,
                        read->id >= 0 && read->id < ranks ? by_id[read->id].site : 0);
        by_id[read->id] = *read;
        check_declared_size(reader, read, AREA_INPUT);
        check_declared_size(reader, read, AREA_OUTPUT);
    }
    schedule->ranks = NEW_ARRAY(reader->ctx, RankSchedule, ranks);
    schedule->blocks = NEW_ARRAY(reader->ctx, Threadblock, reader->blocks.count);
    schedule->steps = NEW_ARRAY(reader->ctx, Step, reader->steps.count);
    for (int rank = 0; rank < ranks; rank++) lay_out_rank(reader, &by_id[rank]);
}

Schedule *xml_read(Context *ctx, const Source *source, int root) {
    Reader reader = {.ctx = ctx, .work = context_child(ctx), .schedule = NEW(ctx, Schedule), .root = root};
    visit_elements(ctx, source, read_element, &reader);
    const Sites sites = reader.schedule->sites;
    *reader.schedule = algo_schedule(ctx, &reader.algo, reader.longest_declared);
    reader.schedule->sites = sites;
    lay_out(&reader);
    context_free(reader.work);
    const Schedule *schedule = reader.schedule;
    const BadMerge merge = find_bad_merge(schedule);
    if (merge.reason)
        warn(ctx, site_pos(&schedule->sites, schedule->steps[merge.step].site),
             "the runtimes would merge this reduce into the one before it, %s; the verdict is for the steps "
             "as "
             "they are written",
             merge.reason);
    return reader.schedule;
}
