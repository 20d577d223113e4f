/* "Did you mean ...?" */
#include "front/language/suggestion.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "front/language/lexer.h"

static int least(int a, int b) {
    return a < b ? a : b;
}

/* Edits to turn one into the other, ignoring case, and with a swap of neighbours as one edit. */
static int edit_distance(const char *a, const char *b) {
    int rows[3][MAX_NAME_LENGTH + 1];
    const int height = (int)strlen(a), width = (int)strlen(b);
    for (int y = 0; y <= height; y++) {
        int *row = rows[y % 3], *above = rows[(y + 2) % 3], *two_above = rows[(y + 1) % 3];
        for (int x = 0; x <= width; x++) {
            row[x] = x + y;
            if (!x || !y) continue;
            row[x] = least(least(above[x], row[x - 1]) + 1,
                           above[x - 1] + (tolower(a[y - 1]) != tolower(b[x - 1])));
            if (x > 1 && y > 1 && a[y - 1] == b[x - 2] && a[y - 2] == b[x - 1])
                row[x] = least(row[x], two_above[x - 2] + 1);
        }
    }
    return rows[height % 3][width];
}

void suggest_name(Suggestion *suggestion, const char *candidate) {
    const int distance = edit_distance(suggestion->wrong, candidate);
    const int tolerated = ((int)strlen(suggestion->wrong) + 1) / 3;
    if (distance <= tolerated && (!suggestion->best || distance < suggestion->distance))
        *suggestion = (Suggestion){suggestion->wrong, candidate, distance};
}

const char *suggestion_text(Context *ctx, Suggestion suggestion) {
    return suggestion.best ? format(ctx, "; did you mean '%s'?", suggestion.best) : "";
}
