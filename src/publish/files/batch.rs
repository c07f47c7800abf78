//! Some rows of a table, in columns that other batches can share.
//!
//! In `fit`, the rows of every device begin with the same names, and devices of one size have the same verdicts. A
//! shared column is held once and encoded once.

use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use polars::prelude::{Column, DataFrame, DataType, Int32Chunked, IntoColumn, PlHashMap, Series, StringChunked};
use polars_arrow::array::{Array, BooleanArray, PrimitiveArray, Utf8ViewArray};
use polars_parquet::write::CompressedPage;

use crate::publish::table::ColumnSpec;

/// Parquet stores the differences between measures, and those must fit in 32 bits.
pub const MAX_MEASURE: i32 = 1_000_000_000;

/// Its columns are in the table's order.
#[derive(Clone)]
pub struct Batch(pub Vec<Arc<BatchColumn>>);

pub struct BatchColumn {
    pub(super) values: ColumnValues,
    pub(super) pages: OnceLock<Vec<CompressedPage>>,
}

pub(super) enum ColumnValues {
    /// Each row's code is a place in the dictionary.
    Text {
        dictionary: Utf8ViewArray,
        codes: PrimitiveArray<u32>,
    },
    /// One entry of the dictionary in every row.
    Repeated {
        dictionary: Utf8ViewArray,
        code: u32,
        rows: usize,
    },
    /// Numbers that differ from row to row, in one chunk.
    Measures(Int32Chunked),
    /// Dates too.
    Int32(PrimitiveArray<i32>),
    Int64(PrimitiveArray<i64>),
    Float(PrimitiveArray<f64>),
    Bool(BooleanArray),
}

impl Batch {
    pub fn of_frame(frame: &DataFrame) -> Result<Self> {
        Ok(Self(frame.columns().iter().map(BatchColumn::new).collect::<Result<_>>()?))
    }

    pub fn rows(&self) -> usize {
        self.0.first().map_or(0, |column| column.len())
    }

    pub(super) fn to_frame(&self, specs: &[ColumnSpec]) -> Result<DataFrame> {
        let mut columns = Vec::new();
        for (column, spec) in self.0.iter().zip(specs) {
            let series = |array| Series::from_arrow(spec.name.into(), array);
            let series = match &column.values {
                ColumnValues::Text { dictionary, codes } => {
                    series(dictionary.clone().boxed())?.take(series(codes.clone().boxed())?.idx()?)?
                }
                ColumnValues::Repeated { dictionary, code, rows } => {
                    series(dictionary.clone().boxed())?.new_from_index(*code as usize, *rows)
                }
                ColumnValues::Measures(numbers) => series(numbers.downcast_as_array().clone().boxed())?,
                ColumnValues::Int32(array) => series(array.clone().boxed())?,
                ColumnValues::Int64(array) => series(array.clone().boxed())?,
                ColumnValues::Float(array) => series(array.clone().boxed())?,
                ColumnValues::Bool(array) => series(array.clone().boxed())?,
            };
            columns.push(series.into_column());
        }
        Ok(DataFrame::new_infer_height(columns)?)
    }
}

impl BatchColumn {
    pub fn new(column: &Column) -> Result<Arc<Self>> {
        let column = column.rechunk();
        Ok(Self::holding(match column.dtype() {
            DataType::String => with_dictionary(column.str()?),
            DataType::Int32 => ColumnValues::Int32(column.i32()?.downcast_as_array().clone()),
            DataType::Int64 => ColumnValues::Int64(column.i64()?.downcast_as_array().clone()),
            DataType::Float64 => ColumnValues::Float(column.f64()?.downcast_as_array().clone()),
            DataType::Boolean => ColumnValues::Bool(column.bool()?.downcast_as_array().clone()),
            other => bail!("`{}` cannot be published as {other}", column.name()),
        }))
    }

    /// Text, given as places in `dictionary`.
    pub fn coded(dictionary: &[&str], codes: Vec<u32>) -> Arc<Self> {
        let dictionary = Utf8ViewArray::from_slice_values(dictionary);
        Self::holding(ColumnValues::Text { dictionary, codes: PrimitiveArray::from_vec(codes) })
    }

    /// For each of the texts, a column that has it in every row. They make one row group, in this order.
    pub fn repeated(texts: &[&str], rows: usize) -> Vec<Arc<Self>> {
        let dictionary = Utf8ViewArray::from_slice_values(texts);
        let column = |code| Self::holding(ColumnValues::Repeated { dictionary: dictionary.clone(), code, rows });
        (0..texts.len() as u32).map(column).collect()
    }

    /// For a column that may have nulls, and whose numbers seldom repeat. None may be beyond [`MAX_MEASURE`] either way.
    pub fn measures(numbers: &Int32Chunked) -> Arc<Self> {
        Self::holding(ColumnValues::Measures(numbers.rechunk().into_owned()))
    }

    fn holding(values: ColumnValues) -> Arc<Self> {
        Arc::new(Self { values, pages: OnceLock::new() })
    }

    fn len(&self) -> usize {
        match &self.values {
            ColumnValues::Text { codes, .. } => codes.len(),
            ColumnValues::Repeated { rows, .. } => *rows,
            ColumnValues::Measures(numbers) => numbers.len(),
            ColumnValues::Int32(array) => array.len(),
            ColumnValues::Int64(array) => array.len(),
            ColumnValues::Float(array) => array.len(),
            ColumnValues::Bool(array) => array.len(),
        }
    }
}

fn with_dictionary(texts: &StringChunked) -> ColumnValues {
    let (mut dictionary, mut known) = (Vec::new(), PlHashMap::default());
    let array = texts.downcast_as_array();
    // A sorted table repeats a value many times over, and then mostly as the very same view of it.
    let (mut last_view, mut code) = (None, 0);
    let codes = array.views().iter().enumerate().map(|(row, view)| {
        if last_view != Some(view.as_u128())
            && let Some(text) = array.get(row)
        {
            last_view = Some(view.as_u128());
            code = *known.entry(text).or_insert_with(|| {
                dictionary.push(text);
                dictionary.len() as u32 - 1
            });
        }
        code
    });
    let codes = PrimitiveArray::from_vec(codes.collect()).with_validity(array.validity().cloned());
    ColumnValues::Text { dictionary: Utf8ViewArray::from_slice_values(dictionary), codes }
}
