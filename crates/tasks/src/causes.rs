//! The errors of libraries, in words.

use std::error::Error;

/// An error and its causes, on one line.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    chain(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// The last cause, for an error whose outer ones only say which layers it passed through.
pub fn innermost(error: &(dyn Error + 'static)) -> String {
    chain(error).last().unwrap_or(error).to_string()
}

/// The first cause that has the type `E`, also inside an `io::Error`.
pub fn cause_of<'a, E: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a E> {
    chain(error)
        .find_map(|cause| cause.downcast_ref().or_else(|| cause_of(cause.downcast_ref::<std::io::Error>()?.get_ref()?)))
}

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}
