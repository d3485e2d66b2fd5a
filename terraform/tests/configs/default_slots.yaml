project: acme-ops
location: us-central1

pricing:
  principals: [marts@acme.iam.gserviceaccount.com]
  targets:
    standard: {project: acme-standard}
    enterprise: {project: acme-enterprise}
