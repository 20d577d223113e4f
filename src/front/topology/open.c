/* Tells a built-in name from a file, and one format of file from the other. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "front/topology/readers.h"
#include "ir/collective.h"

const char *file_name_of(const Source *source) {
    const char *slash = strrchr(source->path, '/');
    return slash ? slash + 1 : source->path;
}

static Topology *read_source(const Source *source, Parameters *parameters) {
    const bool is_json =
        source->text[strspn(source->text, " \t\n")] == '{' || strstr(source->text, "\"plait_topology\"");
    return is_json ? json_topology(source, parameters) : smi_topology(source, parameters);
}

Topology *topology_read(Context *ctx, const Source *source, const char *parameters) {
    Parameters parsed = parameters_parse(ctx, parameters, 0);
    return read_source(source, &parsed);
}

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

static _Noreturn void refuse_name(Context *ctx, const char *name) {
    Text names = {.ctx = ctx};
    for (int number = 0; builtin_topology_name(number); number++)
        text_printf(&names, "%s%s", number ? ", " : "", builtin_topology_name(number));
    fail(ctx, STATUS_USAGE, NOWHERE, "'%s' is neither a file nor a built-in topology; those are %s", name,
         text_string(&names));
}

Topology *topology_open(Context *ctx, const char *spec, int64_t ranks) {
    if (ranks < 0 || ranks > MAX_RANKS)
        fail(ctx, STATUS_INPUT, NOWHERE, "the number of ranks must be from 1 to %d, not %" PRId64, MAX_RANKS,
             ranks);
    const char *colon = strrchr(spec, ':');
    if (exists(spec)) colon = NULL;
    const char *name = colon ? format(ctx, "%.*s", (int)(colon - spec), spec) : format(ctx, "%s", spec);
    Parameters parameters = parameters_parse(ctx, colon ? colon + 1 : NULL, ranks);
    Topology *topology = builtin_topology(name, &parameters);
    if (topology) return topology;
    if (!strpbrk(name, "./") && !exists(name)) refuse_name(ctx, name);
    return read_source(source_read(ctx, name), &parameters);
}
