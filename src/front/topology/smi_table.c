/* Reads the table of `nvidia-smi topo -m` as it is pasted: with tabs or spaces, escape codes or what is left
 * of them, a prompt or a log's prefix, and other output around it. */
#include "front/topology/smi_table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/vec.h"

enum { MAX_WORDS = 2 * MAX_SMI_DEVICES, MAX_NVLINKS = 1000 };

typedef struct {
    const char *text;
    int length, column;
} Word;

/* The words of one line, from its first that names a GPU. */
typedef struct {
    Context *ctx;
    const Source *source;
    const char *next;
    int line;
    VEC(Word) words;
} Scanner;

/* Of "[4m" or "[0m"; the escape character before it is blank anyway. */
static size_t style_length(const char *at) {
    if (*at != '[') return 0;
    const size_t digits = strspn(at + 1, "0123456789;");
    return at[1 + digits] == 'm' ? digits + 2 : 0;
}

/* Bars, commas, no-break spaces and the like only separate words. */
static bool is_word_byte(char byte) {
    return (byte > 0 && isalnum(byte)) || (byte && strchr("_-/.:", byte));
}

static bool word_is(Word word, const char *text) {
    return (size_t)word.length == strlen(text) && !memcmp(word.text, text, (size_t)word.length);
}

/* The 3 of "GPU3"; -1 if the word is not of that form. */
static int number_after(Word word, const char *prefix) {
    const int before = (int)strlen(prefix), digits = word.length - before;
    if (digits < 1 || digits > 4 || memcmp(word.text, prefix, (size_t)before) != 0) return -1;
    return (int)strspn(word.text + before, "0123456789") == digits ? (int)strtol(word.text + before, NULL, 10)
                                                                   : -1;
}

static void scan_line(Scanner *scanner) {
    const char *at = scanner->next;
    scanner->line++;
    scanner->words.count = 0;
    for (int column = 1; *at && *at != '\n';) {
        Word word = {at, 0, column};
        while (is_word_byte(at[word.length])) word.length++;
        const bool is_wanted = scanner->words.count || number_after(word, "GPU") >= 0;
        if (word.length && is_wanted && scanner->words.count < MAX_WORDS)
            PUSH(scanner->ctx, scanner->words, word);
        const size_t passed = word.length ? (size_t)word.length : style_length(at) ? style_length(at) : 1;
        column += (*at & 0xC0) == 0x80 ? 0 : (int)passed;
        at += passed;
    }
    scanner->next = *at ? at + 1 : at;
}

/* False at the end of the text. */
static bool next_gpu_line(Scanner *scanner) {
    while (*scanner->next) {
        scan_line(scanner);
        if (scanner->words.count) return true;
    }
    return false;
}

static Pos word_pos(const Scanner *scanner, int word) {
    return (Pos){scanner->source, scanner->line,
                 word < scanner->words.count ? scanner->words.at[word].column : 0};
}

static bool read_cell(Word word, SmiCell *cell) {
    static const struct {
        const char *name;
        PciePath path;
    } paths[] = {{"X", PATH_SELF},    {"PIX", PATH_PIX}, {"PXB", PATH_PXB}, {"PHB", PATH_PHB},
                 {"NODE", PATH_NODE}, {"SYS", PATH_SYS}, {"SOC", PATH_SYS}};
    const int nvlinks = number_after(word, "NV");
    *cell = (SmiCell){PATH_UNKNOWN, nvlinks > 0 && nvlinks <= MAX_NVLINKS ? nvlinks : 0};
    for (int at = 0; at < COUNT_OF(paths); at++)
        if (word_is(word, paths[at].name)) cell->path = paths[at].path;
    return cell->nvlinks || cell->path != PATH_UNKNOWN;
}

/* Counts the columns that the line would give as a heading. */
static SmiTable read_heading(const Scanner *scanner) {
    SmiTable table = {0};
    const Word *words = scanner->words.at;
    while (table.gpus < scanner->words.count && number_after(words[table.gpus], "GPU") == table.gpus)
        table.gpus++;
    table.devices = table.gpus;
    while (table.devices < scanner->words.count && !word_is(words[table.devices], "CPU") &&
           !word_is(words[table.devices], "NUMA") && !word_is(words[table.devices], "GPU"))
        table.devices++;
    return table;
}

/* `nvidia-smi topo -p2p` prints a table of the same shape. */
static bool starts_rows(const Scanner *scanner) {
    static const char *const peer_access[] = {"OK", "NS", "CNS", "GNS", "TNS", "DR", "U"};
    const Word *words = scanner->words.at;
    if (scanner->words.count < 2 || !word_is(words[0], "GPU0") || !word_is(words[1], "X")) return false;
    for (int at = 0; at < COUNT_OF(peer_access) && scanner->words.count > 2; at++)
        if (word_is(words[2], peer_access[at])) return false;
    return true;
}

