"""HTML: the view of a model, the page of a result frame, and the report on a table."""

lazy from seqframe._report.frame_page import build_frame_page
lazy from seqframe._report.model_page import build_model_page
lazy from seqframe._report.report_result import Report, get_report_frames
lazy from seqframe._report.table_report import report_local

__all__ = ["Report", "build_frame_page", "build_model_page", "get_report_frames", "report_local"]
