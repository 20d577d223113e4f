/* Gives each value a place, and writes the actions. A value is stored to its results as soon as it exists,
 * stays in the slot in which it came if that holds nobody up, and gets a temporary only if it has neither. */
#include "base/number_map.h"
#include "runtime/table/dataflow.h"

#define NOWHERE_YET ((Operand){NO_BASE, 0})

/* Each piece takes two ticks: it arrives at the first, and its result is made at the second. */
typedef struct {
    Operand place;
    bool exists;
    int last_use;
    int first_result; /* one more than the number of a result that still waits for it */
} Value;

typedef struct {
    int route, last_use;
} HeldMessage;

typedef struct {
    Context *ctx, *temporary;
    const TableJob *job;
    ActionTable table;
    Value *values;
    int *next_result;
    NumberMap route_numbers;
    VEC(int) free_temporaries;
    VEC(HeldMessage) held;
    int now;
} Builder;

static Operand buffer_place(const Builder *builder, int rank, Area area, int index) {
    return (Operand){(builder->job->sees_all_ranks ? 2 * rank : 0) + (int)area,
                     index / builder->job->flow->columns};
}

static int sending_base(const Builder *builder) {
    return temporary_base(&builder->table) + 1;
}

static Operand new_temporary(Builder *builder) {
    const int index = builder->free_temporaries.count
                          ? builder->free_temporaries.at[--builder->free_temporaries.count]
                          : builder->table.temporaries++;
    return (Operand){temporary_base(&builder->table), index};
}

static void forget_if_done(Builder *builder, Content content) {
    Value *value = &builder->values[content];
    if (value->last_use > builder->now || value->place.base != temporary_base(&builder->table)) return;
    PUSH(builder->temporary, builder->free_temporaries, value->place.index);
    value->place = NOWHERE_YET;
}

static void emit_copy(Builder *builder, Content value, Operand to, Operand also) {
    PUSH(builder->ctx, builder->table.actions,
         (Action){ACT_COPY,
                  {builder->job->flow->column[value]},
                  to,
                  also,
                  builder->values[value].place,
                  NOWHERE_YET});
}

/* The place of the value's next result, once any input that lies there and is still needed has been moved
 * away. */
static Operand claim_result(Builder *builder, Content value) {
    const int number = builder->values[value].first_result - 1;
    if (number < 0) return NOWHERE_YET;
    builder->values[value].first_result = builder->next_result[number];
    const Result *result = &builder->job->results.at[number];
    const Content under = builder->job->in_place ? input_under(builder->job->flow, result) : UNWRITTEN;
    Value *input = &builder->values[under];
    const bool is_there = input->place.base == buffer_place(builder, result->rank, AREA_INPUT, 0).base;
    if (under != value && is_there && input->last_use > builder->now) {
        const Operand refuge = new_temporary(builder);
        emit_copy(builder, under, refuge, NOWHERE_YET);
        input->place = refuge;
    }
    return buffer_place(builder, result->rank, AREA_OUTPUT, result->index);
}

/* Puts the value in its results and in `slot`, if there is one. `is_new`: it is a sum that must first be
 * made. `must_last`: it needs a place of its own. */
static void store(Builder *builder, Content value, Operand slot, bool is_new, bool must_last) {
    const Dataflow *flow = builder->job->flow;
    const Operand old = builder->values[value].place;
    Operand home = claim_result(builder, value);
    if (home.base == NO_BASE && must_last) home = new_temporary(builder);
    const Operand to = home.base != NO_BASE ? home : slot;
    const Operand also = home.base == NO_BASE   ? NOWHERE_YET
                         : slot.base != NO_BASE ? slot
                                                : claim_result(builder, value);
    if (to.base == NO_BASE) return;
    if (is_new) {
        const ContentSum sum = operands_of(flow, value);
        PUSH(builder->ctx, builder->table.actions,
             (Action){ACT_REDUCE,
                      {flow->column[value]},
                      to,
                      also,
                      builder->values[sum.left].place,
                      builder->values[sum.right].place});
    } else {
        emit_copy(builder, value, to, also);
    }
    if (home.base != NO_BASE && old.base != temporary_base(&builder->table))
        builder->values[value].place = home;
    while (builder->values[value].first_result) {
        const Operand next = claim_result(builder, value);
        emit_copy(builder, value, next, claim_result(builder, value));
    }
}

/* ---- Events ---- */

static int route_number(Builder *builder, Endpoint route) {
    int *number =
        number_map_at(builder->temporary, &builder->route_numbers,
                      key_of_two(route.peer, 2 * route.lane + route.sends), builder->table.routes.count);
    if (*number == builder->table.routes.count) {
        PUSH(builder->ctx, builder->table.routes, route);
        PUSH(builder->ctx, builder->table.messages, 0);
    }
    return *number;
}

static void emit_on_route(Builder *builder, ActionKind kind, int route, Operand message) {
    PUSH(builder->ctx, builder->table.actions,
         (Action){kind, {route}, message, NOWHERE_YET, NOWHERE_YET, NOWHERE_YET});
}

/* A message may stay in its slot past its own step only if the sender never needs that slot within the slice.
 */
