/* The results of a simulation, for programs. */
#include <inttypes.h>

#include "base/quote.h"
#include "base/text.h"
#include "driver/simulation_report.h"

enum { FORMAT_VERSION = 1 };

static const char *time_or_null(Context *ctx, double seconds) {
    return seconds < 0 ? "null" : format_real(ctx, seconds, false);
}

static const char *size_or_null(Context *ctx, int64_t bytes) {
    return bytes ? format(ctx, "%" PRId64, bytes) : "null";
}

static void put_entrant(Text *text, const Entrant *entrant) {
    const Schedule *schedule = entrant->schedule;
    text_printf(text,
                "{\"name\": %s, \"protocol\": \"%s\", \"steps\": %d, \"min_bytes\": %" PRId64
                ", \"max_bytes\": %s, \"deadlocks_above\": %s}",
                json_quoted(text->ctx, entrant->label), protocol_traits[schedule->protocol].name,
                schedule->step_count, schedule->bytes.least, size_or_null(text->ctx, schedule->bytes.most),
                size_or_null(text->ctx, entrant->deadlocks_above));
}

static void put_prediction(Text *text, const SimulationReport *report, const Prediction *prediction) {
    text_printf(text, "{\"bytes\": %" PRId64 ", \"lower_bound\": %s, \"seconds\": [", prediction->bytes,
                time_or_null(text->ctx, lower_bound_at(&report->bound, prediction->bytes)));
    for (int number = 0; number < report->count; number++)
        text_printf(text, "%s%s", number ? ", " : "", time_or_null(text->ctx, prediction->seconds[number]));
    text_put(text, "], \"ranking\": [");
    for (int place = 0; place < report->count; place++)
        text_printf(text, "%s%d", place ? ", " : "", prediction->ranking[place]);
    text_put(text, "]}");
}

static void put_separator(Text *text, bool is_first) {
    text_put(text, is_first ? "\n    " : ",\n    ");
}

const char *simulation_json(Context *ctx, const SimulationReport *report) {
    const Collective *collective = &report->entrants[0].schedule->collective;
    const Comparison *comparison = &report->comparison;
    Text text = {.ctx = ctx};
    text_printf(&text, "{\n  \"plait_simulation\": %d,\n  \"collective\": \"%s\",\n  \"ranks\": %d,\n",
                FORMAT_VERSION, collective_kind_name(collective->kind), collective->ranks);
    text_printf(&text, "  \"root\": %s,\n",
                collective_is_rooted(collective->kind) ? format(ctx, "%d", collective->root) : "null");
    text_printf(&text, "  \"topology\": {\"name\": %s, \"summary\": %s},\n  \"schedules\": [",
                json_quoted(ctx, topology_name(report->topology)),
                json_quoted(ctx, topology_summary(ctx, report->topology)));
    for (int number = 0; number < report->count; number++) {
        put_separator(&text, number == 0);
        put_entrant(&text, &report->entrants[number]);
    }
    text_put(&text, "\n  ],\n  \"predictions\": [");
    EACH (prediction, comparison->predictions) {
        put_separator(&text, prediction == comparison->predictions.at);
        put_prediction(&text, report, prediction);
    }
    text_put(&text, "\n  ],\n  \"crossovers\": [");
    EACH (crossover, comparison->crossovers) {
        put_separator(&text, crossover == comparison->crossovers.at);
        text_printf(&text, "{\"bytes\": %" PRId64 ", \"before\": %d, \"after\": %d}", crossover->bytes,
                    crossover->before, crossover->after);
    }
    text_put(&text, comparison->crossovers.count ? "\n  ]\n}\n" : "]\n}\n");
    return text_string(&text);
}
