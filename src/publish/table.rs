//! Declaring a published table once. Its Parquet schema, CSV header, JSON Schema and dictionary all follow.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::device::Platform;
use crate::estimate::{CacheType, Engine, Verdict};
use crate::formats::Format;
use crate::shape::Basis;

/// Integers are signed in every file, since not all readers have unsigned ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ColumnType {
    Text,
    Date,
    Int32,
    Int64,
    Float,
    Bool,
}

/// One column, as the data dictionary describes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ColumnSpec {
    pub name: &'static str,
    pub doc: &'static str,
    pub kind: ColumnType,
    pub nullable: bool,
}

/// One value of one row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    Null,
    Text(&'a str),
    Integer(i64),
    Float(f64),
    Bool(bool),
}

impl<'a> Cell<'a> {
    pub fn text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn integer(self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(number) } else { None }
    }

    pub fn float(self) -> Option<f64> {
        if let Self::Float(number) = self { Some(number) } else { None }
    }

    pub fn flag(self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(flag) } else { None }
    }
}

/// A row type, made by `table!`.
pub trait Table: Serialize + JsonSchema {
    const NAME: &'static str;
    const DOC: &'static str;
    const COLUMNS: &'static [ColumnSpec];

    /// Gives each of the `columns` its cell.
    fn append_to(&self, columns: &mut [impl CellSink]);
}

/// A column that is being filled.
pub trait CellSink {
    fn push(&mut self, cell: Cell);
}

/// A type that a column can have.
pub trait ToCell {
    const KIND: ColumnType;
    const NULLABLE: bool = false;

    fn cell(&self) -> Cell<'_>;
}

/// A date as YYYY-MM-DD.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Day(pub String);

impl<T: ToCell> ToCell for Option<T> {
    const KIND: ColumnType = T::KIND;
    const NULLABLE: bool = true;

    fn cell(&self) -> Cell<'_> {
        self.as_ref().map_or(Cell::Null, T::cell)
    }
}

macro_rules! cell_types {
    ($($($type:ty),+ => $kind:ident, |$value:ident| $cell:expr;)*) => {$($(
        impl ToCell for $type {
            const KIND: ColumnType = ColumnType::$kind;

            #[inline]
            fn cell(&self) -> Cell<'_> {
                let $value = self;
                $cell
            }
        }
    )+)*};
}

cell_types! {
    String, Arc<str>, &'static str => Text, |text| Cell::Text(text);
    Basis, CacheType, Engine, Format, Platform, Verdict => Text, |name| Cell::Text(name.into());
    Day => Date, |day| Cell::Text(&day.0);
    u8, u16, u32, i32 => Int32, |number| Cell::Integer((*number).into());
    u64 => Int64, |number| Cell::Integer((*number).try_into().unwrap_or(i64::MAX));
    f64 => Float, |number| Cell::Float(*number);
    bool => Bool, |flag| Cell::Bool(*flag);
}

/// Declares a row struct and its [`Table`]. The doc comments are the data dictionary.
macro_rules! table {
    ($(
        $(#[doc = $table_doc:literal])+
        pub struct $row:ident in $name:literal {
            $($(#[doc = $doc:literal])+ $column:ident: $type:ty,)+
        }
    )+) => {$(
        $(#[doc = $table_doc])+
        #[derive(Debug, Clone, PartialEq, serde::Serialize, schemars::JsonSchema)]
        pub struct $row {
            $($(#[doc = $doc])+ pub $column: $type,)+
        }

        impl $crate::publish::table::Table for $row {
            const NAME: &'static str = $name;
            const DOC: &'static str = concat!($($table_doc),+).trim_ascii();
            const COLUMNS: &'static [$crate::publish::table::ColumnSpec] = &[$($crate::publish::table::ColumnSpec {
                name: stringify!($column),
                doc: concat!($($doc),+).trim_ascii(),
                kind: <$type as $crate::publish::table::ToCell>::KIND,
                nullable: <$type as $crate::publish::table::ToCell>::NULLABLE,
            }),+];

            // A call for each column lets the compiler see each cell's type, which a loop over the cells would hide.
            #[inline]
            fn append_to(&self, columns: &mut [impl $crate::publish::table::CellSink]) {
                let [$($column),+] = columns else { panic!("these are not the columns of `{}`", $name) };
                $($column.push($crate::publish::table::ToCell::cell(&self.$column));)+
            }
        }
    )+};
}

pub(crate) use table;
