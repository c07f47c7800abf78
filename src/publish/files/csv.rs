//! CSV that opens in a spreadsheet.

use std::borrow::Cow;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use csv::{ByteRecord, Reader, StringRecord, Writer, WriterBuilder};
use fs_err::File;
use jiff::ToSpan;
use polars::prelude::DataFrame;
use polars_arrow::array::StaticArray;

use super::BUFFER_BYTES;
use super::batch::{Batch, ColumnValues};
use crate::publish::frames::{EPOCH, FrameBuilder};
use crate::publish::table::{Cell, ColumnSpec, ColumnType};

/// A sheet holds 1,048,576 rows.
const ROWS_PER_FILE: u64 = 1_000_000;
/// Without it, Excel reads the file in the system's code page.
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// A spreadsheet runs a cell that starts with one of these.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// NAME.csv, and when that is full NAME-2.csv and so on.
pub struct CsvFiles {
    first: PathBuf,
    columns: &'static [ColumnSpec],
    writer: Writer<File>,
    rows: u64,
}

impl CsvFiles {
    pub fn create(first: PathBuf, columns: &'static [ColumnSpec]) -> Result<Self> {
        Ok(Self { writer: begin(&first, columns)?, first, columns, rows: 0 })
    }

    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        let (mut record, mut digits) = (ByteRecord::new(), itoa::Buffer::new());
        for row in 0..batch.rows() {
            if self.rows > 0 && self.rows.is_multiple_of(ROWS_PER_FILE) {
                self.begin_next()?;
            }
            record.clear();
            for (column, spec) in batch.0.iter().zip(self.columns) {
                let text = cell_text(&column.values, row, spec.kind, &mut digits);
                record.push_field(text.unwrap_or_default().as_bytes());
            }
            self.writer.write_byte_record(&record)?;
            self.rows += 1;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.writer.flush()?)
    }

    fn begin_next(&mut self) -> Result<()> {
        self.writer.flush()?;
        let stem = self.first.file_stem().unwrap_or_default().display();
        let path = self.first.with_file_name(format!("{stem}-{}.csv", self.rows / ROWS_PER_FILE + 1));
        self.writer = begin(&path, self.columns)?;
        Ok(())
    }
}

/// Absent for null.
fn cell_text<'a>(
    values: &'a ColumnValues,
    row: usize,
    kind: ColumnType,
    digits: &'a mut itoa::Buffer,
) -> Option<Cow<'a, str>> {
    Some(match values {
        ColumnValues::Text { dictionary, codes } => inert(dictionary.value(codes.get(row)? as usize)),
        ColumnValues::Repeated { dictionary, code, .. } => inert(dictionary.value(*code as usize)),
        ColumnValues::Measures(numbers) => digits.format(numbers.get(row)?).into(),
        ColumnValues::Int32(days) if kind == ColumnType::Date => (EPOCH + days.get(row)?.days()).to_string().into(),
        ColumnValues::Int32(numbers) => digits.format(numbers.get(row)?).into(),
        ColumnValues::Int64(numbers) => digits.format(numbers.get(row)?).into(),
        ColumnValues::Float(numbers) => format!("{:?}", numbers.get(row)?).into(),
        ColumnValues::Bool(flags) => if flags.get(row)? { "true" } else { "false" }.into(),
    })
}

/// A sheet for people, which is no declared table. The first row is its header.
pub fn write_sheet(path: &Path, rows: &[Vec<String>]) -> Result<()> {
    let mut writer = create(path)?;
    for row in rows {
        writer.write_record(row.iter().map(|text| inert(text).into_owned()))?;
    }
    Ok(writer.flush()?)
}

fn create(path: &Path) -> Result<Writer<File>> {
    let mut file = File::create(path)?;
    file.write_all(BYTE_ORDER_MARK)?;
    Ok(WriterBuilder::new().buffer_capacity(BUFFER_BYTES).from_writer(file))
}

fn begin(path: &Path, columns: &[ColumnSpec]) -> Result<Writer<File>> {
    let mut writer = create(path)?;
    writer.write_record(columns.iter().map(|column| column.name))?;
    Ok(writer)
}

/// A leading apostrophe keeps a stranger's text from being run as a formula.
fn inert(text: &str) -> Cow<'_, str> {
    if text.starts_with(FORMULA_STARTS) { format!("'{text}").into() } else { text.into() }
}

/// Reads some columns of text and whole numbers from a file that [`CsvFiles`] wrote.
pub fn read(path: &Path, specs: &[ColumnSpec]) -> Result<DataFrame> {
    let mut reader = Reader::from_reader(File::open(path)?);
    let mut places = Vec::new();
    for spec in specs {
        let place = reader.headers()?.iter().position(|name| name == spec.name);
        places.push(place.with_context(|| format!("the column `{}` is missing", spec.name))?);
    }
    let (mut frame, mut record) = (FrameBuilder::new(specs, 0), StringRecord::new());
    while reader.read_record(&mut record)? {
        frame.push_cells(places.iter().zip(specs).map(|(place, spec)| parse_cell(&record[*place], spec.kind)));
    }
    frame.finish()
}

fn parse_cell(text: &str, kind: ColumnType) -> Cell<'_> {
    match kind {
        _ if text.is_empty() => Cell::Null,
        ColumnType::Int32 | ColumnType::Int64 => text.parse().map_or(Cell::Null, Cell::Integer),
        // Takes away the apostrophe that `inert` added.
        _ => Cell::Text(text.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(text)),
    }
}
