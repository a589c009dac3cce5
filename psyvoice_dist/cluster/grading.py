"""Training and grading as tasks: one for each phoneme, each batch of symptoms and each recording."""

from collections.abc import Sequence

import numpy as np

from psyvoice_dist import __version__
from psyvoice_dist.arrays import Bools, Floats, Ints
from psyvoice_dist.cluster.extract import Dataset
from psyvoice_dist.cluster.grid import visit_of_recordings
from psyvoice_dist.cluster.session import Analysis, Session
from psyvoice_dist.digest import digest
from psyvoice_dist.grading import ensemble
from psyvoice_dist.grading.ensemble import Member
from psyvoice_dist.grading.fingerprint import fingerprint, recognised
from psyvoice_dist.grading.grades import Heard
from psyvoice_dist.grading.model import Model, Training
from psyvoice_dist.grading.profile import Profiles, Sums, build_profiles, sum_tokens
from psyvoice_dist.grading.screening import fit_screen
from psyvoice_dist.grading.training import Findings, batches, train_batch
from psyvoice_dist.results.tokens import Tokens
from psyvoice_dist.settings import Settings
from psyvoice_dist.storage import Location
from psyvoice_dist.study.records import Study
from psyvoice_dist.vocabulary.phonemes import CONSONANTS, PHONEMES


def train_model(session: Session, analysis: Analysis, settings: Settings) -> Model:
    """From an aligned study and its ordinary analysis."""
    study, workers, dataset = session.study, session.workers(), analysis.datasets["ar"]
    ratings, selected = study.ratings, _selected_consonants(analysis)
    profiles, _ = _measure(session, dataset, members=[])
    findings = Findings(
        analysis.tables["symptoms"]["verdict"].to_pylist(),
        _held_out_ensemble(study, analysis, selected, settings),
    )
    shared = [workers.share(each) for each in (profiles, ratings, findings)]
    trained = workers.map(
        "train", train_batch, [(*shared, batch, settings.seed) for batch in batches(ratings)]
    )
    entries = {entry.symptom.code: entry for batch in trained for entry, _ in batch}
    graders = {entry.symptom.code: grader for batch in trained for entry, grader in batch if grader}
    graded = {phoneme: [code for code in codes if code in graders] for phoneme, codes in selected.items()}
    training = Training(
        version=__version__,
        patients=len(set(ratings.patients)),
        visits=len(ratings.visits),
        covariates=list(ratings.covariates),
        max_hz=study.max_hz,
        bandwidth_hz=min(recording.bandwidth_hz for recording in study.recordings),
        adapt=settings.adapt,
        trees=settings.main_cell[2],
        min_r=settings.min_r[0],
        max_p=settings.max_p[0],
        seed=settings.seed,
    )
    return Model(
        training,
        [entries[symptom.code] for symptom in ratings.symptoms],
        graders,
        _grow_ensemble(session, dataset, graded, training),
        fit_screen(profiles),
        np.unique(_fingerprints(session), axis=0),
    )


def hear(session: Session, dataset: Dataset, model: Model) -> Heard:
    """Measure every visit of an aligned study as the model needs it."""
    study, visit = session.study, visit_of_recordings(session.study)

    def in_any_recording(flags: Sequence[bool] | Bools) -> Bools:
        return np.bincount(visit, flags, len(study.ratings.visits)) > 0

    return Heard(
        *_measure(session, dataset, model.ensemble),
        in_training=in_any_recording(recognised(_fingerprints(session), model.fingerprints)),
        narrow=in_any_recording(
            [model.training.is_too_narrow(each.bandwidth_hz) for each in study.recordings]
        ),
    )


def _measure(
    session: Session, dataset: Dataset, members: Sequence[Member]
) -> tuple[Profiles, dict[str, Floats]]:
    """The visits' profiles, and the paper's grade of each symptom that `members` know."""
    workers, member_of = session.workers(), {member.phoneme: member for member in members}
    visit, n_visits = workers.share(visit_of_recordings(session.study)), len(session.study.ratings.visits)
    calls = [(dataset.files[phoneme], member_of.get(phoneme), visit, n_visits) for phoneme in PHONEMES]
    sums, votes = zip(*workers.map("measure", _measure_phoneme, calls), strict=True)
    return build_profiles(dict(zip(PHONEMES, sums, strict=True))), ensemble.average(votes)


def _measure_phoneme(
    file: Location, member: Member | None, visit_of: Ints, n_visits: int
) -> tuple[Sums, dict[str, Floats]]:
    tokens = Tokens.read(file)
    visit = visit_of[tokens.recording]
    sums = sum_tokens(tokens.values, tokens.end_s - tokens.start_s, visit, n_visits)
    return sums, ensemble.consult(member, tokens.values, visit, n_visits) if member else {}


def _fingerprints(session: Session) -> Bools:
    calls = [(recording.audio,) for recording in session.study.recordings]
    return np.array(session.workers().map("identify", fingerprint, calls))


def _selected_consonants(analysis: Analysis) -> dict[str, list[str]]:
    """The symptoms for which the paper's rule selected each consonant."""
    rows = analysis.tables["phonemes"].select(["symptom", "phoneme", "paper_selected"]).to_pylist()
    selected: dict[str, list[str]] = {}
    for row in rows:
        if row["paper_selected"] and row["phoneme"] in CONSONANTS:
            selected.setdefault(row["phoneme"], []).append(row["symptom"])
    return selected


def _held_out_ensemble(
    study: Study, analysis: Analysis, selected: dict[str, list[str]], settings: Settings
) -> Floats:
    """`(n_symptoms, n_visits)`, NaN where no consonant was selected."""
    codes, scores = (
        [each.code for each in study.ratings.symptoms],
        analysis.reduced.scores[settings.main_cell],
    )
    grades = ensemble.average(
        {code: scores[phoneme].visit_prediction[codes.index(code)] for code in its_codes}
        for phoneme, its_codes in selected.items()
    )
    return np.array([grades.get(code, np.full(len(study.ratings.visits), np.nan)) for code in codes])


def _grow_ensemble(
    session: Session, dataset: Dataset, selected: dict[str, list[str]], training: Training
) -> list[Member]:
    ratings, visit = session.study.ratings, visit_of_recordings(session.study)
    rated = {symptom.code: values for symptom, values in zip(ratings.symptoms, ratings.values, strict=True)}
    n_tokens = ensemble.most_tokens(sum(map(len, selected.values())), training.trees)
    calls = [
        (dataset.files[phoneme], phoneme, {code: rated[code] for code in codes}, visit, n_tokens, training)
        for phoneme, codes in sorted(selected.items())
        if codes
    ]
    return session.workers().map("grow", _grow_member, calls)


def _grow_member(
    file: Location,
    phoneme: str,
    ratings: dict[str, Floats],
    visit_of: Ints,
    n_tokens: int,
    training: Training,
) -> Member:
    tokens, seed = Tokens.read(file), int(digest(training.seed, phoneme)[:7], 16)
    forests = ensemble.grow_forests(
        tokens.values,
        visit_of[tokens.recording],
        np.array(list(ratings.values())),
        n_tokens=n_tokens,
        n_trees=training.trees,
        seed=seed,
    )
    return Member(phoneme, list(ratings), forests)
