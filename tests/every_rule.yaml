# Every kind of rule that the command can run. tests/rules.rs pins its hashes, so do not edit it.
tables:
  depots:
    source: depots.csv
  parcels:
    source: in/*.csv
    mode: append
    classifiers:
      - is_null: [label]
      - is_not_null
      - is_null_or_nan: [kg]
      - is_not_null_nor_nan: [[kg, has_weight]]
      - is_nan: {column_names: [kg], tags: [odd, rare], prefix: "q_"}
      - is_not_nan: {on_missing_column: fail, on_wrong_type: fail, on_wrong_value: fail}
      - is_positive: {column_names: [kg, PK_id], tags: [kept]}
      - is_negative: [kg]
      - is_zero: [kg]
      - is_not_zero: [kg]
      - is_positive_or_zero: [kg]
      - is_negative_or_zero: [kg]
      - is_true: [paid]
      - is_false: [paid]
      - is_between: {column_names: [kg], min_val: 0.12345678901234567890123, max_val: 31.5, closed_on: lower}
      - is_not_between: {column_names: [day], max_val: 2020-01-01}
      - is_in: {column_names: [depot], values: [N1, null, "7"]}
      - is_not_in: {column_names: [kg], values: [.nan, -1, 2.5]}
      - matches: {column_names: [label], pattern: '^\w+$'}
      - does_not_match: {pattern: '"'}
      - has_length: {column_names: [label], min_len: 1}
      - scale_categorizer: {column_names: [[kg, a]], scale: {linear: {min_val: 0, max_val: 30, bins: 3}}}
      - scale_categorizer: {column_names: [[kg, b]], scale: {identity: {min_val: 0, max_val: 30}}}
      - scale_categorizer: {column_names: [[kg, c]], scale: {monomial: {min_val: 0, max_val: 30, power: 2}}}
      - scale_categorizer: {column_names: [[kg, d]], scale: {exponential: {min_val: 1, max_val: 30, use_bin_zero: true}}}
      - scale_categorizer: {column_names: [[kg, e]], scale: {logarithmic: {min_val: 0, max_val: 3, base: 2}}}
      - satisfies: {name: light, condition: kg < 30}
      - is_unique: [depot, label]
      - is_unique: {column_names: [PK_id], name: first}
      - references: {column: depot, target_table: depots, target_column: code}
      - references: {column: [depot], target_table: depots, target_column: [code], name: known}
    operators:
      - enrich: {to_table: judged}
      - summary
      - filter: {criteria: {any_failed: {tags: [kept]}}, to_table: held}
      - select: {criteria: {all_ok: {tags: [kept]}}, to_table: good}
      - select: {criteria: {in_bins: {column_name: a, bins: [1, nan]}}, to_table: small}
      - fail: {criteria: {not_in_bins: {column_name: a, bins: [1, 2]}}, threshold: {rows: 5}}
    expect:
      - primarykey_named: {column: [depot, label]}
      - primarykey
      - primarykey_where: {where_clause: "WHERE kg > 0"}
      - foreignkey: {column: depot, target_table: depots, target_column: code}
      - foreignkey_where: {column: depot, filter_condition: "and kg > 0", target_table: depots, target_column: code}
      - everyday_since: {column: day, start_date: 2025-01-01}
      - everyweek_since: {column: day, start_date: 2025-01-01}
      - everymonth_since: {column: day, start_date: 2025-01-01}
      - everyday_increasing_since: {start_date: 2025-01-01}
      - table_count_greater: {value: 1}
      - table_count_between: {value: [1, 9]}
      - table_count_equal: {value: 1}
      - table_count_equal_other_table: {target_table: depots}
      - unique: {column: label}
      - not_null: {column: depot, threshold: 0.002, criticality: warning, where: "kg > 0"}
      - all_null: {column: label, criticality: warning}
      - type: {column: kg, type: "NUMERIC(5, 2)"}
      - values_to_contain: {column: depot, value: N1, minimum: 1}
      - values_to_be_between: {column: kg, value: [0.01, 31.5]}
      - values_to_be_in_set: {column: depot, value: [N1]}
      - values_to_not_be_in_set: {column: depot, value: [TEST]}
      - freshness: {column: day, max_age: 36h}
      - row_count_anomaly
      - schema
      - sql: {query: "SELECT label FROM parcels WHERE kg < 0"}
      - metric: {of: median, column: kg, max_val: 20, group_by: [depot]}
      - column_anomaly
