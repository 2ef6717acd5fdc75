"""verdicts.cu says beside each kernel what comes of it on two devices. Every compiler must give just that."""

import re
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.command import check

SOURCE = Path(__file__).with_name("verdicts.cu").read_text()
EXPECTED = dict(re.findall(r"KERNEL\((\w+)\)  // (.*)", SOURCE))
# Less is followed in its code, where fields have no names. It never fails more.
WITH_CLANG = {
    "from_static_table": "launch-bound, warns",
    "by_floats": "unknown",
    "by_initializer": "limit lanes 256",
    "from_given_properties": "warns",
    "if_memory_allows": "warns",
    "if_memory_is_vast": "warns",
    "shared_out": "unknown",
    "in_chunks": "limit rows 65535",
    "first_word": "limit extent 65535",
    "second_word": "limit extent 65535",
}
FLAGS = {
    "gcc": "",
    "gcc with sanitizers": "-O2 -Xcompiler -fsanitize=address,-fsanitize=undefined",
    "clang": "-ccbin clang++-19",
}


def verdict(standing, findings):
    own = [it for it in findings if (it.get("key"), it["device"]) == (standing["key"], standing["device"])]
    if failures := [it["rule"] for it in own if it["severity"] == "fail"]:
        return failures[0]
    if any(it.get("is_doubtful") for it in own):
        return "warns"
    if limits := [it for it in own if it["rule"] == "input-limit"]:
        return f"limit {limits[0]['input']} {limits[0]['largest']}"
    if not standing["launches"]:
        return "none"
    return "fits" if standing["result"] == "predicted to launch" else "unknown"


@pytest.mark.parametrize("compiler", FLAGS)
def test_each_device_fails_what_the_code_provides_for_and_nothing_that_it_rules_out(repo, nvcc, compiler):
    if compiler == "clang":
        tools.clang19()
    targets = "-gencode arch=compute_75,code=sm_75 -gencode arch=compute_90,code=sm_90"
    config = (
        f'[[build]]\ncommand = "nvcc -w {targets} {FLAGS[compiler]} -c main.cu"\ndevices = ["h100", "t4"]\n'
    )
    repo.write({"main.cu": SOURCE, "boundwatch.toml": config})

    result = check(repo.path)

    assert not result["errors"], result["builds"][0]["log"]
    found = {}
    for standing in sorted(result["builds"][0]["standings"], key=lambda it: it["device"]):
        found.setdefault(standing["key"], {})[verdict(standing, result["findings"])] = None
    shown = {name: ", ".join(verdicts) for name, verdicts in found.items()}
    expected = EXPECTED | (WITH_CLANG if compiler == "clang" else {})
    wrong = [f"{name}: {shown.get(name)}, not {it}" for name, it in expected.items() if shown.get(name) != it]
    assert not wrong, "\n".join(wrong)
    assert result["builds"][0]["coverage"]["unlaunched"] == 1


@pytest.mark.parametrize("compiler", ["nvcc", "g++"])
def test_programs_with_files_and_functions_of_the_same_names_are_kept_apart(repo, nvcc, compiler):
    kernel = "__global__ void __launch_bounds__(256) {0}(int* p) {{ *p = 1; }}\n"
    launcher = "void launch(int threads) {{ {0}<<<1, threads>>>(0); }}\nint only_in_{0}() {{ return 0; }}"
    main = "void launch(int);\nint only_in_{0}();\nint main() {{ launch({1}); return only_in_{0}(); }}"
    steps = []
    for name, threads in (("narrow", 128), ("wide", 512)):
        repo.write(
            {f"{name}/k.cu": (kernel + launcher).format(name), f"{name}/main.cpp": main.format(name, threads)}
        )
        steps += [
            f"{compiler} -c {name}/main.cpp -o {name}/main.cpp.o",
            f"nvcc -arch=sm_90 {name}/k.cu {name}/main.cpp.o -o {name}/app",
            f"rm {name}/main.cpp.o",
        ]
    repo.write({"boundwatch.toml": f'[[build]]\ncommand = "{" && ".join(steps)}"\ndevices = ["h100"]\n'})

    findings = check(repo.path)["findings"]

    assert [(it["kernel"], it["rule"], it["severity"]) for it in findings] == [
        ("wide", "launch-bound", "fail")
    ]


@pytest.mark.parametrize(
    "rows", ["(n + 15) / 16", "n % 16 ? n / 16 + 1 : n / 16", "n % 16 == 0 ? n / 16 : n / 16 + 1"]
)
def test_each_way_to_round_up_is_shown_as_ceil(repo, nvcc, rows):
    source = f"__global__ void k(int* p) {{ *p = 1; }}\nvoid run(int n) {{ k<<<dim3(1, {rows}), 32>>>(0); }}"
    config = '[[build]]\ncommand = "nvcc -arch=sm_90 -c k.cu"\ndevices = ["h100"]\n'
    repo.write({"k.cu": source, "boundwatch.toml": config})

    (finding,) = check(repo.path)["findings"]

    assert "Its grid y is ceil(n / 16), so it is refused above n = 1,048,560" in finding["message"]