/* Stops at the table's first row. It has no GPUs if there is none. */
static SmiTable find_table(Scanner *scanner) {
    SmiTable heading = {0};
    while (next_gpu_line(scanner)) {
        if (starts_rows(scanner)) {
            if (heading.gpus) return heading;
            fail(scanner->ctx, STATUS_INPUT, word_pos(scanner, 0),
                 "the table lacks its heading, the line that names the GPUs");
        }
        heading = read_heading(scanner);
        if (scanner->words.count > 1 && word_is(scanner->words.at[1], "X")) heading.gpus = 0;
    }
    return (SmiTable){0};
}

static void read_gpu_cell(const Scanner *scanner, SmiTable *table, int gpu, int other) {
    const Pos pos = word_pos(scanner, other + 1);
    if (other + 1 >= scanner->words.count)
        fail(scanner->ctx, STATUS_INPUT, pos, "the row of GPU%d ends before the column of GPU%d", gpu, other);
    const Word word = scanner->words.at[other + 1];
    SmiCell *cell = &table->cells[gpu * table->devices + other];
    if (!read_cell(word, cell) || (cell->path == PATH_SELF) != (gpu == other))
        fail(scanner->ctx, STATUS_INPUT, pos, "expected %s from GPU%d to GPU%d, not '%.*s'",
             gpu == other ? "X" : "NV#, PIX, PXB, PHB, NODE or SYS", gpu, other,
             word.length < 40 ? word.length : 40, word.text);
    if (other >= gpu) return;
    const SmiCell back = smi_cell(table, other, gpu);
    if (back.path != cell->path || back.nvlinks != cell->nvlinks)
        fail(scanner->ctx, STATUS_INPUT, pos, "this differs from what the row of GPU%d says of GPU%d", other,
             gpu);
}

/* A narrow terminal may have cut the columns after the GPUs', so those are taken as far as they go. */
static void read_row(const Scanner *scanner, SmiTable *table, int gpu) {
    const Word *words = scanner->words.at + 1;
    const int count = scanner->words.count - 1;
    for (int other = 0; other < table->gpus; other++) read_gpu_cell(scanner, table, gpu, other);
    for (int nic = table->gpus; nic < table->devices; nic++) {
        SmiCell *cell = &table->cells[gpu * table->devices + nic];
        if (nic >= count || !read_cell(words[nic], cell)) *cell = (SmiCell){PATH_UNKNOWN, 0};
    }
    if (table->devices < count && isdigit((unsigned char)*words[table->devices].text))
        table->cores[gpu] =
            intern_bytes(scanner->ctx, words[table->devices].text, (size_t)words[table->devices].length);
}

static void refuse_more(Scanner *scanner, int gpus) {
    const Scanner before = *scanner;
    SmiCell cell;
    if (next_gpu_line(scanner) && number_after(scanner->words.at[0], "GPU") == gpus &&
        scanner->words.count > 1 && read_cell(scanner->words.at[1], &cell))
        fail(scanner->ctx, STATUS_INPUT, word_pos(scanner, 0), "the table has no column for GPU%d", gpus);
    *scanner = before;
    if (find_table(scanner).gpus)
        fail(scanner->ctx, STATUS_INPUT, word_pos(scanner, 0),
             "this is a second table; keep one, and make a cluster of it with the parameter 'nodes'");
}

SmiTable smi_table_read(Context *ctx, const Source *source) {
    Scanner scanner = {.ctx = ctx, .source = source, .next = source->text};
    SmiTable table = find_table(&scanner);
    if (!table.gpus)
        fail(ctx, STATUS_INPUT, (Pos){.source = source},
             "this is no topology: expected Plait's JSON, or the table that `nvidia-smi topo -m` prints");
    if (table.devices > MAX_SMI_DEVICES)
        fail(ctx, STATUS_INPUT, word_pos(&scanner, 0), "the table has more than %d devices", MAX_SMI_DEVICES);
    table.cells = NEW_ARRAY(ctx, SmiCell, table.gpus * table.devices);
    table.cores = NEW_ARRAY(ctx, const char *, table.gpus);
    for (int gpu = 0; gpu < table.gpus; gpu++) {
        const Pos previous = word_pos(&scanner, 0);
        if (gpu && (!next_gpu_line(&scanner) || number_after(scanner.words.at[0], "GPU") != gpu))
            fail(ctx, STATUS_INPUT, previous, "the row of GPU%d should follow this one", gpu);
        read_row(&scanner, &table, gpu);
    }
    refuse_more(&scanner, table.gpus);
    return table;
}
