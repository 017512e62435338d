"""The settings that were chosen by trial. `benchmarks.compress_ablation` tests the main ones."""

# Features and bins
MOST_FEATURES = 300
BINS = 128
#: A feature's weight in the distance between rows is this power of its importance.
IMPORTANCE_POWER = 0.25

# Made-up rows
MADE_UP_ROWS = 30_000
MADE_UP_PER_ROW = 20
NEIGHBOURS = 12
#: Each row takes between this share of its cells and all of them from its neighbours.
LEAST_SWAPPED = 0.2
JITTER = 0.6
#: More real rows than this teach a small model nothing new.
MOST_REAL_ROWS = 120_000
#: A fold's student gets this share of the made-up rows.
TRIAL_SHARE = 0.6

# The teacher
KERNEL_ROWS = 4000
KERNEL_RIDGE = 0.03
KERNEL_REACH = 2.0
#: How many rows' worth of evidence holds the blend to the model alone.
BLEND_PULL = 1.0
#: The share of the model's variance by which the teacher may differ from it, beyond noise.
TEACHER_FREEDOM = 0.05
#: With no assistants to steady it, a model is noisiest where it is least sure. The ridge is then
#: this share of the loss's curvature over all rows.
RIDGE_SHARE = 0.02

# Held-out rows
FOLDS = 4
HELD_OUT, HELD_OUT_RARE, MOST_HELD_OUT = 1000, 150, 20_000
#: A named measure has no steadier stand-in, as error has in the Brier score, and so takes more.
HELD_OUT_NAMED = 6000
#: The rise in error is estimated mostly from the Brier score, which is less noisy.
BRIER_SHARE, ERROR_PER_BRIER = 0.7, 0.75
#: Curves are smoothed over sizes within about this factor.
SMOOTHING = 1.4
#: The part of its standard error by which a size must clear the tolerance, and the same for
#: a named measure.
CAUTION, CAUTION_NAMED = 0.5, 1.0
#: Or the part of the largest student's lead over a twin, if that is more.
LEAD_DOUBTED = 0.75
#: The share of the model's variance that a result may miss, beyond what its teacher does.
MOST_DEPARTURE = 0.15

#: Without labels, the default share of a regressor's variance that may be missed.
DEFAULT_DRIFT = 0.01
#: Or else this many times what the largest student misses, up to this regret for a classifier.
OVER_NOISE, MOST_NOISE = 1.25, 0.015
#: With labels, the share of rows above a threshold is left to differ by this part of itself.
SHARE_SLACK = 0.1

# The path through the sizes
GROWTH, SHRINKAGE = 1.6, 0.8
POLISHING_CYCLES = 12
