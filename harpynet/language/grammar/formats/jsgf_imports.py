"""Reads a JSGF file and those that it imports, and ties each rule name to its rule."""

import codecs
import functools
import re
import string
import zipfile
from pathlib import Path

from harpynet.errors import InputError
from harpynet.language.grammar.formats.jsgf import JsgfFile, parse_jsgf
from harpynet.language.grammar.graph import FREE_WORDS
from harpynet.language.grammar.lists import Lists
from harpynet.language.grammar.rules import (
    BUILT_IN,
    Choice,
    Expansion,
    ListReference,
    Numbers,
    Reference,
    Repeat,
    Rule,
    Series,
    Tagged,
    Words,
    computed,
    walk,
)
from harpynet.storage.files import (
    ENCODINGS,
    GRAMMAR,
    UNICODE,
    PathLike,
    decode_text,
    read_unpacked,
    reading,
)
from harpynet.text.number_words import ENGLISH
from harpynet.text.spoken import say_amount, say_ordinal

_SUFFIXES = (".gram", ".jsgf", ".jsg")
_DECLARED_ENCODING = re.compile(rb"\s*#JSGF[ \t]+[^\s;]+[ \t]+([\w.-]+)", re.IGNORECASE)


def read_grammar_text(path: PathLike) -> str:
    with reading(path):
        if Path(path).is_file() and zipfile.is_zipfile(path):
            raise InputError(f"{path}: is not a grammar; give a compiled network as --network")
    data = read_unpacked(path, GRAMMAR)
    declared = _DECLARED_ENCODING.match(data)
    return decode_text(
        data, path, _encodings(declared[1].decode(), path) if declared else ENCODINGS
    )


def _encodings(declared: str, path: PathLike) -> tuple[str, ...]:
    """Editors save a file anew and leave its JSGF header, so Unicode is tried first."""
    try:
        name = codecs.lookup("iso2022_jp" if declared == "JIS" else declared).name
    except LookupError:
        raise InputError(
            f"{path}:1: cannot be read as {declared}, the encoding in its header; "
            "save it as UTF-8 with the header '#JSGF V1.0;'"
        ) from None
    if name.startswith(("utf", "ascii")):
        return ENCODINGS
    return (name,) if name.startswith("iso2022") else (*UNICODE, name)  # that would pass for ASCII


def load_rules(
    text: str, path: PathLike, lists: Lists, may_import: bool = True
) -> tuple[list[Rule], list[Rule]]:
    """The public rules of the file at `path`, which holds `text`, and all the rules loaded."""
    main = parse_jsgf(text, str(path))
    if main.imports and not may_import:
        line = main.imports[0].line
        raise InputError(f"{path}:{line}: only a file can import; put all the rules in the text")
    library = _Library(main, lists, may_import)
    for file in library.files:  # grows as imports are found
        library.link(file)
    public = [rule for rule in main.rules.values() if rule.public]
    if not public:
        raise InputError(f"{path}: has no public rule; write 'public' before the rule to be spoken")
    return public, [rule for file in library.files for rule in file.rules.values()]


