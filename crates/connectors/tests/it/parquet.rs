use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use tablegate_connectors::internal::within_memory;
use tablegate_connectors::{FileTable, ScanOptions};

use crate::{Folder, all, assert_says, batch, scan, shown, warnings};

fn encoded(batch: &RecordBatch, group_rows: usize) -> Vec<u8> {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows));
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn one_column(array: impl Array + 'static) -> Vec<u8> {
    encoded(&batch([("x", Arc::new(array))]), 2)
}

#[test]
fn under_a_memory_limit_fewer_wide_row_groups_are_read_at_once_or_none() {
    // Each value is a dictionary of a mebibyte, which takes little room once it is compressed.
    let cell: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(1_000_000)]));
    let row = RecordBatch::try_from_iter((0..140).map(|at| (format!("c{at}"), cell.clone())));
    let (row, zstd) = (row.unwrap(), parquet::basic::Compression::ZSTD(Default::default()));
    let properties = WriterProperties::builder()
        .set_compression(zstd)
        .set_statistics_enabled(parquet::file::properties::EnabledStatistics::None);
    let mut writer =
        ArrowWriter::try_new(Vec::new(), row.schema(), Some(properties.build())).unwrap();
    writer.write(&row).unwrap();
    let file = writer.into_inner().unwrap();
    let folder =
        (0..4).fold(Folder::new(), |it, at| it.with(&format!("{at}.parquet"), file.clone()));
    let table = folder.open("*.parquet", &[]).unwrap();
    let partitions = |columns: usize, mebibytes: usize| {
        let options = ScanOptions::new(4).partitions(4).projection((0..columns).collect());
        table.scan(within_memory(options, mebibytes << 20)).map(|scan| scan.partitions())
    };
    assert_eq!([1000, 300, 150].map(|limit| partitions(140, limit).unwrap()), [4, 2, 1]);
    assert_eq!(partitions(10, 16).unwrap(), 4);
    let refusal = partitions(140, 16).unwrap_err();
    assert_eq!(refusal.code(), tablegate_core::Code::OutOfMemory);
    assert!(refusal.message().contains(".parquet takes 134 MiB"), "{refusal}");
}

#[test]
fn under_a_memory_limit_pages_of_long_texts_are_read_one_at_a_time() {
    let texts = StringArray::from_iter_values((0..2).map(|at| at.to_string().repeat(20_000_000)));
    let rows = batch([("x", Arc::new(texts))]);
    let zstd = parquet::basic::Compression::ZSTD(Default::default());
    let properties =
        WriterProperties::builder().set_compression(zstd).set_dictionary_enabled(false);
    let mut writer =
        ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties.build())).unwrap();
    writer.write(&rows).unwrap();
    let file = writer.into_inner().unwrap();
    let folder = Folder::new().with("a.parquet", file.clone()).with("b.parquet", file);
    let table = folder.open("*.parquet", &[]).unwrap();
    let scan = |limit| table.scan(within_memory(ScanOptions::new(2).partitions(2), limit)).unwrap();
    assert_eq!([1 << 30, 128 << 20].map(|limit| scan(limit).partitions()), [2, 1]);
}

#[test]
fn long_lists_of_repeated_numbers_come_in_small_batches() {
    let rows = (0..400).map(|_| Some(vec![Some(7); 10_000]));
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>(rows);
    let file = encoded(&batch([("x", Arc::new(lists))]), 400);
    assert!(file.len() < 100_000, "{}", file.len());
    let folder = Folder::new().with("t.parquet", file);
    let scan = folder.open("t.parquet", &[]).unwrap().scan(ScanOptions::new(1)).unwrap();
    let sizes: Vec<_> = scan.read(0).map(|batch| batch.unwrap().num_rows()).collect();
    assert_eq!(sizes.iter().sum::<usize>(), 400);
    assert!(sizes.iter().all(|rows| rows * 80_000 <= 16 << 20), "{sizes:?}");
}

#[test]
fn statistics_bound_integers_and_dates_and_never_hide_a_nan() {
    let rows = batch([
        ("x", Arc::new(Float64Array::from(vec![1.0, f64::NAN, 1.0, 1.0]))),
        ("n", Arc::new(Int32Array::from(vec![Some(7), Some(-2), Some(3), None]))),
        ("day", Arc::new(Date32Array::from(vec![5, 6, 4, 9]))),
    ]);
    let folder = Folder::new().with("t.parquet", encoded(&rows, 3));
    let table = folder.open("t.parquet", &[]).unwrap();
    assert_eq!(shown(&all(&table), "x"), "1.0|NaN|1.0|1.0");
    let statistics = table.statistics().unwrap();
    let columns: Vec<_> =
        statistics.columns.iter().map(|column| (column.nulls, column.bounds)).collect();
    assert_eq!(statistics.rows, 4);
    assert_eq!(columns, [(None, None), (Some(1), Some((-2, 7))), (Some(0), Some((4, 9)))]);
}

