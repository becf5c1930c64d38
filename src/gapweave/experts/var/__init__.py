"""The vector autoregression: each row is a linear function of earlier rows, plus correlated Gaussian noise."""
