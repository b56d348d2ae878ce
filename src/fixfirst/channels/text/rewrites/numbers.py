"""Steps that read a number out of its dress, or compute it from its parts, and write it as the column does."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache, reduce
from itertools import filterfalse, product

from fixfirst.channels.text.rewrites.steps import Step
from fixfirst.tables.moments import MONTH_OF
from fixfirst.tables.numbers import read_digits

_NUMBER = re.compile(
    r"(?:(?<![\w.])-)?(?:\d{1,3}(?:[ '\u00a0]\d{3})+\b|\d+|(?<![\w.])(?=\.\d))(?:[.,]\d+)*(?:[eE][+-]?\d+)?"
)
_PART = re.compile(r"\d+(?:\.\d+)?")
_PLAIN_PARTS = re.compile(r"(\d+) ?[.,] ?(\d+)")
_LONE_LETTER = re.compile(r"(?i)(?<![a-z])[a-z]\d|\d[a-z](?![a-z])")
_SPELT = ("words", "month", "fraction")
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
)
_WORDS = {word: n for n, word in enumerate(f"{_SMALL} eighteen nineteen".split())}
_WORDS |= {word: 10 * n for n, word in enumerate("twenty thirty forty fifty sixty seventy eighty ninety".split(), 2)}  # noqa: SIM905
_RADICES = (12, 14, 16, 24, 60)  # feet, stone, pounds, days, and hours or minutes
_FACTORS = tuple(map(Decimal, ("2.54", "0.3048", "0.0254", "0.45359237", "28.349523125", "0.028349523125", "1.609344")))
_MULTIPLES = {"k": 3, "thousand": 3, "m": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}
NOISE = 14  # significant digits, past which a number shows the rounding of binary arithmetic
LONGEST = 60


@dataclass(frozen=True)
class Style:
    """How a column writes a number."""

    decimals: int | None = None  # None: as many as it takes
    least: int = 0  # decimals, even if they are zeros
    width: int = 0  # of the whole part, padded with zeros
    thousands: str = ""
    point: str = "."
    before: str = ""
    after: str = ""

    def write(self, number: Decimal) -> str:
        if self.decimals is not None:
            number = number.quantize(Decimal(1).scaleb(-self.decimals), ROUND_HALF_UP)
        elif number != number.to_integral_value() and len(short := f"{number:.{NOISE}g}".rstrip("0")) < NOISE - 2:
            number = Decimal(short)
        whole, _, fraction = f"{abs(number):f}".partition(".")
        whole = f"{int(whole):,}".replace(",", self.thousands).zfill(self.width)
        fraction = fraction.rstrip("0").ljust(self.least, "0")
        return f"{self.before}{'-' * (number < 0)}{whole}{self.point * bool(fraction)}{fraction}{self.after}"

    def pattern(self) -> re.Pattern[str]:
        """Of short positive numbers that are written so. It spares most of a column the arithmetic."""
        more = min(6 if self.decimals is None else self.decimals, 6) - self.least
        whole = f"[1-9][0-9]{{0,2}}(?:{re.escape(self.thousands)}[0-9]{{3}})?" if self.width < 2 else "(?!)"
        last = f"(?:[0-9]{{0,{more - 1}}}[1-9])?" if more > 0 else ""
        fraction = f"(?:{re.escape(self.point)}(?=[0-9])[0-9]{{{self.least}}}{last}){'?' * (not self.least)}"
        return re.compile(f"{re.escape(self.before)}(?:{whole}){fraction}{re.escape(self.after)}")


@dataclass(frozen=True)
class _Numeric(Step):
    style: Style

    def guard(self, text: str) -> str:
        """The dress to the letter, for "5 kg" and "5 g" are not alike."""
        return re.sub(r"\d+", "9", re.sub(r"(?<=\d),\d{3}(?=,)", "", text.lower()))

    def miswrites(self, text: str) -> bool:
        number = _read(text, self.style.point, 0, 1)
        return number is not None and self.style.write(number) != text

    def magnitude(self, result: str) -> float | None:
        """On a scale that is logarithmic far from 0."""
        number = _read(result, self.style.point, 0, 1)
        return None if number is None else math.asinh(number)

    @property
    def topic(self) -> str:
        return "number"

    @property
    def cost(self) -> float:
        style = self.style
        choices = (style.decimals is not None, style.least, style.width, style.thousands)
        return 6 + 1.5 * sum(map(bool, choices)) + math.sqrt(len(style.before + style.after))


@dataclass(frozen=True)
class Number(_Numeric):
    reading: str = "."  # the decimal mark; or "multiple" for 5k; or one of `_SPELT`
    shift: int = 0  # the power of ten to multiply by
    place: int = 0  # which number of the text
    among: int = 1

    def __call__(self, text: str) -> str:
        number = _read(text, self.reading, self.place, self.among)
        return text if number is None else self.style.write(number.scaleb(self.shift))

    def changed(self, texts: Iterable[str]) -> list[str]:
        restyles = self.reading == self.style.point and not self.shift
        return super().changed(filterfalse(self.style.pattern().fullmatch, texts) if restyles else texts)

    def guard(self, text: str) -> str:
        return "" if self.reading in _SPELT else super().guard(text)

    def variety(self, text: str) -> str:
        """Rounding loses something. A lone letter that touches the digits may be a slip for one of them."""
        number = _read(text, self.reading, self.place, self.among)
        if (
            self.style.decimals is not None
            and number
            and (last := number.scaleb(self.shift + self.style.decimals)) != int(last)
        ):
            return "rounded"
        return "letter" * bool(self.reading != "multiple" and _LONE_LETTER.search(text))

    def guesses(self, text: str) -> bool:
        return bool(self.shift) or self.among > 1 or self.plausible(text)

    def plausible(self, text: str) -> bool:
        return self.reading not in _SPELT and any(map(str.isalpha, text))

    def sql(self, cell: str) -> str | None:
        if self != Number(Style()):
            return None
        return rf"text(number(regexp_extract(replace({cell}, ',', ''), '^[^\d.-]*(-?[\d.]*\d)\D*$', 1)))"

    @property
    def claim(self) -> str:
        example = self.style.write(Decimal("1234.5" if self.style.least else 1234))
        return f"has numbers that should be written like {example!r}"

    @property
    def cost(self) -> float:
        return super().cost + 1.5 * (bool(self.shift) + (self.among > 1)) + (self.reading != self.style.point)


@dataclass(frozen=True)
class Compound(_Numeric):
    """A quantity in mixed units, such as 5'7", 1h30 or 2 lb 4 oz: `(first * radix + second) * factor`.

    With a radix of 0 it is one number in another unit, such as 165 cm among inches.
    """

    radix: int
    factor: Decimal = Decimal(1)

    def __call__(self, text: str) -> str:
        amount = _amount(_parts(text), self.radix)
        return text if amount is None else self.style.write(amount * self.factor)

    def variety(self, text: str) -> str:
        """A lone number may be in either unit, and a plain decimal may be just that."""
        if _PLAIN_PARTS.fullmatch(text):
            return "plain"
        return re.sub(r"[\d. ]", "", text.lower())[:1] if len(_parts(text)) == 1 else ""

    @property
    def claim(self) -> str:
        return f"is in two units, of which {self.radix} make one" if self.radix else "has numbers in another unit"

    @property
    def cost(self) -> float:
        return super().cost + 1 + 2 * (self.factor != 1) + 3 * (self.radix not in (0, *_RADICES))

    @property
    def identity(self) -> list[object]:
        return [self.style, "clock", 0, 0, 1] if self.radix == 60 and self.factor == 1 else super().identity


def _parts(text: str) -> list[Decimal]:
    plain = _PLAIN_PARTS.fullmatch(text)
    found = plain.groups() if plain else _PART.findall(text) if len(text) <= LONGEST and not text.isdigit() else ()
    return [Decimal(part) for part in found] if len(found) <= 3 and all(len(part) < 10 for part in found) else []


def _amount(parts: list[Decimal], radix: int) -> Decimal | None:
    """In the smallest unit."""
    if not radix or not parts:
        return parts[0] if len(parts) == 1 else None
    if any(part >= radix for part in parts[1:]):
        return None
    return reduce(lambda amount, part: amount * radix + part, parts if len(parts) > 1 else [*parts, Decimal(0)])


@lru_cache(maxsize=1 << 15)  # each round reads a column's numbers again
def _read(text: str, reading: str, place: int, among: int) -> Decimal | None:
    if len(text) > LONGEST:
        return None
    if reading == "month":
        return Decimal(MONTH_OF[text.lower()]) if text.lower() in MONTH_OF else None
    if reading == "words":
        parts = [_WORDS.get(word, -1) for word in re.split("[ -]", text.lower())]
        whole = min(parts) >= 0 and (len(parts) == 1 or (len(parts) == 2 and parts[0] >= 20 > 10 > parts[1]))
        return Decimal(sum(parts)) if whole else None
    if reading == "fraction":
        match = re.fullmatch(r"(?:(\d{1,9})[ -])?(\d{1,3})/([1-9]\d{0,2})", text)
        return match and Decimal(match[1] or 0) + Decimal(match[2]) / Decimal(match[3])
    found = list(_NUMBER.finditer(text))
    if len(found) != among:
        return None
    match = found[place]
    number = read_digits(match[0], "," if reading == "," else ".")
    if number is None or not -20 < number.adjusted() < 18:
        return None
    if among == 1 and re.fullmatch(r"\(.*\)|-\D.*|.*\d-", text):  # an accountant's negatives
        number = -abs(number)
    if reading == "multiple":
        power = _MULTIPLES.get(text[match.end() :].strip(" .").lower())
        return number.scaleb(power) if power and abs(number) < 10**9 else None
    return number


def numbers(seen: str, truth: str) -> Iterator[Step]:
    """The steps that make this correction."""
    written, among = list(_NUMBER.finditer(truth)), len(_NUMBER.findall(seen))
    if len(written) != 1 or among > 4 or len(truth) - len(written[0][0]) > 12:
        return
    dressed = not _NUMBER.fullmatch(seen)
    readings = [(".", 0), (",", 0), ("multiple", 0), *((".", power) for power in (-3, -2, 2, 3) if dressed)]
    for style in _styles(written[0], truth):
        steps: list[Step] = [Number(style, *read, place, among) for read in readings for place in range(among)]
        steps += [Number(style, reading) for reading in _SPELT]
        steps += _compounds(style, seen, _read(truth, style.point, 0, 1))
        yield from (step for step in steps if step(seen) == truth)


def _compounds(style: Style, seen: str, truth: Decimal | None) -> Iterator[Compound]:
    """With a usual radix and factor; or with the radix, or else the factor, that this correction implies."""
    parts = _parts(seen)
    if not parts or not truth or not parts[0]:
        return
    if _PLAIN_PARTS.fullmatch(seen):  # any two numbers are related by some radix or factor
        yield from (Compound(style, radix) for radix in _RADICES)
        return
    implied = (truth - sum(parts[1:])) / parts[0]
    # With a round radix and no unit named, a mark was just dropped from between the digits.
    whole = len(parts) == 2 and implied % 1 == 0 and (implied % 10 or any(map(str.isalpha, seen)))
    radices = {*_RADICES, *([int(implied)] if whole and 1 < implied <= (100 if implied % 10 else 1000) else [])}
    for radix in sorted(radices | {0}):
        factors = [Decimal(1), 1 / Decimal(radix)][: len(parts)] if radix else []
        factors += [*_FACTORS, *(1 / factor for factor in _FACTORS)] if len(parts) > 1 or not radix else []
        factors += [1 / Decimal(r) for r in _RADICES] if not radix else []
        factors += [implied.normalize()] if not radix and 1 < implied < 100 and implied % 1 == 0 else []
        amount = _amount(parts, radix)
        yield from (Compound(style, radix, f) for f in factors if amount is not None and abs(amount * f - truth) <= 0.5)


def _styles(number: re.Match[str], truth: str) -> Iterator[Style]:
    """Those that could have written the truth."""
    digits, before, after = number[0], truth[: number.start()], truth[number.end() :]
    for point in ".,"[: 1 + ("," in digits)]:
        whole, _, fraction = digits.lstrip("-").partition(point)
        gaps = set(re.sub(r"\d", "", whole)) or ({""} if len(whole) > 3 else {"", ","} - {point})
        width, places = len(whole) if whole.startswith("0") and len(whole) > 1 else 0, min(len(fraction), 9)
        precisions = (
            {(None, 0), (None, min(places, 1)), (places, places), (places, 0)} if len(fraction) <= 9 + NOISE else ()
        )
        for (decimals, least), gap in product(sorted(precisions, key=str), sorted(gaps)):
            yield Style(decimals, least, width, gap, point, before, after)
