/* Prints the elements. A file can have millions of steps, so they go straight into a buffer that is large
 * enough for the longest that they could be. */
#include "target/msccl/msccl.h"

#include <string.h>

#include "target/msccl/header.h"

enum { MAX_ELEMENT_BYTES = 200 }; /* with its closing tag, and every number at 11 characters */

#define PUT(out, literal) ((char *)memcpy(out, literal, sizeof(literal) - 1) + sizeof(literal) - 1)
#define PUT_NUMBER(out, before, number) put_number(PUT(out, before), number)

static char *put_number(char *out, int number) {
    if (number < 0) *out++ = '-';
    unsigned rest = number < 0 ? 0u - (unsigned)number : (unsigned)number;
    char *end = out + 1;
    for (unsigned higher = rest / 10; higher; higher /= 10) end++;
    for (char *digit = end; digit > out; rest /= 10) *--digit = (char)('0' + rest % 10);
    return end;
}

/* An address that the step does not use must still name a buffer. */
static char *put_step(char *out, const Step *step, int position) {
    static const char letters[] = {[AREA_INPUT] = 'i', [AREA_OUTPUT] = 'o', [AREA_SCRATCH] = 's'};
    const StepTraits *traits = &step_traits[step->kind];
    const bool waits = step->wait_block >= 0, is_nop = step->kind == STEP_NOP;
    out = PUT_NUMBER(out, "      <step s=\"", position);
    out = stpcpy(PUT(out, "\" type=\""), traits->name);
    out = PUT(out, "\" srcbuf=\"");
    *out++ = letters[traits->reads_src ? step->src_area : AREA_INPUT];
    out = PUT_NUMBER(out, "\" srcoff=\"", traits->reads_src ? step->src : -1);
    out = PUT(out, "\" dstbuf=\"");
    *out++ = letters[traits->writes_dst ? step->dst_area : AREA_OUTPUT];
    out = PUT_NUMBER(out, "\" dstoff=\"", traits->writes_dst ? step->dst : -1);
    out = PUT_NUMBER(out, "\" cnt=\"", is_nop ? 0 : step->count);
    out = PUT_NUMBER(out, "\" depid=\"", waits ? step->wait_block : -1);
    out = PUT_NUMBER(out, "\" deps=\"", waits ? step->wait_step : -1);
    out = PUT_NUMBER(out, "\" hasdep=\"", step->publishes && !is_nop);
    return PUT(out, "\"/>\n");
}

static char *put_block(Context *ctx, char *out, const Schedule *schedule, const Threadblock *block, int id) {
    out = PUT_NUMBER(out, "    <tb id=\"", id);
    out = PUT_NUMBER(out, "\" send=\"", block->send_peer);
    out = PUT_NUMBER(out, "\" recv=\"", block->recv_peer);
    out = PUT_NUMBER(out, "\" chan=\"", block->channel);
    out = PUT(out, "\">\n");
    for (int position = 0; position < block->step_count; position++) {
        PROGRESS(ctx, "writing XML", block->first_step + position, schedule->step_count);
        out = put_step(out, &schedule->steps[block->first_step + position], position);
    }
    return PUT(out, "    </tb>\n");
}

/* Microsoft's loader wants each buffer of a custom collective to be empty or as long as the loop. */
static int declared_chunks(const Collective *collective, int rank, Area area) {
    const int chunks = collective_chunks(collective, rank, area);
    return chunks && collective->kind == COLLECTIVE_CUSTOM ? collective_loop_chunks(collective) : chunks;
}

static char *put_rank(Context *ctx, char *out, const Schedule *schedule, int number) {
    const RankSchedule *rank = &schedule->ranks[number];
    out = PUT_NUMBER(out, "  <gpu id=\"", number);
    out = PUT_NUMBER(out, "\" i_chunks=\"", declared_chunks(&schedule->collective, number, AREA_INPUT));
    out = PUT_NUMBER(out, "\" o_chunks=\"", declared_chunks(&schedule->collective, number, AREA_OUTPUT));
    out = PUT_NUMBER(out, "\" s_chunks=\"", rank->scratch_chunks);
    out = PUT(out, "\">\n");
    for (int id = 0; id < rank->block_count; id++)
        out = put_block(ctx, out, schedule, &schedule->blocks[rank->first_block + id], id);
    return PUT(out, "  </gpu>\n");
}

Text msccl_write(Context *ctx, const Schedule *schedule, const Runtime *runtime) {
    msccl_check_limits(ctx, schedule, runtime);
    const char *tag = algo_tag(ctx, schedule, runtime);
    const size_t elements =
        1 + (size_t)schedule->collective.ranks + (size_t)schedule->block_count + (size_t)schedule->step_count;
    Text text = {.ctx = ctx, .capacity = strlen(tag) + elements * MAX_ELEMENT_BYTES};
    text.bytes = allocate(ctx, text.capacity, 1);
    char *out = stpcpy(text.bytes, tag);
    for (int rank = 0; rank < schedule->collective.ranks; rank++) out = put_rank(ctx, out, schedule, rank);
    text.length = (size_t)(stpcpy(out, "</algo>\n") - text.bytes);
    return text;
}
