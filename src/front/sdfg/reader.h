/* Reading JSON into the model. Each accessor checks the type of what it finds, and fails at `pos`. */
#ifndef PLAIT_FRONT_SDFG_READER_H
#define PLAIT_FRONT_SDFG_READER_H

#include <jansson.h>

#include "base/text.h"
#include "front/sdfg/model.h"

typedef struct {
    Context *ctx;
    const char *path;
    Sdfg *sdfg;
    Program *program;
    const char *within; /* what a place in this program ends with */
    Pos pos;
    int nesting;
    Table expressions, suites; /* by their text */
    Table foreign_seen;
    Text foreign[FOREIGN_COUNT];
} SdfgReader;

#define DAMAGED(reader, ...) fail((reader)->ctx, STATUS_INPUT, (reader)->pos, __VA_ARGS__)

/* ---- json.c. A member that is absent or null is NULL, or the fallback. ---- */

Pos reader_place(const SdfgReader *reader, const char *format, ...) PRINTF_LIKE(2, 3);
json_t *member_any(const json_t *object, const char *key);
json_t *member_object(SdfgReader *reader, const json_t *object, const char *key);
json_t *member_list(SdfgReader *reader, const json_t *object, const char *key);
const char *member_text(SdfgReader *reader, const json_t *object, const char *key, const char *fallback);
const char *member_required_text(SdfgReader *reader, const json_t *object, const char *key);
bool member_flag(SdfgReader *reader, const json_t *object, const char *key, bool fallback);
int member_id(SdfgReader *reader, const json_t *object, const char *key); /* -1 if absent */
const Ast *member_expression(SdfgReader *reader, const json_t *object, const char *key);
Names member_names(SdfgReader *reader, const json_t *object, const char *key);
Assignments member_assignments(SdfgReader *reader, const json_t *object, const char *key);
const char *member_choice(SdfgReader *reader, const json_t *object, const char *key); /* an enum's name */
/* The text of a piece of code, and its language. */
const char *member_code(SdfgReader *reader, const json_t *object, const char *key, const char **language);
json_t *item_object(SdfgReader *reader, const json_t *list, size_t at, const char *what);
const Ast *read_expression(SdfgReader *reader, const json_t *value, const char *what); /* a number or text */
const Ast *read_suite(SdfgReader *reader, const char *text);

/* ---- read_data.c ---- */

/* NULL, or what the type is if it is not supported. */
const char *read_element_type(SdfgReader *reader, const json_t *json, DType *type);
void read_declarations(SdfgReader *reader, const json_t *attributes);
Subset read_subset(SdfgReader *reader, const json_t *json);
const Ast *read_resolution(SdfgReader *reader, const json_t *attributes);
Symbol *declare_symbol(SdfgReader *reader, const char *name);

/* ---- read_flow.c, read_state.c, read_library.c ---- */

Program *read_program(SdfgReader *reader, const json_t *json, const Vertex *nested_in);
void read_state(SdfgReader *reader, const json_t *json, FlowBlock *state);
LibraryNode *read_library_node(SdfgReader *reader, const json_t *json, const json_t *attributes);
const char *read_timer(SdfgReader *reader, const json_t *attributes, const char *kind, const char *label);
const char *read_foreign_code(SdfgReader *reader, const json_t *object, const char *key, ForeignPart part);
void add_foreign_code(SdfgReader *reader, ForeignPart part, const char *code);

/* ---- order_state.c, order_blocks.c, homes.c ---- */

/* Finds the order, the scopes, the memlets' paths and what each view looks at. */
void order_state(SdfgReader *reader, FlowBlock *state);
void order_blocks(SdfgReader *reader, FlowBlock *region, int start);
FlowBlock *common_dominator(FlowBlock *a, FlowBlock *b); /* of two blocks of one region */

void note_dataflow_uses(SdfgReader *reader, FlowBlock *state);
void note_control_uses(SdfgReader *reader, FlowBlock *user, const Ast *ast);
/* Decides where each transient of the program comes into being. */
void find_homes(SdfgReader *reader);

#endif
