import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.device import oracle

ops = tf.raw_ops
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
_names = itertools.count()


def new_name():
    """TensorFlow's resources last as long as the process."""
    return f"resource_{next(_names)}"


def find(table, keys, default):
    return ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=default)


def size(table):
    return ops.LookupTableSizeV2(table_handle=table)


def distinct(rng, dtype, count):
    keys = dict.fromkeys(oracle.random_array(rng, dtype, [2 * count]).tolist())
    return np.array(list(keys)[:count], dtype)


@pytest.mark.parametrize(
    ("key_dtype", "value_dtype"),
    [
        (np.int32, np.float32),
        (np.int64, np.int64),
        (np.int64, oracle.STRING),
        (oracle.STRING, np.int32),
        (oracle.STRING, np.bool_),
        (oracle.STRING, oracle.STRING),
    ],
)
@pytest.mark.parametrize("initialize", [ops.InitializeTableV2, ops.LookupTableImportV2])
def test_static_table(key_dtype, value_dtype, initialize):
    rng = np.random.default_rng(1)
    name = new_name()

    def look_up(keys, values, wanted, default):
        table = ops.HashTableV2(key_dtype=keys.dtype, value_dtype=values.dtype, shared_name=name)
        initialize(table_handle=table, keys=keys, values=values)
        return find(table, wanted, default), find(table, keys[0], default), size(table)

    keys = distinct(rng, key_dtype, 300)
    values = oracle.random_array(rng, value_dtype, [200])
    oracle.check(look_up, keys[:200], values, keys.reshape(-1, 3), values[:1].reshape(()), runs=2)


def test_static_table_refuses_misuse():
    def attempt(action, *args):
        def run(*tensors):
            table = ops.AnonymousHashTable(key_dtype=tf.int32, value_dtype=tf.int32)
            return action(table, *tensors)

        return oracle.check(run, *args)

    def fill(table, keys, values):
        ops.InitializeTableV2(table_handle=table, keys=keys, values=values)
        return size(table)

    def fill_twice(table, first, second):
        return fill(table, first, first), fill(table, second, second)

    def fill_and_find(table, keys, default):
        return fill(table, [1], [2]), find(table, keys, default)

    assert attempt(fill, [1, 1], [2, 2]) == [1]
    assert attempt(fill_twice, [1, 2], [1, 2]) == [2, 2]
    for action, *args in [
        (fill, [1, 1], [2, 3]),
        (fill, [1, 2], [2]),
        (fill, [[1]], [[2]]),
        (fill, [1], [2.0]),
        (fill_twice, [1, 2], [1]),
        (find, 1, 2),
        (fill_and_find, "a", 1),
        (fill_and_find, [1], [1, 2]),
        (lambda t: ops.LookupTableInsertV2(table_handle=t, keys=[1], values=[2]),),
        (lambda t: ops.LookupTableRemoveV2(table_handle=t, keys=[1]),),
        (lambda t: ops.LookupTableExportV2(table_handle=t, Tkeys=tf.int32, Tvalues=tf.int32),),
    ]:
        outcome = attempt(action, *args)
        assert isinstance(outcome, oracle.Failure), args


MUTABLE_TABLES = {
    "scalars": (ops.MutableHashTableV2, ops.AnonymousMutableHashTable, []),
    "vectors": (ops.MutableHashTableOfTensorsV2, ops.AnonymousMutableHashTableOfTensors, [3]),
    "dense": (ops.MutableDenseHashTableV2, ops.AnonymousMutableDenseHashTable, [2]),
}