class _Library:
    """The files read so far. Each is read once, so imports may form cycles."""

    def __init__(self, main: JsgfFile, lists: Lists, may_import: bool) -> None:
        self.files, self._lists, self._may_import = [main], lists, may_import
        self._by_path = {Path(main.path).resolve(): main}

    def link(self, file: JsgfFile) -> None:
        imported: dict[str, set[Rule]] = {}
        for statement in file.imports:
            grammar, _, name = statement.name.rpartition(".")
            try:
                rules = self._public_rules(file, grammar, name)
            except LookupError as error:
                place = f"{file.path}:{statement.line}"
                raise InputError(f"{place}: cannot import <{statement.name}>: {error}") from None
            for rule in rules:
                for prefix in ("", f"{grammar}.", f"{grammar.rpartition('.')[2]}."):
                    imported.setdefault(prefix + rule.name, set()).add(rule)
        for rule in file.rules.values():
            for node, *_ in walk(rule.body):
                if isinstance(node, ListReference):
                    place = f"{file.path}:{node.line}"
                    rule.uses[node.name] = self._lists.rule(node.list_name, place)
                elif isinstance(node, Reference) and node.name not in rule.uses:
                    try:
                        rule.uses[node.name] = self._look_up(file, imported, node.name)
                    except LookupError as error:
                        raise rule.error(f"<{node.name}> is {error}", node.line) from None

    def _look_up(self, file: JsgfFile, imported: dict[str, set[Rule]], full_name: str) -> Rule:
        grammar, _, name = full_name.rpartition(".")
        if full_name in file.rules:
            return file.rules[full_name]
        if name in file.rules and grammar in (file.name, file.name.rpartition(".")[2]):
            return file.rules[name]
        if len(found := imported.get(full_name, ())) > 1:
            paths = " and ".join(sorted(rule.path for rule in found))
            raise LookupError(f"defined in {paths}; put its grammar's full name before it")
        if found:
            return next(iter(found))
        if grammar and name != "*":  # a fully qualified name needs no import
            try:
                return self._public_rules(file, grammar, name)[0]
            except LookupError as error:
                raise LookupError(f"not defined: {error}") from None
        if rule := built_in_rule(full_name, self._lists.language):
            return rule
        for known in ("NULL", "VOID", *file.rules, *imported, *_BUILT_IN_NAMES):
            if known.casefold() == name.casefold():
                raise LookupError(f"not defined; letter case matters, so write <{known}>")
        raise LookupError("not defined; define or import it")

    def _public_rules(self, importer: JsgfFile, grammar: str, name: str) -> list[Rule]:
        file = self._find(importer, grammar)
        if name == "*":
            return [rule for rule in file.rules.values() if rule.public]
        if name not in file.rules:
            raise LookupError(f"{file.path} has no rule <{name}>; check the name")
        if not file.rules[name].public:
            raise LookupError(f"<{name}> is private to {file.path}; make it public")
        return [file.rules[name]]

    def _find(self, importer: JsgfFile, grammar: str) -> JsgfFile:
        if grammar == importer.name:
            return importer
        if not self._may_import:
            raise LookupError("only a file can use another grammar; put all the rules in the text")
        parts = grammar.split(".")
        if not all(re.fullmatch(r"[\w$-]+", part) for part in parts):  # so never a path
            raise LookupError("name a grammar and a rule, as in <numbers.digit> or <numbers.*>")
        folder = Path(importer.path).parent
        package_root = folder.joinpath(*[".."] * importer.name.count("."))
        stems = [folder.joinpath(*parts), folder / grammar, package_root.joinpath(*parts)]
        for stem in [*stems, folder / parts[-1]]:
            for suffix in _SUFFIXES:
                with reading(path := Path(f"{stem}{suffix}")):
                    if path.is_file():
                        return self._read(path)
        raise LookupError(f"there is no {parts[-1]}.gram or {parts[-1]}.jsgf; put it in {folder}/")

    def _read(self, path: Path) -> JsgfFile:
        key = path.resolve()
        if key not in self._by_path:
            self._by_path[key] = parse_jsgf(read_grammar_text(path), str(path))
            self.files.append(self._by_path[key])
        return self._by_path[key]


# ── Built-in rules ────────────────────────────────────────────────────────────────────────────────
# The English rules that every grammar has: numbers, ordinals, durations, times and spelling.
# Two more stand for any speech.
#
# They are JSGF, in which a tag names an operation of `values` in place of a slot.

_BUILT_IN_NAMES = "NUMBER", "ORDINAL", "DURATION", "TIME", "SPELLING", "DICTATION", "GARBAGE"
_OTHER_NUMBERS = range(10_000)  # those of <NUMBER> in a language other than English