#[test]
fn int96_reaches_the_year_9999_at_any_depth() {
    let schema = "message m { required int96 at; required group g { required int96 at; } }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    while let Some(mut column) = group.next_column().unwrap() {
        let last_day = Int96::from(vec![0, 0, 5_373_484]);
        column.typed::<Int96Type>().write_batch(&[last_day], None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    let folder = Folder::new().with("t.parquet", writer.into_inner().unwrap());
    let rows = all(&folder.open("t.parquet", &[]).unwrap());
    assert_eq!(
        [shown(&rows, "at"), shown(&rows, "g")],
        ["9999-12-31T00:00:00", "{at: 9999-12-31T00:00:00}"]
    );
}

#[test]
fn files_unify_by_name_and_type() {
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]);
    let first = batch([
        ("id", Arc::new(Int32Array::from(vec![1]))),
        ("tag", Arc::new(DictionaryArray::<Int32Type>::from_iter(["a"]))),
        ("list", Arc::new(lists)),
        ("late", Arc::new(NullArray::new(1))),
    ]);
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(2), None])]);
    let second = batch([
        ("late", Arc::new(BooleanArray::from(vec![true]))),
        ("list", Arc::new(lists)),
        ("id", Arc::new(Int64Array::from(vec![1 << 40]))),
    ]);
    let folder = Folder::new()
        .with("t/1.parquet", encoded(&first, 9))
        .with("t/2.parquet", encoded(&second, 9));
    let table = folder.open("t", &[]).unwrap();
    assert_eq!(table.schema().field(1).data_type(), &DataType::Utf8);
    assert_says(warnings(&table), &["`tag` is missing from t/2.parquet"]);
    for options in [ScanOptions::new(1), ScanOptions::new(1).compact(), ScanOptions::new(1).views()]
    {
        let rows = scan(&table, options).unwrap();
        let columns = ["id", "tag", "list", "late"].map(|name| shown(&rows, name));
        assert_eq!(columns, ["1|1099511627776", "a|∅", "[1]|[2, ∅]", "∅|true"]);
    }
}

#[test]
fn a_value_that_a_common_type_would_change_is_an_error() {
    let folder = Folder::new()
        .with("t/1.parquet", one_column(Float64Array::from(vec![0.5])))
        .with("t/2.parquet", one_column(Int64Array::from(vec![1, 2, (1 << 53) + 1])));
    let error = scan(&folder.open("t", &[]).unwrap(), ScanOptions::new(1)).unwrap_err();
    assert_says(error.message(), &["t/2.parquet, row 3", "`x`"]);

    let folder = folder.with("t/2.parquet", one_column(StringArray::from(vec!["1.50"])));
    assert_says(
        folder.open("t", &[]).unwrap_err(),
        &["STRING in t/2.parquet", "FLOAT64", "`type`"],
    );
    assert_eq!(
        shown(&all(&folder.open("t", &[("x", "NUMERIC(3, 2)")]).unwrap()), "x"),
        "0.50|1.50"
    );
}

#[test]
fn a_declared_type_is_checked_even_if_its_column_is_not_read() {
    let folder = Folder::new().with("t.parquet", one_column(Float64Array::from(vec![1.0, 2.5])));
    let table = folder.open("t.parquet", &[("x", "INT64")]).unwrap();
    let error = scan(&table, ScanOptions::new(1).projection(vec![])).unwrap_err();
    assert_says(error.message(), &["row 2", "INT64"]);
    assert_eq!((error.detail(), table.statistics()), (Some("2.5"), None));
    assert_says(folder.open("t.parquet", &[("x", "DATE")]).unwrap_err(), &["FLOAT64", "DATE"]);
    assert_eq!(shown(&all(&folder.open("t.parquet", &[("x", "STRING")]).unwrap()), "x"), "1.0|2.5");
}

#[test]
fn partitions_in_order_are_the_rows_in_order() {
    let rows = batch([("n", Arc::new(Int64Array::from_iter_values(0..600_000)))]);
    for (group_rows, options, partitions) in [
        (600_000, ScanOptions::new(1), 1),
        (600_000, ScanOptions::new(2).partitions(2), 2),
        (50_000, ScanOptions::new(2).partitions(4).batch_size(777), 4),
    ] {
        let folder = Folder::new().with("t.parquet", encoded(&rows, group_rows));
        let table = folder.open("t.parquet", &[]).unwrap();
        assert_eq!(table.scan(options.clone()).unwrap().partitions(), partitions);
        assert!(scan(&table, options.clone()).unwrap() == rows);
        let counts = table.scan(options.clone().projection(vec![])).unwrap();
        assert!(counts.read(0).next().unwrap().unwrap().num_rows() >= 777);
        assert_eq!(scan(&table, options.projection(vec![])).unwrap().num_rows(), 600_000);
    }
}

