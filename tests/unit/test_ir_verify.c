/* The checkers: each rule refuses what breaks it, and lets its legal neighbours pass. */
#include "ir_support.h"

#include "ir/plan.h"
#include "ir/verify.h"

typedef struct {
    const char *text, *error; /* NULL if it is legal */
} Case;

static void expect_cases(Context *ctx, const char *before, const Case *cases, int count, const char *after) {
    for (int at = 0; at < count; at++) {
        const char *text = format(ctx, IR_PREAMBLE "%s\n%s\n%s", before, cases[at].text, after);
        const Diagnostic *error = ir_parse_error(ctx, text);
        if (cases[at].error)
            ir_expect_error(ctx, error, cases[at].error, cases[at].text);
        else if (error)
            fail_bug(ctx, "%s: %s", cases[at].text, error->message);
    }
}

IR_TEST(functions_and_arguments) {
    static const Case cases[] = {
        {"plan f { output y: f32[N] }", "'y' is never written"},
        {"graph f { output y: f32[0] }", "'y' is never written"},
        {"plan f { output y: f32[0] }", NULL},
        {"plan f { output y: f32[0]; input x: f32[] }", "before the outputs"},
        {"plan f { input x: auto[] }", "cannot be of type auto"},
        {"plan f { input x: index[] }", "cannot be of type index"},
        {"plan f { input x: f32[] local }", "must be global"},
        {"plan f { input x: f32[_threads] }", "may use only sizes, not '_threads'"},
        {"plan f { input x: f32[-1] }", "negative size"},
        {"plan f { input x: f32[1.0] }", "a shape must be of type index"},
        {"plan f { input k: i32[]; input x: f32[index(k[])] }", "may use only sizes, not 'k'"},
        {"plan f {}\nplan f {}", "two functions"},
        {"plan f { input x: f32[N] }\nplan g { input x: f32[M] }", "f32[M] here, but f32[N]"},
        {"plan f { input x: f32[N] }\nplan g { input x: f16[N] }", "f16[N] here, but f32[N]"},
        {"plan f { input x: f32[0] }\nplan g { output x: f32[0] }", "argument of an earlier function"},
        {"plan f { output x: f32[0] }\nplan g { input x: f32[0] saved }", "saved in both"},
        {"plan g { input x: f32[0] saved }", "no earlier function saves"},
        {"graph f { workspace 8 }", "no workspace"},
    };
    expect_cases(ctx, "", cases, COUNT_OF(cases), "");
}

IR_TEST(graph_nodes) {
    static const Case cases[] = {
        {"for (i < N) t[i] = x[i]; for (i < N) u[i] = t[i]", NULL},
        {"for (i < N) t[i] = u[i]", "'u' is read before it is defined"},
        {"for (i < N) t[i] += t[i]", "'t' is read before"},
        {"s[] = 1.0; s[] = 2.0", "defined twice"},
        {"for (i < N) x[i] = 1.0", "input 'x' cannot be written"},
        {"for (i < N) t[i] = 1.0; s[] = x[i]", "'i' is not in scope"},
        {"for (i < N, i < N) s[] += 1.0", "already the name of an axis"},
        {"for (i < N, j < i) s[] += 1.0", "'i' is not in scope"},
        {"for (i < index(k[])) s[] += 1.0", "only sizes and counters"},
        {"for (i < _threads) s[] += 1.0", "not in scope"},
        {"for (i < M) t[i] = 1.0", "must be the axes"},
        {"for (i < N, j < N) t[i] = 1.0", "must be the axes"},
        {"for (i < M) t[i // 2] += 1.0", NULL},
        {"s[] = w[0]", "needs 2 subscripts, not 1"},
        {"s[] = x[k[]]", "must be an index, not i32"},
        {"s[] = 1.0_f64", "cannot take a value of type f64"},
        {"temp h: bf16[]; h[] = 1.0", NULL},
        {"temp a: auto[]; a[] = 1.0", "cannot be of type auto"},
        {"temp a: f32[] shared; a[] = 1.0", "must be global"},
        {"temp a: f32[] saved; a[] = 1.0", "not an argument"},
        {"s[] = lane_add(x[lane(4)])", "cannot have vectors"},
        {"for (i < 4) s[] += w[3 - i, i + 1]", NULL},
        {"for (i < 4) s[] += w[i + 1, 0]", "i + 1 reaches 4, out of range for axis 0"},
        {"for (i < 4) s[] += x[2 - i]", "reaches -1"},
        {"temp a: f32[2]; for (i < 3) a[i] += 1.0", "reaches 2"},
        {"for (i < 0) s[] += w[9, 0]", NULL},
        {"for (i < N) s[] += w[i, 0]", NULL},
        {"for (i < 9) s[] += w[min(i, 3), 0]", NULL},
        {"check k[] < 3_i32, i64(k[]), \"\"", NULL},
        {"check x[0] < 1.0, 0, \"\"", "tensors of rank 0, not 'x'"},
        {"check N, 0, \"\"", "must be of type bool"},
        {"check N < 1, k[], \"\"", "detail must be"},
    };
    expect_cases(ctx,
                 "graph f { input x: f32[N]; input w: f32[4, 5]; input k: i32[]\n"
                 "temp s: f32[]; temp t: f32[N]; temp u: f32[N]",
                 cases, COUNT_OF(cases), "}");
}

