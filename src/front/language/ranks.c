/* The ranks that run a function: their number, this one's, and the promise that a value is replicated. */
#include <string.h>

#include "front/language/elaborator.h"
#include "ir/replication.h"

int require_ranks(Elaborator *el, Pos pos, const char *what) {
    if (el->fn->module->ranks) return el->fn->module->ranks;
    el->needs_ranks = true;
    fail(el->ctx, STATUS_USAGE, pos, "'%s' needs a number of ranks: give one with -n", what);
}

bool is_rank_name(const char *name) {
    return !strcmp(name, "rank") || !strcmp(name, RANKS_NAME);
}

Value value_of_rank_name(Elaborator *el, const Ast *name) {
    const int ranks = require_ranks(el, name->pos, name->name);
    return strcmp(name->name, RANKS_NAME) ? weak_value(module_rank(el->fn->module)) : weak_integer(el, ranks);
}

void promise_replicated(Elaborator *el, Pos pos, const Parameter *declared, Value value) {
    if (declared->replicated)
        PUSH(el->ctx, el->promises, (Promise){pos, declared, el->frame->definition, value.expr});
}

void check_promises(Elaborator *el) {
    if (!el->promises.count) return;
    const Table differing = differing_tensors(el->fn);
    EACH (promise, el->promises) {
        const char *why = difference_text(el->fn, &differing, promise->formula);
        if (why)
            reject(el, promise->pos,
                   "'%s' of '%s' is declared replicated, but may differ between the ranks: %s",
                   promise->declared->name, promise->owner->name, why);
    }
}
