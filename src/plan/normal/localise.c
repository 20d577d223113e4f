/* Splits temporaries into the values that they hold in turn.
 *
 * A stretch of one block that starts by overwriting all of a temporary, and has no label, is entered only
 * there. If every read lies in such a stretch, no value passes from one to another, and each can have a
 * temporary of its own. One that a loop's body starts anew thereby becomes private to an iteration. */
#include "plan/normal/normal.h"

/* What a statement or a block does to a created temporary from outside it. */
typedef struct {
    Tensor *tensor;
    bool needs;    /* it may read the value from before */
    bool replaces; /* it overwrites all of it, if it ends normally */
    bool inside;   /* only its blocks touch it, and they need no value from before */
} Effect;

typedef struct {
    VEC(Effect *) all;
    Table by_tensor;
} Effects;

typedef struct {
    const Block *home; /* where it is created */
    int holds;         /* how many blocks around the current one need its value */
    bool stays;        /* some access needs the temporary as it is created now */
    bool moved;
} Life;

typedef struct {
    Tensor *tensor;
    const Block *block;
    Block users; /* the last first */
} Stretch;

typedef struct {
    Function *fn;
    Context *ctx;
    Table effects, lives;
    Table creations; /* statement to the Block that goes before it */
    VEC(Stretch) stretches;
} Localiser;

static Life *life_of(Localiser *localiser, const Tensor *tensor) {
    return RECORD(localiser->ctx, &localiser->lives, tensor, Life);
}

static Effect *effect_on(Context *ctx, Effects *effects, Tensor *tensor) {
    Effect *effect = RECORD(ctx, &effects->by_tensor, tensor, Effect);
    if (!effect->tensor) {
        *effect = (Effect){tensor, .inside = true};
        PUSH(ctx, effects->all, effect);
    }
    return effect;
}

static void pin(Localiser *localiser, const Tensor *tensor) {
    life_of(localiser, tensor)->holds++;
    life_of(localiser, tensor)->stays = true;
}

static const Effects *stmt_effects(Localiser *localiser, Stmt *stmt);

static Effects block_effects(Localiser *localiser, const Block *block) {
    Effects effects = {0};
    EACH (stmt, *block) {
        if ((*stmt)->kind == STMT_CREATE) life_of(localiser, (*stmt)->created)->home = block;
        for (int at = 0; (*stmt)->kind == STMT_LABEL && at < effects.all.count; at++)
            effects.all.at[at]->replaces = false;
        const Effects *own = stmt_effects(localiser, *stmt);
        EACH (each, own->all) {
            Effect *effect = effect_on(localiser->ctx, &effects, (*each)->tensor);
            effect->needs |= (*each)->needs && !effect->replaces;
            effect->replaces |= (*each)->replaces;
        }
    }
    int kept = 0;
    EACH (effect, effects.all) {
        if (life_of(localiser, (*effect)->tensor)->home != block)
            effects.all.at[kept++] = *effect;
        else if ((*effect)->needs)
            pin(localiser, (*effect)->tensor);
    }
    effects.all.count = kept;
    return effects;
}

static bool replaces(const Effects *effects, const Tensor *tensor) {
    const Effect *effect = table_get(&effects->by_tensor, tensor);
    return effect && effect->replaces;
}

static void add_inner(Context *ctx, Effects *effects, const Effects *inner) {
    EACH (each, inner->all) {
        Effect *effect = effect_on(ctx, effects, (*each)->tensor);
        effect->needs |= (*each)->needs;
        effect->inside &= !(*each)->needs;
    }
}

static bool fills_tensor(Context *ctx, const Stmt *store, Axes axes) {
    if (store->store.reducer != OP_NONE && !store->store.fresh) return false;
    EACH (axis, axes)
        if (!store->store.fresh && !expr_contains(store->store.place, axis->var)) return false;
    return place_covers_tensor(ctx, store->store.place, axes);
}

static void add_sweeps(Context *ctx, Effects *effects, const Stmt *map) {
    if (kinds_in(map->body) & KIND(STMT_JUMP)) return;
    EACH (each, map->body) {
        const Stmt *store = *each;
        Effect *effect =
            store->kind == STMT_STORE ? table_get(&effects->by_tensor, store->store.place->tensor) : NULL;
        if (!effect || !fills_tensor(ctx, store, map->map.axes)) continue;
        effect->replaces = true;
        if (!store->store.fresh) effect->inside &= has_one_element(effect->tensor);
        if (store->store.fresh && is_single_nest(map) && !expr_reads(store->store.value, effect->tensor))
            effect->needs = false;
    }
}

