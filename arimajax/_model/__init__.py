"""Orders, parameters, lag polynomials and constraints."""
