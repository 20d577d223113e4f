/* Elaboration: from the syntax tree of an entry to its graph, with every call inlined.
 *
 * An expression evaluates to a Value, which is a formula for one element. Statements and reducers open
 * axes, evaluate a formula under them and turn it into a node. Axes stay open while a call among them is
 * inlined, so a node made there gets, in front of its own axes, the open ones that its formula uses. */
#ifndef PLAIT_FRONT_LANGUAGE_ELABORATOR_H
#define PLAIT_FRONT_LANGUAGE_ELABORATOR_H

#include "base/text.h"
#include "front/language/suggestion.h"
#include "front/language/syntax.h"
#include "ir/graph.h"

enum {
    MAX_OPEN_AXES = 16,
    MAX_LOOP_DEPTH = 8,
    MAX_CALL_DEPTH = 64,
    MAX_INLINED_NESTING = 600,
    MAX_NODES = 100000,
    MAX_STEPS = 1 << 21,
    MAX_TREE_SIZE = 256,
    ELEMENT_BITS = 48
};

typedef uint32_t AxisSet; /* bit k stands for the k-th open axis */

typedef struct {
    int rank;
    const Expr *const *extents;
} Shape;

typedef struct {
    const Expr *expr; /* over sizes, counters, open axes, and placeholders for the axes of the shape */
    Shape shape;
    /* The open axes in the formula, and those which must not be empty for its loads to be in range. */
    AxisSet uses;
    /* It takes its type from what it meets. Till then it is an index, an i64, an f64 or a bool. */
    bool weak;
} Value;
typedef VEC(Value) Values;

typedef enum { NAME_UNBOUND, NAME_VALUE, NAME_SIZE, NAME_CONSTANT, NAME_COUNTER } BindingKind;

typedef struct {
    const char *name;
    BindingKind kind;
    Value value;
    Pos pos;                 /* of the last assignment */
    const Expr *literal;     /* the untyped constant that fills the value, or NULL */
    bool was_local;          /* to a loop that has ended */
    const Parameter *result; /* NULL unless it is declared as one */
    Shape result_shape;
} Binding;

typedef struct {
    const Ast *introduction; /* a name or a range */
    Value value;
} Index;

/* One inlined call. */
typedef struct Frame {
    const Definition *definition;
    const struct Frame *caller;
    int depth;
    bool all_scalar; /* its parameters and results are */
    Table binding_named;
    VEC(Binding *) bindings;
    VEC(Index) indices;
    Table checked_equal; /* from a declared length to an argument's, where a check makes them equal */
} Frame;

/* The body of the function or of a loop. */
typedef struct {
    Nodes nodes;
    Nodes late_checks; /* on data: they go last, where they split no kernel */
} Region;

/* A value that is declared replicated. Whether it is can be told once the graph is whole. */
typedef struct {
    Pos pos;
    const Parameter *declared;
    const Definition *owner;
    const Expr *formula;
} Promise;

typedef struct {
    Context *ctx;
    Function *fn;
    Frame *frame;
    Region *region;
    Nodes size_checks;
    Table checked;                           /* their conditions */
    Axes open, counters;                     /* with ranks, the first counter is the rank */
    Values guards;                           /* the conditions under which what is being evaluated matters */
    const Expr *placeholders[MAX_USER_RANK]; /* for the last axis of a value, the one before it, ... */
    const Statement *statement;
    Pos pos;         /* the statement's or the declaration's */
    bool addressing; /* within a subscript, where integers are 64 bits wide */
    int nesting, steps, node_count;

    VEC(Promise) promises;
    Table algorithms;    /* by collective, then by the text of its parameters */
    Table whole_lengths; /* from the length of a share to the length that a check says the ranks divide */
    bool needs_ranks;    /* it failed for lack of them */
    int64_t fixed_ranks; /* it failed on an algorithm that is written for so many, if this is positive */
} Elaborator;

#define reject(el, pos, ...) fail((el)->ctx, STATUS_INPUT, pos, __VA_ARGS__)

