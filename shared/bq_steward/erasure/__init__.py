"""Erasing people everywhere, and keeping them erased. See docs/api.md."""

from typing import TYPE_CHECKING

from bq_steward.runtime._offers import lazily

if TYPE_CHECKING:
    from bq_steward.erasure._checks import checks as check_setup
    from bq_steward.erasure._map.drawing import read_map
    from bq_steward.erasure._map.proposal import propose
    from bq_steward.erasure._model.places import Map
    from bq_steward.erasure._report import phrases
    from bq_steward.erasure._report.certificate import render_certificate
    from bq_steward.erasure._report.requests import Register, read_requests
    from bq_steward.erasure._steps.planning import Planned, plan_erasure
    from bq_steward.erasure._steps.registering import Added, add_people, withdraw_request
    from bq_steward.erasure._steps.verifying import Verified, verify_people
    from bq_steward.erasure._steps.watching import Checked, check_erased
    from bq_steward.erasure._worker import HANDLER
else:
    __getattr__ = lazily(__name__)

__all__ = [
    "HANDLER",
    "Added",
    "Checked",
    "Map",
    "Planned",
    "Register",
    "Verified",
    "add_people",
    "check_erased",
    "check_setup",
    "phrases",
    "plan_erasure",
    "propose",
    "read_map",
    "read_requests",
    "render_certificate",
    "verify_people",
    "withdraw_request",
]
