/* The outermost SDFG: its sizes, arguments and pinned symbols, and the interface that callers see. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "front/sdfg/importer.h"
#include "ir/ir_text.h"

#define RANK_SIZE "__dace_comm_rank"
#define RANKS_SIZE "__dace_comm_size"

typedef struct {
    Importer importer;
    SdfgOptions options;
    Frame frame;
    Table in_signature;
    Table sizing;   /* the names in the layouts of arguments */
    Table followed; /* the mappings of nested SDFGs that have led there */
    VEC(Symbol) given;
} Root;

typedef struct {
    Root *root;
    const Program *program;
} Sizing;

/* Follows a nested SDFG's symbol out to those that it is made of. */
static void note_sizing(const Ast *named, void *data) {
    const Sizing *sizing = data;
    const Program *program = sizing->program;
    Root *root = sizing->root;
    if (constant_named(program, named->name) || container_named(program, named->name)) return;
    if (program->outer) {
        EACH (mapped, program->vertex->nested.mapping)
            if (mapped->name == named->name && table_add(root->importer.ctx, &root->followed, mapped))
                ast_visit_names(mapped->value, note_sizing, &(Sizing){root, program->outer});
        return;
    }
    const Symbol *symbol = symbol_named(program, named->name);
    if (!table_add(root->importer.ctx, &root->sizing, named->name) || (symbol && symbol->declared)) return;
    /* DaCe lets a shape name a symbol that is not declared, as long as no code needs it. */
    if (!table_get(&root->in_signature, named->name))
        PUSH(root->importer.ctx, root->given, (Symbol){.name = named->name, .type = named->type});
}

static int position_of(const Program *program, const char *name) {
    for (int at = 0; at < program->argument_names.count; at++)
        if (program->argument_names.at[at] == name) return at + 1;
    return 0;
}

static void find_given_symbols(Root *root) {
    const Sdfg *sdfg = root->importer.sdfg;
    const Program *program = sdfg->root;
    root->in_signature = names_in_signature(root->importer.ctx, sdfg);
    EACH (container, program->containers)
        if (!(*container)->transient)
            container_visit_names(*container, note_sizing, &(Sizing){root, program});
    for (int at = 0; at < sdfg->kept.count; at++)
        if (!sdfg->kept.at[at]->varies)
            container_visit_names(sdfg->kept.at[at], note_sizing, &(Sizing){root, sdfg->kept_owners.at[at]});
    EACH (each, program->symbols) {
        const Symbol *symbol = *each;
        const char *name = symbol->name;
        if (!symbol->declared || constant_named(program, name) || container_named(program, name)) continue;
        if (table_get(&root->in_signature, name) || table_get(&root->sizing, name) ||
            position_of(program, name))
            PUSH(root->importer.ctx, root->given, *symbol);
    }
}

static const Expr *pinned_value(Context *ctx, const Symbol *symbol, const char *text) {
    const char *end = text;
    Scalar value = {0};
    errno = 0;
    if (dtype_is_float(symbol->type)) {
        value = scalar_convert((Scalar){.real = parse_real(ctx, text, &end)}, TYPE_F64, symbol->type);
    } else {
        char *past = NULL;
        value.integer =
            symbol->type == TYPE_U64 ? (int64_t)strtoull(text, &past, 10) : strtoll(text, &past, 10);
        if (!errno && scalar_convert(value, TYPE_I64, symbol->type).integer == value.integer) end = past;
    }
    if (end == text || *end)
        fail(ctx, STATUS_USAGE, NOWHERE, "the symbol '%s' is of type %s, which '%s' is not", symbol->name,
             dtype_name(symbol->type), text);
    return expr_const(ctx, symbol->type, value);
}

static InterfaceItem *add_item(Root *root, const char *name, Passing passing, DType type) {
    Importer *importer = &root->importer;
    if (!is_ir_name(name) || !strcmp(name, THREADS_NAME) || !strcmp(name, RANK_NAME))
        fail(importer->ctx, STATUS_INPUT, importer->pos, "an argument or a symbol cannot be named '%s'",
             name);
    PUSH(importer->ctx, importer->interface->parameters,
         (InterfaceItem){.name = intern(importer->ctx, name),
                         .passing = passing,
                         .type = type,
                         .position = position_of(importer->sdfg->root, name)});
    return &LAST(importer->interface->parameters);
}

