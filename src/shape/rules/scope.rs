//! Evaluates a family's rules against one config, each at most once a layer.

use std::collections::BTreeMap;

use serde_json::Value;

use super::program::Program;
use super::syntax::{Choice, Expr};
use super::value::{self, Val};

pub struct Scope<'a> {
    pub(super) program: &'a Program,
    config: &'a Value,
    /// Whether an absent key has its family's default.
    defaults: bool,
    /// Rules whose value the caller has settled.
    given: Vec<Option<Val<'a>>>,
    known: Vec<Option<Val<'a>>>,
    /// The keys that `per_layer_config` replaces, by layer.
    overrides: BTreeMap<u64, &'a Value>,
    layer: Option<u64>,
}

impl<'a> Scope<'a> {
    pub fn new(program: &'a Program, config: &'a Value) -> Self {
        let by_layer = config["per_layer_config"].as_object().into_iter().flatten();
        let overrides = by_layer.filter_map(|(layer, keys)| Some((layer.parse().ok()?, keys))).collect();
        let blank = vec![None; program.rules.len()];
        Self { program, config, defaults: true, given: blank.clone(), known: blank, overrides, layer: None }
    }

    /// The value that a rule has from the config alone, with no default.
    pub fn stated(&self, rule: &str) -> Val<'a> {
        Self { defaults: false, given: self.given.clone(), ..Self::new(self.program, self.config) }.value(rule)
    }

    /// Settles a rule, before any is evaluated. One that the family has no use for is ignored.
    pub fn give(&mut self, rule: &str, value: Val<'a>) {
        if let Some(index) = self.program.by_name.get(rule) {
            self.given[*index] = Some(value);
        }
    }

    pub fn value(&mut self, rule: &str) -> Val<'a> {
        self.program.by_name.get(rule).map_or(Val::Null, |index| self.rule(*index))
    }

    /// Moves to a layer, and yields all that can set it apart from another.
    pub(super) fn enter(&mut self, layer: u64) -> impl Iterator<Item = Val<'a>> {
        let before = self.layer_keys();
        self.layer = Some(layer);
        let keys = self.layer_keys();
        let same_keys = keys == before;
        for (known, rule) in self.known.iter_mut().zip(&self.program.rules) {
            if rule.varies_by_layer || !same_keys {
                *known = None;
            }
        }
        self.program.layer_inputs.iter().map(|index| self.rule(*index)).chain(keys.map(Val::from))
    }

    fn layer_keys(&self) -> Option<&'a Value> {
        self.overrides.get(&self.layer?).copied()
    }

    fn rule(&mut self, index: usize) -> Val<'a> {
        self.given[index].or(self.known[index]).unwrap_or_else(|| {
            let value = self.evaluate(&self.program.rules[index].formula);
            *self.known[index].insert(value)
        })
    }

    pub(super) fn evaluate(&mut self, expr: &'a Expr) -> Val<'a> {
        match expr {
            Expr::Constant(value) => value.into(),
            Expr::Layer => self.layer.map(|layer| layer as f64).into(),
            Expr::Rule(index) => self.rule(*index),
            Expr::Key(spellings, default) => {
                let mut sections = self.layer_keys().into_iter().chain([self.config]);
                let stated = sections.find_map(|section| spellings.iter().find_map(|key| section.get(key)));
                stated.or(self.defaults.then_some(default)).map_or(Val::Null, Val::from)
            }
            Expr::Not(inner) => Val::Bool(!self.evaluate(inner).is_true()),
            Expr::Choice(choice, sides) => {
                let left = self.evaluate(&sides[0]);
                let settled = match choice {
                    Choice::Or => left.is_true(),
                    Choice::And => !left.is_true(),
                    Choice::UnlessNull => left != Val::Null,
                };
                if settled { left } else { self.evaluate(&sides[1]) }
            }
            Expr::Binary(operator, sides) => self.evaluate(&sides[0]).apply(*operator, self.evaluate(&sides[1])),
            Expr::If(parts) => {
                let [value, condition, otherwise] = &**parts;
                let chosen = if self.evaluate(condition).is_true() { value } else { otherwise };
                self.evaluate(chosen)
            }
            Expr::Call(function, arguments) => value::call(*function, arguments.each_ref().map(|a| self.evaluate(a))),
        }
    }
}
