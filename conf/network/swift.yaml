# A third of the Nature CNN's arithmetic. Its layers cover every row and column of 84x84.
torso:
  kind: cnn
  layers: [[32, 4, 4], [48, 3, 2], [48, 4, 2]]  # channels, kernel, stride
hidden: 256
