{# The three shapes of the audit log as one. #}
SELECT
  timestamp AS logged_at,
{% if log.layout == "log_analytics" %}
  proto_payload.audit_log.authentication_info.principal_email AS principal,
  proto_payload.audit_log.method_name AS method,
  proto_payload.audit_log.resource_name AS resource,
  proto_payload.audit_log.authorization_info[SAFE_OFFSET(0)].resource AS authorized,
  TO_JSON_STRING(proto_payload.audit_log.metadata) AS metadata
{% else %}
  protopayload_auditlog.authenticationInfo.principalEmail AS principal,
  protopayload_auditlog.methodName AS method,
  protopayload_auditlog.resourceName AS resource,
  protopayload_auditlog.authorizationInfo[SAFE_OFFSET(0)].resource AS authorized,
  protopayload_auditlog.metadataJson AS metadata
{% endif %}
FROM {{ log.table }}
WHERE timestamp >= @log_horizon
{% if has_end %}
  AND timestamp < @until
{% endif %}
{% if log.layout == "log_analytics" %}
  AND log_id = 'cloudaudit.googleapis.com/data_access'
  AND proto_payload.audit_log.method_name LIKE '%bigquery%'
{% elif log.layout == "daily" %}
  AND _TABLE_SUFFIX >= FORMAT_TIMESTAMP('%Y%m%d', @log_horizon)
{% if has_end %}
  AND _TABLE_SUFFIX < FORMAT_TIMESTAMP('%Y%m%d', @until)
{% endif %}
{% endif %}

