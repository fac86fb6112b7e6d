"""How providers limit their callers. `refuse` admits a request, or says how long it would have to wait."""

import math
from collections import deque

SLACK = 1e-6


class Limit:
    def refuse(self, now, cost=1):
        return None

    def leave(self):
        """An admitted request has been answered."""


class Bucket(Limit):
    def __init__(self, rate, size):
        self.rate, self.size, self.level, self.at = rate, size, size, -math.inf

    def refuse(self, now, cost=1):
        self.level, self.at = min(self.size, self.level + (now - self.at) * self.rate), now
        if self.level < cost - SLACK:
            return (cost - self.level) / self.rate
        self.level -= cost
        return None


class FixedWindow(Limit):
    def __init__(self, most, seconds):
        self.most, self.seconds, self.used, self.ends = most, seconds, 0, -math.inf

    def refuse(self, now, cost=1):
        if now >= self.ends - SLACK:
            self.used, self.ends = 0, ((now + SLACK) // self.seconds + 1) * self.seconds
        if self.used + cost > self.most:
            return self.ends - now
        self.used += cost
        return None


class SlidingWindow(Limit):
    def __init__(self, most, seconds):
        self.most, self.seconds, self.admitted = most, seconds, deque()

    def refuse(self, now, cost=1):
        while self.admitted and self.admitted[0][0] <= now + SLACK:
            self.admitted.popleft()
        if sum(used for _, used in self.admitted) + cost > self.most:
            return self.admitted[0][0] - now
        self.admitted.append((now + self.seconds, cost))
        return None


class AtOnce(Limit):
    def __init__(self, most):
        self.free = most

    def refuse(self, now, cost=1):
        if not self.free:
            return 0.02
        self.free -= 1
        return None

    def leave(self):
        self.free += 1
