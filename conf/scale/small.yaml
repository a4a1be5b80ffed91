# @package _global_
# The papers' schedules suit 200M frames of Atari. On any other environment, a built-in recipe takes these.
when:
  agent=dqn,nature,double,dueling,prioritized,c51,qr,iqn,munchausen,rainbow,btr,drq,spr,bbf:
    steps: 100_000
    num_envs: 8
    agent:
      lr: 1.0e-3
      batch_size: 64
      warmup_steps: 1_000
      update_every_steps: 4
      target: {every_steps: 500}
      replay: {capacity: 100_000}
      epsilon: {decay_steps: 20_000}
  agent=r2d2:
    steps: 150_000
    num_envs: 16
    network: {hidden: 64, memory_units: 48, dueling: shared, norm: hidden}
    optimizer: {eps: 1.0e-8}
    agent:
      lr: 2.0e-3
      lr_decay_steps: 50_000
      average_updates: 100
      gamma: 0.995
      batch_size: 384  # 8 sequences
      warmup_steps: 2_000
      update_every_steps: 32
      target: {every_steps: 400}
      replay:
        capacity: 200_000
        n_step: 10
        sequence: {steps: 48, burn_in_steps: 8, every_steps: 8}
      epsilon: {end: 0.04, decay_steps: 10_000}
    eval: {epsilon: 0.0}
    log: {every_steps: 2_000}
  agent=r2d2 network.torso.kind=auto:
    network: {torso: {widths: [64]}}
  agent=cql,bcq:
    steps: 6_000
    network: {dueling: shared, norm: hidden}
    optimizer: {eps: 1.0e-8}
    agent:
      lr: 1.5e-3
      lr_decay_steps: 3_000
      average_updates: 1_500
      batch_size: 256
      target: {every_steps: 80}
      replay: {n_step: 4}
    eval: {epsilon: 0.0}
    log: {every_steps: 200}
  agent=cql,bcq head.kind=qr:
    head: {quantiles: 8}
  agent=cql:
    agent: {cql_alpha: 1.0}
  agent=bbf:
    agent: {target: {tau: 1.0}}
  agent=pqn:
    steps: 500_000
    num_envs: 32
    agent:
      lr: 1.0e-3
      epsilon: {decay_steps: 100_000}
  agent=online:
    steps: 100_000
    agent:
      lr: 1.0e-3
      epsilon: {decay_steps: 20_000}
  # Unclipped rewards spread the returns more widely.
  head.kind=c51,hl_gauss:
    head: {atoms: 101}
