use std::fs::File;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, IntervalUnit, Schema, TimeUnit, UnionFields, UnionMode};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use tablegate_store::{Store, stored_schema};

use crate::{begin, numbers, put, read};

/// What comes back from a store, and the footers of its files.
fn round_trip(batches: &[RecordBatch]) -> (RecordBatch, Vec<ParquetMetaData>) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::scratch(folder.path()).unwrap();
    let transaction = begin(&store).unwrap();
    put(&transaction, "t", batches).unwrap();
    transaction.commit().unwrap();
    let latest = store.latest().unwrap();
    let footer = |path| ParquetMetaDataReader::new().parse_and_finish(&File::open(path).unwrap());
    let footers = store.paths(latest.table("t").unwrap()).into_iter().map(footer);
    (read(&store, &latest, "t"), footers.map(Result::unwrap).collect())
}

fn batch(columns: impl IntoIterator<Item = ArrayRef>) -> RecordBatch {
    let named = columns.into_iter().enumerate().map(|(at, column)| (format!("c.{at}"), column));
    RecordBatch::try_from_iter(named).unwrap()
}

fn dictionary(values: DataType) -> DataType {
    Dictionary(Box::new(Int32), Box::new(values))
}

/// A column of nearly every type, nulls included.
fn every_type(rows: i32) -> RecordBatch {
    let small: Int32Array = (0..rows).map(|n| (n % 7 > 0).then_some(n % 100)).collect();
    let through = |types: &[DataType]| {
        types.iter().fold(Arc::new(small.clone()) as ArrayRef, |from, to| cast(&from, to).unwrap())
    };
    let list = |item| DataType::new_list(item, true);
    let item = |item| Arc::new(Field::new("element", item, true));
    let runs = |values| RunEndEncoded(Arc::new(Field::new("run_ends", Int32, false)), item(values));
    let plain = [
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Date32,
        Date64,
        Time32(TimeUnit::Second),
        Time32(TimeUnit::Millisecond),
        Utf8,
        LargeUtf8,
        Utf8View,
        Decimal32(5, 2),
        Decimal64(12, 2),
        Decimal128(30, 2),
        Decimal256(60, 2),
        Timestamp(TimeUnit::Second, None),
        Timestamp(TimeUnit::Second, Some("+02:00".into())),
        Timestamp(TimeUnit::Nanosecond, Some("Europe/Oslo".into())),
        Duration(TimeUnit::Second),
        Interval(IntervalUnit::YearMonth),
        dictionary(Int64),
        dictionary(Float64),
        list(Float32),
        list(Utf8View),
        LargeList(item(Int64)),
        FixedSizeList(item(Int8), 1),
        runs(Int32),
    ];
    let texts = [Binary, BinaryView, LargeBinary, dictionary(Utf8), dictionary(Utf8View)];
    let mut columns: Vec<_> = plain.into_iter().map(|to| through(&[to])).collect();
    columns.extend(texts.into_iter().map(|to| through(&[Utf8, to])));
    columns.push(through(&[Utf8, list(dictionary(Utf8))]));
    columns.push(through(&[list(Int32), ListView(item(Int32))]));
    columns.push(new_null_array(&Null, rows as usize));
    columns.push(new_null_array(&FixedSizeBinary(3), rows as usize));
    columns.push(Arc::new(StructArray::from(batch([through(&[Float64]), through(&[Utf8View])]))));
    let mut map = MapBuilder::new(None, StringViewBuilder::new(), Float64Builder::new());
    for row in 0..rows {
        map.keys().append_value("key");
        map.values().append_value(row.into());
        map.append(true).unwrap();
    }
    columns.push(Arc::new(map.finish()));
    batch(columns)
}

#[test]
fn every_type_reads_back_as_its_stored_schema() {
    let all = every_type(2200);
    for (offset, rows) in [(0, 0), (3, 10), (5, 2195)] {
        let written = all.slice(offset, rows);
        let (found, footers) = round_trip(std::slice::from_ref(&written));
        assert_eq!((found.schema(), footers.len()), (stored_schema(&written.schema()), 1));
        for (found, written) in found.columns().iter().zip(written.columns()) {
            assert_eq!(found, &cast(written, found.data_type()).unwrap());
        }
    }
}

#[test]
fn the_stored_schema_has_one_layout_and_keeps_field_metadata() {
    let note = [("description".to_owned(), "Ünï \"x\"".to_owned())];
    let field = |data_type, nullable| Field::new("a b", data_type, nullable);
    let schema =
        Schema::new(vec![field(dictionary(LargeUtf8), false).with_metadata(note.clone().into())]);
    let (found, _) = round_trip(&[RecordBatch::new_empty(schema.into())]);
    assert_eq!(*found.schema(), Schema::new(vec![field(Utf8, true).with_metadata(note.into())]));
}

