/* What the parts of the importer share, as they turn the model into a plan. */
#ifndef PLAIT_FRONT_SDFG_IMPORTER_H
#define PLAIT_FRONT_SDFG_IMPORTER_H

#include "base/text.h"
#include "front/sdfg/model.h"

/* A scalar, with the type that it has in DaCe's C++. An integer of sizes, counters and literals is held as an
 * index whatever that type, so that subscripts stay affine. */
typedef struct {
    const Expr *expr;
    DType type;
} Typed;

/* One step along a dimension of a view is `step` along that axis of its tensor. */
typedef struct {
    const Expr *extent; /* NULL where the SDFG has no need of it */
    const Expr *step;
    int axis;    /* -1 if it does not move */
    bool single; /* its extent is 1 as the SDFG spells it, whatever the symbols' values */
} Dimension;

/* Elements of a tensor, as a container, a connector or a memlet sees them. A view that does not follow the
 * tensor's axes has one axis, the offset. */
typedef struct {
    Tensor *tensor;
    Exprs origin;  /* the subscripts of its first element */
    Exprs pitches; /* the elements in memory from one subscript to the next */
    VEC(Dimension) dimensions;
} View;

typedef struct {
    Context *ctx;
    const Sdfg *sdfg;
    Module *module;
    Function *fn;
    Interface *interface;
    Pos pos;       /* of what is being imported */
    Block prelude; /* sets the constant arrays */
    Table constants, formal_values, formulas;
    const Expr *rank, *ranks;
    int nesting, view_nesting;
    int ordered_accesses; /* counts what makes the maps around it run on one thread */
} Importer;

typedef struct Site Site;
typedef struct Routine Routine;

/* A place that jumps may go to. It gets a name when the first one does. */
typedef struct {
    const char *name;
} Landing;

/* One inlined SDFG. */
typedef struct {
    const Program *program;
    Site *caller;     /* NULL in the outermost */
    Table symbols;    /* by name, to a SymbolBinding */
    Table containers; /* to a View */
    Table resolvable; /* the mapped symbols that are known to have a value */
    Block declarations;
    Landing end;
} Frame;

typedef struct {
    Typed value;    /* unless it has a tensor */
    Tensor *tensor; /* that holds it */
} SymbolBinding;

/* One run of a state, in which symbols do not change. */
typedef struct {
    Block reads; /* of symbols into variables */
    Table symbols, views, scopes, handovers;
} Visit;

typedef struct Local {
    const char *name;
    Typed value;
    const struct Local *outer;
} Local;

typedef enum {
    AS_CODE,
    AS_SUBSCRIPT, /* the same, but signed integers become indices as they are read */
    AS_SYMBOLIC,  /* SymPy's: exact integers and fractions, with quotients rounded down */
    AS_FORMAL     /* the same, with each name standing for itself */
} Reading;

/* Where statements go, and what names mean there. */
struct Site {
    Context *ctx;
    Importer *importer;
    Frame *frame;
    Visit *visit; /* NULL between states */
    Block *out;
    const Local *locals; /* maps' parameters */
    Routine *routine;    /* the tasklet or formula whose variables are in scope */
    Axes axes;           /* of the maps and counted loops around */
    bool in_map;
    Reading reading;
    DType literal_type; /* of real literals */
    Landing *loop_end, *loop_next;
};

#define REFUSE(site, ...) fail((site)->ctx, STATUS_INPUT, (site)->importer->pos, __VA_ARGS__)

static inline Site site_into(const Site *site, Block *out) {
    Site inner = *site;
    inner.out = out;
    return inner;
}

/* ---- emit.c ---- */

const char *name_hint(Context *ctx, const char *name); /* an identifier like it */
void site_emit(Site *site, Stmt *stmt);
void site_store(Site *site, const Expr *place, Op reducer, Typed value);
void site_if(Site *site, const Expr *condition, Block then, Block otherwise);
void site_jump(Site *site, Landing *landing, const char *hint);
void site_land(Site *site, const Landing *landing);
void site_timed(Site *site, const char *timer, Block body); /* only the body if the timer is NULL */
/* A map, the body alone if there are no axes, or loops if it is on one thread. */
void site_map(Site *site, Axes axes, Executor executor, Block body);
/* Repeats the body while the condition holds, after the statements that compute it. */
void site_while(Site *site, Block test, const Expr *condition, Block body);
void site_descend(Site *site); /* the caller lowers the importer's `nesting` again */
Axis site_axis(Site *site, const char *hint, const Expr *extent);
void site_enclose(Site *site, Axes axes);
/* A temporary that lasts to the end of the block, at least. */
Tensor *site_temporary(Site *site, const char *hint, DType type, const Expr *const *shape, int rank);
const Expr *site_scalar(Site *site, const char *hint, DType type);
Typed site_hold(Site *site, const char *hint, Typed value); /* its value now, whatever is stored later */

/* ---- arithmetic.c: C++'s rules ---- */

