"""The variogram model, empirical variograms and least-squares fitting."""