_RULES = """
public <NUMBER> = /19/ <size> | /1/ ((minus | negative):-1 <size>) {product};
<size> = /18/ <whole> | /1/ (<whole> (and a half):0.5) {sum}
       | /1/ ((<whole> point | point:0) <digit>+) {decimal};
<whole> = /1/ zero:0 | /20/ <to_999>
        | /1/ (((<teen> | (<ten> <unit>) {sum}) hundred:100) {product} [[and] <to_99>]) {sum}
        | /3/ (<thousands> [[and] <to_999>]) {sum}
        | /1/ (<millions> [<thousands>] [[and] <to_999>]) {sum};
<thousands> = ((/9/ <to_999> | /1/ a:1) thousand:1000) {product};
<millions> = ((/9/ <to_999> | /1/ a:1) million:1000000) {product};
<to_999> = /4/ <to_99> | /1/ (<hundreds> [[and] <to_99>]) {sum};
<hundreds> = ((/9/ <unit> | /1/ a:1) hundred:100) {product};
<to_99> = <unit> | <teen> | (<ten> [<unit>]) {sum};
<digit> = /9/ <unit> | /1/ (zero | oh):0;

public <ORDINAL> = /18/ <to_99th> | /1/ (<hundreds> [and] <to_99th>) {sum}
                 | /1/ ([<unit>] hundredth:100) {product};
<to_99th> = /3/ <plain_ordinal> | /1/ (<ten> <unit_ordinal>) {sum};

public <DURATION> = (/1/ <days> [[and] <hours>]
                  | /3/ <hours> [[and] <minutes>] [[and] <seconds>]
                  | /4/ <minutes> [[and] <seconds>] | /2/ <seconds>) {sum};
<days> = (<amount> (day | days):86400) {product} [(and a half):43200];
<hours> = /9/ (<amount> (hour | hours):3600) {product} (/9/ <NULL> | /1/ (and a half):1800)
        | /1/ ([a] quarter [of an] hour):900 | /0.5/ (three quarters of an hour):2700;
<minutes> = (<amount> (minute | minutes):60) {product} (/9/ <NULL> | /1/ (and a half):30);
<seconds> = (<amount> (second | seconds):1) {product};
<amount> = /15/ <to_999> | /1/ zero:0 | /2/ (a | an):1 | /1/ (half [a | an] | a half):0.5
         | /1/ (<to_99> (and a half):0.5) {sum}
         | /1/ ((<to_99> | zero:0) point <digit> [<digit>]) {decimal};

public <TIME> = (/12/ <hour> [o'clock | <minute>] <half_of_day>
              | /4/ <offset> <hour> <half_of_day>
              | /1/ [<offset>] ((noon | midday):720 | midnight:0)
              | /2/ <late_hour> [hundred [hours] | o'clock | <minute>]
              | /1/ (oh | zero) (<unit> (<NULL>):60) {product}
                    (hundred [hours] | <minute>)) {clock};
<minute> = /1/ (oh | zero) <unit> | /5/ <from_10_to_59>;
<offset> = (<distance> (past | after):1 | <distance> (to | before | till):-1) {product}
         | (half past):30;
<distance> = ([a] quarter):15 | (five:5 | ten:10 | twenty:20 | (twenty five):25)
           | <to_29> (minute | minutes);
<half_of_day> = /3/ (<NULL>):either
              | /2/ (/6/ am | /1/ a.m | /3/ in the morning):am
              | /2/ (/6/ pm | /1/ p.m | /3/ in the (afternoon | evening)):pm
              | /1/ (at night | tonight):night;

public <SPELLING> = (/26/ <letter> | /9/ <unit> | /1/ zero:0)+ {letters};
"""


def built_in_rule(name: str, language: str) -> Rule | None:
    """Raises LookupError, with the remedy, if the language lacks it."""
    if name not in _BUILT_IN_NAMES:
        return None
    if language == ENGLISH or f"<{name.lower()}>" in FREE_WORDS:
        return _built_in_rules()[name]
    if name != "NUMBER":
        raise LookupError("built in only for English; define it, with ranges such as (0..59)")
    return Rule(name, True, Numbers(_OTHER_NUMBERS), BUILT_IN, 0, {})


@functools.cache
def _built_in_rules() -> dict[str, Rule]:
    def cardinals(numbers: range | list[int], scale: int = 1) -> str:
        return " | ".join(f"({say_amount(n)[0]}):{n * scale}" for n in numbers)

    def ordinals(numbers: range | list[int]) -> str:
        return " | ".join(f"{say_ordinal(str(n))[0]}:{n}" for n in numbers)

    tables = {
        "unit": cardinals(range(1, 10)),
        "teen": cardinals(range(10, 20)),
        "ten": cardinals(range(20, 100, 10)),
        "to_29": cardinals(range(1, 30)),
        "from_10_to_59": cardinals(range(10, 60)),
        "hour": cardinals(range(1, 13), 60),
        "late_hour": cardinals([0, *range(13, 24)], 60),
        "unit_ordinal": ordinals(range(1, 10)),
        "plain_ordinal": ordinals([*range(1, 20), *range(20, 100, 10)]),
        "letter": " | ".join(string.ascii_lowercase),
    }
    text = _RULES + "".join(f"<{name}> = {body};\n" for name, body in tables.items())
    rules = parse_jsgf(f"#JSGF V1.0; grammar built_in;{text}", BUILT_IN).rules
    for rule in rules.values():
        rule.body = _with_operations(rule.body)
        names = (node.name for node, *_ in walk(rule.body) if isinstance(node, Reference))
        rule.uses = {name: rules[name] for name in names}
    for word in FREE_WORDS:
        name = word.strip("<>").upper()
        rules[name] = Rule(name, True, Words([word]), BUILT_IN, 0, {})
    return rules


def _with_operations(node: Expansion) -> Expansion:
    if isinstance(node, Tagged):
        return computed(_with_operations(node.part), node.name)
    if isinstance(node, Series | Choice):
        node.parts = [_with_operations(part) for part in node.parts]
    elif isinstance(node, Repeat):
        node.part = _with_operations(node.part)
    return node
