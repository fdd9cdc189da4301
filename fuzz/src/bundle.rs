//! Several files as one input: the main one, then each other after a line `=== NAME`.

use flowstate_flowfile::Files;

const MARK: &str = "\n=== ";

/// The files of one input.
pub struct Bundle<'a> {
    /// What comes before the first mark.
    pub main: &'a [u8],
    others: Vec<(String, &'a [u8])>,
}

impl<'a> Bundle<'a> {
    /// Splits `input`. Any bytes are some bundle.
    pub fn read(input: &'a [u8]) -> Self {
        let (main, mut rest) = cut(input, MARK);
        let mut others = Vec::new();
        while !rest.is_empty() {
            let (file, after) = cut(rest, MARK);
            let (name, text) = cut(file, "\n");
            others.push((String::from_utf8_lossy(name).into_owned(), text));
            rest = after;
        }
        Self { main, others }
    }

    /// The input that holds these files.
    pub fn write(main: &str, others: &[(String, String)]) -> String {
        others.iter().fold(main.to_owned(), |input, (name, text)| format!("{input}{MARK}{name}\n{text}"))
    }

    /// The first file after the main one.
    pub fn second(&self) -> Option<&'a [u8]> {
        self.others.first().map(|(_, text)| *text)
    }

    /// All but the main file.
    pub fn files(&self) -> Files {
        self.others.iter().map(|(name, text)| (name, *text)).collect()
    }
}

fn cut<'a>(bytes: &'a [u8], mark: &str) -> (&'a [u8], &'a [u8]) {
    let found = bytes.windows(mark.len()).position(|window| window == mark.as_bytes());
    found.map_or((bytes, &[]), |at| (&bytes[..at], &bytes[at + mark.len()..]))
}
