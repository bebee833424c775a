"""Works out `FUNCTION A B` on each line of stdin with Python's decimals, by the manual's rules."""

import sys
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal, setcontext

PRECISION = 38


def rounded(value: Decimal, places: int, rounding: str) -> Decimal:
    if value:
        places = min(places, PRECISION - 1 - value.adjusted())
    return value.quantize(Decimal(1).scaleb(-places), rounding)


def read(text: str) -> Decimal:
    value = Decimal(text)
    return value if value or value.adjusted() < 0 else Decimal(0)


def calculate(function: str, left: str, right: str) -> str:
    a, b = read(left), read(right)
    are_whole = all(text.lstrip("-").isdigit() for text in (left, right))
    if function in ("round", "round_half_even"):
        return spelt(rounded(a, int(b), ROUND_HALF_UP if function == "round" else ROUND_HALF_EVEN))
    if function == "divide":
        if not b:
            return "refused"
        return spelt(a // b if are_whole else rounded(a / b, 18, ROUND_HALF_UP).normalize())
    exact = {"add": a + b, "subtract": a - b, "multiply": a * b}[function]
    if are_whole:
        return spelt(exact) if -(2**127) <= exact < 2**127 else "refused"
    return spelt(rounded(exact, -int(exact.as_tuple().exponent), ROUND_HALF_UP))


def spelt(value: Decimal) -> str:
    return format(value if value else abs(value), "f")


if __name__ == "__main__":
    setcontext(Context(prec=500, rounding=ROUND_DOWN))
    for line in sys.stdin:
        print(calculate(*line.split()))
