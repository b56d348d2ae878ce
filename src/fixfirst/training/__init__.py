"""Training on the posterior: multiple imputation, and the fit of the model that the user gets."""
