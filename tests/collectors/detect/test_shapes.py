import pytest

from collectors.config.model import Setup
from collectors.errors import ConfigError
from tests.collectors.detect.conftest import KERNEL, checked, guessed, guessed_config

MAKEFILE = "k:\n\tnvcc -cubin k.cu"
OWN = '[[build]]\ncommand = "nvcc -arch=sm_90 -cubin k.cu"\nartifacts = ["*.cubin"]\n'
OWN += '[[launch]]\nkernel = "k"\nblock = 2048\n'


def test_several_folders_become_several_builds():
    files = {"a b/Makefile": MAKEFILE, "hip/CMakeLists.txt": "project(p HIP)", "hip/sub/Makefile": MAKEFILE}
    builds = [(it.name, it.folder, it.architectures) for it in guessed_config(files).builds]
    assert builds == [("a-b", "a b", ("sm_90",)), ("hip", "hip", ("gfx90a",))]


def test_a_config_in_a_subfolder_is_used(repo, nvcc):
    result = checked(repo, {"gpu/boundwatch.toml": OWN, "gpu/k.cu": KERNEL, "Makefile": MAKEFILE})
    assert (result["status"], result["kernels"][0]["artifact"]) == ("fail", "gpu/k.cubin")
    assert "The config is from gpu/boundwatch.toml." in result["builds"][0]["notes"]


def test_configs_in_several_subfolders_each_keep_their_own_entries():
    files = {"a/boundwatch.toml": OWN, "b/boundwatch.toml": OWN, "third_party/c/boundwatch.toml": "junk"}
    assert [it.scope.builds for it in guessed_config(files).launches] == [("a",), ("b",)]
    with pytest.raises(ConfigError, match="differ in what applies to all builds"):
        guessed_config(files | {"b/boundwatch.toml": f'ignore = ["*"]\n{OWN}'})
    with pytest.raises(ConfigError, match=r"b/boundwatch\.toml: not valid TOML"):
        guessed_config(files | {"b/boundwatch.toml": "junk"})


def test_meson_gets_its_option():
    options = "option('cuda', type: 'feature', value: 'disabled')\noption('docs', type: 'boolean')"
    build = guessed({"meson.build": "add_languages('cuda')", "meson.options": options, "k.cu": KERNEL})
    assert (build.configure.split()[-1], build.architectures) == ("-Dcuda=enabled", ("sm_80", "sm_90"))


def test_scikit_build_gets_its_requirements_and_cmakes_options():
    script = 'find_package(pybind11)\noption(USE_CUDA "")\nif(USE_CUDA)\nenable_language(CUDA)\nendif()'
    project = '[build-system]\nrequires = ["scikit-build-core", "pybind11>=2", "--index-url=x"]'
    build = guessed({"CMakeLists.txt": script, "pyproject.toml": project})
    assert build.setup == Setup("pip install scikit-build-core 'pybind11>=2'", is_optional=True)
    assert (build.command[:9], "-DUSE_CUDA=ON" in dict(build.env)["CMAKE_ARGS"]) == ("pip wheel", True)


@pytest.mark.parametrize(
    ("code", "package"), [("@triton.jit\ndef k(): ...", "triton"), ("cp.RawKernel(x)", "cupy")]
)
def test_a_python_package_has_its_tests_simulated(code, package):
    build = guessed(
        {"setup.py": "setup(extras_require={'cuda': []})", "p/k.py": code, "test_k.py": "", "p/k.cu": ""}
    )
    assert (build.command, build.simulate, bool(build.devices), "pytest" in build.run) == (
        None,
        True,
        True,
        True,
    )
    assert package in build.setup.command


@pytest.mark.parametrize(
    ("source", "cuda"),
    [
        ("int f(cudaDeviceProp p) { return p.clockRate; }", "12"),
        ("#if CUDART_VERSION < 13000\nint f(cudaDeviceProp p) { return p.clockRate; }\n#endif", "auto"),
        ("// p.clockRate is gone", "auto"),
    ],
)
def test_a_project_that_cuda_13_cannot_build_gets_cuda_12(source, cuda):
    assert guessed({"Makefile": MAKEFILE, "k.cu": source}).cuda == cuda


def test_a_makefile_that_names_its_toolkit_is_given_the_builds():
    makefile = "CUDAPATH ?= /usr/local/cuda-11.8\nall: k test\nk:\n\t$(CUDAPATH)/bin/nvcc k.cu\ntest:\n\t./k"
    assert guessed({"Makefile": makefile}).command.endswith(' CUDAPATH="${CUDA_HOME:-/usr/local/cuda}" k')
