"""`prune_implied`: an item may not share an itemset with an item that it implies."""

from dataclasses import dataclass, replace

import numpy as np

from seqframe._core import PartitionedDatabase, find_implied_pairs
from seqframe._mining.planning.search_plan import SearchPlan
from seqframe._mining.planning.threshold_policies import ThresholdPolicy
from seqframe._mining.searcher import Searcher, SearchResult


@dataclass(frozen=True, eq=False)
class ImpliedPruningSearcher:
    """A `Searcher` that adds the item implications in `partitions` to the excluded pairs of each plan."""

    searcher: Searcher
    partitions: PartitionedDatabase

    def count_top_items(self, plan: SearchPlan) -> tuple[np.ndarray, np.ndarray]:
        """Return the most frequent items and their counts by class, from the wrapped searcher."""
        return self.searcher.count_top_items(plan)

    def sample_groups(self, plan: SearchPlan, stride: int) -> Searcher | None:
        """Return a searcher of one group in `stride` that uses the implications of all groups, or None."""
        sample = self.searcher.sample_groups(plan, stride)
        return sample and ImpliedPruningSearcher(sample, self.partitions)

    def supports_backscan(self, plan: SearchPlan) -> bool:
        """Return False, because BackScan assumes that any two items may share an itemset."""
        return False

    def mine_patterns(self, plan: SearchPlan, policy: ThresholdPolicy | None = None) -> SearchResult:
        """Run `plan` without the itemsets in which one item implies another.

        Infrequent items are not tested, because a large basket of them has quadratically many pairs.
        """
        infrequent_items = np.zeros(0, np.int64)
        if not plan.bounds.per_event:  # per event, a pattern with an infrequent item can be frequent
            items, counts = self.count_top_items(plan)
            infrequent_items = items[~plan.is_frequent(counts)]
        pairs = np.concatenate([plan.excluded_pairs, find_implied_pairs(self.partitions, infrequent_items)])
        return self.searcher.mine_patterns(replace(plan, excluded_pairs=pairs), policy)
