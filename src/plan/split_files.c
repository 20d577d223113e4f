/* split-files: assigns the kernels to translation units, which compile in parallel and are cached one by one.
 * Each unit costs the C compiler a fixed time for its headers, so a new one starts only when the last has
 * enough to do. */
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "plan/metadata.h"
#include "plan/passes.h"

enum { DEFAULT_UNIT_SIZE = 4000 }; /* expression nodes */

typedef struct {
    Function *fn;
    int unit;
    Rewrite to_new_names;
} Renamer;

static int length_without_numbers(const char *name) {
    int length = (int)strlen(name);
    for (int at = length - 1; at > 0 && (isdigit((unsigned char)name[at]) || name[at] == '_'); at--)
        if (name[at] == '_') length = at;
    return length;
}

static void rename_var(Renamer *renamer, const Expr **var) {
    Context *ctx = renamer->fn->module->ctx;
    const Expr *old = *var;
    *var = table_get(&renamer->to_new_names.done, old);
    if (*var) return;
    const char *hint = format(ctx, "%.*s_u%d", length_without_numbers(old->name), old->name, renamer->unit);
    *var = function_fresh_var(renamer->fn, hint, old->type, old->lanes);
    table_put(ctx, &renamer->to_new_names.done, old, *var);
}

static void rename_declared(Stmt *stmt, void *data) {
    Renamer *renamer = data;
    if (stmt->kind == STMT_LET) rename_var(renamer, &stmt->assign.var);
    if (stmt->kind == STMT_LOOP) rename_var(renamer, &stmt->loop.var);
    if (stmt->kind != STMT_MAP) return;
    EACH (axis, stmt->map.axes) rename_var(renamer, &axis->var);
}

/* Variables are numbered through the whole function, so a change in one kernel would alter the text of all.
 */
static void number_variables_by_unit(Function *fn) {
    const Metadata *metadata = analysis_result(fn, ANALYSIS_METADATA);
    EACH (info, metadata->kernels) {
        Renamer renamer = {fn, info->kernel->kernel.unit, {.ctx = fn->module->ctx}};
        block_visit(info->kernel->body, rename_declared, &renamer);
        block_rewrite(info->kernel->body, &renamer.to_new_names);
    }
}

static void split_files(Module *module, const PassOptions *options) {
    const int64_t full = options->unit_operations ? options->unit_operations : DEFAULT_UNIT_SIZE;
    int unit = 1;
    int64_t filled = 0;
    EACH (fn, module->functions) {
        const Metadata *metadata = analysis_result(*fn, ANALYSIS_METADATA);
        EACH (info, metadata->kernels) {
            if (filled >= full / 2 && info->size >= full / 8 && filled + info->size > full)
                unit++, filled = 0;
            info->kernel->kernel.unit = unit;
            filled += info->size;
        }
    }
    const bool rebuilt_by_unit = options->loadable || options->unit_operations;
    EACH (fn, module->functions)
        if (unit > 1 && rebuilt_by_unit) number_variables_by_unit(*fn);
}

const Pass pass_split_files = {.name = "split-files",
                               .summary = "assign the kernels to translation units",
                               .level = LEVEL_PLAN,
                               .needs = ANALYSIS_BIT(ANALYSIS_METADATA),
                               .spoils = ANALYSIS_BIT(ANALYSIS_METADATA),
                               .on_module = split_files};
