"""Forms of gcc's dumps that the machine's own compiler does not give."""

import pytest

from collectors.launches.host_code.dumps import Dumps
from collectors.launches.host_code.gimple_function import parse_function
from collectors.launches.host_code.ir import Global, Load

# As gcc 15 for aarch64 has them, at -O2.
SSA = """
;; Function f (_Z1fv, funcdef_no=1, decl_uid=2, cgraph_uid=3, symbol_order=4)

voidD.54 fD.2 ()
{
  struct dim3D.5160 D.38860;

;;   basic block 2, loop depth 0
  [main.cu:3:17] D.38860 = *.LC1D.41734;
  [main.cu:3:30] return;
;;    succ:       EXIT

}
"""
ORIGINAL = "TARGET_EXPR <D.38860, {.xD.5098=512, .yD.5099=1, .zD.5100=1}>"


def test_a_dim3_from_the_constant_pool_has_the_value_that_the_earlier_dump_gives(tmp_path):
    (tmp_path / "1.2.ssa").write_text(SSA)
    (tmp_path / "1.2.original").write_text(ORIGINAL)
    (unit,) = Dumps(tmp_path).units()

    (store,) = unit.function("_Z1fv").blocks["2"].statements

    assert isinstance(store.value, Load) and isinstance(store.value.address, Global)
    assert unit.initial(store.value.address.symbol).content.parts == {"x": 512, "y": 1, "z": 1}


def test_a_member_that_is_filled_twice_from_the_pool_gets_each_value_in_turn(tmp_path):
    member = "->blockDimD.6385 = "
    stores = f"config_2(D){member}*.LC1D.41734;\n  [main.cu:4:17] config_2(D){member}*.LC2D.41735;"
    (tmp_path / "1.2.ssa").write_text(SSA.replace("D.38860 = *.LC1D.41734;", stores))
    (tmp_path / "1.2.original").write_text(
        "".join(
            f"(voidD.55) (configD.7{member}*(struct dim3D.5240 &) &TARGET_EXPR <D.{x}, {{.xD.5098={x}}}>) >>>>>;\n"
            for x in (512, 64)
        )
    )
    (unit,) = Dumps(tmp_path).units()

    stores = unit.function("_Z1fv").blocks["2"].statements

    assert [unit.initial(it.value.address.symbol).content.parts["x"] for it in stores] == [512, 64]


@pytest.mark.parametrize(
    ("declaration", "field"),
    [
        ("const struct plan * const p_1;", "p_1->threadsD.9"),  # C
        ("voidD.54 * _1;", "MEM[(struct planD.8 *)_1].threadsD.9"),  # after `new`
        ("static struct planD.8 _ZZ1fvE3allD.7[16];", "_ZZ1fvE3allD.7[2].threadsD.9"),
    ],
)
def test_a_field_is_known_by_its_struct(declaration, field):
    text = SSA.replace("struct dim3D.5160 D.38860;", declaration).replace(
        "D.38860 = *.LC1D.41734", f"{field} = 1"
    )
    (store,) = parse_function(text).blocks["2"].statements
    assert (store.address.step, store.address.owner) == ("threads", "plan")
