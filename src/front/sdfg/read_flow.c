/* SDFGs, their regions, loops and branches, and the edges between blocks. */
#include <string.h>

#include "front/sdfg/reader.h"

static void read_block(SdfgReader *reader, const json_t *json, FlowBlock *block);

void add_foreign_code(SdfgReader *reader, ForeignPart part, const char *code) {
    const bool declares = part == FOREIGN_GLOBAL || part == FOREIGN_STATE;
    if (!code[strspn(code, " \t\r\n")]) return;
    /* Copies of one tasklet bring the same declarations. */
    if (declares && !table_add(reader->ctx, &reader->foreign_seen, code)) return;
    if (reader->foreign[part].length) text_append(&reader->foreign[part], "\n", 1);
    text_append(&reader->foreign[part], code, strlen(code));
}

const char *read_foreign_code(SdfgReader *reader, const json_t *object, const char *key, ForeignPart part) {
    const char *language = NULL, *code = member_code(reader, object, key, &language);
    if (code[strspn(code, " \t\r\n")] && strcmp(language, "CPP") != 0)
        DAMAGED(reader, "global, init and exit code in %s is not supported; C++ is", language);
    add_foreign_code(reader, part, code);
    return code;
}

const char *read_timer(SdfgReader *reader, const json_t *attributes, const char *kind, const char *label) {
    const char *method = member_choice(reader, attributes, "instrument");
    if (!strcmp(method, "Timer")) return intern(reader->ctx, format(reader->ctx, "%s %s", kind, label));
    if (strcmp(method, "Default") != 0 && strcmp(method, "No_Instrumentation") != 0)
        note(reader->ctx, reader->pos, "the instrumentation %s is left out; only Timer is supported", method);
    return NULL;
}

static const Ast *read_condition(SdfgReader *reader, const json_t *code, FlowBlock *user) {
    const json_t *text = json_is_object(code) ? json_object_get(code, "string_data") : code;
    if (!code || json_is_null(text) || (json_is_string(text) && !json_string_length(text))) return NULL;
    const Ast *condition = read_expression(reader, code, "condition");
    note_control_uses(reader, user, condition);
    return ast_is_integer(condition, 1) ? NULL : condition;
}

static void note_assignments(SdfgReader *reader, Assignments assignments, FlowBlock *user) {
    EACH (assignment, assignments) {
        Container *container = container_named(reader->program, assignment->name);
        note_control_uses(reader, user, assignment->value);
        if (container) {
            container->written = true;
            note_control_uses(reader, user, &(Ast){.kind = AST_NAME, .name = assignment->name});
        } else {
            declare_symbol(reader, assignment->name)->assigned = true;
        }
    }
}

static FlowBlock *block_at_end(SdfgReader *reader, const json_t *edge, const char *end,
                               const FlowBlock *region) {
    const int id = member_id(reader, edge, end);
    if (id < 0) DAMAGED(reader, "an edge between blocks lacks its '%s'", end);
    if (id >= region->blocks.count) DAMAGED(reader, "an edge names block %d, which does not exist", id);
    return region->blocks.at[id];
}

static void read_transition(SdfgReader *reader, const json_t *json, const FlowBlock *region) {
    const int destination = member_id(reader, json, "dst");
    if (destination >= 0 && destination < region->blocks.count)
        reader->pos = region->blocks.at[destination]->pos;
    FlowBlock *from = block_at_end(reader, json, "src", region);
    reader->pos = from->pos;
    Transition transition = {.to = block_at_end(reader, json, "dst", region)};
    transition.pos = reader->pos =
        reader_place(reader, "the edge from state '%s' to '%s'", from->label, transition.to->label);
    const json_t *data = member_object(reader, member_object(reader, json, "attributes"), "data");
    if (!data) DAMAGED(reader, "the edge has no data");
    const json_t *attributes = member_object(reader, data, "attributes");
    transition.condition = read_condition(reader, member_any(attributes, "condition"), from);
    transition.assignments = member_assignments(reader, attributes, "assignments");
    note_assignments(reader, transition.assignments, from);
    PUSH(reader->ctx, from->out, transition);
}

