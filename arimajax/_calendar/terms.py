"""A term gives each step a code, and the steps with the same code share an effect."""

from collections.abc import Sequence
from typing import NamedTuple

from arimajax._calendar.clock import Integers
from arimajax._runtime.precision import AnyArray

# In cycles. Patterns drift, so an old cycle says less about the next one than a recent one does.
HALF_LIFE = 4
# A season is taken to be smooth if it spans more than this many of the shortest one.
_LONG = 12


class Rules(NamedTuple):
    """How the effects of a term are estimated. Lengths are in steps.

    Attributes:
        window: That of the moving mean which is taken as the level. With 0, there is no term.
        half_life: The age at which a value counts half.
        width: That of a moving mean which smooths the pattern.
        repeats: The steps in a row that share a code, and so count as one value.
        event: Whether code 0 stands for no event, and one occurrence is evidence. The other codes
            are pairs, 1 and 2 and so on, and where effects multiply, one stands in for the other
            until that is seen.
        removed: Whether it is taken out of the series. If not, it is the season that the model of
            the series has, and is only moved to where a count of the steps would expect it.
    """

    window: AnyArray
    half_life: AnyArray
    width: AnyArray = 1
    repeats: AnyArray = 1
    event: AnyArray = False
    removed: AnyArray = True

    @property
    def smooth(self) -> AnyArray:
        return self.width > 1


class Term(NamedTuple):
    name: str  # Terms of one name are reported together.
    codes: Integers
    rules: Rules


def counted_terms(lengths: Sequence[int], steps: Integers) -> list[Term]:
    """Seasons of these lengths, the shortest first, which go by a count of the `steps`."""
    shortest, *longer = lengths
    own = Rules(shortest, HALF_LIFE * shortest, removed=False)
    terms = [Term("season", steps % shortest, own)] * (shortest > 1)
    for length in longer:
        name, codes, age = f"season_{length}", steps % length, HALF_LIFE * length
        if length > _LONG * shortest:
            width = 2 * (length // (4 * _LONG)) + 1
            terms += [Term(name, codes, Rules(length, age, width))]
        terms += [Term(name, codes, Rules(min(length, _LONG * shortest), age))]
    return terms
