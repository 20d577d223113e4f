/* The operators and words of IR text. */
#include "ir/text/syntax.h"

#include <string.h>

static const Operator operators[] = {
    {"|", OP_OR, BINDS_OR, false},       {"^", OP_XOR, BINDS_XOR, false},
    {"&", OP_AND, BINDS_AND, false},     {"==", OP_EQ, BINDS_COMPARE, false},
    {"!=", OP_NE, BINDS_COMPARE, false}, {"<", OP_LT, BINDS_COMPARE, false},
    {"<=", OP_LE, BINDS_COMPARE, false}, {">", OP_LT, BINDS_COMPARE, true},
    {">=", OP_LE, BINDS_COMPARE, true},  {"<<", OP_SHL, BINDS_SHIFT, false},
    {">>", OP_SHR, BINDS_SHIFT, false},  {"+", OP_ADD, BINDS_SUM, false},
    {"-", OP_SUB, BINDS_SUM, false},     {"*", OP_MUL, BINDS_PRODUCT, false},
    {"/", OP_DIV, BINDS_PRODUCT, false}, {"//", OP_FLOORDIV, BINDS_PRODUCT, false},
    {"%", OP_MOD, BINDS_PRODUCT, false}, {"-", OP_NEG, BINDS_PREFIX, false},
    {"!", OP_NOT, BINDS_PREFIX, false},
};

const char *const storage_words[] = {"any",    "register",   "heap",      "pinned",
                                     "thread", "gpu_global", "gpu_shared"};
const char *const executor_words[] = {"any", "one_thread", "threads", "gpu_grid", "gpu_block"};
const char *const bind_words[] = {"value", "element", "read_pointer", "pointer"};
const char *const passing_words[] = {"array", "scalar", "symbol", "kept", "external", "rank", "ranks"};
const char *const foreign_words[] = {"global", "state", "init", "exit"};

const Operator *operator_of(Op op) {
    for (int at = 0; at < COUNT_OF(operators); at++)
        if (operators[at].op == op && !operators[at].swapped) return &operators[at];
    return NULL;
}

const Operator *operator_named(const char *symbol, bool prefix) {
    for (int at = 0; at < COUNT_OF(operators); at++)
        if ((operators[at].binding == BINDS_PREFIX) == prefix && !strcmp(operators[at].symbol, symbol))
            return &operators[at];
    return NULL;
}

const char *role_word(Role role) {
    return role == ROLE_INPUT ? "input" : role == ROLE_OUTPUT ? "output" : "temp";
}

const char *tensor_keyword(const Tensor *tensor) {
    return tensor->created ? "create" : tensor->inout ? "inout" : role_word(tensor->role);
}

const char *scope_word(Scope scope) {
    return scope == SCOPE_SHARED ? "shared" : scope == SCOPE_LOCAL ? "local" : "global";
}

const char *level_word(Level level) {
    return level == LEVEL_GRAPH ? "graph" : "plan";
}

bool is_ir_name(const char *name) {
    const char *end = name;
    while (is_name_character(*end)) end++;
    return !*end && end != name && !is_digit(*name);
}
