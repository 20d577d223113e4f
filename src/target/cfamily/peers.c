/* How generated code reaches its communicator: through a table of functions, which the driver fills in for
 * code that it loads (driver/link.c), and which other code fills in itself with calls of <plait/comm.h>. */
#include <string.h>

#include "target/cfamily/printer.h"
#include "target/loadable.h"

#define SPELLED(...) #__VA_ARGS__
#define SPELLED_OUT(...) SPELLED(__VA_ARGS__)

/* In these texts, `@` is the module's prefix. */
static const char link_type[] = "/* What one run knows of its communicator. */\n"
                                "typedef struct {\n"
                                "    PlaitComm *comm;\n"
                                "    const PlaitError *error;\n"
                                "    uint64_t ticket, events[#];\n"
                                "} @_link;\n\n";

static const char link_functions[] =
    "static char *@_workspace(void *self, int64_t bytes) {\n"
    "    @_link *link = self;\n"
    "    void *memory = NULL;\n"
    "    link->error = plait_comm_workspace(link->comm, (size_t)bytes, &memory);\n"
    "    return memory;\n"
    "}\n\n"
    "static bool @_transfer(void *self, int number, void *output, const void *input, int64_t count, int64_t "
    "stride) {\n"
    "    @_link *link = self;\n"
    "    const @_site *site = &@_sites[number];\n"
    "    PlaitCall call = {site->collective, input, output, (size_t)count, site->type, site->reduction, 0, "
    "NULL,\n"
    "                      (size_t)stride};\n"
    "    if (site->key) link->error = plait_comm_load_algorithm(link->comm, site->key, site->text, "
    "&call.algorithm);\n"
    "    if (link->error) return false;\n"
    "    uint64_t ticket = link->ticket;\n"
    "    link->error = site->queued ? plait_comm_start(link->comm, &call, &ticket) : "
    "plait_comm_run(link->comm, &call);\n"
    "    if (!link->error) link->ticket = ticket;\n"
    "    return !link->error;\n"
    "}\n\n"
    "static void @_record(void *self, int64_t event) {\n"
    "    @_link *link = self;\n"
    "    link->events[(uint64_t)event % #] = link->ticket;\n"
    "}\n\n"
    "static bool @_wait(void *self, int64_t event) {\n"
    "    @_link *link = self;\n"
    "    const uint64_t ticket = link->events[(uint64_t)event % #];\n"
    "    link->error = ticket ? plait_comm_wait(link->comm, ticket) : NULL;\n"
    "    return !link->error;\n"
    "}\n\n"
    "/* No other rank is left waiting, and no transfer outlives the run. */\n"
    "static int @_finish(@_state *state, @_link *link, int status) {\n"
    "    if (link->error) snprintf(state->message, sizeof state->message, \"%s\", link->error->message);\n"
    "    if (status && link->comm) plait_comm_abort(link->comm, @_error(state, status));\n"
    "    if (link->ticket) plait_error_free(plait_comm_wait(link->comm, link->ticket));\n"
    "    plait_error_free(link->error);\n"
    "    return status;\n"
    "}\n\n";

static void print_pattern(Unit *unit, const char *pattern) {
    for (const char *at = pattern; *at; at++) {
        if (*at == '@')
            text_put(&unit->code, c_prefix(unit->module));
        else if (*at == '#')
            text_printf(&unit->code, "%d", MAX_EVENTS);
        else
            text_append(&unit->code, at, 1);
    }
}

static void print_peers_type(Unit *unit) {
    text_put(&unit->code, "typedef struct {\n");
    for (const char *field = SPELLED_OUT(LOADABLE_PEERS_FIELDS); *field; field += strspn(field, "; ")) {
        const int length = (int)strcspn(field, ";");
        text_printf(&unit->code, "    %.*s;\n", length, field);
        field += length;
    }
    print_pattern(unit, "} @_peers;\n\n");
}

/* ISO C promises only short string literals, so a text is a list of its characters. */
static void print_algorithm(Unit *unit, const Algorithm *algorithm, int number) {
    enum { PER_LINE = 24 };
    text_printf(
        &unit->code,
        "/* The algorithm %s, in Plait's language. */\nstatic const unsigned char %s_algorithm%d[] = {",
        algorithm->name, c_prefix(unit->module), number);
    for (size_t at = 0; algorithm->text[at]; at++)
        text_printf(&unit->code, "%s%d,", at % PER_LINE ? "" : "\n    ", (unsigned char)algorithm->text[at]);
    text_put(&unit->code, "0};\n\n");
}

