from collectors.identity.artifacts import later_names
from collectors.output.columns import table
from collectors.rules.templates import by_template
from tests.support.figures import amd_kernel, found, kernel, launch_text, report, verdict


def libraries(*names):
    """The first serves a V100, and the others do not."""
    copies = (kernel(arch="sm_80" if n else "sm_70", artifact=name, module=n) for n, name in enumerate(names))
    return report(*copies)


def test_libraries_that_are_alternatives_serve_a_device_if_any_one_does():
    wheel = libraries("a.whl/libb_cuda126.so", "a.whl/libb_cuda130.so")
    assert found(verdict(wheel, devices=["v100"])) == []
    assert found(verdict(wheel, devices=["sm_60"])) == [("no-image", "fail")] * 2
    for others in (
        ("a.whl/libb_cuda126.so", "a.whl/libc_cuda130.so"),
        ("a.whl/b_cu12.so", "b.whl/b_cu13.so"),
    ):
        assert found(verdict(libraries(*others), devices=["v100"])) == [("no-image", "fail")]


def test_a_template_that_is_built_for_one_target_alone_gives_one_warning():
    only = [amd_kernel(f"rdna<{n}>", arch="gfx1030", wavefront=32) for n in range(500)]
    (finding,) = verdict(report(amd_kernel(), *only), devices=["gfx90a"]).findings
    assert (finding.rule, finding.instantiations, "499 other instantiations" in finding.message) == (
        "no-image",
        500,
        True,
    )


def test_the_worst_instantiation_stands_for_its_template():
    kernels = [kernel("k<1>", 70), kernel("k<2>", 90), kernel("k2", 70)]
    findings = by_template(verdict(report(*kernels), launch_text(block=1024)).findings)
    assert [(it.kernel, it.instantiations) for it in findings] == [("k2", 1), ("k<2>", 2)]


def test_the_files_of_two_releases_are_paired_whatever_their_versions():
    before, after = (
        ["p-1.0.whl/p/libp.so.1", "p-1.0.whl/p/gone.so"],
        ["p-2.0.whl/p/libp.so.2", "p-2.0.whl/p/new.so"],
    )
    assert later_names(before, after) == {before[0]: after[0]}


def test_a_long_name_leaves_the_figures_in_line_and_a_table_fits_its_terminal():
    header, rows = (
        ["Kernel", "Registers", "A spare column"],
        [["k<" + "x" * 300 + ">", "7", "a"], ["k", "128", "b"]],
    )
    assert [line[:9] for line in table(header, rows, None)] == ["Registers", "        7", "      128"]
    narrow = list(table(header, rows, 40, spare=(2,)))
    assert ({len(line) for line in narrow}, narrow[2].split()) == ({40}, ["k", "128"])
