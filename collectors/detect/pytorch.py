"""A PyTorch extension that setup.py builds."""

import re

from collectors.detect.draft import BUILD_FOLDER, Draft
from collectors.detect.files import Files
from collectors.detect.targets import AMD_TARGET, cuda_targets, is_switch, nvcc_override

_COMMENT = re.compile(r"(?:^|(?<=\s))#.*", re.M)
_VARIABLE = re.compile(r"""(?:getenv\(|environ\.get\(|environ\[)\s*["']([A-Za-z_]\w*)["']""", re.ASCII)
_PYTEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_OWN_LIST = re.compile(r"""TORCH_CUDA_ARCH_LIST["'](?:\]\s*=|,)\s*["']\d""")


def draft_pytorch(files: Files) -> list[Draft]:
    script = _COMMENT.sub("", files.text("setup.py"))
    if "CUDAExtension" not in script:
        return []
    is_amd = bool(files.gpu_paths) and all(path.endswith(".hip") for path in files.gpu_paths)
    draft = Draft(
        kind="PyTorch",
        is_amd=is_amd,
        reasons=[
            "setup.py builds a PyTorch extension. The python3 on PATH needs setuptools, and a PyTorch that "
            f"was built for {'ROCm' if is_amd else 'the same major version of CUDA as nvcc'}."
        ],
        command=f"python3 setup.py build_ext --build-lib {BUILD_FOLDER}/lib --build-temp {BUILD_FOLDER}/temp",
        run="python3 -m pytest",
    )
    if any(map(_PYTEST_FILE.search, files.own)):
        draft.command, draft.has_tests = f"{draft.command} --inplace", True
        draft.reasons.append("--inplace puts it where the tests import it from.")
        if any(path.startswith("src/") and path.endswith("/__init__.py") for path in files.own):
            draft.run = f"PYTHONPATH=src {draft.run}"
    switches = [name for name in dict.fromkeys(_VARIABLE.findall(script)) if is_switch(name, is_amd)]
    if switches:
        draft.env |= dict.fromkeys(switches, "1")
        draft.reasons.append(f"{' and '.join(switches)} turns the GPU code on, even on a node with no GPU.")
    elif "cuda.is_available" in script:
        draft.reasons.append("setup.py asks whether there is a GPU, and may build no kernel without one.")
    _choose_targets(script, files, draft)
    return [draft]


def _choose_targets(script: str, files: Files, draft: Draft) -> None:
    targets = cuda_targets(files)
    if draft.is_amd:
        draft.env |= {"HIP_PLATFORM": "amd", "PYTORCH_ROCM_ARCH": AMD_TARGET}
    elif re.search(r"-arch=native", script):  # PyTorch ignores its list once a flag chooses
        draft.env |= nvcc_override(targets)
    elif _OWN_LIST.search(script):
        draft.reasons.append("The project names its own architectures.")
        return
    elif re.search(r"arch=(?:sm|compute)_\d", script) and "TORCH_CUDA_ARCH_LIST" not in script:
        draft.reasons.append(
            "The project names its own architectures. The list serves any part that does not."
        )
        draft.env["TORCH_CUDA_ARCH_LIST"] = _torch_list(targets)
        return
    else:
        draft.env["TORCH_CUDA_ARCH_LIST"] = _torch_list(targets)
    draft.reasons.append("The architectures are named here, or they would be those of the node's GPU.")
    if "get_device_capability" in script:
        draft.reasons.append("setup.py also asks the node's GPU for its architecture: see that these win.")


def _torch_list(numbers: list[str]) -> str:
    return ";".join(re.sub(r"(\d[af]?)$", r".\1", number) for number in numbers)
