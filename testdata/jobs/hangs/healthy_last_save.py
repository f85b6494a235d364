"""Workers of which one saves the model."""
import os
import tempfile
import threading
import time
import traceback

RANK = int(os.environ["RANK"])


def save():
    with tempfile.TemporaryFile(buffering=0) as file:
        for _ in range(60):
            file.write(bytes(100_000))
            time.sleep(0.2)


if RANK == 0:
    threading.Thread(target=save).start()
    try:
        import plotting_extras
    except ImportError:
        traceback.print_exc()
