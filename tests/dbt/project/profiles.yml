shop:
  target: prod
  outputs:
    prod:
      type: bigquery
      api_endpoint: "{{ env_var('BQ_STEWARD_SANDBOX') }}"
      # To the sandbox, a token is the caller's address.
      method: oauth-secrets
      token: dbt@acme.iam.gserviceaccount.com
      project: acme
      dataset: marts
      location: US
      reservation: projects/acme-admin/locations/US/reservations/enterprise
      threads: 2
      job_retries: 0
