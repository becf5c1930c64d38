"""MIM-RBFNN and MIS-RBFNN: sums of Gaussian radial basis functions of time, fitted in stages to the residuals."""
