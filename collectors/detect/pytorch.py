"""A PyTorch extension that setup.py builds."""

import re

from collectors.config.model import FITTING_CUDA
from collectors.detect.draft import BUILD_FOLDER, Draft
from collectors.detect.files import Files
from collectors.detect.python import PYTEST, PYTEST_FILE, build_requirements
from collectors.detect.targets import NO_SWITCH, choose_targets, is_switch

_COMMENT = re.compile(r"(?:^|(?<=\s))#.*", re.M)
_VARIABLE = re.compile(
    r"""(?:getenv\(|environ\.get\(|environ\[)\s*["']([A-Za-z_]\w*)["'][^()\n]*[)\]]"""
    r"""(?:(?:\.\w+\(\))*\s*==\s*["']((?i:1|true|on|yes))["'])?""",
    re.ASCII,
)


def draft_pytorch(files: Files) -> list[Draft]:
    script = _COMMENT.sub("", files.text("setup.py"))
    if "CUDAExtension" not in script:
        return []
    is_amd = bool(files.gpu_paths) and all(path.endswith(".hip") for path in files.gpu_paths)
    draft = Draft(
        kind="PyTorch",
        is_amd=is_amd,
        reasons=["setup.py builds a PyTorch extension."],
        command=f"python3 setup.py build_ext --build-lib {BUILD_FOLDER}/lib --build-temp {BUILD_FOLDER}/temp",
        run=PYTEST,
    )
    if any(map(PYTEST_FILE.search, files.own)):
        draft.command, draft.has_tests = f"{draft.command} --inplace", True
        draft.reasons.append("--inplace puts it where the tests import it from.")
        if any(path.startswith("src/") and path.endswith("/__init__.py") for path in files.own):
            draft.run = f"PYTHONPATH=src {draft.run}"
    if switches := _switches(script, is_amd):
        draft.env |= switches
        draft.reasons.append(f"{' and '.join(switches)} turns the GPU code on, even on a node with no GPU.")
    elif "cuda.is_available" in script:
        draft.reasons.append("setup.py asks whether there is a GPU, and may build no kernel without one.")
    choose_targets(draft, files, script)
    # Without its own list, PyTorch asks the node's GPU before any compiler runs.
    if is_amd:
        draft.env["PYTORCH_ROCM_ARCH"] = ";".join(draft.architectures)
        draft.reasons.append("The python3 on PATH needs setuptools, and a PyTorch that was built for ROCm.")
        return [draft]
    draft.env["TORCH_CUDA_ARCH_LIST"] = ";".join(
        re.sub(r"sm_(\d+)(\d)", r"\1.\2", it) for it in draft.architectures
    )
    if draft.cuda != FITTING_CUDA:
        draft.reasons.append("It needs a PyTorch that was built for the same major version of CUDA.")
    own = [it for it in build_requirements(files) if not re.match(r"(?:torch|setuptools|ninja)\b(?!-)", it)]
    draft.pip = ["torch", "numpy", "setuptools", "ninja", *own, *["pytest"] * draft.has_tests]
    return [draft]


def _switches(script: str, is_amd: bool) -> dict[str, str]:
    """Variables named like USE_CUDA, and any that speaks of the vendor and is compared with a yes."""
    vendor = r"HIP|ROCM" if is_amd else r"CUDA"
    return {
        name: value or "1"
        for name, value in _VARIABLE.findall(script)
        if is_switch(name, is_amd) or (value and re.search(vendor, name) and not NO_SWITCH.search(f"{name}_"))
    }
