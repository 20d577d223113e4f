"""Subscripts, as sums of atoms with sizes for factors.

Views are composed in this form, so that merging axes and splitting them again leaves no division behind.
"""

from __future__ import annotations

from dataclasses import dataclass

from .sizes import Size, exact_quotient, factor_text, never_negative, plain, size_text


@dataclass(frozen=True)
class Atom:
    """An index, a quotient, a remainder, or any other formula."""

    text: str
    limit: Size | None = None  # if known, the atom is in 0..limit
    operator: str = ""  # of a quotient or a remainder
    dividend: Index | None = None
    divisor: Size = 1


@dataclass(frozen=True)
class Index:
    terms: tuple[tuple[Atom, Size], ...] = ()
    offset: Size = 0

    @staticmethod
    def of(text: str, limit: Size | None = None) -> Index:
        """An index variable, or a formula that can stand beside any operator."""
        return Index(((Atom(text, limit), 1),))

    def __add__(self, other: Index | Size) -> Index:
        if not isinstance(other, Index):
            return Index(self.terms, plain(self.offset + other))
        factors = dict(self.terms)
        for atom, factor in other.terms:
            factors[atom] = plain(factors.get(atom, 0) + factor)
        terms = tuple(term for term in factors.items() if term[1] != 0)
        return Index(terms, plain(self.offset + other.offset))

    def __mul__(self, size: Size) -> Index:
        terms = tuple((atom, plain(factor * size)) for atom, factor in self.terms if size != 0)
        return Index(terms, plain(self.offset * size))

    def __sub__(self, other: Index | Size) -> Index:
        return self + other * -1

    def __str__(self) -> str:
        parts = [_term_text(atom, factor, len(self.terms) == 1) for atom, factor in self.terms]
        if self.offset != 0 or not parts:
            parts.append(size_text(self.offset))
        return " + ".join(parts).replace("+ -", "- ")

    def limit(self) -> Size | None:
        """A size that the index stays below, if it is also known not to be negative."""
        low = high = self.offset
        for atom, factor in self.terms:
            if atom.limit is None:
                return None
            if never_negative(factor):
                high += factor * (atom.limit - 1)
            elif never_negative(-factor):
                low += factor * (atom.limit - 1)
            else:
                return None
        return plain(high + 1) if never_negative(low) else None

    def stays_below(self, size: Size) -> bool:
        limit = self.limit()
        return limit is not None and never_negative(size - limit)

    def divide(self, divisor: Size) -> tuple[Index, Index]:
        """The quotient and the remainder."""
        whole, rest = self._split(divisor)
        if rest.stays_below(divisor):
            return whole, rest
        for _, factor in rest.terms:  # (4 * i + j) // 8 is i // 2, if j < 4
            smaller = exact_quotient(divisor, factor)
            if smaller is not None and factor != 1 and never_negative(factor):
                high, low = rest._split(factor)
                if low.stays_below(factor):
                    quotient, remainder = high.divide(smaller)
                    return whole + quotient, remainder * factor + low
        return whole + rest._quotient(divisor), rest._remainder(divisor)

    def rejoined(self) -> Index:
        """With each `d * (k // d) + k % d` as `k`."""
        for atom, factor in self.terms:
            if atom.operator == "%" and atom.dividend is not None:
                quotient = atom.dividend._quotient(atom.divisor) * (factor * atom.divisor)
                if all(term in self.terms for term in quotient.terms):
                    others = self - quotient - Index(((atom, factor),))
                    whole: Index = others + atom.dividend * factor
                    return whole.rejoined()
        return self

    def _split(self, divisor: Size) -> tuple[Index, Index]:
        """`whole` and `rest`, such that this is `whole * divisor + rest`."""
        quotients = [(atom, exact_quotient(factor, divisor)) for atom, factor in self.terms]
        if isinstance(self.offset, int) and isinstance(divisor, int):
            offset = self.offset // divisor
        else:
            offset = exact_quotient(self.offset, divisor) or 0
        whole = Index(tuple(term for term in quotients if term[1] is not None), offset)
        return whole, self - whole * divisor

    def _lone_atom(self) -> Atom | None:
        return (
            self.terms[0][0] if len(self.terms) == 1 and self.terms[0][1] == 1 and self.offset == 0 else None
        )

    def _quotient(self, divisor: Size) -> Index:
        atom = self._lone_atom()
        if atom and atom.operator == "//" and atom.dividend is not None:
            return atom.dividend._quotient(plain(atom.divisor * divisor))
        limit = self.limit()
        if limit is not None:
            static = isinstance(limit, int) and isinstance(divisor, int)
            limit = -(-limit // divisor) if static else exact_quotient(limit, divisor)
        return self._divided("//", divisor, limit)

    def _remainder(self, divisor: Size) -> Index:
        return self._divided("%", divisor, divisor)

    def _divided(self, operator: str, divisor: Size, limit: Size | None) -> Index:
        dividend = self if self._lone_atom() else f"({self})"
        atom = Atom(f"{dividend} {operator} {factor_text(divisor)}", limit, operator, self, divisor)
        return Index(((atom, 1),))


ZERO = Index()


def _term_text(atom: Atom, factor: Size, alone: bool) -> str:
    text = f"({atom.text})" if atom.operator and not (alone and factor == 1) else atom.text
    if factor != 1 and never_negative(-factor):
        return "-" + (text if factor == -1 else f"{text} * {factor_text(-factor)}")
    return text if factor == 1 else f"{text} * {factor_text(factor)}"
