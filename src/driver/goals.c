/* The functions of the API that compile, one for each goal. */
#include "driver/compile.h"
#include "driver/error.h"

const PlaitError *plait_compile(const PlaitSource *source, const PlaitOptions *options,
                                PlaitModule **module) {
    REQUIRE(module);
    *module = NULL;
    REQUIRE(source);
    return compile_for((CompileRequest){.goal = GOAL_RUN, source, options}, module);
}

const PlaitError *plait_generate(const PlaitSource *source, const PlaitOptions *options,
                                 PlaitModule **module) {
    REQUIRE(module);
    *module = NULL;
    REQUIRE(source);
    return compile_for((CompileRequest){.goal = GOAL_FILES, source, options}, module);
}

const PlaitError *plait_declare(const PlaitSource *source, const PlaitOptions *options,
                                PlaitModule **module) {
    REQUIRE(module);
    *module = NULL;
    REQUIRE(source);
    return compile_for((CompileRequest){.goal = GOAL_SIGNATURE, source, options}, module);
}

const PlaitError *plait_apply_passes(const PlaitSource *source, const PlaitOptions *options,
                                     const char *const *passes, int count, PlaitModule **module) {
    REQUIRE(module);
    *module = NULL;
    REQUIRE(source);
    if (count) REQUIRE(passes);
    return compile_for((CompileRequest){.goal = GOAL_PASSES, source, options, passes, count}, module);
}

const PlaitError *plait_apply_until(const PlaitSource *source, const PlaitOptions *options, const char *pass,
                                    PlaitModule **module) {
    REQUIRE(module);
    *module = NULL;
    REQUIRE(source);
    return compile_for((CompileRequest){.goal = GOAL_UNTIL, source, options, &pass, 1}, module);
}

const PlaitError *plait_check(const PlaitSource *source, const PlaitOptions *options) {
    REQUIRE(source);
    return compile_for((CompileRequest){.goal = GOAL_CHECK, source, options}, NULL);
}
