/* Writing random plans as text. Calls that draw numbers are never arguments of one call, whose order is open.
 */
#include "random_flow.h"

enum { MAX_DEPTH = 4, SYMBOLS = 3 };

typedef VEC(const char *) Names;

typedef struct {
    Context *ctx;
    uint64_t seed;
    FlowStyle style;
    Text declarations, body;
    Names values; /* i64 expressions: the counters and axes in scope */
    Names exits;  /* labels ahead */
    int names, depth, maps;
} Writer;

static const char *const symbol_types[SYMBOLS] = {"i32", "i64", "i16"};

#define LINE(writer, ...) (text_printf(&(writer)->body, __VA_ARGS__), text_put(&(writer)->body, "\n"))

static int draw(Writer *writer, int limit) {
    return ir_random(&writer->seed, limit);
}

static const char *fresh(Writer *writer, const char *stem) {
    return format(writer->ctx, "%s%d", stem, writer->names++);
}

static const char *atom(Writer *writer) {
    static const char *const fixed[] = {"i64(N)", "i64(M)", "i64(p[])", "0_i64", "1_i64", "2_i64"};
    if (writer->values.count && draw(writer, 3)) return writer->values.at[draw(writer, writer->values.count)];
    if (!draw(writer, 4)) return format(writer->ctx, "i64(s%d[])", draw(writer, SYMBOLS));
    return IR_PICK(&writer->seed, fixed);
}

static const char *number(Writer *writer) {
    const char *a = atom(writer), *b = atom(writer);
    switch (draw(writer, 16)) {
    case 0: return format(writer->ctx, "(%s + %s)", a, b);
    case 1:
    case 2: return format(writer->ctx, "(%s - %s)", a, b);
    case 3: return format(writer->ctx, "i64(i32(%s) - 1_i32)", a);
    case 4: return format(writer->ctx, "(%s + 1_i64)", a);
    case 5: return format(writer->ctx, "(%s * 2_i64 - %s)", a, b);
    case 6: return format(writer->ctx, "((%s + %s) // %d_i64)", a, b, 2 + draw(writer, 2));
    case 7: return format(writer->ctx, "%s(%s, %s)", draw(writer, 2) ? "min" : "max", a, b);
    case 8: return format(writer->ctx, "(%s * %s %% 5_i64)", a, b);
    case 9: return format(writer->ctx, "(%s * i64(p[]) + %s)", a, b);
    default: return a;
    }
}

static const char *subscript(Writer *writer, const char *size) {
    const char *value =
        draw(writer, 5) ? number(writer) : format(writer->ctx, "i64(at[%s])", subscript(writer, "N"));
    if (draw(writer, 100) < writer->style.risk) return format(writer->ctx, "index(%s)", value);
    return format(writer->ctx, "index(%s %% i64(%s))", value, size);
}

static const char *element(Writer *writer) {
    const int kind = draw(writer, writer->maps ? 3 : 4);
    if (kind == 0) return format(writer->ctx, "u32(%s)", number(writer));
    if (kind == 3) return format(writer->ctx, "y[%s]", subscript(writer, "M"));
    const char *row = subscript(writer, "N");
    return kind == 1 ? format(writer->ctx, "x[%s]", row)
                     : format(writer->ctx, "w[%s, %s]", row, subscript(writer, "M"));
}

static const char *comparison(Writer *writer) {
    static const char *const operators[] = {"<", "<", "<=", ">", ">=", "==", "!="};
    const char *a = number(writer), *b = atom(writer);
    return format(writer->ctx, "(%s %s %s)", a, IR_PICK(&writer->seed, operators), b);
}

static const char *condition(Writer *writer) {
    if (!draw(writer, 4)) return format(writer->ctx, "((%s & 1_u32) == 0_u32)", element(writer));
    const char *first = comparison(writer);
    const int kind = draw(writer, 6);
    return kind > 1 ? first : format(writer->ctx, "(%s %c %s)", first, "&|"[kind], comparison(writer));
}

static const char *scalar(Writer *writer, const char *type) {
    const char *name = fresh(writer, "c");
    if (writer->maps)
        LINE(writer, "create %s: %s[]", name, type);
    else
        text_printf(&writer->declarations, "temp %s: %s[]\n", name, type);
    return name;
}

