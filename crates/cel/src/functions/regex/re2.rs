//! Rewrites RE2's syntax in that of the `regex` crates, where the two differ.
//!
//! RE2's `\d`, `\s`, `\w` and `\b` are ASCII only. It has `\Q…\E` and octal escapes, takes a stray
//! `{` for itself, and has no operators inside a class.

use crate::EvalError;
use std::fmt::Write;

/// RE2's bound on `x{n,m}`.
const MAX_REPEAT: u32 = 1_000;
/// A range of more code points than this takes noticeable time to case-fold.
const WIDE_RANGE: u32 = 4_096;

pub(super) struct Translation {
    pub text: String,
    /// The classes that span much of Unicode.
    pub wide_classes: u64,
    pub may_ignore_case: bool,
}

pub(super) fn translate(source: &str) -> Result<Translation, EvalError> {
    let translation = Translation { text: String::new(), wide_classes: 0, may_ignore_case: false };
    let mut translator = Translator { rest: source, out: translation };
    while let Some(c) = translator.next() {
        translator.item(c)?;
    }
    Ok(translator.out)
}

struct Translator<'a> {
    rest: &'a str,
    out: Translation,
}

/// What an escape or a class's member stands for.
enum Atom {
    Char(char),
    Class(String),
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// The text up to `end`, which is consumed too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (text, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(text)
    }

    fn emit(&mut self, atom: Atom) {
        match atom {
            Atom::Char(c) if c.is_ascii_alphanumeric() => self.out.text.push(c),
            Atom::Char(c) => drop(write!(self.out.text, "\\x{{{:x}}}", u32::from(c))),
            Atom::Class(class) => self.out.text.push_str(&class),
        }
    }

    fn item(&mut self, c: char) -> Result<(), EvalError> {
        match c {
            '[' => self.class()?,
            '{' => self.repetition()?,
            '(' if self.rest.starts_with('?') => {
                let flags = self.rest[1..].split(|c: char| !c.is_ascii_lowercase() && !"UR-".contains(c)).next();
                let flags = flags.unwrap_or_default();
                if let Some(flag) = flags.chars().find(|flag| !"imsU-".contains(*flag)) {
                    return Err(format!("unknown flag `{flag}`; there are i, m, s and U").into());
                }
                self.out.may_ignore_case |= flags.contains('i');
                self.out.text.push(c);
            }
            '\\' if self.eat("Q") => {
                let quoted = self.until("\\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
                quoted.chars().for_each(|c| self.emit(Atom::Char(c)));
            }
            '\\' if self.rest.starts_with(['b', 'B', 'A', 'z']) => {
                self.out.text += &format!("(?-u:\\{})", &self.rest[..1]);
                self.next();
            }
            '\\' => self.escape().map(|atom| self.emit(atom))?,
            _ => self.out.text.push(c),
        }
        Ok(())
    }

    fn repetition(&mut self) -> Result<(), EvalError> {
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let counts = &self.rest[..self.rest.len() - after.len()];
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        if !after.starts_with('}') || least.is_empty() || most.contains(',') {
            self.emit(Atom::Char('{'));
            return Ok(());
        }
        if [least, most].iter().any(|count| !count.is_empty() && !count.parse().is_ok_and(|n: u32| n <= MAX_REPEAT)) {
            return Err(format!("a repeat count may be at most {MAX_REPEAT}").into());
        }
        self.out.text.push('{');
        Ok(())
    }

    fn class(&mut self) -> Result<(), EvalError> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.text.push_str(opening);
        loop {
            let member = self.member()?;
            let low = if let Atom::Char(low) = member { Some(low) } else { None };
            self.out.wide_classes += u64::from(matches!(&member, Atom::Class(class) if class.contains('^')));
            self.emit(member);
            if let Some(low) = low.filter(|_| !self.rest.starts_with("-]") && self.eat("-")) {
                let Atom::Char(high) = self.member()? else {
                    return Err("a range must end in a character".into());
                };
                self.out.wide_classes += u64::from(u32::from(high).abs_diff(low.into()) > WIDE_RANGE);
                self.out.text.push('-');
                self.emit(Atom::Char(high));
            }
            if self.eat("]") {
                self.out.text.push(']');
                return Ok(());
            }
        }
    }

    fn member(&mut self) -> Result<Atom, EvalError> {
        let name = self
            .rest
            .strip_prefix("[:")
            .map(|rest| rest.trim_start_matches(|c: char| c == '^' || c.is_ascii_lowercase()));
        if name.is_some_and(|after| after.starts_with(":]")) {
            let class = self.until(":]").unwrap_or_default();
            let name = class.trim_start_matches(['[', ':', '^']);
            regex_syntax::ast::ClassAsciiKind::from_name(name).ok_or_else(|| format!("unknown class `{class}:]`"))?;
            return Ok(Atom::Class(format!("{class}:]")));
        }
        match self.next().ok_or("a `[` is never closed")? {
            '\\' => self.escape(),
            c => Ok(Atom::Char(c)),
        }
    }

    fn escape(&mut self) -> Result<Atom, EvalError> {
        let c = self.next().ok_or("it ends in a backslash")?;
        let negation = if c.is_ascii_uppercase() { "^" } else { "" };
        let invalid = || format!("invalid escape `\\{}`; RE2 has no backreferences or look-around", c.escape_debug());
        Ok(match c {
            'd' | 'D' => Atom::Class(format!("[{negation}0-9]")),
            's' | 'S' => Atom::Class(format!("[{negation}\\t\\n\\f\\r ]")),
            'w' | 'W' => Atom::Class(format!("[{negation}0-9A-Za-z_]")),
            'p' | 'P' => self.unicode_class(c == 'P').ok_or_else(invalid)?,
            'a' => Atom::Char('\x07'),
            'f' => Atom::Char('\x0c'),
            'n' => Atom::Char('\n'),
            'r' => Atom::Char('\r'),
            't' => Atom::Char('\t'),
            'v' => Atom::Char('\x0b'),
            'x' => Atom::Char(self.hexadecimal().ok_or_else(invalid)?),
            '0'..='7' => Atom::Char(self.octal(c).ok_or_else(invalid)?),
            _ if c.is_ascii() && !c.is_ascii_alphanumeric() => Atom::Char(c),
            _ => return Err(invalid().into()),
        })
    }

    fn unicode_class(&mut self, negated: bool) -> Option<Atom> {
        let name = if self.eat("{") { self.until("}")?.to_owned() } else { self.next()?.to_string() };
        let letter = if negated != name.starts_with('^') { 'P' } else { 'p' };
        self.out.wide_classes += 1;
        Some(Atom::Class(format!("\\{letter}{{{}}}", name.trim_start_matches('^'))))
    }

    fn hexadecimal(&mut self) -> Option<char> {
        let digits =
            if self.eat("{") { self.until("}")?.to_owned() } else { [self.next()?, self.next()?].iter().collect() };
        u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
    }

    /// A lone digit other than 0 would be a backreference.
    fn octal(&mut self, first: char) -> Option<char> {
        let more = self.rest.bytes().take(2).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        let (digits, rest) = self.rest.split_at(more);
        self.rest = rest;
        let code = u32::from_str_radix(&format!("{first}{digits}"), 8).ok();
        code.filter(|_| first == '0' || more > 0).and_then(char::from_u32)
    }
}