IR_TEST(graph_loops) {
    static const Case cases[] = {
        {"repeat (r < N) { carry a = x next b final y history tape; b[] = a[] + r }", NULL},
        {"repeat (r < 2) { carry a = x next b final y; repeat (q < 2) { carry c = a next d final b; d[] = "
         "c[] } }",
         NULL},
        {"repeat (r < 2) { y[] = 1.0 }", "cannot be defined in a loop"},
        {"repeat (r < 2) { b[] = 1.0 }; y[] = b[]", "'b' is read outside its loop"},
        {"repeat (r < 2) { carry a = c next b final y; b[] = a[] }", "'c' is read before"},
        {"repeat (r < 2) { carry a = x next b final y; b[] = y[] }", "'y' is read before"},
        {"repeat (r < 2) { carry a = x next a final y }", "a node of the loop's body"},
        {"b[] = 1.0; repeat (r < 2) { carry a = x next b final y }", "a node of the loop's body"},
        {"repeat (r < 2) { carry a = x next b final y; carry c = x next b final d; b[] = a[] }",
         "one carry alone"},
        {"repeat (r < 2) { carry tape = x next b final y; b[] = 1.0 }", "same type and shape"},
        {"repeat (r < M) { carry a = x next b final y history tape; b[] = a[] }", "each of the M iterations"},
        {"repeat (r < 2) { repeat (r < 2) {} }", "already the name"},
        {"repeat (r < 2) { repeat (q < r) {} }", "may use only sizes"},
        {"repeat (r < 2) { a[] = tape[r - 1] }", "read before"},
    };
    expect_cases(ctx,
                 "graph f { input x: f32[]; output y: f32[]; temp tape: f32[N]\n"
                 "temp a: f32[]; temp b: f32[]; temp c: f32[]; temp d: f32[]",
                 cases, COUNT_OF(cases), "}");
}

static const char plan_start[] =
    "plan f { input x: f32[N, M]; temp t: f32[N]; temp w: f32[N, N]; temp s: f32[]";

IR_TEST(plan_scopes_and_lanes) {
    static const Case cases[] = {
        {"if N < 1 { let v = 1 } else { let v = 1.0 }; loop i = 0..1 { let v = lane(4) }", NULL},
        {"let v = 1; if N < 1 { let v = 1 }", "already the name of a variable"},
        {"if N < 1 { let v = 1 }; s[] = v", "'v' is not in scope"},
        {"map (i < N) { loop i = 0..1 {} }", "already the name"},
        {"loop i = 0..i {}", "'i' is not in scope"},
        {"loop i = 0..1 { set i = 1 }", "no let declares it"},
        {"let v = 1; map (i < N) { set v = i }", "cannot be set in a map"},
        {"let v: f32 = 1", "its value is index"},
        {"let v: auto = 1; set v = 2.0; t[v] = v; s[] = 1", NULL},
        {"let v: f32x4 = 1.0; t[lane(4)] = v; t[lane(8)] = lane_max(v)", NULL},
        {"let v: f32 = t[lane(4)]", "'v' takes f32 here, but the value is f32x4"},
        {"let v: f32x8 = 1.0; set v = t[lane(4)]", "takes f32x8"},
        {"t[0] = t[lane(4)]", "'t' takes f32 here"},
        {"w[lane(4), lane(8)] = 1.0", "have 4 and 8 lanes"},
        {"map (i < lane(4)) {}", "an extent must be of type index, not indexx4"},
        {"loop i = 0..1.5 {}", "a loop's bound"},
        {"while lane(4) < 2 {}", "a condition must be"},
        {"masked 1 { if N < 1 { masked 1 {} } }", "do not nest"},
        {"masked 1 { s[] = lane_add(t[lane(4)]) }", "cannot stand in a masked block"},
        {"w[3] = s[0] + x[0]", NULL},
        {"t[] = 1.0", "needs 1 subscripts, not 0"},
        {"temp p: f32[_threads]; p[0] = 1.0", NULL},
    };
    expect_cases(ctx, plan_start, cases, COUNT_OF(cases), "}");
}

