"""A compiler's command line: what it compiles, and for which architectures."""

import re
from collections.abc import Sequence

SOURCE_SUFFIXES = (".cu", ".hip", ".c", ".C", ".cc", ".cpp", ".cxx", ".c++", ".ptx")

_NVCC_CHOICES = ("-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code")
_CLANG_CHOICES = ("--offload-arch", "--amdgpu-target", "--cuda-gpu-arch")
_HOST_COMPILER = ("-ccbin", "--compiler-bindir")
_FOR_OTHER_TOOLS = re.compile(r"-X\w+|--\w+-options")
# What these make holds one architecture. The oldest PTX serves every device.
_ONE_IMAGE = {"-cubin", "--cubin", "-E", "--preprocess"}
_ONE_PTX = {"-ptx", "--ptx", "-optix-ir", "--optix-ir", "-M", "-MM", "--generate-dependencies"}
_LINK_TIME = {"-dlto", "--dlink-time-opt"}


def sources_of(arguments: Sequence[str]) -> list[str]:
    pairs = zip(["", *arguments], arguments, strict=False)
    return [
        word
        for previous, word in pairs
        if word.endswith(SOURCE_SUFFIXES)
        and not word.startswith("-")
        and previous not in ("-o", "--output-file")
    ]


def is_probe(arguments: Sequence[str], folder: str) -> bool:
    """Whether a build system is only asking what the compiler can do."""
    return bool(
        re.search(r"cmTC_|CMakeScratch|CMakeTmp|CompilerId|meson-private", " ".join([folder, *arguments]))
    )


def split_options(arguments: Sequence[str], names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The other words, and the values of these options, whether they follow a space or an equals sign."""
    others: list[str] = []
    values = []
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else next(words, ""))
        else:
            others += [word, next(words, "")] if _FOR_OTHER_TOOLS.fullmatch(word) else [word]
    return others, values


def without_architectures(flags: str) -> str:
    """For one of the variables from which nvcc takes more flags."""
    return re.sub(rf"(?<!\S)(?:{'|'.join(_NVCC_CHOICES)})(?:=|\s+)\S+", "", flags).strip()


def host_compiler(arguments: Sequence[str]) -> tuple[list[str], str | None]:
    """nvcc's other arguments, and the host compiler that they name."""
    others, named = split_options(arguments, _HOST_COMPILER)
    return others, named[-1] if named else None


def names_architectures(kind: str, arguments: Sequence[str]) -> bool:
    chosen = split_options(arguments, _NVCC_CHOICES if kind == "nvcc" else _CLANG_CHOICES)[1]
    return bool(re.search(r"(?:sm_|compute_|gfx)\d", " ".join(chosen)))


def with_architectures(kind: str, arguments: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """In place of the command's own. A command for the other vendor, or for no GPU, stays as it is."""
    if not any(word.endswith((*SOURCE_SUFFIXES, ".o", ".a", ".obj", ".cubin", ".rsp")) for word in arguments):
        return list(arguments)
    nvidia = [arch for arch in wanted if arch.startswith("sm_")]
    if kind == "nvcc":
        return _for_nvcc(arguments, nvidia) if nvidia else list(arguments)
    others, own = split_options(arguments, _CLANG_CHOICES)
    text = " ".join(["", *arguments, ""])
    is_cuda = "sm_" in " ".join(own) or bool(re.search(r" -x ?cuda ", text))
    is_hip = bool(own) or bool(re.search(r" -x ?hip |\.hip ", text))
    chosen = nvidia if is_cuda else [arch for arch in wanted if arch.startswith("gfx")] if is_hip else []
    return [*others, *(f"--offload-arch={arch}" for arch in chosen)] if chosen else list(arguments)


def _for_nvcc(arguments: Sequence[str], wanted: Sequence[str]) -> list[str]:
    others, own = split_options(arguments, _NVCC_CHOICES)
    numbers = sorted((arch.removeprefix("sm_") for arch in wanted), key=lambda it: int(it.rstrip("af")))
    if _ONE_PTX.intersection(others):
        return [*others, f"-arch=compute_{numbers[0]}"]
    if _ONE_IMAGE.intersection(others):
        return [*others, f"-gencode=arch=compute_{numbers[-1]},code=sm_{numbers[-1]}"]
    flags = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers]
    if sources_of(others) and ("lto_" in " ".join(own) or _LINK_TIME.intersection(others)):
        if {"-c", "--compile", "-dc", "--device-c"}.intersection(others):
            others = [word for word in others if word not in _LINK_TIME]
            return [*others, *(flag.replace("code=sm_", "code=lto_") for flag in flags)]
        return [*others, f"-arch=sm_{numbers[-1]}"]  # nvcc takes no list when it also links
    if numbers[-1].isdigit() and not _LINK_TIME.intersection(others):  # as -arch does, for newer GPUs
        flags.append(f"-gencode=arch=compute_{numbers[-1]},code=compute_{numbers[-1]}")
    return [*others, *flags]
