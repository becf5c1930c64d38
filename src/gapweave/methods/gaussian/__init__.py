"""The Gaussian expert: each row is linear in its past, plus correlated noise."""