/* ---- Names and limits (names.c) ---- */

Frame *frame_new(Elaborator *el, const Definition *definition);
Binding *binding_of(Elaborator *el, const char *name); /* made unbound on first use */
void bind_name(Elaborator *el, const char *name, BindingKind kind, Value value);
const char *binding_kind_text(BindingKind kind);
Value untyped_value(const Binding *binding); /* its literal, if it has one, in its shape */
Value value_of_name(Elaborator *el, const Ast *name);
Value tensor_of_name(Elaborator *el, const Ast *name); /* looks past an index of that name */

void count_step(Elaborator *el, Pos pos);
void enter_level(Elaborator *el, Pos pos); /* counts a step too; the caller takes the level back */

/* ---- Values, tensors and nodes (value.c) ---- */

static inline Value weak_value(const Expr *expr) {
    return (Value){.expr = expr, .weak = true};
}

Value weak_integer(Elaborator *el, int64_t number);
Value weak_real(Elaborator *el, double number);

bool shapes_equal(Shape a, Shape b);
const char *type_text(Elaborator *el, DType type, Shape shape);
const char *value_text(Elaborator *el, Value value);

Value open_axis(Elaborator *el, const char *hint, const Expr *extent);
AxisSet axes_from(const Elaborator *el, int first);
Axes axes_in(Elaborator *el, AxisSet set);
Axes axes_with_counters(Elaborator *el, AxisSet set);
bool is_made_of_sizes(const Elaborator *el, const Expr *expr);

void emit_node(Elaborator *el, Node *node);
void check_element_count(Elaborator *el, const char *name, Shape shape);

/* A temporary with the open axes of the set, then the shape; and such a tensor as a value. */
Tensor *new_temporary(Elaborator *el, const char *hint, DType type, AxisSet outer, Shape shape);
Value value_of_tensor(Elaborator *el, Tensor *tensor, AxisSet outer);

/* The part of a value at the given leading subscripts, which are known to be in range. */
Value value_at(Elaborator *el, Value value, const Value *subscripts, int count);

/* Each gives a load of a whole tensor. An element is collected or reduced over the open axes from `first`. */
Value collect_axes(Elaborator *el, const char *hint, Value element, int first);
Value reduce_axes(Elaborator *el, const char *hint, Op reducer, Value element, int first);
Value value_store(Elaborator *el, const char *hint, Value value);
void value_store_in(Elaborator *el, Tensor *tensor, Value value);

/* The value as a name holds it: computed once, unless it is as cheap to use the formula. */
Value value_to_keep(Elaborator *el, const char *hint, Value value);

/* A name for a tensor that holds part of the current statement. */
const char *part_name(Elaborator *el, const char *part);

/* ---- Typing and operations (arithmetic.c). Errors name the site. ---- */

DType settled_type(Value value); /* the type that it has when it stands alone */
DType meeting_type(Elaborator *el, Value a, Value b);
Value value_convert(Elaborator *el, Value value, DType type);
Value value_settle(Elaborator *el, Value value);
Value apply_unary(Elaborator *el, const Ast *site, Op op, Value a);
Value apply_binary(Elaborator *el, const Ast *site, Op op, Value a, Value b);
Value apply_select(Elaborator *el, const Ast *site, Value condition, Value then, Value otherwise);
Value apply_power(Elaborator *el, const Ast *site, Value base, Value exponent);

/* An integer formula as an index, with as much of its structure in view as is safe. */
const Expr *as_index(Elaborator *el, const Expr *integer);

/* ---- Expressions (expression.c, builtins.c, reduction.c) ---- */

Value evaluate_tree(Elaborator *el, const Ast *ast);
Value evaluate_element(Elaborator *el, const Ast *ast);
Value evaluate_guarded(Elaborator *el, const Ast *ast, Value condition, bool truth);
Value evaluate_index(Elaborator *el, const Ast *ast, const char *what);
const Expr *evaluate_size(Elaborator *el, const Ast *ast, const char *what);

