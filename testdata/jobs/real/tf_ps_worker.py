#!/usr/bin/env python3
"""Every task of a TensorFlow job under ParameterServerStrategy.

Workers and servers serve until they are stopped. The chief has the workers add
to a variable, and prints "counted <n> on <device>".
"""
import tensorflow as tf

STEPS = 10

resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
if resolver.task_type != "chief":
    tf.distribute.Server(
        resolver.cluster_spec(), job_name=resolver.task_type, task_index=resolver.task_id, protocol="grpc"
    ).join()

strategy = tf.distribute.ParameterServerStrategy(resolver)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
with strategy.scope():
    count = tf.Variable(0)
add = tf.function(lambda: count.assign_add(1, use_locking=True))
for _ in range(STEPS):
    coordinator.schedule(add)
coordinator.join()
print(f"counted {count.numpy()} on {count.device}")
