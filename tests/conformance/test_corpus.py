"""Every pipeline of the corpus, on a worker without TensorFlow; see docs/conformance.md."""

import ast
from pathlib import Path

import pytest

from tests.conformance import run
from tests.support.daemons import Cluster

# From the source, as only the runner's child needs to import Keras.
NAMES = [
    function.name
    for file in sorted(Path(__file__).parent.glob("pipelines_*.py"))
    for function in ast.parse(file.read_text()).body
    if isinstance(function, ast.FunctionDef)
    and any(ast.unparse(each).startswith("pipeline(") for each in function.decorator_list)
]


@pytest.fixture(scope="module")
def outcomes(request):
    """Runs the selected pipelines all at once, so that several can be in flight."""
    items = [item for item in request.session.items if item.path == request.path]
    names = ",".join({item.callspec.params["name"] for item in items})
    with Cluster(workers=1) as cluster:
        words = ["--service", cluster.target, "--self-test", "--only", names, "--timeout", "120"]
        return {(each.name, each.trial): each for each in run.run(run.parse_args(words))}


@pytest.mark.parametrize("trial", [*run.MODES, run.SELF_TEST])
@pytest.mark.parametrize("name", NAMES)
def test_pipeline(outcomes, name, trial):
    outcome = outcomes[name, trial]
    if outcome.status == "skip":
        pytest.skip(outcome.detail)
    assert outcome.status == "pass", outcome.detail
