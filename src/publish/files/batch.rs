//! Some rows of a table, column by column.

use std::sync::{Arc, OnceLock};

use hashlink::LinkedHashMap;
use polars::prelude::{Int32Chunked, UInt32Chunked};
use polars_arrow::array::{BooleanArray, PrimitiveArray};
use polars_parquet::write::CompressedPage;

use crate::table::{Cell, Kind, Table};

/// Batches may share columns, which are then encoded only once.
#[derive(Clone)]
pub struct Batch(pub Vec<Arc<Values>>);

pub struct Values {
    pub(super) data: Data,
    /// Its page is a few bytes, which are not worth setting up a compressor for.
    pub(super) is_one_run: bool,
    pub(super) pages: OnceLock<Vec<CompressedPage>>,
}

pub(super) enum Data {
    /// Text and dates, as places in a list of the distinct ones.
    Text {
        distinct: Vec<String>,
        places: PrimitiveArray<u32>,
    },
    Int32(PrimitiveArray<i32>),
    Int64(PrimitiveArray<i64>),
    Float(PrimitiveArray<f64>),
    Bool(BooleanArray),
}

impl Batch {
    pub fn of_rows<T: Table>(rows: &[T]) -> Self {
        let mut columns: Vec<_> = T::COLUMNS.iter().map(|_| Vec::with_capacity(rows.len())).collect();
        for row in rows {
            columns.iter_mut().zip(row.cells()).for_each(|(column, cell)| column.push(cell));
        }
        Self(T::COLUMNS.iter().zip(columns).map(|(column, cells)| Values::of_cells(column.kind, cells)).collect())
    }

    pub fn rows(&self) -> usize {
        self.0.first().map_or(0, |values| values.len())
    }
}

impl Data {
    fn text(names: &[&str], places: PrimitiveArray<u32>) -> Self {
        Self::Text { distinct: names.iter().map(|name| (*name).to_owned()).collect(), places }
    }
}

impl Values {
    fn new(data: Data) -> Arc<Self> {
        Arc::new(Self { data, is_one_run: false, pages: OnceLock::new() })
    }

    pub fn of_cells<'a>(kind: Kind, cells: impl IntoIterator<Item = Cell<'a>>) -> Arc<Self> {
        let cells = cells.into_iter();
        let narrow = |number: i64| number.try_into().unwrap_or(i32::MAX);
        Self::new(match kind {
            Kind::Text | Kind::Date => dictionary(cells.map(Cell::text)),
            Kind::Int32 => Data::Int32(cells.map(|cell| cell.integer().map(narrow)).collect()),
            Kind::Int64 => Data::Int64(cells.map(Cell::integer).collect()),
            Kind::Float => Data::Float(cells.map(Cell::float).collect()),
            Kind::Bool => Data::Bool(cells.map(Cell::flag).collect()),
        })
    }

    pub fn of_integers(column: &Int32Chunked) -> Arc<Self> {
        Self::new(Data::Int32(column.rechunk().downcast_as_array().clone()))
    }

    /// Text, given as places in `names`.
    pub fn of_places(names: &[&str], places: &UInt32Chunked) -> Arc<Self> {
        Self::new(Data::text(names, places.rechunk().downcast_as_array().clone()))
    }

    /// One of `names` in every row.
    pub fn repeated(names: &[&str], place: u32, rows: usize) -> Arc<Self> {
        let data = Data::text(names, PrimitiveArray::from_vec(vec![place; rows]));
        Arc::new(Self { data, is_one_run: true, pages: OnceLock::new() })
    }

    fn len(&self) -> usize {
        match &self.data {
            Data::Text { places, .. } => places.len(),
            Data::Int32(array) => array.len(),
            Data::Int64(array) => array.len(),
            Data::Float(array) => array.len(),
            Data::Bool(array) => array.len(),
        }
    }
}

fn dictionary<'a>(texts: impl Iterator<Item = Option<&'a str>>) -> Data {
    let mut known = LinkedHashMap::new();
    // Sorted tables repeat a value many times over, so the last one is tried first.
    let mut last = None;
    let mut place_of = |text: &'a str| match last {
        Some((previous, place)) if previous == text => place,
        _ => {
            let place = known.get(text).copied().unwrap_or_else(|| {
                known.insert(text, known.len() as u32);
                known.len() as u32 - 1
            });
            last.insert((text, place)).1
        }
    };
    let places = texts.map(|text| text.map(&mut place_of)).collect();
    Data::Text { distinct: known.keys().map(|text| (*text).to_owned()).collect(), places }
}
