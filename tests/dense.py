"""An independent oracle: the model as one big Gaussian, in NumPy, with no filter."""

import numpy as np
from scipy import linalg, signal, stats

import arimajax as aj


def polynomial(coefficients, lag):
    out = np.zeros(len(coefficients) * lag + 1)
    out[0], out[lag::lag] = 1, coefficients
    return out


def polynomials(params):
    s = params.season_length
    ar = np.convolve(polynomial(-params.ar, 1), polynomial(-params.seasonal_ar, s))
    ma = np.convolve(polynomial(params.ma, 1), polynomial(params.seasonal_ma, s))
    delta = np.ones(1)
    for lag in [1] * params.d + [s] * params.D:
        delta = np.convolve(delta, polynomial([-1], lag))
    return ar, ma, delta


def autocovariances(ar, ma, count, terms=20_000):
    psi = signal.lfilter(ma, ar, np.eye(1, terms)[0])
    return np.array([psi[k:] @ psi[: terms - k] for k in range(count)])


def solve(params, y, exog=None, future=None, horizon=0):
    """The log-likelihood, nobs, and the means and variances of the forecasts."""
    loglik, nobs, mean, covariance = condition(params, y, exog, future, horizon)
    return loglik, nobs, mean[len(mean) - horizon :], covariance.diagonal()[len(mean) - horizon :]


def condition(params, y, exog=None, future=None, horizon=0):
    """The same, with the mean and covariance of every step from the first one observed.

    y = x beta + start c + total (w + mean), where c holds the unknown starting values. The earliest
    observations that determine c are subtracted out of all the others.
    """
    ar, ma, delta = polynomials(params)
    size = len(y) + horizon
    x = np.zeros((size, 0)) if exog is None else np.vstack([exog, *([future] if horizon else [])])
    errors = np.append(y, np.full(horizon, np.nan)) - x @ params.beta
    first = np.flatnonzero(~np.isnan(errors))[0]
    errors, size = errors[first:], size - first

    total = np.tril(linalg.toeplitz(signal.lfilter([1], delta, np.eye(1, size)[0])))
    start = total[:, : len(delta) - 1]
    observed = np.flatnonzero(~np.isnan(errors))
    pins = []
    for t in observed:
        if start.size and np.linalg.matrix_rank(start[[*pins, t]]) > len(pins):
            pins.append(t)
    weights = start @ np.linalg.pinv(start[pins])
    identified = np.abs(weights @ start[pins] - start).sum(1) < 1e-6
    contrast = total - weights @ total[pins]
    mean = weights @ errors[pins] + contrast.sum(1) * (0 if params.mean is None else params.mean)
    root = contrast @ np.linalg.cholesky(
        params.sigma2 * linalg.toeplitz(autocovariances(ar, ma, size))
    )

    # A QR factorisation of the covariance's root keeps the digits that squaring it would lose.
    rest = np.setdiff1d(observed, pins)
    basis, upper = np.linalg.qr(root[rest].T)
    z = linalg.solve_triangular(upper.T, (errors - mean)[rest], lower=True)
    loglik = stats.norm.logpdf(z).sum() - np.log(np.abs(np.diag(upper))).sum()
    loading, known = root @ basis, np.where(identified, 1, np.nan)
    expected, left = mean + loading @ z + x[first:] @ params.beta, root - loading @ basis.T
    return loglik, len(rest), expected * known, left @ left.T * np.outer(known, known)


def random_coefficients(rng, count, bound=0.85):
    coefficients = np.zeros(0)
    for partial in rng.uniform(-bound, bound, count):
        coefficients = np.append(coefficients - partial * coefficients[::-1], partial)
    return coefficients


def random_params(rng, order, seasonal_order, regressors=0, constant=False):
    (p, d, q), (P, D, Q, s) = order, seasonal_order
    return aj.Params(
        ar=random_coefficients(rng, p),
        ma=-random_coefficients(rng, q),
        seasonal_ar=random_coefficients(rng, P),
        seasonal_ma=-random_coefficients(rng, Q),
        beta=rng.normal(size=regressors),
        sigma2=rng.uniform(0.3, 3),
        mean=rng.normal() if constant else None,
        d=d,
        D=D,
        season_length=s,
    )


def draw(rng, params, length, shape=(), exog=None):
    """Series from the model after a burn-in, made without the package."""
    ar, ma, delta = polynomials(params)
    shocks = rng.normal(scale=np.sqrt(params.sigma2), size=(*shape, length + 500))
    w = signal.lfilter(ma, ar, shocks)[..., 500:] + (0 if params.mean is None else params.mean)
    return signal.lfilter([1], delta, w) + (0 if exog is None else exog @ params.beta)


def smallest_root(coefficients):
    """The least modulus among the roots of 1 + c_1 B + ..."""
    return 1 / max([1e-9, *np.abs(np.roots([1, *coefficients]))])
