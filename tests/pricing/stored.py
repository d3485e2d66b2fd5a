"""TABLE_STORAGE rows for tests, in GiB."""

from tests.pricing.jobs import GIB


def stored(name, logical=(0, 0), physical=(0, 0), time_travel=0, fail_safe=0, **columns):
    """`logical` and `physical` are the current bytes: active, then long-term."""
    dataset, table = name.split(".")
    sizes = {
        "total_logical": sum(logical),
        "active_logical": logical[0],
        "long_term_logical": logical[1],
        "total_physical": sum(physical) + time_travel,
        "active_physical": physical[0] + time_travel,
        "long_term_physical": physical[1],
        "time_travel_physical": time_travel,
        "fail_safe_physical": fail_safe,
    }
    return {
        "project_id": "acme",
        "table_schema": dataset,
        "table_name": table,
        "table_type": "BASE TABLE",
        "deleted": False,
        **{f"{column}_bytes": str(gib * GIB) for column, gib in sizes.items()},
        **columns,
    }


def appended(name):
    """$200 a month by logical bytes, and $40 by physical."""
    return stored(name, (10_000, 0), (1000, 0))


def rewritten(name):
    """Each day. $200 by logical bytes, and (1,000 + 7,000 + 7,000) * $0.04 = $600 by physical."""
    return stored(name, (10_000, 0), (1000, 0), time_travel=7000, fail_safe=7000)


def bill_by(sandbox, name, model):
    dataset = sandbox.admin.get_dataset(name)
    dataset.storage_billing_model = model
    sandbox.admin.update_dataset(dataset, ["storage_billing_model"])
