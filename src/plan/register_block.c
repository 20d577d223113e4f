/* Choosing how far to unroll each axis of a nest. Every block that fits the registers is priced with a
 * small model of a core (two vector operations, two loads and one store a cycle), and the cheapest for each
 * iteration wins. Unrolling pays by sharing loads and by overlapping the latency of sums. */
#include <math.h>

#include "plan/blocking.h"
#include "plan/rows.h"

enum {
    MAX_UNROLL = 8,
    MAX_BLOCK_INSTRUCTIONS = 96,
    MAX_BLOCKED_AXES = 4,
    SUM_LATENCY = 4,
    ISSUE_WIDTH = 4,
    LOOP_INSTRUCTIONS = 1,
    CACHE_WAYS = 8,
    MIN_STREAM_LENGTH = 512
};

typedef struct {
    unsigned axes; /* a bit for each loop that moves it, counting from the innermost */
    double cost;
    double widening; /* the arithmetic that follows each load, however many iterations then use it */
    bool writes, in_registers;
    bool jumps; /* a vector in another cache line at each iteration of the innermost loop */
} Operand;

typedef struct {
    const Machine *machine;
    Blocking *blocking;
    VEC(Operand) operands;
    double arithmetic;
    int count; /* the innermost loops, which may be unrolled */
    AxisPlan *plans[MAX_BLOCKED_AXES];
    int unroll[MAX_BLOCKED_AXES];
    double least;
} Search;

static double copies(const Search *search, unsigned axes) {
    double product = 1;
    for (int at = 0; at < search->count; at++)
        if (axes >> at & 1) product *= search->unroll[at];
    return product;
}

static int64_t length_of(const AxisPlan *plan) {
    return plan->panel ? plan->panel : (int64_t)extent_estimate(plan->axis.extent);
}

/* What is left of an axis takes about as long as a whole block. */
static double remainder_factor(const Search *search) {
    double factor = 1;
    for (int at = 0; at < search->count; at++) {
        const AxisPlan *plan = search->plans[at];
        const int64_t step = plan == search->blocking->vector ? search->blocking->lanes : 1;
        const int64_t units = (length_of(plan) + step - 1) / step,
                      left = length_of(plan) / step % search->unroll[at];
        if (left)
            factor *=
                1.01 + (double)(expr_is_const(plan->axis.extent) ? search->unroll[at] - left : 2 * left) /
                           (double)units;
    }
    return factor;
}

/* How much of each row the block covers. Less than a cache line wastes the rest of the line. */
static double block_bytes(const Search *search) {
    for (int at = 0; at < search->count; at++)
        if (search->plans[at] == search->blocking->vector)
            return search->unroll[at] * search->machine->vector_bytes;
    return LINE_BYTES;
}

static double block_cost(const Search *search) {
    const double iterations = copies(search, ~0u);
    double arithmetic = search->arithmetic * iterations;
    double loads = 0, misses = 0, stores = 0, sums = 0, held = 0, streamed = 0;
    EACH (operand, search->operands) {
        const double count = copies(search, operand->axes);
        if (operand->in_registers) {
            sums += count;
        } else if (operand->writes) {
            stores += count * operand->cost;
        } else if (operand->axes & 1) {
            loads += count * operand->cost;
            arithmetic += count * operand->widening;
            if (operand->jumps) misses += count * fmax(1, LINE_BYTES / block_bytes(search));
            if (count < iterations) held += count, streamed = fmax(streamed, count);
        }
    }
    /* The largest shared operand passes through one register; the others are held. */
    if (iterations > 1 && (sums + held - streamed + 1 > search->machine->registers ||
                           arithmetic + loads + stores > MAX_BLOCK_INSTRUCTIONS))
        return INFINITY;
    const double issue = (arithmetic + loads + stores + LOOP_INSTRUCTIONS) / ISSUE_WIDTH;
    const double cycles =
        fmax(fmax(fmax(arithmetic, loads) / 2, issue), fmax(stores, sums > 0 ? SUM_LATENCY : 0));
    const double for_sums =
        sums * (search->blocking->vector->reduces ? 3 : 1) * copies(search, 1) /
        fmax(1, (double)length_of(search->plans[0]) /
                    (search->plans[0] == search->blocking->vector ? search->blocking->lanes : 1));
    return ((cycles + 0.25 * loads + 0.4 * misses + 0.5 * for_sums) / iterations) * remainder_factor(search) *
           (1 + 0.002 * (arithmetic + loads + stores));
}

/* Each unrolled axis of unknown length doubles the code, for what is left of it, and may turn out short. */
static int most_if_unknown(const Search *search, int at) {
    const Expr *extent = search->plans[at]->axis.extent;
    int unrolled = 0;
    for (int inner = 0; inner < at; inner++)
        unrolled += search->unroll[inner] > 1 && extent_limit(search->plans[inner]->axis.extent) == UNLIMITED;
    if (unrolled >= 2 && !expr_is_const(extent)) return 1;
    return extent_limit(extent) == UNLIMITED ? MAX_UNROLL / 2 : MAX_UNROLL;
}

