"""Receipts, posts, and the phrases that describe plans and receipts."""
