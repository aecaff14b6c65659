"""The implementation of each operation for a Dask DataFrame. Each is imported on first use."""

# ruff: noqa: F401
lazy from seqframe._dask.dask_discovery import assess_dask as assess
lazy from seqframe._dask.dask_discovery import compare_dask as compare
lazy from seqframe._dask.dask_discovery import discover_dask as discover
lazy from seqframe._dask.dask_mining import mine_dask as mine
lazy from seqframe._dask.dask_paths import paths_dask as paths
lazy from seqframe._dask.dask_paths import transitions_dask as transitions
lazy from seqframe._dask.dask_paths import variants_dask as variants
lazy from seqframe._dask.dask_queries import find_dask as find
lazy from seqframe._dask.dask_queries import funnel_dask as funnel
lazy from seqframe._dask.model_application import bind_input_dask as bind_input
lazy from seqframe._dask.model_application import match_dask as match
lazy from seqframe._dask.model_application import predict_dask as predict
lazy from seqframe._dask.model_application import transform_dask as transform

# The operations that have no Dask implementation, each with what the error message suggests instead.
ALTERNATIVES = frozendict(
    evaluate="use model.compare or model.assess, which count on the cluster",
    describe="describe a sample of its groups",
    report="report on a sample of its groups, or call paths, transitions and discover on the cluster",
    recommend="mine it and use model.predict, which runs on the cluster",
    backtest="test a sample of its groups",
)
