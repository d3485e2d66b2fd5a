"""What people are told: the requests, the certificate and the posts."""
