"""Reading and editing source, in the cases that need no compiler to judge."""

import subprocess

import pytest

from collectors.source.checkout import Sources
from collectors.source.constants import value_in
from collectors.source.edits import Edit, NoEdit, as_diff, edited_files, line_above


def sources_of(folder, text, name="k.cu"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Sources(folder)


@pytest.mark.parametrize(
    ("head", "arguments"),
    [
        ("__global__ void __launch_bounds__(Traits<T, 4>::threads, 2)", ("Traits<T, 4>::threads", "2")),
        ("__global__ void __launch_bounds__(N < 4 ? 64 : 1 << 8, M > 2)", ("N < 4 ? 64 : 1 << 8", "M > 2")),
        ("__launch_bounds__(1'024 /* , 2 */) __global__ void", ("1'024",)),
        ("__global__ void __cluster_dims__(2, 1, 1) __attribute__((launch_bounds(64, 2)))", ("64", "2")),
        ("__global__ __attribute__((amdgpu_flat_work_group_size(1, 256))) void", ("256",)),
        ("#define B(...) __launch_bounds__(__VA_ARGS__)\n__global__ void B(32, 4)", ("32", "4")),
        ("__global__ void C10_LAUNCH_BOUNDS_1(256)", ()),
    ],
)
def test_a_bound_is_read_however_it_is_written(tmp_path, head, arguments):
    sources = sources_of(tmp_path, f'auto s = R"x(k() {{ ")x";\n{head}\nk(int* x) {{ k2(x); }}')

    (written,) = sources.definition("k", None, None).attributes

    assert (written.name, written.arguments) == ("__launch_bounds__", arguments)


def test_namesakes_are_told_apart_by_namespace_and_line(tmp_path):
    text = """
#if A
namespace one {
#else
namespace one {
#endif
__global__ void k(int) {}
}
__global__ void k(int) {}
__global__ void k(float)
{
}
void host() { if (1) k(1); else k(2); }
"""
    sources = sources_of(tmp_path, text)

    assert sources.definition("one::k", None, None).scope == ("one",)
    assert sources.definition("k", None, None) is None
    assert sources.definition("k", "k.cu", 11).parameters == ("float",)


def test_a_constant_has_a_value_only_where_it_has_one_definition(tmp_path):
    text = "#define A (2u << 2)\n#if X\n#define B 1\n#else\n#define B 2\n#endif\n#define LOOP LOOP\n"
    sources = sources_of(
        tmp_path, text + "constexpr int C = 3, D = A / 2;\ntemplate <int N> __global__ void k() {}"
    )
    declaration = sources.definition("k<5>", None, None)

    values = [
        value_in(declaration, "k<5>", it, sources) for it in ("N * C + D", "B", "LOOP", "f(1)", "A / 0")
    ]

    assert values == [19, None, None, None, None]


def test_a_link_out_of_the_checkout_is_never_edited(tmp_path):
    (tmp_path / "outside.cu").write_text("__global__ void k() {}")
    (tmp_path / "top").mkdir()
    (tmp_path / "top/k.cu").symlink_to(tmp_path / "outside.cu")

    assert Sources(tmp_path / "top").definition("k", "k.cu", 1) is None


@pytest.mark.parametrize("name", ["a b.cu", 'é "q".cu'])
def test_git_applies_a_diff_to_any_bytes_and_any_name(repo, name):
    sources = sources_of(repo.path, b"\xef\xbb\xbfk();\r\n// caf\xe9 \r \x0c\r\nlast", name)
    file = sources.file(name)
    edits = [line_above(file, 1, "// why"), Edit(name, len(file.text) - 4, len(file.text), "end")]

    subprocess.run(["git", "apply"], cwd=repo.path, input=as_diff(edits, sources, True), check=True)

    assert (repo.path / name).read_bytes() == b"\xef\xbb\xbf// why\r\nk();\r\n// caf\xe9 \r \x0c\r\nend"


def test_changes_that_overlap_are_refused(tmp_path):
    sources = sources_of(tmp_path, "0123456789")
    sources.file("k.cu")

    with pytest.raises(NoEdit, match=r"overlap at k\.cu:1"):
        edited_files([Edit("k.cu", 0, 5, "a"), Edit("k.cu", 3, 7, "b")], sources)
