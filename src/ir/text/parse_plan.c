/* Parsing the statements of a plan. Each rule reads from after its keyword up to the position or the body. */
#include "ir/plan.h"
#include "ir/text/parser.h"

static void parse_map(Parser *parser, Stmt *stmt) {
    stmt->map.axes = parse_axes(parser);
    stmt->map.level = accept_token(parser, "cores")  ? MAP_CORES
                      : accept_token(parser, "tile") ? MAP_TILE
                                                     : MAP_ANY;
    if (accept_token(parser, "on"))
        stmt->map.executor = (Executor)parse_word(parser, executor_words, ON_COUNT, "where the map runs");
}

static void parse_loop(Parser *parser, Stmt *stmt) {
    stmt->loop.var = parse_counter(parser);
    expect(parser, "=");
    stmt->loop.begin = parse_expr(parser);
    expect(parser, "..");
    stmt->loop.end = parse_expr(parser);
    stmt->loop.step = accept_token(parser, "step") ? parse_count(parser, 1, INT64_MAX, "a step") : 1;
    stmt->loop.one_thread = accept_token(parser, "on");
    if (stmt->loop.one_thread) expect(parser, executor_words[ON_ONE_THREAD]);
}

static void parse_branch(Parser *parser, Stmt *stmt) {
    stmt->branch.condition = parse_expr(parser);
}

static void parse_masked(Parser *parser, Stmt *stmt) {
    stmt->masked.active = parse_expr(parser);
}

static void parse_kernel(Parser *parser, Stmt *stmt) {
    stmt->kernel.name = expect_kind(parser, TOKEN_NAME, "the kernel's name").text;
    if (accept_token(parser, "unit")) stmt->kernel.unit = (int)parse_count(parser, 1, MAX_UNIT, "a unit");
}

static const Expr *parse_value(Parser *parser) {
    expect(parser, "=");
    return parse_expr(parser);
}

static void parse_let(Parser *parser, Stmt *stmt) {
    const Token name = expect_kind(parser, TOKEN_NAME, "the variable's name");
    const bool typed = accept_token(parser, ":");
    int lanes = 1;
    const DType type = typed ? parse_type(parser, &lanes) : TYPE_AUTO;
    const Expr *value = stmt->assign.value = parse_value(parser);
    stmt->assign.var = declare_let(parser, name, typed ? type : value->type, typed ? lanes : value->lanes);
}

static void parse_set(Parser *parser, Stmt *stmt) {
    stmt->assign.var = parse_variable(parser);
    stmt->assign.value = parse_value(parser);
}

static void parse_store(Parser *parser, Stmt *stmt) {
    stmt->store.place = parse_place(parser);
    stmt->store.reducer = parse_assignment(parser);
    stmt->store.value = parse_expr(parser);
    stmt->store.fresh = accept_token(parser, "fresh");
    if (accept_token(parser, "streams")) stmt->store.streams = parse_expr(parser);
}

static void parse_prefetch(Parser *parser, Stmt *stmt) {
    stmt->prefetch.place = parse_place(parser);
}

static void parse_copy(Parser *parser, Stmt *stmt) {
    stmt->copy.to = parse_tensor_name(parser);
    if (accept_token(parser, "[")) {
        stmt->copy.slot = parse_expr(parser);
        expect(parser, "]");
    }
    expect(parser, "=");
    stmt->copy.from = parse_tensor_name(parser);
}

static void parse_fill(Parser *parser, Stmt *stmt) {
    stmt->library.kind = LIBRARY_FILL;
    stmt->library.out = parse_tensor_name(parser);
    stmt->library.value = parse_value(parser);
}

static void parse_matmul(Parser *parser, Stmt *stmt) {
    stmt->library.kind = LIBRARY_MATMUL;
    stmt->library.out = parse_tensor_name(parser);
    expect(parser, "=");
    stmt->library.a = parse_tensor_name(parser);
    stmt->library.transpose_a = accept_token(parser, "transposed");
    expect(parser, ",");
    stmt->library.b = parse_tensor_name(parser);
    stmt->library.transpose_b = accept_token(parser, "transposed");
}

static void parse_reduce(Parser *parser, Stmt *stmt) {
    stmt->library.kind = LIBRARY_REDUCE;
    stmt->library.out = parse_tensor_name(parser);
    expect(parser, "=");
    stmt->library.reducer = parse_reducer(parser);
    stmt->library.a = parse_tensor_name(parser);
    expect(parser, "over");
    expect(parser, "(");
    for (int count = 0; list_continues(parser, count, MAX_RANK, ")"); count++)
        stmt->library.axes |= 1u << parse_count(parser, 0, MAX_RANK - 1, "an axis");
}

static void parse_check_stmt(Parser *parser, Stmt *stmt) {
    stmt->check = parse_check(parser);
}

static void parse_allocate(Parser *parser, Stmt *stmt) {
    stmt->allocate.tensor = parse_tensor_name(parser);
    expect(parser, "at");
    stmt->allocate.offset = parse_expr(parser);
}

