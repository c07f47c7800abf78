//! Parquet written page by page, for the tables that have millions of rows.
//!
//! polars' own writer tries a dictionary on every column, and encodes a shared column again for each device. The
//! benchmark times both on each table, and docs/speed.md has the figures.

use std::io::{BufWriter, Write};

use anyhow::Result;
use fs_err::File;
use polars::prelude::{ChunkAgg, Int32Chunked, PolarsError};
use polars_arrow::array::{Array, DictionaryArray, PrimitiveArray, Utf8ViewArray};
use polars_arrow::datatypes::{ArrowDataType, Field};
use polars_parquet::parquet::CowBuffer;
use polars_parquet::parquet::encoding::hybrid_rle::Encoder;
use polars_parquet::parquet::encoding::uleb128;
use polars_parquet::parquet::page::{DataPage, DataPageHeader, DataPageHeaderV1};
use polars_parquet::parquet::schema::Repetition;
use polars_parquet::parquet::statistics::{BinaryStatistics, ParquetStatistics, PrimitiveStatistics};
use polars_parquet::write::{
    CompressedPage, CompressionOptions, Descriptor, DynIter, DynStreamingIterator, Encoding, FileWriter, Page,
    ParquetType, StatisticsOptions, Version, WriteOptions, array_to_columns, array_to_page_simple, compress,
    fallible_streaming_iterator,
};

use super::batch::{Batch, BatchColumn, ColumnValues};
use super::parquet::statistics;
use crate::publish::table::{ColumnSpec, ColumnType};

pub struct PageWriter {
    writer: FileWriter<BufWriter<File>>,
}

impl PageWriter {
    pub fn new(file: BufWriter<File>, specs: &[ColumnSpec], compression: CompressionOptions) -> Result<Self> {
        let fields = specs.iter().map(|spec| Field::new(spec.name.into(), arrow_type(spec.kind), spec.nullable));
        let options =
            WriteOptions { statistics: statistics(), version: Version::V1, compression, data_page_size: None };
        Ok(Self { writer: FileWriter::try_new(file, fields.collect(), options)? })
    }

    /// Writes one row group. In each text column, all its batches must have the same dictionary.
    pub fn write(&mut self, batches: &[Batch]) -> Result<()> {
        let rows: usize = batches.iter().map(Batch::rows).sum();
        if rows == 0 {
            return Ok(());
        }
        let mut chunks = Vec::new();
        for place in 0..self.writer.schema().len() {
            let mut pages = Vec::new();
            for batch in batches {
                for page in self.pages(&batch.0[place], place)? {
                    // A column of a row group has one dictionary, which comes first.
                    if pages.is_empty() || matches!(page, CompressedPage::Data(_)) {
                        pages.push(Ok::<_, PolarsError>(page));
                    }
                }
            }
            chunks.push(Ok(DynStreamingIterator::new(fallible_streaming_iterator::convert(pages.into_iter()))));
        }
        Ok(self.writer.write(rows as u64, DynIter::new(chunks.into_iter()))?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.writer.end(Some(Vec::new()))?;
        Ok(self.writer.into_inner().flush()?)
    }

    /// Encodes a column the first time that it is written.
    fn pages<'a>(&self, column: &'a BatchColumn, place: usize) -> Result<&'a [CompressedPage]> {
        if let Some(pages) = column.pages.get() {
            return Ok(pages);
        }
        let schema = self.writer.parquet_schema();
        let encoder = ColumnEncoder {
            field: &schema.fields()[place],
            descriptor: &schema.columns()[place].descriptor,
            options: self.writer.options(),
        };
        let pages = match &column.values {
            ColumnValues::Text { dictionary, codes } => encoder.text(dictionary, codes.clone())?,
            ColumnValues::Repeated { dictionary, code, rows } => encoder.repeated(dictionary, *code, *rows)?,
            ColumnValues::Measures(numbers) => vec![encoder.differences(numbers)?],
            ColumnValues::Int32(array) => encoder.by_polars(array.to_boxed(), Encoding::Plain)?,
            ColumnValues::Int64(array) => encoder.by_polars(array.to_boxed(), Encoding::Plain)?,
            ColumnValues::Float(array) => encoder.by_polars(array.to_boxed(), Encoding::Plain)?,
            ColumnValues::Bool(array) => encoder.by_polars(array.to_boxed(), Encoding::Plain)?,
        };
        Ok(column.pages.get_or_init(|| pages))
    }
}

struct ColumnEncoder<'a> {
    field: &'a ParquetType,
    descriptor: &'a Descriptor,
    options: WriteOptions,
}

