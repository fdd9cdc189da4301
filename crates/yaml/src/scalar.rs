//! Gives an unquoted scalar its type.

use crate::Kind;

/// Whether `text` is one of YAML's spellings of infinity or NaN.
pub(crate) fn is_non_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN")
}

/// Why the unquoted `text` must not be read as the integer `value`: it is a postal code, a phone number or the like.
pub(crate) fn misread_integer(text: &str, value: i128) -> Option<String> {
    /// The fewest digits of a phone number with its country code.
    const PHONE_DIGITS: usize = 8;
    let decimal: i128 = text.replace('_', "").parse().ok()?;
    let digits = text.trim_start_matches(['+', '-']);
    let fault = if decimal != value {
        format!("a leading zero makes {text} octal, so it would be {value}")
    } else if digits.starts_with('0') && digits.len() > 2 {
        // Two digits, as in `minute: 05`, are a number on a clock.
        format!("as a number, {text} loses its leading zeros")
    } else if text.starts_with('+') && digits.len() >= PHONE_DIGITS {
        format!("as a number, {text} loses its `+`")
    } else {
        return None;
    };
    Some(format!("{fault}; write \"{text}\" in quotes for text, or {decimal} for a number"))
}

pub(crate) fn resolve(text: &str) -> Kind {
    match text {
        "null" | "Null" | "NULL" | "~" => Kind::Null,
        "true" | "True" | "TRUE" => Kind::Bool(true),
        "false" | "False" | "FALSE" => Kind::Bool(false),
        _ => number(text).unwrap_or_else(|| Kind::String(text.to_owned())),
    }
}

fn number(text: &str) -> Option<Kind> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let negative = text.starts_with('-');
    let digits = unsigned.replace('_', "");
    if digits.contains('.') {
        let magnitude = digits.parse().ok().filter(|number: &f64| number.is_finite())?;
        return Some(Kind::Double(if negative { -magnitude } else { magnitude }));
    }
    let magnitude = magnitude(&digits)?;
    if negative {
        0i64.checked_sub_unsigned(magnitude).map(Kind::Int)
    } else {
        Some(i64::try_from(magnitude).map_or(Kind::Uint(magnitude), Kind::Int))
    }
}

fn magnitude(text: &str) -> Option<u64> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x', ..] => (&text[2..], 16),
        [b'0', b'o', ..] => (&text[2..], 8),
        [b'0', b'b', ..] => (&text[2..], 2),
        // Not octal, but `08` and `09` go on from `07` in a list of months or hours.
        [b'0', _] => (text, 10),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    // `from_str_radix` would take `0x+1`.
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}
