"""What constraints save and cost, each compared with the plain run on the same table."""

from typing import Any

import pandas as pd

from benchmarks.generators import generate_baskets, generate_clicks
from benchmarks.harness import Settings, format_cell, format_ratio, print_table_header, print_table_row
from benchmarks.miners import CLOSED_PATTERN_MINERS, PeerInput
from benchmarks.workloads import Workload, iter_workloads, make_workload

GAP_MULTIPLES = [1, 2, 4, 8, 16, 32, 64, 1024]  # in median gaps between a group's neighbouring events


def run_suite(settings: Settings) -> None:
    unbounded = [workload for workload in iter_workloads(settings) if not workload.time_bounds]
    print_table_header(
        "Constraints inside the search",
        *("workload", "seconds", "all / contains", "all / ends_with"),
        *("top=1000 / fixed", "automatic / fixed", "two classes / one"),
    )
    for workload in unbounded:
        seconds, _ = workload.time_mining()
        thresholds = (
            _compare_with_fixed_threshold(workload, top=1000),
            _compare_with_fixed_threshold(workload),
        )
        print_table_row(
            workload.name,
            seconds,
            *_measure_item_speedups(workload, seconds),
            *thresholds,
            _measure_class_cost(workload),
        )

    print_table_header(
        "Time over that of the plain run, by bound in median gaps",
        "workload",
        "bound",
        *map(str, GAP_MULTIPLES),
    )
    for workload in unbounded:
        seconds = workload.time_mining()[0]
        gap = _compute_median_gap(workload)
        for bound in ("min_gap", "max_gap", "window"):
            print_table_row(
                workload.name,
                bound,
                *(
                    format_ratio(workload.time_mining(**{bound: gap * multiple})[0] / seconds)
                    for multiple in GAP_MULTIPLES
                ),
            )

    if not settings.only:
        _report_closed_patterns(settings)
        _report_pruning(settings)


def _measure_item_speedups(workload: Workload, seconds: float) -> list[str | None]:
    """Return the speed-ups from `contains` and `ends_with` of the top item in under 5% of the groups."""
    group, item = workload.arguments["group"], workload.arguments["item"]
    group_counts = workload.frame.groupby(item)[group].nunique()
    rare = group_counts[
        (group_counts < 0.05 * workload.frame[group].nunique())
        & (group_counts >= workload.arguments["min_count"])
    ]
    if rare.empty:
        return [None, None]
    return [
        format_ratio(seconds / workload.time_mining(**{name: rare.idxmax()})[0])
        for name in ("contains", "ends_with")
    ]


def _compare_with_fixed_threshold(workload: Workload, **arguments: Any) -> str:
    """Return the time without a threshold, divided by the time when given the resulting threshold."""
    seconds, model = workload.time_mining(min_count=None, **arguments)
    return format_ratio(seconds / workload.time_mining(min_count=int(model.sequences["count"].min()))[0])


def _measure_class_cost(workload: Workload) -> str:
    """Return the time with two classes, divided by that of an unlabelled run with as many sequences."""
    half = pd.factorize(workload.frame[workload.arguments["group"]])[0] % 2
    labelled = workload._replace(frame=workload.frame.assign(half=half))
    seconds, model = labelled.time_mining(
        label="half", min_count=labelled.mine_model(label="half", min_count=None).min_count
    )
    equivalent_min_count = (
        workload.mine_model(min_count=None, top=len(model.sequences)).sequences["count"].min()
    )
    return format_ratio(seconds / workload.time_mining(min_count=int(equivalent_min_count))[0])


def _compute_median_gap(workload: Workload) -> Any:
    group, order = workload.arguments["group"], workload.arguments["order"]
    events = workload.frame[[group, order]].drop_duplicates().sort_values(order)
    return events.groupby(group)[order].diff().median()


def _report_closed_patterns(settings: Settings) -> None:
    if (table := settings.load_table("bms1")) is not None:
        workload = make_workload(settings, "bms1", table, min_count=30)
    else:
        workload = make_workload(
            settings, "clicks", generate_clicks(settings.scale_size(10_000)), min_count=50
        )
    title = f"Closed and maximal sequences of {workload.name} at min_count={workload.arguments['min_count']}"
    print_table_header(title, "only", "sequences", "seqframe (s)", "peer", "peer (s)", "peer / seqframe")
    for only, peers in CLOSED_PATTERN_MINERS.items():
        seconds, model = workload.time_mining(only=only)
        for peer in peers:
            measurement = peer.measure_run(
                PeerInput.from_workload(workload), model.sequences, settings.timeout, settings.peer_python
            )
            ratio = format_ratio(measurement.seconds / seconds) if measurement.seconds else None
            print_table_row(
                only,
                len(model.sequences),
                seconds,
                peer.name,
                measurement.failure or format_cell(measurement.seconds),
                ratio,
            )


def _report_pruning(settings: Settings) -> None:
    """Table 2 of the cSPADE paper, on item fields that imply each other. The class is "bought one item"."""
    if (table := settings.load_table("completejourney")) is not None:
        name = "completejourney"
        group = "household_id"
        order = "transaction_timestamp"
        support = 0.8
        fine = "product_category"
        coarse = "department"
        table["class"] = (table[fine] == "FLUID MILK PRODUCTS").groupby(table[group]).transform("any")
    else:
        name = "baskets"
        group = "sid"
        order = "eid"
        fine = "item"
        coarse = "shelf"
        support = 0.1
        table = generate_baskets(settings.scale_size(20_000), events=8, width=4, items=300)
        table[coarse] = table[fine] // 5
        table["class"] = (table[fine] == table[fine].mode()[0]).groupby(table[group]).transform("any")
    arguments = {"group": group, "order": order, "item": [fine, coarse], "label": "class", "max_items": 5}
    workload = make_workload(settings, name, table, min_support=support, **arguments)
    print_table_header(
        f"Pruning on {name}, with two item fields and two classes", "pruning", "sequences", "seconds"
    )
    for rules in ([], ["prune_implied"], ["prune_implied", "prune_pure"]):
        seconds, model = workload.time_mining(**dict.fromkeys(rules, True))
        print_table_row(" and ".join(rules) or "none", len(model.sequences), seconds)