#[test]
fn floats_have_no_statistics_text_has_null_counts_and_integers_have_bounds() {
    let (_, footers) = round_trip(&[every_type(2200)]);
    let mut floats = 0;
    for chunk in footers[0].row_group(0).columns() {
        let column = chunk.column_descr();
        let arrow = parquet::arrow::parquet_to_arrow_schema(
            footers[0].file_metadata().schema_descr(),
            None,
        );
        let flat = arrow.unwrap().field_with_name(column.name()).map(|f| f.data_type().clone());
        let flat = flat.ok().filter(|_| column.path().parts().len() == 1);
        if flat == Some(Float16)
            || ["FLOAT", "DOUBLE"].contains(&&*column.physical_type().to_string())
        {
            assert_eq!((chunk.statistics(), chunk.column_index_offset()), (None, None));
            floats += 1;
        } else if let Some(flat @ (Utf8 | Int64 | Date32)) = flat {
            let statistics = chunk.statistics().unwrap();
            assert_eq!(statistics.null_count_opt(), Some(315));
            assert_eq!(statistics.max_bytes_opt().is_some(), flat != Utf8);
        }
    }
    assert_eq!(floats, 7);
}

#[test]
fn batches_of_any_size_and_layout_keep_their_order() {
    let text: ArrayRef =
        Arc::new(StringArray::from_iter_values((0..24_000).map(|n| n.to_string())));
    let layouts = [Utf8View, dictionary(Utf8), LargeUtf8, Utf8].into_iter().cycle();
    let cuts = [0, 1, 1, 5, 1500, 3000, 3001, 20_000, 23_990, 24_000];
    let pieces = cuts
        .windows(2)
        .zip(layouts)
        .map(|(cut, layout)| batch([cast(&text.slice(cut[0], cut[1] - cut[0]), &layout).unwrap()]));
    let (found, footers) = round_trip(&pieces.collect::<Vec<_>>());
    assert_eq!((found.column(0), footers[0].num_row_groups()), (&text, 1));
}

