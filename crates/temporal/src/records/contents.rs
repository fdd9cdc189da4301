//! What a record holds, and how its history gives that. Histories hold these messages: add fields, and change none.

use std::collections::BTreeMap;

use prost::Message;

use crate::payloads::{MAX_PAYLOAD_BYTES, Stored, Unreadable, first, unpack};
use crate::protos::history::HistoryEvent;
use crate::protos::history::history_event::Attributes;

/// The most that a record's items hold. The rest of a payload is for its receipts.
pub(crate) const MAX_RECORD_BYTES: usize = MAX_PAYLOAD_BYTES - (256 << 10);
/// What an item counts for, beside its key and value.
const ITEM_BYTES: usize = 32;
/// How many receipts are kept. One with no note only guards against a signal that was sent twice in a row.
const MAX_RECEIPTS: usize = 256;
const MAX_NOTED_RECEIPTS: usize = 4096;

/// The input of a record's execution.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Contents {
    #[prost(btree_map = "string, bytes", tag = "1")]
    pub(crate) items: BTreeMap<String, Vec<u8>>,
    /// The id of the latest conditional change, or nothing if there are no items.
    #[prost(bytes = "vec", tag = "2")]
    pub(super) version: Vec<u8>,
    /// The number of the latest item that was appended.
    #[prost(int64, tag = "3")]
    pub(crate) appended: i64,
    /// The latest changes, oldest first.
    #[prost(message, repeated, tag = "4")]
    receipts: Vec<Receipt>,
}

#[derive(Clone, PartialEq, Message)]
struct Receipt {
    #[prost(bytes = "vec", tag = "1")]
    id: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    note: Vec<u8>,
}

/// The input of a signal to a record. All of it is applied, or none.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Change {
    /// A change is applied once for each id. With none, it is given a new one.
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) id: Vec<u8>,
    /// If set, it is applied only to this version.
    #[prost(bytes = "vec", optional, tag = "2")]
    pub(crate) expected: Option<Vec<u8>>,
    #[prost(string, repeated, tag = "3")]
    pub(crate) deletes: Vec<String>,
    #[prost(btree_map = "string, bytes", tag = "4")]
    pub(crate) puts: BTreeMap<String, Vec<u8>>,
    /// Items whose keys are the next numbers, as [`numbered`] writes them.
    #[prost(bytes = "vec", repeated, tag = "5")]
    pub(crate) appends: Vec<Vec<u8>>,
    /// Kept in its receipt.
    #[prost(bytes = "vec", tag = "6")]
    pub(crate) note: Vec<u8>,
}

impl Stored for Contents {}
impl Stored for Change {}

/// What became of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Applied,
    /// Another change came first.
    Stale,
    TooLarge,
}

/// A key that sorts as its number does.
pub(crate) fn numbered(number: i64) -> String {
    format!("{number:020}")
}

impl Change {
    pub(crate) fn put(&mut self, key: impl Into<String>, value: &impl Message) {
        self.puts.insert(key.into(), value.encode_to_vec());
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.deletes.is_empty() && self.puts.is_empty() && self.appends.is_empty()
    }
}

impl Contents {
    /// An item, unless it is absent or damaged.
    pub(crate) fn get<M: Message + Default>(&self, key: &str) -> Option<M> {
        M::decode(self.items.get(key)?.as_slice()).ok()
    }

    /// The note of the change with this id, if that was applied lately.
    pub(crate) fn receipt(&self, id: &[u8]) -> Option<&[u8]> {
        self.receipts.iter().find(|receipt| receipt.id == id).map(|receipt| receipt.note.as_slice())
    }

    pub(crate) fn size(&self) -> usize {
        self.items.iter().map(|(key, value)| ITEM_BYTES + key.len() + value.len()).sum()
    }

    pub(super) fn has_room_for(&self, Change { deletes, puts, appends, .. }: &Change) -> bool {
        let replaced = std::collections::BTreeSet::from_iter(deletes.iter().chain(puts.keys()));
        let freed = replaced.into_iter().filter_map(|key| Some(ITEM_BYTES + key.len() + self.items.get(key)?.len()));
        let put = puts.iter().map(|(key, value)| ITEM_BYTES + key.len() + value.len());
        let appended = appends.iter().map(|value| ITEM_BYTES + numbered(0).len() + value.len());
        self.size() - freed.sum::<usize>() + put.chain(appended).sum::<usize>() <= MAX_RECORD_BYTES
    }

