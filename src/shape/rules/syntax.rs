//! Parses formulas, which are Python's expressions with `??` added, and the lines of a part.

use serde_json::Value;
use strum::EnumString;

/// Bounds how deep a formula can nest.
const MAX_LENGTH: usize = 400;

#[derive(Debug, Clone)]
pub enum Expr {
    Constant(Value),
    /// `i`, the number of the layer.
    Layer,
    /// Another rule of the same program.
    Rule(usize),
    /// A key of the config, by its spellings, and its value where it is absent.
    Key(Vec<String>, Value),
    Not(Box<Expr>),
    /// Stops at the left side if that settles it.
    Choice(Choice, Box<[Expr; 2]>),
    Binary(Operator, Box<[Expr; 2]>),
    /// A value, its condition, and the value otherwise.
    If(Box<[Expr; 3]>),
    Call(Function, Box<[Expr; 3]>),
}

pub const NULL: Expr = Expr::Constant(Value::Null);

#[derive(Debug, Clone, Copy)]
pub enum Choice {
    Or,
    And,
    UnlessNull,
}

#[derive(Debug, Clone, Copy)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    In,
    NotIn,
    Index,
}

#[derive(Debug, Clone, Copy, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Function {
    Dim,
    Floor,
    SquareRoot,
    RoundUp,
    Min,
    Max,
    Len,
    Count,
    SumOfPrimes,
}

#[derive(Clone, Copy)]
enum Infix {
    Choice(Choice),
    Binary(Operator),
}

const NOT_BINDS: u8 = 3;
/// Each operator with how tightly it binds. One that begins another comes after it.
const INFIX: [(&str, u8, Infix); 17] = [
    ("or", 1, Infix::Choice(Choice::Or)),
    ("and", 2, Infix::Choice(Choice::And)),
    ("==", 4, Infix::Binary(Operator::Equal)),
    ("!=", 4, Infix::Binary(Operator::Unequal)),
    ("<=", 4, Infix::Binary(Operator::AtMost)),
    (">=", 4, Infix::Binary(Operator::AtLeast)),
    ("<", 4, Infix::Binary(Operator::Less)),
    (">", 4, Infix::Binary(Operator::Greater)),
    ("in", 4, Infix::Binary(Operator::In)),
    ("not in", 4, Infix::Binary(Operator::NotIn)),
    ("??", 5, Infix::Choice(Choice::UnlessNull)),
    ("+", 6, Infix::Binary(Operator::Add)),
    ("-", 6, Infix::Binary(Operator::Subtract)),
    ("*", 7, Infix::Binary(Operator::Multiply)),
    ("//", 7, Infix::Binary(Operator::FloorDivide)),
    ("/", 7, Infix::Binary(Operator::Divide)),
    ("%", 7, Infix::Binary(Operator::Remainder)),
];

/// One line of a part: `name(arguments) if condition`. Without brackets, the name is another part's.
pub struct Line<'t> {
    pub name: &'t str,
    pub arguments: Option<Vec<Expr>>,
    pub condition: Option<Expr>,
}

/// Says what a name stands for.
pub type Resolve<'r> = &'r mut dyn FnMut(&str) -> Result<Expr, String>;

pub fn formula(text: &str, resolve: Resolve) -> Result<Expr, String> {
    whole(text, resolve, Parser::conditional)
}

pub fn line<'t>(text: &'t str, resolve: Resolve) -> Result<Line<'t>, String> {
    whole(text, resolve, |parser| {
        let name = parser.word();
        let arguments = parser.eat("(").then(|| parser.list(")")).transpose()?;
        let condition = parser.eat("if").then(|| parser.operators(0)).transpose()?;
        Ok(Line { name, arguments, condition })
    })
}

/// Fills up with nulls.
pub fn padded<const N: usize>(name: &str, mut arguments: Vec<Expr>) -> Result<Box<[Expr; N]>, String> {
    arguments.resize(arguments.len().max(N), NULL);
    arguments.try_into().map_err(|_| format!("`{name}` has too many arguments"))
}

