/* Parsing the nodes of a graph. */
#include "ir/graph.h"
#include "ir/text/parser.h"

static Node *parse_compute(Parser *parser, Pos pos, Axes axes) {
    const Expr *place = parse_place(parser);
    const Op reducer = parse_assignment(parser);
    return node_compute(parser->ctx, pos, axes, place, reducer, parse_expr(parser));
}

static Carry parse_carry(Parser *parser) {
    Carry carry = {.current = parse_tensor_name(parser)};
    expect(parser, "=");
    carry.initial = parse_tensor_name(parser);
    expect(parser, "next");
    carry.next = parse_tensor_name(parser);
    expect(parser, "final");
    carry.final = parse_tensor_name(parser);
    if (accept_token(parser, "history")) carry.history = parse_tensor_name(parser);
    end_line(parser);
    return carry;
}

static Node *parse_head(Parser *parser) {
    const Pos pos = parser->token.pos;
    if (at_store(parser)) return parse_compute(parser, pos, (Axes){0});
    if (accept_token(parser, "for")) return parse_compute(parser, pos, parse_axes(parser));
    if (accept_token(parser, "check")) return node_check(parser->ctx, pos, parse_check(parser));
    Exchange exchange;
    if (accept_exchange(parser, &exchange)) return node_exchange(parser->ctx, pos, exchange);
    if (!accept_token(parser, "repeat")) fail_expecting(parser, "a node of a graph");
    const Axes counters = parse_axes(parser);
    if (counters.count != 1) SYNTAX_ERROR(parser, pos, "a repeat has one counter");
    return node_repeat(parser->ctx, pos, counters.at[0]);
}

Nodes parse_nodes(Parser *parser) {
    Nodes nodes = {0};
    while (block_continues(parser)) {
        Node *node = parse_head(parser);
        parse_pos(parser, &node->pos);
        if (node->kind == NODE_REPEAT) {
            open_block(parser);
            while (accept_keyword(parser, "carry"))
                PUSH(parser->ctx, node->repeat.carries, parse_carry(parser));
            node->repeat.body = parse_nodes(parser);
        }
        end_line(parser);
        PUSH(parser->ctx, nodes, node);
    }
    return nodes;
}
