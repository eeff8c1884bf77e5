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
MATERN = ga.Variogram(w.NUGGET, [ga.Structure("matern", w.PARTIAL_SILL, w.SCALE, shape=1.0)])


def band(rows):
    return slice(500, 500 + rows)


def kriging(survey, variogram=w.VARIOGRAM, **options):
    return ga.ExternalDriftKriging(variogram=variogram, **options).fit(survey.X, survey.y)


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


def our_simulation(survey, rows, variogram=w.VARIOGRAM):
    """The time for the whole grid, and the affected shares of a band of rows, or of all."""

    def run(grid):
        model = kriging(survey, variogram, neighbors=32)
        return ga.map_exceedance(model, grid, THRESHOLD, REALIZATIONS).share_draws

    shares = run(survey.grid.isel(y=band(rows or 20)))
    whole = timed(partial(run, survey.grid))
    return whole._replace(answer=shares) if rows else whole


def same_shares(ours, peer, limit_of_sd):
    mean = agree("mean share", abs(np.mean(ours.answer) - np.mean(peer.answer)), 0.005)
    ratio = np.std(ours.answer, ddof=1) / np.std(peer.answer, ddof=1)
    return f"{mean}, {agree('relative sd', abs(ratio - 1), limit_of_sd)}"


def simulation():
    survey, rows = w.national(), 20
    ours = alone(our_simulation, survey, rows)
    tables = {"samples": survey.X.assign(value=survey.y), "cells": survey.cells(band(rows))}
    coefficients = list(kriging(survey, neighbors=32).coefficients_.estimate)
    settings = {"realizations": REALIZATIONS, "threshold": THRESHOLD, "coefficients": coefficients}
    peer = gstat("simulate", tables, 1000 / rows, neighbors=32, **settings, **MODEL)
    report("National, 500 realisations", ours, "gstat", peer, same_shares(ours, peer, 0.2))


def gstlearn_shares(survey, count):
    """The affected shares in `count` realisations. Only the call that draws them is timed."""
    import gstlearn as gl

    samples, step = gl.Db(), float(survey.grid.x[1] - survey.grid.x[0])
    for name, column in survey.X.assign(value=survey.y).items():
        samples[name] = column.to_numpy()
    samples.setLocators(["x", "y"], gl.ELoc.X)
    samples.setLocator("value", gl.ELoc.Z)
    cells = gl.DbGrid.create([survey.grid.sizes[a] for a in "xy"], [step] * 2, [step / 2] * 2)
    for name in "ab":
        cells[name] = survey.grid[name].sortby("y").values.ravel()
    for table in (samples, cells):
        table.setLocators(["a", "b"], gl.ELoc.F)
    structure = {"range": w.SCALE, "sill": w.PARTIAL_SILL, "param": 1.0, "flagRange": False}
    model = gl.Model.createFromParam(gl.ECov.MATERN, **structure)
    model.addCovFromParam(gl.ECov.NUGGET, sill=w.NUGGET)
    model.setDriftIRF(0, 2)
    run = timed(lambda: gl.simulateSPDE(samples, cells, model, count))
    return run._replace(answer=np.mean(cells["SimuSPDE*"] > THRESHOLD, axis=0))


def spde():
    """gstlearn's time is extrapolated from two runs, so that its preparation counts only once."""
    survey, count = w.national(), 50
    ours = alone(our_simulation, survey, None, MATERN)
    one, many = (alone(gstlearn_shares, survey, n) for n in (1, count))
    each = (many.seconds - one.seconds) / (count - 1)
    peer = many._replace(seconds=one.seconds + each * (REALIZATIONS - 1))
    job = "National, 500 realisations, Matérn 1"
    report(job, ours, "gstlearn", peer, same_shares(ours, peer, 0.35))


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
    jobs = (window, dense, simulation, spde, variogram, likelihood, large_fit)
    main(__doc__, {job.__name__: job for job in jobs})
