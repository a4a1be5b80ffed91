"""Logged play: reading it from tables and Minari datasets, and writing it there."""
