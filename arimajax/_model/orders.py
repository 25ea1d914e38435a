"""The structure of a model, and its limits."""

from typing import Any, NamedTuple

from arimajax._runtime.inputs import as_integer

MAX_ORDER = 64
MAX_SEASONAL_ORDER = 12
MAX_DIFFERENCES = 4
MAX_SEASONAL_DIFFERENCES = 2
MAX_SEASON = 2016
MAX_LAG = 4096


class Orders(NamedTuple):
    p: int
    d: int
    q: int
    P: int
    D: int
    Q: int
    season: int

    @classmethod
    def parse(cls, order: Any, seasonal_order: Any) -> "Orders":
        order = _unpack(order, 3, "order must be (p, d, q), such as (0, 1, 1)")
        if seasonal_order is None:
            seasonal_order = (0, 0, 0, 1)
        form = "seasonal_order must be (P, D, Q, season_length), such as (0, 1, 1, 12)"
        return cls.checked(*order, *_unpack(seasonal_order, 4, form))

    @classmethod
    def checked(cls, *numbers: Any) -> "Orders":
        names = (*cls._fields[:-1], "season_length")
        plain = MAX_ORDER, MAX_DIFFERENCES, MAX_ORDER
        seasonal = MAX_SEASONAL_ORDER, MAX_SEASONAL_DIFFERENCES, MAX_SEASONAL_ORDER, MAX_SEASON
        limits = zip(numbers, names, plain + seasonal, strict=True)
        orders = cls(*(as_integer(number, name, 0, high) for number, name, high in limits))
        if orders.season < 2 and (orders.P or orders.D or orders.Q):
            raise ValueError(
                f"Seasonal terms need a season_length of 2 or more, such as 12 for monthly data; "
                f"got {orders.season}."
            )
        if orders.longest_lag > MAX_LAG:
            raise ValueError(
                f"A model may reach back at most {MAX_LAG:,} steps, but {orders} reaches back "
                f"{orders.longest_lag:,}. Lower the seasonal orders, or pass Fourier terms as exog."
            )
        return orders._replace(season=max(orders.season, 1))

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """The numbers of AR, MA, seasonal AR and seasonal MA coefficients."""
        return self.p, self.q, self.P, self.Q

    @property
    def lags(self) -> tuple[int, ...]:
        """The lag of each difference."""
        return (1,) * self.d + (self.season,) * self.D

    @property
    def ar_degree(self) -> int:
        return self.p + self.season * self.P

    @property
    def longest_lag(self) -> int:
        return max(self.ar_degree + sum(self.lags), self.q + self.season * self.Q)

    def state_numbers(self, gaps: bool) -> int:
        """Roughly how many numbers the exact filter carries."""
        if gaps:
            return (self.longest_lag + 2) ** 2
        return 3 * max(self.ar_degree, self.q + self.season * self.Q) + 3

    def __str__(self) -> str:
        seasonal = (
            f"({self.P},{self.D},{self.Q})[{self.season}]" if self.P or self.D or self.Q else ""
        )
        return f"ARIMA({self.p},{self.d},{self.q}){seasonal}"


def _unpack(value: Any, count: int, form: str) -> tuple[Any, ...]:
    if isinstance(value, str) or not hasattr(value, "__len__") or len(value) != count:
        raise ValueError(f"{form}; got {value!r}.")
    return tuple(value)
