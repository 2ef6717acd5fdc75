"""Parse one function of a GIMPLE dump."""

import re
from collections.abc import Iterable
from functools import lru_cache

from collectors.facts.launch_site import Place
from collectors.launches.host_code.arithmetic import IntType
from collectors.launches.host_code.ir import (
    OPAQUE,
    UNKNOWN_EXPR,
    ZEROS_EXPR,
    Assign,
    Block,
    Call,
    Case,
    Expr,
    Forget,
    Function,
    Global,
    Load,
    Local,
    Member,
    Op,
    Parameter,
    Phi,
    Statement,
    Store,
    Text,
    Var,
)
from collectors.launches.host_code.symbols import base_variant
from collectors.launches.host_code.text import last_parentheses, split_list

_LOCATION = re.compile(r"\[(?:([^\[\]]*(?:\[[^\[\]]*\][^\[\]]*)*):)?(\d+):\d+(?: discrim \d+)?\] ")
_PLAIN_LOCATION = re.compile(r"\[[^\[\]:]*+:[\d:]++(?: discrim \d+)?\] ")  # most are, and it is far faster
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_UID = re.compile(r"D\.\d+")
_DECLARED = re.compile(r"([\w.$#]*D\.\d+|[\w.$#]*_\d+)(?:\(D\))?(?:\[[^\]]*\])*(?: \[value-expr.*)?;?$")
_BLOCK = re.compile(r"\n;;   basic block (\d+)[^\n]*")
_NUMBER = re.compile(r"-?\d+B?")
_REAL = re.compile(r"-?\d\.\d+(?:e[-+]\d+)?")
_SSA = re.compile(r"[\w.$#<>]*_\d+(?:\(D\))?(?:\(ab\))?")
_ROOT = re.compile(
    r"(<retval>(?:D\.\d+)?(?!_)|[\w.$#]*?D\.\d+(?![\w]))|([\w.$#<>]*?_\d+(?:\(D\))?(?:\(ab\))?)(?=->|$|\)|\])"
)
_STEP = re.compile(r"(\.|->)([\w.$#]*?)(D\.\d+)|\[([^\[\]{}]+)\]")
_MEMORY = re.compile(
    r"MEM(?: <.*?>)? ?\[\(.*?[*&](?: const)?(?: \{ref-all\})?\)([^\[\] ]+)( \+ [^\]]+)?\]|\(\*([^()]+(?:\(D\))?)\)"
)
_BINARY = re.compile(r"(\S+) (\S{1,5}) (\S+)")
_NAMED_OP = re.compile(r"(MIN|MAX|ABS)_EXPR <(.*)>")
_CAST = re.compile(r"\(.*\) (\S+)")
_CALL = re.compile(r"(OBJ_TYPE_REF\(.*\)|\S+) \((.*)\)(?:;(?: \[[^\]]*\])*)?")
_ASSIGNMENT = re.compile(r" =(?:\{v\})? ")
_CASE = re.compile(r"(?:case (-?\d+)(?: \.\.\. (-?\d+))?|default): (\S+)")
_PHI = re.compile(r"# (\S+) = PHI <(.*)>")
_UNWINDS = re.compile(r" resx \d| eh_dispatch \d|__builtin_eh_pointer")
_RESULT = "<retval>"
_LABEL = re.compile(r"((?!__)[A-Za-z_]\w*?)(?:_\d+|D\.\d+)")
_FLOATING = re.compile(r"\b(?:float|double|_Float\d+)D\.\d+ $")
_POINTER = re.compile(r"(.*)[*&] (?:const |restrict )*$")
_STRUCT = re.compile(
    r"(struct|union) ([\w.]*?)(?:D\.\d+)? (?:[*&] (?:const |restrict )*)?$"
)  # C numbers none
_SEEN_AS = re.compile(r"MEM ?\[\((.*?\*)(?: const)?\)\S+\]")
_CHECKED = {".UBSAN_CHECK_ADD": "+", ".UBSAN_CHECK_SUB": "-", ".UBSAN_CHECK_MUL": "*"}

_TYPEDEF = re.compile(r"(?:__)?(u?)int(8|16|32|64)_t")
_TYPES = {
    "bool": (1, False), "_Bool": (1, False), "signed char": (8, True), "unsigned char": (8, False),
    "short int": (16, True), "short unsigned int": (16, False), "unsigned short": (16, False),
    "int": (32, True), "unsigned int": (32, False), "uint": (32, False),
    "long int": (64, True), "long long int": (64, True), "ptrdiff_t": (64, True), "ssize_t": (64, True),
    "long unsigned int": (64, False), "long long unsigned int": (64, False), "unsigned long": (64, False),
    "size_t": (64, False), "sizetype": (64, False),
}  # fmt: skip


