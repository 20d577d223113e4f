/* Running a graph. A temporary has memory from the outermost node that defines it to the last that reads it.
 */
#include "ir/graph.h"
#include "ir/interpret/run.h"

typedef struct {
    Buffer *initial, *current, *next, *final, *history;
} CarryBuffers;

typedef VEC(struct Step) Steps;

typedef struct Step {
    const Node *node;
    int first_mention, end_mention;
    Domain domain; /* the axes, or a repeat's counter */
    Store store;
    VEC(CarryBuffers) carries;
    Steps body;
    Guard guard;
    Buffer *input, *output; /* of an exchange */
} Step;

static CarryBuffers translate_carry(Run *run, const Carry *carry) {
    return (CarryBuffers){buffer_of(run, carry->initial), buffer_of(run, carry->current),
                          buffer_of(run, carry->next), buffer_of(run, carry->final),
                          carry->history ? buffer_of(run, carry->history) : NULL};
}

static Steps translate_nodes(Run *run, Nodes nodes) {
    Steps steps = {0};
    EACH (each, nodes) {
        const Node *node = *each;
        Step step = {.node = node, .first_mention = run->mentions.count};
        run->pos = node->pos;
        switch (node->kind) {
        case NODE_COMPUTE:
            step.domain = translate_axes(run, node->compute.axes);
            step.store =
                translate_store(run, node->compute.place, node->compute.reducer, node->compute.value, true);
            break;
        case NODE_REPEAT:
            PUSH(run->ctx, step.domain, translate_axis(run, node->repeat.counter));
            EACH (carry, node->repeat.carries) PUSH(run->ctx, step.carries, translate_carry(run, carry));
            step.body = translate_nodes(run, node->repeat.body);
            break;
        case NODE_CHECK: step.guard = translate_check(run, &node->check); break;
        case NODE_EXCHANGE:
            step.input = buffer_of(run, node->exchange.input);
            step.output = buffer_of(run, node->exchange.output);
            break;
        }
        step.end_mention = run->mentions.count;
        PUSH(run->ctx, steps, step);
    }
    return steps;
}

static void run_compute(Run *run, const Step *step) {
    const Store *store = &step->store;
    if (store->reducer != OP_NONE)
        for (int64_t at = 0; at < store->place.access.buffer->elements; at++) store_reset(run, store, at);
    for (bool more = domain_first(run, step->domain); more; more = domain_next(step->domain))
        store_run(run, store);
}

static void run_step(Run *run, const Step *step);

static void run_repeat(Run *run, const Step *step) {
    EACH (carry, step->carries) buffer_copy(carry->current, 0, carry->initial);
    for (bool more = domain_first(run, step->domain); more; more = domain_next(step->domain)) {
        EACH (carry, step->carries)
            if (carry->history) buffer_copy(carry->history, *step->domain.at[0].var, carry->current);
        EACH (inner, step->body) run_step(run, inner);
        EACH (carry, step->carries) buffer_copy(carry->current, 0, carry->next);
    }
    EACH (carry, step->carries) buffer_copy(carry->final, 0, carry->current);
}

static void run_step(Run *run, const Step *step) {
    run->pos = step->node->pos;
    switch (step->node->kind) {
    case NODE_COMPUTE: run_compute(run, step); break;
    case NODE_REPEAT: run_repeat(run, step); break;
    case NODE_CHECK: guard_run(run, &step->guard); break;
    case NODE_EXCHANGE: exchange_run(run, &step->node->exchange, step->input, step->output); break;
    }
}

void run_graph(Run *run) {
    const Steps steps = translate_nodes(run, run->fn->nodes);
    /* A mention after those of all nodes keeps an update's memory to the end. */
    EACH (argument, run->fn->arguments)
        if ((*argument)->update) buffer_of(run, (*argument)->update);
    EACH (step, steps) {
        for (int at = step->first_mention; at < step->end_mention; at++)
            buffer_acquire(run, run->mentions.at[at]);
        run_step(run, step);
        for (int at = step->first_mention; at < step->end_mention; at++) {
            Buffer *buffer = run->mentions.at[at];
            buffer_drop_totals(buffer);
            if (buffer->last_mention == at) buffer_release(buffer);
        }
    }
    EACH (argument, run->fn->arguments)
        if ((*argument)->update)
            buffer_copy(buffer_of(run, *argument), 0, buffer_of(run, (*argument)->update));
}
