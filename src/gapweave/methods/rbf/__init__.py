"""MIM-RBFNN and MIS-RBFNN: a sum of Gaussians in time, fitted in stages to what is still unexplained."""
