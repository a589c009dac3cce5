"""Each phoneme's tokens in the object store, for the actors of every node to share."""

from collections.abc import Iterable, Mapping
from typing import Any

from psyvoice_dist.cluster.extract import Dataset
from psyvoice_dist.cluster.schedule import Block
from psyvoice_dist.cluster.tasks import RayWorkers
from psyvoice_dist.results.tokens import Tokens
from psyvoice_dist.storage import Location

# While actors hold every core, Ray keeps no idle worker, so each task costs a second to start one.
# Phonemes are therefore read together, about 70 MB at a time.
_TOKENS_A_TASK = 250_000


class TokenSupply:
    """Tokens are a task's output, so Ray reads them again from their checkpoint if their node is lost."""

    def __init__(self, workers: RayWorkers, datasets: Mapping[str, Dataset], blocks: Iterable[Block]) -> None:
        self._workers, self._datasets = workers, datasets
        self._unread = {self._file(block): block.n_rows for block in blocks}
        self._references: dict[Location, Any] = {}

    def _file(self, block: Block) -> Location:
        return self._datasets[block.features].files[block.phoneme]

    def of(self, block: Block) -> Any:
        """A reference to the tokens of the block's phoneme."""
        if (file := self._file(block)) in self._unread:
            files, room = [file], _TOKENS_A_TASK - self._unread.pop(file)
            for other, n_tokens in list(self._unread.items()):
                if n_tokens <= room:
                    files.append(other)
                    room -= self._unread.pop(other)
            # The task asks for no CPU, since none is free, and is retried while nodes keep leaving.
            options = {"num_cpus": 0, "max_retries": 100, "num_returns": len(files) + 1}
            self._references |= zip(files, self._workers.submit(_read, *files, **options), strict=False)
        return self._references[file]


def _read(*files: Location) -> tuple[Tokens | None, ...]:
    """With a spare value, since Ray unpacks only two or more."""
    return *map(Tokens.read, files), None
