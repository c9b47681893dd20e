-- Keys, then calendars.
CALL `a.expect.primarykey_named`('acme.post', 'scans', 'CONCAT(label, "/", depot)', 0.002);
CALL expect.values_to_be_between('post', "scans", r'kg', ['-20', '''2\x30'''], 1 / 8); # kg
CALL expect.everyweek_since('post', 'counts', 'day', /* from */
  DATE_TRUNC(DATE_SUB(current_date, interval 10 week), week), [cast(current_date as string)], 25);
