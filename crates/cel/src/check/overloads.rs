//! Finds the type of a call from the types of its arguments.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use super::{Library, Type};
use crate::functions::signature::{Overload, Shape};
use crate::functions::{self, Function};

/// Each function's signatures are read when a call first needs them.
type Entry = (&'static Function, OnceLock<Vec<Overload>>);

static BY_NAME: LazyLock<BTreeMap<&str, Vec<Entry>>> = LazyLock::new(|| {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    functions::all().for_each(|function| by_name.entry(function.name).or_default().push((function, OnceLock::new())));
    by_name
});

/// The overloads that `library` has under a name.
pub(super) fn of(name: &str, library: Library) -> impl Iterator<Item = &'static Overload> + use<> {
    let entries = BY_NAME.get(name).into_iter().flatten().filter(move |(function, _)| library.offers(function.library));
    entries.flat_map(|(function, overloads)| overloads.get_or_init(|| function.overloads().collect()))
}

/// The result of the overloads that may take the arguments, or `dyn` if they disagree.
///
/// With `mixes`, one type parameter may stand for two types, as it may when the call is evaluated.
pub(super) fn result(name: &str, library: Library, is_method: bool, args: &[Type], mixes: bool) -> Option<Type> {
    let candidates = of(name, library).filter(|it| it.is_method == is_method && it.params.len() == args.len());
    let results = candidates.filter_map(|overload| {
        let mut bound = Bindings { types: Vec::new(), mixes };
        overload
            .params
            .iter()
            .zip(args)
            .all(|(param, arg)| bound.accept(param, arg))
            .then(|| bound.fill(&overload.result))
    });
    results.reduce(|a, b| if a == b { a } else { Type::Dyn })
}

/// What each type parameter stands for.
struct Bindings {
    types: Vec<(&'static str, Type)>,
    mixes: bool,
}

impl Bindings {
    fn accept(&mut self, param: &Shape<'static>, arg: &Type) -> bool {
        if param.is_parameter() {
            let Some((_, bound)) = self.types.iter_mut().find(|(name, _)| *name == param.name) else {
                self.types.push((param.name, arg.clone()));
                return true;
            };
            return bound.unify(arg).or(self.mixes.then_some(Type::Dyn)).map(|both| *bound = both).is_some();
        }
        match arg {
            _ if param.name == "dyn" => true,
            Type::StringOrBytes => matches!(param.name, "string" | "bytes"),
            Type::Dyn => param.params.iter().all(|inner| self.accept(inner, arg)),
            _ => param.name == arg.name() && param.params.iter().zip(arg.params()).all(|(a, b)| self.accept(a, b)),
        }
    }

    fn fill(&self, shape: &Shape) -> Type {
        match self.types.iter().find(|(name, _)| *name == shape.name) {
            Some((_, bound)) => bound.clone(),
            None => Type::compose(shape.name, shape.params.iter().map(|param| self.fill(param))),
        }
    }
}
