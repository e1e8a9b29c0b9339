//! A bound on the work that one event's filters do. It counts steps, so the same input always gets the same answer.
//!
//! A unit is about a nanosecond.

const PER_EVENT: usize = 14_000_000;
const PER_PAYLOAD_BYTE: usize = 220;
const MOST_PER_EVENT: usize = 70_000_000;

/// What is left of one filter's share. Work stops when it runs out, and the result is then thrown away.
#[derive(Clone, Copy)]
pub struct Budget(Option<usize>);

impl Budget {
    /// A lone filter is not cut short. The limits on a pattern bound its work.
    pub fn share(payload_bytes: usize, filters: usize) -> Self {
        let whole = (PER_EVENT + PER_PAYLOAD_BYTE * payload_bytes).min(MOST_PER_EVENT);
        Self(Some(if filters > 1 { whole / filters } else { usize::MAX }))
    }

    /// False when there was not that much left.
    pub fn spend(&mut self, units: usize) -> bool {
        self.0 = self.0.and_then(|left| left.checked_sub(units));
        !self.ran_out()
    }

    /// Whether more was asked for than the share held.
    pub fn ran_out(self) -> bool {
        self.0.is_none()
    }
}
