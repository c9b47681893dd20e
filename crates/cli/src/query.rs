//! `sql`.

use std::sync::Arc;

use tablegate::arrow::array::{Array, AsArray, Float64Array, RecordBatch};
use tablegate::arrow::compute::cast;
use tablegate::arrow::datatypes::{DataType, FieldRef, Float64Type};
use tablegate::arrow::error::ArrowError;
use tablegate::arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, JsonArray, NullableEncoder, WriterBuilder,
    make_encoder,
};
use tablegate::arrow::util::display::{ArrayFormatter, FormatOptions};
use tablegate::{Error, QueryRows, Result, write_csv};

use crate::args::{Args, Format};
use crate::output::{FAINT, Output, STRONG, aligned, counted};

/// Columns align within this many rows, so that a long result prints as it comes.
const PAGE_ROWS: usize = 10_000;

pub(crate) fn sql(args: &Args, query: &str, at: Option<u64>, out: &mut Output) -> Result<()> {
    let project = args.project_of_store()?;
    print(args, args.reader(&project, at)?.sql(query)?, out)
}

pub(crate) fn print(args: &Args, rows: QueryRows, out: &mut Output) -> Result<()> {
    let printed = match args.format {
        Format::Csv => write_csv(&mut *out, rows.schema(), rows),
        Format::Json => json(rows, out),
        _ => text(rows, out),
    };
    if out.is_broken() { Ok(()) } else { printed }
}

fn unprintable(error: ArrowError) -> Error {
    Error::compute(format!("cannot print the result: {error}"))
}

fn text(rows: QueryRows, out: &mut Output) -> Result<()> {
    let header: Vec<_> = rows.schema().fields().iter().map(|field| field.name().clone()).collect();
    let print = |page: Vec<Vec<String>>, out: &mut Output| {
        for (at, line) in aligned([header.clone()].into_iter().chain(page)).iter().enumerate() {
            out.line(if at == 0 {
                out.paint(STRONG, line.trim_end())
            } else {
                line.trim_end().to_owned()
            });
        }
    };
    let (mut page, mut count) = (Vec::new(), 0);
    for batch in rows {
        if page.len() >= PAGE_ROWS {
            print(std::mem::take(&mut page), out);
        }
        if out.is_broken() {
            return Ok(());
        }
        let batch = batch?;
        count += batch.num_rows();
        page.extend(cells(&batch).map_err(unprintable)?);
    }
    print(page, out);
    out.line(out.paint(FAINT, &format!("({})", counted(count, "row"))));
    Ok(())
}

fn cells(batch: &RecordBatch) -> Result<Vec<Vec<String>>, ArrowError> {
    let options = FormatOptions::new().with_null("null");
    let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    let row = |row| columns.iter().map(|column| column.value(row).try_to_string()).collect();
    (0..batch.num_rows()).map(row).collect()
}

fn json(rows: QueryRows, out: &mut Output) -> Result<()> {
    let builder =
        WriterBuilder::new().with_explicit_nulls(true).with_encoder_factory(Arc::new(NonFinite));
    let mut writer = builder.build::<_, JsonArray>(&mut *out);
    for batch in rows {
        writer.write(&batch?).map_err(unprintable)?;
    }
    writer.finish().map_err(unprintable)?;
    out.line("");
    Ok(())
}

/// JSON has no NaN or infinity, and Arrow would print them as null. This prints them as text.
#[derive(Debug)]
struct NonFinite;

struct Floats<'a> {
    values: Float64Array,
    finite: NullableEncoder<'a>,
}

impl EncoderFactory for NonFinite {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        static PLAIN: std::sync::LazyLock<EncoderOptions> =
            std::sync::LazyLock::new(EncoderOptions::default);
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let values = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
        let floats = Floats { values, finite: make_encoder(field, array, &PLAIN)? };
        Ok(Some(NullableEncoder::new(Box::new(floats), array.nulls().cloned())))
    }
}

impl Encoder for Floats<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match self.values.value(row) {
            value if value.is_finite() => self.finite.encode(row, out),
            value => out.extend(format!("\"{value}\"").bytes()),
        }
    }
}
