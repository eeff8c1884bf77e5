"""The numbers of sampled locations at which a method changes."""

# Up to this many, the likelihood is searched from several starts.
THOROUGH_UP_TO = 250
# From this many, whole fits run side by side in threads. Smaller ones mostly run Python code.
THREADED_FITS_FROM = 300
# From this many, validation lets several test samples share one training set.
SHARED_FOLDS_FROM = 400
# Up to this many, each parameter set of the default model has its own variogram.
OWN_VARIOGRAMS_UP_TO = 400
# Up to this many, the likelihood is exact. Beyond, it is Vecchia's approximation.
EXACT_LIKELIHOOD_UP_TO = 600
# Above this many, a second structure is tried. Fewer can seldom tell two scales apart.
NESTED_ABOVE = 600
# Up to this many, each prediction uses all samples.
ALL_UP_TO = 1_000
# Up to this many, the trend of a moving window is exact.
EXACT_TREND_UP_TO = 1_500
# From this many, the likelihood's trials run in threads.
THREADED_TRIALS_FROM = 2_000
# Above this many, the variogram's form is chosen on a part of the samples, the pilot, and the
# default model has no splice.
PILOT_ABOVE = 12_000