fn noise(n: u64) -> u64 {
    let n = (n + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (n ^ (n >> 32)).wrapping_mul(0x2545_F491_4F6C_DD1D).rotate_left(29)
}

#[test]
fn encodings_follow_the_data() {
    let draws = || (0..4000).map(noise);
    let integers = |limit| Arc::new(UInt64Array::from_iter_values(draws().map(|n| n % limit))) as _;
    let text = |limit: u64| {
        Arc::new(StringArray::from_iter_values(
            draws().map(|n| format!("{}@example.com", n % limit)),
        )) as _
    };
    let cents =
        Arc::new(Float64Array::from_iter_values(draws().map(|n| (n % 1_000_000) as f64 / 100.0)));
    let methods = |columns: Vec<ArrayRef>| -> Vec<_> {
        let (_, footers) = round_trip(&[batch(columns)]);
        let chunks = footers[0].row_group(0).columns().iter();
        let special = |used: &Encoding| !matches!(used, Encoding::PLAIN | Encoding::RLE);
        chunks
            .map(|c| (c.encodings().find(special), c.compression() == Compression::SNAPPY))
            .collect()
    };
    let (delta, dictionary) = (Some(Encoding::DELTA_BINARY_PACKED), Some(Encoding::RLE_DICTIONARY));
    assert_eq!(
        methods(vec![
            integers(1 << 23),
            integers(u64::MAX),
            text(5),
            text(9000),
            text(1 << 40),
            cents.clone()
        ]),
        [
            (delta, false),
            (None, false),
            (dictionary, false),
            (dictionary, true),
            (None, true),
            (None, false)
        ]
    );
    // Alone, the floats have no other column's savings to spend.
    assert_eq!(methods(vec![cents]), [(None, true)]);
}

/// Runs of nulls and of one value, then noise of every width, cut so that pages end anywhere.
fn rough(row: u64) -> Option<i64> {
    let value = match row / 700 % 4 {
        _ if row < 2048 => noise(row) % 50,
        0 => row / 300,
        1 => [i64::MIN, i64::MAX, 0, i32::MIN.into(), i32::MAX.into()][row as usize % 5] as u64,
        _ => noise(row) >> (row / 256 % 64),
    };
    let is_null =
        (9000..12_000).contains(&row) || row / 5000 % 2 == 1 && noise(row * 3).is_multiple_of(9);
    (!is_null).then_some(value as i64)
}

const ROUGH_CUTS: [usize; 8] = [0, 2048, 4097, 9100, 11_900, 30_001, 59_999, 60_000];

#[test]
fn uncompressed_chunks_hold_the_values_and_statistics_of_the_parquet_crates_own() {
    let column = || (0..60_000).map(rough);
    macro_rules! each {
        ($($array:ty),*) => {
            vec![$(Arc::new(column().map(|n| n.map(|n| n as _)).collect::<$array>()) as ArrayRef),*]
        };
    }
    let mut columns = each!(Int8Array, Int16Array, Int32Array, Int64Array, Date32Array);
    columns.extend(each!(UInt8Array, UInt16Array, UInt32Array, UInt64Array));
    columns.extend(each!(TimestampSecondArray, DurationNanosecondArray));
    columns.push(cast(&columns[0], &Decimal128(5, 2)).unwrap());
    columns.push(cast(&columns[2], &Decimal128(18, 3)).unwrap());
    columns.push(Arc::new(column().map(|n| n.map(|n| n % 2 == 0)).collect::<BooleanArray>()));
    columns.push(new_null_array(&Int64, 60_000));
    columns.push(new_null_array(&dictionary(Utf8), 60_000));
    let bits = || column().zip(0..).map(|(n, row)| n.map(|_| noise(row)));
    columns.push(Arc::new(bits().map(|n| n.map(f64::from_bits)).collect::<Float64Array>()));
    columns.push(Arc::new(bits().map(|n| Some(f32::from_bits(n? as _))).collect::<Float32Array>()));
    let text = cast(&columns[0], &Utf8).unwrap();
    let layouts = [Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView, dictionary(Utf8)];
    columns.extend(layouts.map(|layout| cast(&text, &layout).unwrap()));
    // Its savings pay for all the others.
    columns.push(Arc::new(Int64Array::from_iter_values((0..60_000).map(|n| n * 0x0102_0304_0507))));

    let all = batch(columns);
    let pieces: Vec<_> = ROUGH_CUTS.windows(2).map(|it| all.slice(it[0], it[1] - it[0])).collect();
    let (found, footers) = round_trip(&pieces);
    for (found, written) in found.columns().iter().zip(all.columns()) {
        assert!(found == &cast(written, found.data_type()).unwrap(), "{}", written.data_type());
    }
    let mut model = ArrowWriter::try_new(std::io::sink(), found.schema(), None).unwrap();
    model.write(&found).unwrap();
    let model = model.close().unwrap();
    for (ours, model) in footers[0].row_group(0).columns().iter().zip(model.row_group(0).columns())
    {
        assert_eq!(ours.compression(), Compression::UNCOMPRESSED, "{}", ours.column_path());
        let Some((ours, model)) = ours.statistics().zip(model.statistics()) else { continue };
        assert_eq!(ours.null_count_opt(), model.null_count_opt());
        if ours.physical_type() != Physical::BYTE_ARRAY {
            assert_eq!(ours.min_bytes_opt(), model.min_bytes_opt());
            assert_eq!(ours.max_bytes_opt(), model.max_bytes_opt());
        }
    }
}

#[test]
fn a_dictionary_holds_only_entries_that_rows_use_and_may_change_between_batches() {
    let piece = |entries: [Option<&str>; 3]| {
        let keys = Int8Array::from_iter_values((0..3000).map(|n| 1 + (noise(n) % 2) as i8));
        batch(
            [Arc::new(DictionaryArray::new(keys, Arc::new(StringArray::from_iter(entries)))) as _],
        )
    };
    let pieces =
        [piece([Some("rejected"), Some("a"), Some("b")]), piece([Some("a"), Some("b"), None])];
    let (found, footers) = round_trip(&pieces);
    for (at, piece) in pieces.iter().enumerate() {
        assert_eq!(&found.column(0).slice(at * 3000, 3000), &cast(piece.column(0), &Utf8).unwrap());
    }
    let chunk = footers[0].row_group(0).column(0);
    assert_eq!(chunk.compression(), Compression::UNCOMPRESSED);
    // A page header with its checksum, and two entries of five bytes.
    assert_eq!(chunk.data_page_offset() - chunk.dictionary_page_offset().unwrap(), 20 + 10);
}

#[test]
fn numbers_that_repeat_keep_their_bits_and_bounds_in_an_uncompressed_dictionary() {
    let odd = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, 1.5];
    let draws = || (0..30_001).map(noise).map(|n| (!n.is_multiple_of(11)).then_some(n >> 8));
    let floats = || draws().map(|n| n.map(|n| odd[n as usize % odd.len()]));
    let far_apart = || draws().map(|n| n.map(|n| noise(n % 300)));
    let all = batch([
        Arc::new(floats().collect::<Float64Array>()) as ArrayRef,
        Arc::new(floats().map(|n| Some(n? as f32)).collect::<Float32Array>()),
        Arc::new(far_apart().collect::<UInt64Array>()),
        Arc::new(far_apart().map(|n| Some(n? as i32)).collect::<Int32Array>()),
        Arc::new(far_apart().map(|n| Some(n? as u32)).collect::<UInt32Array>()),
        Arc::new(far_apart().map(|n| n.unwrap_or(7) as i64).collect::<Int64Array>()),
    ]);
    let (found, footers) = round_trip(&[all.slice(0, 4099), all.slice(4099, 25_902)]);
    assert_eq!(found.columns(), all.columns());
    let mut model = ArrowWriter::try_new(std::io::sink(), found.schema(), None).unwrap();
    model.write(&found).unwrap();
    let model = model.close().unwrap();
    for (at, ours) in footers[0].row_group(0).columns().iter().enumerate() {
        assert_eq!(ours.compression(), Compression::UNCOMPRESSED, "{at}");
        assert!(ours.encodings().any(|it| it == Encoding::RLE_DICTIONARY), "{at}");
        let bounds = |chunk: &ColumnChunkMetaData| {
            let it = chunk.statistics()?;
            Some([it.min_bytes_opt()?.to_vec(), it.max_bytes_opt()?.to_vec()])
        };
        assert_eq!(bounds(ours), bounds(model.row_group(0).column(at)).filter(|_| at > 1));
    }
}

