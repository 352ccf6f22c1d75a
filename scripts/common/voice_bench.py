"""The model, clips and lists on which voice control is measured."""

import logging
import random
from importlib.resources import files

from common import speech_sets as sets
from harpynet import Recognizer, load_model


class Bench:
    def __init__(self, data, model, step=1):
        logging.disable(logging.WARNING)
        self.data, self.model, self.step = data, load_model(model), step
        self.coffee = data / "grammars" / "coffee.jsgf"

    def load(self, name):
        return sets.load(self.data, name, self.step)

    def recognizer(self, **options):
        return Recognizer(self.model, jobs=1, **options)


def made_up_names(recognizer, count):
    """Other ones each time, so that no cache has them."""
    words = [word for word in recognizer.model.pronouncer().words() if word.isalpha()]
    return [" ".join(random.sample(words, 2)) for _ in range(count)]


def home_sentences(language="en"):
    return files("home_assistant_intents") / "speech_to_phrase" / f"{language}.json"


def home_lists(recognizer):
    """200 names by their domain, and the lists that Home Assistant's sentences need."""
    names = made_up_names(recognizer, 200)
    domains = {domain: names[n::4] for n, domain in enumerate(["light", "cover", "fan", "lock"])}
    given = {f"name.{domain}": own for domain, own in domains.items()}
    return domains, given | {"area": ["den"], "floor": ["attic"]}
