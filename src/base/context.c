/* The arena, the error trap, deferred releases and the table of interned objects. */
#include "base/context.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/pages.h"
#include "base/vec.h"

/* Blocks start small, since each is cleared whole and most contexts use little. */
enum { FIRST_BLOCK_BYTES = 16 * 1024, BLOCK_BYTES = 256 * 1024, FIRST_INTERN_SLOTS = 1024 };

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    alignas(max_align_t) char bytes[];
} ArenaBlock;

typedef struct Deferred {
    struct Deferred *previous;
    void (*release)(void *);
    void *resource;
    size_t serial;
} Deferred;

typedef struct {
    uint64_t hash;
    const InternKind *kind;
    const void *object;
} Interned;

struct Context {
    Context *parent;
    ProgressWatcher *watcher;
    void *watcher_data;
    ArenaBlock *blocks;
    char *free_at;
    size_t free_bytes, next_block_bytes;
    jmp_buf *trap;
    Diagnostic error;
    VEC(Diagnostic) notes;
    Deferred *deferred;
    size_t deferred_serial;
    Interned *interned;
    size_t interned_count, interned_slots;
};

Context *context_new(void) {
    return calloc(1, sizeof(Context));
}

static void release_since(Context *ctx, size_t serial) {
    while (ctx->deferred && ctx->deferred->serial >= serial) {
        Deferred *top = ctx->deferred;
        ctx->deferred = top->previous;
        top->release(top->resource);
        free(top);
    }
}

void context_free(Context *ctx) {
    if (!ctx) return;
    if (ctx->parent) undefer(ctx->parent, ctx);
    release_since(ctx, 0);
    while (ctx->blocks) {
        ArenaBlock *block = ctx->blocks;
        ctx->blocks = block->previous;
        free(block);
    }
    free(ctx);
}

static _Noreturn void fail_without_memory(Context *ctx) {
    fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory");
}

static void release_child(void *child) {
    context_free(child);
}

Context *context_child(Context *parent) {
    Context *child = context_new();
    if (!child) fail_without_memory(parent);
    child->parent = parent;
    defer(parent, release_child, child);
    return child;
}

static Context *root_of(Context *ctx) {
    while (ctx->parent) ctx = ctx->parent;
    return ctx;
}

bool context_try(Context *ctx, void (*body)(Context *, void *), void *argument) {
    jmp_buf trap;
    jmp_buf *const outer = ctx->trap;
    const size_t serial = ctx->deferred_serial;
    if (setjmp(trap)) {
        ctx->trap = outer;
        release_since(ctx, serial);
        return false;
    }
    ctx->trap = &trap;
    body(ctx, argument);
    ctx->trap = outer;
    return true;
}

const Diagnostic *context_error(const Context *ctx) {
    return &ctx->error;
}

void fail_with(Context *ctx, const Diagnostic *diagnostic) {
    while (!ctx->trap) ctx = ctx->parent;
    if (diagnostic != &ctx->error) ctx->error = *diagnostic;
    longjmp(*ctx->trap, 1);
}

void fail(Context *ctx, Status status, Pos pos, const char *format, ...) {
    Diagnostic diagnostic = {.status = status, .pos = pos};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnostic.message, sizeof diagnostic.message, format, arguments);
    va_end(arguments);
    fail_with(ctx, &diagnostic);
}

PRINTF_LIKE(3, 0)
static void add_note(Context *ctx, Diagnostic diagnostic, const char *format, va_list arguments) {
    Context *root = root_of(ctx);
    vsnprintf(diagnostic.message, sizeof diagnostic.message, format, arguments);
    PUSH(root, root->notes, diagnostic);
}

void note(Context *ctx, Pos pos, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_note(ctx, (Diagnostic){.pos = pos}, format, arguments);
    va_end(arguments);
}

void warn(Context *ctx, Pos pos, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_note(ctx, (Diagnostic){.pos = pos, .is_warning = true}, format, arguments);
    va_end(arguments);
}

