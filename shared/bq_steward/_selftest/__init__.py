"""Trying bq-steward on a real project, in scratch datasets that are removed again.

`running.run_selftest` is the entry point. The checks are in `rehearsals`, `api_assumptions` and
`sql_assumptions`.
"""
