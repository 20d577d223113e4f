/* The tensors behind containers, and the views that access nodes and memlets have of them. */
#include "front/sdfg/importer.h"

Exprs container_strides(Site *site, const Container *container) {
    Context *ctx = site->ctx;
    Exprs strides = {0};
    EACH (stride, container->strides) PUSH(ctx, strides, index_of(site, *stride));
    if (strides.count) return strides;
    for (int at = 0; at < container->shape.count; at++) PUSH(ctx, strides, expr_index(ctx, 1));
    for (int at = strides.count - 2; at >= 0; at--)
        strides.at[at] = expr_mul(ctx, strides.at[at + 1], index_of(site, container->shape.at[at + 1]));
    return strides;
}

/* Whether the dimensions fill memory without gaps, in C order or, if `any_order`, in another. */
static bool find_dense_order(Context *ctx, Layout *layout, bool any_order) {
    const int rank = layout->shape.count;
    const Expr *one = expr_index(ctx, 1), *pitch = one;
    uint32_t placed = 0;
    for (int axis = rank - 1; axis >= 0; axis--) {
        int next = rank - 1;
        while (next >= 0 &&
               (placed >> next & 1 || (layout->strides.at[next] != pitch && layout->shape.at[next] != one)))
            next--;
        if (next < 0 || (next != axis && !any_order)) return false;
        placed |= 1u << next;
        layout->axis_of[next] = axis;
        layout->axes.at[axis] = layout->shape.at[next];
        pitch = expr_mul(ctx, pitch, layout->shape.at[next]);
    }
    return true;
}

static const Expr *span_of(Site *site, const Container *container, const Layout *layout) {
    Context *ctx = site->ctx;
    if (container->transient && container->total_size) return index_of(site, container->total_size);
    const Expr *span = expr_index(ctx, 1);
    for (int at = 0; at < layout->shape.count; at++) {
        if (expr_integer_or(layout->strides.at[at], 0) < 0)
            REFUSE(site, "'%s' has a negative stride, which only a view may have", container->name);
        span = expr_add(ctx, span,
                        expr_mul(ctx, expr_plus(ctx, layout->shape.at[at], -1), layout->strides.at[at]));
    }
    return expr_binary(ctx, OP_MAX, span, expr_index(ctx, 0));
}

Layout container_layout(Site *site, const Container *container) {
    Context *ctx = site->ctx;
    Layout layout = {.strides = container_strides(site, container)};
    const bool private = container->transient && container->lifetime != LIVES_EXTERNAL;
    bool single = true;
    EACH (size, container->shape) {
        if ((*size)->kind == AST_NUMBER &&
            (dtype_is_float((*size)->type) ? (*size)->value.real < 0 : (*size)->value.integer < 0))
            REFUSE(site, "'%s' has a negative size", container->name);
        PUSH(ctx, layout.shape, index_of(site, *size));
        PUSH(ctx, layout.axes, LAST(layout.shape));
        single &= ast_is_integer(*size, 1);
    }
    if (container->is_scalar || (single && private)) {
        layout.axes.count = 0;
        for (int at = 0; at < layout.shape.count; at++) layout.axis_of[at] = -1;
    } else if (container->start_offset || !find_dense_order(ctx, &layout, private)) {
        layout.is_strided = true;
        layout.axes.count = 0;
        PUSH(ctx, layout.axes, span_of(site, container, &layout));
    }
    return layout;
}

