//! Makes a form act once, however often a browser sends it.
//!
//! A **submission** is one set of values sent with a form. A double click or a reload repeats a submission. Going back,
//! changing a field and sending again makes a new one. The form's **receipt** lists the submissions that were acted on.

use crate::id::Uid;
use crate::time::Time;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Longer than the API function can run.
pub const MAX_ACTION_TIME: Duration = Duration::from_secs(30);
/// An answer may show a secret, so it is repeated only for this long.
pub const ANSWER_LIFE: Duration = Duration::from_secs(600);
const DOUBLE_CLICK: Duration = Duration::from_secs(3);
const MAX_SUBMISSIONS: usize = 20;

/// The submissions of one form that were acted on, and how each ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub id: Uid,
    /// Not before the form itself expires.
    pub expires_at: Time,
    submissions: Vec<Submission>,
    /// What the last successful submission left.
    kept: Kept,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Submission {
    /// A hash of the submitted values.
    digest: Uid,
    started_at: Time,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Running,
    Succeeded,
    Failed,
}

/// What a successful submission leaves for the next one. The pages encrypt both parts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    /// For a repeat of the submission.
    pub answer: Option<String>,
    /// What the form's user now knows, for the form's next submission.
    pub seen: Option<String>,
}

/// Whether to act on a submission, and if not, why.
#[derive(Debug, PartialEq)]
pub enum Claim {
    /// Act, then call [`Receipt::finish`].
    Granted {
        seen: Option<String>,
    },
    /// A submission of this form is being acted on.
    InProgress,
    /// A repeat, and the answer that the first one got.
    Answered(String),
    /// The same, but too late for a double click: its sender may think that the form acted again.
    AnsweredEarlier(String),
    /// A repeat, whose answer is no longer kept or no longer true.
    AlreadyDone,
    /// A repeat of a submission that crashed or failed, before or after it took effect.
    OutcomeUnknown,
    TooManySubmissions,
}

/// How acting on a submission ended.
#[derive(Clone, Debug)]
pub enum Ending {
    Succeeded(Kept),
    /// Nothing was done, so the same values may be sent again.
    Refused,
    Failed,
}

impl Submission {
    fn is_running(&self, now: Time) -> bool {
        self.state == State::Running && now.since(self.started_at) < MAX_ACTION_TIME
    }
}

impl Receipt {
    /// The receipt of a form that has not been submitted yet.
    pub fn new(id: Uid, expires_at: Time) -> Self {
        Self { id, expires_at, submissions: Vec::new(), kept: Kept::default() }
    }

    /// Decides whether to act on the values that hash to `digest`. Only [`Claim::Granted`] changes the receipt.
    pub fn claim(&mut self, digest: Uid, now: Time) -> Claim {
        if self.submissions.iter().any(|submission| submission.is_running(now)) {
            return Claim::InProgress;
        }
        if let Some(first) = self.submissions.iter().find(|submission| submission.digest == digest) {
            return self.repeat_of(first, now);
        }
        if self.submissions.len() >= MAX_SUBMISSIONS {
            return Claim::TooManySubmissions;
        }
        self.submissions.push(Submission { digest, started_at: now, state: State::Running });
        Claim::Granted { seen: self.kept.seen.clone() }
    }

    fn repeat_of(&self, first: &Submission, now: Time) -> Claim {
        if first.state != State::Succeeded {
            return Claim::OutcomeUnknown;
        }
        let is_latest = self.submissions.last().is_some_and(|latest| latest.digest == first.digest);
        let age = now.since(first.started_at);
        match &self.kept.answer {
            Some(answer) if is_latest && age < DOUBLE_CLICK => Claim::Answered(answer.clone()),
            Some(answer) if is_latest && age < ANSWER_LIFE => Claim::AnsweredEarlier(answer.clone()),
            _ => Claim::AlreadyDone,
        }
    }

    /// Records how a granted submission ended. `digest` is the one that it was claimed with.
    pub fn finish(&mut self, digest: Uid, ending: Ending) {
        let Some(at) = self.submissions.iter().position(|submission| submission.digest == digest) else { return };
        match ending {
            Ending::Succeeded(kept) => (self.submissions[at].state, self.kept) = (State::Succeeded, kept),
            Ending::Failed => self.submissions[at].state = State::Failed,
            Ending::Refused => drop(self.submissions.remove(at)),
        }
    }
}

/// Held while a form checks that its subject is unchanged and acts on it, so that two tabs cannot both pass the check.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SubjectLock {
    pub subject: Uid,
    pub expires_at: Time,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::SECOND;

    const FIRST: Uid = Uid::MIN;
    const SECOND_VALUES: Uid = Uid::MAX;

    fn claimed() -> (Receipt, Time) {
        let (mut receipt, now) = (Receipt::new(Uid::MIN, Time::MAX), Time::default());
        assert_eq!(receipt.claim(FIRST, now), Claim::Granted { seen: None });
        (receipt, now)
    }

    fn success(text: &str) -> Ending {
        Ending::Succeeded(Kept { answer: Some(text.into()), seen: Some(text.into()) })
    }

    #[test]
    fn a_repeat_waits_then_gets_the_answer_for_a_while() {
        let (mut receipt, now) = claimed();
        assert_eq!(receipt.claim(FIRST, now), Claim::InProgress);
        receipt.finish(FIRST, success("one"));
        assert_eq!(receipt.claim(FIRST, now + SECOND), Claim::Answered("one".into()));
        assert_eq!(receipt.claim(FIRST, now + (ANSWER_LIFE - SECOND)), Claim::AnsweredEarlier("one".into()));
        assert_eq!(receipt.claim(FIRST, now + ANSWER_LIFE), Claim::AlreadyDone);
    }

    #[test]
    fn other_values_act_and_outdate_the_earlier_answer() {
        let (mut receipt, now) = claimed();
        receipt.finish(FIRST, success("one"));
        assert_eq!(receipt.claim(SECOND_VALUES, now), Claim::Granted { seen: Some("one".into()) });
        receipt.finish(SECOND_VALUES, success("two"));
        assert_eq!(receipt.claim(FIRST, now), Claim::AlreadyDone);
    }

    #[test]
    fn only_a_refusal_frees_the_same_values() {
        let (mut receipt, now) = claimed();
        assert_eq!(receipt.claim(FIRST, now + MAX_ACTION_TIME), Claim::OutcomeUnknown);
        receipt.finish(FIRST, Ending::Refused);
        assert_eq!(receipt.claim(FIRST, now), Claim::Granted { seen: None });
        receipt.finish(FIRST, Ending::Failed);
        assert_eq!(receipt.claim(FIRST, now), Claim::OutcomeUnknown);
    }

    #[test]
    fn a_receipt_is_bounded() {
        let (mut receipt, now) = claimed();
        let mut digest = FIRST;
        for _ in 1..MAX_SUBMISSIONS {
            receipt.finish(digest, Ending::Failed);
            digest = digest.next();
            assert_eq!(receipt.claim(digest, now), Claim::Granted { seen: None });
        }
        receipt.finish(digest, Ending::Failed);
        assert_eq!(receipt.claim(digest.next(), now), Claim::TooManySubmissions);
    }
}