int context_note_count(const Context *ctx) {
    return ctx->notes.count;
}

const Diagnostic *context_note(const Context *ctx, int number) {
    return &ctx->notes.at[number];
}

void context_watch(Context *ctx, ProgressWatcher *watcher, void *data) {
    ctx->watcher = watcher;
    ctx->watcher_data = data;
}

void report_progress(Context *ctx, const char *stage, int64_t done, int64_t total) {
    const Context *root = root_of(ctx);
    if (root->watcher) root->watcher(root->watcher_data, stage, done, total);
}

void defer(Context *ctx, void (*release)(void *), void *resource) {
    Deferred *record = malloc(sizeof *record);
    if (!record) {
        release(resource);
        fail_without_memory(ctx);
    }
    *record = (Deferred){ctx->deferred, release, resource, ctx->deferred_serial++};
    ctx->deferred = record;
}

void undefer(Context *ctx, const void *resource) {
    for (Deferred **link = &ctx->deferred; *link; link = &(*link)->previous) {
        Deferred *record = *link;
        if (record->resource != resource) continue;
        *link = record->previous;
        free(record);
        return;
    }
}

static char *add_block(Context *ctx, size_t bytes) {
    ArenaBlock *block = calloc(1, sizeof(ArenaBlock) + bytes);
    if (!block) fail_without_memory(ctx);
    if (bytes >= 2 * HUGE_PAGE_BYTES) ask_for_huge_pages(block->bytes, bytes);
    block->previous = ctx->blocks;
    ctx->blocks = block;
    return block->bytes;
}

void *allocate(Context *ctx, size_t count, size_t size) {
    const size_t unit = alignof(max_align_t);
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) fail_without_memory(ctx);
    bytes = bytes ? (bytes + unit - 1) / unit * unit : unit;
    const size_t block_bytes = ctx->next_block_bytes ? ctx->next_block_bytes : FIRST_BLOCK_BYTES;
#ifdef __SANITIZE_ADDRESS__
    const size_t own_block_above = 0; /* so that the sanitizer sees the end of every object */
#else
    const size_t own_block_above = block_bytes / 4;
#endif
    if (bytes > own_block_above) return add_block(ctx, bytes);
    if (bytes > ctx->free_bytes) {
        ctx->free_at = add_block(ctx, block_bytes);
        ctx->free_bytes = block_bytes;
        ctx->next_block_bytes = block_bytes < BLOCK_BYTES ? 2 * block_bytes : BLOCK_BYTES;
    }
    ctx->free_at += bytes;
    ctx->free_bytes -= bytes;
    return ctx->free_at - bytes;
}

static void insert_interned(Interned *table, size_t slots, Interned entry) {
    size_t slot = entry.hash & (slots - 1);
    while (table[slot].object) slot = (slot + 1) & (slots - 1);
    table[slot] = entry;
}

static void grow_interned(Context *ctx) {
    size_t slots = ctx->interned_slots ? 4 * ctx->interned_slots : FIRST_INTERN_SLOTS;
    Interned *table = NEW_ARRAY(ctx, Interned, slots);
    for (size_t slot = 0; slot < ctx->interned_slots; slot++)
        if (ctx->interned[slot].object) insert_interned(table, slots, ctx->interned[slot]);
    ctx->interned = table;
    ctx->interned_slots = slots;
}

const void *context_intern(Context *ctx, const InternKind *kind, uint64_t hash, const void *key) {
    if (2 * ctx->interned_count >= ctx->interned_slots) grow_interned(ctx);
    const size_t mask = ctx->interned_slots - 1;
    for (size_t slot = hash & mask; ctx->interned[slot].object; slot = (slot + 1) & mask) {
        const Interned *entry = &ctx->interned[slot];
        if (entry->hash == hash && entry->kind == kind && kind->equal(entry->object, key))
            return entry->object;
    }
    const void *object = kind->make(ctx, key);
    insert_interned(ctx->interned, ctx->interned_slots, (Interned){hash, kind, object});
    ctx->interned_count++;
    return object;
}
