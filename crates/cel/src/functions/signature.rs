//! Reads the notation in which the table gives each function's overloads.
//!
//! `(int, int) -> int` is a function and `list(T).(int) -> T` a method. A capital letter stands
//! for any one type, and ` for N in int uint` at the end repeats the overload for each type listed.

use super::Function;

/// A type that may hold type parameters.
pub(crate) struct Shape<'a> {
    pub name: &'a str,
    pub params: Vec<Shape<'a>>,
}

impl<'a> Shape<'a> {
    pub(crate) fn is_parameter(&self) -> bool {
        self.name.len() == 1
    }

    fn read(text: &'a str) -> Self {
        match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
            Some((name, params)) => Self { name, params: split(params).map(Self::read).collect() },
            None => Self { name: text, params: Vec::new() },
        }
    }

    fn replace(&mut self, parameter: &str, name: &'a str) {
        if self.name == parameter {
            self.name = name;
        }
        self.params.iter_mut().for_each(|param| param.replace(parameter, name));
    }
}

impl std::fmt::Display for Shape<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let params: Vec<_> = self.params.iter().map(Shape::to_string).collect();
        if params.is_empty() { f.write_str(self.name) } else { write!(f, "{}({})", self.name, params.join(", ")) }
    }
}

/// Splits at the commas outside parentheses.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = list.split(move |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

/// One way to call a function.
pub(crate) struct Overload {
    pub is_method: bool,
    /// A method's receiver comes first.
    pub params: Vec<Shape<'static>>,
    pub result: Shape<'static>,
}

impl Overload {
    fn read(text: &'static str) -> Self {
        let (call, result) = text.split_once(") -> ").unwrap_or((text, "dyn"));
        let (receiver, args) = call.split_once(".(").unwrap_or(("", &call[1..]));
        let params = split(receiver).chain(split(args)).map(Shape::read).collect();
        Self { is_method: !receiver.is_empty(), params, result: Shape::read(result) }
    }

    /// The call as an author would write it, with types for arguments.
    pub(crate) fn describe(&self, function: &str) -> String {
        let params: Vec<_> = self.params.iter().map(Shape::to_string).collect();
        crate::syntax::operators::describe_call(function, self.is_method, &params)
    }
}

impl Function {
    pub(crate) fn overloads(&self) -> impl Iterator<Item = Overload> {
        self.signatures.iter().flat_map(|text| {
            let (text, types) = text.split_once(" for N in ").unwrap_or((text, "N"));
            types.split(' ').map(move |name| {
                let mut overload = Overload::read(text);
                overload.params.iter_mut().chain([&mut overload.result]).for_each(|shape| shape.replace("N", name));
                overload
            })
        })
    }
}
