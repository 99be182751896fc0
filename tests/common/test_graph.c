#include "common/base/macros.h"
#include "common/graph/attr.h"
#include "tests/common/graph_text.h"
#include "tests/testing.h"

static const char sample[] =
    "out _Retval c:1 ^b; c Third a ^b n=7 f=@f g=@absent; b Second a; a First;"
    "def f x y; n Op y m:rows:2 ^x; m Op; return n:z:0 x; effect m;";

START_TEST(the_outer_graph_is_sorted_and_resolved) {
    HR_AUTO(hr_graph) *graph = NULL;
    ASSERT_OK(hr_test_graph(sample, &graph));
    hr_node **nodes = graph->main.nodes.items;
    for (size_t i = 0; i < 3; i++)
        ck_assert(nodes[i]->id == i && nodes[i]->name[0] == "abc"[i]);
    ck_assert(hr_node_input(nodes[2], 0) == nodes[0] && !hr_node_input(nodes[2], 1));
    ck_assert_ptr_eq(nodes[2]->controls.items[0], nodes[1]);
    const hr_edge *result = &graph->main.results.items[0];
    ck_assert(result->node == nodes[2] && result->index == 1 && result->output.size == 0);
    ck_assert_ptr_eq(graph->main.effects.items[0], nodes[1]);
}
END_TEST

START_TEST(functions_have_arguments_and_named_outputs) {
    HR_AUTO(hr_graph) *graph = NULL;
    ASSERT_OK(hr_test_graph(sample, &graph));
    const hr_function *function = hr_graph_function(graph, "f");
    ck_assert(function->arguments.count == 2 && function->arguments.items[1] == HR_INT64);
    const hr_node *node = function->results.items[0].node;
    const hr_edge *inputs = node->inputs.items;
    ck_assert(!inputs[0].node && inputs[0].index == 1 && node->controls.count == 0);
    ck_assert(hr_string_is(inputs[1].output, "rows") && inputs[1].index == 2);
    ck_assert_ptr_eq(function->effects.items[0], inputs[1].node);
    ck_assert_ptr_null(function->results.items[1].node);
}
END_TEST

START_TEST(attributes_fall_back_on_their_defaults) {
    HR_AUTO(hr_graph) *graph = NULL;
    ASSERT_OK(hr_test_graph(sample, &graph));
    const hr_node *node = graph->main.results.items[0].node;
    ck_assert_int_eq(hr_attr_int(node, "n", 1), 7);
    ck_assert_int_eq(hr_attr_int(node, "f", 1), 1);
    ck_assert(hr_string_is(hr_attr_string(node, "n", "usual"), "usual"));
    ck_assert_uint_eq(hr_attr_list(node, "n")->n_i, 0);
    const hr_function *function;
    ASSERT_OK(hr_attr_function(node, "f", &function));
    ck_assert_str_eq(function->name, "f");
    ASSERT_FAILS(hr_attr_function(node, "g", &function), HR_INVALID_ARGUMENT, "'absent'");
    ASSERT_FAILS(hr_attr_function(node, "n", &function), HR_INVALID_ARGUMENT, "must name");
}
END_TEST

START_TEST(malformed_graphs_are_refused) {
    static const char *const cases[][2] = {
        {"a Op b", "no node 'b'"},
        {"a Op ^b", "no node 'b'"},
        {"a Op; a Op", "two nodes"},
        {"a Op; b Op a:-1", "no output index"},
        {"a Op; b Op a:12345678901", "no output index"},
        {"a Op a", "depends on itself"},
        {"a Op ^c; b Op a; c Op b", "depends on itself"},
        {"a _Retval", "not a valid result"},
        {"a Op; b _Retval a index=1", "not a valid result"},
        {"def f; def f", "two functions"},
        {"def f x; return y", "function 'f': there is no node 'y'"},
        {"def f x; effect x", "no node 'x'"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        hr_graph *graph;
        ASSERT_FAILS(hr_test_graph(cases[i][0], &graph), HR_INVALID_ARGUMENT, cases[i][1]);
    }
}
END_TEST

START_TEST(damaged_bytes_are_survived) {
    HR_SCOPED(hr_text) bytes = hr_test_graph_def(sample);
    size_t refused = 0;
    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        ((uint8_t *)bytes.data)[bit / 8] ^= 1U << bit % 8;
        HR_AUTO(hr_graph) *graph = NULL;
        hr_status status = hr_graph_parse((hr_string){bytes.data, bytes.size}, &graph);
        ck_assert(!status == (graph != NULL));
        refused += !graph;
        hr_status_free(status);
        ((uint8_t *)bytes.data)[bit / 8] ^= 1U << bit % 8;
    }
    ck_assert_uint_gt(refused, bytes.size);
}
END_TEST

START_TEST(a_long_chain_needs_no_deep_stack) {
    HR_SCOPED(hr_text) text = {0};
    for (int i = 0; i < 50000; i++)
        hr_text_printf(&text, "n%d Op n%d;", i, i + 1);
    hr_text_printf(&text, "n50000 Op");
    HR_AUTO(hr_graph) *graph = NULL;
    ASSERT_OK(hr_test_graph(hr_text_chars(&text), &graph));
    ck_assert_str_eq(graph->main.nodes.items[0]->name, "n50000");
}
END_TEST

static void forget(HR_UNUSED hr_object *object) {
}

START_TEST(the_first_object_under_a_name_is_shared) {
    static const hr_object_type type = {.name = "thing", .destroy = forget};
    hr_object first, second, *shared;
    hr_object_init(&first, &type);
    hr_object_init(&second, &type);
    hr_graph *graph;
    ASSERT_OK(hr_test_graph("", &graph));
    ASSERT_OK(hr_graph_share(graph, hr_string_of("a"), &first, &shared));
    ASSERT_OK(hr_graph_share(graph, hr_string_of("a"), &second, &shared));
    ck_assert(shared == &first && first.references == 2 && second.references == 1);
    hr_graph_unref(graph);
    ck_assert_uint_eq(first.references, 1);
}
END_TEST

void hr_add_tests(TCase *tests) {
    tcase_add_test(tests, the_outer_graph_is_sorted_and_resolved);
    tcase_add_test(tests, functions_have_arguments_and_named_outputs);
    tcase_add_test(tests, attributes_fall_back_on_their_defaults);
    tcase_add_test(tests, malformed_graphs_are_refused);
    tcase_add_test(tests, damaged_bytes_are_survived);
    tcase_add_test(tests, a_long_chain_needs_no_deep_stack);
    tcase_add_test(tests, the_first_object_under_a_name_is_shared);
}
