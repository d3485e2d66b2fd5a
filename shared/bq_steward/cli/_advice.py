"""What `bq-steward pricing advise` shows."""

from bq_steward import pricing
from bq_steward.cli.terminal import Terminal, text
from bq_steward.runtime.wording import money, the_rest


def show_advice(terminal: Terminal, result: "pricing.PricingAdvice", limit: int | None) -> None:
    currency = result.currency
    if result.advice:
        total = money(result.monthly_saving, currency)
        terminal.say(f"This advice would save about {total} a month.", "bold")
    else:
        terminal.say("No advice clears the margin.", "bold")
    if bill := result.bill:
        terminal.say(
            f"Compute costs about {money(bill.today, currency)} a month today, "
            f"{money(bill.routed, currency)} on the routes of `pricing report`, and "
            f"{money(bill.advised, currency)} with the advice as well."
        )
    show_meter(terminal, result, 30, "month")
    for advice in result.advice[:limit]:
        _advice(terminal, advice, currency)
    for line in the_rest(len(result.advice) - limit, see="--all or --json") if limit else ():
        terminal.say(f"\n{line}")
    for each in result.unjudged:
        terminal.say(f"\nNot judged: {each.kind} of {each.target}", "bold")
        terminal.paragraph(f"{each.reason} {each.remedy}", 2)
    for note in result.notes:
        terminal.note(note, "yellow")


def show_meter(
    terminal: Terminal, result: "pricing.PricingAdvice | pricing.PricingReport", days: int, per: str
) -> None:
    for check in result.meter:
        error = money(abs(check.daily_error) * days, result.currency)
        terminal.say(
            f"The replay of {pricing.TITLES[check.model]} is {error} a {per} from Google's meter: "
            f"{check.replayed_slot_hours:,.1f} scaled slot-hours, "
            f"against {check.metered_slot_hours:,.1f} billed."
        )


def _advice(terminal: Terminal, advice: "pricing.Advice", currency: str) -> None:
    saving = f"saves {money(advice.monthly_saving, currency)} a month"
    if advice.replay_error is not None:
        saving += f" (the replay is {money(advice.replay_error, currency)} from the meter)"
    title = f"{advice.kind.replace('_', ' ').capitalize()} of {advice.target}: {advice.action}"
    terminal.say()
    terminal.say(text(title, "bold") + text(f"  {saving}", "not bold green"))
    terminal.paragraph(advice.reason, 2)
    terminal.paragraph(f"Risk: {advice.risk}", 2)
    for where, lines in (("Run", advice.statement), ("In steward.yaml", advice.config_change)):
        if lines:
            terminal.say(f"  {where}:")
            for line in lines.splitlines():
                terminal.say(f"    {line}", "cyan")
    if advice.nearby:
        headers = ("Choice", "Cost", "Saving", "Longest queue", "")
        rows = [
            (
                each.action,
                money(each.monthly_cost, currency),
                money(each.monthly_saving, currency),
                "" if (queue := each.longest_queue_seconds) is None else f"{queue:,.0f} s",
                each.remark,
            )
            for each in advice.nearby
        ]
        terminal.table(headers, rows, right=headers[1:4])
