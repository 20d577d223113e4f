/* Runs a schedule on symbols, to learn which value each step moves and each output ends with. */
#include "runtime/table/dataflow.h"

#include "base/number_map.h"

typedef struct {
    Context *ctx;
    const Schedule *schedule;
    Links links;
    Dataflow *flow;
    NumberMap sums;
    Content *cells, **scratch;
    const Piece **pieces; /* of each step */
    int *lane;            /* of each block that sends */
} Tracer;

static Content *memory_at(const Tracer *tracer, int rank, int area, int index) {
    if (area == AREA_SCRATCH) return &tracer->scratch[rank][index];
    return &tracer->cells[collective_cell(&tracer->schedule->collective, rank, (Address){(Area)area, index})];
}

static Content sum_of(Tracer *tracer, Content one, Content other) {
    const Content left = one < other ? one : other, right = one < other ? other : one;
    Content *sum = number_map_at(tracer->ctx, &tracer->sums, key_of_two(left, right), UNWRITTEN);
    if (*sum == UNWRITTEN) *sum = content_add(&tracer->flow->values, left, right);
    return *sum;
}

static Piece trace_piece(Tracer *tracer, int number, int rank, int offset) {
    const Step *step = &tracer->schedule->steps[number];
    const StepTraits *traits = &step_traits[step->kind];
    const Content received =
        traits->receives ? tracer->pieces[tracer->links.sender[number]][offset].result : UNWRITTEN;
    const Content src =
        traits->reads_src ? *memory_at(tracer, rank, step->src_area, step->src + offset) : UNWRITTEN;
    const Content other =
        traits->reads_dst ? *memory_at(tracer, rank, step->dst_area, step->dst + offset) : received;
    const Content result = src && other ? sum_of(tracer, src, other) : src ? src : other;
    if (traits->writes_dst) *memory_at(tracer, rank, step->dst_area, step->dst + offset) = result;
    return (Piece){received, result};
}

static void trace_step(Tracer *tracer, int number) {
    const Step *step = &tracer->schedule->steps[number];
    const StepTraits *traits = &step_traits[step->kind];
    const int block = tracer->links.block_of[number];
    const Threadblock *owner = &tracer->schedule->blocks[block];
    if (step->kind == STEP_NOP) return;
    Piece *pieces = NEW_ARRAY(tracer->ctx, Piece, step->count);
    for (int offset = 0; offset < step->count; offset++)
        pieces[offset] = trace_piece(tracer, number, owner->rank, offset);
    tracer->pieces[number] = pieces;
    if (traits->sends && step->count > tracer->flow->widest) tracer->flow->widest = step->count;
    if (owner->rank != tracer->flow->rank || step->kind == STEP_COPY) return;

    Event event = {{.peer = NO_PEER},
                   {.peer = NO_PEER},
                   traits->reads_src && step->kind != STEP_SEND,
                   pieces,
                   step->count};
    if (traits->receives)
        event.in = (Endpoint){owner->recv_peer, tracer->lane[tracer->links.upstream[block]], false};
    if (traits->sends) event.out = (Endpoint){owner->send_peer, tracer->lane[block], true};
    PUSH(tracer->ctx, tracer->flow->events, event);
}

static void start_tracer(Tracer *tracer) {
    const Schedule *schedule = tracer->schedule;
    const Collective *collective = &schedule->collective;
    tracer->cells = NEW_ARRAY(tracer->ctx, Content, collective_cell_count(collective));
    tracer->scratch = NEW_ARRAY(tracer->ctx, Content *, collective->ranks);
    tracer->pieces = NEW_ARRAY(tracer->ctx, const Piece *, schedule->step_count);
    tracer->lane = NEW_ARRAY(tracer->ctx, int, schedule->block_count);
    for (int rank = 0; rank < collective->ranks; rank++) {
        tracer->scratch[rank] = NEW_ARRAY(tracer->ctx, Content, schedule->ranks[rank].scratch_chunks);
        for (Origin origin = {rank, 0}; origin.index < collective->input_chunks; origin.index++)
            if (collective_gives(collective, origin))
                *memory_at(tracer, rank, AREA_INPUT, origin.index) =
                    content_of_origin(&tracer->flow->values, origin);
    }
    NumberMap lanes = {0};
    for (int block = 0; block < schedule->block_count; block++) {
        const Threadblock *owner = &schedule->blocks[block];
        tracer->lane[block] =
            (*number_map_at(tracer->ctx, &lanes, key_of_two(owner->rank, owner->send_peer), 0))++;
    }
}

static void collect_results(const Tracer *tracer) {
    const Collective *collective = &tracer->schedule->collective;
    for (int rank = 0; rank < collective->ranks; rank++)
        for (int index = 0; index < collective_chunks(collective, rank, AREA_OUTPUT); index++) {
            const Result result = {rank, index, *memory_at(tracer, rank, AREA_OUTPUT, index)};
            if (collective->kind == COLLECTIVE_CUSTOM
                    ? result.value != UNWRITTEN
                    : collective_wants(collective, rank, index).rank_count > 0)
                PUSH(tracer->ctx, tracer->flow->results, result);
        }
}

/* In a right schedule, all the terms of a result come from its own column. Columns may therefore differ in
 * length, and any count runs without padding. */
static void find_columns(Context *ctx, Dataflow *flow) {
    flow->value_count = contents_first_sum(&flow->values) + flow->values.sums.count;
    flow->column = NEW_ARRAY(ctx, int, flow->value_count);
    for (Content value = 0; value < flow->value_count; value++) flow->column[value] = DEAD;
    EACH (result, flow->results) flow->column[result->value] = result->index % flow->columns;
    for (Content sum = flow->value_count - 1; content_is_sum(&flow->values, sum); sum--)
        if (flow->column[sum] != DEAD)
            flow->column[operands_of(flow, sum).left] = flow->column[operands_of(flow, sum).right] =
                flow->column[sum];
}

const Dataflow *dataflow_of(Context *ctx, const Schedule *schedule, int rank) {
    const Collective *collective = &schedule->collective;
    Dataflow *flow = NEW(ctx, Dataflow);
    *flow = (Dataflow){
        .collective = *collective,
        .rank = rank,
        .columns = collective->kind == COLLECTIVE_CUSTOM ? 1 : collective_chunk_factor(collective),
        .values = {.ctx = ctx, .ranks = collective->ranks, .input_chunks = collective->input_chunks},
        .widest = 1,
    };
    Tracer tracer = {.ctx = ctx, .schedule = schedule, .links = schedule_links(ctx, schedule), .flow = flow};
    start_tracer(&tracer);
    const int *order = order_steps(ctx, schedule, &tracer.links);
    for (int at = 0; at < schedule->step_count; at++) trace_step(&tracer, order[at]);
    collect_results(&tracer);
    find_columns(ctx, flow);
    return flow;
}

int dataflow_widest_message(const Dataflow *flow) {
    return flow->widest;
}

Content input_under(const Dataflow *flow, const Result *result) {
    Collective in_place = flow->collective;
    in_place.in_place = true;
    const Origin origin = {result->rank,
                           collective_cell(&in_place, result->rank, (Address){AREA_OUTPUT, result->index}) -
                               collective_cell(&in_place, result->rank, (Address){AREA_INPUT, 0})};
    const bool exists = origin.index >= 0 && origin.index < in_place.input_chunks;
    return exists && collective_gives(&flow->collective, origin) ? content_of_origin(&flow->values, origin)
                                                                 : UNWRITTEN;
}
