/* Refuses SDFGs, until there is an importer. */
#include "front/sdfg/sdfg.h"

bool is_sdfg_text(const Source *source) {
    return source->text[0] == '{';
}

const Sdfg *sdfg_parse(Context *ctx, const Source *source) {
    fail(ctx, STATUS_INPUT, (Pos){.source = source}, "DaCe's JSON is not supported by this version of Plait");
}

Module *sdfg_import(Context *ctx, const Sdfg *sdfg, SdfgOptions options) {
    (void)sdfg, (void)options;
    fail_bug(ctx, "no SDFG can have been parsed");
}