#[test]
fn numbers_that_outgrow_their_dictionary_are_compressed_from_the_next_row_group() {
    let cell = |n| if n < 3000 { noise(noise(n) % 4) } else { noise(n) };
    let numbers: ArrayRef = Arc::new(UInt64Array::from_iter_values((0..150_000).map(cell)));
    let (found, footers) = round_trip(&[batch([numbers.clone()])]);
    let codecs = footers[0].row_groups().iter().map(|it| it.column(0).compression());
    assert_eq!(Vec::from_iter(codecs), [Compression::UNCOMPRESSED, Compression::SNAPPY]);
    assert_eq!(found.column(0), &numbers);
}

#[test]
fn times_that_repeat_only_among_their_neighbours_get_no_dictionary() {
    let times = (0..4000).map(|row| (row + noise(row) % 600) as i64 * 1_000_000);
    let (_, footers) = round_trip(&[batch([Arc::new(Int64Array::from_iter_values(times)) as _])]);
    assert_eq!(footers[0].row_group(0).column(0).dictionary_page_offset(), None);
}

/// Lists of up to three of these values, some empty, and some null though they have elements.
fn lists_of(values: ArrayRef, rows: u64) -> ArrayRef {
    let salt = values.len() as u64;
    let lengths = (0..rows).map(|row| if row / 3000 == 2 { 0 } else { noise(row + salt) % 4 });
    let offsets = OffsetBuffer::from_lengths(lengths.map(|it| it as usize));
    let item = Field::new_list_field(values.data_type().clone(), true);
    let valid = (0..rows).map(|row| !noise(row * 7 + salt).is_multiple_of(9));
    Arc::new(ListArray::new(item.into(), offsets, values, Some(valid.collect())))
}

fn structs_of(children: Vec<ArrayRef>) -> ArrayRef {
    let rows = children[0].len() as u64;
    let valid = (0..rows).map(|row| !noise(row * 5 + rows).is_multiple_of(7));
    let fields = batch(children.clone()).schema().fields().clone();
    Arc::new(StructArray::new(fields, children, Some(valid.collect())))
}

