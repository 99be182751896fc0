"""Graphs that no tracing would make. test_executable.c covers what results do not show."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from tests.device import oracle

INVALID, UNIMPLEMENTED = tf.errors.INVALID_ARGUMENT, tf.errors.UNIMPLEMENTED
INT32S = "list { type: DT_INT32 }"


def node(name, op, *inputs, **attributes):
    fields = [f'input: "{source}"' for source in inputs]
    fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items()]
    return f'node_def {{ name: "{name}" op: "{op}" {" ".join(fields)} }}'


def function(name, result, *nodes):
    """From an int32 `x` to an int32 `y`."""
    return f"""function {{
        signature {{ name: "{name}" input_arg {{ name: "x" type: DT_INT32 }}
                     output_arg {{ name: "y" type: DT_INT32 }} }}
        ret {{ key: "y" value: "{result}" }} {" ".join(nodes)} }}"""


def func(name):
    return f'func {{ name: "{name}" }}'


def branch(name, source, then_branch, else_branch):
    branches = {"then_branch": func(then_branch), "else_branch": func(else_branch)}
    return node(name, "If", source, source, Tout=INT32S, **branches)


def run(*functions, args=(5,)):
    graph = text_format.Parse(f"library {{ {' '.join(functions)} }}", tf.compat.v1.GraphDef())
    return oracle.run_graph(graph, "f", args)[0]


def assert_fails(outcome, code, fragment):
    assert isinstance(outcome, oracle.Failure)
    assert outcome.code == code and fragment in outcome.message, outcome


def test_calls_and_identities_of_every_kind():
    def outer(x, y):
        swap = tf.function(lambda a, b: (tf.stop_gradient(b), a))
        x, y = swap(*tf.identity_n([tf.raw_ops.Snapshot(input=x), y]))
        return tf.raw_ops.PreventGradient(input=x), swap(x, y), tf.constant("c"), y, y

    oracle.check(outer, np.arange(20), "a string")
    assert run(function("f", "n:y:0", node("n", "g", "x")), function("g", "x")) == [5]


def test_more_values_than_fit_on_the_stack():
    def many(x):
        rows = tf.unstack(x, num=200)
        return tf.stack(rows[::-1]), rows[:70]

    oracle.check(many, np.arange(2000).reshape(200, 10))


def test_a_long_chain():
    chain = [node(f"n{i}", "Identity", f"n{i + 1}:output:0") for i in range(5000)]
    assert run(function("f", "n0:output:0", *chain, node("n5000", "Identity", "x"))) == [5]


def test_missing_ops_are_named_together_if_they_are_needed():
    outcome = run(
        function(
            "f",
            "b:output:0",
            node("a", "First", "x", hidden=f"list {{ {func('h')} }}"),
            branch("b", "a:z:0", "g", "g"),
            node("dead", "Unneeded", "x"),
        ),
        function("g", "b:z:0", node("a", "First", "x"), node("b", "Second", "x", "^a")),
        function("h", "a:z:0", node("a", "Third", "x")),
        function("unused", "a:z:0", node("a", "Unneeded", "x")),
    )
    assert_fails(outcome, UNIMPLEMENTED, "these ops: First, Third, Second")
    assert "Unneeded" not in outcome.message


@pytest.mark.parametrize(
    ("result", "bad", "fragment"),
    [
        ("n:output:0", node("n", "Identity"), "Identity (node 'n'): takes 1 inputs, not 0"),
        ("n:output:0", node("n", "Size", "x", "x"), "takes 1 inputs, not 2"),
        ("n:output:0", node("n", "IdentityN", "x", "x", T=INT32S), "takes 1 inputs, not 2"),
        ("n:output:0", node("n", "If", Tout=INT32S), "at least 1 inputs"),
        ("n:output:1", node("n", "Size", "x"), "no output 'output:1'"),
        ("n:other:0", node("n", "IdentityN", "x", T=INT32S), "no output 'other:0'"),
        ("n:output:0", node("n", "NoOp"), "no output"),
        ("n:z:0", node("n", "g", "x"), "no output 'z:0'"),
        ("n:y:0", node("n", "g"), "takes 1 inputs, not 0"),
        ("n:output:0", node("n", "Unpack", "x", num="i: -1"), "cannot be -1 outputs"),
        ("n:output:0", node("n", "Const"), "must be a tensor"),
        ("n:output:0", node("n", "PartitionedCall", "x", f=func("g")), "1 results, not 0"),
        ("n:output:0", node("n", "PartitionedCall", "x", f=func("h")), "no function 'h'"),
        ("n:output:0", branch("n", "x", "g", "h"), "no function 'h'"),
        ("n:output:0", node("n", "Case", "x", "x", Tout=INT32S), "no branches"),
        (
            "n:output:0",
            node("n", "If", "x", Tout=INT32S, then_branch=func("g"), else_branch=func("g")),
            "must have 0 arguments",
        ),
        (
            "n:output:0",
            node("n", "While", "x", "x", T=INT32S, cond=func("g"), body=func("g")),
            "2 variables",
        ),
    ],
    ids=range(17),
)
def test_malformed_nodes(result, bad, fragment):
    assert_fails(run(function("f", result, bad), function("g", "x")), INVALID, fragment)


def test_arguments_are_checked():
    assert_fails(run(function("f", "x"), args=()), INVALID, "takes 1 arguments, not 0")
    assert_fails(run(function("f", "x"), args=["a"]), INVALID, "must be int32, but is string")


def test_recursion():
    calls_g = function("f", "n:y:0", node("n", "g", "x"))
    calls_f = function("g", "n:output:0", branch("n", "x", "f", "f"))
    assert_fails(run(calls_g, calls_f), UNIMPLEMENTED, "is recursive")


def tower(height, floor):
    """Functions that each refer to the next, by the nodes that `floor` gives for its name."""
    names = ["f", *(f"f{i}" for i in range(height))]
    floors = [function(name, *floor(names[i + 1])) for i, name in enumerate(names[:-1])]
    return run(*floors, function(names[-1], "x"), function("same", "x"))


def test_deep_nesting():
    def once(callee):
        return "n:output:0", branch("n", "x", callee, "same")

    assert tower(60, once) == [5]
    assert_fails(tower(500, once), INVALID, "nested more than")


@pytest.mark.parametrize(
    "twice",
    [
        lambda callee: ("b:y:0", node("a", callee, "x"), node("b", callee, "a:y:0")),
        lambda callee: ("n:output:0", branch("n", "x", callee, callee)),
    ],
)
def test_exponential_growth(twice):
    assert tower(8, twice) == [5]
    assert_fails(tower(60, twice), tf.errors.RESOURCE_EXHAUSTED, "nodes and edges")


def test_too_many_outputs():
    unpack = node("n", "Unpack", "x", num="i: 2000000000")
    assert_fails(run(function("f", "n:output:0", unpack)), tf.errors.RESOURCE_EXHAUSTED, "edges")