static FlowBlock *add_block(SdfgReader *reader, const json_t *json, FlowBlock *parent) {
    FlowBlock *block = NEW(reader->ctx, FlowBlock);
    *block = (FlowBlock){.parent = parent, .depth = parent->depth + 1, .number = parent->blocks.count};
    PUSH(reader->ctx, parent->blocks, block);
    read_block(reader, json, block);
    reader->pos = parent->pos;
    return block;
}

static void read_region(SdfgReader *reader, const json_t *json, FlowBlock *region) {
    const json_t *blocks = member_list(reader, json, "nodes"), *edges = member_list(reader, json, "edges");
    if (!blocks || !edges) DAMAGED(reader, "'%s' is missing", blocks ? "edges" : "nodes");
    for (size_t at = 0; at < json_array_size(blocks); at++)
        add_block(reader, item_object(reader, blocks, at, "block"), region);
    for (size_t at = 0; at < json_array_size(edges); at++) {
        read_transition(reader, item_object(reader, edges, at, "edge"), region);
        reader->pos = region->pos;
    }
    order_blocks(reader, region, member_id(reader, json, "start_block"));
}

static Assignments read_loop_step(SdfgReader *reader, const json_t *attributes, const char *key,
                                  FlowBlock *loop) {
    const char *language = NULL;
    const Ast *suite = read_suite(reader, member_code(reader, attributes, key, &language));
    Assignments assignments = {0};
    EACH (each, suite->args) {
        const Ast *statement = *each;
        if (statement->kind != AST_ASSIGN || statement->args.count != 2 ||
            statement->args.at[0]->kind != AST_NAME)
            DAMAGED(reader, "'%s' must assign to a symbol", key);
        PUSH(reader->ctx, assignments, (Assignment){statement->args.at[0]->name, statement->args.at[1]});
    }
    note_assignments(reader, assignments, loop);
    return assignments;
}

static void read_loop(SdfgReader *reader, const json_t *json, FlowBlock *loop) {
    const json_t *attributes = member_object(reader, json, "attributes");
    if (!member_any(attributes, "loop_condition")) DAMAGED(reader, "the loop has no condition");
    loop->condition = read_condition(reader, member_any(attributes, "loop_condition"), loop);
    loop->init = read_loop_step(reader, attributes, "init_statement", loop);
    loop->update = read_loop_step(reader, attributes, "update_statement", loop);
    loop->inverted = member_flag(reader, attributes, "inverted", false);
    loop->updates_before_test = member_flag(reader, attributes, "update_before_condition", true);
    read_region(reader, json, loop);
}

static void read_branches(SdfgReader *reader, const json_t *json, FlowBlock *block) {
    const json_t *branches = member_list(reader, json, "branches");
    if (!branches) DAMAGED(reader, "'branches' is missing");
    for (size_t at = 0; at < json_array_size(branches); at++) {
        const json_t *pair = json_array_get(branches, at), *test = json_array_get(pair, 0);
        if (json_array_size(pair) != 2 || !json_is_object(json_array_get(pair, 1)))
            DAMAGED(reader, "branch %zu must be a condition and a region", at);
        if (json_is_null(test) && at + 1 < json_array_size(branches))
            DAMAGED(reader, "branch %zu has no condition, but is not the last", at);
        const Ast *condition = read_condition(reader, test, block);
        FlowBlock *branch = add_block(reader, json_array_get(pair, 1), block);
        if (branch->kind != FLOW_REGION) DAMAGED(reader, "branch %zu must be a plain region", at);
        branch->condition = condition;
    }
}

static void require_loop_around(SdfgReader *reader, const FlowBlock *block) {
    for (const FlowBlock *around = block->parent; around; around = around->parent)
        if (around->kind == FLOW_LOOP) return;
    DAMAGED(reader, "a %s must be inside a loop", block->kind == FLOW_BREAK ? "break" : "continue");
}

