torso:
  kind: cnn
  layers: [[32, 4, 4], [64, 3, 2], [64, 3, 1], [48, 2, 2]]
hidden: 256
