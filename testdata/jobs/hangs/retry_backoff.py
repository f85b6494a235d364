"""A rank retries a refused connection for ever, and logs each attempt."""
import logging
import socket
import time

from team import CULPRIT, RANK, Team, mark


logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")


def upload_metrics():
    closed = socket.socket()
    closed.bind(("127.0.0.1", 0))
    attempt = 0
    while True:
        try:
            return socket.create_connection(closed.getsockname())
        except OSError as error:
            attempt += 1
            logging.warning("upload failed (%s), attempt %d", error, attempt)
            time.sleep(min(0.2 * attempt, 1.5))


team = Team()
for step in range(1000):
    time.sleep(0.1)
    logging.info("step %d loss %.3f", step, team.average(0.5))
    if step == 20 and RANK == CULPRIT:
        mark()
        upload_metrics()
