"""The rules, written as their papers print them, in plain float64 NumPy."""

import numpy as np


def _krum_scores(rows, f):
    neighbours = max(1, len(rows) - f - 2)
    return [
        sum(sorted(np.sum((a - b) ** 2) for j, b in enumerate(rows) if j != i)[:neighbours]) for i, a in enumerate(rows)
    ]


def fedavg(rows, f):
    return rows.mean(0)


def median(rows, f):
    return np.median(rows, 0)


def trimmed_mean(rows, f):
    return np.sort(rows, 0)[f : len(rows) - f].mean(0)


def krum(rows, f):
    return rows[np.argmin(_krum_scores(rows, f))]


def multi_krum(rows, f):
    return rows[np.argsort(_krum_scores(rows, f), kind="stable")[: len(rows) - f]].mean(0)


def distance_trimmed_mean(rows, f):
    return rows[np.argsort([np.sum((rows - row) ** 2) for row in rows])[f : len(rows) - f]].mean(0)


def bulyan(rows, f):
    left, chosen = list(rows), []
    while len(chosen) < len(rows) - 2 * f:
        chosen.append(left.pop(int(np.argmin(_krum_scores(left, f)))))
    chosen = np.array(chosen)
    nearest = np.argsort(np.abs(chosen - np.median(chosen, 0)), 0)[: len(chosen) - 2 * f]
    return np.take_along_axis(chosen, nearest, 0).mean(0)


def geometric_median(rows, f):
    point = rows.mean(0)
    for _ in range(500):
        point = np.average(rows, 0, 1 / np.maximum(np.linalg.norm(rows - point, axis=1), 1e-12))
    return point


def centered_clipping(rows, f, start=0, radius=None):
    point = np.zeros(rows.shape[1]) + start
    for _ in range(3):
        distances = np.linalg.norm(rows - point, axis=1)
        limit = radius or np.sort(distances)[(len(rows) - 1) // 2]
        point = point + ((rows - point) * np.minimum(1, limit / distances)[:, None]).mean(0)
    return point


def caf(rows, f):
    mass, best, least = np.ones(len(rows)), rows.mean(0), np.inf
    while mass.sum() > len(rows) - 2 * f:
        mean = np.average(rows, 0, mass)
        values, vectors = np.linalg.eigh(np.cov(rows.T, aweights=mass, bias=True))
        if values[-1] < least:
            best, least = mean, values[-1]
        spread = ((rows - mean) @ vectors[:, -1]) ** 2 * (mass > 0)
        mass = mass * (1 - spread / spread.max())
    return best


def arc(rows, f):
    norms = np.linalg.norm(rows, axis=1)
    radius = np.sort(norms)[::-1][int(2 * f / len(rows) * (len(rows) - f) + 1e-9)]
    return rows * np.minimum(1, radius / norms)[:, None]


def nnm(rows, f):
    return np.array([rows[np.argsort(np.sum((rows - row) ** 2, 1))[: len(rows) - f]].mean(0) for row in rows])


def fltrust(rows, root):
    norms = np.linalg.norm(rows, axis=1)
    trust = np.maximum(0, rows @ root / norms / np.linalg.norm(root))
    return np.average(rows / norms[:, None] * np.linalg.norm(root), 0, trust)


def fang(rows, f, loss):
    whole = loss(distance_trimmed_mean(rows, f))
    harm = [whole - loss(distance_trimmed_mean(np.delete(rows, site, 0), f)) for site in range(len(rows))]
    return rows[np.argsort(harm, kind="stable")[: len(rows) - f]].mean(0)
