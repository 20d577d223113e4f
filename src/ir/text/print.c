/* Printing modules: the header, each function's tensors, and its nodes or statements. */
#include "ir/graph.h"
#include "ir/plan.h"
#include "ir/text/syntax.h"

typedef struct {
    Text *text;
    Table source_numbers; /* by interned path and part */
    VEC(const Source *) sources;
} Printer;

static void put(Printer *printer, const char *words) {
    text_put(printer->text, words);
}

static void put_name(Printer *printer, const char *before, const char *name) {
    put(printer, before);
    put(printer, name);
}

static void put_expr(Printer *printer, const char *before, const Expr *expr) {
    put(printer, before);
    print_expr(printer->text, expr);
}

static int source_number(Printer *printer, const Source *source) {
    Context *ctx = printer->text->ctx;
    const char *key = source->part ? format(ctx, "%s\n%s", source->path, source->part) : source->path;
    int *number = RECORD(ctx, &printer->source_numbers, intern(ctx, key), int);
    if (!*number) {
        PUSH(ctx, printer->sources, source);
        *number = printer->sources.count;
    }
    return *number;
}

/* Having no position is written down too, or else the parser would supply one. */
static void print_pos(Printer *printer, Pos pos) {
    const int number = pos.source ? source_number(printer, pos.source) : 0;
    if (number == 0)
        put(printer, " @-");
    else if (number == 1)
        text_printf(printer->text, " @%d:%d", pos.line, pos.column);
    else
        text_printf(printer->text, " @%d:%d:%d", number, pos.line, pos.column);
}

static void open_block(Printer *printer) {
    put(printer, " {\n");
    printer->text->indent++;
}

static void close_block(Printer *printer) {
    printer->text->indent--;
    put(printer, "}");
}

static void print_axes(Printer *printer, const char *word, const Axis *axes, int count) {
    text_printf(printer->text, "%s (", word);
    for (int at = 0; at < count; at++) {
        put_expr(printer, at ? ", " : "", axes[at].var);
        put_expr(printer, " < ", axes[at].extent);
    }
    put(printer, ")");
}

static void print_store(Printer *printer, const Expr *place, Op reducer, const Expr *value) {
    const Operator *form = operator_of(reducer);
    print_expr(printer->text, place);
    put(printer, " ");
    if (reducer != OP_NONE) put(printer, form ? form->symbol : op_info(reducer)->name);
    put_expr(printer, "= ", value);
}

static void print_check(Printer *printer, const Check *check) {
    put_expr(printer, "check ", check->condition);
    put_expr(printer, ", ", check->detail);
    put(printer, ", ");
    print_quoted(printer->text, check->message);
}

static void print_exchange(Printer *printer, const Exchange *exchange) {
    text_printf(printer->text, "%s %s =", exchange_name(exchange->kind), exchange->output->name);
    if (exchange_reduces(exchange->kind)) put_name(printer, " ", combiner_name(exchange->combiner));
    put_name(printer, " ", exchange->input->name);
    if (exchange->algorithm) put_name(printer, " by ", exchange->algorithm->name);
    if (exchange->uneven) put(printer, " uneven");
    if (exchange->remainder) put_name(printer, " by ", exchange->remainder->name);
    if (exchange->whole) put(printer, " whole");
}

static void print_carry(Printer *printer, const Carry *carry) {
    put_name(printer, "carry ", carry->current->name);
    put_name(printer, " = ", carry->initial->name);
    put_name(printer, " next ", carry->next->name);
    put_name(printer, " final ", carry->final->name);
    if (carry->history) put_name(printer, " history ", carry->history->name);
    put(printer, "\n");
}

