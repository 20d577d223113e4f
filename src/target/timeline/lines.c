/* Finds the text of each step's line, reading each source once. */
#include "target/timeline/lines.h"

#include <string.h>

#include "base/number_map.h"
#include "base/table.h"
#include "base/text.h"

enum { MAX_LINE_BYTES = 160 };

typedef struct {
    int number;
    VEC(const char *) starts; /* of its lines */
} File;

typedef struct {
    Context *ctx;
    SourceLines found;
    Table files;
    NumberMap line_numbers;
} Finder;

static const File *file_of(Finder *finder, const Source *source) {
    File *file = table_get(&finder->files, source);
    if (file) return file;
    file = RECORD(finder->ctx, &finder->files, source, File);
    file->number = finder->found.files.count;
    PUSH(finder->ctx, finder->found.files, source->path);
    for (const char *at = source->text; at;) {
        PUSH(finder->ctx, file->starts, at);
        at = strchr(at, '\n');
        if (at) at++;
    }
    return file;
}

static const char *excerpt(Context *ctx, const char *line) {
    line += strspn(line, " \t");
    int length = 0;
    while (line[length] && line[length] != '\n' && length < MAX_LINE_BYTES) length++;
    const bool is_cut = line[length] && line[length] != '\n';
    while (is_cut && length > 0 && (line[length] & 0xC0) == 0x80) length--;
    return format(ctx, "%.*s%s", length, line, is_cut ? "..." : "");
}

static void find_site(Finder *finder, const Schedule *schedule, Site site) {
    const Pos pos = site_pos(&schedule->sites, site);
    if (finder->found.of_site[site] != NO_LINE || !pos.source || !pos.source->path || pos.line < 1) return;
    const File *file = file_of(finder, pos.source);
    const int number = *number_map_at(finder->ctx, &finder->line_numbers, key_of_two(file->number, pos.line),
                                      finder->found.lines.count);
    finder->found.of_site[site] = number;
    if (number < finder->found.lines.count) return;
    const char *text =
        pos.line <= file->starts.count ? excerpt(finder->ctx, file->starts.at[pos.line - 1]) : "";
    PUSH(finder->ctx, finder->found.lines, (SourceLine){file->number, pos.line, text});
}

SourceLines source_lines(Context *ctx, const Schedule *schedule) {
    Finder finder = {.ctx = ctx, .found.of_site = NEW_ARRAY(ctx, int, schedule->sites.count + 1)};
    for (Site site = 0; site <= schedule->sites.count; site++) finder.found.of_site[site] = NO_LINE;
    for (int step = 0; step < schedule->step_count; step++) {
        find_site(&finder, schedule, schedule->steps[step].site);
        find_site(&finder, schedule, schedule->steps[step].send_site);
    }
    return finder.found;
}

void require_steps(Context *ctx, const Schedule *schedule, int limit, const char *what) {
    if (schedule->step_count > limit)
        fail(ctx, STATUS_INPUT, schedule->pos,
             "'%s' has %d steps, and %s holds at most %d; use fewer ranks or instances", schedule->name,
             schedule->step_count, what, limit);
}
