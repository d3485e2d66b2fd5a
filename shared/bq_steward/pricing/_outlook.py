"""What `status` says of pricing. Routes need nobody's word, so nothing waits."""

from datetime import timedelta

from bq_steward.ledger._outlooks import Outlook, Rhythm

OUTLOOK = Outlook("bq-steward pricing refresh", [Rhythm(["pricing-router"], timedelta(days=1))])
