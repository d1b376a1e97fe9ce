"""The constants that every result shares."""

import math

CENTRE = 1500.0
POINTS_PER_LOGIT = 400 / math.log(10)
SIGNIFICANCE = 0.05

# The weak prior, used only where no finite maximum exists: each rating is normal around the centre.
PRIOR_POINTS = 400.0
PRIOR_PRECISION = (POINTS_PER_LOGIT / PRIOR_POINTS) ** 2

RESAMPLE_CHOICES = ("both", "scenario", "annotator", "judgment")
UNITS = ("scenario", "annotator")
MIN_ANNOTATORS = 5  # fewer cannot speak for annotators at large
MIN_RESAMPLES = 20
MAX_RESAMPLES = 1_000_000
MAX_LOOKS = 20
MAX_SET_SIZE = 5
MAX_SYSTEMS = 1_000
