# gstat's side of the benchmarks. Reads tables and settings from the working folder.
suppressMessages({library(sp); library(gstat); library(jsonlite)})
settings <- fromJSON("settings.json")
points <- function(name) {
  table <- read.csv(paste0(name, ".csv"))
  coordinates(table) <- ~ x + y
  table
}
samples <- points("samples")
if (file.exists("cells.csv")) cells <- points("cells")
if (!is.null(settings$family)) model <- with(settings, vgm(partial_sill, family, scale, nugget))

jobs <- list(
  krige = function() {
    map <- krige(value ~ a + b, samples, cells, model, nmax = settings$neighbors, debug.level = 0)
    list(map$var1.pred, map$var1.var)
  },
  # Known coefficients spare gstat a GLS fit to all samples, which would not scale with the cells.
  simulate = function() {
    set.seed(1)
    fields <- krige(value ~ a + b, samples, cells, model, nmax = settings$neighbors,
                    nsim = settings$realizations, beta = settings$coefficients, debug.level = 0)
    unname(colMeans(fields@data > settings$threshold))
  },
  variogram = function() variogram(value ~ 1, samples, cutoff = settings$cutoff)$gamma,
  profile = function() {
    folds <- read.csv("folds.csv")
    distances <- spDists(samples)
    formula <- value ~ sqrt_dist + elev + x + y
    mapply(function(i, buffer) {
      training <- samples[distances[i, ] > buffer + 1e-6, ]
      if (settings$refit) {
        empirical <- variogram(formula, training, cressie = TRUE)
        fitted <- try(suppressWarnings(fit.variogram(empirical, model)), silent = TRUE)
        if (!inherits(fitted, "try-error") && all(fitted$range >= 0)) model <- fitted
      }
      krige(formula, training, samples[i, ], model, debug.level = 0)$var1.pred
    }, folds$sample + 1, folds$buffer)
  },
  # gstat's own starting values and choice among families, by weighted least squares.
  automatic = function() {
    families <- vgm(c("Exp", "Sph", "Gau", "Mat"))
    model <- suppressWarnings(fit.variogram(variogram(value ~ 1, samples), families, fit.kappa = TRUE))
    map <- krige(value ~ 1, samples, cells, model, debug.level = 0)
    list(map$var1.pred, map$var1.var)
  }
)

seconds <- system.time(answer <- jobs[[commandArgs(TRUE)]]())[["elapsed"]]
peak <- as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE)))
write_json(list(seconds = seconds, megabytes = peak / 1024, answer = answer), "result.json",
           auto_unbox = TRUE, digits = NA)
