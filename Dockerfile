# CPU:  docker build -t dqn .
# GPU:  docker build -t dqn --build-arg DQN_TORCH=cuda .    (then run with --gpus all)
# No GPU is visible during a build, so `cuda` is CUDA 13. For a driver below 580, or a card older than
# Turing, use DQN_TORCH=cu126.
FROM python:3.14-slim

# accelerate=compile builds C++ for the CPU, and Triton builds C for a GPU.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*

ARG DQN_TORCH=cpu
# USER lets PyTorch start under `docker run --user`, with an id that has no name.
ENV USER=dqn \
    PIP_NO_CACHE_DIR=1 \
    PYTHONUNBUFFERED=1 \
    PATH=/opt/dqn/.venv/bin:$PATH

WORKDIR /opt/dqn
COPY pyproject.toml README.md ./
COPY scripts/bootstrap.py scripts/
COPY conf conf
COPY dqn dqn
RUN python scripts/bootstrap.py \
    && useradd --create-home --uid 1000 dqn \
    && install -d -o dqn -g dqn /srv/runs

USER 1000
WORKDIR /srv
VOLUME /srv/runs
ENTRYPOINT ["dqn"]
CMD ["train", "env=breakout"]