@pytest.mark.parametrize("kind", MUTABLE_TABLES)
@pytest.mark.parametrize("anonymous", [False, True])
@pytest.mark.parametrize("dtypes", [(np.int64, np.float32), (oracle.STRING, np.int64)])
def test_mutable_table(kind, anonymous, dtypes):
    rng = np.random.default_rng(2)
    named, nameless, value_shape = MUTABLE_TABLES[kind]
    empty, deleted, *keys = distinct(rng, dtypes[0], 402)
    attributes = {} if anonymous else {"shared_name": new_name()}
    if value_shape:
        attributes["value_shape"] = value_shape
    if kind == "dense":
        attributes |= {"empty_key": empty, "deleted_key": deleted, "initial_num_buckets": 8}

    def change(keys, values):
        if kind != "dense":
            attributes["key_dtype"] = keys.dtype
        table = (nameless if anonymous else named)(value_dtype=values.dtype, **attributes)
        seen = [size(table)]
        # TensorFlow's dense table can hold a key twice if it is replaced after a removal.
        for added, removed in [
            (keys[:200], keys[:0]),
            (keys[100:300], keys[::3]),
            (keys[300:], keys),
        ]:
            part = values[: tf.size(added)]
            ops.LookupTableInsertV2(table_handle=table, keys=added, values=part)
            ops.LookupTableRemoveV2(table_handle=table, keys=removed[5:])
            seen += [size(table), find(table, keys, values[0]), find(table, keys, values)]
        return seen

    values = oracle.random_array(rng, dtypes[1], [400, *value_shape])
    oracle.check(change, np.array(keys, dtypes[0]), values, runs=1 if kind == "dense" else 2)


def test_strings_outlive_their_entries():
    def replace(keys, values):
        table = ops.AnonymousMutableHashTable(key_dtype=tf.int64, value_dtype=tf.string)
        ops.LookupTableInsertV2(table_handle=table, keys=keys, values=tf.reverse(values, [0]))
        before = find(table, keys, "none")
        ops.LookupTableImportV2(table_handle=table, keys=keys[:1], values=tf.constant(["new"]))
        export = ops.LookupTableExportV2(table_handle=table, Tkeys=tf.int64, Tvalues=tf.string)
        return before, find(table, keys, "none"), export

    oracle.check(replace, np.arange(3), ["a", "bb", "c" * 1000])


def dense_table(empty, deleted):
    return ops.AnonymousMutableDenseHashTable(
        empty_key=empty, deleted_key=deleted, value_dtype=tf.int64, initial_num_buckets=4
    )


@pytest.mark.parametrize(
    ("empty", "deleted", "keys"),
    [
        ([0, 0], [0, 1], [[1, 0], [1, 1]]),
        ([0, 0], [0, 1], [[1, 0], [0, 1]]),
        ([0, 0], [0, 1], [[1, 0, 2], [1, 1, 2]]),
        (0, -1, [5, 0]),
        (0, 0, [5, 6]),
        (0, [1], [5, 6]),
    ],
)
def test_dense_table_keys(empty, deleted, keys):
    def insert(empty, deleted, keys):
        table = dense_table(empty, deleted)
        ops.LookupTableInsertV2(table_handle=table, keys=keys, values=np.int64([7, 8]))
        return find(table, keys, np.int64(-1)), size(table)

    oracle.check(insert, np.int64(empty), np.int64(deleted), np.int64(keys))


def test_dense_table_imports_what_either_side_exports():
    def export():
        table = dense_table(np.int64(0), np.int64(-1))
        ops.LookupTableInsertV2(table_handle=table, keys=np.arange(1, 6), values=np.arange(5))
        ops.LookupTableRemoveV2(table_handle=table, keys=np.int64([2]))
        return ops.LookupTableExportV2(table_handle=table, Tkeys=tf.int64, Tvalues=tf.int64)

    def load(keys, values):
        table = dense_table(np.int64(0), np.int64(-1))
        ops.LookupTableImportV2(table_handle=table, keys=keys, values=values)
        return find(table, np.arange(1, 7), np.int64(-9))

    for exported in (export(), oracle.run(export)):
        assert oracle.run(load, *exported)[0].tolist() == [0, -9, 2, 3, 4, -9]


@pytest.mark.parametrize("second_dtype", [tf.int32, tf.float32])
def test_nodes_with_one_name_are_one_table(second_dtype):
    name = new_name()

    def table(value_dtype=tf.int32, **attributes):
        return ops.MutableHashTableV2(key_dtype=tf.int32, value_dtype=value_dtype, **attributes)

    def share():
        insert = ops.LookupTableInsertV2(table_handle=table(shared_name=name), keys=[1], values=[2])
        with tf.control_dependencies([insert]):
            inner = tf.function(lambda: size(table(second_dtype, shared_name=name)))
            return inner(), size(table(shared_name=name, container="other")), size(table())

    oracle.check(share)


