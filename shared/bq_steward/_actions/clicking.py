"""One click or dialog, within Slack's three seconds: who it is, store, show, and wake the job."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from bq_steward._actions.payloads import Payload, reason_dialog, refusal_dialog, review_dialog
from bq_steward.ledger._clicks import (
    CLICKS,
    Click,
    deciders,
    objection,
    saying,
    waking,
    whom_to_ask,
)
from bq_steward.runtime._dashboards import view_name
from bq_steward.runtime._questions import Choice
from bq_steward.runtime.clients import Clients
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import EXPECTED, StewardError, describe, is_passing
from bq_steward.runtime.messages import publish
from bq_steward.runtime.slack import slack_errors
from bq_steward.runtime.slack_text import escape, line, section_block

log = logging.getLogger(__name__)

T = TypeVar("T")
Reply = tuple[dict[str, Any] | str, int]

# Seconds after the request came. No call is waited for past its mark, whatever its own timeout.
_STORED_BY = 1.9
_SHOWN_BY = 2.2
_ANSWERED_BY = 2.6
_UNSTORED = (
    "bq-steward could not confirm that your decision was stored, so take it as not made. Try "
    "again: it counts once. If this goes on, ask the team that runs bq-steward."
)


class Visit:
    def __init__(self, cloud: Cloud, payload: Payload) -> None:
        self._cloud, self._payload, self._origin = cloud, payload, payload.origin
        self._began = time.monotonic()

    def answer(self) -> Reply:
        try:
            address, refusal = self._identify()
            clicks = [self._click(address, *each) for each in self._payload.chosen.items()]
            if refusal:
                log.info("Refused %s", address, extra={"fields": {"outcome": "refused"}})
                return self._refuse(refusal, 200)
            if clicks:
                self._store(clicks)
            elif self._payload.message:
                self._wait(self._open(review_dialog), _STORED_BY)
        except EXPECTED as error:
            log.error(describe(error), extra={"fields": {"outcome": "failed"}})
            return self._refuse(_UNSTORED, 503)
        if clicks:
            self._follow(clicks[0])
        return "", 200

    def _identify(self) -> tuple[str, str | None]:
        """Their address, and why they may not, if they may not."""
        config, payload, party = self._cloud.config, self._payload, self._origin.topic.party
        workspace = _start(lambda: _workspace(self._cloud.clients))
        user = self._wait(self._slack("users_info", user=payload.member), _STORED_BY)["user"]
        email = user.get("profile", {}).get("email") if user.get("is_email_confirmed", 1) else None
        address = (email or "").lower() or payload.member
        if cause := _outsider(user, self._wait(workspace, _STORED_BY)):
            return address, f"{cause} {whom_to_ask(deciders(config, payload.asks, party))}"
        refusal = objection(config, self._click(address, ("", ""), payload.asks), party)
        if refusal and not email:
            refusal += " Slack gave no confirmed address of yours."
        return address, refusal

    def _click(self, address: str, item: tuple[str, str], choice: Choice) -> Click:
        return Click(
            choice=choice,
            subject=self._origin.topic.subject,
            part=item[0],
            shown=item[1],
            by=address,
            at=self._payload.at or self._cloud.now(),
            reason=self._payload.reason,
            member=self._payload.member,
            **self._origin.model_dump(exclude={"topic"}),
        )

    def _store(self, clicks: Sequence[Click]) -> None:
        # Terraform made the table, and this account may not so much as look at it.
        table = CLICKS.table(self._cloud)
        self._cloud.known_tables.update((table, view_name(table)))
        storing = _start(lambda: CLICKS.stream(self._cloud, clicks))
        try:
            self._wait(storing, _STORED_BY)
        except EXPECTED:
            # If the row arrives after all it counts, and the job makes the message say so.
            storing.add_done_callback(lambda late: late.exception() or self._wake(clicks[0]))
            raise

    def _follow(self, click: Click) -> None:
        """The click is stored, and counts whatever fails here: the job's next run does the rest."""
        log.info("Stored %s", click.id, extra={"fields": {"outcome": "stored", "job": click.job}})
        calls = []
        if (message := self._payload.message) and message.blocks:
            if click.choice == "keep":
                calls.append(self._open(reason_dialog))
            said = section_block(line("{}. _The job is checking it._", saying(click)))
            blocks = [said if b.get("block_id") == click.block else b for b in message.blocks]
            where = {"channel": click.channel, "ts": click.ts}
            # Before the job is woken, since its own update must be the last.
            self._try(self._slack("chat_update", text=message.text, blocks=blocks, **where))
        for call in (self._wake(click), *calls):
            self._try(call, _ANSWERED_BY)

    def _refuse(self, text: str, status: int) -> Reply:
        if self._payload.message is None:
            if status == 200:
                return {"response_action": "update", "view": refusal_dialog(text).to_dict()}, 200
            return "", status  # Slack says so in the dialog, which keeps its answers
        where = {"channel": self._origin.channel, "user": self._payload.member}
        told = self._try(
            self._slack("chat_postEphemeral", text=escape(text), **where), _ANSWERED_BY
        )
        # For any other status Slack puts a warning beside the button.
        return "", status if told else 503

    def _wake(self, click: Click) -> Future[None]:
        return _start(lambda: publish(self._cloud, [waking(click)]))

    def _open(self, dialog: Callable[..., object]) -> Future[Any]:
        return self._slack(
            "views_open", trigger_id=self._payload.trigger, view=dialog(self._origin)
        )

    def _slack(self, method: str, **arguments: object) -> Future[Any]:
        def call() -> Any:
            with slack_errors():
                return getattr(self._cloud.clients.slack, method)(**arguments)

        return _start(call)

    def _try(self, call: Future[Any], mark: float = _SHOWN_BY) -> bool:
        try:
            self._wait(call, mark)
        except EXPECTED as error:
            log.log(logging.WARNING if is_passing(error) else logging.ERROR, describe(error))
            return False
        return True

    def _wait(self, call: Future[T], mark: float) -> T:
        try:
            return call.result(self._began + mark - time.monotonic())
        except TimeoutError:
            raise StewardError(f"A call had no answer {mark} s after the click.") from None


def _start(call: Callable[[], T]) -> Future[T]:
    """In a thread of its own, so that a call that hangs keeps no other waiting."""
    pool = ThreadPoolExecutor(1)
    started = pool.submit(copy_context().run, call)
    pool.shutdown(wait=False)
    return started


@cache
def _workspace(clients: Clients) -> str:
    with slack_errors():
        return str(clients.slack.auth_test()["team_id"])


def _outsider(user: Mapping[str, Any], workspace: str) -> str | None:
    if user.get("is_bot") or user.get("is_app_user") or user.get("id") == "USLACKBOT":
        return "A bot cannot decide."
    if user.get("is_restricted") or user.get("is_ultra_restricted"):
        return "A guest cannot decide."
    # On Enterprise Grid a member may be in several workspaces, and `team_id` is only one of them.
    theirs = (user.get("team_id"), *user.get("enterprise_user", {}).get("teams", ()))
    if workspace not in theirs or user.get("is_stranger") or user.get("deleted"):
        return "Only a member of this workspace can decide."
    return None