def parse_function(text: str) -> Function:
    head, *rest = _BLOCK.split(text)
    signature, _, declarations = head.partition("\n{")
    reader = _Reader(signature.rpartition("\n")[2], declarations.splitlines())
    names, bodies = rest[::2], rest[1::2]
    labels = {
        label: name
        for name, body in zip(names, bodies, strict=True)
        for label in re.findall(r"(?m)^(?:\[.*\] )?([^ ;]\S*):$", body)
    }
    handlers = _handlers(dict(zip(names, bodies, strict=True)), labels.values())
    blocks = {
        name: reader.block(body, following, labels, handlers)
        for name, body, following in zip(names, bodies, [*names[1:], ""], strict=False)
    }
    if blocks:
        blocks[names[0]].statements[:0] = reader.prologue(text)
    return Function(
        [Parameter(it, reader.type_of(it), _label(f"{it}_0")) for it in reader.parameters], blocks
    )


def _handlers(bodies: dict[str, str], labelled: Iterable[str]) -> set[str]:
    """Where exceptions land: labelled blocks that lead straight to a rethrow or a catch."""
    found = set()
    for start in labelled:
        name, seen = start, set()
        while name in bodies and name not in seen and not _UNWINDS.search(bodies[name]):
            seen.add(name)
            jump = re.findall(r"goto <bb (\d+)>", bodies[name])
            name = (jump or _successors(bodies[name]) or [""])[-1] if len(jump) < 2 else ""
        if name in bodies and name not in seen:
            found.add(start)
    return found


def _successors(body: str) -> list[str]:
    return re.findall(r"(?m)^[; ]*(\d+)", body.partition(";;    succ:")[2])


@lru_cache(maxsize=4096)
def _plain(declaration: str) -> str:
    return " ".join(it for it in _UID.sub("", declaration).split() if it not in ("const", "volatile"))


@lru_cache(maxsize=4096)
def _int_type(declaration: str) -> IntType | None:
    name = _plain(declaration)
    if match := _TYPEDEF.fullmatch(name):
        return IntType(int(match[2]), not match[1])
    return IntType(*_TYPES[name]) if name in _TYPES else None