/* Sizes and pinned symbols get their values here, and the others once there is a function. */
static void add_symbol(Root *root, const Symbol *symbol) {
    Importer *importer = &root->importer;
    Context *ctx = importer->ctx;
    if (symbol->refusal)
        fail(ctx, STATUS_INPUT, importer->pos, "'%s' is %s, which is not supported", symbol->name,
             symbol->refusal);
    InterfaceItem *item = add_item(root, symbol->name, PASSED_SYMBOL, symbol->type);
    SymbolBinding *binding = RECORD(ctx, &root->frame.symbols, symbol->name, SymbolBinding);
    const bool is_size = table_get(&root->sizing, symbol->name), counts = dtype_is_integer(symbol->type);
    item->unused =
        !table_get(&root->in_signature, symbol->name) || !strncmp(symbol->name, "__dace", strlen("__dace"));
    EACH (pin, root->options.pins)
        if (!strcmp(pin->name, symbol->name)) item->pinned = pinned_value(ctx, symbol, pin->value);
    if (is_size && !counts)
        fail(ctx, STATUS_INPUT, importer->pos, "'%s' is in a shape, but is not an integer", symbol->name);
    if (is_size && item->pinned && item->pinned->value.integer < 0)
        fail(ctx, STATUS_USAGE, NOWHERE, "the size '%s' cannot be negative", symbol->name);
    if (item->pinned)
        binding->value =
            (Typed){counts ? expr_cast(ctx, TYPE_INDEX, item->pinned) : item->pinned, symbol->type};
    else if (is_size)
        binding->value = (Typed){module_add_size(importer->module, symbol->name), symbol->type};
}

static void add_symbols(Root *root) {
    Importer *importer = &root->importer;
    Context *ctx = importer->ctx;
    find_given_symbols(root);
    EACH (symbol, root->given) add_symbol(root, symbol);
    EACH (pin, root->options.pins)
        if (!table_get(&root->frame.symbols, intern(ctx, pin->name)))
            fail(ctx, STATUS_USAGE, NOWHERE, "the SDFG has no free symbol '%s'", pin->name);
    importer->module->ranks = root->options.ranks;
    if (root->options.ranks) {
        importer->rank = module_rank(importer->module);
        importer->ranks = expr_index(ctx, root->options.ranks);
    } else if (importer->sdfg->has_ranks) {
        importer->rank =
            module_add_size(importer->module, add_item(root, RANK_SIZE, PASSED_RANK, TYPE_I32)->name);
        importer->ranks =
            module_add_size(importer->module, add_item(root, RANKS_SIZE, PASSED_RANKS, TYPE_I32)->name);
    }
}

static bool is_result(const Container *container) {
    const char *name = container->name;
    if (container->is_scalar || strncmp(name, "__return", strlen("__return")) != 0) return false;
    name += strlen("__return");
    return !*name || (name[0] == '_' && name[1] && !name[1 + strspn(name + 1, "0123456789")]);
}

static Tensor *add_argument(Site *site, const char *name, Role role, DType type, Exprs shape) {
    Tensor *tensor =
        tensor_new(site->importer->fn, name, role, type, shape.at, shape.count, site->importer->pos);
    if (tensor->name != name) REFUSE(site, "two arguments or symbols are named '%s'", name);
    return tensor;
}

/* The names of all arguments are taken before any temporary is made. */
static void add_container(Root *root, Site *site, const Container *container) {
    Block statements = {0};
    Site sizing = site_into(site, &statements);
    sizing.visit = NULL;
    root->importer.pos = container->first_access ? container->first_access->pos : container->pos;

    const Layout layout = container_layout(&sizing, container);
    for (int at = 0; at < layout.shape.count; at++) {
        if (statements.count || layout.shape.at[at]->loads || layout.strides.at[at]->loads)
            REFUSE(site, "the shape and the strides of the argument '%s' may use only symbols",
                   container->name);
        if (expr_integer_or(layout.shape.at[at], 0) < 0)
            REFUSE(site, "'%s' has a negative size", container->name);
    }
    InterfaceItem *item =
        add_item(root, container->name, container->is_scalar ? PASSED_SCALAR : PASSED_ARRAY, container->type);
    if (layout.is_strided) {
        item->shape = layout.shape;
        item->strides = layout.strides;
    }
    Tensor *tensor = add_argument(site, container->name, is_result(container) ? ROLE_OUTPUT : ROLE_INPUT,
                                  container->type, layout.axes);
    tensor->storage = container->storage;
    container_bind(&sizing, container, tensor, &layout);
}

