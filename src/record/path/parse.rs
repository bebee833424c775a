//! The grammar of record paths.

use winnow::ascii::{dec_int, digit1, multispace0};
use winnow::combinator::{
    alt, cut_err, delimited, eof, opt, preceded, repeat, separated, terminated,
};
use winnow::error::{AddContext, ContextError, ErrMode};
use winnow::prelude::*;
use winnow::stream::Stream;
use winnow::token::{any, none_of, one_of, take_while};

use super::plain::with_dotted_names;
use super::{Comparison, Context, Expression, Function, Name, Path, Step, SyntaxError, Value};

/// Evaluation recurses on steps and on nesting, so these bound the stack.
const MAX_STEPS: usize = 32;
const MAX_NESTING: usize = 12;

pub const EXPECTED_PREDICATE: &str =
    "expected a comparison such as `/a = 'b'`, or a test such as `isEmpty(/a)`";

type Error = ContextError<String>;
type ParseResult<T> = ModalResult<T, Error>;

#[derive(Clone, Copy)]
struct Level<'c> {
    context: Context<'c>,
    depth: usize,
}

impl Level<'_> {
    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

pub fn whole(source: &str, context: Context<'_>) -> Result<Expression, SyntaxError> {
    let end = expect(
        eof,
        "the end of the path; put a name with spaces or symbols in quotes, as in `/'a b'`",
    );
    terminated(|input: &mut &str| expression(input, Level { context, depth: 0 }), (no_logic, end))
        .parse(source)
        .map_err(|error| {
            let message =
                error.inner().context().next().map_or("this is not a record path", String::as_str);
            SyntaxError::new(source, error.offset(), message)
        })
}

fn expect<'s, T>(
    parser: impl Parser<&'s str, T, ErrMode<Error>>,
    what: &str,
) -> impl Parser<&'s str, T, ErrMode<Error>> {
    cut_err(parser).context(format!("expected {what}"))
}

fn refuse<T>(input: &&str, message: impl Into<String>) -> ParseResult<T> {
    Err(ErrMode::Cut(Error::new().add_context(input, &input.checkpoint(), message.into())))
}

fn padded<'s, T>(
    parser: impl Parser<&'s str, T, ErrMode<Error>>,
) -> impl Parser<&'s str, T, ErrMode<Error>> {
    delimited(multispace0, parser, multispace0)
}

fn expression(input: &mut &str, level: Level<'_>) -> ParseResult<Expression> {
    if level.depth > MAX_NESTING {
        return refuse(input, format!("functions and predicates nest {MAX_NESTING} deep at most"));
    }
    let mut side = terminated(padded(|input: &mut &str| operand(input, level)), no_arithmetic);
    let left = side.parse_next(input)?;
    let Some(comparison) = opt(comparison).parse_next(input)? else {
        return Ok(left);
    };
    Ok(Expression::Compare(comparison, [left, side.parse_next(input)?].into()))
}

fn no_logic(input: &mut &str) -> ParseResult<()> {
    let advice = "for \"and\", list the conditions or chain `[a][b]`; for \"or\", write `or(a, b)`";
    let has_operator = ["and ", "or ", "&&", "||"].iter().any(|word| input.starts_with(word));
    if has_operator { refuse(input, advice) } else { Ok(()) }
}

fn no_arithmetic(input: &mut &str) -> ParseResult<()> {
    let function = match input.chars().next() {
        Some('+') => "add",
        Some('-') => "subtract",
        Some('*') => "multiply",
        Some('/') => "divide",
        _ => return Ok(()),
    };
    refuse(input, format!("there are no arithmetic operators; write `{function}(a, b)`"))
}

fn comparison(input: &mut &str) -> ParseResult<Comparison> {
    if input.starts_with("==") {
        return refuse(input, "compare with a single `=`");
    }
    alt((
        "!=".value(Comparison::NotEqual),
        "<=".value(Comparison::LessOrEqual),
        ">=".value(Comparison::GreaterOrEqual),
        "=".value(Comparison::Equal),
        "<".value(Comparison::Less),
        ">".value(Comparison::Greater),
    ))
    .parse_next(input)
}

fn operand(input: &mut &str, level: Level<'_>) -> ParseResult<Expression> {
    match input.chars().next() {
        Some('/' | '.') => path(input, level).map(Expression::Path),
        Some('\'' | '"') => string(input).map(|text| Expression::Literal(Value::Text(text.into()))),
        Some('-' | '0'..='9') => expect((opt('-'), digit1, opt(('.', digit1))).take(), "a number")
            .map(|number: &str| {
                Expression::Literal(Value::Json(without_leading_zeros(number).into()))
            })
            .parse_next(input),
        Some(first) if first.is_alphabetic() => word(input, level),
        Some('$') => refuse(input, "this looks like JsonPath; a record path reads `/a/b`"),
        _ => refuse(input, "expected a path such as `/a/b`, a function or a literal"),
    }
}

/// JSON has no such spelling as `007`.
fn without_leading_zeros(number: &str) -> String {
    let (sign, digits) = number.split_at(usize::from(number.starts_with('-')));
    let digits = digits.trim_start_matches('0');
    let zero = if digits.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "0" };
    format!("{sign}{zero}{digits}")
}

