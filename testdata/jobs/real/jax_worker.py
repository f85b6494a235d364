#!/usr/bin/env python3
"""One process of a data-parallel JAX job, which gives initialize() no arguments.

The last line is "model <hash> rank <r> of <n>". All ranks print the same hash.
"""
import hashlib

import jax
import numpy as np
from jax.experimental import multihost_utils

STEPS = 3

jax.distributed.initialize()
rank, world = jax.process_index(), jax.process_count()

rng = np.random.RandomState(rank)
x = rng.normal(size=(100, 4)).astype("float32")
y = x @ np.arange(4, dtype="float32")
weights = np.zeros(4, "float32")
for step in range(STEPS):
    error = x @ weights - y
    weights -= 0.5 * multihost_utils.process_allgather(x.T @ error / len(x)).mean(axis=0)
    print(f"step {step + 1}/{STEPS} loss={(error**2).mean():.5f}")

print(f"model {hashlib.sha256(weights.tobytes()).hexdigest()[:12]} rank {rank} of {world}")
