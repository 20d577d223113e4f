/* Collectives in the form in which they run: trees whose names are slots and whose calls know their callees.
 * A body may run millions of times, so nothing is looked up by name after this. */
#ifndef PLAIT_FRONT_LANGUAGE_COLLECTIVE_CODE_H
#define PLAIT_FRONT_LANGUAGE_COLLECTIVE_CODE_H

#include "front/language/syntax.h"

typedef enum {
    DATUM_NOTHING, /* a name before its first assignment, or a call without a result */
    DATUM_INTEGER,
    DATUM_BOOL,
    DATUM_STRING,
    DATUM_BUFFER,
    DATUM_REFERENCE,
    DATUM_LIST
} DatumKind;

typedef VEC(struct Datum) List;

/* A value. It is two words, so that it travels in registers. */
typedef struct Datum {
    uint16_t kind;
    uint16_t rank;  /* of a reference */
    int32_t buffer; /* of a buffer or a reference */
    union {
        int64_t number;   /* of an integer or a bool */
        const char *text; /* interned */
        List *list;
        struct {
            int32_t index, count;
        };
    };
} Datum;

#define NO_DATUM ((Datum){.kind = DATUM_NOTHING})

static inline Datum integer_datum(int64_t number) {
    return (Datum){.kind = DATUM_INTEGER, .number = number};
}

static inline Datum bool_datum(bool truth) {
    return (Datum){.kind = DATUM_BOOL, .number = truth};
}

/* What the head settles, and every procedure can read. */
typedef enum { GLOBAL_RANKS, GLOBAL_ROOT, GLOBAL_CHUNKS, GLOBAL_INPLACE, GLOBAL_COUNT } Global;

/* The comments list the parts. One that is optional and absent is NULL. */
typedef enum {
    CODE_CONSTANT,
    CODE_LOCAL,
    CODE_GLOBAL,
    CODE_UNARY,         /* the operand */
    CODE_CHAIN,         /* the first operand, then steps */
    CODE_STEP,          /* the right operand */
    CODE_SUBSCRIPT,     /* the owner, the subscript */
    CODE_RANGE,         /* start, end, stride */
    CODE_LIST,          /* the items */
    CODE_COMPREHENSION, /* the name, the list, the item, the condition */
    CODE_BUILTIN,       /* one for each parameter */
    CODE_CALL,          /* one for each parameter */

    CODE_BLOCK,      /* the statements */
    CODE_ASSIGN,     /* the value, then the targets */
    CODE_ACCUMULATE, /* the value, the target */
    CODE_IF,         /* the condition, two blocks */
    CODE_FOR,        /* the list, the block, then the names */
    CODE_WHILE,      /* the condition, the block */
    CODE_BREAK,
    CODE_CONTINUE,
    CODE_RETURN, /* the value */
    CODE_CLAIM   /* of `assert` or `require`: the condition, then the message */
} CodeKind;

typedef struct Code {
    CodeKind kind;
    TokenKind operation;
    Pos pos;
    const char *name;
    union {
        Datum constant;
        int slot; /* a local's, or a Global */
        const struct Builtin *builtin;
        const struct Procedure *callee;
        bool may_end_early; /* of a loop: it has a `break` or a `return` */
    };
    int number; /* among all codes of the collective and its procedures */
    int count;
    const struct Code **parts;
} Code;

/* Parameters have the first slots. */
typedef struct Procedure {
    const Routine *routine;
    const Code **presets; /* by parameter */
    const Code *body;
    int slot_count;
    int depth; /* of its deepest tree */
} Procedure;

typedef struct Tracer Tracer;
typedef Datum Evaluator(Tracer *tracer, const Code *code);

enum { MAX_BUILTIN_PARAMETERS = 7 };

typedef enum { BUILTIN_FUNCTION, BUILTIN_METHOD, BUILTIN_PROPERTY } BuiltinForm;

/* It evaluates its own arguments. The owner of a method or a property is the first. */
typedef struct Builtin {
    const char *name;
    Evaluator *run;
    BuiltinForm form;
    int required;
    const char *parameters[MAX_BUILTIN_PARAMETERS + 1]; /* up to a NULL */
    bool takes_more;                                    /* any number of further arguments, by position */
} Builtin;

/* Each ends with a NULL name. */
extern const Builtin number_builtins[], list_builtins[], chunk_builtins[];

/* ---- Resolving (resolve_*.c) ---- */

typedef struct {
    int slot;
} Local;

typedef struct {
    Context *ctx;
    Table procedure_of;          /* by routine */
    VEC(Procedure *) procedures; /* all that are called, in order of discovery */
    int code_count;

    /* Of the routine at hand. */
    Procedure *procedure;
    Table local_named;
    VEC(const char *) local_names;
    int depth;
    Code *loop; /* the innermost */
    int returns;
} Resolver;

/* Makes the routine the one at hand, gives slots to its names, and resolves its defaults. */
void resolve_locals(Resolver *resolver, Procedure *procedure);
const Code *resolve_block(Resolver *resolver, Statements block);
const Code *resolve_claim(Resolver *resolver, const Statement *claim);
const Code *resolve_value(Resolver *resolver, const Ast *ast);
const Code *resolve_call(Resolver *resolver, const Ast *call);

/* Resolves every procedure that has been called, directly or not. */
void resolve_callees(Resolver *resolver);

/* A code counts as a level of depth until it is finished. */
Code *code_start(Resolver *resolver, CodeKind kind, Pos pos, int part_count);
const Code *code_finish(Resolver *resolver, const Code *code);

void local_declare(Resolver *resolver, const char *name, int slot);

/* Gives the name a new slot, until the local that it hides, which may be NULL, is put back. */
const Local *local_hide(Resolver *resolver, const char *name);
void local_restore(Resolver *resolver, const char *name, const Local *hidden);
const Code *resolve_name(Resolver *resolver, const char *name, Pos pos);
bool is_predefined(const char *name);

#endif