#[test]
fn a_row_group_that_is_mostly_dictionaries_is_not_split() {
    for (distinct, partitions) in [(100, 2), (100_000, 1)] {
        let values = (0..100_000).map(|n| n % distinct);
        let column: ArrayRef = Arc::new(Int64Array::from_iter_values(values));
        let rows = batch(["a", "b", "c", "d", "e", "f"].map(|name| (name, column.clone())));
        let folder = Folder::new().with("t.parquet", encoded(&rows, 100_000));
        let table = folder.open("t.parquet", &[]).unwrap();
        let options = ScanOptions::new(2).partitions(2);
        assert_eq!(table.scan(options.clone()).unwrap().partitions(), partitions);
        assert!(scan(&table, options).unwrap() == rows);
    }
}

#[test]
fn a_wide_row_group_is_the_same_when_threads_share_its_columns() {
    let column = |at: i64| -> (String, ArrayRef, bool) {
        let values = (0..9000).map(|row| (row % 97 != at).then_some(row * 7919 + at));
        let numbers = Arc::new(Int64Array::from_iter(values));
        let values: ArrayRef = match at % 50 {
            7 => Arc::new(
                StructArray::try_from(vec![("a", numbers.clone() as _), ("b", numbers as _)])
                    .unwrap(),
            ),
            _ => numbers,
        };
        (format!("c{at}"), values, true)
    };
    let rows = RecordBatch::try_from_iter_with_nullable((0..200).map(column)).unwrap();
    let folder = Folder::new().with("t.parquet", encoded(&rows, 9000));
    let table = folder.open("t.parquet", &[]).unwrap();
    let backwards = Vec::from_iter((3..200).rev());
    for threads in [1, 2, 5] {
        let options = ScanOptions::new(threads).projection(backwards.clone());
        assert_eq!(table.scan(options.clone()).unwrap().partitions(), 1);
        assert!(scan(&table, options).unwrap() == rows.project(&backwards).unwrap(), "{threads}");
    }
}

#[test]
fn a_compact_scan_keeps_only_small_dictionaries() {
    let text = |distinct| {
        Arc::new(StringArray::from_iter_values((0..5000).map(|n| format!("v{}", n % distinct))))
    };
    let rows = batch([("few", text(3)), ("many", text(5000))]);
    let folder = Folder::new().with("t.parquet", encoded(&rows, 2000));
    let table = FileTable::parquet(vec![folder.path().join("t.parquet")], rows.schema());
    let found = scan(&table, ScanOptions::new(1).compact().projection(vec![1, 0])).unwrap();
    assert_eq!(found.column(0).data_type(), &DataType::Utf8View);
    assert!(matches!(found.column(1).data_type(), DataType::Dictionary(..)));
    assert_eq!(
        ["few", "many"].map(|name| shown(&found, name)),
        ["few", "many"].map(|name| shown(&rows, name))
    );
}

#[test]
fn a_list_of_files_is_not_touched_until_it_is_scanned() {
    let schema = batch([("x", Arc::new(StringViewArray::new_null(0)))]).schema();
    let table = FileTable::parquet(vec!["gone.parquet".into()], schema.clone());
    assert_eq!(table.schema().field(0).data_type(), &DataType::Utf8);
    assert_says(table.scan(ScanOptions::new(1)).unwrap_err(), &["gone.parquet"]);
    let empty = FileTable::parquet(Vec::new(), schema).scan(ScanOptions::new(4)).unwrap();
    assert_eq!((empty.partitions(), empty.read(0).count()), (1, 0));
}

#[test]
fn a_damaged_file_is_an_error_that_names_it() {
    let good = one_column(StringArray::from(vec![Some("a"), None, Some("bc")]));
    let read = |bytes: &[u8]| {
        let folder = Folder::new().with("t.parquet", bytes);
        scan(&folder.open("t.parquet", &[])?, ScanOptions::new(1).compact())
    };
    for length in [0, 3, 20, good.len() - 1] {
        assert_says(read(&good[..length]).unwrap_err().message(), &["t.parquet"]);
    }
    for at in 0..good.len() {
        let mut bytes = good.clone();
        bytes[at] ^= 0x55;
        match read(&bytes) {
            Ok(rows) => assert_eq!(rows.num_rows(), 3, "byte {at}"),
            Err(error) => assert_says(error.message(), &["t.parquet"]),
        }
    }
}
