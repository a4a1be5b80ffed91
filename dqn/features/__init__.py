"""Feature maps φ(s, a) for linear agents, and the numbering of states for tables."""
