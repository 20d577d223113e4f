/* Collecting accesses, and the `uses` analysis. */
#include "plan/access.h"

#include "ir/digits.h"
#include "plan/passes.h"

typedef struct {
    Context *ctx;
    Accesses found;
    Exprs loads;
} Collector;

static void collect_loads(const Expr **expr, void *data) {
    Collector *collector = data;
    expr_collect(collector->ctx, *expr, OP_LOAD, &collector->loads);
}

static void add_whole(Collector *collector, Tensor *tensor, bool writes) {
    if (tensor) PUSH(collector->ctx, collector->found, (Access){tensor, NULL, writes});
}

static void add_address(Pointer *address, bool writes, void *collector) {
    add_whole(collector, address->tensor, false);
    if (writes) add_whole(collector, address->tensor, true);
}

static void collect_accesses(Stmt *stmt, void *data) {
    Collector *collector = data;
    Context *ctx = collector->ctx;
    collector->loads.count = 0;
    if (stmt->kind == STMT_STORE) {
        const Expr *place = stmt->store.place;
        expr_collect(ctx, stmt->store.value, OP_LOAD, &collector->loads);
        for (int at = 0; at < place->count; at++)
            expr_collect(ctx, place->args[at], OP_LOAD, &collector->loads);
    } else {
        stmt_visit_exprs(stmt, collect_loads, collector);
    }
    EACH (load, collector->loads) PUSH(ctx, collector->found, (Access){(*load)->tensor, *load, false});
    if (stmt->kind == STMT_STORE) {
        PUSH(ctx, collector->found, (Access){stmt->store.place->tensor, stmt->store.place, true});
    } else if (stmt->kind == STMT_COPY) {
        add_whole(collector, stmt->copy.from, false);
        add_whole(collector, stmt->copy.to, true);
    } else if (stmt->kind == STMT_LIBRARY) {
        add_whole(collector, stmt->library.a, false);
        add_whole(collector, stmt->library.b, false);
        add_whole(collector, stmt->library.out, true);
    } else if (stmt->kind == STMT_TRANSFER) {
        add_whole(collector, stmt->transfer.exchange.input, false);
        add_whole(collector, stmt->transfer.exchange.output, true);
    }
    stmt_visit_addresses(stmt, add_address, collector);
}

Accesses own_accesses(Context *ctx, Stmt *stmt) {
    Collector collector = {.ctx = ctx};
    collect_accesses(stmt, &collector);
    return collector.found;
}

Accesses all_accesses(Context *ctx, Stmt *stmt) {
    Collector collector = {.ctx = ctx};
    block_visit(block_of(ctx, stmt), collect_accesses, &collector);
    return collector.found;
}

const Expr *place_offset(Context *ctx, const Expr *place) {
    if (place->count == 1) return place->args[0];
    const Expr *offset = expr_index(ctx, 0);
    for (int at = 0; at < place->count; at++)
        offset = index_of_digits(ctx, (TwoDigits){offset, place->args[at]}, place->tensor->shape[at]);
    return offset;
}

StrideKind place_stride(Context *ctx, const Expr *place, const Expr *var) {
    if (!expr_contains(place, var)) return STRIDE_NONE;
    const Expr *stride = index_stride(ctx, place_offset(ctx, place), var);
    return stride && expr_equals(stride, 1) ? STRIDE_UNIT : STRIDE_OTHER;
}

const Expr *place_lane_stride(Context *ctx, const Expr *place) {
    const Expr *offset = place_offset(ctx, place), *lane = expr_lane(ctx, place->lanes);
    const Expr *stride = index_stride(ctx, offset, lane);
    return stride && stride->lanes == 1 && expr_replace(ctx, offset, lane, expr_index(ctx, 0))->lanes == 1
               ? stride
               : NULL;
}

bool accesses_conflict(Accesses some, Accesses others) {
    EACH (one, some)
        EACH (other, others)
            if (one->tensor == other->tensor && (one->writes || other->writes)) return true;
    return false;
}

Accesses tensor_accesses(Context *ctx, Stmt *stmt) {
    const Accesses all = all_accesses(ctx, stmt);
    Accesses found = {0};
    Table numbers = {0};
    EACH (access, all) {
        int *number = RECORD(ctx, &numbers, access->tensor, int);
        if (!found.count || !*number) {
            PUSH(ctx, found, (Access){.tensor = access->tensor});
            *number = found.count;
        }
        found.at[*number - 1].writes |= access->writes;
    }
    return found;
}

Uses *uses_in(Context *ctx, Block block) {
    Collector collector = {.ctx = ctx};
    block_visit(block, collect_accesses, &collector);
    Uses *uses = NEW(ctx, Uses);
    EACH (access, collector.found) {
        Use *use = RECORD(ctx, &uses->by_tensor, access->tensor, Use);
        *(access->writes ? &use->writes : &use->reads) += 1;
    }
    return uses;
}

Use use_of(const Uses *uses, const Tensor *tensor) {
    const Use *use = table_get(&uses->by_tensor, tensor);
    return use ? *use : (Use){0};
}

bool confined_to(const Uses *part, const Uses *whole, const Tensor *tensor) {
    const Use inside = use_of(part, tensor), all = use_of(whole, tensor);
    return tensor->role == ROLE_TEMPORARY && inside.reads == all.reads && inside.writes == all.writes;
}

static const void *compute_uses(const Function *fn) {
    return uses_in(fn->module->ctx, fn->body);
}

const Analysis analysis_uses = {.name = "uses", .compute = compute_uses};
