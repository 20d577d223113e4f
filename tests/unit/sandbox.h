/* A fixture for tests that touch the file system: a context, and a folder that is removed afterwards. */
#ifndef PLAIT_TESTS_SANDBOX_H
#define PLAIT_TESTS_SANDBOX_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* Plait has its own */

#include "base/text.h"

typedef struct {
    Context *ctx;
    const char *folder; /* its name has blanks, quotes and a dollar sign */
} Sandbox;

/* Runs `void name(Sandbox *)`, in which an error that the test does not expect fails it. */
typedef struct {
    void (*body)(Sandbox *);
} SandboxTest;
void sandbox_run(void **state);
#define SANDBOX_TEST(body) \
    { \
#body, sandbox_run, NULL, NULL, &(SandboxTest) { \
            body \
        } \
    }

const char *sandbox_path(Sandbox *box, const char *name);
const char *sandbox_write(Sandbox *box, const char *name, const char *text); /* returns the path */
const char *sandbox_read(Sandbox *box, const char *name);
int sandbox_count(Sandbox *box, const char *folder); /* of the names in it */

void assert_contains(const char *text, const char *part);

/* Asserts that the step fails with this status, and with these words in its message. */
void assert_step_fails(Sandbox *box, void (*step)(Context *, void *), const void *argument, Status status,
                       const char *words);

#endif