    fn apply(&mut self, change: Change) -> Verdict {
        if self.receipt(&change.id).is_some() {
            return Verdict::Applied;
        }
        if change.expected.as_ref().is_some_and(|expected| *expected != self.version) {
            return Verdict::Stale;
        }
        if !self.has_room_for(&change) {
            return Verdict::TooLarge;
        }
        let Change { id, expected, deletes, puts, appends, note } = change;
        deletes.iter().for_each(|key| drop(self.items.remove(key)));
        self.items.extend(puts);
        for value in appends {
            self.appended += 1;
            self.items.insert(numbered(self.appended), value);
        }
        // An empty record is about to end, and the next one under its id begins with no version.
        if self.items.is_empty() {
            self.version.clear();
        } else if expected.is_some() {
            self.version.clone_from(&id);
        }
        let most = if note.is_empty() { MAX_RECEIPTS } else { MAX_NOTED_RECEIPTS };
        self.receipts.push(Receipt { id, note });
        self.receipts.drain(..self.receipts.len().saturating_sub(most));
        Verdict::Applied
    }
}

/// One execution of a record, as of the events taken so far.
#[derive(Default)]
pub(super) struct Log {
    pub(super) contents: Contents,
    /// What became of each change, by its id.
    pub(super) verdicts: Vec<(Vec<u8>, Verdict)>,
    /// The size of those changes.
    pub(super) bytes: usize,
    /// Whether somebody ended it from outside, so that its contents must start the next one.
    pub(super) was_stopped: bool,
}

impl Log {
    pub(super) fn take(&mut self, events: Vec<HistoryEvent>) -> Result<(), Unreadable> {
        for attributes in events.into_iter().filter_map(|event| event.attributes) {
            match attributes {
                Attributes::WorkflowExecutionStartedEventAttributes(it) => {
                    self.contents = unpack(first(it.input).as_ref())?;
                }
                Attributes::WorkflowExecutionSignaledEventAttributes(it) => {
                    match unpack::<Change>(first(it.input).as_ref()) {
                        Ok(change) => {
                            self.bytes += change.encoded_len();
                            self.verdicts.push((change.id.clone(), self.contents.apply(change)));
                        }
                        Err(Unreadable::Newer) => return Err(Unreadable::Newer),
                        // A signal that `flow` did not send.
                        Err(Unreadable::Damaged(_) | Unreadable::NoObjects) => {}
                    }
                }
                Attributes::WorkflowExecutionTerminatedEventAttributes(_) => self.was_stopped = true,
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn verdict(&self, id: &[u8]) -> Option<Verdict> {
        self.verdicts.iter().rev().find(|(known, _)| known == id).map(|(_, verdict)| *verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(id: u8, expected: &[u8], value: &[u8]) -> Change {
        let puts = [("key".into(), value.into())].into();
        Change { id: vec![id], expected: Some(expected.into()), puts, ..Default::default() }
    }

    #[test]
    fn of_two_changes_to_one_version_the_first_wins_and_a_repeat_does_nothing() {
        let mut contents = Contents::default();
        let changes = [put(1, &[], b"a"), put(2, &[], b"b"), put(3, &[1], b"c"), put(1, &[], b"a")];
        let verdicts = changes.map(|change| contents.apply(change));
        assert_eq!(verdicts, [Verdict::Applied, Verdict::Stale, Verdict::Applied, Verdict::Applied]);
        assert_eq!(contents.items["key"], b"c");
    }

    #[test]
    fn the_fullest_record_fits_a_payload() {
        let mut contents = Contents::default();
        for id in 0..2 * MAX_NOTED_RECEIPTS as u128 {
            contents.apply(Change { id: id.to_le_bytes().into(), note: vec![1; 16], ..Default::default() });
        }
        let fullest = vec![0; MAX_RECORD_BYTES - ITEM_BYTES - "key".len()];
        assert_eq!(contents.apply(put(1, &[], &[&fullest[..], &[0]].concat())), Verdict::TooLarge);
        assert_eq!(contents.apply(Change { note: vec![1], ..put(2, &[], &fullest) }), Verdict::Applied);
        assert!(contents.encoded_len() <= MAX_PAYLOAD_BYTES);
    }
}