Typed typed(const Expr *expr);
Typed typed_as(Context *ctx, Typed value, DType type);
const Expr *typed_expr(Context *ctx, Typed value, DType type);
const Expr *typed_truth(Context *ctx, Typed value);
DType cpp_common_type(DType a, DType b);
DType cpp_choice_type(DType a, DType b); /* of `c ? a : b` */
Typed typed_unary(Site *site, AstKind kind, Typed a);
Typed typed_binary(Site *site, AstKind kind, Typed a, Typed b);
Typed typed_floored(Site *site, Op op, Typed a, Typed b); /* Python's floordiv or mod */
Typed typed_extreme(Site *site, Op op, Typed a, Typed b); /* min or max */
Typed typed_select(Site *site, const Expr *condition, Typed then, Typed otherwise);
Typed typed_power(Site *site, Typed base, Typed exponent, bool literal);

/* ---- values.c, symbolic.c, functions.c, symbols.c ---- */

Typed value_of(Site *site, const Ast *ast);
Typed value_as_read(Site *site, const Ast *ast, Reading reading);
/* Whether it may be computed even where the program would not: its loads are in range. */
bool is_harmless(const Site *site, const Expr *expr);
const Expr *subscript_of(Site *site, const Ast *ast);
Typed operation_value(Site *site, const Ast *ast); /* of an operator, a call or a leaf */

Typed symbolic_value(Site *site, const Ast *ast);
Typed symbolic_real(Site *site, const Ast *ast); /* a fraction is not rounded */
const Expr *index_of(Site *site, const Ast *ast);
const Expr *index_if_known(Site *site, const Ast *ast); /* NULL if a name in it has no value here */
const Expr *formal_index(Site *site, const Ast *ast);
const Expr *range_extent(Context *ctx, const Expr *begin, const Expr *last, const Expr *step);

/* The result, or both of those of a function such as divmod. */
Typed call_value(Site *site, const Ast *call, Typed *second);

bool name_is_known(const Site *site, const char *name);
bool names_are_known(const Site *site, const Ast *ast);
Typed name_value(Site *site, const char *name);
void assign_symbols(Site *site, Assignments assignments);
void start_assigned_symbols(Site *site);
void bind_local(Site *site, const char *name, Typed value);

/* ---- views.c, containers.c ---- */

Exprs exprs_copied(Context *ctx, Exprs list);
View view_of_tensor(Context *ctx, Tensor *tensor);
View view_select(Site *site, View whole, const Container *container, Subset subset, bool sized);
/* How the container sees the memory from the first element of `part` on. */
View view_reinterpret(Site *site, View part, const Container *container);
/* All of a container, whose subscripts its `offset` shifts. */
View view_from_first_element(Site *site, View whole, const Container *container);
View view_squeezed(Context *ctx, View view);
const Expr *view_at(Context *ctx, View view, const Expr *const *indices); /* NULL for the first element */
const Expr *view_at_axes(Context *ctx, View view, Axes axes);
Pointer view_pointer(Context *ctx, View view);
bool view_is_single(View view);
const Expr *view_subscripted(Site *site, View view, const Ast *subscript);
Axes view_axes(Site *site, View view);
View view_scratch(Site *site, const char *hint, View model, DType type); /* a temporary of that shape */

typedef struct {
    Exprs shape, strides;       /* the container's */
    Exprs axes;                 /* the tensor's shape */
    bool is_strided;            /* the tensor is only the span of its memory */
    int axis_of[MAX_SDFG_RANK]; /* else the axis of each dimension, or -1 */
} Layout;
Layout container_layout(Site *site, const Container *container);
void container_bind(Site *site, const Container *container, Tensor *tensor, const Layout *layout);
Exprs container_strides(Site *site, const Container *container);
View container_view(Site *site, const Container *container);
View constant_view(Site *site, const Container *constant);
void bring_into_being(Site *site, Containers containers);
void forget_containers(Site *site,
                       Containers containers); /* at the end of the block that they were born in */
View access_view(Site *site, const Vertex *access);
/* What the memlet addresses at the source or the target of its path. Unless `sized`, extents may be NULL. */
View wire_view(Site *site, const Wire *wire, bool at_source, bool sized);

/* ---- copies.c ---- */

/* Combines the value with the element as the lambda says, or else stores it. */
void store_resolved(Site *site, const Expr *place, const Ast *resolution, Typed value);
Op reducer_of(const Ast *resolution, DType type); /* OP_NONE if the plan has none like it */
/* A map over the axes, on one thread if the body has asked for that since the count was `ordered_before`. */
void site_map_unless_ordered(Site *site, Axes axes, Executor executor, Block body, int ordered_before);
Site site_inside_map(const Site *site, Axes axes, Block *body);
bool views_may_overlap(Context *ctx, View a, View b);
bool views_coincide(View a, View b);
void fill_view(Site *site, View view, Typed value);
void copy_view(Site *site, View to, View from, const Ast *resolution);
void import_copy(Site *site, const Wire *wire);

/* ---- the nodes and the blocks ---- */

/* What a tasklet's connector is joined to. Between two pieces of code that may be a scalar of its own, which
 * the first call makes with that type. */
View connector_view(Site *site, const Wire *wire, bool input, DType type);
void import_python_tasklet(Site *site, const Vertex *vertex);
void import_cpp_tasklet(Site *site, const Vertex *vertex);
void import_library_node(Site *site, const Vertex *vertex);
void import_vertices(Site *site, const Vertex *scope, Vertices members);
/* The site's frame has its arguments bound, and the site's visit is the one that they were bound in. */
void import_program(Site *site, Block *out);

#endif