static void read_block(SdfgReader *reader, const json_t *json, FlowBlock *block) {
    static const struct {
        const char *type, *noun;
        FlowKind kind;
    } kinds[] = {{"SDFGState", "state", FLOW_STATE},
                 {"LoopRegion", "loop", FLOW_LOOP},
                 {"ConditionalBlock", "conditional", FLOW_BRANCHES},
                 {"ControlFlowRegion", "region", FLOW_REGION},
                 {"NamedRegion", "region", FLOW_REGION},
                 {"FunctionCallRegion", "region", FLOW_REGION},
                 {"UnstructuredControlFlow", "region", FLOW_REGION},
                 {"BreakBlock", "block", FLOW_BREAK},
                 {"ContinueBlock", "block", FLOW_CONTINUE},
                 {"ReturnBlock", "block", FLOW_RETURN}};
    block->label = member_text(reader, json, "label", "");
    const char *type = json_string_value(json_object_get(json, "type"));
    int at = 0;
    while (at < COUNT_OF(kinds) && (!type || strcmp(kinds[at].type, type) != 0)) at++;
    block->pos = reader->pos =
        reader_place(reader, "%s '%s'", at < COUNT_OF(kinds) ? kinds[at].noun : "state", block->label);
    if (at == COUNT_OF(kinds))
        DAMAGED(reader, "blocks of the type '%s' are not supported",
                member_required_text(reader, json, "type"));
    if (++reader->nesting > MAX_SDFG_NESTING)
        DAMAGED(reader, "this nests more than %d deep", MAX_SDFG_NESTING);
    block->kind = kinds[at].kind;
    switch (block->kind) {
    case FLOW_STATE: read_state(reader, json, block); break;
    case FLOW_REGION: read_region(reader, json, block); break;
    case FLOW_LOOP: read_loop(reader, json, block); break;
    case FLOW_BRANCHES: read_branches(reader, json, block); break;
    case FLOW_BREAK:
    case FLOW_CONTINUE: require_loop_around(reader, block); break;
    case FLOW_RETURN: break;
    }
    reader->nesting--;
}

/* Code is kept by the file that it is meant for. Those of DaCe's other targets have no counterpart. */
static void read_program_code(SdfgReader *reader, const json_t *attributes, const char *key,
                              ForeignPart part) {
    static const char *const files[] = {"null", "None", "frame"};
    const json_t *pieces = member_object(reader, attributes, key);
    for (int at = 0; at < COUNT_OF(files); at++) {
        if (!member_any(pieces, files[at])) continue;
        const Names names = cpp_identifiers(reader->ctx, read_foreign_code(reader, pieces, files[at], part));
        if (part == FOREIGN_GLOBAL) continue;
        EACH (name, names) PUSH(reader->ctx, reader->program->named_by_code, *name);
    }
}

static void refuse_unsupported_arguments(SdfgReader *reader) {
    EACH (each, reader->program->containers) {
        const Container *container = *each;
        reader->pos = container->pos;
        if (container->refusal && !container->transient)
            DAMAGED(reader, "'%s' is %s, which is not supported", container->name, container->refusal);
    }
}

Program *read_program(SdfgReader *reader, const json_t *json, const Vertex *nested_in) {
    const char *outer_within = reader->within;
    const Pos outer_pos = reader->pos;
    if (strcmp(member_text(reader, json, "type", ""), "SDFG") != 0)
        DAMAGED(reader, "this is not an SDFG: its 'type' must be \"SDFG\"");
    const json_t *attributes = member_object(reader, json, "attributes");
    Program *program = NEW(reader->ctx, Program);
    *program = (Program){.name = member_required_text(reader, attributes, "name"),
                         .outer = reader->program,
                         .vertex = nested_in,
                         .argument_names = member_names(reader, attributes, "arg_names")};
    reader->program = program;
    program->body = (FlowBlock){.kind = FLOW_REGION, .label = program->name, .pos = outer_pos};
    program->body.timer = read_timer(reader, attributes, "SDFG", program->name);
    read_program_code(reader, attributes, "global_code", FOREIGN_GLOBAL);
    read_program_code(reader, attributes, "init_code", FOREIGN_INIT);
    read_program_code(reader, attributes, "exit_code", FOREIGN_EXIT);
    if (nested_in) reader->within = format(reader->ctx, " in %s", nested_in->pos.source->part);
    read_declarations(reader, attributes);
    reader->pos = outer_pos;
    read_region(reader, json, &program->body);
    refuse_unsupported_arguments(reader);
    find_homes(reader);
    reader->program = program->outer;
    reader->within = outer_within;
    reader->pos = outer_pos;
    return program;
}
