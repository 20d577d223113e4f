/* The interpreter: the oracle for every pass and target. It runs graphs and plans at any stage, one
 * element at a time, and checks every access against its buffer. */
#ifndef PLAIT_IR_INTERPRET_H
#define PLAIT_IR_INTERPRET_H

#include "ir/exchange.h"

/* `arguments` holds the data of fn->arguments, and `sizes` the values of the module's sizes. Memory and
 * errors belong to `ctx`, which need not be the module's: the module is only read. */
void interpret(Context *ctx, const Function *fn, void *const *arguments, const int64_t *sizes, int threads);

/* One call on the communicator; the fields mean what those of a PlaitCall do. */
typedef struct {
    CollectiveKind kind;
    Combiner combiner;
    const Algorithm *algorithm;
    DType type;
    const void *input;
    void *output;
    int64_t count, stride;
} PeerCall;

/* How a run reaches the other ranks. `call` returns when the call is complete, or fails in `ctx` at `pos`. */
typedef struct {
    int rank;
    void *self;
    void (*call)(Context *ctx, void *self, Pos pos, const PeerCall *call);
} Peers;

/* The same as one rank of a module that has ranks. Without peers, the rank is 0 and an exchange is an error.
 */
void interpret_with_peers(Context *ctx, const Function *fn, void *const *arguments, const int64_t *sizes,
                          int threads, const Peers *peers);

/* The value of an index expression over the module's sizes and `threads`. Fails if it overflows. */
int64_t interpret_size(Context *ctx, const Module *module, const Expr *size, const int64_t *sizes,
                       int threads);

/* Fails with the error that a check stands for. */
_Noreturn void fail_check(Context *ctx, Pos pos, const Check *check, int64_t detail);

#endif
