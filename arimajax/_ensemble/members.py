"""The models that an ensemble is made of."""

import math
from typing import NamedTuple

import numpy as np

from arimajax._model.orders import Orders
from arimajax._model.structure import Structure


class Member(NamedTuple):
    """An ARIMA model, of the seasonally adjusted series unless it has seasonal terms of its own.

    Attributes:
        shares: Its weight beside the others before the history is heard, without a season and with
            one. Where that is 0, it takes no part.
        ar: The value at which its one AR coefficient is held, or NaN if that is estimated.
    """

    name: str
    order: tuple[int, int, int]
    seasonal_order: tuple[int, int, int]
    constant: bool
    shares: tuple[int, int]
    ar: float = math.nan

    @property
    def adjusted(self) -> bool:
        return not any(self.seasonal_order)

    @property
    def free(self) -> int:
        """The number of ARMA coefficients that are estimated."""
        return sum(self.orders(2).sizes) - (not math.isnan(self.ar))

    def share(self, season: int) -> int:
        return self.shares[season > 1]

    def orders(self, season: int) -> Orders:
        return Orders(*self.order, *self.seasonal_order, 1 if self.adjusted else max(season, 2))


# Arrays have a place for each of these, in this order, and so do saved files. None takes logarithms
# or two differences, which are what makes a forecast explode.
MEMBERS = (
    Member("trend", (0, 1, 1), (0, 0, 0), True, (1, 1)),
    Member("damped_trend", (1, 1, 2), (0, 0, 0), False, (1, 1), ar=0.9),
    Member("mean_reversion", (1, 0, 1), (0, 0, 0), True, (1, 1)),
    Member("random_walk", (0, 1, 0), (0, 0, 0), True, (3, 0)),
    Member("seasonal_arma", (0, 1, 1), (1, 0, 1), False, (0, 1)),
    Member("seasonal_difference", (1, 0, 1), (0, 1, 1), True, (0, 1)),
)
# How far the coefficients of every member are padded.
WIDTHS = Orders(1, 0, 2, 1, 0, 1, 1)


def places_of(*seasons: int) -> tuple[int, ...]:
    """The places of the members that take part for any of these season lengths."""
    return tuple(i for i, member in enumerate(MEMBERS) if any(map(member.share, seasons)))


def bounds_of(places: tuple[int, ...], season: int) -> Orders:
    """The orders of a program that holds these members."""
    return Orders(*np.max([MEMBERS[i].orders(season) for i in places], axis=0).tolist())


def structures_of(places: tuple[int, ...], season: int) -> Structure:
    """With an entry for each of these members."""
    rows = [(*MEMBERS[i].orders(season), MEMBERS[i].constant) for i in places]
    return Structure(*np.array(rows, np.int32).T)
