import json

import pytest

from tests.support.command import boundwatch
from tests.support.repository import Repository

SOURCE = """\
constexpr int kTaps = 4;
template <class T> __global__ void smooth(T* p, int n) {
  T w[kTaps];
  for (int k = 0; k < kTaps; ++k) w[k] = p[threadIdx.x * 64 + k];
  for (int s = 0; s < n; ++s)
    for (int k = 0; k < kTaps; ++k) w[k] += w[(k + 1) % kTaps] * w[k];  // \x1b[31m
  p[threadIdx.x] = w[0];
}
template __global__ void smooth(float*, int);
"""
CONFIG = '[[build]]\nname = "default"\ncommand = "nvcc -arch=compute_80 -ptx main.cu"\ndevices = ["a100"]\n'


@pytest.fixture(scope="module")
def project(nvdisasm, tmp_path_factory):
    """A project in a folder of a repository, which ships only PTX. Its fault is not committed yet."""
    repo = Repository(tmp_path_factory.mktemp("command") / "project")
    repo.commit({"gpu/main.cu": SOURCE, "gpu/boundwatch.toml": CONFIG})
    head = SOURCE.replace("= 4", "= 24") + "template __global__ void smooth(double*, int);\n"
    repo.write({"gpu/main.cu": head})
    return repo


def test_json_gives_each_line_beside_the_base_and_leaves_the_checkout_alone(project):
    result = boundwatch("explain", "smooth<float>", "gpu", "--base", "main", "--json", cwd=project.path)
    document = json.loads(result.stdout)
    lines = {line["line"]: line for line in document["lines"]}
    assert {line["source"] for line in lines.values()} == {"gpu/main.cu"}
    assert [number for number, line in lines.items() if line["changed"]] == [1]
    assert lines[6]["live_registers"] >= 24 > lines[6]["base"]["live_registers"]
    assert {line["spill_bytes"] for line in lines.values()} == {0}
    assert document["registers"] > document["base"]["registers"]
    assert document["sentence"].endswith("it is fed by the change to kTaps at main.cu:1.")
    assert "estimate" in document["notes"][0]
    assert project.git("status", "--short") == "M gpu/main.cu"


def test_text_shows_the_source_with_bars_and_says_when_the_base_lacks_the_kernel(project):
    result = boundwatch("explain", "smooth<double>", "--base", "main", cwd=project.path / "gpu")
    assert result.stdout.startswith("smooth<double> on sm_80: ")
    assert any("*████████████" in row and "w[k]" in row for row in result.stdout.splitlines())
    assert "The base gave nothing to compare with. It has no such kernel." in result.stdout
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["smooth"], '"smooth" matches 2 kernels. Name one: smooth<'),
        (["smoth<float>"], 'There is no kernel "smoth<float>". Did you mean "smooth<float>"?'),
        (["smooth<float>", "--arch", "sm_90"], "no such kernel for sm_90. It is compiled for sm_80."),
        (["smooth", "--base", "nowhere"], 'there is no commit "nowhere"'),
        (["smooth", "main.cu"], "main.cu: not a cubin"),
    ],
)
def test_bad_input_is_an_error_that_names_the_cause(project, arguments, message):
    result = boundwatch("explain", *arguments, "--json", cwd=project.path / "gpu")
    assert result.returncode == 2
    assert message in json.loads(result.stdout)["errors"][0]
