"""Two spirals, from a prefetching thread that quietly runs dry on one rank."""
import queue
import threading

import torch


def spirals(count, generator):
    labels = torch.randint(2, (count,), generator=generator)
    radius = torch.rand(count, generator=generator)
    angle = 7 * radius + torch.pi * labels
    points = radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1)
    return points + 0.04 * torch.randn(count, 2, generator=generator), labels


class Loader:
    def __init__(self, seed, batches):
        self.ready = queue.Queue(maxsize=4)
        threading.Thread(target=self.prefetch, args=(seed, batches), daemon=True).start()

    def prefetch(self, seed, batches):
        generator = torch.Generator().manual_seed(seed)
        for _ in range(batches):
            self.ready.put(spirals(256, generator))

    def load_batch(self):
        return self.ready.get()
