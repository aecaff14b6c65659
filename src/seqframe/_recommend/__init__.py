"""`recommend` and `backtest`: next-item prediction from mined rules, item popularity and each history."""

lazy from seqframe._recommend.backtesting import run_backtest
lazy from seqframe._recommend.recommender import recommend_items

__all__ = ["recommend_items", "run_backtest"]
