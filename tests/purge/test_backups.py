"""Backups of the tables that an ordinary snapshot does not suit."""

from datetime import timedelta

from bq_steward.purge._commands import apply_request, restore_request
from tests.purge.warehouse import OLD, SCHEMA, deepen, rows

KEY = "projects/acme/locations/us/keyRings/data/cryptoKeys/events"


def test_a_backup_has_its_table_s_key(purge, sandbox):
    key = {"kmsKeyName": f"{KEY}/cryptoKeyVersions/7"}
    sandbox.table(OLD, SCHEMA, rows("alice", "bob"), encryptionConfiguration=key)
    assert apply_request(purge.cloud, purge.plan(OLD)).state == "done"
    [backup] = map(sandbox.admin.get_table, purge.snapshots())
    assert backup.encryption_configuration.kms_key_name.startswith(f"{KEY}/")


def test_a_table_at_the_end_of_a_chain_is_purged_and_restored_by_a_copy(seeded, sandbox):
    deepen(sandbox, OLD)
    before, request = seeded.contents(OLD), seeded.plan(OLD)
    receipt = apply_request(seeded.cloud, request)
    assert (receipt.state, seeded.users(OLD)) == ("done", ["None", "bob"])
    [backup] = map(sandbox.admin.get_table, seeded.snapshots())
    assert (backup.table_type, backup.expires) == ("TABLE", receipt.restorable_until)
    assert timedelta(days=13) < backup.expires - sandbox.now() <= timedelta(days=14, minutes=1)
    assert restore_request(seeded.cloud, seeded.reload(request)).complete
    assert seeded.contents(OLD) == before


def test_a_table_that_took_the_copy_s_name_is_no_backup(seeded, sandbox):
    deepen(sandbox, OLD)
    request = seeded.plan(OLD)
    apply_request(seeded.cloud, request)
    [name] = seeded.snapshots()
    sandbox.admin.delete_table(name)
    sandbox.table(name, SCHEMA, rows("alice", "alice"))
    outcome = seeded.run("restore", request.id, "--yes")
    assert (outcome.exit_code, seeded.users(OLD)) == (1, ["None", "bob"])
    assert "expired or was deleted" in outcome.stderr
