/* The statements of Python tasklets and of loops' headers. */
#include "base/text.h"
#include "front/sdfg/tokens.h"

static void statement(PyParser *parser, Asts *out);

static const Ast *declaration(PyParser *parser, const Ast *target) {
    const char *start = parser->next->text, *spelling = py_name(parser), *dot = strrchr(spelling, '.');
    Ast *declared = py_node(parser, AST_DECLARE, NULL, 0);
    declared->name = target->name;
    if (target->kind != AST_NAME || !dace_type_named(dot ? dot + 1 : spelling, &declared->type))
        py_reject(parser, start, "only a variable of a numeric type can be declared");
    return declared;
}

/* DaCe's functions with two results take them as their last arguments; `f(a, x, y)` is `x, y = f(a)`. */
static const Ast *procedure_call(PyParser *parser, const Ast *call) {
    static const char *const procedures[] = {"py_divmod", "cpp_divmod", "np_modf", "np_frexp"};
    const int inputs = call->args.count - 2;
    for (int at = 0; inputs > 0 && at < COUNT_OF(procedures); at++) {
        if (strcmp(procedures[at], call->name) != 0) continue;
        Ast *value = py_node(parser, AST_CALL, call->args.at, inputs);
        value->name = call->name;
        return PY_NODE(parser, AST_ASSIGN, py_node(parser, AST_TUPLE, call->args.at + inputs, 2), value);
    }
    return call;
}

static void assignment(PyParser *parser, Asts *out) {
    const Ast *first = py_expressions(parser);
    AstKind operation = AST_ADD;
    if (py_takes_augmenting(parser, &operation)) {
        const Ast *operand = py_expression(parser);
        PUSH(parser->ctx, *out,
             PY_NODE(parser, AST_ASSIGN, first, PY_NODE(parser, operation, first, operand)));
        return;
    }
    if (py_takes(parser, ":")) PUSH(parser->ctx, *out, declaration(parser, first));
    Asts parts = {0};
    PUSH(parser->ctx, parts, first);
    while (py_takes(parser, "=")) PUSH(parser->ctx, parts, py_expressions(parser));
    if (parts.count > 1)
        PUSH(parser->ctx, *out, py_node(parser, AST_ASSIGN, parts.at, parts.count));
    else if (first->kind == AST_CALL) /* any other value on its own has no effect */
        PUSH(parser->ctx, *out, procedure_call(parser, first));
}

static void simple_statement(PyParser *parser, Asts *out) {
    static const char *const unsupported[] = {"def",   "class", "return", "import", "from",   "with", "try",
                                              "raise", "del",   "global", "yield",  "assert", "else", "elif"};
    for (int at = 0; at < COUNT_OF(unsupported); at++)
        if (py_sees(parser, unsupported[at]))
            py_reject(parser, parser->next->text,
                      format(parser->ctx, "`%s` is not supported here", unsupported[at]));
    if (parser->next->kind == PY_STRING)
        parser->next++;
    else if (py_takes(parser, "break"))
        PUSH(parser->ctx, *out, py_node(parser, AST_BREAK, NULL, 0));
    else if (py_takes(parser, "continue"))
        PUSH(parser->ctx, *out, py_node(parser, AST_CONTINUE, NULL, 0));
    else if (!py_takes(parser, "pass"))
        assignment(parser, out);
}

static void line(PyParser *parser, Asts *out) {
    do {
        simple_statement(parser, out);
    } while (py_takes(parser, ";") && parser->next->kind != PY_NEWLINE);
    if (parser->next->kind != PY_NEWLINE)
        py_reject(parser, parser->next->text, "expected the end of the line");
    parser->next++;
}

static const Ast *suite(PyParser *parser) {
    Asts statements = {0};
    py_expect(parser, ":");
    if (parser->next->kind != PY_NEWLINE) {
        line(parser, &statements);
    } else {
        if ((++parser->next)->kind != PY_INDENT)
            py_reject(parser, parser->next->text, "expected an indented block");
        for (parser->next++; parser->next->kind != PY_DEDENT;) statement(parser, &statements);
        parser->next++;
    }
    return py_node(parser, AST_SUITE, statements.at, statements.count);
}

static const Ast *if_statement(PyParser *parser) {
    py_descend(parser);
    const Ast *condition = py_expression(parser), *then = suite(parser), *otherwise = NULL;
    if (py_takes(parser, "elif")) {
        const Ast *next = if_statement(parser);
        otherwise = PY_NODE(parser, AST_SUITE, next);
    } else {
        otherwise = py_takes(parser, "else") ? suite(parser) : py_node(parser, AST_SUITE, NULL, 0);
    }
    parser->nesting--;
    return PY_NODE(parser, AST_IF, condition, then, otherwise);
}

static const Ast *for_statement(PyParser *parser) {
    const char *name = py_name(parser);
    py_expect(parser, "in");
    const char *start = parser->next->text;
    const Ast *range = py_expression(parser);
    const int count = range->args.count;
    if (range->kind != AST_CALL || strcmp(range->name, "range") != 0 || count < 1 || count > 3)
        py_reject(parser, start, "a loop can only run over range()");
    const Ast *body = suite(parser);
    Ast *loop =
        PY_NODE(parser, AST_FOR, count > 1 ? range->args.at[0] : ast_integer(parser->ctx, 0),
                range->args.at[count > 1], count > 2 ? range->args.at[2] : ast_integer(parser->ctx, 1), body);
    loop->name = name;
    return loop;
}

static void statement(PyParser *parser, Asts *out) {
    py_descend(parser);
    if (py_takes(parser, "if")) {
        PUSH(parser->ctx, *out, if_statement(parser));
    } else if (py_takes(parser, "for")) {
        PUSH(parser->ctx, *out, for_statement(parser));
    } else if (py_takes(parser, "while")) {
        const Ast *condition = py_expression(parser), *body = suite(parser);
        PUSH(parser->ctx, *out, PY_NODE(parser, AST_WHILE, condition, body));
    } else {
        line(parser, out);
    }
    parser->nesting--;
}

const Ast *ast_parse_suite(Context *ctx, Pos pos, const char *text) {
    PyParser parser = py_scan(ctx, pos, text);
    Asts statements = {0};
    while (parser.next->kind != PY_END) statement(&parser, &statements);
    return py_node(&parser, AST_SUITE, statements.at, statements.count);
}
