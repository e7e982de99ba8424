"""Forward model, likelihood, random forest, MCMC and neural posterior estimation."""