static View laid_out(Site *site, const Container *container, Tensor *tensor, const Layout *layout) {
    Context *ctx = site->ctx;
    View view = view_of_tensor(ctx, tensor);
    view.dimensions.count = 0;
    if (container->transient && container->start_offset && tensor->rank)
        view.origin.at[0] = index_of(site, container->start_offset);
    for (int at = 0; at < layout->shape.count; at++) {
        const Dimension dimension = {
            layout->shape.at[at], layout->is_strided ? layout->strides.at[at] : expr_index(ctx, 1),
            layout->is_strided ? 0 : layout->axis_of[at], ast_is_integer(container->shape.at[at], 1)};
        PUSH(ctx, view.dimensions, dimension);
        if (dimension.axis < 0 || at >= container->offset.count) continue;
        const Expr **origin = &view.origin.at[dimension.axis];
        *origin =
            expr_add(ctx, *origin, expr_mul(ctx, index_of(site, container->offset.at[at]), dimension.step));
    }
    return view;
}

void container_bind(Site *site, const Container *container, Tensor *tensor, const Layout *layout) {
    View *view = NEW(site->ctx, View);
    *view = laid_out(site, container, tensor, layout);
    table_put(site->ctx, &site->frame->containers, container, view);
}

View constant_view(Site *site, const Container *constant) {
    Importer *importer = site->importer;
    if (constant->refusal)
        REFUSE(site, "'%s' is %s, which is not supported", constant->name, constant->refusal);
    View *view = RECORD(site->ctx, &importer->constants,
                        constant->elements.at ? (const void *)constant->elements.at : constant, View);
    if (view->tensor) return *view;
    Site start = {.ctx = site->ctx,
                  .importer = importer,
                  .frame = site->frame,
                  .out = &importer->prelude,
                  .literal_type = TYPE_F64};
    Container dense = {.name = constant->name, .shape = constant->shape, .transient = true};
    EACH (size, dense.shape)
        if ((*size)->kind != AST_NUMBER)
            REFUSE(site, "the constant '%s' must have a constant shape", dense.name);
    const Layout layout = container_layout(&start, &dense);
    Tensor *tensor = site_temporary(&start, dense.name, constant->type, layout.axes.at, layout.axes.count);
    if (expr_integer_or(tensor_elements(site->ctx, tensor), -1) != constant->elements.count)
        REFUSE(site, "the %d values of the constant '%s' do not fill its shape", constant->elements.count,
               dense.name);
    for (int number = 0; number < constant->elements.count; number++) {
        const Expr *subscripts[MAX_RANK];
        for (int64_t axis = tensor->rank - 1, rest = number; axis >= 0;
             rest /= tensor->shape[axis--]->value.integer)
            subscripts[axis] = expr_index(site->ctx, rest % tensor->shape[axis]->value.integer);
        site_store(&start, expr_load(site->ctx, tensor, subscripts, tensor->rank), OP_NONE,
                   value_of(&start, constant->elements.at[number]));
    }
    *view = laid_out(&start, &dense, tensor, &layout);
    return *view;
}

/* Each state reads symbols into variables of its own. Strides in terms of this state's can be compared with
 * those of its views. */
static View respelled(Site *site, const Container *container, View view) {
    EACH (stride, container->strides)
        if (!names_are_known(site, *stride)) return view;
    if (view.origin.count < 2 || !container->strides.count) return view;
    const Exprs strides = container_strides(site, container);
    view.pitches = exprs_copied(site->ctx, view.pitches);
    for (int at = 0; at < strides.count; at++)
        if (!expr_equals(view.dimensions.at[at].extent, 1))
            view.pitches.at[view.dimensions.at[at].axis] = strides.at[at];
    return view;
}

View container_view(Site *site, const Container *container) {
    if (container->is_constant) return constant_view(site, container);
    if (container->storage == STORAGE_THREAD && !container->is_private && container->written)
        site->importer->ordered_accesses++;
    const View *view = table_get(&site->frame->containers, container);
    if (view) return container->varies && site->visit ? respelled(site, container, *view) : *view;
    if (container->is_view && container->first_access) return access_view(site, container->first_access);
    REFUSE(site,
           container->transient ? "'%s' is used where it does not exist" : "no connector gives '%s' its data",
           container->name);
}

