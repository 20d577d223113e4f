/* The results of a simulation, for a terminal. */
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "driver/simulation_report.h"

enum { DIGITS = 4, GAP = 2, LINE_WIDTH = 120 };

typedef VEC(const char *) Cells;

static bool is_declared(const Schedule *schedule, int64_t bytes) {
    return bytes >= schedule->bytes.least && (!schedule->bytes.most || bytes <= schedule->bytes.most);
}

static const char *time_text(Context *ctx, double seconds) {
    return seconds > 0 ? format_quantity(ctx, QUANTITY_TIME, seconds, DIGITS) : "0 s";
}

static const char *time_cell(Context *ctx, const SimulationReport *report, const Prediction *prediction,
                             int number) {
    if (prediction->seconds[number] < 0) return "deadlocks";
    const char *mark = is_declared(report->entrants[number].schedule, prediction->bytes) ? "" : "*";
    const char *time = format(ctx, "%s%s", mark, time_text(ctx, prediction->seconds[number]));
    int place = 0;
    while (prediction->ranking[place] != number) place++;
    return report->count > 1 ? format(ctx, "%s (%d)", time, place + 1) : time;
}

static void add_heading(Context *ctx, const SimulationReport *report, Cells *cells) {
    PUSH(ctx, *cells, "size");
    for (int number = 0; number < report->count; number++) PUSH(ctx, *cells, report->entrants[number].label);
    if (report->bound.exists) {
        PUSH(ctx, *cells, "lower bound");
        PUSH(ctx, *cells, report->count > 1 ? "best/bound" : "time/bound");
    }
    PUSH(ctx, *cells, report->count > 1 ? "size/best" : "size/time");
}

static void add_row(Context *ctx, const SimulationReport *report, const Prediction *prediction,
                    Cells *cells) {
    const double best = prediction->seconds[prediction->ranking[0]];
    const double bound = lower_bound_at(&report->bound, prediction->bytes);
    PUSH(ctx, *cells, format_size(ctx, prediction->bytes));
    for (int number = 0; number < report->count; number++)
        PUSH(ctx, *cells, time_cell(ctx, report, prediction, number));
    if (report->bound.exists) {
        PUSH(ctx, *cells, time_text(ctx, bound));
        PUSH(ctx, *cells, best > 0 && bound > 0 ? format_digits(ctx, best / bound, 3) : "-");
    }
    PUSH(ctx, *cells,
         best > 0 ? format_quantity(ctx, QUANTITY_BANDWIDTH, (double)prediction->bytes / best, 3) : "-");
}

static int characters_in(const char *text) {
    int count = 0;
    for (; *text; text++) count += (*text & 0xC0) != 0x80;
    return count;
}

typedef struct {
    Cells cells; /* row after row */
    int columns, *widths;
} Grid;

static Grid grid_of(Context *ctx, const SimulationReport *report) {
    Grid grid = {0};
    add_heading(ctx, report, &grid.cells);
    grid.columns = grid.cells.count;
    EACH (prediction, report->comparison.predictions) add_row(ctx, report, prediction, &grid.cells);
    grid.widths = NEW_ARRAY(ctx, int, grid.columns);
    for (int at = 0; at < grid.cells.count; at++) {
        const int column = at % grid.columns, width = characters_in(grid.cells.at[at]) + (column ? GAP : 0);
        if (width > grid.widths[column]) grid.widths[column] = width;
    }
    return grid;
}

static void put_cell(Text *text, const Grid *grid, int row, int column) {
    const char *cell = grid->cells.at[row * grid->columns + column];
    text_printf(text, "%*s%s", grid->widths[column] - characters_in(cell), "", cell);
}

/* Columns that would make the lines too long go on below, beside the sizes again. */
static void put_grid(Text *text, const SimulationReport *report) {
    const Grid grid = grid_of(text->ctx, report);
    for (int first = 1, end = 0; first < grid.columns; first = end) {
        int width = grid.widths[0] + grid.widths[first];
        for (end = first + 1; end < grid.columns && width + grid.widths[end] <= LINE_WIDTH; end++)
            width += grid.widths[end];
        text_put(text, "\n");
        for (int row = 0; row < grid.cells.count / grid.columns; row++) {
            put_cell(text, &grid, row, 0);
            for (int column = first; column < end; column++) put_cell(text, &grid, row, column);
            text_put(text, "\n");
        }
    }
}

static void put_leaders(Text *text, const SimulationReport *report) {
    const Prediction *first = &report->comparison.predictions.at[0];
    text_printf(text, "\nfastest from %s: %s\n", format_size(text->ctx, first->bytes),
                report->entrants[first->ranking[0]].label);
    EACH (crossover, report->comparison.crossovers)
        text_printf(text, "fastest from %s: %s\n", format_size(text->ctx, crossover->bytes),
                    report->entrants[crossover->after].label);
}

static void put_notes(Text *text, const SimulationReport *report) {
    Text notes = {.ctx = text->ctx};
    bool any_undeclared = false;
    for (int number = 0; number < report->count; number++) {
        const Entrant *entrant = &report->entrants[number];
        EACH (prediction, report->comparison.predictions)
            any_undeclared |=
                prediction->seconds[number] >= 0 && !is_declared(entrant->schedule, prediction->bytes);
        if (LAST(report->comparison.predictions).seconds[number] < 0)
            text_printf(&notes, "%s deadlocks above %s.\n", entrant->label,
                        format_size(text->ctx, entrant->deadlocks_above));
    }
    if (any_undeclared)
        text_put(&notes, "* The schedule does not declare this size, so a runtime would not use it.\n");
    if (!report->bound.exists) text_put(&notes, "A custom collective has no lower bound.\n");
    if (notes.length) text_printf(text, "\n%s", text_string(&notes));
}

const char *simulation_table(Context *ctx, const SimulationReport *report) {
    const Collective *collective = &report->entrants[0].schedule->collective;
    Text text = {.ctx = ctx};
    text_printf(&text, "%s on %d rank%s", collective_kind_name(collective->kind), collective->ranks,
                collective->ranks == 1 ? "" : "s");
    if (collective_is_rooted(collective->kind)) text_printf(&text, " with root %d", collective->root);
    text_printf(&text, ", predicted for %s (%s)\n", topology_name(report->topology),
                topology_summary(ctx, report->topology));
    put_grid(&text, report);
    if (report->count > 1) put_leaders(&text, report);
    put_notes(&text, report);
    return text_string(&text);
}