static void add_arguments(Root *root, Site *site) {
    const Program *program = root->frame.program;
    EACH (symbol, root->given) {
        SymbolBinding *binding = table_get(&root->frame.symbols, symbol->name);
        if (!binding->value.expr)
            binding->tensor = add_argument(site, symbol->name, ROLE_INPUT, symbol->type, (Exprs){0});
    }
    EACH (container, program->containers)
        if (!(*container)->transient) add_container(root, site, *container);
    EACH (each, program->containers) {
        const Container *container = *each;
        if (container->transient || !container->is_scalar || !container->written) continue;
        /* It is passed by value, so the caller does not see it change. */
        View *view = table_get(&root->frame.containers, container);
        const Expr *copy = site_scalar(site, container->name, container->type);
        site_store(site, copy, OP_NONE, typed(view_at(site->ctx, *view, NULL)));
        view->tensor = copy->tensor;
    }
}

typedef struct {
    Context *ctx;
    Table tensors;
} Written;

static void note_written_address(Pointer *address, bool writes, void *data) {
    Written *written = data;
    if (writes) table_add(written->ctx, &written->tensors, address->tensor);
}

static void note_written(Stmt *stmt, void *data) {
    Written *written = data;
    if (stmt->kind == STMT_STORE) table_add(written->ctx, &written->tensors, stmt->store.place->tensor);
    stmt_visit_addresses(stmt, note_written_address, data);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const InterfaceItem *)a)->name, ((const InterfaceItem *)b)->name);
}

static void finish_arguments(Site *site) {
    Function *fn = site->importer->fn;
    Interface *interface = site->importer->interface;
    Written written = {.ctx = site->ctx};
    Tensors ordered = {0};
    block_visit(fn->body, note_written, &written);
    EACH (argument, fn->arguments)
        if ((*argument)->role == ROLE_INPUT) PUSH(site->ctx, ordered, *argument);
    EACH (argument, fn->arguments) {
        if ((*argument)->role == ROLE_INPUT) continue;
        PUSH(site->ctx, ordered, *argument);
        if (!table_get(&written.tensors, *argument)) /* such as numpy.empty() */
            fill_view(site, view_of_tensor(site->ctx, *argument), typed(expr_index(site->ctx, 0)));
    }
    fn->arguments = ordered;
    if (interface->parameters.count)
        qsort(interface->parameters.at, (size_t)interface->parameters.count, sizeof(InterfaceItem), by_name);
}

static void import_root(Context *ctx, void *data) {
    Root *root = data;
    Importer *importer = &root->importer;
    const Program *program = importer->sdfg->root;
    importer->pos = program->body.pos;
    importer->module =
        module_new(ctx, is_ir_name(program->name) ? program->name : name_hint(ctx, program->name));
    importer->module->interface = importer->interface = NEW(ctx, Interface);
    importer->module->unguarded = true;
    memcpy(importer->interface->foreign, importer->sdfg->foreign, sizeof importer->sdfg->foreign);
    add_symbols(root);
    importer->fn = function_new(importer->module, "forward", LEVEL_PLAN, importer->pos);
    Visit start = {0};
    Block opening = {0}, body = {0};
    Site site = {.ctx = ctx,
                 .importer = importer,
                 .frame = &root->frame,
                 .visit = &start,
                 .out = &opening,
                 .literal_type = TYPE_F64};
    add_arguments(root, &site);
    importer->pos = program->body.pos;
    import_program(&site, &body);
    importer->fn->body = importer->prelude;
    site.out = &importer->fn->body;
    block_append(ctx, site.out, body);
    finish_arguments(&site);
}

Module *sdfg_import(Context *ctx, const Sdfg *sdfg, SdfgOptions options) {
    Root *root = NEW(ctx, Root);
    *root =
        (Root){.importer = {.ctx = ctx, .sdfg = sdfg}, .options = options, .frame = {.program = sdfg->root}};
    if (context_try(ctx, import_root, root)) return root->importer.module;
    Diagnostic error = *context_error(ctx);
    if (error.status == STATUS_INPUT && !error.pos.source)
        error.pos = root->importer.pos; /* an index overflowed */
    fail_with(ctx, &error);
}
