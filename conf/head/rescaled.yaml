kind: rescaled
huber_delta: null
eps: 1.0e-3  # of h(x) = sign(x) (√(|x| + 1) - 1) + εx
