//! Rows as DataFrames, and the few operations on them that several modules need.
//!
//! The eager API does all that we ask. The lazy one would add the planner and two engines to every build of vramdex.

use anyhow::{Context, Result};
use itertools::Itertools;
use jiff::civil::Date;
use polars::prelude::{
    ChunkFillNullValue, Column, DataFrame, DataFrameJoinOps, Int8Chunked, IntoColumn, JoinArgs, JoinCoalesce, JoinType,
    MaintainOrderJoin, Series, SortMultipleOptions, arity,
};
use polars_arrow::array::{Array, MutableArray, MutableBinaryViewArray, MutableBooleanArray, MutablePrimitiveArray};

use super::table::{Cell, CellSink, ColumnSpec, ColumnType, Table};
use crate::estimate::{Thresholds, Verdict};

/// A date is held as the days since this one, as Parquet stores it.
pub const EPOCH: Date = Date::constant(1970, 1, 1);
/// The columns of `needs` and `footprints` that hold [`Thresholds::steps`].
pub const THRESHOLD_COLUMNS: [&str; 4] = ["comfortable_from_bytes", "fits_from_bytes", "tight_from_bytes", "low_bytes"];

pub fn frame_of<T: Table>(rows: impl IntoIterator<Item = T>) -> Result<DataFrame> {
    let rows = rows.into_iter();
    let mut builder = FrameBuilder::new(T::COLUMNS, rows.size_hint().0);
    for row in rows {
        builder.push_row(&row);
    }
    builder.finish()
}

/// Keeps the order of the left rows, and then of the right ones, so that two builds give the same bytes.
/// Where both sides have a column, the right one's name ends in `_right`.
pub fn join(left: &DataFrame, right: &DataFrame, on: &[&str], how: JoinType) -> Result<DataFrame> {
    let args = JoinArgs {
        coalesce: JoinCoalesce::CoalesceColumns,
        maintain_order: MaintainOrderJoin::LeftRight,
        ..JoinArgs::new(how)
    };
    Ok(left.join(right, on, on, args, None)?)
}

/// One row for each value of `keys`, with the sums of the `summed` columns.
pub fn sum_by(frame: &DataFrame, keys: &[&str], summed: &[&str]) -> Result<DataFrame> {
    #[expect(deprecated, reason = "its replacement is in the lazy API")]
    let mut sums = frame.group_by_stable(keys.iter().copied())?.select(summed.iter().copied()).sum()?;
    sums.set_column_names(&[keys, summed].concat())?;
    Ok(sums)
}

/// Sorts by the `largest` columns, from the largest down and with nulls last. Ties are in order of `name`.
pub fn ranked(frame: &DataFrame, largest: &[&str], name: &str) -> Result<DataFrame> {
    let descending = largest.iter().map(|_| true).chain([false]);
    let options = SortMultipleOptions::new().with_order_descending_multi(descending).with_nulls_last(true);
    Ok(frame.sort([largest, &[name]].concat(), options.with_maintain_order(true))?)
}

/// [`Thresholds::verdict`] for every row, as a place in `Verdict::VARIANTS`: each threshold above the memory makes the
/// verdict one worse. A row without thresholds is `unknown`. A `memory` of one row stands for all.
pub fn verdict_codes(thresholds: &[Column], memory: &Column) -> Result<Int8Chunked> {
    const { assert!(Verdict::WontFit as usize == Thresholds::VERDICTS.len()) };
    let mut missed: Vec<Int8Chunked> = Vec::new();
    for threshold in thresholds {
        // Sizes are never negative, so this is `least > memory`. Every x86-64 can subtract in vectors, but not compare.
        let is_missed = |least: i64, memory: i64| ((memory - least).cast_unsigned() >> (i64::BITS - 1)) as i8;
        missed.push(arity::broadcast_binary_elementwise_values(threshold.i64()?, memory.i64()?, is_missed));
    }
    let codes = missed.into_iter().reduce(|sum, one| sum + one).unwrap_or_default();
    Ok(codes.fill_null_with_values(Verdict::Unknown as i8)?)
}

pub fn renamed(mut frame: DataFrame, column: &str, name: &str) -> Result<DataFrame> {
    frame.rename(column, name.into())?;
    Ok(frame)
}

/// The values of a column of text that has no nulls.
pub fn texts(column: &Column) -> Result<Vec<String>> {
    Ok(column.str()?.iter().map(|text| text.unwrap_or_default().to_owned()).collect())
}

/// One cell of a column of text that has no nulls.
pub fn text_at(frame: &DataFrame, column: &str, row: usize) -> Result<String> {
    Ok(frame.column(column)?.str()?.get(row).with_context(|| format!("`{column}` is empty"))?.to_owned())
}

/// One cell of a column of whole numbers that has no nulls.
pub fn integer_at(frame: &DataFrame, column: &str, row: usize) -> Result<i64> {
    Ok(frame.column(column)?.get(row)?.try_extract()?)
}

