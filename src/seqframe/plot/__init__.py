"""Plots drawn with matplotlib: the methods of `model.plot`, and a function for each kind of result frame."""

from collections.abc import Hashable
from typing import Any, Literal

from seqframe._extras import require_extra

with require_extra("plot"):
    from matplotlib.axes import Axes

from seqframe._results import ModelState
from seqframe.plot._class_support import draw_classes
from seqframe.plot._finding_bars import draw_findings
from seqframe.plot._flow import draw_flow
from seqframe.plot._funnel_bars import funnel
from seqframe.plot._path_plots import paths, transitions, variants
from seqframe.plot._rule_scatter import draw_rules
from seqframe.plot._support_bars import draw_sequences
from seqframe.plot._timeline import draw_timeline

__all__ = ["Plots", "funnel", "paths", "transitions", "variants"]


class Plots:
    """The plots of a model, available as `model.plot`.

    Each method draws on `ax`, or on a new figure sized to fit, and returns the Axes.

    Parameters
    ----------
    model : ModelState
        The internal state of the model. Use `model.plot` instead of calling this constructor.

    Examples
    --------
    >>> model = seqframe.examples.paper().seq.mine("group", "time", "item", min_count=3)
    >>> model.plot.rules().get_ylabel()
    'confidence'
    """

    def __init__(self, model: ModelState) -> None:
        self._model = model

    def __call__(self, sequences: Any = None, *, top: int | None = None, ax: Axes | None = None) -> Axes:
        """Draw the default plot: `findings` for a model from `discover`, and otherwise `sequences`.

        Parameters
        ----------
        sequences : DataFrame, list of str or int, or boolean mask, optional
            Rows of `model.sequences`, their texts or ids, or a mask of them, in the order to show.
        top : int, optional
            The maximum number of sequences, from 1 to 100. The default is that of the plot that is drawn.
        ax : matplotlib.axes.Axes, optional
            The Axes to draw on. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes with the plot.

        Examples
        --------
        >>> model = seqframe.examples.paper().seq.mine("group", "time", "item", min_count=3)
        >>> len(model.plot(top=2).patches)
        2
        """
        draw = self.findings if self._model.context.discovery else self.sequences
        return draw(sequences, ax=ax) if top is None else draw(sequences, top=top, ax=ax)

    def sequences(self, sequences: Any = None, *, top: int = 15, ax: Axes | None = None) -> Axes:
        """Draw a bar for the support of each sequence, labelled with its count.

        Parameters
        ----------
        sequences : DataFrame, list of str or int, or boolean mask, optional
            Rows of `model.sequences`, their texts or ids, or a mask of them, in the order to show.
            The default is the most frequent sequences of two or more events.
        top : int, default 15
            The maximum number of sequences, from 1 to 100.
        ax : matplotlib.axes.Axes, optional
            The Axes to draw on. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes with the plot.

        Examples
        --------
        >>> model = seqframe.examples.paper().seq.mine("group", "time", "item", min_count=3)
        >>> ax = model.plot.sequences(["{A} -> {B}", "{B} -> {A}"])
        >>> [float(bar.get_width()) for bar in ax.patches]
        [1.0, 0.75]
        """
        return draw_sequences(self._model, sequences, top, ax)

    def findings(self, sequences: Any = None, *, top: int = 20, ax: Axes | None = None) -> Axes:
        """Draw the observed and the expected count of each sequence of a model from `discover`.

        Each row also shows the lift and the typical gaps. A model with classes is drawn by `classes`.
        For precursors in a stream, the counts are of incidents, and each row shows its lead and precision.

        Parameters
        ----------
        sequences : DataFrame, list of str or int, or boolean mask, optional
            Rows of `model.sequences`, their texts or ids, or a mask of them, in the order to show.
            The default is the first rows of the model.
        top : int, default 20
            The maximum number of sequences, from 1 to 100.
        ax : matplotlib.axes.Axes, optional
            The Axes to draw on. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes with the plot.

        Examples
        --------
        >>> model = seqframe.examples.shop().seq.discover("CUSTOMER_ID", "TRANSDATE", "ITEMID")
        >>> [text.get_text() for text in model.plot.findings(top=3).get_legend().get_texts()][:2]
        ['count', 'expected by chance']
        """
        return draw_findings(self._model, sequences, top, ax)

    def rules(self, rules: Any = None, *, top: int = 5, ax: Axes | None = None) -> Axes:
        """Draw a scatter plot of rules by support and confidence, coloured by lift.

        Parameters
        ----------
        rules : DataFrame, list of int, or boolean mask, optional
            Rows of `model.rules`, their ids, or a mask of them. The default is all rules.
        top : int, default 5
            How many of the first rules are numbered and listed below the plot, from 0 to 100.
        ax : matplotlib.axes.Axes, optional
            The Axes to draw on. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes with the plot.

        Examples
        --------
        >>> model = seqframe.examples.paper().seq.mine("group", "time", "item", min_count=3)
        >>> ax = model.plot.rules(model.rules.head(2))
        >>> ax.get_title(loc="left")
        '2 rules'
        """
        return draw_rules(self._model, rules, top, ax)

    def flow(
        self,
        item: Hashable,
        direction: Literal["after", "before"] = "after",
        *,
        depth: int = 2,
        top: int = 4,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw a tree of the items that follow or precede an item in the model's sequences.

        A group can be in several branches, so the counts of the children need not sum to their parent's.

        Parameters
        ----------
        item : hashable
            The item at the root.
        direction : {"after", "before"}, default "after"
            Whether the branches are the items that follow `item` or those that precede it.
        depth : int, default 2
            The maximum number of levels below the root, from 1 to 100.
        top : int, default 4
            The maximum number of children of each node, from 1 to 100.
        ax : matplotlib.axes.Axes, optional
            The Axes to draw on. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes with the plot.

        Examples
        --------
        >>> model = seqframe.examples.paper().seq.mine("group", "time", "item", min_count=3)
        >>> [text.get_text().splitlines()[0] for text in model.plot.flow("B").texts]
        ['B (4)', 'A (3)', 'B (3)']
        """
        return draw_flow(self._model, item, direction, depth, top, ax)

    def timeline(self, sequence: Any, *, data: Any = None, ax: Axes | None = None) -> Axes:
        """Draw the events of one sequence on a time axis, with each gap's median and middle 80%.

        Parameters
        ----------
        sequence : str, int or Series
            The text, id or row of a sequence of 2 to 100 events in `model.sequences`.
        data : DataFrame, optional
            The table in which to measure the gaps. The default is the table that was mined. Without it,
            a model from PMML or a pickle shows the mean and the range of each gap.
        ax : matplotlib.axes.Axes, optional
            The Axes to draw on. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes with the plot.

        Examples
        --------
        >>> model = seqframe.examples.paper().seq.mine("group", "time", "item", min_count=3)
        >>> [label.get_text() for label in model.plot.timeline("{A} -> {B}").get_yticklabels()]
        ['{A}', '{B}']
        """
        return draw_timeline(self._model, sequence, data, ax)

    def classes(self, sequences: Any = None, *, top: int = 12, ax: Axes | None = None) -> Axes:
        """Draw the support of each sequence in each class, with 95% confidence intervals.

        With `outcome` or `churn`, draw its hazard ratio instead.

        Parameters
        ----------
        sequences : DataFrame, list of str or int, or boolean mask, optional
            Rows of `model.sequences`, their texts or ids, or a mask of them, in the order to show.
            The default is the sequences of the most significant class rules.
        top : int, default 12
            The maximum number of sequences, from 1 to 100.
        ax : matplotlib.axes.Axes, optional
            The Axes to draw on. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes with the plot.

        Examples
        --------
        >>> table = seqframe.examples.paper().assign(late=lambda rows: rows["group"] > 2)
        >>> model = table.seq.mine("group", "time", "item", label="late", min_count=2)
        >>> [text.get_text() for text in model.plot.classes(["{A} -> {B}"]).get_legend().get_texts()]
        ['False (2)', 'True (2)']
        """
        return draw_classes(self._model, sequences, top, ax)
