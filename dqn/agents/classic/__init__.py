"""Agents without a network: Q-iteration, and Q-learning with a table or with linear weights."""
