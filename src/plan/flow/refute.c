/* Showing that inequalities have no solution in integers, by Fourier-Motzkin elimination (declared in
 * facts.h). Each atom is an unknown, and brings the inequalities that its operation implies. Whatever exceeds
 * a limit is left out, which can only lose a proof. */
#include <string.h>

#include "plan/flow/facts.h"

enum { MAX_ATOMS = 23, MAX_ROWS = 96, MAX_CASE_DEPTH = 3, MAX_SIDE_DEPTH = 2 };

/* constant + the sum of factor * atom is not negative */
typedef struct {
    int64_t constant, factors[MAX_ATOMS];
} Row;

typedef struct {
    Facts *facts;
    int depth; /* of the proofs on the side that this one serves */
    const Expr *atoms[MAX_ATOMS];
    int atom_count, row_count;
    Row rows[MAX_ROWS];
} System;

static bool clash(Facts *facts, int first, int depth);

static int find_atom(const System *system, const Expr *atom) {
    for (int at = 0; at < system->atom_count; at++)
        if (system->atoms[at] == atom) return at;
    return -1;
}

static void add_linear(System *system, Linear linear) {
    if (system->row_count == MAX_ROWS) return;
    Row row = {.constant = linear.constant};
    EACH (term, linear.terms) {
        int at = find_atom(system, term->atom);
        if (at < 0 && system->atom_count == MAX_ATOMS) return;
        if (at < 0) system->atoms[at = system->atom_count++] = term->atom;
        row.factors[at] = term->factor;
    }
    system->rows[system->row_count++] = row;
}

static void add_at_most(System *system, const Expr *a, const Expr *b) {
    Context *ctx = system->facts->ctx;
    add_linear(system, linear_of(ctx, expr_sub(ctx, b, a)));
}

/* sign * atom + constant is not negative */
static void add_limit(System *system, const Expr *atom, int sign, int64_t constant) {
    add_linear(system, (Linear){{&(Term){atom, sign}, 1, 1}, constant});
}

static bool is_at_least(const System *system, const Expr *index, int64_t least) {
    Facts *facts = system->facts;
    if (expr_is_const(index)) return index->value.integer >= least;
    if (index->op == OP_VAR && !least) return true;
    if (system->depth == MAX_SIDE_DEPTH) return false;
    facts_add(facts, expr_sub(facts->ctx, expr_index(facts->ctx, least - 1), index));
    const bool shown = clash(facts, facts->known.count - 1, system->depth + 1);
    facts->known.count--;
    return shown;
}

static void describe_integer(System *system, const Expr *atom, const Expr *value) {
    if (dtype_is_float(value->type) || value->type == TYPE_AUTO) return;
    if (dtype_bytes(value->type) < 8) {
        add_limit(system, atom, 1, -scalar_lowest(value->type).integer);
        add_limit(system, atom, -1, scalar_highest(value->type).integer);
    }
    for (int side = 0; side < 2 && value->op == OP_AND; side++) {
        if (expr_integer_or(value->args[side], -1) < 0) continue;
        add_limit(system, atom, 1, 0);
        add_limit(system, atom, -1, value->args[side]->value.integer);
    }
}

static void describe_division(System *system, const Expr *atom) {
    Context *ctx = system->facts->ctx;
    const Expr *a = atom->args[0], *divisor = atom->args[1];
    if (!is_at_least(system, divisor, 1)) return;
    if (atom->op == OP_MOD) {
        add_limit(system, atom, 1, 0);
        add_at_most(system, expr_plus(ctx, atom, 1), divisor);
    } else {
        const Expr *multiple = expr_mul(ctx, atom, divisor);
        add_at_most(system, multiple, a);
        add_at_most(system, expr_plus(ctx, a, 1), expr_add(ctx, multiple, divisor));
        if (expr_is_const(divisor)) return;
    }
    if (!is_at_least(system, a, 0)) return;
    add_limit(system, atom, 1, 0);
    add_at_most(system, atom, a);
}

static void describe(System *system, const Expr *atom) {
    switch (atom->op) {
    case OP_VAR: add_limit(system, atom, 1, 0); break;
    case OP_CAST: describe_integer(system, atom, atom->args[0]); break;
    case OP_AND: describe_integer(system, atom, atom); break;
    case OP_FLOORDIV:
    case OP_MOD: describe_division(system, atom); break;
    case OP_MIN:
        for (int side = 0; side < 2; side++) add_at_most(system, atom, atom->args[side]);
        break;
    case OP_MAX:
        for (int side = 0; side < 2; side++) add_at_most(system, atom->args[side], atom);
        break;
    case OP_MUL:
        if (is_at_least(system, atom->args[0], 0) && is_at_least(system, atom->args[1], 0))
            add_limit(system, atom, 1, 0);
        break;
    default: break;
    }
}

static bool shares_atom(const System *system, Linear linear) {
    EACH (term, linear.terms)
        if (find_atom(system, term->atom) >= 0) return true;
    return false;
}

