# @package _global_
# Recipes keep the schedules of their papers.
{}
