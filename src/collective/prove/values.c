/* Runs a schedule on symbolic contents. With no races, any order of completion gives the same ones. */
#include "collective/prove/proof.h"

#include "collective/prove/outcome.h"

typedef struct {
    Proof *proof;
    const Collective *placement;
    Contents contents;
    int (*first_cell)[3]; /* by rank and Area; all scratch follows the collective's cells */
    Content *cells;
    Content *messages; /* all that are sent, one after another */
    int sent;
    int *message_of; /* by receiving step: where its message begins */
} Machine;

static bool step_adds(const Step *step) {
    const StepTraits *traits = &step_traits[step->kind];
    return traits->receives + traits->reads_src + traits->reads_dst == 2;
}

static int cell_of(const Machine *machine, int step, Address address) {
    const Proof *proof = machine->proof;
    return machine->first_cell[proof->schedule->blocks[proof->links.block_of[step]].rank][address.area] +
           address.index;
}

static void set_up(Machine *machine, Context *work) {
    const Schedule *schedule = machine->proof->schedule;
    const Collective *placement = machine->placement;
    int cells = collective_cell_count(placement), sums = 0, sent = 0;
    machine->first_cell = allocate(work, (size_t)placement->ranks, sizeof *machine->first_cell);
    for (int rank = 0; rank < placement->ranks; rank++) {
        for (Area area = AREA_INPUT; area <= AREA_OUTPUT; area++)
            machine->first_cell[rank][area] = collective_cell(placement, rank, (Address){area, 0});
        machine->first_cell[rank][AREA_SCRATCH] = cells;
        cells += schedule->ranks[rank].scratch_chunks;
    }
    for (int at = 0; at < schedule->step_count; at++) {
        const Step *step = &schedule->steps[at];
        if (step_adds(step)) sums += step->count;
        if (step_traits[step->kind].sends) sent += step->count;
    }
    machine->contents = (Contents){
        work, placement->ranks, placement->input_chunks, {NEW_ARRAY(work, ContentSum, sums), 0, sums}};
    machine->cells = NEW_ARRAY(work, Content, cells);
    machine->messages = NEW_ARRAY(work, Content, sent);
    machine->message_of = NEW_ARRAY(work, int, schedule->step_count);
    place_given_inputs(placement, &machine->contents, machine->cells);
}

static bool step_writes(const Machine *machine, int at, int cell) {
    const Step *step = &machine->proof->schedule->steps[at];
    if (!step_traits[step->kind].writes_dst) return false;
    const int first = cell_of(machine, at, step_dst(step));
    return cell >= first && cell < first + step->count;
}

static bool convict_unwritten(const Machine *machine, int at, Address address) {
    Proof *proof = machine->proof;
    for (int turn = 0; turn < proof->schedule->step_count; turn++) {
        const int writer = proof->order[turn];
        if (writer == at || !step_writes(machine, writer, cell_of(machine, at, address))) continue;
        tell(&proof->open, step_pos(proof, writer), "%s writes it, but only later", step_name(proof, writer));
        break;
    }
    return convict(&proof->open, VERDICT_WRONG_RESULT, step_pos(proof, at),
                   "%s reads %s, which nothing has written", step_name(proof, at),
                   chunks_name(proof->open.work, address, 1));
}

/* NULL after a verdict. */
static const Content *load(const Machine *machine, int at, Address first) {
    const Content *cells = &machine->cells[cell_of(machine, at, first)];
    for (int offset = 0; offset < machine->proof->schedule->steps[at].count; offset++)
        if (cells[offset] == UNWRITTEN) {
            convict_unwritten(machine, at, (Address){first.area, first.index + offset});
            return NULL;
        }
    return cells;
}

static bool execute(Machine *machine, int at) {
    Proof *proof = machine->proof;
    const Step *step = &proof->schedule->steps[at];
    const StepTraits *traits = &step_traits[step->kind];
    const Content *operands[3] = {0};
    int count = 0;
    if (traits->receives) operands[count++] = &machine->messages[machine->message_of[at]];
    if (traits->reads_src) operands[count++] = load(machine, at, step_src(step));
    if (traits->reads_dst && operands[0]) operands[count++] = load(machine, at, step_dst(step));
    if (!count) return true;
    if (!operands[0] || !operands[count - 1]) return false;

    Content *dst = traits->writes_dst ? &machine->cells[cell_of(machine, at, step_dst(step))] : NULL;
    if (traits->sends) machine->message_of[proof->links.receiver[at]] = machine->sent;
    for (int offset = 0; offset < step->count; offset++) {
        Content value = operands[0][offset];
        if (count == 2) value = content_add(&machine->contents, value, operands[1][offset]);
        if (dst) dst[offset] = value;
        if (traits->sends) machine->messages[machine->sent++] = value;
    }
    Verdict *verdict = &proof->open.verdict;
    if (dst && step->dst_area == AREA_INPUT && !machine->placement->in_place && !verdict->overwrites_input) {
        verdict->overwrites_input = true;
        verdict->overwrite_pos = step_pos(proof, at);
    }
    return true;
}

static Culprit culprit(const Proof *proof, int step) {
    return (Culprit){step_pos(proof, step), step_name(proof, step)};
}

static Culprit last_writer(const void *history, int cell) {
    const Proof *proof = ((const Machine *)history)->proof;
    for (int turn = proof->schedule->step_count - 1; turn >= 0; turn--)
        if (step_writes(history, proof->order[turn], cell)) return culprit(proof, proof->order[turn]);
    return (Culprit){0};
}

static Culprit adder(const void *history, int sum_number) {
    const Proof *proof = ((const Machine *)history)->proof;
    for (const int *at = proof->order;; at++) {
        const Step *step = &proof->schedule->steps[*at];
        if (step_adds(step)) sum_number -= step->count;
        if (sum_number < 0) return culprit(proof, *at);
    }
}

bool check_values(Proof *proof, const Collective *placement) {
    const Schedule *schedule = proof->schedule;
    Context *work = context_child(proof->open.work);
    Machine machine = {.proof = proof, .placement = placement};
    set_up(&machine, work);
    bool is_right = true;
    for (int turn = 0; is_right && turn < schedule->step_count; turn++) {
        PROGRESS(work, "following the data", turn, schedule->step_count);
        is_right = execute(&machine, proof->order[turn]);
    }
    const Outcome outcome = {placement, &machine.contents, machine.cells, schedule->pos,
                             &machine,  last_writer,       adder};
    is_right = is_right && check_outcome(&proof->open, &outcome);
    context_free(work);
    return is_right;
}
