"""Works out `FUNCTION ARGUMENT...` on each line of stdin with Python's decimals, by the manual's rules."""

import base64
import decimal
import sys
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal, setcontext

PRECISION = 38
ROUNDINGS = {
    "round": ROUND_HALF_UP,
    "round_half_even": decimal.ROUND_HALF_EVEN,
    "floor": decimal.ROUND_FLOOR,
    "ceiling": decimal.ROUND_CEILING,
}


def rounded(value: Decimal, places: int, rounding: str) -> Decimal:
    if value:
        places = min(places, PRECISION - 1 - value.adjusted())
    return value.quantize(Decimal(1).scaleb(-places), rounding)


def read(text: str) -> Decimal:
    value = Decimal(text)
    return value if value or value.adjusted() < 0 else Decimal(0)


def from_bytes(quoted: str, scale: str) -> str:
    digits = int.from_bytes(base64.b64decode(quoted.strip('"')), "big", signed=True)
    return spelt(Decimal(digits).scaleb(-int(scale)))


def calculate(function: str, *arguments: str) -> str:
    if function == "from_bytes":
        return from_bytes(*arguments)
    numbers = [read(text) for text in arguments]
    a, b = numbers[:2]
    are_whole = all(text.lstrip("-").isdigit() for text in arguments)
    if function in ROUNDINGS:
        return spelt(rounded(a, int(b), ROUNDINGS[function]))
    if function in ("min", "max"):
        return spelt(min(numbers) if function == "min" else max(numbers))
    if function.startswith("divide") and not b:
        return "refused"
    if function == "divide_to_places":
        return spelt(rounded(a / b, int(numbers[2]), ROUND_HALF_UP))
    if function == "divide":
        return spelt(a // b if are_whole else rounded(a / b, 18, ROUND_HALF_UP).normalize())
    total = sum(numbers[1:], a)
    exact = {"add": total, "sum": total, "subtract": a - b, "multiply": a * b}[function]
    if are_whole:
        return spelt(exact) if -(2**127) <= exact < 2**127 else "refused"
    return spelt(rounded(exact, -int(exact.as_tuple().exponent), ROUND_HALF_UP))


def spelt(value: Decimal) -> str:
    return format(value if value else abs(value), "f")


if __name__ == "__main__":
    setcontext(Context(prec=500, rounding=ROUND_DOWN))
    for line in sys.stdin:
        print(calculate(*line.split()))
