"""Erasing rows from many shards, provably and reversibly. See docs/api.md."""

from typing import TYPE_CHECKING

from bq_steward.runtime._offers import lazily

if TYPE_CHECKING:
    from bq_steward.purge._commands import (
        announce_remotely,
        apply_request,
        cancel_request,
        restore_request,
    )
    from bq_steward.purge._erase.approval import Limits, check_applicable
    from bq_steward.purge._erase.two_people import Approval, approve_request, check_approvable
    from bq_steward.purge._model.matching import ID_TYPES, comparable, every_partition, keyed
    from bq_steward.purge._model.records import IdColumn, Kind, Part, Plan
    from bq_steward.purge._model.requests import PLAN_LIFE
    from bq_steward.purge._model.shapes import why_unredactable
    from bq_steward.purge._model.signatures import fingerprint
    from bq_steward.purge._plan.batches import BatchAsk, plan_batch
    from bq_steward.purge._plan.identifiers import NO_VALUE, as_numbers, clean_id, id_fault
    from bq_steward.purge._plan.planning import Ask, plan_purge
    from bq_steward.purge._report import phrases
    from bq_steward.purge._report.posts import announce
    from bq_steward.purge._report.receipts import (
        Receipt,
        Summary,
        list_requests,
        read_receipt,
        read_receipts,
    )
    from bq_steward.purge._restore import Restoration
    from bq_steward.purge._tables.jobs import hidden_rows, run_on_rows
    from bq_steward.purge._tables.state import Request, load_request, read_progress
    from bq_steward.purge._worker import HANDLER
    from bq_steward.purge.checks import checks as check_setup
else:
    __getattr__ = lazily(__name__)

__all__ = [
    "HANDLER",
    "ID_TYPES",
    "NO_VALUE",
    "PLAN_LIFE",
    "Approval",
    "Ask",
    "BatchAsk",
    "IdColumn",
    "Kind",
    "Limits",
    "Part",
    "Plan",
    "Receipt",
    "Request",
    "Restoration",
    "Summary",
    "announce",
    "announce_remotely",
    "apply_request",
    "approve_request",
    "as_numbers",
    "cancel_request",
    "check_applicable",
    "check_approvable",
    "check_setup",
    "clean_id",
    "comparable",
    "every_partition",
    "fingerprint",
    "hidden_rows",
    "id_fault",
    "keyed",
    "list_requests",
    "load_request",
    "phrases",
    "plan_batch",
    "plan_purge",
    "read_progress",
    "read_receipt",
    "read_receipts",
    "restore_request",
    "run_on_rows",
    "why_unredactable",
]
