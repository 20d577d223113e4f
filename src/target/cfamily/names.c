/* Making names, comments and strings safe for C and C++. */
#include "target/cfamily/names.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

static const char cpp_keywords[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const"
    " consteval constexpr constinit const_cast continue co_await co_return co_yield decltype default delete "
    "do"
    " double dynamic_cast else enum explicit export extern false float for friend goto if inline int long "
    "mutable"
    " namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch"
    " template this thread_local throw true try typedef typeid typename union unsigned using"
    " virtual void volatile while xor xor_eq ";

/* C's further keywords, macros and headers of both libraries, and names that generated code uses. */
static const char reserved[] =
    " restrict typeof typeof_unqual I imaginary noreturn signgam daylight timezone tzname std"
    " st_atime st_ctime st_mtime environ optarg opterr optind optopt"
    " alloca assert complex ctype endian errno features i386 immintrin limits linux main math "
    "math_errhandling omp"
    " signal stdarg stdbool stddef stderr stdin stdint stdio stdlib stdout string strings time unix arm_neon"
    " fabs fabsf fmod fmodf nearbyint nearbyintf calloc free printf fprintf snprintf strtoll"
    " argc argv capacity checksum filled lane lane_offsets lane_values report seconds_now state status"
    " threads worker workspace comm peers this_rank ";

static const char *const reserved_starts[] = {"plait_", "PLAIT_", "omp_", "cblas_", "Cblas", "openblas_"};

static bool is_listed(const char *list, const char *name) {
    char spaced[32] = " ";
    const size_t length = strlen(name);
    if (length > sizeof spaced - 3) return false;
    memcpy(spaced + 1, name, length + 1);
    spaced[length + 1] = ' ';
    return strstr(list, spaced) != NULL;
}

bool is_cpp_keyword(const char *name) {
    return is_listed(cpp_keywords, name);
}

/* Operations on reals may be printed as calls of libm, by their own names. */
static bool is_libm_name(const char *name) {
#define REAL_NAME(tag, text, operands, class, cost) (class) == CLASS_REAL ? (text) : "",
    static const char *const names[] = {OPS(REAL_NAME)};
#undef REAL_NAME
    for (int at = 0; at < COUNT_OF(names); at++) {
        if (names[at][0] != name[0] || strncmp(name, names[at], strlen(names[at])) != 0) continue;
        const char *rest = name + strlen(names[at]);
        if (!*rest || !strcmp(rest, "f")) return true;
    }
    return false;
}

/* Most of a plan's names end in a number, as no reserved one does. */
static bool is_reserved(const char *name) {
    const char *underscore = strrchr(name, '_');
    if (underscore && isdigit((unsigned char)underscore[1])) return false;
    return is_cpp_keyword(name) || is_listed(reserved, name) || is_libm_name(name);
}

static bool has_reserved_start(const char *name) {
    for (int at = 0; at < COUNT_OF(reserved_starts); at++)
        if (!strncmp(name, reserved_starts[at], strlen(reserved_starts[at]))) return true;
    return false;
}

static bool is_word_byte(char byte) {
    return (unsigned char)byte < 128 && (isalnum((unsigned char)byte) || byte == '_');
}

/* Helpers and vector types end in a type's name, perhaps with lanes: f32x8, min_i64. */
static bool ends_like_a_helper(const char *name) {
    const char *underscore = strrchr(name, '_'), *last = underscore ? underscore + 1 : name;
    if (!*last || !strchr("bfiu", *last)) return false;
    for (DType type = 0; type < TYPE_INDEX; type++) {
        const size_t length = strlen(dtype_name(type));
        if (!strncmp(last, dtype_name(type), length) && (!last[length] || last[length] == 'x')) return true;
    }
    return false;
}

static bool looks_like_a_macro(const char *name) {
    for (const char *at = name; *at; at++)
        if (islower((unsigned char)*at))
            return !strncmp(name, "L_", 2) || !strncmp(name, "P_", 2) || !strncmp(name, "M_", 2);
    return strlen(name) > 2;
}

static const char *escaped_name(Context *ctx, const char *name) {
    Text text = {.ctx = ctx};
    for (const char *at = name; *at; at++)
        text_printf(&text, is_word_byte(*at) && *at != 'Z' ? "%c" : "Z%02x", (unsigned char)*at);
    return format(ctx, "u%s_0_", text_string(&text));
}

static const char *safe_name(Context *ctx, const char *name) {
    bool is_word = is_word_byte(name[0]);
    for (const char *at = name; *at; at++) is_word &= is_word_byte(*at);
    const size_t length = strlen(name);
    /* DaCe's own names start like this. No other name becomes "u__..." without a last underscore. */
    if (is_word && !strncmp(name, "__", 2) && name[length - 1] != '_') return format(ctx, "u%s", name);
    if (!is_word || !isalpha((unsigned char)name[0]) || !strncmp(name, "u__", 3))
        return escaped_name(ctx, name);
    const bool risky = name[length - 1] == '_' || (length > 2 && !strcmp(name + length - 2, "_t")) ||
                       ends_like_a_helper(name) || looks_like_a_macro(name) || has_reserved_start(name) ||
                       is_reserved(name);
    return risky ? format(ctx, "%s_", name) : name;
}

/* Exported names have a suffix, so only the files' names need protecting. */
const char *c_prefix(const Module *module) {
    if (module->ranks && !strncmp(module->name, "plait", 5)) return format(module->ctx, "u%s", module->name);
    const char *safe = safe_name(module->ctx, module->name);
    const bool only_suffixed = !strncmp(safe, module->name, strlen(module->name));
    return only_suffixed && !is_reserved(module->name) ? module->name : safe;
}

const char *c_name(const Module *module, const char *name) {
    if (!strcmp(name, THREADS_NAME)) return "threads";
    if (module->ranks && !strcmp(name, RANK_NAME)) return "this_rank";
    const char *safe = safe_name(module->ctx, name);
    const size_t length = strlen(module->name);
    const bool like_an_export = safe == name && !strncmp(name, module->name, length) && name[length] == '_' &&
                                !isdigit((unsigned char)name[length + 1]);
    return like_an_export ? format(module->ctx, "%s_", name) : safe;
}

const char *c_function_name(const Function *fn) {
    const Module *module = fn->module;
    if (fn == module->functions.at[0]) return format(module->ctx, "%s_run", c_prefix(module));
    return format(module->ctx, strcmp(fn->name, "backward") ? "%s_run_%s" : "%s_%s", c_prefix(module),
                  safe_name(module->ctx, fn->name));
}

const char *c_element_type(DType type) {
    static const char *const types[TYPE_COUNT] = {
        [TYPE_BOOL] = "uint8_t", [TYPE_I8] = "int8_t",    [TYPE_I16] = "int16_t",   [TYPE_I32] = "int32_t",
        [TYPE_I64] = "int64_t",  [TYPE_U8] = "uint8_t",   [TYPE_U16] = "uint16_t",  [TYPE_U32] = "uint32_t",
        [TYPE_U64] = "uint64_t", [TYPE_F16] = "uint16_t", [TYPE_BF16] = "uint16_t", [TYPE_F32] = "float",
        [TYPE_F64] = "double",   [TYPE_INDEX] = "int64_t"};
    return types[type];
}

const char *c_comment_text(Context *ctx, const char *text, size_t length) {
    Text out = {.ctx = ctx};
    for (size_t at = 0; at < length; at++) {
        const char byte = text[at], *before = at ? &text[at - 1] : " ";
        const bool pairs_up = (*before == '*' && byte == '/') || (*before == '/' && byte == '*') ||
                              (*before == '?' && byte == '?');
        if (pairs_up) text_append(&out, " ", 1);
        text_append(&out, byte >= ' ' && byte <= '~' && byte != '\\' ? &byte : byte == '\t' ? " " : ".", 1);
    }
    return text_string(&out);
}

const char *c_string(Context *ctx, const char *text, size_t length) {
    Text out = {.ctx = ctx};
    for (size_t at = 0; at < length; at++) {
        const bool plain = text[at] >= ' ' && text[at] <= '~' && !strchr("\"\\?", text[at]);
        text_printf(&out, plain ? "%c" : "\\%03o", (unsigned char)text[at]);
    }
    return format(ctx, "\"%s\"", text_string(&out));
}

static const char *place_text(Context *ctx, Pos pos, bool with_column) {
    const char *path = pos.source && pos.source->path ? pos.source->path : "", *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path, *part = pos.source ? pos.source->part : NULL;
    if (part) return format(ctx, "%s: %s", file, part);
    return with_column ? format(ctx, "%s:%d:%d", file, pos.line, pos.column)
                       : format(ctx, "%s:%d", file, pos.line);
}

const char *c_place(Context *ctx, Pos pos) {
    return place_text(ctx, pos, false);
}

const char *c_exact_place(Context *ctx, Pos pos) {
    return place_text(ctx, pos, true);
}

static const char *with_parameters(const Function *fn, const char *head) {
    const Module *module = fn->module;
    Text text = {.ctx = module->ctx};
    text_put(&text, head);
    EACH (size, module->sizes) text_printf(&text, ", int64_t %s", c_name(module, (*size)->name));
    EACH (tensor, fn->arguments)
        text_printf(&text, ",\n    %s%s *%s", tensor_is_given_back(*tensor) ? "" : "const ",
                    c_element_type((*tensor)->type), c_name(module, (*tensor)->name));
    return format(module->ctx, "%s)", text_string(&text));
}

const char *c_signature(const Function *fn) {
    return with_parameters(
        fn, format(fn->module->ctx, "int %s(%s_state *state", c_function_name(fn), c_prefix(fn->module)));
}

const char *c_signature_on_comm(const Function *fn) {
    return with_parameters(fn, format(fn->module->ctx, "int %s(%s_state *state, PlaitComm *comm",
                                      c_function_name(fn), c_prefix(fn->module)));
}

const char *c_signature_on_peers(const Function *fn) {
    const char *prefix = c_prefix(fn->module);
    return with_parameters(fn,
                           format(fn->module->ctx, "static int %s_on(%s_state *state, const %s_peers *peers",
                                  c_function_name(fn), prefix, prefix));
}

const char *c_init_signature(const Module *module) {
    Text text = {.ctx = module->ctx};
    EACH (size, module->sizes) text_printf(&text, "int64_t %s, ", c_name(module, (*size)->name));
    return format(module->ctx, "%s_state *%s_init(%sint threads)", c_prefix(module), c_prefix(module),
                  text_string(&text));
}
