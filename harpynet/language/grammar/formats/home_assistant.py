"""Reads Home Assistant's sentences, in YAML or JSON. hassil parses them; `hassil_graph` lays out
what it finds."""

import re
from typing import Any

from harpynet.errors import InputError
from harpynet.language.grammar.graph import TaggedGraph
from harpynet.language.grammar.lists import Lists
from harpynet.text.typed import parse_json

# The key `intents` at the top, with something nested under it.
OPENING = re.compile(
    r"""^["']?intents["']?:(?:[ \t]*+(?:\#.*+)?\n)++[ \t]+\S|\A\s*\{(?s:.*?)"intents"\s*:""",
    re.MULTILINE,
)

# A source file of the intents repository has `data` there. It lacks its intent and rules.
FRAGMENT = re.compile(r"^data:\s(?s:.*?)^[- \t]*sentences:", re.MULTILINE)

# YAML 1.1 reads on, 10:30 and 007 as True, 630 and 7. Here only JSON's spellings have types.
_TYPED = re.compile(r"(?i)true|false|null|~|[-+]?(0|[1-9]\d*)?(\.\d+)?")
_SPOKEN_KEYS = ("sentences", "values", "in", "skip_words", "required_keywords")
_FLAG_KEYS = ("wildcard", "digits", "words", "slot", "ignore_whitespace", "filter_with_regex")
_GUESSED_TAG = re.compile(r"tag:yaml\.org,2002:(bool|int|float|null|timestamp|value)")


def read_home_assistant(text: str, path: str, lists: Lists) -> TaggedGraph:
    from hassil import Intents  # slow to import, and most grammars do without
    from hassil.errors import HassilError
    from hassil.parser import ParseError

    from harpynet.language.grammar.formats.hassil_graph import intents_graph

    document = parse_json(path, text) if text.lstrip().startswith("{") else _parse_yaml(text, path)
    try:
        intents = Intents.from_dict(document)
        _check_lists(document, path)
        return intents_graph(intents, path, lists)
    except InputError:
        raise
    except KeyError as error:
        cause = f"it lacks the key {error}; add it"
    except (ParseError, HassilError) as error:
        cause = f"a template is faulty: {error!s:.120}; match its brackets"
    except RecursionError:
        cause = "a rule or a list uses itself; write it out"
    except (TypeError, ValueError, AttributeError, AssertionError, OverflowError) as error:
        cause = f"{error!s:.120}; check its layout"
    raise InputError(f"{path}: is not as hassil reads it: {' '.join(cause.split())}")


def refuse_fragment(text: str, path: str, lists: Lists) -> TaggedGraph:
    raise InputError(
        f"{path}: is a part of Home Assistant's intents repository, whose intent, lists and rules "
        "are in other files; run `pip install home-assistant-intents`, and give that package's "
        "speech_to_phrase/LANGUAGE.json, which has them together"
    )


def _check_lists(document: Any, path: str) -> None:
    """hassil would take each letter of a lone text for a value."""
    blocks = (block for intent in document["intents"].values() for block in intent["data"])
    for owner in (document, *blocks):
        for name, described in owner.get("lists", {}).items():
            if not isinstance(described.get("values", []), list):
                raise InputError(
                    f'{path}: the values of {name!r:.60} must be a list; write each as - "words"'
                )


def _parse_yaml(text: str, path: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def compose_mapping_node(self, anchor: Any) -> Any:
            """PyYAML would keep the last of a repeated key, and lose what the others hold."""
            node, seen = super().compose_mapping_node(anchor), set()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in seen:
                    problem = f"the key {key.value[:40]!r} is repeated; join the two"
                    raise InputError(f"{path}:{key.start_mark.line + 1}: {problem}")
                seen.add(key.value)
            for key, value in node.value:
                keep_as_typed([key], is_spoken=True)
                if key.value == "expansion_rules" and isinstance(value, yaml.MappingNode):
                    keep_as_typed([rule for _, rule in value.value], is_spoken=True)
                elif key.value not in _FLAG_KEYS:
                    is_list = isinstance(value, yaml.SequenceNode)
                    keep_as_typed(value.value if is_list else [value], key.value in _SPOKEN_KEYS)
            return node

    def keep_as_typed(nodes: list[Any], is_spoken: bool) -> None:
        for node in nodes:
            is_guessed = isinstance(node, yaml.ScalarNode) and _GUESSED_TAG.fullmatch(node.tag)
            if is_guessed and node.value and (is_spoken or not _TYPED.fullmatch(node.value)):
                node.tag = Loader.DEFAULT_SCALAR_TAG

    try:
        return yaml.load(text, Loader)
    except InputError:
        raise
    # A value that does not fit its !!tag raises errors of several kinds.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else path
        cause = " ".join(str(getattr(error, "problem", error)).split())
        raise InputError(
            f"{place}: is not sound YAML ({cause:.120}); indent with spaces, and quote sentences"
        ) from None
