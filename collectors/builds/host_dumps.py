"""Have the host compilers leave their view of the code, with no change to a build file or to the device code."""

import re
from collections.abc import Mapping
from pathlib import Path

DUMP_SUFFIX = ".ssa"
ORIGINAL_SUFFIX = ".original"  # on aarch64, only this dump has the value of a constant dim3
FULL = "full"  # once the folder has this file, only nvcc's sources are dumped
# What a build says when it cannot take these flags.
REFUSAL = re.compile(
    r"fdump-tree|toplevel-reorder|embed-bitcode|llvm\.embedded|\.rodata.*undefined reference|boundwatch_\w+/cc1"
)
_DUMP = "-fdump-tree-ssa-lineno-asmname-uid-blocks"
# gcc takes no flags from the environment, but looks for its compiler proper in COMPILER_PATH first.
_COMPILER_PROPER = f"""#!/bin/sh
here=${{0%/*}}
COMPILER_PATH=$BOUNDWATCH_COMPILER_PATH
[ -n "$COMPILER_PATH" ] || unset COMPILER_PATH
real=$("$COLLECT_GCC" -print-prog-name="${{0##*/}}")
name= previous= is_from_nvcc=
for argument; do
  case $argument in
    "{_DUMP}=$here"/*) is_from_nvcc=1 ;;
    -E | -fdump-tree-ssa* | --output-pch*) exec "$real" "$@" ;;
    *.c | *.C | *.cc | *.cpp | *.cxx | *.c++)
      [ -z "$name" ] && [ "$previous" != -include ] && [ -f "$argument" ] && name=${{argument##*/}} ;;
  esac
  previous=$argument
done
[ -z "$is_from_nvcc" ] && [ -e "$here/{FULL}" ] && exec "$real" "$@"
dump=$here/$$.$PPID.$name{DUMP_SUFFIX}
set -- "$@" "{_DUMP}=$dump"
case $real in */aarch64*) set -- "$@" "-fdump-tree-original-uid=${{dump%{DUMP_SUFFIX}}}{ORIGINAL_SUFFIX}" ;; esac
exec "$real" "$@"
"""


def with_host_dumps(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """gcc writes a dump for each source into the folder. clang puts its bitcode into each object."""
    # nvcc starts the host compiler through a shell, whose process ids give each dump a name of its own.
    # The second flag keeps constants such as a global dim3 in the object, where their values can be read.
    # With the third, even a gcc that prefers its own cc1plus to COMPILER_PATH's tells us its target.
    for_gcc = f"-Xcompiler={_DUMP}={folder}/$$.$PPID{DUMP_SUFFIX},-fno-toplevel-reorder,-B{folder}/"
    for_clang = (
        "s/^-fdump-tree-.*/-Qunused-arguments/ x-fno-toplevel-reorder "
        "+-Qunused-arguments +-Xclang +-fembed-bitcode=bitcode +-fno-discard-value-names ^-gline-tables-only"
    )
    for name in ("cc1", "cc1plus"):
        (folder / name).write_text(_COMPILER_PROPER)
        (folder / name).chmod(0o755)
    own_path = env.get("COMPILER_PATH", "")
    return {
        **env,
        "NVCC_APPEND_FLAGS": f"{env.get('NVCC_APPEND_FLAGS', '')} {for_gcc}".strip(),
        "CCC_OVERRIDE_OPTIONS": f"{env.get('CCC_OVERRIDE_OPTIONS') or '#'} {for_clang}",
        "COMPILER_PATH": f"{folder}:{own_path}".rstrip(":"),
        "BOUNDWATCH_COMPILER_PATH": own_path,
        # A cache's hit would leave no dump.
        "CCACHE_DISABLE": "1",
        "SCCACHE_RECACHE": "1",
    }