static const char *constant_for(Context *ctx, const char *name) {
    Text text = {.ctx = ctx};
    for (const char *at = name; *at; at++)
        text_printf(&text, "%c", *at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    return format(ctx, "PLAIT_%s", text_string(&text));
}

static const char *site_text(Unit *unit, const Stmt *transfer, Table *numbers, int *count) {
    static const char *const reductions[COMBINE_COUNT] = {"sum", "product", "min", "max", "average"};
    Context *ctx = unit->ctx;
    const Exchange *exchange = &transfer->transfer.exchange;
    const char *algorithm = "NULL, NULL";
    if (exchange->algorithm) {
        int *number = RECORD(ctx, numbers, exchange->algorithm, int);
        if (!*number) print_algorithm(unit, exchange->algorithm, *number = ++*count);
        algorithm = format(ctx, "\"%s\", (const char *)%s_algorithm%d",
                           algorithm_key(ctx, exchange->algorithm), c_prefix(unit->module), *number);
    }
    return format(ctx, "    {%s, %s, %s, %s, %s},\n", constant_for(ctx, collective_kind_name(exchange->kind)),
                  constant_for(ctx, dtype_name(exchange->input->type)),
                  constant_for(ctx, reductions[exchange->combiner]),
                  transfer->transfer.stream ? "true" : "false", algorithm);
}

static void print_sites(Unit *unit) {
    Block transfers = {0};
    EACH (fn, unit->module->functions) block_transfers(unit->ctx, (*fn)->body, &transfers);
    Text sites = {.ctx = unit->ctx};
    Table numbers = {0};
    int algorithms = 0;
    EACH (transfer, transfers) text_put(&sites, site_text(unit, *transfer, &numbers, &algorithms));
    print_pattern(unit,
                  "typedef struct {\n    PlaitCollective collective;\n    PlaitType type;\n    "
                  "PlaitReduction reduction;\n"
                  "    bool queued;\n    const char *key, *text; /* of a named algorithm */\n} @_site;\n\n"
                  "static const @_site @_sites[] = {\n");
    text_printf(&unit->code, "%s};\n\n", transfers.count ? text_string(&sites) : "    {0}\n");
}

void print_peers(Unit *unit, const PassOptions *options) {
    print_peers_type(unit);
    if (options->loadable) {
        EACH (fn, unit->module->functions) text_printf(&unit->code, "%s;\n\n", c_signature_on_peers(*fn));
        return;
    }
    unit_include(unit, "<stdio.h>");
    print_sites(unit);
    print_pattern(unit, link_type);
    print_pattern(unit, link_functions);
    print_pattern(
        unit,
        "static bool @_start(@_state *state, @_link *link, @_peers *peers) {\n"
        "    const PlaitCommInfo *info = link->comm ? plait_comm_info(link->comm) : NULL;\n"
        "    *peers = (@_peers){link, info ? info->rank : 0, @_workspace, @_transfer, @_record, @_wait};\n");
    text_printf(&unit->code,
                "    if (info && info->ranks == %d) return true;\n"
                "    strcpy(state->message, \"this code needs a communicator of %d ranks\");\n    return "
                "false;\n}\n\n",
                unit->module->ranks, unit->module->ranks);
}

/* The locals start with the prefix, which keeps them apart from the user's names. */
void print_function_on_comm(Unit *unit, const Function *fn) {
    text_printf(&unit->code, "%s {\n", c_signature_on_comm(fn));
    print_pattern(unit, "    @_link @_own = {.comm = comm};\n    @_peers peers;\n"
                        "    if (!@_start(state, &@_own, &peers)) return @_finish(state, &@_own, -2);\n");
    text_printf(&unit->code, "    int status = %s_on(state, &peers", c_function_name(fn));
    EACH (size, unit->module->sizes) text_printf(&unit->code, ", %s", c_name(unit->module, (*size)->name));
    EACH (tensor, fn->arguments) text_printf(&unit->code, ", %s", c_name(unit->module, (*tensor)->name));
    text_put(&unit->code, ");\n");
    if (function_checks_late(fn))
        print_pattern(unit, "    if (!status && (@_own.error = plait_comm_barrier(comm))) status = -2;\n");
    print_pattern(unit, "    return @_finish(state, &@_own, status);\n}\n\n");
}
