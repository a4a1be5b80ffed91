# Convolutions sized to each picture in the observation, and an MLP for all other numbers.
torso:
  kind: auto
  widths: [128]
hidden: 128
