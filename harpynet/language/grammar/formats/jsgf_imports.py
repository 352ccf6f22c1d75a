"""Reads a JSGF file and those that it imports, and ties each rule name to its rule."""

import codecs
import re
import zipfile
from pathlib import Path

from harpynet.errors import InputError
from harpynet.language.grammar.formats import built_in
from harpynet.language.grammar.formats.jsgf import JsgfFile, parse_jsgf
from harpynet.language.grammar.lists import Lists
from harpynet.language.grammar.rules import ListReference, Reference, Rule, walk
from harpynet.storage.files import (
    ENCODINGS,
    GRAMMAR,
    UNICODE,
    PathLike,
    decode_text,
    read_unpacked,
    reading,
)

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
        if rule := built_in.built_in_rule(full_name):
            return rule
        for known in ("NULL", "VOID", *file.rules, *imported, *built_in.NAMES):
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