static void write_store(Writer *writer) {
    const char *value = element(writer);
    const int kind = draw(writer, writer->maps ? 2 : 5), symbol = draw(writer, SYMBOLS);
    if (kind == 0) LINE(writer, "total[] += %s", value);
    if (kind == 1) LINE(writer, "y[%s] += %s", subscript(writer, "M"), value);
    if (kind == 2) LINE(writer, "total[] = total[] * 31_u32 + %s", value);
    if (kind == 3) LINE(writer, "s%d[] = %s(%s %% 7_i64)", symbol, symbol_types[symbol], number(writer));
    if (kind == 4) LINE(writer, "y[%s] = total[] + %s", subscript(writer, "M"), value);
}

static void write_statement(Writer *writer);

static void write_block(Writer *writer) {
    const int values = writer->values.count;
    writer->depth++;
    for (int count = 1 + draw(writer, 2); count; count--) write_statement(writer);
    writer->depth--;
    writer->values.count = values;
}

static void write_block_with(Writer *writer, const char *value) {
    PUSH(writer->ctx, writer->values, value);
    write_block(writer);
    writer->values.count--;
}

static void write_branch(Writer *writer) {
    LINE(writer, "if %s {", condition(writer));
    write_block(writer);
    if (writer->exits.count && draw(writer, 2))
        LINE(writer, "jump %s", writer->exits.at[draw(writer, writer->exits.count)]);
    if (!draw(writer, 3)) LINE(writer, "} else {"), write_block(writer);
    LINE(writer, "}");
}

typedef struct {
    const char *value, *test, *update;
} Counter;

static Counter start_counter(Writer *writer) {
    static const char *const types[] = {"i32", "i32", "i64", "i64", "u32", "u8", "i16", "u64"};
    static const char *const steps[] = {"1_i64", "1_i64", "1_i64", "2_i64", "3_i64", "(i64(p[]) + 3_i64)"};
    Context *ctx = writer->ctx;
    const char *type = IR_PICK(&writer->seed, types), *name = scalar(writer, type),
               *step = IR_PICK(&writer->seed, steps);
    const char *value = format(ctx, "i64(%s[])", name);
    const char *low =
        type[0] == 'u' || draw(writer, 2) ? "0_i64" : format(ctx, "max(%s, -3_i64)", number(writer));
    const char *high = draw(writer, 2) ? "i64(N)" : format(ctx, "min(%s, 9_i64)", number(writer));
    if (!draw(writer, 8)) high = format(ctx, "i64(at[%s])", subscript(writer, "N"));
    const int kind = draw(writer, type[0] == 'u' ? 4 : 7);
    if (kind == 0) low = "0_i64", high = "i64(M)", step = "1_i64";
    const bool down = kind > 4;
    LINE(writer, "%s[] = %s(%s)", name, type, down ? format(ctx, "min(%s, 9_i64)", high) : low);
    static const char *const tests[] = {"!=", "<", "<", "<=", "<", ">", ">="};
    return (Counter){value, format(ctx, "(%s %s %s)", value, tests[kind], down ? low : high),
                     format(ctx, "%s[] = %s(%s %c %s)", name, type, value, down ? '-' : '+', step)};
}

/* As a while, or as DaCe 1.0 writes it. */
static void write_loop(Writer *writer) {
    const Counter counter = start_counter(writer);
    const char *next = fresh(writer, "next"), *after = fresh(writer, "after"),
               *guard = fresh(writer, "guard");
    const bool as_states = !draw(writer, 3);
    if (as_states)
        LINE(writer, "label %s\nif !%s { jump %s }\nif %s {", guard, counter.test, after, counter.test);
    else
        LINE(writer, "while %s {", counter.test);
    const int exits = writer->exits.count;
    if (draw(writer, 2)) {
        PUSH(writer->ctx, writer->exits, next);
        PUSH(writer->ctx, writer->exits, after);
    }
    if (as_states && !draw(writer, 3))
        LINE(writer, "if %s { %s; jump %s }", condition(writer), counter.update, guard);
    write_block_with(writer, counter.value);
    writer->exits.count = exits;
    LINE(writer, "label %s\n%s", next, counter.update);
    if (as_states) LINE(writer, "jump %s", guard);
    LINE(writer, "}\nlabel %s", after);
    if (!draw(writer, 3)) LINE(writer, "total[] += u32(%s)", counter.value);
}

