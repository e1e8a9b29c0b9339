//! Fills one page of a filtered list, by reading longer and longer stretches of an index.

use hookledger_core::id::Uid;
use hookledger_store::Window;
use hookledger_wire::views::List;
use std::time::Duration;
use tokio::time::Instant;

/// A page that has a match ends short after looking at this many entries.
pub(crate) const USUAL_DEPTH: usize = 400;
/// A page that has none goes on this far, for up to [`PATIENCE`].
pub(crate) const FULL_DEPTH: usize = 10_000;
const PATIENCE: Duration = Duration::from_secs(10);
/// Bounds the documents in memory at once.
const LONGEST_STRETCH: usize = 1000;

pub(crate) struct Scan<T> {
    window: Window,
    limit: usize,
    depth: usize,
    deadline: Instant,
    looked_at: usize,
    matches: Vec<T>,
    /// Where the list goes on, unless it has ended.
    cursor: Option<Uid>,
}

/// The next entries to look at.
pub(crate) struct Stretch {
    pub window: Window,
    pub length: usize,
}

impl<T> Scan<T> {
    /// `depth` is how many entries it looks at for a first match.
    pub fn new(window: Window, limit: usize, depth: usize) -> Self {
        let deadline = Instant::now() + PATIENCE;
        Self { window, limit, depth, deadline, looked_at: 0, matches: Vec::new(), cursor: None }
    }

    /// `None` once the page is complete.
    pub fn next_stretch(&mut self) -> Option<Stretch> {
        let length = match self.looked_at {
            0 => self.limit,
            _ if self.cursor.is_none() || self.matches.len() == self.limit || Instant::now() > self.deadline => 0,
            seen if seen < USUAL_DEPTH => USUAL_DEPTH - seen,
            seen if self.matches.is_empty() => self.depth.saturating_sub(seen).min(LONGEST_STRETCH),
            _ => 0,
        };
        self.looked_at += length;
        (length > 0).then(|| Stretch { window: self.window.after(self.cursor), length })
    }

    /// Takes a stretch's matches, and the cursor after that stretch. `position` is a match's place in the list.
    pub fn add(&mut self, matches: Vec<T>, cursor: Option<Uid>, position: impl Fn(&T) -> Uid) {
        self.matches.extend(matches);
        self.cursor = cursor;
        if self.matches.len() > self.limit {
            self.matches.truncate(self.limit);
            self.cursor = self.matches.last().map(position);
        }
    }

    pub fn into_list(self) -> List<T> {
        List::page(self.matches, self.limit, self.cursor)
    }
}
