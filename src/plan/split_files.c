/* split-files: assigns the kernels to translation units, which compile in parallel. Each unit costs the C
 * compiler a fixed time for its headers, so a new one starts only when the last has enough to do. */
#include "plan/metadata.h"
#include "plan/passes.h"

enum { UNIT_SIZE = 4000 }; /* expression nodes */

static void split_files(Module *module, const PassOptions *options) {
    (void)options;
    int unit = 1;
    int64_t filled = 0;
    EACH (fn, module->functions) {
        const Metadata *metadata = analysis_result(*fn, ANALYSIS_METADATA);
        EACH (info, metadata->kernels) {
            if (filled >= UNIT_SIZE / 2 && info->size >= UNIT_SIZE / 8 && filled + info->size > UNIT_SIZE)
                unit++, filled = 0;
            info->kernel->kernel.unit = unit;
            filled += info->size;
        }
    }
}

const Pass pass_split_files = {.name = "split-files",
                               .summary = "assign the kernels to translation units",
                               .level = LEVEL_PLAN,
                               .needs = ANALYSIS_BIT(ANALYSIS_METADATA),
                               .on_module = split_files};
