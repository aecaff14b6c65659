"""`mine` on a Dask DataFrame."""

import dask.dataframe as dd
import numpy as np

from seqframe._core import SequenceDatabase
from seqframe._dask.levelwise_search import LevelwiseSearcher
from seqframe._dask.partition_encoding import encode_dask
from seqframe._dask.replicated_search import ReplicatedSearcher
from seqframe._dask.shuffle import get_max_replicated_bytes
from seqframe._dask.tasks import cancel_on_failure
from seqframe._jit import limit_threads
from seqframe._modeling import mine_database
from seqframe._options import Options
from seqframe._results import ModelState


def mine_dask(data: dd.DataFrame, options: Options) -> ModelState:
    """Mine `data` on Dask. The database is replicated if it fits on each worker, else searched levelwise."""
    with cancel_on_failure(), limit_threads(options.threads):
        database, codebook, options = encode_dask(data, options)
        fits_worker = (
            len(database.partitions) == 1
            or database.map_reduce(get_database_bytes, np.add) <= get_max_replicated_bytes()
        )
        searcher = ReplicatedSearcher(database) if fits_worker else LevelwiseSearcher(database)
        return mine_database(database, searcher, codebook, options)


def get_database_bytes(database: SequenceDatabase) -> int:
    """Return the total size of the arrays of `database` in bytes."""
    return sum(field.nbytes for field in database if isinstance(field, np.ndarray))
