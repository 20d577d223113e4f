/* What the printer and the parser of IR text agree on. */
#ifndef PLAIT_IR_TEXT_SYNTAX_H
#define PLAIT_IR_TEXT_SYNTAX_H

#include "base/text.h"
#include "ir/interface.h"
#include "ir/ir_text.h"
#include "ir/plan.h"

#define IR_HEADER "plait-ir"

enum {
    IR_VERSION = 1,
    MAX_EXPR_SIZE = 1 << 20, /* operations, when written out as a tree */
    MAX_EXPR_DEPTH = 2000,
    MAX_INDEX_TERMS = 256, /* each one that is added puts all of them in order again */
    MAX_BLOCK_DEPTH = 256,
    MAX_LIST_ITEMS = 256, /* sizes, functions, and the axes of one node or map */
    MAX_UNIT = 4096
};

/* From the loosest to the tightest. */
typedef enum {
    BINDS_OR,
    BINDS_XOR,
    BINDS_AND,
    BINDS_COMPARE,
    BINDS_SHIFT,
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_PREFIX
} Binding;

typedef struct {
    const char *symbol;
    Op op;
    Binding binding;
    bool swapped; /* a > b is b < a */
} Operator;

const Operator *operator_of(Op op);                              /* NULL if it is written as a call */
const Operator *operator_named(const char *symbol, bool prefix); /* NULL if there is none */

const char *role_word(Role role);
const char *scope_word(Scope scope);
const char *level_word(Level level);

extern const char *const storage_words[STORAGE_COUNT],
    *const executor_words[ON_COUNT], *const bind_words[BIND_COUNT], *const passing_words[PASSED_COUNT],
                                                                        *const foreign_words[FOREIGN_COUNT];

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool is_name_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
}

void print_quoted(Text *text, const char *string);
void print_expr(Text *text, const Expr *expr);
void print_list(Text *text, const char *open, const Expr *const *items, int count, const char *close);
void print_tensor_type(Text *text, const Tensor *tensor);
void print_gemm(Text *text, const Gemm *gemm);
void print_foreign(Text *text, const Stmt *stmt);
void print_interface(Text *text, const Interface *interface);

#endif