static void print_node_head(Printer *printer, const Node *node) {
    switch (node->kind) {
    case NODE_COMPUTE:
        if (node->compute.axes.count) {
            print_axes(printer, "for", node->compute.axes.at, node->compute.axes.count);
            put(printer, " ");
        }
        print_store(printer, node->compute.place, node->compute.reducer, node->compute.value);
        break;
    case NODE_REPEAT: print_axes(printer, "repeat", &node->repeat.counter, 1); break;
    case NODE_CHECK: print_check(printer, &node->check); break;
    case NODE_EXCHANGE: print_exchange(printer, &node->exchange); break;
    }
}

static void print_nodes(Printer *printer, Nodes nodes) {
    EACH (each, nodes) {
        const Node *node = *each;
        print_node_head(printer, node);
        print_pos(printer, node->pos);
        if (node->kind == NODE_REPEAT) {
            open_block(printer);
            EACH (carry, node->repeat.carries) print_carry(printer, carry);
            print_nodes(printer, node->repeat.body);
            close_block(printer);
        }
        put(printer, "\n");
    }
}

static void print_library(Printer *printer, const Stmt *stmt) {
    switch (stmt->library.kind) {
    case LIBRARY_FILL:
        put_name(printer, "fill ", stmt->library.out->name);
        put_expr(printer, " = ", stmt->library.value);
        break;
    case LIBRARY_MATMUL:
        put_name(printer, "matmul ", stmt->library.out->name);
        put_name(printer, " = ", stmt->library.a->name);
        if (stmt->library.transpose_a) put(printer, " transposed");
        put_name(printer, ", ", stmt->library.b->name);
        if (stmt->library.transpose_b) put(printer, " transposed");
        break;
    case LIBRARY_REDUCE:
        put_name(printer, "reduce ", stmt->library.out->name);
        put_name(printer, " = ", op_info(stmt->library.reducer)->name);
        put_name(printer, " ", stmt->library.a->name);
        put(printer, " over (");
        for (uint32_t axis = 0, rest = stmt->library.axes; rest; axis++, rest >>= 1)
            if (rest & 1) text_printf(printer->text, rest > 1 ? "%d, " : "%d", (int)axis);
        put(printer, ")");
        break;
    }
}

static void print_transfer(Printer *printer, const Stmt *stmt) {
    const Window window = stmt->transfer.window;
    print_exchange(printer, &stmt->transfer.exchange);
    if (window.count) {
        put_expr(printer, " to ", window.to);
        put_expr(printer, " from ", window.from);
        put_expr(printer, " count ", window.count);
        if (!expr_equals(window.stride, 0)) put_expr(printer, " stride ", window.stride);
    }
    if (stmt->transfer.stream) text_printf(printer->text, " stream %d", (int)stmt->transfer.stream);
}

static void print_declaration(Printer *printer, const Tensor *tensor) {
    text_printf(printer->text, "%s %s: ", tensor_keyword(tensor), tensor->name);
    print_tensor_type(printer->text, tensor);
    if (tensor->scope != SCOPE_GLOBAL) put_name(printer, " ", scope_word(tensor->scope));
    if (tensor->storage) put_name(printer, " in ", storage_words[tensor->storage]);
    if (tensor->replicated) put(printer, " replicated");
    if (tensor->saved) put(printer, " saved");
}

/* True if the statement has a body. */
static bool print_block_head(Printer *printer, const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_MAP:
        print_axes(printer, "map", stmt->map.axes.at, stmt->map.axes.count);
        if (stmt->map.level == MAP_CORES) put(printer, " cores");
        if (stmt->map.level == MAP_TILE) put(printer, " tile");
        if (stmt->map.executor) put_name(printer, " on ", executor_words[stmt->map.executor]);
        return true;
    case STMT_LOOP:
        put_expr(printer, "loop ", stmt->loop.var);
        put_expr(printer, " = ", stmt->loop.begin);
        put_expr(printer, "..", stmt->loop.end);
        if (stmt->loop.step != 1) text_printf(printer->text, " step %lld", (long long)stmt->loop.step);
        if (stmt->loop.one_thread) put_name(printer, " on ", executor_words[ON_ONE_THREAD]);
        return true;
    case STMT_WHILE: put_expr(printer, "while ", stmt->branch.condition); return true;
    case STMT_IF: put_expr(printer, "if ", stmt->branch.condition); return true;
    case STMT_MASKED: put_expr(printer, "masked ", stmt->masked.active); return true;
    case STMT_KERNEL:
        put_name(printer, "kernel ", stmt->kernel.name);
        if (stmt->kernel.unit) text_printf(printer->text, " unit %d", stmt->kernel.unit);
        return true;
    case STMT_TIMED:
        put(printer, "timed ");
        print_quoted(printer->text, stmt->timer);
        return true;
    default: return false;
    }
}

