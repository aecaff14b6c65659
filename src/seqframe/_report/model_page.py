"""The page of a model: its summary and its top rows."""

from seqframe._report.blocks import Fields
from seqframe._report.page import Page
from seqframe._results import ModelState, format_model_title, get_summary_fields, list_model_tables


def build_model_page(model: ModelState, max_rows: int) -> Page:
    """Return the page of `model`. Unless it is from `discover`, each table has at most `max_rows` rows."""
    return Page(
        "model.html",
        format_model_title(model),
        {"blocks": [Fields(get_summary_fields(model)), *list_model_tables(model, max_rows)]},
    )
