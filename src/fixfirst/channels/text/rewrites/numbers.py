"""The step that reads a number out of its dress and writes it as the column does."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from itertools import product

from fixfirst.channels.text.rewrites.steps import Step
from fixfirst.tables.numbers import read_digits

_NUMBER = re.compile(
    r"(?:(?<![\w.])-)?(?:\d{1,3}(?:[ '\u00a0]\d{3})+\b|\d+|(?<![\w.])(?=\.\d))(?:[.,]\d+)*(?:[eE][+-]?\d+)?"
)
_CLOCK = re.compile(r"(?i)(?:pt)?(\d+) ?(?:h[a-z]*\.?,? ?(?:(\d+) ?(?:m[a-z]*\.?)?)?|:(\d\d))")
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


@dataclass(frozen=True)
class Number(Step):
    style: Style
    reading: str = "."  # the decimal mark; or "clock" for hours and minutes as minutes; or "multiple" for 5k
    shift: int = 0  # the power of ten to multiply by
    place: int = 0  # which number of the text
    among: int = 1

    def __call__(self, text: str) -> str:
        number = _read(text, self.reading, self.place, self.among)
        return text if number is None else self.style.write(number.scaleb(self.shift))

    def guard(self, text: str) -> str:
        """The dress to the letter, for "5 kg" and "5 g" are not alike."""
        return re.sub(r"\d+", "9", re.sub(r"(?<=\d),\d{3}(?=,)", "", text.lower()))

    @property
    def claim(self) -> str:
        if self.reading == "clock":
            return "is in hours where it should be in minutes"
        example = self.style.write(Decimal("1234.5" if self.style.least else 1234))
        return f"has numbers that should be written like {example!r}"

    @property
    def price(self) -> float:
        style = self.style
        choices = (style.decimals is not None, style.least, style.width, style.thousands, self.shift, self.among > 1)
        dress = (self.reading != style.point) + math.sqrt(len(style.before + style.after))
        return 0.6 + 0.15 * sum(map(bool, choices)) + 0.1 * dress

    def sql(self, cell: str) -> str | None:
        if self != Number(Style()):
            return None
        return rf"text(number(regexp_extract(replace({cell}, ',', ''), '^[^\d.-]*(-?[\d.]*\d)\D*$', 1)))"


def _read(text: str, reading: str, place: int, among: int) -> Decimal | None:
    if len(text) > LONGEST:
        return None
    if reading == "clock":
        clock = _CLOCK.fullmatch(text)
        return Decimal(60 * int(clock[1]) + int(clock[2] or clock[3] or 0)) if clock else None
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


def numbers(seen: str, truth: str) -> Iterator[Number]:
    written = list(_NUMBER.finditer(truth))
    among = len(_NUMBER.findall(seen))
    if len(written) != 1 or not 1 <= among <= 4 or len(truth) - len(written[0][0]) > 12:
        return
    digits, before, after = written[0][0], truth[: written[0].start()], truth[written[0].end() :]
    dressed = not _NUMBER.fullmatch(seen)
    readings = [(".", 0), (",", 0), ("clock", 0), ("multiple", 0), *((".", p) for p in (-3, -2, 2, 3) if dressed)]
    for point in ".,"[: 1 + ("," in digits)]:
        whole, _, fraction = digits.lstrip("-").partition(point)
        if len(fraction) > 9 + NOISE:
            continue
        gaps = set(re.sub(r"\d", "", whole)) or ({""} if len(whole) > 3 else {"", ","} - {point})
        widths = {len(whole)} if whole.startswith("0") and len(whole) > 1 else {0}
        precisions = {
            (None, 0),
            (None, min(len(fraction), 1)),
            (min(len(fraction), 9),) * 2,
            (min(len(fraction), 9), 0),
        }
        for (reading, shift), place in product(readings, range(among)):
            for (decimals, least), width, gap in product(sorted(precisions, key=str), widths, sorted(gaps)):
                style = Style(decimals, least, width, gap, point, before, after)
                step = (
                    Number(style, reading, shift) if reading == "clock" else Number(style, reading, shift, place, among)
                )
                if step(seen) == truth:
                    yield step
