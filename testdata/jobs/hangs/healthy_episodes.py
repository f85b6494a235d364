"""Rank 0 plays evaluation episodes in real time, in silence."""
import random
import time

from team import RANK, Team


class Arm:
    def reset(self):
        self.ticks = 0
        return 0.0

    def step(self, action):
        time.sleep(0.05)  # the control period
        self.ticks += 1
        return action, random.random(), self.ticks == 130


def evaluate(env):
    returns = []
    for _ in range(2):
        observation, done, total = env.reset(), False, 0
        while not done:
            observation, reward, done = env.step(-observation)
            total += reward
        returns.append(total)
    return sum(returns) / len(returns)


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 0:
        evaluate(Arm())