@pytest.mark.parametrize(
    ("text", "key", "value", "attributes"),
    [
        ("a\nb\r\nc", (-2, "b"), (-1, np.int64(-1)), {"offset": 5}),
        ("a\nb\nc\n", (-1, np.int64([0, 2])), (-2, "?"), {"vocab_size": 2}),
        ("a\t1.5\nb\t-2e3\tx\n", (0, ["a", "b", "c"]), (1, 0.0), {}),
        ("x,7,a\ny, 8,\n", (1, [8, 9]), (2, "?"), {"delimiter": ",", "offset": 1}),
        ("".join(f"w{i}\n" for i in range(3000)), (-2, "w2999"), (-1, np.int64(-1)), {}),
        ("a\nb\n", (-2, "b"), (-1, np.int64(-1)), {"vocab_size": 3}),
        ("a\n\nb\n", (-2, "b"), (-1, np.int64(-1)), {}),
        ("a\na\n", (-2, "b"), (-1, np.int64(-1)), {}),
        ("a\nb\n", (-2, "b"), (-1, 0), {}),
        ("a\tx\n", (0, "a"), (1, 0), {}),
        ("a\t1\nb\n", (0, "a"), (1, 0), {}),
        ("", (-2, "b"), (-1, np.int64(-1)), {}),
        (None, (-2, "b"), (-1, np.int64(-1)), {}),
    ],
    ids=range(13),
)
def test_table_from_a_text_file(tmp_path, text, key, value, attributes):
    path = tmp_path / "vocabulary.txt"
    if text is not None:
        path.write_bytes(text.encode())

    def look_up(name, keys, default):
        table = ops.AnonymousHashTable(key_dtype=keys.dtype, value_dtype=default.dtype)
        ops.InitializeTableFromTextFileV2(
            table_handle=table, filename=name, key_index=key[0], value_index=value[0], **attributes
        )
        return find(table, keys, default), size(table)

    oracle.check(look_up, str(path), key[1], value[1])


def variable(value, name=ANONYMOUS):
    handle = ops.VarHandleOp(dtype=value.dtype, shape=None, shared_name=name)
    ops.AssignVariableOp(resource=handle, value=value)
    return handle


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float16, np.float32, np.complex64])
def test_updates_leave_earlier_reads_alone(dtype):
    def update(start, step):
        handle = variable(start)
        first = ops.ReadVariableOp(resource=handle, dtype=start.dtype)
        for op in (ops.AssignAddVariableOp, ops.AssignAddVariableOp, ops.AssignSubVariableOp):
            op(resource=handle, value=step)
        last = ops.ReadVariableOp(resource=handle, dtype=start.dtype)
        return first, last, start, ops.VariableShape(input=handle, out_type=tf.int64)

    rng = np.random.default_rng(3)
    for shapes in [((), ()), ((5, 7), (5, 7)), ((5, 7), (7,))]:
        oracle.check(update, *(oracle.random_array(rng, dtype, shape) for shape in shapes))


def test_a_named_variable_lasts_from_run_to_run():
    name = new_name()

    def count(reset):
        handle = ops.VarHandleOp(dtype=tf.int32, shape=None, shared_name=name)
        is_new = size(seen := ops.MutableHashTableV2(key_dtype=tf.int32, value_dtype=tf.int32)) < 1
        ops.LookupTableInsertV2(table_handle=seen, keys=1, values=1)
        tf.cond(is_new, lambda: ops.AssignVariableOp(resource=handle, value=reset), tf.no_op)
        ops.AssignAddVariableOp(resource=handle, value=1)
        return ops.ReadVariableOp(resource=handle, dtype=tf.int32)

    assert oracle.run_many(count, 10, runs=3) == [[11], [12], [13]]


@pytest.mark.parametrize(
    ("indices", "batch_dims"), [(1, 0), ([[0, 2], [1, 1]], 0), ([[1], [0], [3]], 1), ([3], 0)]
)
def test_resource_gather(indices, batch_dims):
    def gather(value, indices):
        return ops.ResourceGather(
            resource=variable(value), indices=indices, dtype=value.dtype, batch_dims=batch_dims
        )

    oracle.check(gather, np.arange(24.0).reshape(3, 4, 2), indices)
    oracle.check(gather, np.arange(12).astype(bytes).reshape(3, 4), indices)


