"""What a user can ask for. This module imports nothing heavy, so that `--help` is instant."""

from dataclasses import dataclass

MODELS = ("forest", "sklearn-forest", "svr", "knn", "kernel")
FOREST_MODELS = ("forest", "sklearn-forest")
FEATURES = ("ar", "mfcc")
COVARIATES = ("sex", "age", "site", "device", "rater")


@dataclass(frozen=True)
class Reading:
    """How to read a study folder."""

    ratings: tuple[str, ...] = ()  # rating tables, in place of the folder's `ratings*`
    symptoms: tuple[str, ...] = ()  # none: every item of the three scales that the tables hold
    speaker: str | None = None  # the patient's name in the annotations, or "all"
    covariates: tuple[str, ...] | None = None  # None: those of COVARIATES that the study has
    max_hz: float | None = None


@dataclass(frozen=True)
class Settings:
    """What to compute. A plain run has one value in each of the five lists; a sweep crosses them."""

    features: tuple[str, ...] = ("ar",)
    model: tuple[str, ...] = ("forest",)
    trees: tuple[int, ...] = (100,)
    min_r: tuple[float, ...] = (0.2,)
    max_p: tuple[float, ...] = (0.001,)
    phonemes: tuple[str, ...] = ()  # none: all are fitted, and consonants and fillers can be selected
    folds: int | None = 16  # None: one patient a fold
    seed: int = 0
    shuffles: int = 0
    kernel_tokens: int = 2000
    adapt: bool | None = None  # None: the aligner's default
