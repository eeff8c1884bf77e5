"""What a cluster costs: the same cores as threads of one process, and as workers on loopback."""

import os
from contextlib import nullcontext

import numpy as np
from distributed import Client, LocalCluster

import geostat_assess as ga
from benchmarks import workloads
from benchmarks.harness import agree, machine, timed


def jobs():
    survey = workloads.national()
    model = ga.ExternalDriftKriging(variogram=workloads.VARIOGRAM).fit(survey.X, survey.y)
    X, y = survey.X[:300], survey.y[:300]
    forest = {"rf": ga.named_model("rf", X)}
    return {
        "A million cells": lambda: ga.predict_grid(model, survey.grid).prediction.values,
        "500 realisations of them": lambda: ga.map_exceedance(model, survey.grid, 3).share_draws,
        "A forest's folds": lambda: ga.error_profile(forest, X, y, folds=300).predictions.predicted,
    }


if __name__ == "__main__":
    print(machine(), "| Job | One process | Cluster | Largest difference |", sep="\n")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=os.cpu_count(), **options) as cluster, Client(cluster) as client:
        for name, job in jobs().items():
            runs = []
            for place in (nullcontext(), ga.use_cluster(client)):
                with place:
                    job()
                    runs.append(timed(job))
            same = agree("", np.abs(runs[0].answer - runs[1].answer).max(), 1e-9)
            print(f"| {name} | {runs[0].seconds:.1f} s | {runs[1].seconds:.1f} s |{same} |")
