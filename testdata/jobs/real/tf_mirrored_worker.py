#!/usr/bin/env python3
"""One worker of a TensorFlow job under MultiWorkerMirroredStrategy.

The last line is "model <hash> rank <r> of <n>". All ranks print the same hash.
"""
import hashlib

import numpy as np
import tensorflow as tf

STEPS = 3

strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank, world = strategy.cluster_resolver.task_id, strategy.num_replicas_in_sync

rng = np.random.RandomState(rank)
x = rng.normal(size=(100, 4)).astype("float32")
y = x @ np.arange(4, dtype="float32")
weights = np.zeros(4, "float32")
for step in range(STEPS):
    error = x @ weights - y
    gradient = strategy.run(lambda: tf.constant(x.T @ error / len(x)))
    weights -= 0.5 * strategy.reduce("MEAN", gradient, axis=None).numpy()
    print(f"step {step + 1}/{STEPS} loss={(error**2).mean():.5f}")

print(f"model {hashlib.sha256(weights.tobytes()).hexdigest()[:12]} rank {rank} of {world}")