class _Reader:
    def __init__(self, signature: str, declarations: list[str]) -> None:
        listed = split_list(last_parentheses(signature))
        # A parameter goes by its bare name as a value, and by name and number where it is in memory.
        found = [
            match[1] if (match := _DECLARED.search(it, 0 if "[" in it else it.rfind(" ") + 1)) else ""
            for it in listed
        ]
        self.parameters = {_UID.sub("", it) or it or f"#{n}": it for n, it in enumerate(found)}
        self._locals = set(found)
        self._types: dict[str, str] = {}
        for line in (*listed, *declarations):
            start = 0 if "[" in line else line.rfind(" ") + 1
            if line.startswith(("  static ", "  extern ")):
                if match := _DECLARED.search(line := line.partition(" = ")[0]):
                    self._types[match[1]] = line[: match.start()]
            elif match := _DECLARED.search(line, start):
                self._locals.add(match[1])
                kind = self._types[match[1]] = line[: match.start()]
                # The values of two variables of one name are not told apart, so neither are their types.
                if bare := _UID.sub("", match[1]):
                    other = self._types.setdefault(bare, kind)
                    self._types[bare] = kind if _plain(other) == _plain(kind) else ""
        self._returns_struct = bool(re.match(r"(?:const )?struct \S+ (?![*&])", signature))
        self._result_address: str | None = None

    def type_of(self, name: str) -> IntType | None:
        return _int_type(self._declared(name))

    def _declared(self, name: str) -> str:
        name = _name(name)
        return self._types.get(name) or self._types.get(name.rpartition("_")[0], "")

    def prologue(self, text: str) -> list[Statement]:
        statements: list[Statement] = [
            Store(Local(variable), Var(name))
            for name, variable in self.parameters.items()
            if variable and text.count(variable) > 1
        ]
        return statements + ([Assign(self._result_address, Local(_RESULT))] if self._result_address else [])

    def block(self, body: str, following: str, labels: dict[str, str], handlers: set[str]) -> Block:
        block, jumps = Block(), []
        for line in body.splitlines():
            if not line.startswith("  ") or "# DEBUG" in line:
                continue
            location = _LOCATION.search(line) if " (" in line and "] if (" not in line else None
            line = _PLAIN_LOCATION.sub("", _STRING.sub(_shortened, line) if '"' in line else line)
            line = (_LOCATION.sub("", line) if "] " in line else line).strip().rstrip(";")
            if "{CLOBBER" in line:
                if (variable := line.partition(" ")[0]) in self._locals and "(b" not in line:
                    block.statements.append(Forget(variable))
            elif line.startswith("goto <bb "):
                jumps.append(line[9:].partition(">")[0])
            elif line.startswith("goto "):  # to a computed label
                block.condition, block.is_switch = UNKNOWN_EXPR, True
                *targets, block.default = _successors(body) or [""]
                block.cases = [Case(n, n, target) for n, target in enumerate(targets)]
            elif not self._control(block, line, labels):
                place = Place(location[1], int(location[2])) if location and location[1] else None
                block.statements += self._statements(line, place)
        if block.condition is not None and not block.is_switch and len(jumps) == 2:
            block.cases, block.default = [Case(0, 0, jumps[1])], jumps[0]
        elif jumps:
            block.default = jumps[-1]
        elif not block.is_switch and following in (targets := _successors(body)):
            # The only way out of a call that does not return is an exception.
            throws = len(targets) == 1 and following in handlers and _ends_in_call(block)
            block.default = None if throws else following
        return block

    def _control(self, block: Block, line: str, labels: dict[str, str]) -> bool:
        if line.startswith("if ("):
            block.condition, block.tests_a_pointer = self._expression(line[4:-1], None), line.endswith(" 0B)")
        elif line.startswith("switch ("):
            subject, _, cases = line[8:-1].partition(") <")
            block.condition, block.is_switch = self._operand(subject), True
            for low, high, label in _CASE.findall(cases):
                if (target := labels.get(label.rstrip(","))) and low:
                    block.cases.append(Case(int(low), int(high or low), target))
                elif target:
                    block.default = target
        elif line == "return" or line.startswith("return "):
            block.returned = self._operand(line[7:]) if line[7:] else UNKNOWN_EXPR
            # A class is returned through a pointer that the parameter list does not show.
            if self._returns_struct and isinstance(block.returned, Var) and line.endswith("(D)"):
                self._result_address, block.returned = block.returned.name, Load(Local(_RESULT))
        elif match := _PHI.fullmatch(line):
            sources = (it[:-1].rpartition("(") for it in split_list(match[2]))
            values = {at: self._operand(value) for value, _, at in sources}
            block.phis.append(Phi(_name(match[1]), values, _label(_name(match[1]))))
        else:
            return line.startswith(("else", "//", "GIMPLE_NOP", "resx", "eh_dispatch", "#"))
        return True

    def _statements(self, line: str, place: Place | None) -> list[Statement]:
        *targets, source = _ASSIGNMENT.split(line, maxsplit=1)
        target = targets[0] if targets else ""
        name = _name(target) if _SSA.fullmatch(target) else None
        statements: list[Statement] = []
        value: Expr
        if (call := _CALL.fullmatch(source)) and call[1].startswith(
            "."
        ):  # the compiler's own, as for sanitizers
            operands = tuple(self._operand(it) for it in split_list(call[2]))
            if not target or call[1] == ".DEFERRED_INIT":
                return []
            value = Op(_CHECKED.get(call[1], OPAQUE), operands, self.type_of(target))
        elif call and not source.startswith(("(", "MEM", "__asm__")):
            arguments = [self._operand(it) for it in split_list(call[2])]
            callee = self._operand(call[1]) if not call[1].startswith("OBJ_TYPE_REF") else UNKNOWN_EXPR
            callee = callee.address if isinstance(callee, Load) else callee
            statements.append(Call("#result" if target else None, callee, arguments, place))
            if not target:
                return statements
            value = Var("#result")
            value = _as_real(value, self._declared(target))
        elif not target or line.startswith("__asm__"):
            return [Call(None, Global(OPAQUE), self._everything_in(line), place)]
        else:
            value = self._expression(source, name)
        if name:
            return [*statements, Assign(name, value, self.type_of(name), _label(name))]
        address = self._address(target) or Op(OPAQUE, tuple(self._everything_in(target)))
        return [*statements, Store(address, value)]

    def _expression(self, text: str, target: str | None) -> Expr:
        declared = self._declared(target or "")
        if _FLOATING.search(declared):
            if match := _CAST.fullmatch(text):
                return _as_real(self._operand(match[1]), declared, "to_real")
            return _as_real(self._expression(text, None), declared)
        kind = _int_type(declared)
        if " " not in text and (text[0] not in "-~" or _NUMBER.fullmatch(text) or _REAL.fullmatch(text)):
            return self._operand(text)
        if match := _BINARY.fullmatch(text):
            operands = (self._operand(match[1]), self._operand(match[3]))
            if match[2] == "+" and (pointer := _POINTER.match(declared)):
                return Op("advance", (*operands, _size(pointer[1])))
            if not text.startswith(("(", "MEM")):
                return Op(match[2].removesuffix("[ex]"), operands, kind)
        if match := _NAMED_OP.fullmatch(text):
            return Op(match[1].lower(), tuple(map(self._operand, split_list(match[2]))), kind)
        if match := _CAST.fullmatch(text):
            return Op("cast", (self._operand(match[1]),), kind)
        if text[0] in "-~":
            return Op("negate" if text[0] == "-" else "~", (self._operand(text[1:]),), kind)
        return self._operand(text)

    def _operand(self, text: str) -> Expr:
        if _NUMBER.fullmatch(text):
            return int(text.rstrip("B"))
        if _REAL.fullmatch(text):
            return float(text)
        if text == "{}":
            return ZEROS_EXPR
        if text.startswith(('"', '&"')):
            return Text(text.split('"')[1])
        if _SSA.fullmatch(text):
            name = _name(text)
            is_parameter = text.endswith("(D)") and (base := name.rpartition("_")[0]) in self.parameters
            return Var(base if is_parameter else name)
        if (address := self._address(text.removeprefix("&"))) is None:
            return Op(OPAQUE, tuple(self._everything_in(text)))
        # A function's name stands for its address. Reading through such an address gives it again.
        return address if text.startswith("&") else Load(address)

    def _address(self, text: str) -> Expr | None:
        """Of something such as `config->attrs[0].id`."""
        address: Expr
        if text.startswith("*"):
            return self._operand(text[1:]) if _SSA.fullmatch(text[1:]) else None
        if match := _MEMORY.match(text):
            address = self._operand(match[1] or match[3])
            address = Op(OPAQUE, (address,)) if match[2] else address
        elif match := _ROOT.match(text):
            address = self._operand(match[2]) if match[2] else self._variable(match[1])
        else:
            return None
        cast = _SEEN_AS.fullmatch(match[0])
        position, owner = match.end(), _STRUCT.search(f"{cast[1]} " if cast else self._declared(match[0]))
        while step := _STEP.match(text, position):
            # Fields are told apart by name, so those of a union get the same one.
            field = "#union" if owner and owner[1] == "union" else step[2] or step[3]
            address = Member(address, self._operand(step[4]) if step[4] else field, owner and owner[2])
            position, owner = step.end(), owner if step[4] else None
        return address if position == len(text) else None

    def _variable(self, name: str) -> Local | Global:
        if name.startswith(_RESULT):
            return Local(_RESULT)
        is_local = name in self._locals or name.startswith("D.")
        return Local(name, _label(name)) if is_local else Global(base_variant(name.rpartition("D.")[0]))

    def _everything_in(self, text: str) -> list[Expr]:
        """What a statement that we cannot read may depend on, or change."""
        words = re.findall(r"[\w.$#]*?D\.\d+|[\w.$#]*_\d+\b(?:\(D\))?", text)
        variables = [
            self._variable(it) for it in words if "D." in it and (it in self._locals or it.startswith("_Z"))
        ]
        values = [self._operand(it) for it in words if "D." not in it]
        return [*variables, *map(Load, variables), *values]


def _name(ssa: str) -> str:
    return ssa.partition("(")[0]


def _as_real(value: Expr, declared: str, op: str = "real") -> Expr:
    """Rounded to the declared type, if that is a floating one."""
    if not _FLOATING.search(declared):
        return value
    return Op(op, (value,), IntType(32 if "floatD" in declared else 64, True))


def _shortened(string: re.Match[str]) -> str:
    return string[0] if string[0][1:-1].isidentifier() else '""'


@lru_cache(maxsize=4096)
def _label(variable: str) -> str:
    """Its name in the source. The compiler's temporaries have none."""
    return match[1] if (match := _LABEL.fullmatch(variable)) else ""


def _size(element: str) -> int:
    """Of an array's element, or 0 if the dump does not say."""
    return 8 if _POINTER.match(element) else max(kind.bits // 8, 1) if (kind := _int_type(element)) else 0


def _ends_in_call(block: Block) -> bool:
    return bool(block.statements) and isinstance(block.statements[-1], Call)
