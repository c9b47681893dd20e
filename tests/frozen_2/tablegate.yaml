# Every build must open the store beside this file, which is of format version 2. Never make it again:
# a later format gets a folder of its own.
owner: data@example.com
store: store
tables:
  sales:
    source: in/*.csv
    mode: append
    classifiers:
      - is_positive: [qty]
      - is_unique: {column_names: [day, id]}
    operators:
      - filter: {criteria: any_failed, to_table: sales_held}
    expect:
      - primarykey_named: {column: id}
      - column_anomaly: {min_runs: 5}
  daily:
    sql: SELECT day, sum(qty) AS qty FROM sales GROUP BY day
    mode: append
    incremental: sales
    replace_by: [day]
