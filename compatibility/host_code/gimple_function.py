"""Parse one function of a GIMPLE dump."""

import re
from collections.abc import Iterable

from collectors.facts.launch_site import Place
from compatibility.host_code.ir import (
    OPAQUE,
    UNKNOWN_EXPR,
    Assign,
    Block,
    Call,
    Case,
    Expr,
    Function,
    Global,
    IntType,
    Load,
    Local,
    Member,
    Op,
    Statement,
    Store,
    Var,
)
from compatibility.host_code.symbols import base_variant
from compatibility.host_code.text import split_list

_LOCATION = re.compile(r"\[(?:([^\[\]]*(?:\[[^\[\]]*\][^\[\]]*)*):)?(\d+):\d+(?: discrim \d+)?\] ")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_UID = re.compile(r"D\.\d+")
_DECLARED = re.compile(r"([\w.$#]*D\.\d+|[\w.$#]*_\d+)(?:\(D\))?(?:\[[^\]]*\])*(?: \[value-expr.*)?;?$")
_BLOCK = re.compile(r"\n;;   basic block (\d+)[^\n]*")
_NUMBER = re.compile(r"-?\d+B?")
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
    return Function(list(reader.parameters), blocks)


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


def _int_type(declaration: str) -> IntType | None:
    name = " ".join(it for it in _UID.sub("", declaration).split() if it not in ("const", "volatile"))
    if match := _TYPEDEF.fullmatch(name):
        return IntType(int(match[2]), not match[1])
    return IntType(*_TYPES[name]) if name in _TYPES else None


class _Reader:
    def __init__(self, signature: str, declarations: list[str]) -> None:
        listed = split_list(_last_parentheses(signature))
        # A parameter goes by its bare name as a value, and by name and number where it is in memory.
        found = [match[1] if (match := _DECLARED.search(it)) else "" for it in listed]
        self.parameters = {_UID.sub("", it) or it or f"#{n}": it for n, it in enumerate(found)}
        self._locals = set(found)
        self._types: dict[str, str] = {}
        for line in (*listed, *declarations):
            if not line.startswith(("  static ", "  extern ")) and (match := _DECLARED.search(line)):
                self._locals.add(match[1])
                self._types[match[1]] = self._types[_UID.sub("", match[1])] = line[: match.start()]
        self._returns_struct = bool(re.match(r"(?:const )?struct \S+ (?![*&])", signature))
        self._result_address: str | None = None

    def prologue(self, text: str) -> list[Statement]:
        statements: list[Statement] = [
            Store(Local(variable), Var(name))
            for name, variable in self.parameters.items()
            if variable and text.count(variable) > 1
        ]
        # Fields are told apart by name, which does not hold in a union.
        unions = [
            Local(name)
            for name, kind in self._types.items()
            if "D." in name and kind.lstrip().startswith("union ")
        ]
        statements += [Call(None, Global(OPAQUE), list(unions))] * bool(unions)
        return statements + ([Assign(self._result_address, Local(_RESULT))] if self._result_address else [])

    def block(self, body: str, following: str, labels: dict[str, str], handlers: set[str]) -> Block:
        block, jumps = Block(), []
        for line in body.splitlines():
            if not line.startswith("  ") or "{CLOBBER" in line or "# DEBUG" in line:
                continue
            location = _LOCATION.search(line)
            line = _LOCATION.sub("", _STRING.sub('""', line)).strip().rstrip(";")
            if line.startswith("goto <bb "):
                jumps.append(line[9:].partition(">")[0])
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
            block.condition = self._expression(line[4:-1], None)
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
            block.phis.append((_name(match[1]), {at: self._operand(value) for value, _, at in sources}))
        else:
            return line.startswith(("else", "//", "GIMPLE_NOP", "resx", "eh_dispatch", "#"))
        return True

    def _statements(self, line: str, place: Place | None) -> list[Statement]:
        *targets, source = _ASSIGNMENT.split(line, maxsplit=1)
        target = targets[0] if targets else ""
        name = _name(target) if _SSA.fullmatch(target) else None
        statements: list[Statement] = []
        if (call := _CALL.fullmatch(source)) and not source.startswith(("(", "MEM", "__asm__")):
            arguments = [self._operand(it) for it in split_list(call[2])]
            callee = self._operand(call[1])
            callee = callee.address if isinstance(callee, Load) else callee
            statements.append(Call(name or "#result", callee, arguments, place))
            value: Expr = Var("#result")
            if name or not target:
                return statements
        elif not target or line.startswith("__asm__"):
            return [Call(None, Global(OPAQUE), self._everything_in(line), place)]
        else:
            value = self._expression(source, name)
        if name:
            return [Assign(name, value)]
        address = self._address(target) or Op(OPAQUE, tuple(self._everything_in(target)))
        return [*statements, Store(address, value)]

    def _expression(self, text: str, target: str | None) -> Expr:
        declared = self._types.get(target or "") or self._types.get((target or "").rpartition("_")[0], "")
        if re.search(r"\b(?:float|double|_Float\d+)D\.\d+ $", declared):
            return Op(OPAQUE, tuple(self._everything_in(text)))
        kind = _int_type(declared)
        if " " not in text and (text[0] not in "-~" or _NUMBER.fullmatch(text)):
            # A global's content comes from the object file as bare bytes, which only a type makes a number.
            is_global = target and text.startswith("_Z")
            return Op("cast", (self._operand(text),), kind) if is_global else self._operand(text)
        if match := _BINARY.fullmatch(text):
            operands = (self._operand(match[1]), self._operand(match[3]))
            if not text.startswith(("(", "MEM", "&")):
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
        if text == "{}":
            return 0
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
        position = match.end()
        while step := _STEP.match(text, position):
            address = Member(address, self._operand(step[4]) if step[4] else step[2] or step[3])
            position = step.end()
        return address if position == len(text) else None

    def _variable(self, name: str) -> Local | Global:
        if name.startswith(_RESULT):
            return Local(_RESULT)
        is_local = name in self._locals or name.startswith("D.")
        return Local(name) if is_local else Global(base_variant(name.rpartition("D.")[0]))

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


def _ends_in_call(block: Block) -> bool:
    return bool(block.statements) and isinstance(block.statements[-1], Call)


def _last_parentheses(text: str) -> str:
    depth = 0
    for position in range(len(text) - 1, -1, -1):
        depth += (text[position] == ")") - (text[position] == "(")
        if not depth:
            return text[position + 1 : -1]
    return ""