/// A boolean or a function call.
fn word(input: &mut &str, level: Level<'_>) -> ParseResult<Expression> {
    let start = *input;
    let name = take_while(1.., |c: char| c.is_alphanumeric() || c == '_').parse_next(input)?;
    if let Ok(boolean) = name.parse::<bool>() {
        return Ok(Expression::Literal(boolean.into()));
    }
    if name == "null" {
        *input = start;
        return refuse(
            input,
            "a comparison with null is never true; test for it with `isEmpty(/a)`",
        );
    }
    if opt(padded('(')).parse_next(input)?.is_none() {
        *input = start;
        return refuse(
            input,
            format!("a path starts with a slash, as in `/{name}`, and text goes in quotes"),
        );
    }
    let arguments: Vec<_> = if input.starts_with(')') {
        Vec::new()
    } else {
        separated(1.., |input: &mut &str| expression(input, level.deeper()), ',')
            .parse_next(input)?
    };
    expect(')', "`,` or `)`").parse_next(input)?;
    let call = match Function::compile(name, &arguments, level.context) {
        Ok(function) => Expression::Call(function, arguments),
        Err(message) => {
            *input = start;
            return refuse(input, message);
        }
    };
    let steps = further_steps(input, level, Vec::new())?;
    Ok(if steps.is_empty() { call } else { Expression::Within(Box::new(call), steps) })
}

fn path(input: &mut &str, level: Level<'_>) -> ParseResult<Path> {
    let absolute = opt('/').parse_next(input)?.is_some();
    let is_bare_root = absolute && !input.starts_with(|c| is_name_char(c) || "/*'\"".contains(c));
    let first = if is_bare_root { None } else { segment(input, level)? };
    Ok(Path { absolute, steps: further_steps(input, level, Vec::from_iter(first))? })
}

/// Adds brackets, and segments after slashes, for as long as there are any.
fn further_steps(
    input: &mut &str,
    level: Level<'_>,
    mut steps: Vec<Step>,
) -> ParseResult<Vec<Step>> {
    loop {
        while opt('[').parse_next(input)?.is_some() {
            steps.push(padded(|input: &mut &str| bracket(input, level)).parse_next(input)?);
            expect(']', "`]`").parse_next(input)?;
        }
        if steps.len() > MAX_STEPS {
            return refuse(input, format!("a path has {MAX_STEPS} steps at most"));
        }
        if opt('/').parse_next(input)?.is_none() {
            return Ok(if level.context.dotted_names { with_dotted_names(steps) } else { steps });
        }
        steps.extend(segment(input, level)?);
    }
}

pub(super) fn is_name_char(c: char) -> bool {
    !c.is_whitespace() && !"/[](),'\"=!<>*".contains(c)
}

/// What stands between two slashes, before any brackets. A lone dot is no step.
fn segment(input: &mut &str, level: Level<'_>) -> ParseResult<Option<Step>> {
    if opt('/').parse_next(input)?.is_some() {
        let unquoted = take_while(1.., is_name_char).map(Name::new);
        let name = alt(('*'.map(|_| None), alt((string.map(Name::new), unquoted)).map(Some)));
        let name = expect(name, "a field name after `//`").parse_next(input)?;
        return Ok(Some(Step::Descendants { name, dotted_names: level.context.dotted_names }));
    }
    let unquoted = take_while(1.., is_name_char).map(|name| match name {
        "." => None,
        ".." => Some(Step::Parent),
        name => Some(Step::Member(Name::new(name))),
    });
    let quoted = string.map(|name| Some(Step::Member(Name::new(name))));
    expect(alt(('*'.map(|_| Some(Step::Children)), quoted, unquoted)), "a field name")
        .parse_next(input)
}

/// What stands between square brackets.
fn bracket(input: &mut &str, level: Level<'_>) -> ParseResult<Step> {
    let closing = || winnow::combinator::peek((multispace0, ']'));
    let range = (padded(dec_int), opt(preceded("..", padded(dec_int))))
        .map(|(first, last): (i64, Option<i64>)| (first, last.unwrap_or(first)));
    let selection = opt(alt((
        '*'.map(|_| Step::Children),
        terminated(string, closing()).map(|name| Step::Member(Name::new(name))),
        terminated(separated(2.., padded(string).map(Name::new), ','), closing())
            .map(Step::Members),
        terminated(dec_int, closing()).map(Step::Element),
        terminated(separated(1.., range, ','), closing()).map(Step::Elements),
    )));
    if let Some(step) = { selection }.parse_next(input)? {
        return Ok(step);
    }
    let predicate = expression(input, level.deeper())?;
    // An open bracket is the likelier mistake, and the caller reports it.
    if !predicate.is_predicate() && input.starts_with(']') {
        return refuse(input, EXPECTED_PREDICATE);
    }
    Ok(Step::Filter(predicate.shared_between_siblings()))
}

/// A quoted string. An unknown escape keeps its backslash, so `'\d+'` is the regex that it seems.
fn string(input: &mut &str) -> ParseResult<String> {
    let quote = one_of(['\'', '"']).parse_next(input)?;
    let escape = preceded('\\', any).map(|c| match c {
        'n' => "\n".to_owned(),
        'r' => "\r".to_owned(),
        't' => "\t".to_owned(),
        '\\' | '\'' | '"' => String::from(c),
        other => format!("\\{other}"),
    });
    let pieces: Vec<String> =
        repeat(0.., alt((escape, none_of([quote]).map(String::from)))).parse_next(input)?;
    expect(quote, "a closing quote").parse_next(input)?;
    Ok(pieces.concat())
}
