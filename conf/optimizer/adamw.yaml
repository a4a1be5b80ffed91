kind: adamw
eps: 1.0e-8
weight_decay: 0.1
