"""Inputs that are generated, and inputs that are given."""

import numpy as np
import pytest
from onnx import numpy_helper

from tests.cli.harness import check
from tests.cli.networks import network, perceptron, sandwich

ON_CPU = ("--provider", "cpu")
LOOKUP = network("(float[n, 4] table, int64[m] picks) => (y)", "a = Neg(table) y = Gather(a, picks)")
TABLE, PICKS = np.ones((9, 4), np.float32), np.array([8, 0, 3])


def shapes(result):
    return {each["name"]: each["dims"] for each in result.session["inputs"]}


def test_a_decoders_inputs_fit_each_other(save):
    model = network(
        """(int64[batch, fresh] input_ids, int64[batch, total_length] attention_mask,
            float[batch, 2, past_length, 3] past_key) => (y)""",
        """words = Gather(vocabulary, input_ids) rows = Unsqueeze(words, one) heads = Concat<axis = 1>(rows, rows)
           keys = Concat<axis = 2>(past_key, heads) mask = Cast<to = 1>(attention_mask)
           column = Unsqueeze(mask, outer) y = Mul(keys, column)""",
        vocabulary=(11, 3),
        one=[1],
        outer=[1, 3],
    )
    result = check(save(model), *ON_CPU)
    assert result.codes == []
    assert shapes(result) == {"input_ids": [1, 16], "attention_mask": [1, 16], "past_key": [1, 2, 0, 3]}
    longer = check(save(model), *ON_CPU, "--dim", "past_length=5", "--shape", "input_ids=2x1")
    assert longer.codes == []
    assert shapes(longer) == {"input_ids": [2, 1], "attention_mask": [2, 6], "past_key": [2, 2, 5, 3]}


def test_a_seed_gives_the_same_inputs_each_time(save):
    path = save(perceptron("Tanh"))
    errors = [check(path, "--seed", seed).session["outputs"]["largest_error"] for seed in (1, 1, 2)]
    assert errors[0] == errors[1] != errors[2]


def as_npy_files(folder):
    np.save(folder / "table.npy", np.asfortranarray(TABLE))
    np.save(folder / "other.npy", PICKS.astype(">i8"))
    return ["--inputs", folder / "table.npy", "--inputs", f"picks={folder / 'other.npy'}"]


def as_npz(folder):
    np.savez_compressed(folder / "both.npz", picks=PICKS, table=TABLE)
    return ["--inputs", folder / "both.npz"]


def as_positional_npz(folder):
    np.savez(folder / "both.npz", TABLE, PICKS)
    return ["--inputs", folder / "both.npz"]


def as_test_data_set(folder):
    for position, array in enumerate([TABLE, PICKS]):
        (folder / f"input_{position}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())
    return ["--inputs", folder]


@pytest.mark.parametrize("write", [as_npy_files, as_npz, as_positional_npz, as_test_data_set])
def test_given_inputs(save, tmp_path, write):
    result = check(save(LOOKUP), *ON_CPU, *write(tmp_path))
    assert (result.status, shapes(result)) == (0, {"table": [9, 4], "picks": [3]})
    assert all(each["file"] for each in result.session["inputs"])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"table": TABLE.astype(np.int32)}, "gives table as int32, and the model wants float32"),
        ({"table": TABLE.T, "picks": PICKS}, "the shape 4x9, and the model wants [n, 4]"),
        ({"tabel": TABLE}, "did you mean table?"),
        ({"table": np.array([{}], object)}, "pickled"),
    ],
)
def test_given_inputs_that_do_not_fit(save, tmp_path, arrays, message):
    np.savez(tmp_path / "in.npz", **arrays)
    assert message in check(save(LOOKUP), "--inputs", tmp_path / "in.npz").refusal()


def test_given_inputs_on_which_the_model_fails(save, tmp_path):
    np.savez(tmp_path / "in.npz", table=TABLE, picks=PICKS + 1)
    result = check(save(LOOKUP), *ON_CPU, "--inputs", tmp_path / "in.npz")
    assert result.status == 2
    assert "out of data bounds" in result.finding("inputs-rejected")


def test_indices_that_only_the_cpu_checks(save, tmp_path):
    path = save(network("(int64[3] ids, float[4] x) => (y)", "g = Gather(table, ids) y = Add(g, x)", table=(8, 4)))
    np.save(tmp_path / "ids.npy", PICKS)
    result = check(path, "--inputs", tmp_path / "ids.npy")
    assert result.status == 2
    assert "the provider does not check" in result.finding("inputs-rejected")


def test_when_generated_inputs_fail_the_placement_holds_and_the_input_is_named(save, tmp_path):
    path = save(network("(float[6] x, int64[2] layout) => (y)", "a = Neg(x) b = Reshape(a, layout) y = Abs(b)"))
    result = check(path, "--allow", "software-adapter")
    assert result.judgement == ("emulated", "full", 3)
    assert "--inputs layout=FILE.npy" in result.finding("inputs-needed")
    np.save(tmp_path / "FILE.npy", np.array([2, 3]))
    assert check(path, "--allow", "software-adapter", "--inputs", "layout=FILE.npy", cwd=tmp_path).status == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--dim", "row=2"], "did you mean rows?"),
        (["--shape", "x=1x31"], "the model wants [rows, 32]"),
        (["--shape", "z=1x32"], "no input named z"),
        (["--shape", "x=2x32", "--dim", "rows=3"], "--dim sets rows to 3"),
        (["--dim", "rows=999999999999"], "over the limit of 8 GiB"),
    ],
)
def test_shapes_that_do_not_fit(save, flags, message):
    assert message in check(save(perceptron()), *flags).refusal()


@pytest.mark.parametrize("element", ["int4", "uint2", "int2", "float8e8m0", "bfloat16", "string"])
def test_unusual_types_reach_the_runtime_as_they_are(save, element):
    model = network(f"({element}[7] x) => (y)", "y = Shape(x)", opset=25)
    assert check(save(model), *ON_CPU).codes == []


def test_a_scalar_input(save):
    assert shapes(check(save(sandwich("b = Relu(a)", shape="")))) == {"x": []}


def test_floats_of_another_width_are_converted(save, tmp_path):
    np.save(tmp_path / "table.npy", TABLE.astype(np.float64))
    result = check(save(LOOKUP), *ON_CPU, "--inputs", f"table={tmp_path / 'table.npy'}")
    assert (result.status, shapes(result)["table"], result.session["inputs"][0]["type"]) == (0, [9, 4], "float32")