/* Takes in the earlier facts that bear on the system, the latest first. */
static void add_related(System *system, int count) {
    enum { MAX_FACTS = 256 };
    bool taken[MAX_FACTS] = {false};
    for (int described = 0; described < system->atom_count;) {
        while (described < system->atom_count) describe(system, system->atoms[described++]);
        for (int back = 0; back < count && back < MAX_FACTS; back++) {
            const Linear linear = system->facts->known.at[count - 1 - back].linear;
            if (taken[back] || !shares_atom(system, linear)) continue;
            taken[back] = true;
            add_linear(system, linear);
        }
    }
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a < 0 ? -a : a;
}

/* Divides by the factors' common divisor, which tightens the constant. False if no atom is left. */
static bool reduce(Row *row, int width) {
    int64_t divisor = 0;
    for (int at = 0; at < width && divisor != 1; at++) divisor = common_divisor(row->factors[at], divisor);
    if (divisor <= 1) return divisor == 1;
    for (int at = 0; at < width; at++) row->factors[at] /= divisor;
    row->constant = row->constant / divisor - (row->constant % divisor < 0);
    return true;
}

static bool weighted_sum(int64_t a, int64_t x, int64_t b, int64_t y, int64_t *sum) {
    return !__builtin_mul_overflow(a, x, &x) && !__builtin_mul_overflow(b, y, &y) &&
           !__builtin_add_overflow(x, y, sum) && *sum != INT64_MIN;
}

static bool cancel(const Row *lower, const Row *upper, int atom, int width, Row *sum) {
    const int64_t a = -upper->factors[atom], b = lower->factors[atom];
    for (int at = 0; at < width; at++)
        if (!weighted_sum(a, lower->factors[at], b, upper->factors[at], &sum->factors[at])) return false;
    return weighted_sum(a, lower->constant, b, upper->constant, &sum->constant);
}

typedef struct {
    Row rows[MAX_ROWS];
    int count, width;
    bool impossible;
} Rows;

static void keep(Rows *rows, Row row) {
    if (!reduce(&row, rows->width)) {
        rows->impossible |= row.constant < 0;
        return;
    }
    for (Row *other = rows->rows; other < rows->rows + rows->count; other++) {
        if (memcmp(other->factors, row.factors, (size_t)rows->width * sizeof(int64_t)) != 0) continue;
        if (row.constant < other->constant) other->constant = row.constant;
        return;
    }
    if (rows->count < MAX_ROWS) rows->rows[rows->count++] = row;
}

/* The atom whose elimination adds the fewest rows, or -1. Of equals, one with factors of 1 loses nothing. */
static int cheapest_atom(const Rows *rows) {
    int best = -1, least = 0;
    for (int atom = 0; atom < rows->width; atom++) {
        int lower = 0, upper = 0, scaled = 0;
        for (const Row *row = rows->rows; row < rows->rows + rows->count; row++) {
            lower += row->factors[atom] > 0, upper += row->factors[atom] < 0;
            scaled |= (row->factors[atom] > 1) | (row->factors[atom] < -1) << 1;
        }
        const int cost = lower * upper + (scaled == 3 ? MAX_ROWS : 0);
        if (lower + upper && (best < 0 || cost < least)) best = atom, least = cost;
    }
    return best;
}

static bool has_no_solution(const System *system) {
    Rows both[2], *now = &both[0], *next = &both[1];
    now->count = 0, now->width = system->atom_count, now->impossible = false;
    for (int at = 0; at < system->row_count; at++) keep(now, system->rows[at]);
    for (int atom; !now->impossible && (atom = cheapest_atom(now)) >= 0;) {
        const Row *end = now->rows + now->count;
        next->count = 0, next->width = now->width, next->impossible = false;
        for (const Row *row = now->rows; row < end; row++)
            if (!row->factors[atom]) keep(next, *row);
        for (const Row *lower = now->rows; lower < end; lower++)
            for (const Row *upper = now->rows; lower->factors[atom] > 0 && upper < end; upper++) {
                Row sum = {0};
                if (upper->factors[atom] < 0 && cancel(lower, upper, atom, now->width, &sum)) keep(next, sum);
            }
        Rows *done = now;
        now = next, next = done;
    }
    return now->impossible;
}

/* A minimum, a maximum or a choice equals one of its last two operands. */
static bool fails_in_all_cases(System *system, int first_atom, int depth) {
    if (has_no_solution(system)) return true;
    for (int at = first_atom; at < system->atom_count && depth < MAX_CASE_DEPTH; at++) {
        const Expr *atom = system->atoms[at];
        if (atom->op != OP_MIN && atom->op != OP_MAX && atom->op != OP_SELECT) continue;
        const int rows = system->row_count;
        bool fails = true;
        for (int side = atom->count - 2; side < atom->count && fails; side++) {
            if (atom->op != OP_MIN) add_at_most(system, atom, atom->args[side]);
            if (atom->op != OP_MAX) add_at_most(system, atom->args[side], atom);
            fails = fails_in_all_cases(system, at + 1, depth + 1);
            system->row_count = rows;
        }
        return fails;
    }
    return false;
}

static bool clash(Facts *facts, int first, int depth) {
    System system; /* not zeroed, since it is large */
    system.facts = facts, system.depth = depth, system.atom_count = system.row_count = 0;
    for (int at = first; at < facts->known.count; at++) add_linear(&system, facts->known.at[at].linear);
    add_related(&system, first);
    return fails_in_all_cases(&system, 0, depth);
}

bool facts_clash(Facts *facts, int first) {
    return clash(facts, first, 0);
}
