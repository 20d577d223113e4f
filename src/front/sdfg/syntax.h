/* The text inside an SDFG: Python code, and SymPy's expressions as DaCe 1.0 and 2.0 print them. One grammar
 * with Python's precedence reads all three. */
#ifndef PLAIT_FRONT_SDFG_SYNTAX_H
#define PLAIT_FRONT_SDFG_SYNTAX_H

#include "base/dtype.h"
#include "base/vec.h"

typedef enum {
    AST_NUMBER,
    AST_NAME,
    AST_NONE,
    AST_CALL,      /* name(args) */
    AST_CAST,      /* to `type`, or if it has a name, to the type of that */
    AST_SUBSCRIPT, /* name[args] */
    AST_TUPLE,
    AST_LAMBDA, /* the parameters, then the body */
    AST_CHOICE, /* condition, then, otherwise */
    AST_AND,
    AST_OR,
    AST_NOT,
    AST_NEGATE,
    AST_INVERT,
    AST_ADD,
    AST_SUBTRACT,
    AST_MULTIPLY,
    AST_DIVIDE,
    AST_FLOOR_DIVIDE,
    AST_REMAINDER,
    AST_POWER,
    AST_BIT_AND,
    AST_BIT_OR,
    AST_BIT_XOR,
    AST_SHIFT_LEFT,
    AST_SHIFT_RIGHT,
    AST_EQUAL,
    AST_UNEQUAL,
    AST_LESS,
    AST_AT_MOST,
    AST_GREATER,
    AST_AT_LEAST,

    AST_SUITE,  /* statements */
    AST_ASSIGN, /* the targets, then the value; `a += b` is `a = a + b` */
    AST_IF,     /* condition, suite, suite */
    AST_WHILE,  /* condition, suite */
    AST_FOR,    /* `name` in range(begin, end, step), suite */
    AST_BREAK,
    AST_CONTINUE,
    AST_DECLARE /* `name: type` */
} AstKind;

typedef struct Ast Ast;
typedef VEC(const Ast *) Asts;
typedef VEC(const char *) Names; /* interned */

struct Ast {
    AstKind kind;
    DType type;       /* of a number, cast or declaration, or the one that a symbol is spelled with */
    Scalar value;     /* of a number */
    const char *name; /* interned; a function's lacks its module */
    Asts args;
    int depth, size; /* as a tree, in which a chain of comparisons repeats its operands */
};

enum { MAX_AST_DEPTH = 1000, MAX_AST_NESTING = 250, MAX_AST_SIZE = 1 << 20 };

const Ast *ast_parse_expression(Context *ctx, Pos pos, const char *text);
const Ast *ast_parse_suite(Context *ctx, Pos pos, const char *text);

const Ast *ast_number(Context *ctx, DType type, Scalar value);
const Ast *ast_integer(Context *ctx, int64_t value); /* with the type of such a literal in C++ */
bool ast_is_integer(const Ast *ast, int64_t value);
bool ast_equal(const Ast *a, const Ast *b);

/* Calls `visit` for each name that is read, subscripted or assigned, but not for those of functions. */
void ast_visit_names(const Ast *ast, void (*visit)(const Ast *named, void *data), void *data);
bool ast_mentions(const Ast *ast, const char *name);
bool ast_assigns(const Ast *statement, const char *name); /* as a variable, not as an array */

/* The type that DaCe or C++ knows by that name. */
bool dace_type_named(const char *name, DType *type);

/* The identifiers of C++ code outside its comments and strings, each once. */
Names cpp_identifiers(Context *ctx, const char *code);

#endif
