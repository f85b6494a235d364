"""Join XGBoost's tracker, add up the ranks, print through the tracker and leave.

From XGBoost 2.1 on, rank 1 also signals an error.
"""
import os

import numpy as np
import xgboost as xgb

version = tuple(int(part) for part in xgb.__version__.split(".")[:2])
if version < (1, 7):
    comm, tell = xgb.rabit, xgb.rabit.tracker_print
else:
    comm, tell = xgb.collective, xgb.collective.communicator_print

if version < (2, 1):
    comm.init()
else:
    comm.init(
        dmlc_tracker_uri=os.environ["DMLC_TRACKER_URI"],
        dmlc_tracker_port=int(os.environ["DMLC_TRACKER_PORT"]),
        dmlc_task_id=os.environ["DMLC_TASK_ID"],
    )
rank = comm.get_rank()
total = comm.allreduce(np.array([rank], dtype=np.int32), comm.Op.SUM)[0]
tell("task %s has rank %d of %d, sum %d" % (os.environ["DMLC_TASK_ID"], rank, comm.get_world_size(), total))
if version >= (2, 1) and rank == 1:
    comm.signal_error()
comm.finalize()