static void take_piece(Builder *builder, Content content, Operand slot, int event_end) {
    Value *value = &builder->values[content];
    if (value->exists || builder->job->flow->column[content] == DEAD) return;
    HeldMessage *message = &LAST(builder->held);
    const bool may_stay = builder->table.messages.at[message->route] <= CONNECTION_SLOTS;
    value->exists = true;
    value->place = slot;
    store(builder, content, NOWHERE_YET, false, !may_stay && value->last_use > event_end);
    if (value->place.base == slot.base && value->last_use > message->last_use)
        message->last_use = value->last_use;
}

static void make_piece(Builder *builder, Content content, Operand slot, bool adds) {
    Value *value = &builder->values[content];
    if (builder->job->flow->column[content] == DEAD) return;
    const bool is_new = !value->exists;
    value->exists = true;
    store(builder, content, slot, is_new, is_new && value->last_use > builder->now);
    forget_if_done(builder, content);
    if (!adds) return;
    forget_if_done(builder, operands_of(builder->job->flow, content).left);
    forget_if_done(builder, operands_of(builder->job->flow, content).right);
}

/* Each route's slots go back in the order in which they came. */
static void release_messages(Builder *builder) {
    int kept = 0;
    EACH (message, builder->held) {
        bool is_needed = message->last_use > builder->now;
        for (int at = 0; at < kept && !is_needed; at++)
            is_needed = builder->held.at[at].route == message->route;
        if (is_needed)
            builder->held.at[kept++] = *message;
        else
            emit_on_route(builder, ACT_RELEASE, message->route, NOWHERE_YET);
    }
    builder->held.count = kept;
}

static void build_event(Builder *builder, const Event *event) {
    const bool receives = event->in.peer != NO_PEER, sends = event->out.peer != NO_PEER;
    const int arrival = receives ? builder->table.base_count++ : NO_BASE,
              departure = sends ? sending_base(builder) : NO_BASE;
    const int end = builder->now + 2 * event->count;
    if (receives) {
        PUSH(builder->temporary, builder->held, (HeldMessage){.route = route_number(builder, event->in)});
        emit_on_route(builder, ACT_AWAIT, LAST(builder->held).route, (Operand){arrival, event->count});
    }
    if (sends)
        emit_on_route(builder, ACT_RESERVE, route_number(builder, event->out),
                      (Operand){departure, event->count});
    for (int at = 0; at < event->count; at++) {
        builder->now++;
        if (receives) take_piece(builder, event->pieces[at].received, (Operand){arrival, at}, end);
        builder->now++;
        make_piece(builder, event->pieces[at].result, (Operand){departure, at}, event->adds);
    }
    if (sends)
        emit_on_route(builder, ACT_POST, route_number(builder, event->out),
                      (Operand){departure, event->count});
    release_messages(builder);
}

static void count_message(Builder *builder, Endpoint route) {
    if (route.peer == NO_PEER) return;
    const int number = route_number(builder, route);
    builder->table.messages.at[number]++;
}

static void find_last_uses(Builder *builder) {
    const Dataflow *flow = builder->job->flow;
    int now = 0;
    EACH (event, builder->job->events) {
        count_message(builder, event->in);
        count_message(builder, event->out);
        for (const Piece *piece = event->pieces; piece < event->pieces + event->count; piece++) {
            now += 2;
            if (flow->column[piece->result] == DEAD) continue;
            builder->values[piece->result].last_use = now;
            if (!event->adds) continue;
            const ContentSum sum = operands_of(flow, piece->result);
            builder->values[sum.left].last_use = builder->values[sum.right].last_use = now;
        }
    }
}

static void place_inputs_and_results(Builder *builder) {
    const TableJob *job = builder->job;
    const Contents *contents = &job->flow->values;
    for (Content value = 0; value < job->flow->value_count; value++)
        builder->values[value].place = NOWHERE_YET;
    for (Content input = 1; !content_is_sum(contents, input); input++) {
        const Origin origin = content_origin(contents, input);
        if (job->sees_all_ranks || origin.rank == job->flow->rank)
            builder->values[input] = (Value){
                .place = buffer_place(builder, origin.rank, AREA_INPUT, origin.index), .exists = true};
    }
    for (int number = job->results.count - 1; number >= 0; number--) {
        builder->next_result[number] = builder->values[job->results.at[number].value].first_result;
        builder->values[job->results.at[number].value].first_result = number + 1;
    }
}

ActionTable build_table(Context *ctx, const TableJob *job) {
    Builder builder = {.ctx = ctx, .temporary = context_child(ctx), .job = job};
    builder.table.buffer_count = job->sees_all_ranks ? 2 * job->flow->collective.ranks : 2;
    builder.table.base_count = sending_base(&builder) + 1;
    builder.values = NEW_ARRAY(builder.temporary, Value, job->flow->value_count);
    builder.next_result = NEW_ARRAY(builder.temporary, int, job->results.count);
    place_inputs_and_results(&builder);
    find_last_uses(&builder);
    EACH (event, job->events) build_event(&builder, event);
    builder.table.plain_count = builder.table.actions.count;
    EACH (result, job->results) {
        if (builder.values[result->value].first_result)
            fail_bug(ctx, "a table leaves out a result of its schedule");
        const Operand place = buffer_place(&builder, result->rank, AREA_OUTPUT, result->index);
        PUSH(ctx, builder.table.actions,
             (Action){ACT_AVERAGE,
                      {job->flow->column[result->value]},
                      place,
                      NOWHERE_YET,
                      NOWHERE_YET,
                      NOWHERE_YET});
    }
    context_free(builder.temporary);
    return builder.table;
}
