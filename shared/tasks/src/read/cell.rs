//! A spreadsheet cell as text, the way that its author sees it.

use calamine::{DataRef, ExcelDateTime};

pub fn text(value: &DataRef, number_format: &str) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::SharedString(text) => text.replace("\r\n", "\n"),
        DataRef::String(text) | DataRef::DurationIso(text) => text.replace("\r\n", "\n"),
        DataRef::DateTimeIso(text) => {
            text.trim_end_matches('Z').trim_end_matches("T00:00:00").replace('T', " ")
        }
        DataRef::Bool(true) => "TRUE".to_owned(),
        DataRef::Bool(false) => "FALSE".to_owned(),
        DataRef::Int(value) => number(*value as f64, number_format),
        DataRef::Float(value) => number(*value, number_format),
        DataRef::DateTime(moment) => date_or_time(moment),
        DataRef::Error(error) => error.to_string(),
    }
}

/// Follows formats such as `000`, `0.00` and `0%`. Under any other, the bare number is the text.
fn number(value: f64, format: &str) -> String {
    let (digits, value, sign) = match format.strip_suffix('%') {
        Some(digits) => (digits, value * 100.0, "%"),
        None => (format, value, ""),
    };
    // Spreadsheets show 15 significant digits, which hides the noise in 0.1 + 0.2.
    let value: f64 = format!("{value:.14e}").parse().unwrap_or(value);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let zeros = |part: &str| part.len() <= 30 && part.bytes().all(|byte| byte == b'0');
    if whole.is_empty() || !zeros(whole) || !zeros(fraction) {
        return format!("{value}{sign}");
    }
    // Spreadsheets round halves away from zero, and `format!` rounds them to even.
    let scale = 10_f64.powi(fraction.len() as i32);
    let rounded = (value * scale).round() / scale;
    format!("{rounded:0width$.decimals$}{sign}", width = digits.len(), decimals = fraction.len())
}

/// Dates are written as in ISO 8601, since how a spreadsheet shows one depends on the computer.
fn date_or_time(moment: &ExcelDateTime) -> String {
    const DAY: u64 = 24 * 60 * 60;
    let seconds = (moment.as_f64().abs() * DAY as f64).round() as u64;
    let clock = |seconds: u64| match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (hours, minutes, 0) => format!("{hours:02}:{minutes:02}"),
        (hours, minutes, seconds) => format!("{hours:02}:{minutes:02}:{seconds:02}"),
    };
    if moment.is_duration() || seconds < DAY {
        let sign = if moment.as_f64() < 0.0 { "-" } else { "" };
        return format!("{sign}{}", clock(seconds));
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match u64::from(hour) * 3600 + u64::from(minute) * 60 + u64::from(second) {
        0 => date,
        seconds => format!("{date} {}", clock(seconds)),
    }
}
