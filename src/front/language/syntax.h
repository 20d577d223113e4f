/* The syntax tree of Plait's language. Names are interned in the context that parsed them. */
#ifndef PLAIT_FRONT_LANGUAGE_SYNTAX_H
#define PLAIT_FRONT_LANGUAGE_SYNTAX_H

#include "base/table.h"
#include "front/language/lexer.h"

/* Of brackets, operators and blocks within one function. It bounds every recursion over the tree. */
enum { MAX_NESTING = 200 };

typedef enum {
    AST_NUMBER,
    AST_NAME,
    AST_UNARY,     /* the operand */
    AST_CHAIN,     /* the first operand, then steps: a long sum is a list, not a deep tree */
    AST_STEP,      /* the right operand */
    AST_SUBSCRIPT, /* the tensor, then its subscripts */
    AST_CALL,      /* the arguments */
    AST_NAMED,     /* `name = value` in a call: the value */
    AST_REDUCE,    /* the indices, each a name or a range, then the body */
    AST_RANGE, /* `name in start..end` or `name < end`: start and end; in a collective, perhaps a stride */

    /* Only in collectives and procedures. */
    AST_STRING,        /* its text is the name */
    AST_LIST,          /* the items */
    AST_COMPREHENSION, /* `[item for name in list if condition]`: the item, the list, perhaps the condition */
    AST_PROPERTY,      /* `owner.name`: the owner */
    AST_METHOD         /* `owner.name(...)`: the owner, then the arguments */
} AstKind;

typedef struct Ast Ast;
typedef VEC(Ast *) Asts;

struct Ast {
    AstKind kind;
    TokenKind token; /* of a unary operation or a step */
    Pos pos;
    const char *name; /* or the spelling of an operator */
    union {
        Number number;
        const char *qualifier; /* of a call: the import before the dot, or NULL */
    };
    Asts parts;
};

typedef enum {
    STATEMENT_ASSIGN,
    STATEMENT_ACCUMULATE,
    STATEMENT_REPEAT,
    STATEMENT_IF,

    /* Only in collectives and procedures. */
    STATEMENT_CALL,
    STATEMENT_FOR,
    STATEMENT_WHILE,
    STATEMENT_BREAK,
    STATEMENT_CONTINUE,
    STATEMENT_RETURN,
    STATEMENT_ASSERT,
    STATEMENT_REQUIRE
} StatementKind;

typedef VEC(struct Statement) Statements;

typedef struct Statement {
    StatementKind kind;
    Pos pos;
    Asts targets; /* names, or one subscripted name */
    Ast *value;   /* or a condition, or a range whose name may be NULL */
    Statements body, otherwise;
    TokenKind operation; /* of an accumulation in a collective: the `*` of `*=` */
    Asts message;        /* of an assertion or a requirement */
} Statement;

/* A tensor parameter, a constant or a result. */
typedef struct {
    const char *name;
    Pos pos;
    const Ast *preset; /* a constant's default; NULL for the others */
    bool replicated, inout;
    DType type;
    Asts shape;
    const char *type_text; /* the two as they are written */
} Parameter;
typedef VEC(Parameter) Parameters;

typedef struct {
    const char *name;
    Pos pos;
    const struct Program *file;
    Parameters parameters;
    Parameters results; /* the inout parameters, then those after the arrow */
    Asts sizes;         /* the first mention of each in a shape */
    Table parameter_named, size_named;
    Statements body;
} Definition;

/* A collective, or a procedure that collectives call. */
typedef struct {
    const char *name;
    Pos pos;
    const struct Program *file;
    Parameters parameters; /* without types */
    const Ast *head;       /* a collective's kind and settings, as a call; NULL in a procedure */
    Statements body;
} Routine;

typedef struct {
    const char *name; /* a library's, or a file's without folder and extension */
    const char *path; /* NULL for a library */
    Pos pos;
    const struct Program *file;
} Import;

/* One source file. */
typedef struct Program {
    const Source *source;
    VEC(Import) imports;
    VEC(Definition *) definitions;
    Table definition_named;
    VEC(const Routine *) collectives, procedures;
    Table routine_named;
    VEC(const Source *) all_sources; /* of the outermost file only: itself and all that it imports */
} Program;

/* Leaves the files of the imports NULL. */
Program *parse_file(Context *ctx, const Source *source);

/* The name of the function or collective that is meant. The entry may be NULL if the file has only one. */
const char *choose_entry(Context *ctx, const Program *file, const char *entry);

static inline const char *target_name(const Ast *target) {
    return target->kind == AST_SUBSCRIPT ? target->parts.at[0]->name : target->name;
}

#endif
