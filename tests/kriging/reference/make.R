# Writes answers.json: what gstat and nlme give for ln(zinc) in the Meuse data.
# Run `Rscript make.R` in this folder. Needs gstat, sp, nlme and jsonlite.
suppressMessages({library(sp); library(gstat); library(nlme); library(jsonlite)})
data(meuse); data(meuse.grid)
meuse$sqrt_dist <- sqrt(meuse$dist); meuse.grid$sqrt_dist <- sqrt(meuse.grid$dist)
meuse$z <- log(meuse$zinc)
columns <- c("x", "y", "sqrt_dist", "ffreq")
# Cells off the whole-metre lattice, so that no two samples tie for the last place in a window.
cells <- meuse.grid[seq(7, 3103, by = 200), columns]
cells$x <- cells$x + 0.37; cells$y <- cells$y + 0.11
targets <- rbind(cells, meuse[c(1, 80), columns])
spatial <- function(table) { coordinates(table) <- ~ x + y; table }
formula_of <- function(drift) reformulate(c("1", drift), "z")

families <- c(Exp = "exponential", Sph = "spherical", Gau = "gaussian", Mat = "matern",
              Exc = "stable", Cir = "circular")
as_ours <- function(model) {
  parts <- lapply(which(model$model %in% names(families)), function(i) {
    part <- list(family = families[[as.character(model$model[i])]], partial_sill = model$psill[i],
                 scale = model$range[i], azimuth = model$ang1[i], ratio = model$anis1[i])
    if (model$model[i] %in% c("Mat", "Exc")) part$shape <- model$kappa[i]
    part
  })
  list(nugget = sum(model$psill[model$model == "Nug"]), structures = parts)
}

lags <- function(drift = character(), cressie = FALSE, azimuths = NULL, tolerance = NULL) {
  arguments <- list(formula_of(drift), spatial(meuse), cutoff = 1500.5, width = 1500.5 / 10,
                    cressie = cressie)
  arguments$alpha <- azimuths; arguments$tol.hor <- tolerance
  found <- do.call(variogram, arguments)
  options <- list(drift = I(drift), cutoff = 1500.5, n_lags = 10,
                  estimator = if (cressie) "cressie" else "matheron")
  options$azimuths <- azimuths; options$tolerance <- tolerance
  list(options = options, pairs = found$np, distance = found$dist, semivariance = found$gamma)
}
empirical <- list(
  matheron = lags(), cressie = lags(cressie = TRUE), drift = lags(c("sqrt_dist", "ffreq")),
  directional = lags(azimuths = c(0, 45, 90, 135)),
  narrow = lags("sqrt_dist", TRUE, c(30, 120), 15))

fit <- function(start, drift = character(), fixed = NULL, ...) {
  found <- fit.variogram(variogram(formula_of(drift), spatial(meuse)), start, ...)
  list(drift = I(drift), fixed = fixed, variogram = as_ours(found), misfit = attr(found, "SSErr"))
}
fits <- list(
  spherical = fit(vgm(0.6, "Sph", 900, 0.05)), exponential = fit(vgm(0.6, "Exp", 400, 0.05)),
  circular = fit(vgm(0.6, "Cir", 800, 0.05)),
  drift = fit(vgm(0.2, "Exp", 300, 0.05), "sqrt_dist"),
  matern = fit(vgm(0.6, "Mat", 200, 0.05, kappa = 1.5), fixed = list(shape = 1.5)),
  nugget = fit(vgm(0.6, "Sph", 900, 0.1), fixed = list(nugget = 0.1), fit.sills = c(FALSE, TRUE)))

kriged <- function(model, drift = character(), nmax = Inf, maxdist = Inf, error = 0) {
  full <- if (error > 0) vgm(error, "Err", 0, add.to = model) else model
  found <- krige(formula_of(drift), spatial(meuse), spatial(targets), full, nmax = nmax,
                 maxdist = maxdist, debug.level = 0)
  list(variogram = as_ours(model), drift = I(drift), neighbors = nmax, radius = maxdist,
       error_variance = error, mean = found$var1.pred, variance = found$var1.var)
}
plain <- vgm(0.59, "Sph", 900, 0.05)
tilted <- vgm(0.3, "Exp", 500, 0.05, anis = c(35, 0.4))
nested <- vgm(0.1, "Gau", 150, anis = c(120, 0.7), add.to = tilted)
kriging <- list(
  ordinary = kriged(plain), drift = kriged(plain, "sqrt_dist"),
  categorical = kriged(tilted, c("sqrt_dist", "ffreq")),
  interaction = kriged(tilted, "sqrt_dist*ffreq"),
  anisotropic = kriged(tilted), nested = kriged(nested, "sqrt_dist"),
  matern = kriged(vgm(0.5, "Mat", 200, 0.02, kappa = 1.3)),
  stable = kriged(vgm(0.5, "Exc", 300, 0.02, kappa = 1.4)),
  circular = kriged(vgm(0.5, "Cir", 800, 0.02)), no_nugget = kriged(vgm(0.5, "Exp", 300)),
  error = kriged(plain, "sqrt_dist", error = 0.03),
  local = kriged(plain, nmax = 12), local_drift = kriged(plain, "sqrt_dist", nmax = 20),
  local_nested = kriged(nested, "sqrt_dist", nmax = 24),
  local_categorical = kriged(tilted, c("sqrt_dist", "ffreq"), nmax = 110),
  local_error = kriged(plain, nmax = 16, error = 0.03),
  radius = kriged(plain, maxdist = 500),
  radius_and_count = kriged(tilted, "sqrt_dist", nmax = 20, maxdist = 600))

restricted <- function(structure, family, scale, drift) {
  found <- gls(formula_of(drift), meuse, structure(c(scale, 0.2), ~ x + y, nugget = TRUE))
  shape <- unname(coef(found$modelStruct$corStruct, unconstrained = FALSE))
  part <- list(family = family, partial_sill = found$sigma^2 * (1 - shape[2]), scale = shape[1])
  list(drift = I(drift), variogram = list(nugget = found$sigma^2 * shape[2], structures = list(part)),
       estimate = unname(coef(found)), standard_error = unname(sqrt(diag(vcov(found)))))
}
reml <- list(
  exponential = restricted(corExp, "exponential", 200, "sqrt_dist"),
  gaussian = restricted(corGaus, "gaussian", 200, "sqrt_dist"),
  spherical = restricted(corSpher, "spherical", 450, "sqrt_dist"),
  categorical = restricted(corExp, "exponential", 200, c("sqrt_dist", "ffreq")))

versions <- sapply(c("gstat", "nlme"), function(p) format(packageVersion(p)), simplify = FALSE)
answers <- list(versions = versions, targets = as.list(targets), empirical = empirical,
                fits = fits, kriging = kriging, reml = reml)
write_json(answers, "answers.json", auto_unbox = TRUE, digits = NA, pretty = TRUE, na = "null",
           null = "null")
