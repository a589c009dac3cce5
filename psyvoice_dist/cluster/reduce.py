"""A task for each phoneme scores its predictions and writes its rows; then the patient-level tests."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from psyvoice_dist.cluster.extract import Dataset
from psyvoice_dist.cluster.grid import Design, held_out_predictions
from psyvoice_dist.cluster.schedule import Block
from psyvoice_dist.cluster.workers import Workers
from psyvoice_dist.results.checkpoints import SavedFits, save_table
from psyvoice_dist.results.tokens import FORMAT, Tokens, column_of, name_recordings, token_rows
from psyvoice_dist.settings import Settings
from psyvoice_dist.stats.summaries import Means, Scores, score, visit_means
from psyvoice_dist.stats.verdict import Evidence, examine
from psyvoice_dist.storage import Location
from psyvoice_dist.study.records import Ratings, Study
from psyvoice_dist.vocabulary.phonemes import PHONEMES

Cell = tuple[str, str, int]  # features, model, trees
FitsByFold = dict[int, list[SavedFits]]


@dataclass(frozen=True)
class Reduced:
    """All that the driver holds of a study. It grows with the visits, not with the tokens."""

    means: dict[str, dict[str, Means]]  # by features, then phoneme
    scores: dict[Cell, dict[str, Scores]]
    shuffled: dict[Cell, dict[str, Scores]]


@dataclass(frozen=True)
class _Context:
    design: Design
    settings: Settings
    recordings: pa.Table
    symptoms: tuple[str, ...]
    stage: Location


def reduce_cost_s(datasets: Mapping[str, Dataset], blocks: Sequence[Block], n_visits: int) -> float:
    """Roughly the core-seconds of `reduce`, which reads every token and prediction and sums them by visit."""
    n_tokens = sum(int(counts.sum()) for dataset in datasets.values() for counts in dataset.counts.values())
    n_values = sum(len(each.columns) * len(each.tree_counts) * (each.n_held + n_visits) for each in blocks)
    return 3e-6 * n_tokens + 5e-4 * len(blocks) + 6e-8 * n_values


def reduce(
    workers: Workers,
    study: Study,
    settings: Settings,
    design: Design,
    datasets: Mapping[str, Dataset],
    fits: Sequence[tuple[Block, list[SavedFits]]],
    stage: Location,
) -> Reduced:
    """Also writes `tokens/` and `predictions/` of the main cell under `stage`."""
    by_fold: dict[tuple[str, str, str], FitsByFold] = defaultdict(dict)
    for block, saved in fits:
        by_fold[block.features, block.phoneme, block.model][block.fold] = saved
    symptoms = tuple(symptom.code for symptom in study.ratings.symptoms)
    context = workers.share(_Context(design, settings, name_recordings(study.recordings), symptoms, stage))
    calls = []
    for features, dataset in datasets.items():
        for phoneme in PHONEMES:
            models = settings.model if phoneme in settings.fitted_phonemes else ()
            saved_by_model = {model: by_fold[features, phoneme, model] for model in models}
            calls.append((features, phoneme, dataset.files[phoneme], saved_by_model, context))

    whole = Reduced({}, {}, {})
    for (features, phoneme, *_), part in zip(
        calls, workers.map("reduce", _reduce_phoneme, calls), strict=True
    ):
        means, scores, shuffled = part
        whole.means.setdefault(features, {})[phoneme] = means
        for gathered, own in ((whole.scores, scores), (whole.shuffled, shuffled)):
            for cell, value in own.items():
                gathered.setdefault(cell, {})[phoneme] = value
    return whole


def _reduce_phoneme(
    features: str, phoneme: str, file: Location, saved_by_model: Mapping[str, FitsByFold], context: _Context
) -> tuple[Means, dict[Cell, Scores], dict[Cell, Scores]]:
    design, settings = context.design, context.settings
    tokens = Tokens.read(file)
    visit = design.visit[tokens.recording]

    def write(folder: str, columns: dict[str, pa.Array], **notes: object) -> None:
        rows = token_rows(tokens, phoneme, context.recordings, columns)
        save_table(context.stage / folder / f"{phoneme}.parquet", rows, {"format": FORMAT, **notes})

    if features == settings.features[0]:
        write("tokens", {"spectrum" if features == "ar" else features: column_of(tokens.values)})
    scores, shuffled = {}, {}
    for model, saved in saved_by_model.items():
        for n_trees in settings.tree_counts(model):
            cell = features, model, n_trees
            predictions = held_out_predictions(saved, tokens, design, design.symptom_columns, n_trees)
            scores[cell] = score(predictions, design.ratings[design.symptom_columns], visit)
            if cell != settings.main_cell:
                continue
            named = zip(context.symptoms, predictions, strict=True)
            columns = {symptom: pa.array(values, from_pandas=True) for symptom, values in named}
            write("predictions", columns, features=features, model=model, trees=n_trees)
            if settings.shuffles:
                predictions = held_out_predictions(saved, tokens, design, design.shuffled_columns, n_trees)
                shuffled[cell] = score(predictions, design.ratings[design.shuffled_columns], visit)
    return visit_means(tokens.values, visit, design.ratings.shape[1]), scores, shuffled


def weigh_evidence(
    workers: Workers,
    means: Mapping[str, dict[str, Means]],
    ratings: Ratings,
    settings: Settings,
) -> dict[str, list[Evidence]]:
    """The patient-level tests of every symptom, for each kind of features."""
    shares = np.array_split(range(len(ratings.symptoms)), workers.n_at_once())
    groups = [group.tolist() for group in shares if len(group)]
    shared = {features: workers.share(of_phonemes) for features, of_phonemes in means.items()}
    calls = [(shared[features], ratings, group, settings) for features in means for group in groups]
    parts = iter(workers.map("verdict", examine, calls))
    return {features: [each for _ in groups for each in next(parts)] for features in means}
