"""Rank 0 samples from the model, token by token, asleep as if waiting for a device."""
import time

from team import RANK, Team

END = 0


def forward(tokens):
    time.sleep(0.04)
    return (len(tokens) + 1) % 300


def generate():
    tokens = [1]
    while True:
        token = forward(tokens)
        if token == END:
            break
        tokens.append(token)
        yield token


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 0:
        print("sample:", len(list(generate())), "tokens")
