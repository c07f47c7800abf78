//! What a formula yields, and the operations on it. None can fail: what makes no sense is null.

use serde_json::Value;

use super::syntax::{Function, Operator};
use crate::shape::{Dim, Shape};

/// Lists and patterns have about one entry a layer. Longer ones are not searched.
const MAX_ITEMS: usize = 2 * Shape::MAX_LAYERS as usize;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Val<'a> {
    Null,
    Bool(bool),
    Number(f64),
    Text(&'a str),
    List(&'a [Value]),
    Object(&'a serde_json::Map<String, Value>),
}

impl<'a> From<&'a Value> for Val<'a> {
    fn from(json: &'a Value) -> Self {
        match json {
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => number.as_f64().into(),
            Value::String(text) if text.len() <= MAX_ITEMS => Self::Text(text),
            Value::Array(items) if items.len() <= MAX_ITEMS => Self::List(items),
            Value::Object(entries) => Self::Object(entries),
            _ => Self::Null,
        }
    }
}

impl From<Option<f64>> for Val<'_> {
    fn from(number: Option<f64>) -> Self {
        number.filter(|number| number.is_finite()).map_or(Self::Null, Self::Number)
    }
}

impl<'a> Val<'a> {
    /// As in Python: null, false, zero and whatever is empty are false.
    pub fn is_true(self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => flag,
            Self::Number(number) => number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Object(entries) => !entries.is_empty(),
        }
    }

    /// A whole number that is not negative.
    pub fn count(self) -> Option<u64> {
        match self {
            Self::Number(number) if number >= 0.0 && number.fract() == 0.0 => Some(number as u64),
            _ => None,
        }
    }

    pub fn positive(self) -> Option<u64> {
        self.count().filter(|count| *count > 0)
    }

    pub fn dim(self) -> Option<Dim> {
        Dim::new(self.count()?)
    }

    fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Bool(flag) => Some(flag.into()),
            _ => None,
        }
    }

    /// The entries of a list, or the letters of a pattern.
    fn items(self) -> impl Iterator<Item = Self> {
        let (list, text) = match self {
            Self::List(items) => (items, ""),
            Self::Text(text) => (&[][..], text),
            _ => (&[][..], ""),
        };
        list.iter().map(Self::from).chain(text.split_inclusive(|_| true).map(Self::Text))
    }

    /// A number stands for a list that holds it for every layer.
    fn at(self, index: Self) -> Option<Self> {
        let position = || usize::try_from(index.count()?).ok();
        match (self, index) {
            (Self::Object(entries), Self::Text(key)) => entries.get(key).map(Self::from),
            (Self::List(items), _) => items.get(position()?).map(Self::from),
            (Self::Number(_), Self::Number(_)) => Some(self),
            _ => self.items().nth(position()?),
        }
    }

    /// Some configs write a list of numbers as "3,4,5".
    fn contains(self, item: Self) -> bool {
        match (self, item) {
            (Self::Text(list), Self::Number(number)) => list.split(',').any(|entry| entry.trim().parse() == Ok(number)),
            _ => self.items().any(|entry| entry == item),
        }
    }

    pub(super) fn apply(self, operator: Operator, right: Self) -> Self {
        let numbers = self.number().zip(right.number());
        let compute = |rule: fn(f64, f64) -> f64| numbers.map(|(left, right)| rule(left, right)).into();
        let compare = |rule: fn(&f64, &f64) -> bool| Self::Bool(numbers.is_some_and(|(a, b)| rule(&a, &b)));
        match operator {
            Operator::Add => compute(|a, b| a + b),
            Operator::Subtract => compute(|a, b| a - b),
            Operator::Multiply => compute(|a, b| a * b),
            Operator::Divide => compute(|a, b| a / b),
            Operator::FloorDivide => compute(|a, b| (a / b).floor()),
            Operator::Remainder => compute(f64::rem_euclid),
            Operator::Less => compare(f64::lt),
            Operator::AtMost => compare(f64::le),
            Operator::Greater => compare(f64::gt),
            Operator::AtLeast => compare(f64::ge),
            Operator::Equal => Self::Bool(self == right),
            Operator::Unequal => Self::Bool(self != right),
            Operator::In => Self::Bool(right.contains(self)),
            Operator::NotIn => Self::Bool(!right.contains(self)),
            Operator::Index => self.at(right).unwrap_or(Self::Null),
        }
    }
}

/// Arguments that were left out are null.
pub fn call<'a>(function: Function, [first, second, third]: [Val<'a>; 3]) -> Val<'a> {
    let pair = first.number().zip(second.number());
    match function {
        Function::Dim => first.dim().map(|dim| dim.get() as f64),
        Function::Floor => first.number().map(f64::floor),
        Function::SquareRoot => first.number().map(f64::sqrt),
        Function::RoundUp => pair.map(|(value, multiple)| (value / multiple).ceil() * multiple),
        Function::Min => pair.map(|(a, b)| a.min(b)),
        Function::Max => pair.map(|(a, b)| a.max(b)),
        Function::Len => Some(first.items().count() as f64).filter(|length| *length > 0.0),
        Function::Count => {
            let end = third.count().map_or(MAX_ITEMS, |end| end as usize);
            Some(first.items().take(end).filter(|item| *item == second).count() as f64)
        }
        Function::SumOfPrimes => sum_of_primes(first, second).map(|sum| sum as f64),
    }
    .into()
}

/// The sum of the first `count` primes from `start` on, which is how n-gram tables are sized.
fn sum_of_primes(start: Val, count: Val) -> Option<u64> {
    let start = start.count().filter(|start| *start <= 1 << 26)?;
    let count = count.count().filter(|count| *count <= 128)?;
    let is_prime = |number: &u64| (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor));
    Some((start.max(2)..).filter(is_prime).take(count as usize).sum())
}
