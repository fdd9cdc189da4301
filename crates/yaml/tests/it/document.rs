//! A document always has a tree, and keeps its comments.

use flowstate_yaml::{Document, Kind};

fn keys(document: &Document) -> Vec<String> {
    let Kind::Map(pairs) = &document.root.kind else { panic!("{document:?}") };
    pairs.iter().map(|pair| pair.key.to_string()).collect()
}

#[test]
fn comments_are_found_and_a_hash_in_a_scalar_is_none() {
    let text = "# top\r\na: 'x # y' # after é\nb: |\n  # text\nc#d: [1, # inside\n  2]\n# last";
    let document = Document::parse(text);
    let comments = Vec::from_iter(document.comments.iter().map(|span| &text[span.start..span.end]));
    assert_eq!(comments, ["# top", "# after é", "# inside", "# last"]);
    assert!(document.errors.is_empty());
}

#[test]
fn a_value_that_does_not_parse_leaves_the_rest_of_the_tree() {
    let document = Document::parse("a: 1\nb: ${x ? 1 : 2}\nc: 3\nd: ${y ? 1 : 2}\ne: 5\n");
    assert_eq!(keys(&document), ["a", "b", "c", "d", "e"]);
    assert_eq!((document.errors.len(), document.is_faithful), (2, true));
}

#[test]
fn every_prefix_of_a_file_has_a_tree() {
    let text = "a: \"é\"\nb:\n  - {c: [1, 'two'], d: e} # f\n  - |\n    g\n";
    for end in (0..=text.len()).filter(|&end| text.is_char_boundary(end)) {
        let document = Document::parse(&text[..end]);
        assert!(document.is_faithful || !document.errors.is_empty(), "{end}");
        assert!(end < 8 || keys(&document)[0] == "a", "{end}");
    }
}
