//! Sizes, token counts and dates, as people write them.

use jiff::civil::Date;

const GIB: f64 = (1u64 << 30) as f64;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not {expected}")]
pub struct UnitError {
    text: String,
    expected: &'static str,
}

fn binary(text: &str, expected: &'static str) -> Result<u64, UnitError> {
    parse_size::Config::new().with_binary().parse_size(text).map_err(|_| UnitError { text: text.into(), expected })
}

/// "32k" is 32,768, and so are "32,768", "32.768" and "32 768": tokens are whole, so the mark can only group digits.
pub fn parse_tokens(text: &str) -> Result<u64, UnitError> {
    const EXPECTED: &str = "a number of tokens, such as 8192 or 32k";
    let refusal = || UnitError { text: text.into(), expected: EXPECTED };
    let trimmed = text.trim();
    if !trimmed.ends_with(|last: char| last.is_ascii_digit()) {
        return binary(trimmed, EXPECTED);
    }
    let is_mark = |mark: char| mark.is_whitespace() || matches!(mark, '.' | ',' | '_' | '\'');
    let groups: Vec<&str> = trimmed.split(is_mark).collect();
    let is_grouped = !groups[0].starts_with('0') && (1..=3).contains(&groups[0].len());
    let digits = match groups[1..] {
        // Scripts and spreadsheets write a whole number so.
        [] | ["0"] => groups[0].to_owned(),
        _ if is_grouped && groups[1..].iter().all(|group| group.len() == 3) => groups.concat(),
        _ => return Err(refusal()),
    };
    digits.parse().map_err(|_| refusal())
}

/// Memory is sold in powers of two, so "24GB" is 24 GiB.
pub fn parse_bytes(text: &str) -> Result<u64, UnitError> {
    const EXPECTED: &str = "a size with its unit, such as 24GB or 512MiB";
    let bytes = binary(text, EXPECTED)?;
    // A bare 24 can only have meant gigabytes, but is not taken so in silence.
    let lacks_unit = text.trim().parse::<f64>().is_ok_and(|number| number > 0.0 && number < 1e6);
    if lacks_unit { Err(UnitError { text: text.into(), expected: EXPECTED }) } else { Ok(bytes) }
}

/// "7B" is seven billion, and "500M" half a billion.
pub fn parse_params(text: &str) -> Result<u64, UnitError> {
    let refusal =
        || UnitError { text: text.into(), expected: "a number of parameters with its unit, such as 7B or 500M" };
    let lower = text.trim().to_lowercase();
    let units = [('m', 1e6), ('b', 1e9), ('t', 1e12)];
    let (number, scale) =
        units.iter().find_map(|(unit, scale)| Some((lower.strip_suffix(*unit)?, scale))).ok_or_else(refusal)?;
    let number: f64 = number.trim().parse().map_err(|_| refusal())?;
    if number >= 0.0 { Ok((number * scale) as u64) } else { Err(refusal()) }
}

/// A year, a month or a day, written so that it sorts among dates of the form YYYY-MM-DD.
pub fn parse_date(text: &str) -> Result<String, UnitError> {
    let in_full = || {
        let padded = format!("{text}-01-01");
        let mut parts = padded.split('-');
        let (year, month, day) = (parts.next()?, parts.next()?, parts.next()?);
        let date = Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()?;
        Some(format!("{:04}-{:02}-{:02}", date.year(), date.month(), date.day()))
    };
    if [4, 7, 10].contains(&text.len()) && in_full().is_some_and(|date| date.starts_with(text)) {
        return Ok(text.into());
    }
    Err(UnitError { text: text.into(), expected: "a date such as 2026, 2026-06 or 2026-06-30" })
}

/// "4.36", for a column of GiB.
pub fn gib(bytes: u64) -> String {
    format!("{:.2}", bytes as f64 / GIB)
}

/// "32,768".
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_of_tokens_may_be_grouped_but_is_never_a_fraction() {
        for text in ["32768", "32.768", "32,768", "32 768", "32_768", "32768.0", " 32K "] {
            assert_eq!(parse_tokens(text), Ok(32_768), "{text}");
        }
        assert_eq!(parse_tokens("1.048.576"), Ok(1 << 20));
        assert_eq!(parse_tokens("1.5k"), Ok(1536));
        for text in ["32.5", "0.500", "3.2768", "8192.500", "-1", ""] {
            assert!(parse_tokens(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_date_is_in_the_calendar_and_has_all_its_digits() {
        for text in ["2026", "2026-06", "2024-02-29"] {
            assert_eq!(parse_date(text).as_deref(), Ok(text));
        }
        for text in ["2026-13", "2026-02-29", "2026-6", "26-6", "+026", "2026/06", "2026-0", "202", ""] {
            assert!(parse_date(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_are_binary_and_need_a_unit() {
        assert_eq!(parse_bytes("24GB"), Ok(24 << 30));
        assert_eq!(parse_bytes("1.5 GiB"), Ok(3 << 29));
        assert_eq!(parse_bytes("0"), Ok(0));
        assert!(parse_bytes("24").is_err());
        assert_eq!(grouped(1_048_576), "1,048,576");
    }
}