fn whole<'t, 'r, T>(
    text: &'t str,
    resolve: Resolve<'r>,
    parse: impl FnOnce(&mut Parser<'t, 'r>) -> Result<T, String>,
) -> Result<T, String> {
    if text.len() > MAX_LENGTH {
        return Err(format!("it is longer than the limit of {MAX_LENGTH} characters; split it into rules"));
    }
    let mut parser = Parser { rest: text.trim(), resolve };
    let parsed = parse(&mut parser)?;
    if parser.rest.is_empty() { Ok(parsed) } else { Err(parser.expected("an operator")) }
}

struct Parser<'t, 'r> {
    rest: &'t str,
    resolve: Resolve<'r>,
}

fn is_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

impl<'t> Parser<'t, '_> {
    fn conditional(&mut self) -> Result<Expr, String> {
        let value = self.operators(0)?;
        if !self.eat("if") {
            return Ok(value);
        }
        let condition = self.operators(0)?;
        let otherwise = if self.eat("else") { self.conditional()? } else { NULL };
        Ok(Expr::If(Box::new([value, condition, otherwise])))
    }

    fn operators(&mut self, looser: u8) -> Result<Expr, String> {
        let mut left = if self.eat("not") { Expr::Not(Box::new(self.operators(NOT_BINDS)?)) } else { self.indexed()? };
        while let Some((_, binds, infix)) = INFIX.iter().find(|(token, binds, _)| *binds > looser && self.eat(token)) {
            let sides = Box::new([left, self.operators(*binds)?]);
            left = match *infix {
                Infix::Choice(choice) => Expr::Choice(choice, sides),
                Infix::Binary(operator) => Expr::Binary(operator, sides),
            };
        }
        Ok(left)
    }

    fn indexed(&mut self) -> Result<Expr, String> {
        let mut value = self.atom()?;
        loop {
            let index = if self.eat(".") {
                Expr::Constant(self.word().into())
            } else if self.eat("[") {
                self.closed_by("]")?
            } else {
                return Ok(value);
            };
            value = Expr::Binary(Operator::Index, Box::new([value, index]));
        }
    }

    fn atom(&mut self) -> Result<Expr, String> {
        if self.eat("(") {
            return self.closed_by(")");
        }
        if self.eat("[") {
            let constant =
                |item| if let Expr::Constant(value) = item { Ok(value) } else { Err("a list holds only constants") };
            return Ok(Expr::Constant(self.list("]")?.into_iter().map(constant).collect::<Result<_, _>>()?));
        }
        if self.eat("'") {
            let text = self.take(|letter| letter != '\'');
            return if self.eat("'") { Ok(Expr::Constant(text.into())) } else { Err(self.expected("a closing quote")) };
        }
        if let Ok(number) = self.take(|letter| letter.is_ascii_digit() || letter == '.').parse::<f64>() {
            return Ok(Expr::Constant(number.into()));
        }
        match self.word() {
            "" => Err(self.expected("a value")),
            "null" => Ok(NULL),
            flag @ ("true" | "false") => Ok(Expr::Constant((flag == "true").into())),
            name if self.eat("(") => {
                let function = name.parse().map_err(|_| format!("there is no function `{name}`"))?;
                Ok(Expr::Call(function, padded(name, self.list(")")?)?))
            }
            name => (self.resolve)(name),
        }
    }

    fn closed_by(&mut self, close: &str) -> Result<Expr, String> {
        let inner = self.conditional()?;
        if self.eat(close) { Ok(inner) } else { Err(self.expected(&format!("`{close}`"))) }
    }

    fn list(&mut self, close: &str) -> Result<Vec<Expr>, String> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(self.conditional()?);
        }
        Ok(items)
    }

    /// Skips the token if it comes next. A keyword does not match the start of a longer name.
    fn eat(&mut self, token: &str) -> bool {
        let ends_here = |rest: &&str| !(token.ends_with(is_word) && rest.starts_with(is_word));
        self.rest.strip_prefix(token).filter(ends_here).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn word(&mut self) -> &'t str {
        self.take(is_word)
    }

    fn take(&mut self, belongs: fn(char) -> bool) -> &'t str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|letter| !belongs(letter)).unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        taken
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{rest}`"),
        }
    }
}