static void print_simple_stmt(Printer *printer, const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_LET:
        put_expr(printer, "let ", stmt->assign.var);
        text_printf(printer->text, ": %s", value_type_text(printer->text->ctx, stmt->assign.var));
        put_expr(printer, " = ", stmt->assign.value);
        break;
    case STMT_SET:
        put_expr(printer, "set ", stmt->assign.var);
        put_expr(printer, " = ", stmt->assign.value);
        break;
    case STMT_STORE:
        print_store(printer, stmt->store.place, stmt->store.reducer, stmt->store.value);
        if (stmt->store.fresh) put(printer, " fresh");
        if (stmt->store.streams) put_expr(printer, " streams ", stmt->store.streams);
        break;
    case STMT_PREFETCH: put_expr(printer, "prefetch ", stmt->prefetch.place); break;
    case STMT_COPY:
        put_name(printer, "copy ", stmt->copy.to->name);
        if (stmt->copy.slot) put_expr(printer, "[", stmt->copy.slot);
        put_name(printer, stmt->copy.slot ? "] = " : " = ", stmt->copy.from->name);
        break;
    case STMT_LIBRARY: print_library(printer, stmt); break;
    case STMT_CHECK: print_check(printer, &stmt->check); break;
    case STMT_ALLOCATE:
        put_name(printer, "allocate ", stmt->allocate.tensor->name);
        put_expr(printer, " at ", stmt->allocate.offset);
        break;
    case STMT_TRANSFER: print_transfer(printer, stmt); break;
    case STMT_RECORD:
        put_expr(printer, "record ", stmt->event.number);
        text_printf(printer->text, " stream %d", (int)stmt->event.stream);
        break;
    case STMT_WAIT: put_expr(printer, "wait ", stmt->event.number); break;
    case STMT_LABEL: put_name(printer, "label ", stmt->label); break;
    case STMT_JUMP: put_name(printer, "jump ", stmt->label); break;
    case STMT_CREATE: print_declaration(printer, stmt->created); break;
    case STMT_GEMM: print_gemm(printer->text, stmt->gemm); break;
    case STMT_FOREIGN: print_foreign(printer->text, stmt); break;
    default: break;
    }
}

static void print_stmts(Printer *printer, Block block);

static void print_block(Printer *printer, Block block) {
    open_block(printer);
    print_stmts(printer, block);
    close_block(printer);
}

static void print_stmts(Printer *printer, Block block) {
    EACH (each, block) {
        const Stmt *stmt = *each;
        const bool has_body = print_block_head(printer, stmt);
        if (!has_body) print_simple_stmt(printer, stmt);
        print_pos(printer, stmt->pos);
        if (has_body) print_block(printer, stmt->body);
        if (stmt->kind == STMT_IF && stmt->branch.otherwise.count) {
            put(printer, " else");
            print_block(printer, stmt->branch.otherwise);
        }
        put(printer, "\n");
    }
}

static void print_tensor(Printer *printer, const Tensor *tensor) {
    print_declaration(printer, tensor);
    print_pos(printer, tensor->pos);
    put(printer, "\n");
}

