kind: hl_gauss
atoms: 61
v_min: -5.0
v_max: 10.0
spread: 0.75  # of the bell curve, in bins