impl ColumnEncoder<'_> {
    fn by_polars(&self, array: Box<dyn Array>, encoding: Encoding) -> Result<Vec<CompressedPage>> {
        let mut pages = Vec::new();
        for page in array_to_columns(array, self.field.clone(), self.options, &[encoding])?.into_iter().flatten() {
            pages.push(compress(page?, Vec::new(), self.options.compression)?);
        }
        Ok(pages)
    }

    /// The dictionary's page, and then those of the codes.
    fn text(&self, dictionary: &Utf8ViewArray, codes: PrimitiveArray<u32>) -> Result<Vec<CompressedPage>> {
        let array = DictionaryArray::try_from_keys(codes, dictionary.clone().boxed(), false)?;
        self.by_polars(array.boxed(), Encoding::RleDictionary)
    }

    /// One run of one code, in a column that has no nulls. polars would look at every row to find that run.
    fn repeated(&self, dictionary: &Utf8ViewArray, code: u32, rows: usize) -> Result<Vec<CompressedPage>> {
        let bits = (dictionary.len() as u32).ilog2() + 1;
        let mut body = vec![bits as u8];
        u32::run_length_encode(&mut body, rows, code, bits)?;
        let text = Some(dictionary.value(code as usize).as_bytes().to_vec());
        let statistics = BinaryStatistics {
            primitive_type: self.descriptor.primitive_type.clone(),
            null_count: Some(0),
            distinct_count: None,
            min_value: text.clone(),
            max_value: text,
        };
        let page = self.data_page(body, rows, Encoding::RleDictionary, statistics.serialize());

        // Only the first batch of a row group has its dictionary's page written.
        let mut pages = if code == 0 { self.text(dictionary, PrimitiveArray::from_vec(vec![code]))? } else { vec![] };
        pages.truncate(1);
        pages.push(compress(page, Vec::new(), self.options.compression)?);
        Ok(pages)
    }

    /// Bit-packed differences, in a column that may have nulls. They are smaller than Snappy makes such numbers, in a
    /// fraction of the time.
    fn differences(&self, numbers: &Int32Chunked) -> Result<CompressedPage> {
        // polars is several times slower with nulls, so it encodes only the values, as if the column had none.
        let present = numbers.drop_nulls();
        let mut required = self.descriptor.primitive_type.clone();
        required.field_info.repetition = Repetition::Required;
        let options = WriteOptions { statistics: StatisticsOptions::empty(), ..self.options };
        let array = present.downcast_as_array();
        let Page::Data(values) = array_to_page_simple(array, required, options, Encoding::DeltaBinaryPacked)? else {
            unreachable!("only a dictionary has a page of another kind");
        };
        let body = [&definition_levels(numbers), values.buffer()].concat();

        let (min_value, max_value) = present.min_max().unzip();
        let statistics = PrimitiveStatistics {
            primitive_type: self.descriptor.primitive_type.clone(),
            null_count: Some(numbers.null_count() as i64),
            distinct_count: None,
            min_value,
            max_value,
        };
        let page = self.data_page(body, numbers.len(), Encoding::DeltaBinaryPacked, statistics.serialize());
        Ok(compress(page, Vec::new(), CompressionOptions::Uncompressed)?)
    }

    fn data_page(&self, body: Vec<u8>, rows: usize, encoding: Encoding, statistics: ParquetStatistics) -> Page {
        let header = DataPageHeader::V1(DataPageHeaderV1 {
            num_values: rows as i32,
            encoding: encoding.into(),
            definition_level_encoding: Encoding::Rle.into(),
            repetition_level_encoding: Encoding::Rle.into(),
            statistics: Some(statistics),
        });
        Page::Data(DataPage::new(header, CowBuffer::Owned(body), self.descriptor.clone(), rows))
    }
}

/// Which rows have a value, as Parquet has it: a length, and then runs. Arrow's bitmap is a bit-packed run as it is.
fn definition_levels(numbers: &Int32Chunked) -> Vec<u8> {
    let (run_header, run) = match numbers.rechunk_validity().filter(|_| numbers.has_nulls()) {
        None => (numbers.len() << 1, vec![1]),
        Some(validity) => {
            let bytes = validity.to_aligned_bitmap().as_slice().0.to_vec();
            (bytes.len() << 1 | 1, bytes)
        }
    };
    let mut header = [0; 10];
    let header_length = uleb128::encode(run_header as u64, &mut header);
    let length = (header_length + run.len()) as u32;
    [&length.to_le_bytes(), &header[..header_length], &run].concat()
}

fn arrow_type(kind: ColumnType) -> ArrowDataType {
    match kind {
        ColumnType::Text => ArrowDataType::Utf8View,
        ColumnType::Date => ArrowDataType::Date32,
        ColumnType::Int32 => ArrowDataType::Int32,
        ColumnType::Int64 => ArrowDataType::Int64,
        ColumnType::Float => ArrowDataType::Float64,
        ColumnType::Bool => ArrowDataType::Boolean,
    }
}
