"""ALE of all 46 features of the rock glacier forest, against PyALE and effector, on one core.

Run: python -m benchmarks.ale
"""

import logging
import time
from types import SimpleNamespace

import effector
import numpy as np
import pandas as pd
import PyALE
from threadpoolctl import threadpool_limits

import geostat_assess as ga
from benchmarks.harness import agree
from benchmarks.rock_glaciers import forest, samples

BINS = 20


def ours(model, X):
    effects = ga.accumulated_local_effects(model, X, bins=BINS, n_jobs=1)
    return [effects.curve(name).iloc[:, 0] for name in X]


def pyale(model, X):
    chance = SimpleNamespace(predict=lambda table: model.predict_proba(table)[:, 1])
    options = {"feature_type": "continuous", "grid_size": BINS, "include_CI": False, "plot": False}
    return [PyALE.ale(X, chance, [name], **options)["eff"] for name in X]


def with_effector(model, X):
    def chance(array):
        return model.predict_proba(pd.DataFrame(array, columns=X.columns))[:, 1]

    ale = effector.ALE(X.to_numpy(), chance, nof_instances="all")
    ale.fit(binning_method=effector.axis_partitioning.Fixed(nof_bins=BINS))
    grids = np.linspace(X.min(), X.max(), BINS + 1).T
    return [pd.Series(ale.eval(i, grid, centering=True), grid) for i, grid in enumerate(grids)]


def largest_difference(curves, others):
    """At the values of `curves`, and apart from a constant, since the centring differs."""
    return max(
        np.ptp(own - np.interp(own.index, other.index, other)) / 2
        for own, other in zip(curves, others, strict=True)
    )


def main():
    logging.disable(logging.INFO)
    X, y = samples()
    X = X.drop(columns=["x", "y"])
    model, seconds, curves = forest().fit(X, y), {}, {}
    contenders = {"ours": ours, "PyALE": pyale, "effector": with_effector}
    for name, function in [*contenders.items()] * 2:
        with threadpool_limits(1):
            start = time.process_time()
            curves[name] = function(model, X)
            seconds[name] = min(seconds.get(name, np.inf), time.process_time() - start)
    print(f"{X.shape[1]} features, {len(X):,} rows, 500 trees, {BINS} bins; best CPU time of 2\n")
    print("| Peer | Ours | Peer | Ratio | Largest difference |\n|---|---|---|---|---|")
    # effector only has bins of equal width, so its curves rest on other steps.
    for name, limit in (("PyALE", 1e-10), ("effector", 0.05)):
        same = agree("in probability", largest_difference(curves["ours"], curves[name]), limit)
        times = f"{seconds['ours']:.2f} s | {seconds[name]:.2f} s"
        print(f"| {name} | {times} | {seconds[name] / seconds['ours']:.1f}x | {same} |")


if __name__ == "__main__":
    main()
