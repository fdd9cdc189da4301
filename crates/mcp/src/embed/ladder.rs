//! Shrinks the answers of an embedder's own tools in steps, until they fit the size limit.

use serde::Serialize;

use crate::MAX_RESULT_BYTES;

type Rung<'a, D> = Box<dyn FnOnce(&mut D) + 'a>;

/// A list of ways to shrink a document, called *rungs*. They are applied in order until the document fits the limit.
///
/// ```
/// use flowstate_mcp::Ladder;
///
/// let ladder = Ladder::new(vec!["a long line"; 100]).limit(100);
/// let fitted = ladder.rung(|lines| lines.truncate(50)).rung(|lines| lines.truncate(5)).fit()?;
/// assert_eq!((fitted.rung, fitted.fits, fitted.text.len()), (2, true, 71));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[must_use]
pub struct Ladder<'a, D> {
    document: D,
    limit: usize,
    rungs: Vec<Rung<'a, D>>,
}

/// Where a [`Ladder`] stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fitted {
    /// The document there, as compact JSON.
    pub text: String,
    /// How many rungs were taken; 0 for a document that is untouched.
    pub rung: usize,
    /// False if even the last rung is over the limit.
    pub fits: bool,
}

impl<'a, D: Serialize> Ladder<'a, D> {
    /// A ladder with no rungs, and the limit [`MAX_RESULT_BYTES`].
    pub fn new(document: D) -> Self {
        Self { document, limit: MAX_RESULT_BYTES, rungs: Vec::new() }
    }

    /// Sets the limit. In a handler, that is [`Call::max_result_bytes`](crate::Call::max_result_bytes).
    pub fn limit(self, bytes: usize) -> Self {
        Self { limit: bytes, ..self }
    }

    /// Adds a reduction, which works on what those before it left.
    pub fn rung(mut self, reduce: impl FnOnce(&mut D) + 'a) -> Self {
        self.rungs.push(Box::new(reduce));
        self
    }

    /// Takes rungs until the document fits, or there are no more.
    ///
    /// # Errors
    /// If the document cannot be written as JSON.
    pub fn fit(self) -> serde_json::Result<Fitted> {
        let Self { mut document, limit, rungs } = self;
        let mut text = serde_json::to_string(&document)?;
        let mut rung = 0;
        for reduce in rungs {
            if text.len() <= limit {
                break;
            }
            reduce(&mut document);
            (text, rung) = (serde_json::to_string(&document)?, rung + 1);
        }
        Ok(Fitted { fits: text.len() <= limit, text, rung })
    }
}
