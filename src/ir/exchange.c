/* The names of exchanges, and how rows are shared out among the ranks. */
#include "ir/exchange.h"

#include <string.h>

#include "base/sha256.h"
#include "base/text.h"

static const char *const names[] = {[COLLECTIVE_ALLREDUCE] = "all_reduce",
                                    [COLLECTIVE_ALLGATHER] = "all_gather",
                                    [COLLECTIVE_REDUCESCATTER] = "reduce_scatter",
                                    [COLLECTIVE_ALLTOALL] = "all_to_all"};

const char *combiner_name(Combiner combiner) {
    static const char *const combiners[COMBINE_COUNT] = {"sum", "prod", "min", "max", "mean"};
    return combiners[combiner];
}

const char *exchange_name(CollectiveKind kind) {
    return (int)kind < COUNT_OF(names) ? names[kind] : NULL;
}

bool exchange_named(const char *name, CollectiveKind *kind) {
    for (int at = 0; at < COUNT_OF(names); at++) {
        if (strcmp(names[at], name) != 0) continue;
        *kind = (CollectiveKind)at;
        return true;
    }
    return false;
}

bool exchange_reduces(CollectiveKind kind) {
    return kind == COLLECTIVE_ALLREDUCE || kind == COLLECTIVE_REDUCESCATTER;
}

const char *algorithm_key(Context *ctx, const Algorithm *algorithm) {
    Sha256 hash = sha256_start();
    sha256_add_string(&hash, algorithm->text);
    const Digest digest = sha256_finish(&hash);
    return format(ctx, "%s_%.16s", algorithm->name, digest.hex);
}

static bool has_algorithm(const Module *module, const char *name) {
    EACH (algorithm, module->algorithms)
        if ((*algorithm)->name == name) return true;
    return false;
}

Algorithm *module_add_algorithm(Module *module, const char *hint, CollectiveKind kind, const char *text) {
    Context *ctx = module->ctx;
    Algorithm *algorithm = NEW(ctx, Algorithm);
    *algorithm = (Algorithm){.name = intern(ctx, hint), .kind = kind, .text = text};
    for (int number = 1; has_algorithm(module, algorithm->name); number++)
        algorithm->name = intern(ctx, format(ctx, "%s_%d", hint, number));
    PUSH(ctx, module->algorithms, algorithm);
    return algorithm;
}

const Expr *share_rows(const Module *module, const Expr *rows) {
    return expr_binary(module->ctx, OP_FLOORDIV, rows, expr_index(module->ctx, module->ranks));
}

const Expr *held_rows(const Module *module, const Expr *rows) {
    Context *ctx = module->ctx;
    return expr_add(ctx, share_rows(module, rows),
                    expr_binary(ctx, OP_MOD, rows, expr_index(ctx, module->ranks)));
}

const Expr *held_row(const Module *module, const Expr *rows, const Expr *held) {
    Context *ctx = module->ctx;
    const Expr *share = share_rows(module, rows), *owner = module_rank(module);
    if (held_rows(module, rows) != share)
        owner =
            expr_select(ctx, expr_binary(ctx, OP_LT, held, share), owner, expr_index(ctx, module->ranks - 1));
    return expr_add(ctx, expr_mul(ctx, owner, share), held);
}