static void try_blocks(Search *search, int at) {
    if (at == search->count) {
        const double cost = block_cost(search);
        if (cost >= search->least) return;
        search->least = cost;
        for (int each = 0; each < search->count; each++) search->plans[each]->unroll = search->unroll[each];
        return;
    }
    const AxisPlan *plan = search->plans[at];
    const bool is_vector = plan == search->blocking->vector;
    const int64_t units = length_of(plan) / (is_vector ? search->blocking->lanes : 1);
    const bool few_vectors = is_vector && is_a_few_vectors(plan->axis.extent, search->blocking->lanes);
    const bool few_workers = extent_limit(plan->axis.extent) == UNLIMITED && length_of(plan) < MAX_UNROLL;
    /* A worker's rows are a multiple of the granule, and what a taller block left would run row by row. */
    const bool counts_rows = !is_vector && !plan->reduces && plan->axis.extent->op == OP_MIN;
    const int most = few_vectors || few_workers || (is_vector && search->blocking->padded) ? 1
                     : counts_rows                                                         ? ROW_GRANULE
                                                                                           : MAX_UNROLL;
    for (int unroll = 1; unroll == 1 || (unroll <= most && unroll <= units); unroll++) {
        if (unroll > most_if_unknown(search, at)) break;
        search->unroll[at] = unroll;
        try_blocks(search, at + 1);
    }
}

static void add_operand(Context *ctx, Search *search, const Expr *place, bool writes, bool in_registers) {
    const Blocking *blocking = search->blocking;
    const bool strided = place_stride(ctx, place, blocking->vector->axis.var) == STRIDE_OTHER;
    Operand operand = {
        .cost = strided ? 2 * blocking->lanes : 1, .writes = writes, .in_registers = in_registers};
    for (int at = 0; at < search->count; at++) {
        const bool own_sums = in_registers && search->plans[at] == blocking->vector;
        if (own_sums || expr_contains(place, search->plans[at]->axis.var)) operand.axes |= 1u << at;
    }
    const Expr *vector_var = blocking->vector->axis.var;
    operand.jumps = search->count && search->plans[0]->reduces && !blocking->vector->reduces &&
                    expr_contains(place, vector_var);
    PUSH(ctx, search->operands, operand);
}

/* With more streams than the cache has ways, a line may be gone before the loop returns for its rest. */
static void finish_lines_of_many_streams(const Search *search) {
    Blocking *blocking = search->blocking;
    const int vectors_in_line = LINE_BYTES / search->machine->vector_bytes;
    int streams = 0;
    EACH (operand, search->operands) {
        if (operand->in_registers) return;
        streams += operand->axes != 0;
    }
    if (search->plans[0] != blocking->vector || streams <= CACHE_WAYS || vectors_in_line != 2 ||
        length_of(blocking->vector) < MIN_STREAM_LENGTH || blocking->padded)
        return;
    blocking->vector->unroll = vectors_in_line;
    blocking->whole_lines = true;
}

/* As in y[i + k]: a load that straddles the block's last store would have to wait for it. */
static bool overlaps(Context *ctx, const Stmt *nest, const AxisPlan *plan) {
    EACH (store, nest->body)
        if ((*store)->store.reducer != OP_NONE && !store_reduces(*store, plan->axis.var) &&
            !place_separates(ctx, (*store)->store.place, nest->map.axes, plan->axis.var))
            return true;
    return false;
}

/* A load is widened once for the block, so that cost moves from the iterations to the operand. */
static void charge_widening(Context *ctx, Search *search, const Stmt *nest, const Expr *load) {
    const Expr *widened = expr_cast(ctx, TYPE_F32, load);
    if (search->blocking->pairs || (load->type != TYPE_BF16 && load->type != TYPE_F16)) return;
    EACH (store, nest->body) {
        const Expr *value = (*store)->store.value;
        const int saved = expr_cost(value) -
                          expr_cost(expr_replace(ctx, value, widened, expr_var(ctx, "wide", TYPE_F32, 1)));
        search->arithmetic -= saved;
        if (saved) LAST(search->operands).widening = expr_cost(widened);
    }
}

void choose_register_block(const Module *module, Stmt *nest, Blocking *blocking) {
    Context *ctx = module->ctx;
    Search search = {.machine = module->machine, .blocking = blocking, .least = INFINITY};
    for (int at = blocking->loops.count - 1; at >= 0 && search.count < MAX_BLOCKED_AXES; at--) {
        const LoopPlan loop = blocking->loops.at[at];
        if (loop.over_panels || (loop.plan->reduces && at < blocking->accumulate_from) ||
            (search.count && overlaps(ctx, nest, loop.plan)))
            break;
        search.plans[search.count++] = loop.plan;
    }
    Exprs loads = {0};
    EACH (each, nest->body) {
        const Stmt *store = *each;
        const Expr *value = store->store.value;
        const bool joins_product = store->store.reducer == OP_ADD && value->op == OP_MUL;
        search.arithmetic +=
            blocking->pairs ? 1 : expr_cost(value) + (store->store.reducer != OP_NONE && !joins_product);
        add_operand(ctx, &search, store->store.place, true, store_in_registers(blocking, store));
        expr_collect(ctx, value, OP_LOAD, &loads);
    }
    EACH (load, loads) {
        add_operand(ctx, &search, *load, false, false);
        charge_widening(ctx, &search, nest, *load);
    }
    if (search.count) try_blocks(&search, 0);
    if (search.count == 1) finish_lines_of_many_streams(&search);
}