#[test]
fn the_leaves_of_structs_and_lists_go_uncompressed_with_the_parquet_crates_own_statistics() {
    const ROWS: u64 = 12_000;
    let draws = |rows| (0..rows).map(noise).map(|n| (!n.is_multiple_of(5)).then_some(n >> 8));
    let whole = |rows| Arc::new(Int64Array::from_iter_values(0..rows as i64)) as ArrayRef;
    let leaves = |rows| -> Vec<ArrayRef> {
        vec![
            Arc::new(draws(rows).map(|n| Some((n? % 5000) as i16)).collect::<Int16Array>()),
            Arc::new(draws(rows).map(|n| Some(format!("t{}", n? % 9))).collect::<StringArray>()),
            Arc::new(draws(rows).map(|n| Some(n? % 2 == 0)).collect::<BooleanArray>()),
            Arc::new(draws(rows).map(|n| Some((n? % 40) as f64)).collect::<Float64Array>()),
            Arc::new(draws(rows).map(|n| Some(format!("long {}", n?))).collect::<StringArray>()),
            whole(rows),
        ]
    };
    let all = batch([
        structs_of(leaves(ROWS)),
        cast(&lists_of(whole(3 * ROWS), ROWS), &DataType::new_large_list(Int64, true)).unwrap(),
        lists_of(structs_of(leaves(3 * ROWS)), ROWS),
        lists_of(lists_of(structs_of(leaves(9 * ROWS)), 3 * ROWS), ROWS),
        structs_of(vec![lists_of(whole(3 * ROWS), ROWS), structs_of(leaves(ROWS))]),
    ]);
    let cuts = [0, 2051, 6100, 8900, 12_000];
    let pieces: Vec<_> = cuts.windows(2).map(|it| all.slice(it[0], it[1] - it[0])).collect();
    let (found, footers) = round_trip(&pieces);
    for (found, written) in found.columns().iter().zip(all.columns()) {
        assert!(found == &cast(written, found.data_type()).unwrap(), "{}", written.data_type());
    }
    let mut model = ArrowWriter::try_new(std::io::sink(), found.schema(), None).unwrap();
    model.write(&found).unwrap();
    let model = model.close().unwrap();
    let chunks = footers[0].row_group(0).columns();
    for (ours, model) in chunks.iter().zip(model.row_group(0).columns()) {
        assert_eq!(ours.num_values(), model.num_values());
        let Some((ours, model)) = ours.statistics().zip(model.statistics()) else { continue };
        assert_eq!(ours.null_count_opt(), model.null_count_opt());
        assert_eq!(ours.min_bytes_opt(), model.min_bytes_opt());
        assert_eq!(ours.max_bytes_opt(), model.max_bytes_opt());
    }
    let compressed = chunks.iter().filter(|it| it.compression() == Compression::SNAPPY);
    assert_eq!((chunks.len(), compressed.count()), (26, 4));
}

#[test]
fn text_that_outgrows_its_sample_is_compressed_from_the_next_row_group() {
    let cell = |n| format!("{}@example.com", if n < 3000 { noise(n) % 4 } else { noise(n) });
    let text: ArrayRef = Arc::new(StringArray::from_iter_values((0..40_000).map(cell)));
    let (found, footers) = round_trip(&[batch([text.clone()])]);
    let codecs: Vec<_> =
        footers[0].row_groups().iter().map(|it| it.column(0).compression()).collect();
    assert_eq!(codecs, [Compression::UNCOMPRESSED, Compression::SNAPPY]);
    assert_eq!(found.column(0), &text);
}

#[test]
fn row_groups_and_files_end_by_their_bytes() {
    let cell: Vec<u8> = (0..1 << 17).flat_map(|n| noise(n).to_le_bytes()).collect();
    let cells =
        (0..70).map(|n| batch([Arc::new(BinaryArray::from_iter_values([&cell[n..]])) as _]));
    let cells: Vec<_> = cells.collect();
    let (found, footers) = round_trip(&cells);
    let groups: Vec<_> = footers.iter().flat_map(ParquetMetaData::row_groups).collect();
    assert!(groups.iter().all(|group| group.compressed_size() < 42 << 20));
    assert_eq!((groups.len(), footers.len()), (3, 2));
    assert!(found.columns() == concat_batches(&cells[0].schema(), &cells).unwrap().columns());
}

#[test]
fn what_parquet_cannot_hold_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let transaction = begin(&Store::scratch(folder.path()).unwrap()).unwrap();
    let refusal = |fields: Vec<Field>| {
        transaction.stage("t", &Schema::new(fields), Vec::new()).unwrap_err().to_string()
    };
    for data_type in [
        Union(UnionFields::empty(), UnionMode::Dense),
        DataType::new_list(Interval(IntervalUnit::MonthDayNano), true),
        Struct(Default::default()),
        Decimal128(10, -2),
    ] {
        let says = refusal(vec![Field::new("odd", data_type, true)]);
        assert!(says.contains("`odd` of `t`") && says.contains("Parquet cannot hold"), "{says}");
    }
    assert!(refusal(vec![Field::new("a", Int8, true); 2]).contains("appears twice"));
    assert!(refusal(Vec::new()).contains("no columns"));

    let floats = batch([Arc::new(Float64Array::from(vec![1.5])) as _]);
    let mut writer = transaction.staging().writer("t", &numbers(&[]).schema()).unwrap();
    assert!(writer.write(&floats).unwrap_err().message().contains("Float64 instead of Int64"));
    assert!(writer.finish().is_err());
}
