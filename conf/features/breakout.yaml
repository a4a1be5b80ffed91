# @package agent.features
kind: breakout
