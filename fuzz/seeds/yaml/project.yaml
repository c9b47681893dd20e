owner: data@example.com
time_zone: Europe/Oslo
alerts: {webhook: "${HOOK}", retries: 1}
tables:
  scans: &scans
    source: {path: "scans/*.csv", delimiter: ";", on_bad_record: {to_table: bad}}
    mode: append
    columns: {kg: {type: "NUMERIC(5, 2)", tags: [PII]}}
    classifiers:
      - is_between: {column_names: [kg], min_val: 0.01, max_val: 3e1}
      - matches: {column_names: [[label, label_ok]], pattern: '^\d+$'}
    operators:
      - filter: {criteria: any_failed, to_table: held}
      - fail: {criteria: {any_failed: {tags: [key]}}, threshold: {rows: 1}}
    expect:
      - not_null: {column: depot, threshold: 0.002, where: "kg > 0"}
      - freshness: {column: at, max_age: 36h}
  again: {<<: *scans, description: ~}
  totals:
    sql: |
      SELECT count(*) AS n FROM scans
subscribers:
  out: {table: totals, path: out/totals.parquet}
