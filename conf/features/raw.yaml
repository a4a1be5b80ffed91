# @package agent.features
kind: raw
