"""Faults of a cell's text, as in the Raha tables and in open data. Each takes the truth and a random generator."""

import re
import string
import unicodedata
from collections.abc import Callable
from datetime import date
from random import Random

Fault = Callable[[str, Random], str]
KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
SCANNED = {"l": "1", "O": "0", "o": "0", "S": "5", "m": "rn", "B": "8", "I": "l", "e": "c"}
SHORT = {"Street": "St", "Avenue": "Ave", "Road": "Rd", "Drive": "Dr", "Lane": "Ln", "North": "N", "South": "S"}
SHORT |= {"East": "E", "West": "W", "Limited": "Ltd", "Airport": "Arpt", "Municipal": "Muni", "Regional": "Rgnl"}


def typed(text: str, rng: Random) -> str:
    """A letter is dropped, doubled, swapped with the next, or replaced by its neighbour on the keyboard."""
    places = [at for at, char in enumerate(text) if at and char.lower() in string.ascii_lowercase]
    if not places:
        return text
    at = rng.choice(places)
    char, row = text[at], next(row for row in KEYBOARD if text[at].lower() in row)
    near = row[abs(row.index(char.lower()) - 1)]
    near = near.upper() if char.isupper() else near
    rest = text[at + 1 :]
    return text[:at] + rng.choice([rest, char * 2 + rest, rest[:1] + char + rest[1:], near + rest])


def scanned(text: str, rng: Random) -> str:
    places = [at for at, char in enumerate(text) if char in SCANNED]
    return text[: (at := rng.choice(places))] + SCANNED[text[at]] + text[at + 1 :] if places else text


def plain(change: Callable[[str], str]) -> Fault:
    return lambda text, _: change(text)


def sub(pattern: str, *new: str) -> Fault:
    return lambda text, rng: re.sub(pattern, rng.choice(new), text)


def put(*texts: str) -> Fault:
    return lambda _, rng: rng.choice(texts)


def wrap(*forms: str) -> Fault:
    return lambda text, rng: rng.choice(forms).format(text) if text else text


def number(*forms: str) -> Fault:
    return lambda text, rng: rng.choice(forms).format(float(text)) if re.fullmatch(r"-?[\d.]+", text) else text


def dated(*forms: str) -> Fault:
    return lambda text, rng: date.fromisoformat(text).strftime(rng.choice(forms))


def mapped(**others: str) -> Fault:
    return lambda text, rng: rng.choice(others.get(text, text).split("|"))


upper, lower, title = plain(str.upper), plain(str.lower), plain(str.title)
padded = wrap("{} ", " {}", "{}\xa0")
shortened = plain(lambda text: " ".join(SHORT.get(word, word) for word in text.split(" ")))
misdecoded = plain(lambda text: text.encode().decode("latin-1"))
replaced = plain(lambda text: re.sub(r"[^\x00-\x7f]", "\ufffd", text))
unaccented = plain(lambda text: unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode())
surname_first = sub(r"^(.+) (\S+)$", r"\2, \1")
unsorted = plain(lambda text: ", ".join(reversed(text.split(", "))))
bracketed = plain(lambda text: str(text.split(", ")))
in_hours = plain(lambda text: re.sub(r"^(\d+) min", lambda m: "{} hr. {} min.".format(*divmod(int(m[1]), 60)), text))
