"""How a view differs from what it should be, in words. Pure."""

from collections import defaultdict
from collections.abc import Mapping

from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted, some
from bq_steward.views.definitions import Definition, forms_of
from bq_steward.views.leaves import key_of, leaves
from bq_steward.views.observe import View
from bq_steward.views.plan import Write


def compare(
    name: TableName, view: View | None, wanted: Definition, hidden: Mapping[str, str] | None
) -> Write | None:
    """The write that `view` needs, if any. `hidden` is None for a full view."""
    if view is None:
        shown = len(leaves(wanted.columns))
        reason = counted(shown, "column")
        if hidden:
            reason = f"{shown:,} of {counted(shown + len(hidden), 'column')}"
        if forms := [f"{key} as {form}" for key, form in wanted.forms.items()]:
            reason += f" ({some(forms)})"
        return Write(name, "create", f"shows {reason}", wanted)
    if view.sql.strip() != wanted.sql:
        return _rewrite(view, wanted, hidden)
    descriptions = wanted.descriptions
    stale = [
        ".".join(path)
        for path, column in view.schema.walk()
        if descriptions.get(key_of(path), column.description) != column.description
    ]
    if view.description != wanted.description:
        stale.insert(0, "the table")
    return Write(name, "update", f"new description of {some(stale)}", wanted) if stale else None


def why_hidden(key: str, hidden: Mapping[str, str]) -> str | None:
    """Why a view must not list `key`. If it has become a struct, that shows all its fields."""
    within = (why for other, why in hidden.items() if other.startswith(f"{key}."))
    return hidden.get(key) or next(within, None)


def _rewrite(view: View, wanted: Definition, hidden: Mapping[str, str] | None) -> Write:
    before = {leaf.key: leaf for leaf in leaves(view.schema.columns)}
    after = {leaf.key: leaf for leaf in leaves(wanted.columns + wanted.extras)}
    lost = defaultdict(list)
    for key, leaf in before.items():
        if key not in after:
            lost[why_hidden(key, hidden or {})].append(leaf.name)
    reasons = [
        f"hides {some(names)} ({why})" if why else f"drops {some(names)}"
        for why, names in lost.items()
    ]
    was, forms = forms_of(view.sql), wanted.forms
    reformed = {key for key in after if key in before and was.get(key) != forms.get(key)}
    if retyped := [
        f"{leaf.name} to {leaf.type}"
        for key, leaf in after.items()
        if key in before and key not in reformed and before[key].type != leaf.type
    ]:
        reasons.append(f"retypes {some(retyped)}")
    if changed := [key for key in after if key in reformed]:
        shows = [f"{after[key].name} as {forms.get(key, 'it is')}" for key in changed]
        reasons.append(f"shows {some(shows)}")
    added = [
        f"{leaf.name} as {forms[key]}" if key in forms else leaf.name
        for key, leaf in after.items()
        if key not in before
    ]
    hides = hidden is not None and bool(reasons or not added)
    if added:
        reasons.append(f"adds {some(added)}")
    reason = "; ".join(reasons) or "its SQL was edited, or the source's layout changed"
    leaking = tuple(name for why, names in lost.items() if why for name in names)
    leaking += tuple(after[key].name for key in changed if key in forms)
    return Write(view.name, "update", reason, wanted, hides, leaking)
