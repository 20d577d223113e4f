/* The tables of units, and numbers written for people. */
#include "base/units.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

typedef struct {
    const char *name;
    double scale;
} Unit;

/* Those that are written come first, from the smallest up. */
static const Unit times[] = {{"ns", 1e-9}, {"us", 1e-6},        {"ms", 1e-3},
                             {"s", 1},     {"\xC2\xB5s", 1e-6}, {"\xCE\xBCs", 1e-6}};
static const Unit bandwidths[] = {
    {"B/s", 1},          {"kB/s", 1e3},       {"MB/s", 1e6},     {"GB/s", 1e9},      {"TB/s", 1e12},
    {"KB/s", 1e3},       {"KiB/s", 0x1p10},   {"MiB/s", 0x1p20}, {"GiB/s", 0x1p30},  {"TiB/s", 0x1p40},
    {"MBps", 1e6},       {"GBps", 1e9},       {"TBps", 1e12},    {"Mb/s", 1e6 / 8},  {"Gb/s", 1e9 / 8},
    {"Tb/s", 1e12 / 8},  {"Mbps", 1e6 / 8},   {"Gbps", 1e9 / 8}, {"Tbps", 1e12 / 8}, {"Mbit/s", 1e6 / 8},
    {"Gbit/s", 1e9 / 8}, {"Tbit/s", 1e12 / 8}};

static const struct {
    const Unit *units;
    int count, written;
    double least, most;
    const char *examples, *range;
} quantities[] = {
    [QUANTITY_TIME] = {times, COUNT_OF(times), 4, 0, 1e3, "500 ns, 2 us or 1.5 ms", "0 s to 1000 s"},
    [QUANTITY_BANDWIDTH] = {bandwidths, COUNT_OF(bandwidths), 5, 1, 1e18,
                            "25 GB/s (bytes) or 200 Gb/s (bits)", "1 B/s to 1000000 TB/s"},
};

const char *quantity_parse(Context *ctx, Quantity quantity, const char *text, double *value) {
    const char *unit = text;
    const double number = parse_real(ctx, text, &unit);
    const bool has_number = unit != text;
    unit += strspn(unit, " ");
    double scale = number == 0 && !*unit ? 1 : 0;
    for (int at = 0; at < quantities[quantity].count; at++)
        if (!strcmp(quantities[quantity].units[at].name, unit)) scale = quantities[quantity].units[at].scale;
    if (!has_number || scale == 0)
        return format(ctx, "must be a number with a unit, such as %s, not '%.40s'",
                      quantities[quantity].examples, text);
    *value = number * scale;
    if (*value >= quantities[quantity].least && *value <= quantities[quantity].most) return NULL;
    return format(ctx, "must be from %s, not %.40s", quantities[quantity].range, text);
}

const char *format_digits(Context *ctx, double value, int digits) {
    if (value == 0) return "0";
    const int decimals = digits - 1 - (int)floor(log10(fabs(value)));
    const char *plain = format(ctx, "%.*f", decimals > 0 ? decimals : 0, value);
    const int whole = (int)strspn(plain, "-0123456789");
    const char *fraction = plain + whole + strcspn(plain + whole, "0123456789"); /* past any locale's point */
    int length = (int)strlen(fraction);
    while (length > 0 && fraction[length - 1] == '0') length--;
    return format(ctx, "%.*s%s%.*s", whole, plain, length ? "." : "", length, fraction);
}

const char *format_quantity(Context *ctx, Quantity quantity, double value, int digits) {
    const Unit *unit = quantities[quantity].units, *last = unit + quantities[quantity].written - 1;
    while (unit < last && value >= unit[1].scale * (1 - 0.5 * pow(10, -digits))) unit++;
    return format(ctx, "%s %s", format_digits(ctx, value / unit->scale, digits), unit->name);
}

const char *format_size(Context *ctx, int64_t bytes) {
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    int unit = 0;
    for (; value >= 1024; unit++) value /= 1024;
    return format(ctx, "%s %s", format_digits(ctx, value, 3), names[unit]);
}
