/* Sizes in bytes as people write them: 4096, 8M, 16MiB, 1.5G, 2MB. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/cli.h"

static const char digits[] = "0123456789";

/* A bare letter is a power of 1024, as in NCCL's tests. It is 0 for what is no unit. */
static long double unit_named(const char *name) {
    static const char letters[] = "KMGT";
    if (!*name || !strcasecmp(name, "B") || !strcasecmp(name, "bytes")) return 1;
    for (int power = 1; letters[power - 1]; power++) {
        if (strncasecmp(name, &letters[power - 1], 1) != 0) continue;
        if (!name[1] || !strcasecmp(name + 1, "iB") || !strcasecmp(name + 1, "i")) return powl(1024, power);
        if (!strcasecmp(name + 1, "B")) return powl(1000, power);
    }
    return 0;
}

bool parse_size(Job *job, FlagId id, const char *text, int64_t *bytes) {
    const size_t whole = strspn(text, digits);
    const size_t fraction = text[whole] == '.' ? 1 + strspn(text + whole + 1, digits) : 0;
    const char *end = text + whole + fraction;
    const long double unit = unit_named(end + (*end == ' '));
    if (!whole || fraction == 1 || unit == 0 || (fraction && unit == 1))
        return refuse(job, PLAIT_BAD_USAGE, "--%s takes a size such as 4096, 8M, 16MiB or 1G, not '%s'",
                      flags[id].name, text);
    const long double value = roundl(strtold(text, NULL) * unit);
    const bool may_be_zero = id != FLAG_BYTES && !job->command->compares;
    if (value > 0x1p50L || (value < 1 && !may_be_zero))
        return refuse(job, PLAIT_BAD_USAGE, "--%s takes a size from %s to 1024 TiB, not '%s'", flags[id].name,
                      may_be_zero ? "0" : "1 byte", text);
    *bytes = (int64_t)value;
    return true;
}
