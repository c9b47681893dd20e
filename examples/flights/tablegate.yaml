owner: flights@example.com
time_zone: America/New_York
fail_on: [unchecked, diluted]

tables:
  airports:
    external: {path: data/airports.csv, null_values: [NA]}
    columns:
      faa: {description: "FAA code #PK"}
    expect: [primarykey]

  weather:
    source: {path: data/weather.csv, null_values: [NA]}
    owner: weather@example.com
    classifiers:
      - is_between: {column_names: [wind_speed], min_val: 0, max_val: 150}
    operators:
      - filter: {criteria: {any_failed: {none_is_ok: true}}, to_table: weather_rejected}

  flights:
    source: {path: data/flights.csv.gz, null_values: [NA]}
    description: One row for each flight that left New York
    columns:
      tailnum: {tags: [PII], description: A registration can lead to a private owner}
    classifiers:
      - is_in: {column_names: [origin], values: [EWR, JFK, LGA], tags: [critical]}
      - is_not_null: {column_names: [dep_time], tags: [flown]}
      - matches: {column_names: [tailnum], pattern: '^N[0-9]{1,5}[A-Z]{0,2}$', tags: [clean]}
    operators:
      - fail: {criteria: {any_failed: {tags: [critical]}}, threshold: {rows: 1}}
      - fail: {criteria: {any_failed: {tags: [flown]}}, threshold: {percent: 20}}
      - filter: {criteria: {any_failed: {tags: [flown]}}, to_table: cancelled}
      - filter:
          criteria: {any_failed: {tags: [clean], none_is_ok: true}}
          to_table: flights_rejected
          include_quality_columns: criteria
      - summary
    expect:
      - primarykey_named: {column: [time_hour, carrier, flight]}
      - everyday_since: {column: time_hour, start_date: 2013-02-01, end_date: 2013-02-14}
      - foreignkey: {column: dest, target_table: airports, target_column: faa, criticality: warning}

featuresets:
  plane_features:
    owner: ml@example.com
    key: tailnum
    features:
      tailnum: {id: 1}
      mean_delay: {id: 2}
      windy_departures: {id: 3}
    extractors:
      delays:
        sql: SELECT tailnum, avg(dep_delay) AS mean_delay FROM flights GROUP BY tailnum
      wind:
        sql: >
          SELECT tailnum, count(*) AS windy_departures
          FROM flights JOIN weather USING (origin, time_hour)
          WHERE wind_speed > 20 GROUP BY tailnum

subscribers:
  for_operations: {table: cancelled, path: out/cancelled.csv}
