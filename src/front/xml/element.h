/* A document as a series of start tags, and their attributes as numbers and words. */
#ifndef PLAIT_FRONT_XML_ELEMENT_H
#define PLAIT_FRONT_XML_ELEMENT_H

#include "base/context.h"

typedef struct {
    Context *ctx;
    const char *name;
    const char **attributes; /* names and values by turns, up to a NULL */
    Pos pos;
    int depth; /* 0 for the root */
} Element;

/* The element lasts only for the call, which may fail on `ctx`. Fails on what is not XML, and on a DTD. */
typedef void ElementVisitor(void *data, const Element *element);
void visit_elements(Context *ctx, const Source *source, ElementVisitor *visit, void *data);

const char *attribute_or_null(const Element *element, const char *name);

/* These fail if the attribute is missing or has another form. Numbers stop at the ends of their type. */
const char *attribute_text(const Element *element, const char *name);
int64_t attribute_number(const Element *element, const char *name);
int attribute_int(const Element *element, const char *name);

bool read_decimal(const char *text, int64_t *number);

#endif
