/* forward-copies: removes the temporaries of a program that has one map for each operator. Those that are
 * computed element by element are inlined into their readers. One that ends up copied to a part of another
 * tensor is computed there in the first place, unless that part is in use meanwhile. */
#include "plan/normal/normal.h"
#include "plan/passes.h"

/* A statement that copies all of a temporary. */
typedef struct {
    int position;
    Axes axes;
    const Expr *to, *from;
} Copy;

static bool find_copy(Survey *survey, int position, Copy *copy) {
    const Stmt *stmt = survey->block.at[position], *store = is_single_nest(stmt) ? stmt->body.at[0] : stmt;
    if (store->kind != STMT_STORE || store->store.reducer != OP_NONE) return false;
    *copy =
        (Copy){position, store == stmt ? (Axes){0} : stmt->map.axes, store->store.place, store->store.value};
    if (copy->from->op != OP_LOAD || copy->from->tensor == copy->to->tensor ||
        !users_of(survey, copy->from->tensor)->created || !addresses_each_element(copy->from, copy->axes))
        return false;
    for (int at = 0; at < copy->to->count; at++)
        if (copy->to->args[at]->loads) return false;
    EACH (axis, copy->axes)
        if (!place_separates(survey->ctx, copy->to, copy->axes, axis->var)) return false;
    return true;
}

static bool is_known_from(Survey *survey, const Expr *place, int first, int position) {
    const Users *users = users_of(survey, place->tensor);
    for (int at = first; at < position; at++) {
        const Stmt *stmt = survey->block.at[at];
        if (stmt && stmt->kind == STMT_LET && expr_contains(place, stmt->assign.var)) return false;
    }
    return !users->created || users->creation < first;
}

/* Whether a statement at one of the positions, strictly between the two, touches the copy's destination. */
static bool disturbs(Survey *survey, Copy copy, Positions positions, int from, int to, const Range *around) {
    Context *ctx = survey->ctx;
    const Touch written = {.access = {.place = copy.to},
                           .ranges = ranges_inside(ctx, survey->block.at[copy.position], around)};
    EACH (at, positions) {
        if (*at <= from || *at >= to || !survey->block.at[*at]) continue;
        const Touches touches = touches_of(ctx, survey->block.at[*at], copy.to->tensor, around);
        EACH (touch, touches)
            if (touches_meet(ctx, &written, touch, around)) return true;
    }
    return false;
}

static bool has_all_subscripts(Survey *survey, Positions positions, const Tensor *tensor) {
    EACH (at, positions) {
        const Accesses accesses =
            survey->block.at[*at] ? all_accesses(survey->ctx, survey->block.at[*at]) : (Accesses){0};
        EACH (access, accesses)
            if (access->tensor == tensor && (!access->place || access->place->count != tensor->rank))
                return false;
    }
    return true;
}

static bool is_safe(Survey *survey, Copy copy, const Range *around) {
    const Tensor *source = copy.from->tensor;
    const Users *from = users_of(survey, source), *to = users_of(survey, copy.to->tensor);
    return !any_between(from->writers, copy.position, survey->block.count) &&
           !label_between(survey, from->creation, from->last) &&
           !exit_between(survey, from->first, copy.position) &&
           is_known_from(survey, copy.to, from->first, copy.position) &&
           !disturbs(survey, copy, to->readers, from->first - 1, copy.position, around) &&
           !disturbs(survey, copy, to->writers, from->first - 1, copy.position, around) &&
           !disturbs(survey, copy, to->writers, copy.position, from->last + 1, around) &&
           has_all_subscripts(survey, from->readers, source) &&
           has_all_subscripts(survey, from->writers, source);
}

/* A scalar that a loop updates is better off in a register, and so is a sum that several threads share. A
 * temporary that is swept often is better off contiguous. */
static bool pays(Survey *survey, Copy copy, const Range *around) {
    const Users *users = users_of(survey, copy.from->tensor);
    if (has_one_element(copy.from->tensor)) {
        EACH (at, users->writers)
            if (survey->block.at[*at] && survey->block.at[*at]->kind != STMT_STORE &&
                !is_nest(survey->block.at[*at]))
                return false;
        return around || has_one_element(copy.to->tensor);
    }
    const Expr *along = copy.from->args[copy.from->count - 1];
    return users->readers.count + users->writers.count <= 3 || expr_is_const(along) ||
           place_stride(survey->ctx, copy.to, along) == STRIDE_UNIT;
}

static const Expr *at_destination(Context *ctx, const Expr *expr, void *data) {
    const Copy *copy = data;
    if (expr->op != OP_LOAD || expr->tensor != copy->from->tensor) return expr;
    return at_subscripts(ctx, copy->to, copy->from, expr);
}

static void redirect(Survey *survey, Copy copy, Positions positions, bool writes) {
    Rewrite rewrite = {.ctx = survey->ctx, .rule = at_destination, .data = &copy};
    EACH (at, positions) {
        if (!survey->block.at[*at]) continue;
        block_rewrite((Block){&survey->block.at[*at], 1, 0}, &rewrite);
        survey_note(survey, copy.to->tensor, writes, *at);
    }
}

static void compute_at_destinations(Function *fn, Block *block, const Range *around) {
    Survey survey = survey_of(fn->module->ctx, *block);
    for (int at = 0; at < block->count; at++) {
        Copy copy;
        if (!find_copy(&survey, at, &copy) || !pays(&survey, copy, around) || !is_safe(&survey, copy, around))
            continue;
        const Users *users = users_of(&survey, copy.from->tensor);
        block->at[at] = block->at[users->creation] = NULL;
        redirect(&survey, copy, users->readers, false);
        redirect(&survey, copy, users->writers, true);
        remark(fn, TOPIC_BUFFER, NULL, copy.from->tensor, "written in place, to '%s'", copy.to->tensor->name);
    }
    *block = survey_remaining(&survey);
}

static bool creates_anything(Block block) {
    EACH (stmt, block)
        if ((*stmt)->kind == STMT_CREATE) return true;
    return false;
}

void simplify_block(Function *fn, Block *block, const Range *around, bool is_map_body) {
    forward_scalars_in(fn, block, around, is_map_body);
    form_fresh_reductions(fn, block);
    if (creates_anything(*block)) inline_created(fn, block, around);
    tidy_creations(fn->module->ctx, block);
    if (creates_anything(*block)) compute_at_destinations(fn, block, around);
}

static void forward_in(Function *fn, Block *block, const Range *around, bool is_map_body) {
    EACH (each, *block) {
        Stmt *stmt = *each;
        if (stmt->body.count && !is_nest(stmt))
            forward_in(fn, &stmt->body, ranges_inside(fn->module->ctx, stmt, around), stmt->kind == STMT_MAP);
        if (stmt->kind == STMT_IF) forward_in(fn, &stmt->branch.otherwise, around, false);
    }
    simplify_block(fn, block, around, is_map_body);
}

static void forward_copies(Function *fn) {
    if (!plan_is_general(fn)) return;
    const Table extents = create_temporaries(fn);
    localise_temporaries(fn);
    forward_in(fn, &fn->body, NULL, false);
    declare_temporaries(fn, &extents);
}

const Pass pass_forward_copies = {.name = "forward-copies",
                                  .summary = "remove temporaries that only carry a value to its place",
                                  .level = LEVEL_PLAN,
                                  .spoils = ALL_ANALYSES,
                                  .on_function = forward_copies};
