/* Parsing exchanges, and the algorithms that they name. */
#include "ir/text/parser.h"

static const Algorithm *parse_algorithm_name(Parser *parser) {
    const Token name = expect_kind(parser, TOKEN_NAME, "an algorithm's name");
    const Algorithm *algorithm = table_get(&parser->algorithms, name.text);
    if (!algorithm) SYNTAX_ERROR(parser, name.pos, "the header has no algorithm '%.80s' so far", name.text);
    return algorithm;
}

static bool accept_kind(Parser *parser, CollectiveKind *kind) {
    return parser->token.kind == TOKEN_NAME && exchange_named(parser->token.text, kind) &&
           accept_keyword(parser, exchange_name(*kind));
}

void parse_algorithm(Parser *parser) {
    const Token name = expect_kind(parser, TOKEN_NAME, "an algorithm's name");
    if (table_get(&parser->algorithms, name.text))
        SYNTAX_ERROR(parser, name.pos, "the name '%.80s' is taken", name.text);
    Algorithm *algorithm = NEW(parser->ctx, Algorithm);
    *algorithm = (Algorithm){.name = name.text, .pos = name.pos};
    if (!accept_kind(parser, &algorithm->kind))
        fail_expecting(parser, "all_reduce, all_gather, reduce_scatter or all_to_all");
    if (accept_token(parser, "halves")) {
        algorithm->scatter = parse_algorithm_name(parser);
        expect(parser, ",");
        algorithm->gather = parse_algorithm_name(parser);
    }
    algorithm->text = expect_kind(parser, TOKEN_STRING, "the algorithm's text in quotes").text;
    table_put(parser->ctx, &parser->algorithms, name.text, algorithm);
    PUSH(parser->ctx, parser->module->algorithms, algorithm);
}

static Combiner parse_combiner(Parser *parser) {
    for (Combiner combiner = COMBINE_SUM; combiner < COMBINE_COUNT; combiner++)
        if (accept_token(parser, combiner_name(combiner))) return combiner;
    fail_expecting(parser, "sum, prod, min, max or mean");
}

bool accept_exchange(Parser *parser, Exchange *exchange) {
    CollectiveKind kind = COLLECTIVE_ALLREDUCE;
    if (!accept_kind(parser, &kind)) return false;
    *exchange = (Exchange){.kind = kind, .output = parse_tensor_name(parser)};
    expect(parser, "=");
    if (exchange_reduces(kind)) exchange->combiner = parse_combiner(parser);
    exchange->input = parse_tensor_name(parser);
    if (accept_token(parser, "by")) exchange->algorithm = parse_algorithm_name(parser);
    exchange->uneven = accept_token(parser, "uneven");
    if (exchange->uneven && accept_token(parser, "by")) exchange->remainder = parse_algorithm_name(parser);
    exchange->whole = accept_token(parser, "whole");
    return true;
}