static const Effects *stmt_effects(Localiser *localiser, Stmt *stmt) {
    Context *ctx = localiser->ctx;
    Effects *effects = RECORD(ctx, &localiser->effects, stmt, Effects);
    const Accesses accesses = own_accesses(ctx, stmt);
    EACH (access, accesses) {
        if (!access->tensor->created) continue;
        if (!access->place) pin(localiser, access->tensor);
        Effect *effect = effect_on(ctx, effects, access->tensor);
        const bool overwrites = access->writes && access->place && stmt->store.reducer == OP_NONE;
        effect->needs |= !overwrites;
        effect->replaces = overwrites && has_one_element(access->tensor);
        effect->inside = false;
    }
    const Effects body = block_effects(localiser, &stmt->body);
    const Effects otherwise =
        stmt->kind == STMT_IF ? block_effects(localiser, &stmt->branch.otherwise) : body;
    add_inner(ctx, effects, &body);
    add_inner(ctx, effects, &otherwise);
    if (stmt->kind == STMT_MAP) add_sweeps(ctx, effects, stmt);
    if (stmt->kind != STMT_IF && stmt->kind != STMT_TIMED) return effects;
    EACH (effect, effects->all)
        (*effect)->replaces = replaces(&body, (*effect)->tensor) && replaces(&otherwise, (*effect)->tensor);
    return effects;
}

/* Goes backwards. The users of a temporary that have been passed wait for the statement that starts it. */
static void find_stretches(Localiser *localiser, const Block *block) {
    Context *ctx = localiser->ctx;
    Table waiting = {0};
    Tensors met = {0};
    for (int at = block->count - 1; at >= 0; at--) {
        Stmt *stmt = block->at[at];
        const Effects *effects = table_get(&localiser->effects, stmt);
        Tensors held = {0};
        EACH (each, effects->all) {
            Tensor *tensor = (*each)->tensor;
            Block *users = RECORD(ctx, &waiting, tensor, Block);
            if (life_of(localiser, tensor)->holds || (!users->count && (*each)->inside)) continue;
            PUSH(ctx, *users, stmt);
            PUSH(ctx, held, tensor);
            PUSH(ctx, met, tensor);
            life_of(localiser, tensor)->holds++;
            if ((*each)->needs || !(*each)->replaces) continue;
            PUSH(ctx, localiser->stretches, (Stretch){tensor, block, *users});
            *users = (Block){0};
        }
        find_stretches(localiser, &stmt->body);
        if (stmt->kind == STMT_IF) find_stretches(localiser, &stmt->branch.otherwise);
        EACH (tensor, held) life_of(localiser, *tensor)->holds--;
        if (stmt->kind != STMT_LABEL && at > 0) continue;
        EACH (tensor, met) { /* what still waits only writes */
            Block *users = RECORD(ctx, &waiting, *tensor, Block);
            life_of(localiser, *tensor)->stays |= users->count > 0;
            users->count = 0;
        }
        met.count = 0;
    }
}

static const Expr *renamed(Context *ctx, const Expr *expr, void *data) {
    Tensor *const *pair = data;
    return expr->op == OP_LOAD && expr->tensor == pair[0] ? expr_load(ctx, pair[1], expr->args, expr->count)
                                                          : expr;
}

static void give_temporary(Localiser *localiser, Stretch stretch) {
    Context *ctx = localiser->ctx;
    Life *life = life_of(localiser, stretch.tensor);
    Tensor *pair[] = {stretch.tensor, stretch.tensor};
    if (life->stays || life->moved) {
        pair[1] = tensor_like(localiser->fn, stretch.tensor->name, ROLE_TEMPORARY, stretch.tensor);
        pair[1]->storage = stretch.tensor->storage;
        block_rewrite(stretch.users, &(Rewrite){.ctx = ctx, .rule = renamed, .data = pair});
    }
    life->moved = true;
    Block *before = RECORD(ctx, &localiser->creations, LAST(stretch.users), Block);
    PUSH(ctx, *before, stmt_create(ctx, pair[1]));
}

static void move_creations(Localiser *localiser, Block *block) {
    Block out = {0};
    EACH (each, *block) {
        Stmt *stmt = *each;
        const Block *before = table_get(&localiser->creations, stmt);
        if (before) block_append(localiser->ctx, &out, *before);
        move_creations(localiser, &stmt->body);
        if (stmt->kind == STMT_IF) move_creations(localiser, &stmt->branch.otherwise);
        if (stmt->kind != STMT_CREATE || life_of(localiser, stmt->created)->stays)
            PUSH(localiser->ctx, out, stmt);
    }
    *block = out;
}

bool localise_temporaries(Function *fn) {
    Localiser localiser = {.fn = fn, .ctx = fn->module->ctx};
    block_effects(&localiser, &fn->body);
    find_stretches(&localiser, &fn->body);
    bool deeper = false;
    for (int at = localiser.stretches.count - 1; at >= 0; at--) {
        const Stretch stretch = localiser.stretches.at[at];
        deeper |= stretch.block != life_of(&localiser, stretch.tensor)->home;
        give_temporary(&localiser, stretch);
    }
    move_creations(&localiser, &fn->body);
    return deeper;
}