/// Takes rows, and gives them back as columns.
pub struct FrameBuilder<'a> {
    specs: &'a [ColumnSpec],
    columns: Vec<ColumnBuilder>,
}

impl<'a> FrameBuilder<'a> {
    pub fn new(specs: &'a [ColumnSpec], expected_rows: usize) -> Self {
        Self { specs, columns: specs.iter().map(|spec| ColumnBuilder::new(spec.kind, expected_rows)).collect() }
    }

    #[inline]
    pub fn push_row(&mut self, row: &impl Table) {
        row.append_to(&mut self.columns);
    }

    pub fn push_cells<'c>(&mut self, row: impl IntoIterator<Item = Cell<'c>>) {
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column.push(cell);
        }
    }

    pub fn finish(self) -> Result<DataFrame> {
        let named = self.specs.iter().zip(self.columns);
        let series = named.map(|(spec, column)| Series::from_arrow(spec.name.into(), column.finish()));
        Ok(DataFrame::new_infer_height(series.map_ok(Series::into_column).try_collect()?)?)
    }
}

enum ColumnBuilder {
    Text(TextBuilder),
    Date(MutablePrimitiveArray<i32>),
    Int32(MutablePrimitiveArray<i32>),
    Int64(MutablePrimitiveArray<i64>),
    Float(MutablePrimitiveArray<f64>),
    Bool(MutableBooleanArray),
}

impl ColumnBuilder {
    fn new(kind: ColumnType, rows: usize) -> Self {
        match kind {
            ColumnType::Text => {
                Self::Text(TextBuilder { array: MutableBinaryViewArray::with_capacity(rows), ..TextBuilder::default() })
            }
            ColumnType::Date => Self::Date(MutablePrimitiveArray::with_capacity(rows)),
            ColumnType::Int32 => Self::Int32(MutablePrimitiveArray::with_capacity(rows)),
            ColumnType::Int64 => Self::Int64(MutablePrimitiveArray::with_capacity(rows)),
            ColumnType::Float => Self::Float(MutablePrimitiveArray::with_capacity(rows)),
            ColumnType::Bool => Self::Bool(MutableBooleanArray::with_capacity(rows)),
        }
    }

    fn finish(self) -> Box<dyn Array> {
        match self {
            Self::Text(mut texts) => {
                texts.end_run();
                texts.array.as_box()
            }
            Self::Date(mut numbers) | Self::Int32(mut numbers) => numbers.as_box(),
            Self::Int64(mut numbers) => numbers.as_box(),
            Self::Float(mut numbers) => numbers.as_box(),
            Self::Bool(mut flags) => flags.as_box(),
        }
    }
}

impl CellSink for ColumnBuilder {
    // It is called for each of a build's many million cells, and does next to nothing.
    #[inline(always)]
    fn push(&mut self, cell: Cell) {
        match self {
            Self::Text(texts) => texts.push(cell.text()),
            Self::Date(days) => days.push(cell.text().and_then(days_since_epoch)),
            Self::Int32(numbers) => numbers.push(cell.integer().map(|number| number.try_into().unwrap_or(i32::MAX))),
            Self::Int64(numbers) => numbers.push(cell.integer()),
            Self::Float(numbers) => numbers.push(cell.float()),
            Self::Bool(flags) => flags.push(cell.flag()),
        }
    }
}

fn days_since_epoch(day: &str) -> Option<i32> {
    Some((day.parse::<Date>().ok()? - EPOCH).get_days())
}

/// Sorted tables repeat a value many times over, so each run of equal values is stored once.
#[derive(Default)]
struct TextBuilder {
    array: MutableBinaryViewArray<str>,
    run_text: String,
    run_length: usize,
}

impl TextBuilder {
    fn push(&mut self, text: Option<&str>) {
        let Some(text) = text else {
            self.end_run();
            return self.array.push_null();
        };
        if text != self.run_text {
            self.end_run();
            text.clone_into(&mut self.run_text);
        }
        self.run_length += 1;
    }

    fn end_run(&mut self) {
        if self.run_length > 0 {
            self.array.extend_constant(std::mem::take(&mut self.run_length), Some(&self.run_text));
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn verdicts_in_a_frame_are_those_of_the_core() {
        let sizes = [499i64, 500, 629, 630, 699, 700, 899, 900];
        let memory = Column::new("memory".into(), sizes);
        let verdicts = |steps: [Option<i64>; 4]| {
            let columns = steps.map(|step| Column::new("step".into(), vec![step; sizes.len()]));
            let codes = verdict_codes(&columns, &memory).unwrap();
            codes.iter().map(|code| Verdict::VARIANTS[code.unwrap() as usize]).collect_vec()
        };
        for thresholds in [Thresholds::new(500, 630, false), Thresholds::new(500, 630, true)] {
            let steps = thresholds.steps().map(|step| Some(step as i64));
            assert_eq!(verdicts(steps), sizes.map(|size| thresholds.verdict(size as u64)));
        }
        assert_eq!(verdicts([None; 4]), [Verdict::Unknown; 8]);
    }
}