bool is_builtin(const char *name);
void suggest_builtins(Suggestion *suggestion);
Value evaluate_builtin(Elaborator *el, const Ast *call);

bool is_reducer(const char *name);
Value evaluate_reduction(Elaborator *el, const Ast *reduction);

/* ---- Indices and their ranges (indices.c) ---- */

/* Where the range of an index without one is looked for: bare subscripts in these trees, then the axis
 * that it addresses in a target of that shape. */
typedef struct {
    Asts trees;
    const Ast *target;
    Shape target_shape;
} Evidence;

/* Opens an axis for each index. Where ranges depend on other indices, the axes cover more than the
 * ranges, and the result says which iterations count; else it is true. */
Value open_indices(Elaborator *el, Asts indices, Evidence evidence);
void close_indices(Elaborator *el, int count);

/* ---- Keeping subscripts in range (subscript.c, domain.c) ---- */

/* Sees to it that an extent is not negative, now or when the program runs. */
void require_extent(Elaborator *el, const Expr *extent, Pos pos, const char *what);
void require_of_sizes(Elaborator *el, Pos pos, Check check);

void check_subscript_count(Elaborator *el, const Ast *access, Value tensor);

/* Evaluates the subscripts of `access` and makes them safe. False if the tensor has no element to address. */
bool evaluate_subscripts(Elaborator *el, const Ast *access, Value tensor, Value *subscripts);

/* The iterations in which the guards hold, or more. */
typedef struct {
    Axes axes;             /* narrowed, and shifted to start at 0 */
    Rewrite shift;         /* from the open axes to these */
    Exprs facts;           /* further indices that are not negative */
    const Expr *inhabited; /* a condition on sizes, false if there are no such iterations */
    bool exact;            /* the axes and that condition say all that the guards do */
} Domain;

Domain guarded_domain(Elaborator *el);
bool domain_shows_not_negative(Elaborator *el, Domain *domain, const Expr *index);
const Expr *none_empty(Elaborator *el, Axes axes);

/* ---- Statements and calls (statement.c, repeat.c, call.c) ---- */

void elaborate_block(Elaborator *el, Statements block);
void elaborate_repeat(Elaborator *el, const Statement *statement);
Binding *assignable(Elaborator *el, const Ast *target);
void start_from_zero(Elaborator *el, Binding *result);
Nodes region_nodes(Elaborator *el, Region region);

Values evaluate_call(Elaborator *el, const Ast *call);

/* ---- Ranks and collective calls (ranks.c, exchange.c, algorithms.c) ---- */

#define RANKS_NAME "ranks"

int require_ranks(Elaborator *el, Pos pos, const char *what); /* gives their number */
bool is_rank_name(const char *name);                          /* `rank` or `ranks` */
Value value_of_rank_name(Elaborator *el, const Ast *name);

/* Does nothing unless the parameter or result, of the current call, is declared replicated. */
void promise_replicated(Elaborator *el, Pos pos, const Parameter *declared, Value value);
void check_promises(Elaborator *el);

Value evaluate_exchange(Elaborator *el, const Ast *call, CollectiveKind kind);
const Routine *find_algorithm(Elaborator *el, const Ast *ast); /* NULL if it names none */
const Algorithm *evaluate_algorithm(Elaborator *el, const Ast *ast, CollectiveKind kind);

/* ---- Signatures (signature.c, infer_sizes.c) ---- */

Shape declared_shape(Elaborator *el, const Parameter *parameter);
void declare_results(Elaborator *el);
Value result_value(Elaborator *el, const Parameter *result);

/* The value in the kind of the default: an integer may stand for a float. NULL for an expr if it cannot. */
Value constant_like(Elaborator *el, Value preset, Value given);
const char *constant_kind_text(Value preset);
Value evaluate_preset(Elaborator *el, const Parameter *constant);

/* Binds the sizes that can be told from the argument's shape. */
void infer_bare_sizes(Elaborator *el, const Parameter *parameter, Shape actual);
bool infer_linear_sizes(Elaborator *el, const Parameter *parameter, Shape actual, Pos call);

#endif
