# @package agent.features
kind: tetris
