/* An exchange is one collective call on tensors. A graph's node and a plan's statement both hold one. */
#ifndef PLAIT_IR_EXCHANGE_H
#define PLAIT_IR_EXCHANGE_H

#include "ir/collective.h"
#include "ir/function.h"

/* In the order of PlaitReduction. */
typedef enum {
    COMBINE_SUM,
    COMBINE_PRODUCT,
    COMBINE_MIN,
    COMBINE_MAX,
    COMBINE_AVERAGE,
    COMBINE_COUNT
} Combiner;
const char *combiner_name(Combiner combiner); /* "sum", "prod", "min", "max" or "mean", as the reducers */

/* A named algorithm, for the module's number of ranks. */
typedef struct Algorithm {
    const char *name; /* interned, and unlike the module's other algorithms */
    CollectiveKind kind;
    const char *text; /* a file with this one collective, as plait_compile_collective() reads it */
    const struct ChunkProgram *program; /* with the user's positions; NULL if only the text is known */
    /* Of an all-reduce that is a reduce-scatter followed by an all-gather: those two. Else NULL. */
    const struct Algorithm *scatter, *gather;
    Pos pos;
} Algorithm;

/* A name under which a communicator may keep it: algorithms with other texts get other keys. */
const char *algorithm_key(Context *ctx, const Algorithm *algorithm);

/* So that the text stays within what a source file may hold. */
enum { MAX_ALGORITHM_TRANSFERS = 25000 };

/* Named by the hint if that is free, else by the hint with a number. */
Algorithm *module_add_algorithm(Module *module, const char *hint, CollectiveKind kind, const char *text);

/* Rows are the leading axis, which is cut into one share for each rank. With n ranks and R rows in the
 * larger tensor, a share has R // n rows, and a check has seen to it that none remain.
 *
 * An uneven reduce-scatter or all-gather allows a remainder: the last R % n rows, which every rank holds
 * after its share. The smaller tensor then has R // n + R % n rows. The reduce-scatter all-reduces the
 * remainder, and the all-gather copies it from this rank's own input. */
typedef struct {
    CollectiveKind kind;        /* all-reduce, all-gather, reduce-scatter or all-to-all */
    Combiner combiner;          /* COMBINE_SUM where nothing is reduced */
    Tensor *output, *input;     /* of one type; their shapes differ at most in the rows */
    const Algorithm *algorithm; /* of this kind; NULL leaves the choice to the communicator */
    bool uneven;
    const Algorithm *remainder; /* the all-reduce for the remainder of an uneven reduce-scatter, or NULL */
    bool whole;                 /* an all-reduce that must not be split */
} Exchange;

const char *exchange_name(CollectiveKind kind); /* "all_reduce"; NULL if no exchange is of that kind */
bool exchange_named(const char *name, CollectiveKind *kind);
bool exchange_reduces(CollectiveKind kind);

/* Of `rows` rows: those of one share; those that a rank holds, with the remainder; and which of them all
 * this rank holds as its row `held`. */
const Expr *share_rows(const Module *module, const Expr *rows);
const Expr *held_rows(const Module *module, const Expr *rows);
const Expr *held_row(const Module *module, const Expr *rows, const Expr *held);

#endif
