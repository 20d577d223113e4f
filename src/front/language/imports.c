/* Parsing a file together with all that it imports. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "front/language/language.h"
#include "front/language/library.h"
#include "front/language/syntax.h"

enum { MAX_IMPORT_DEPTH = 64 };

typedef struct {
    const Program *file;
    bool open; /* its imports are being loaded */
} Loaded;

typedef struct {
    Context *ctx;
    Program *outermost;
    Table loaded; /* by a library's name, or a file's interned real path */
    int depth;
} Loader;

static const char *real_path(Context *ctx, const char *path) {
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? intern(ctx, resolved) : NULL;
}

static const char *path_beside(Context *ctx, const char *neighbour, const char *path) {
    const char *slash = strrchr(neighbour, '/');
    if (!slash || path[0] == '/') return path;
    return format(ctx, "%.*s%s", (int)(slash + 1 - neighbour), neighbour, path);
}

static const Source *library_source(Context *ctx, const Import *import) {
    Text names = {.ctx = ctx};
    for (const LibraryFile *file = library_files; file->name; file++) {
        if (!strcmp(file->name, import->name))
            return source_from_text(ctx, format(ctx, "lib/%s.plait", file->name), file->text,
                                    strlen(file->text));
        text_printf(&names, "%s%s", names.length ? ", " : "", file->name);
    }
    fail(ctx, STATUS_INPUT, import->pos,
         "no library is named '%s' (there are: %s); for a file, write import \"%s.plait\"", import->name,
         text_string(&names), import->name);
}

static const char *file_identity(Context *ctx, const char *path, Pos pos) {
    struct stat status;
    const char *identity = real_path(ctx, path);
    if (!identity || stat(identity, &status) != 0)
        fail(ctx, STATUS_INPUT, pos, "cannot import '%s': %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode)) fail(ctx, STATUS_INPUT, pos, "cannot import '%s': it is not a file", path);
    return identity;
}

static void load(Loader *loader, const Source *source, Loaded *record);

static const Program *imported_file(Loader *loader, const Program *importer, const Import *import) {
    Context *ctx = loader->ctx;
    const char *path = import->path ? path_beside(ctx, importer->source->path, import->path) : NULL;
    Loaded *record =
        RECORD(ctx, &loader->loaded, path ? file_identity(ctx, path, import->pos) : import->name, Loaded);
    if (record->open)
        fail(ctx, STATUS_INPUT, import->pos, "imports form a cycle: '%s' is already being imported",
             record->file->source->path);
    if (record->file) return record->file;
    if (loader->depth > MAX_IMPORT_DEPTH)
        fail(ctx, STATUS_INPUT, import->pos, "imports are nested more than %d deep", MAX_IMPORT_DEPTH);
    load(loader, path ? source_read(ctx, path) : library_source(ctx, import), record);
    return record->file;
}

static void load(Loader *loader, const Source *source, Loaded *record) {
    Program *file = parse_file(loader->ctx, source);
    if (!loader->outermost) loader->outermost = file;
    PUSH(loader->ctx, loader->outermost->all_sources, source);
    *record = (Loaded){file, true};
    loader->depth++;
    EACH (import, file->imports) import->file = imported_file(loader, file, import);
    loader->depth--;
    record->open = false;
}

/* Lets a program that has no copy of a library's file compile the library's functions. */
static const Program *library_if_alone(Context *ctx, const Program *file) {
    if (file->imports.count != 1 || file->imports.at[0].path || file->definitions.count ||
        file->collectives.count || file->procedures.count)
        return file;
    Program *library = NEW(ctx, Program);
    *library = *file->imports.at[0].file;
    library->all_sources = file->all_sources;
    return library;
}

const Program *language_parse(Context *ctx, const Source *source) {
    Loader loader = {.ctx = ctx};
    const char *identity = real_path(ctx, source->path); /* text from memory has none */
    load(&loader, source, identity ? RECORD(ctx, &loader.loaded, identity, Loaded) : NEW(ctx, Loaded));
    return library_if_alone(ctx, loader.outermost);
}

const char *language_entry_at(const Program *program, int number) {
    return number >= 0 && number < program->definitions.count ? program->definitions.at[number]->name : NULL;
}

const Source *language_source_at(const Program *program, int number) {
    return number >= 0 && number < program->all_sources.count ? program->all_sources.at[number] : NULL;
}