@pytest.mark.parametrize("how", ["Update", "Add", "Sub", "Min", "Max"])
@pytest.mark.parametrize("by_rows", [True, False])
def test_resource_scatter(how, by_rows):
    def scatter(start, indices, updates):
        handle = variable(start)
        first = ops.ReadVariableOp(resource=handle, dtype=start.dtype)
        if by_rows:
            getattr(ops, f"ResourceScatter{how}")(resource=handle, indices=indices, updates=updates)
        else:
            getattr(ops, f"ResourceScatterNd{how}")(ref=handle, indices=indices, updates=updates)
        last = ops.ResourceGatherNd(resource=handle, indices=[[0], [1], [2]], dtype=start.dtype)
        return first, last, ops.VarIsInitializedOp(resource=handle)

    if by_rows:
        cases = [([2, 0], (2, 4)), ([[1], [2]], (2, 1, 4)), (1, (4,)), ([0, 2], ())]
    else:
        cases = [([[2], [0]], (2, 4)), ([[1, 3], [2, 0]], (2,)), ([[1]], (1, 3))]
    cases += [([3], (1, 4))]
    rng = np.random.default_rng(5)
    for dtype in [np.int32, np.float32] + [oracle.STRING] * (how == "Update"):
        start = oracle.random_array(rng, dtype, (3, 4))
        oracle.check_each(
            scatter, [(start, at, oracle.random_array(rng, dtype, shape)) for at, shape in cases]
        )
    if by_rows:  # TensorFlow would write these rows out of line.
        with pytest.raises(oracle.Failure, match="updates must be a scalar or have shape"):
            oracle.run(scatter, np.zeros([3, 4]), [1], np.zeros([1, 3]))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda unset, _: ops.ReadVariableOp(resource=unset, dtype=tf.int32),
        lambda unset, _: ops.AssignAddVariableOp(resource=unset, value=1),
        lambda unset, _: ops.VariableShape(input=unset),
        lambda _, x: ops.AssignVariableOp(resource=variable(x), value=[x, x], validate_shape=True),
        lambda _, x: size(variable(x)),
    ],
)
def test_variable_refuses_misuse(misuse):
    def attempt(x):
        return misuse(ops.VarHandleOp(dtype=tf.int32, shape=None, shared_name=new_name()), x)

    assert isinstance(oracle.check(attempt, 1), oracle.Failure)


def test_resources_as_a_dataset_captures_them(tmp_path):
    """The outer graph's dataset is replaced by a call of the map's function."""
    (tmp_path / "words").write_text("zero\none\ntwo\n")
    lookup = tf.lookup
    from_file = lookup.TextFileInitializer(str(tmp_path / "words"), tf.int64, -1, tf.string, -2)
    words = lookup.StaticHashTable(from_file, "?")
    sizes = lookup.StaticHashTable(lookup.KeyValueTensorInitializer(["two"], [3]), 0)
    pairs = lookup.experimental.MutableHashTable(tf.int64, tf.float32, [0.0, 0.0])
    pairs.insert(np.int64([2]), [[4.0, 5.0]])
    weights = tf.Variable([10, 20, 30])
    dense = lookup.experimental.DenseHashTable(tf.int64, tf.int64, 0, -1, -2)

    def run(fn):
        serialized = tf.data.Dataset.from_tensors(np.int64(2)).map(fn)._as_serialized_graph()
        graph = tf.compat.v1.GraphDef.FromString(serialized.numpy())
        source, call = (node for node in graph.node if node.op.endswith("Dataset"))
        call.op, call.input[0] = call.attr["f"].func.name, source.input[0]
        return oracle.run_graph(graph)[0]

    assert run(lambda i: sizes.lookup(words.lookup(i))) == [3]
    assert run(pairs.lookup)[0].tolist() == [4, 5]
    assert run(lambda i: tf.gather(weights, i)) == [30]
    assert "lives in the process that made the dataset" in run(dense.lookup).message