static Stream parse_stream(Parser *parser) {
    return (Stream)parse_count(parser, 0, STREAM_COUNT - 1, "a stream");
}

static Window parse_window(Parser *parser) {
    Window window = {.to = parse_expr(parser)};
    expect(parser, "from");
    window.from = parse_expr(parser);
    expect(parser, "count");
    window.count = parse_expr(parser);
    window.stride = accept_token(parser, "stride") ? parse_expr(parser) : expr_index(parser->ctx, 0);
    return window;
}

static void parse_transfer(Parser *parser, Stmt *stmt) {
    if (!accept_exchange(parser, &stmt->transfer.exchange)) fail_expecting(parser, "a statement of a plan");
    if (accept_token(parser, "to")) stmt->transfer.window = parse_window(parser);
    if (accept_token(parser, "stream")) stmt->transfer.stream = parse_stream(parser);
}

static void parse_record(Parser *parser, Stmt *stmt) {
    stmt->event.number = parse_expr(parser);
    expect(parser, "stream");
    stmt->event.stream = parse_stream(parser);
}

static void parse_wait(Parser *parser, Stmt *stmt) {
    stmt->event.number = parse_expr(parser);
}

static void parse_label(Parser *parser, Stmt *stmt) {
    stmt->label = expect_kind(parser, TOKEN_NAME, "a label's name").text;
}

static void parse_create(Parser *parser, Stmt *stmt) {
    stmt->created = parse_tensor(parser, ROLE_TEMPORARY);
    stmt->created->created = true;
}

static void parse_timed(Parser *parser, Stmt *stmt) {
    stmt->timer = expect_kind(parser, TOKEN_STRING, "the timer's name in quotes").text;
}

typedef struct {
    const char *keyword;
    StmtKind kind;
    bool has_body;
    void (*parse)(Parser *parser, Stmt *stmt);
} Rule;

static const Rule store_rule = {NULL, STMT_STORE, false, parse_store};
static const Rule transfer_rule = {NULL, STMT_TRANSFER, false, parse_transfer};
static const Rule rules[] = {
    {"map", STMT_MAP, true, parse_map},
    {"loop", STMT_LOOP, true, parse_loop},
    {"while", STMT_WHILE, true, parse_branch},
    {"if", STMT_IF, true, parse_branch},
    {"masked", STMT_MASKED, true, parse_masked},
    {"kernel", STMT_KERNEL, true, parse_kernel},
    {"let", STMT_LET, false, parse_let},
    {"set", STMT_SET, false, parse_set},
    {"prefetch", STMT_PREFETCH, false, parse_prefetch},
    {"copy", STMT_COPY, false, parse_copy},
    {"fill", STMT_LIBRARY, false, parse_fill},
    {"matmul", STMT_LIBRARY, false, parse_matmul},
    {"reduce", STMT_LIBRARY, false, parse_reduce},
    {"check", STMT_CHECK, false, parse_check_stmt},
    {"allocate", STMT_ALLOCATE, false, parse_allocate},
    {"record", STMT_RECORD, false, parse_record},
    {"wait", STMT_WAIT, false, parse_wait},
    {"label", STMT_LABEL, false, parse_label},
    {"jump", STMT_JUMP, false, parse_label},
    {"create", STMT_CREATE, false, parse_create},
    {"timed", STMT_TIMED, true, parse_timed},
    {"gemm", STMT_GEMM, false, parse_gemm},
    {"foreign", STMT_FOREIGN, false, parse_foreign},
};

const char *stmt_keyword(const Stmt *stmt) {
    static const char *const libraries[] = {
        [LIBRARY_FILL] = "fill", [LIBRARY_MATMUL] = "matmul", [LIBRARY_REDUCE] = "reduce"};
    if (stmt->kind == STMT_LIBRARY) return libraries[stmt->library.kind];
    if (stmt->kind == STMT_TRANSFER) return exchange_name(stmt->transfer.exchange.kind);
    for (int at = 0; at < COUNT_OF(rules); at++)
        if (rules[at].kind == stmt->kind) return rules[at].keyword;
    return "store";
}

static const Rule *parse_keyword(Parser *parser) {
    if (at_store(parser)) return &store_rule;
    for (int at = 0; at < COUNT_OF(rules); at++)
        if (accept_token(parser, rules[at].keyword)) return &rules[at];
    return &transfer_rule;
}

static Block parse_block(Parser *parser) {
    open_block(parser);
    return parse_stmts(parser);
}

Block parse_stmts(Parser *parser) {
    Block block = {0};
    while (block_continues(parser)) {
        const Pos pos = parser->token.pos;
        const Rule *rule = parse_keyword(parser);
        Stmt *stmt = stmt_new(parser->ctx, rule->kind, pos);
        rule->parse(parser, stmt);
        parse_pos(parser, &stmt->pos);
        if (rule->has_body) stmt->body = parse_block(parser);
        if (stmt->kind == STMT_IF && accept_token(parser, "else"))
            stmt->branch.otherwise = parse_block(parser);
        end_line(parser);
        PUSH(parser->ctx, block, stmt);
    }
    return block;
}