static void write_map(Writer *writer) {
    static const char *const sizes[] = {"N", "M", "N - 1"};
    const Names exits = writer->exits;
    const char *axis = fresh(writer, "a"), *value = format(writer->ctx, "i64(%s)", axis);
    const char *extent = draw(writer, 2) ? IR_PICK(&writer->seed, sizes)
                                         : format(writer->ctx, "index(min(%s, 9_i64))", number(writer));
    const bool in_order = !draw(writer, 5);
    if (in_order)
        LINE(writer, "loop %s = 1..%s step %d on one_thread {", axis, extent, 1 + draw(writer, 3));
    else if (draw(writer, 3))
        LINE(writer, "map (%s < %s) {", axis, extent);
    else
        LINE(writer, "map (%s_j < M, %s < %s) {", axis, axis, extent),
            value = format(writer->ctx, "i64(%s + %s_j)", axis, axis);
    writer->exits = (Names){0};
    writer->maps++;
    write_block_with(writer, value);
    writer->maps--;
    writer->exits = exits;
    LINE(writer, "}");
}

/* A temporary of a size that is left to run time, which a fresh sum fills. */
static void write_created(Writer *writer) {
    const char *name = fresh(writer, "t"), *size = format(writer->ctx, "index(%s_n)", name);
    LINE(writer, "let %s_n: i64 = min(%s, 8_i64) + 1_i64\ncreate %s: u32[%s]", name, number(writer), name,
         size);
    const char *terms = draw(writer, 2) ? "M" : "index(p[])";
    PUSH(writer->ctx, writer->values, format(writer->ctx, "i64(%s_i)", name));
    writer->maps++;
    LINE(writer, "map (%s_i < %s, %s_k < %s) { %s[%s_i] += %s fresh }", name, size, name, terms, name, name,
         element(writer));
    writer->maps--;
    writer->values.count--;
    LINE(writer, "total[] += %s[%s]", name, subscript(writer, size));
}

static void write_timed(Writer *writer) {
    const Names exits = writer->exits;
    writer->exits = (Names){0};
    LINE(writer, "timed \"part\" {");
    write_block(writer);
    LINE(writer, "}");
    writer->exits = exits;
}

/* Without tangles, a jump backwards goes to the first state alone, which dominates the others. */
static void write_machine(Writer *writer) {
    const char *fuel = scalar(writer, "i32"), *name = fresh(writer, "state");
    const int count = 2 + draw(writer, 5);
    LINE(writer, "%s[] = 6_i32", fuel);
    for (int state = 0; state < count; state++) {
        LINE(writer, "label %s_%d\nif .true {", name, state);
        writer->depth += 2;
        write_statement(writer);
        writer->depth -= 2;
        LINE(writer, "}");
        for (int edges = draw(writer, 3); edges; edges--) {
            const int drawn = draw(writer, count + 1),
                      to = drawn <= state && !writer->style.tangles ? 0 : drawn;
            if (to > state)
                LINE(writer, "if %s { jump %s_%d }", condition(writer), name, to);
            else
                LINE(writer, "if 0_i32 < %s[] { %s[] = %s[] - 1_i32; jump %s_%d }", fuel, fuel, fuel, name,
                     to);
        }
    }
    LINE(writer, "label %s_%d", name, count);
}

static void write_statement(Writer *writer) {
    const int values = writer->values.count;
    if (!draw(writer, 5)) {
        const char *name = fresh(writer, "v");
        LINE(writer, "let %s: i64 = %s", name,
             draw(writer, 2) ? number(writer) : format(writer->ctx, "i64(at[%s])", subscript(writer, "N")));
        PUSH(writer->ctx, writer->values, name);
    }
    static void (*const kinds[])(Writer *) = {write_store,   write_store,   write_branch, write_branch,
                                              write_loop,    write_loop,    write_map,    write_map,
                                              write_machine, write_created, write_timed};
    (writer->depth >= MAX_DEPTH - draw(writer, 2) ? write_store : IR_PICK(&writer->seed, kinds))(writer);
    writer->values.count = values;
}

const char *random_flow(Context *ctx, uint64_t seed, FlowStyle style) {
    Writer writer = {ctx, seed, style, {.ctx = ctx}, .body = {.ctx = ctx}};
    for (int at = 0; at < SYMBOLS; at++) {
        text_printf(&writer.declarations, "temp s%d: %s[]\n", at, symbol_types[at]);
        LINE(&writer, "s%d[] = %s(%s)", at, symbol_types[at], draw(&writer, 2) ? "p[]" : "1");
    }
    if (!draw(&writer, 3)) PUSH(ctx, writer.exits, "end");
    write_block(&writer);
    return format(ctx, IR_PREAMBLE "unguarded\nplan forward {\n" FLOW_ARGUMENTS "%s%slabel end\n}\n",
                  text_string(&writer.declarations), text_string(&writer.body));
}
