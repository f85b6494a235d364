"""Rank 1 labels prompts through a rate limiter."""
import time

from team import RANK, Team


class Bucket:
    def __init__(self, rate):
        self.rate, self.tokens, self.filled = rate, 0, time.monotonic()

    def refill(self):
        now = time.monotonic()
        self.tokens += (now - self.filled) * self.rate
        self.filled = now

    def acquire(self):
        while self.tokens < 1:
            time.sleep(0.1)
            self.refill()
        self.tokens -= 1


def label(prompts):
    bucket, labels = Bucket(rate=1.5), {}
    for prompt in prompts:
        bucket.acquire()
        labels[prompt] = len(prompt) % 2
    return labels


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 1:
        label(f"prompt {i}" for i in range(20))
