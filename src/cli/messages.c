/* Notes, warnings and the line of progress on stderr. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

#define ERASE_LINE "\r\033[K"

enum { PROGRESS_COLUMNS = 60 }; /* a line that wrapped could not be erased */
static const double quiet_seconds = 0.5;

char *make_printable(char *text) {
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (*at == 0xC2 && (at[1] & 0xE0) == 0x80) at[0] = at[1] = '?'; /* the second set of controls */
        if (*at < ' ' || *at == 0x7F) *at = '?';
    }
    return text;
}

bool stderr_is_terminal(void) {
    const char *kind = getenv("TERM");
    return isatty(STDERR_FILENO) && !(kind && !strcmp(kind, "dumb"));
}

void erase_progress(Job *job) {
    if (job->progress_shown) fputs(ERASE_LINE, stderr);
    job->progress_shown = false;
}

static void show_progress(Job *job, const char *line) {
    char shown[PROGRESS_COLUMNS + 1];
    snprintf(shown, sizeof shown, "%.*s", (int)strcspn(line, "\n"), line);
    if (!*shown) {
        erase_progress(job);
    } else if (job->shows_progress) {
        fprintf(stderr, ERASE_LINE "%s", make_printable(shown));
        job->progress_shown = true;
    }
}

/* Many short compiles may make a long job, of which the library knows nothing. */
void show_count(Job *job, const char *doing, const char *name, int done, int total) {
    if (!done) job->first_count_time = seconds_now();
    if (seconds_now() < job->first_count_time + quiet_seconds) return;
    char line[2 * PROGRESS_COLUMNS];
    snprintf(line, sizeof line, "%s %d of %d: %.40s", doing, done + 1, total, name);
    show_progress(job, line);
}

/* An entry that is proved for several numbers of ranks would say the same each time. */
static bool is_new_warning(Job *job, const char *text) {
    if (!job->warnings) job->warnings = json_object();
    if (json_object_get(job->warnings, text)) return false;
    json_object_set_new_nocheck(job->warnings, text, json_true());
    return true;
}

void hear(void *data, PlaitMessageKind kind, const char *text) {
    Job *job = data;
    if (job->rank) return; /* rank 0 hears the same */
    if (kind == PLAIT_PROGRESS) {
        show_progress(job, text);
        return;
    }
    if (kind == PLAIT_WARNING && !is_new_warning(job, text)) return;
    erase_progress(job);
    fputs(text, stderr);
    if (job->result && (kind == PLAIT_NOTE || kind == PLAIT_WARNING))
        json_array_append_new(result_list(job, kind == PLAIT_NOTE ? "notes" : "warnings"), json_text(text));
}

void give_note(Job *job, const char *format, ...) {
    char message[1024], text[sizeof message + 16];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    snprintf(text, sizeof text, "note: %s\n", make_printable(message));
    hear(job, PLAIT_NOTE, text);
}
