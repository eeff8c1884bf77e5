"""Time variograms, kriging and simulation beside their peers.

Our times include the fit, and are taken after a warm-up that loads the compiled code. A peer whose
cost is linear in the cells gets a band of rows of the grid, and its time is scaled up.
"""

from functools import partial

import numpy as np

import geostat_assess as ga
from benchmarks import workloads as w
from benchmarks.harness import agree, alone, gstat, main, report, timed

MODEL = {"family": "Exp", "nugget": w.NUGGET, "partial_sill": w.PARTIAL_SILL, "scale": w.SCALE}
THRESHOLD, REALIZATIONS, CUTOFF = 3.0, 500, 330e3


def band(rows):
    return slice(500, 500 + rows)


def kriging(survey, **options):
    return ga.ExternalDriftKriging(variogram=w.VARIOGRAM, **options).fit(survey.X, survey.y)


def our_map(survey, rows, options):
    ga.predict_grid(kriging(survey, **options), survey.grid.isel(y=band(2)))
    run = timed(lambda: ga.predict_grid(kriging(survey, **options), survey.grid), repeats=3)
    maps = run.answer.isel(y=band(rows))
    return run._replace(answer=[maps.prediction.values.ravel(), maps.sd.values.ravel() ** 2])


def same_maps(ours, peer):
    return agree("mean and variance", np.abs(np.subtract(ours.answer, peer.answer)).max(), 1e-8)


def window():
    survey, rows = w.national(), 100
    tables = {"samples": survey.X.assign(value=survey.y), "cells": survey.cells(band(rows))}
    for neighbors in (32, 64):
        ours = alone(our_map, survey, rows, {"neighbors": neighbors, "trend": "local"})
        peer = gstat("krige", tables, 1000 / rows, neighbors=neighbors, **MODEL)
        report(f"National KED, {neighbors} neighbours", ours, "gstat", peer, same_maps(ours, peer))


def pykrige_map(survey, rows):
    from pykrige import UniversalKriging

    X, cells = survey.X, survey.cells(band(rows))
    drift = {"drift_terms": ["specified"], "specified_drift": [X.a.values, X.b.values]}
    model = UniversalKriging(X.x, X.y, survey.y, **w.VARIOGRAM.to_pykrige(), **drift)
    arrays = [cells.a.values, cells.b.values]
    execute = partial(model.execute, "points", cells.x, cells.y, specified_drift_arrays=arrays)
    return timed(lambda: np.array(execute()), scale=1000 / rows)


def dense():
    survey, rows = w.pilot(), 100
    ours, peer = alone(our_map, survey, rows, {}), alone(pykrige_map, survey, rows)
    report("Pilot KED, all samples", ours, "PyKrige", peer, same_maps(ours, peer))


def our_simulation(survey, rows):
    def run(grid):
        return ga.map_exceedance(kriging(survey, neighbors=32), grid, THRESHOLD, REALIZATIONS)

    shares = run(survey.grid.isel(y=band(rows))).share_draws
    return timed(partial(run, survey.grid))._replace(answer=shares)


def simulation():
    survey, rows = w.national(), 20
    ours = alone(our_simulation, survey, rows)
    tables = {"samples": survey.X.assign(value=survey.y), "cells": survey.cells(band(rows))}
    coefficients = list(kriging(survey, neighbors=32).coefficients_.estimate)
    settings = {"realizations": REALIZATIONS, "threshold": THRESHOLD, "coefficients": coefficients}
    peer = gstat("simulate", tables, 1000 / rows, neighbors=32, **settings, **MODEL)
    mean = agree("mean share", abs(np.mean(ours.answer) - np.mean(peer.answer)), 0.005)
    spread = agree("relative sd", abs(np.std(ours.answer) / np.std(peer.answer) - 1), 0.2)
    report("National, 500 realisations", ours, "gstat", peer, f"{mean}, {spread}")


def our_variogram(survey):
    def run():
        return ga.empirical_variogram(survey.X, survey.y, cutoff=CUTOFF).lags.semivariance.values

    run()
    return timed(run, repeats=5)


def variogram():
    survey = w.national()
    ours = alone(our_variogram, survey)
    peer = gstat("variogram", {"samples": survey.X.assign(value=survey.y)}, cutoff=CUTOFF, **MODEL)
    difference = agree("semivariance", np.abs(ours.answer - peer.answer).max(), 1e-10)
    report("Empirical variogram, 9,000 samples", ours, "gstat", peer, difference)


def our_likelihood(survey):
    def run():
        fit = ga.fit_variogram_reml(
            survey.X, survey.y, "exponential", drift=["a", "b"], neighbors=20
        )
        return fit.nugget, fit.structures[0].partial_sill, fit.structures[0].scale

    run()
    return timed(run, repeats=3)


def gpboost_likelihood(survey):
    import gpboost

    def run():
        options = {"cov_function": "exponential", "gp_approx": "vecchia", "num_neighbors": 20}
        model = gpboost.GPModel(gp_coords=survey.X[["x", "y"]].to_numpy(), **options)
        model.fit(survey.y, np.c_[np.ones(len(survey.y)), survey.X[["a", "b"]]])
        return np.asarray(model.get_cov_pars()).reshape(-1, 3)[0]

    return timed(run, repeats=3)


def likelihood():
    survey = w.national()
    ours, peer = alone(our_likelihood, survey), alone(gpboost_likelihood, survey)
    difference = agree("relative parameter", np.abs(ours.answer / peer.answer - 1).max(), 0.05)
    report("REML, 9,000 samples, 20 neighbours", ours, "GPBoost", peer, difference)


def default_fit(survey):
    ga.OrdinaryKriging().fit(survey.X[:700], np.exp(survey.y[:700]))
    return timed(lambda: str(ga.ExternalDriftKriging().fit(survey.X, np.exp(survey.y)).variogram_))


def large_fit():
    run = alone(default_fit, w.survey(100_000, 700e3))
    print(
        f"| Default fit, 100,000 samples | {run.seconds:.0f} s | | | {run.megabytes:,.0f} | "
        f"{run.answer} |"
    )


if __name__ == "__main__":
    jobs = (window, dense, simulation, variogram, likelihood, large_fit)
    main(__doc__, {job.__name__: job for job in jobs})
