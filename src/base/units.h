/* Times, bandwidths and sizes as people write them: "2 us", "25GB/s", "200 Gb/s", "4 MiB". */
#ifndef PLAIT_BASE_UNITS_H
#define PLAIT_BASE_UNITS_H

#include "base/context.h"

typedef enum { QUANTITY_TIME, QUANTITY_BANDWIDTH } Quantity; /* in seconds; in bytes a second */

/* Gives NULL, or else what is wrong, to follow the name of the value: "needs a unit, as in ...". */
const char *quantity_parse(Context *ctx, Quantity quantity, const char *text, double *value);

/* Rounded to at most 15 significant digits, without trailing zeros, whatever the locale. */
const char *format_digits(Context *ctx, double value, int digits);
const char *format_quantity(Context *ctx, Quantity quantity, double value, int digits);

/* "1.5 MiB", to three digits. */
const char *format_size(Context *ctx, int64_t bytes);

#endif
