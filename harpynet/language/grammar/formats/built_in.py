"""The English rules that every grammar has: numbers, ordinals, durations, times and spelling.
Two more stand for any speech.

They are JSGF, in which a tag names an operation of `values` in place of a slot.
"""

import functools
import string

from harpynet.language.grammar.formats.jsgf import parse_jsgf
from harpynet.language.grammar.graph import FREE_WORDS
from harpynet.language.grammar.rules import (
    Choice,
    Expansion,
    Reference,
    Repeat,
    Rule,
    Series,
    Tagged,
    Words,
    computed,
    walk,
)
from harpynet.text.number_words import say_amount, say_ordinal

NAMES = "NUMBER", "ORDINAL", "DURATION", "TIME", "SPELLING", "DICTATION", "GARBAGE"
_SOURCE = "the built-in rules"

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


def built_in_rule(name: str) -> Rule | None:
    return _rules()[name] if name in NAMES else None


@functools.cache
def _rules() -> dict[str, Rule]:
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
    rules = parse_jsgf(f"#JSGF V1.0; grammar built_in;{text}", _SOURCE).rules
    for rule in rules.values():
        rule.body = _with_operations(rule.body)
        names = (node.name for node, *_ in walk(rule.body) if isinstance(node, Reference))
        rule.uses = {name: rules[name] for name in names}
    for word in FREE_WORDS:
        name = word.strip("<>").upper()
        rules[name] = Rule(name, True, Words([word]), _SOURCE, 0, {})
    return rules


def _with_operations(node: Expansion) -> Expansion:
    if isinstance(node, Tagged):
        return computed(_with_operations(node.part), node.name)
    if isinstance(node, Series | Choice):
        node.parts = [_with_operations(part) for part in node.parts]
    elif isinstance(node, Repeat):
        node.part = _with_operations(node.part)
    return node
