"""Time the Meuse KED error profile beside a gstat loop over the same folds.

gstat's cost is linear in the folds, so it gets every fifth one and its time is scaled up.
"""

from functools import partial

import numpy as np

import geostat_assess as ga
from benchmarks.harness import agree, alone, gstat, main, report, timed

MODEL = {"family": "Sph", "nugget": 0.01, "partial_sill": 0.015, "scale": 600}
FEATURES = ["x", "y", "sqrt_dist", "elev"]
EVERY = 5


def our_profile(refit):
    meuse = ga.datasets.load_meuse()
    structure = ga.Structure("spherical", MODEL["partial_sill"], MODEL["scale"])
    variogram = "spherical" if refit else ga.Variogram(MODEL["nugget"], [structure])
    model = ga.ExternalDriftKriging(
        FEATURES, variogram=variogram, transform="none", fit_method="cressie"
    )
    options = {"folds": "all", "refit": "always" if refit else "never"}
    run = partial(ga.error_profile, model, meuse.X[FEATURES], np.log10(meuse.y), 1100, **options)
    run()
    return timed(lambda: run().predictions, repeats=3)


def compare(refit):
    meuse, ours = ga.datasets.load_meuse(), alone(our_profile, refit)
    folds = ours.answer.iloc[::EVERY]
    tables = {"samples": meuse.X[FEATURES].assign(value=np.log10(meuse.y)), "folds": folds}
    peer = gstat("profile", tables, len(ours.answer) / len(folds), refit=refit, **MODEL)
    if refit:  # gstat's fit depends on its starting values, so single folds can differ
        errors = [
            np.sqrt(np.mean((p - folds.observed) ** 2)) for p in (folds.predicted, peer.answer)
        ]
        difference = agree("relative RMSE", abs(errors[0] / errors[1] - 1), 0.02)
    else:
        difference = agree("prediction", np.abs(folds.predicted - peer.answer).max(), 1e-7)
    job = f"Meuse KED profile, {len(ours.answer):,} folds, {'refitted' if refit else 'fixed'}"
    report(job, ours, "gstat", peer, difference)


if __name__ == "__main__":
    main(__doc__, {"fixed": partial(compare, False), "refitted": partial(compare, True)})