static void collect_defined(Context *ctx, Nodes nodes, Tensors *found) {
    EACH (each, nodes) {
        const Node *node = *each;
        if (node->kind == NODE_COMPUTE) PUSH(ctx, *found, node->compute.place->tensor);
        if (node->kind == NODE_EXCHANGE) PUSH(ctx, *found, node->exchange.output);
        if (node->kind != NODE_REPEAT) continue;
        EACH (carry, node->repeat.carries) PUSH(ctx, *found, carry->current);
        collect_defined(ctx, node->repeat.body, found);
        EACH (carry, node->repeat.carries) {
            PUSH(ctx, *found, carry->final);
            if (carry->history) PUSH(ctx, *found, carry->history);
        }
    }
}

static void print_function(Printer *printer, const Function *fn) {
    Context *ctx = printer->text->ctx;
    Tensors tensors = {0};
    if (fn->level == LEVEL_GRAPH)
        collect_defined(ctx, fn->nodes, &tensors);
    else
        block_tensors(ctx, fn->body, &tensors);

    put_name(printer, format(ctx, "\n%s ", level_word(fn->level)), fn->name);
    print_pos(printer, fn->pos);
    open_block(printer);
    EACH (tensor, fn->arguments) print_tensor(printer, *tensor);
    EACH (tensor, tensors)
        if ((*tensor)->role == ROLE_TEMPORARY && !(*tensor)->created) print_tensor(printer, *tensor);
    EACH (tensor, fn->arguments)
        if ((*tensor)->update)
            text_printf(printer->text, "update %s = %s\n", (*tensor)->name, (*tensor)->update->name);
    if (fn->workspace) {
        put_expr(printer, "workspace ", fn->workspace);
        put(printer, "\n");
    }
    if (fn->level == LEVEL_GRAPH)
        print_nodes(printer, fn->nodes);
    else
        print_stmts(printer, fn->body);
    close_block(printer);
    put(printer, "\n");
}

static void print_algorithm(Printer *printer, const Algorithm *algorithm) {
    text_printf(printer->text, "\nalgorithm %s %s ", algorithm->name, exchange_name(algorithm->kind));
    if (algorithm->scatter)
        text_printf(printer->text, "halves %s, %s ", algorithm->scatter->name, algorithm->gather->name);
    print_quoted(printer->text, algorithm->text);
}

static void print_header(Printer *printer, const Module *module) {
    text_printf(printer->text, "%s %d", IR_HEADER, IR_VERSION);
    put_name(printer, "\nmodule ", module->name);
    EACH (size, module->sizes) put_expr(printer, size == module->sizes.at ? "\nsizes " : ", ", *size);
    if (module->ranks) text_printf(printer->text, "\nranks %d", module->ranks);
    EACH (algorithm, module->algorithms) /* halves must be read before their all-reduce */
        if (!(*algorithm)->scatter) print_algorithm(printer, *algorithm);
    EACH (algorithm, module->algorithms)
        if ((*algorithm)->scatter) print_algorithm(printer, *algorithm);
    put_name(printer, "\nmachine ", module->machine->name);
    if (module->unguarded) put(printer, "\nunguarded");
    if (module->stage) {
        put(printer, "\nstage ");
        print_quoted(printer->text, module->stage);
    }
    for (int at = 0; at < printer->sources.count; at++) {
        text_printf(printer->text, "\nsource %d ", at + 1);
        print_quoted(printer->text, printer->sources.at[at]->path);
        if (!printer->sources.at[at]->part) continue;
        put(printer, " part ");
        print_quoted(printer->text, printer->sources.at[at]->part);
    }
    put(printer, "\n");
}

/* The functions are printed first, since the header lists the sources that they mention. */
const char *module_text(const Module *module) {
    Text functions = {.ctx = module->ctx}, whole = {.ctx = module->ctx};
    Printer printer = {.text = &functions};
    EACH (fn, module->functions) print_function(&printer, *fn);
    if (module->interface) print_interface(&functions, module->interface);
    printer.text = &whole;
    print_header(&printer, module);
    text_append(&whole, text_string(&functions), functions.length);
    return text_string(&whole);
}
