"""Looking ahead: Monte Carlo tree search over copies of an environment."""