IR_TEST(plan_statements) {
    static const Case cases[] = {
        {"x[0, 0] = 1.0", "input 'x' cannot be written"},
        {"fill x = 1.0", "input 'x' cannot be written"},
        {"let o = 1; map (i < N) { let v = t[i]; w[o, i] += v fresh }", NULL},
        {"s[] += 1.0 fresh", "directly in a map"},
        {"map (i < N) { if i < 1 { s[] += 1.0 fresh } }", "directly in a map"},
        {"map (i < N) { s[] = 1.0 fresh }", "must have a reducer"},
        {"map (i < N) { let o = i; t[o] += 1.0 fresh }", "before the map, not 'o'"},
        {"loop i = 0..2 { kernel a {}; check N < 1, N, \"\" }", NULL},
        {"map (i < N) { kernel a {} }", "a kernel must stand outside"},
        {"kernel a { kernel b {} }", "a kernel must stand outside"},
        {"kernel a { check N < 1, N, \"\" }", "a check must stand outside"},
        {"map () { check N < 1, N, \"\" }", "a check must stand outside"},
        {"copy w[1] = t; copy t[0] = s", NULL},
        {"copy w = x", "'x' (f32[N, M]) cannot be copied to 'w' (f32[N, N])"},
        {"copy w[0] = x", "to a slot of"},
        {"copy t = t", "both an operand and the result"},
        {"fill t = f32(lane(4))", "must be a scalar"},
        {"matmul w = x, x transposed", NULL},
        {"matmul w = x transposed, x", "is not the product"},
        {"matmul w = t, t", "is not the product"},
        {"reduce t = add x over (1); reduce s = min x over (0, 1)", NULL},
        {"reduce t = add x over (0)", "does not give"},
        {"reduce t = add x over (1, 2)", "does not give"},
        {"allocate t at 0", "there is no workspace"},
        {"workspace 8; if N < 1 { allocate s at 0; s[] = 1.0 }; allocate s at 4", NULL},
        {"workspace 8; allocate x at 0", "cannot be allocated"},
        {"workspace 8; allocate s at 0; allocate s at 4", "allocated already"},
        {"workspace 8; s[] = 1.0; allocate s at 0", "before it is allocated"},
        {"workspace 8; if N < 1 { allocate s at 0 }; s[] = 1.0", "outside the block that allocates it"},
    };
    expect_cases(ctx, plan_start, cases, COUNT_OF(cases), "}");
}

static void verify(Context *ctx, void *module) {
    (void)ctx;
    module_verify(module);
}

static void expect_broken(Module *module, const char *fragment) {
    Context *ctx = module->ctx;
    ir_expect_error(ctx, context_try(ctx, verify, module) ? NULL : context_error(ctx), fragment, "");
}

static Module *two_functions(Context *ctx, Function **f, Function **g) {
    Module *module = ir_module(ctx, "plan f { input x: f32[]; temp t: f32[]; let v = x[]; t[] = v }\n"
                                    "plan g { input x: f32[]; temp u: f32[]; u[] = x[] }");
    *f = module->functions.at[0], *g = module->functions.at[1];
    return module;
}

IR_TEST(mistakes_that_only_a_pass_can_make) {
    Function *f = NULL, *g = NULL;
    Module *module = two_functions(ctx, &f, &g);
    PUSH(ctx, g->body, f->body.at[0]);
    expect_broken(module, "'x' is not an argument of this function");

    module = two_functions(ctx, &f, &g);
    g->body.at[0]->store.place = f->body.at[1]->store.place;
    expect_broken(module, "'t' belongs to another function");

    module = two_functions(ctx, &f, &g);
    f->body.at[1]->store.place->tensor->type = TYPE_F64;
    expect_broken(module, "is accessed as f32");

    module = two_functions(ctx, &f, &g);
    f->body.at[1]->store.value = expr_var(ctx, "v", TYPE_F64, 1);
    expect_broken(module, "declared as f32, but used as f64");

    module = two_functions(ctx, &f, &g);
    f->body.at[1]->store.place->tensor->name = intern(ctx, "x");
    expect_broken(module, "'x' is already the name of a tensor");

    module = two_functions(ctx, &f, &g);
    f->body.at[1]->store.place->tensor->name = intern(ctx, "t.1");
    expect_broken(module, "not an identifier");

    module = two_functions(ctx, &f, &g);
    f->body.at[1]->store.reducer = OP_SUB;
    expect_broken(module, "sub is not a reducer");
}

IR_TEST(shared_parts_are_checked_once) {
    Function *f = NULL, *g = NULL;
    Module *module = two_functions(ctx, &f, &g);
    const Expr **value = &g->body.at[0]->store.value;
    *value = expr_add(ctx, *value, f->body.at[0]->assign.var);
    const Expr *tower = g->body.at[0]->store.place;
    for (int level = 0; level < 200; level++) tower = expr_mul(ctx, tower, tower);
    *value = expr_add(ctx, tower, *value);
    expect_broken(module, "'v' is not in scope");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_and_arguments),
        cmocka_unit_test(graph_nodes),
        cmocka_unit_test(graph_loops),
        cmocka_unit_test(plan_scopes_and_lanes),
        cmocka_unit_test(plan_statements),
        cmocka_unit_test(mistakes_that_only_a_pass_can_make),
        cmocka_unit_test(shared_parts_are_checked_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
