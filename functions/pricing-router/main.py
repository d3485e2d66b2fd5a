"""Refreshes the marts' routes once a day, and answers GET /route?table=P.D.T."""

from bq_steward.pricing import HANDLER
from bq_steward.runtime.push import serve

main = serve(HANDLER)
