//! Checks that what points into a file points at something.

use flowstate_api::pb;

/// The length of each line of a file, in characters. It is counted apart from the code that gives positions.
pub(crate) struct Extent(Vec<usize>);

impl Extent {
    /// A file that cannot be decoded is one empty line.
    pub(crate) fn of(file: &[u8]) -> Self {
        let text = flowstate_yaml::decode(file).unwrap_or_default().replace("\r\n", "\n");
        Self(text.split(['\n', '\r']).map(|line| line.chars().count()).collect())
    }

    /// Whether a character, or the end of a line, is there.
    fn has(&self, line: u32, column: u32) -> bool {
        let length = (line as usize).checked_sub(1).and_then(|index| self.0.get(index));
        length.is_some_and(|length| (1..=length + 1).contains(&(column as usize)))
    }

    pub(crate) fn check(&self, diagnostic: &pb::Diagnostic) {
        assert!(!diagnostic.message.is_empty(), "it says nothing: {diagnostic:?}");
        assert!(diagnostic.line == 0 || self.has(diagnostic.line, diagnostic.column), "outside: {diagnostic:?}");
        for change in diagnostic.edits.iter().flat_map(|edit| &edit.changes) {
            let range = &change.range;
            let start = (range.start_line, range.start_column);
            let end = (range.end_line, range.end_column);
            assert!(start <= end && self.has(start.0, start.1) && self.has(end.0, end.1), "bad edit: {diagnostic:?}");
        }
    }
}
