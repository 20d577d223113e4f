/* What overrides the simulator: the tuning file, and above that the names in PLAIT_ALGORITHM. */
#include <stdlib.h>
#include <string.h>

#include "base/quote.h"
#include "base/text.h"
#include "runtime/tuning_file.h"

#define SEPARATORS ", "

static _Noreturn void fail_on_unknown(const Chooser *chooser, const char *name) {
    Context *ctx = chooser_context(chooser);
    Text names = {.ctx = ctx};
    for (int number = 0; chooser_name(chooser, number); number++)
        text_printf(&names, "%s%s", number ? ", " : "", chooser_name(chooser, number));
    fail(ctx, STATUS_USAGE, NOWHERE, "PLAIT_ALGORITHM names '%.60s', but the library's algorithms are %s",
         printable(ctx, name), text_string(&names));
}

static void take_names(Chooser *chooser, const char *list, Preferences *preferences) {
    Context *ctx = chooser_context(chooser);
    const char *named[COLLECTIVE_CUSTOM] = {0};
    for (list += strspn(list, SEPARATORS); *list; list += strspn(list, SEPARATORS)) {
        const size_t length = strcspn(list, SEPARATORS);
        const char *name = intern_bytes(ctx, list, length);
        list += length;
        const int algorithm = chooser_find(chooser, name);
        if (algorithm < 0) fail_on_unknown(chooser, name);
        const CollectiveKind kind = chooser_kind(chooser, algorithm);
        if (named[kind] && named[kind] != name)
            fail(ctx, STATUS_USAGE, NOWHERE, "PLAIT_ALGORITHM names both '%s' and '%s' for %s; keep one",
                 named[kind], name, collective_kind_name(kind));
        if (!chooser_is_same_order(chooser, algorithm))
            fail(ctx, STATUS_USAGE, NOWHERE,
                 "PLAIT_ALGORITHM names '%s', in which ranks add in different orders; name another", name);
        named[kind] = name;
        memset(preferences->algorithm[kind], algorithm + 1, SIZE_CLASSES);
    }
}

Preferences chooser_read_preferences(Chooser *chooser) {
    Preferences preferences = tuning_file_read(chooser);
    const char *list = getenv("PLAIT_ALGORITHM");
    if (list) take_names(chooser, list, &preferences);
    return preferences;
}
