"""Grammars, each into a word automaton and a parser of intents and slots.

JSGF, Rhasspy -> rules -> expansion ---+                +-> determinising -> automaton
FSG, phrases, Vosk, Home Assistant ----+-> tagged graph +-> parsing -> intent, tags
"""