static Tensor *kept_tensor(Site *site, const Container *container, const Layout *layout) {
    Importer *importer = site->importer;
    Block unused = {0};
    Site outermost = site_into(site, &unused);
    outermost.in_map = false;
    Tensor *tensor =
        site_temporary(&outermost, container->name, container->type, layout->axes.at, layout->axes.count);
    if (tensor->created)
        REFUSE(site, "'%s' outlives a run, so its size must follow from the SDFG's free symbols",
               container->name);
    importer->ordered_accesses += site->in_map; /* all iterations share it */
    tensor->role = ROLE_INPUT;
    tensor->inout = true;
    PUSH(site->ctx, importer->fn->arguments, tensor);
    const Passing passing = container->lifetime == LIVES_KEPT ? PASSED_KEPT : PASSED_EXTERNAL;
    PUSH(site->ctx, importer->interface->parameters,
         (InterfaceItem){.name = tensor->name, .passing = passing, .type = tensor->type});
    return tensor;
}

void bring_into_being(Site *site, Containers containers) {
    const Pos pos = site->importer->pos;
    EACH (each, containers) {
        const Container *container = *each;
        site->importer->pos = container->first_access ? container->first_access->pos : container->pos;
        const Layout layout = container_layout(site, container);
        const bool kept = container->lifetime >= LIVES_KEPT;
        Tensor *tensor =
            kept ? kept_tensor(site, container, &layout)
                 : site_temporary(site, container->name, container->type, layout.axes.at, layout.axes.count);
        tensor->storage = container->storage;
        container_bind(site, container, tensor, &layout);
        if (container->zeroed && !kept)
            fill_view(site, view_of_tensor(site->ctx, tensor), typed(expr_index(site->ctx, 0)));
    }
    site->importer->pos = pos;
}

void forget_containers(Site *site, Containers containers) {
    EACH (container, containers) table_put(site->ctx, &site->frame->containers, *container, NULL);
}

View access_view(Site *site, const Vertex *access) {
    const Container *container = access->access.container;
    if (!container->is_view) return container_view(site, container);
    const View *known = site->visit ? table_get(&site->visit->views, access) : NULL;
    if (known) return *known;
    /* Its subset means what it does in the view's own scope, whichever inner one asks first. */
    Site *own = site->visit ? table_get(&site->visit->scopes,
                                        access->scope ? (const void *)access->scope : site->visit)
                            : NULL;
    if (!own) own = site;
    const Wire *wire = access->access.viewed;
    if (++site->importer->view_nesting > MAX_SDFG_NESTING)
        REFUSE(site, "the view '%s' looks at itself", container->name);
    View *view = NEW(site->ctx, View);
    *view = view_reinterpret(own, wire_view(own, wire, wire->to == access, false), container);
    site->importer->view_nesting--;
    if (site->visit) table_put(site->ctx, &site->visit->views, access, view);
    return *view;
}

View wire_view(Site *site, const Wire *wire, bool at_source, bool sized) {
    const Vertex *end = at_source ? wire->first->from : wire->last->to;
    const bool is_access = end->kind == VERTEX_ACCESS;
    const Container *container = is_access ? end->access.container : wire->data;
    const View whole = is_access ? access_view(site, end) : container_view(site, container);
    const bool copies = wire->first->from->kind == VERTEX_ACCESS && wire->last->to->kind == VERTEX_ACCESS;
    Subset subset = !copies || wire->data_is_source == at_source ? wire->subset : wire->other_subset;
    if (container != wire->data && !copies)
        REFUSE(site, "a memlet of '%s' is on a path that accesses '%s'", wire->data->name, container->name);
    if (subset.count && subset.count != container->shape.count)
        REFUSE(site, "'%s' has %d axes, but a memlet gives it %d", container->name, container->shape.count,
               subset.count);
    if (subset.count) return view_select(site, whole, wire->dynamic ? NULL : container, subset, sized);
    return view_from_first_element(site, whole, container);
}
