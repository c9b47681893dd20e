CALL expect.table_count_equal('p', 't', MOD(LENGTH(LPAD('a', 3, 'b')), 2) * -ROUND(1.5));
CALL expect.everyday_since('p', 't', 'd', LAST_DAY(PARSE_DATE('%Y%m%d', '20250301')), ARRAY<DATE>[DATE '2025-04-01']);
CALL expect.type('p', 't', 'c', IF(1 IS DISTINCT FROM NULL, 'NUMERIC(5, 2)', SUBSTR('xINT64', 2)));
