//! Arranges a pattern's tests by the fields that they share, wherever in the pattern they were written.
//!
//! Any shared field may turn out to be a list, and the tests under it must then hold in one element. So
//! `{"items.sku": [..], "items.size": [..], "live": [..]}` becomes "all of (all of `sku`, `size` in `items`), `live`".
//!
//! An `$or` can stand in the way, as in `{"items.sku": [..], "$or": [{"items.size": [..]}, {"live": [..]}]}`.
//! It is then expanded: each branch is planned with its own copy of the clauses beside it.

use super::field::Field;
use super::matcher::{Kind, Matcher};
use super::pattern::{Check, Clause, Pattern, Test};
use super::program::{Program, Step};
use std::collections::BTreeMap;

// These bound the time to compile a filter, and the work of running it.
const MAX_NAME_PARTS: usize = 128;
const MAX_COPIES: usize = 256;
const MAX_STARS: usize = 32;

/// Refuses a new pattern that would take too long to compile or to run.
pub fn check_limits(pattern: &Pattern) -> Result<(), String> {
    if pattern.tests.iter().any(|test| test.path.fields.len() - 1 > MAX_NAME_PARTS) {
        return Err(format!("names a field that is deeper than {MAX_NAME_PARTS} levels"));
    }
    let mut planner = Planner::new(pattern, Expansion::WhereNeeded);
    planner.root();
    if planner.copies > MAX_COPIES {
        return Err(format!(
            "is too complex: its alternatives (`$or`, or `exists: false` beside a value) combine with the fields \
             next to them into more than {MAX_COPIES} further tests"
        ));
    }
    if planner.stars > MAX_STARS {
        return Err(format!(
            "has more than {MAX_STARS} `*` in `wildcard` patterns; a pattern with one `*`, at its start or end, is free"
        ));
    }
    Ok(())
}

/// A stored pattern may be older than the limit on copies. Its `$or`s are then matched apart from what is beside them.
pub fn for_stored(pattern: &Pattern) -> Program {
    let mut planner = Planner::new(pattern, Expansion::WhereNeeded);
    let mut root = planner.root();
    if planner.copies > MAX_COPIES {
        root = Planner::new(pattern, Expansion::Never).root();
    }
    Program { root, matchers: pattern.matchers.as_slice().into(), keys: pattern.keys.compacted() }
}

#[derive(PartialEq)]
enum Expansion {
    WhereNeeded,
    Never,
}

struct Planner<'a> {
    pattern: &'a Pattern,
    expansion: Expansion,
    /// The tests that expansion has added. Past the limit, planning stops and its result means nothing.
    copies: usize,
    stars: usize,
    /// From the outermost to the innermost.
    anchors: Vec<Anchor<'a>>,
}

/// EventBridge tries fields in the order of their names. For `exists: false` it looks only in the elements that
/// earlier fields matched in, and through the whole of any other list. An anchor is such an earlier field.
struct Anchor<'a> {
    name: &'a str,
    /// The depth of the field that it shares with the clauses being planned.
    depth: u32,
}

/// Clauses that share no deeper field with any other group's.
struct Group<'a> {
    clauses: Vec<&'a Clause>,
    /// A field with this name or an earlier one must have a value, whichever branches hold.
    present_by: Option<&'a str>,
}

impl<'a> Planner<'a> {
    fn new(pattern: &'a Pattern, expansion: Expansion) -> Self {
        Self { pattern, expansion, copies: 0, stars: 0, anchors: Vec::new() }
    }

    fn root(&mut self) -> Step {
        self.all(&Vec::from_iter(&self.pattern.clauses))
    }

    fn all(&mut self, clauses: &[&'a Clause]) -> Step {
        if let [only] = clauses {
            return if only.branches.is_empty() { self.test(&self.tests(only)[0]) } else { self.expand(only, &[]) };
        }
        let depth = self.shared_depth(clauses);
        let mut groups = self.groups(clauses, depth);
        if let Some(choice) = self.choice_to_expand(&groups, depth) {
            let others = clauses.iter().copied().filter(|clause| !std::ptr::eq(*clause, choice));
            return self.expand(choice, &Vec::from_iter(others));
        }
        if groups.len() == 1 {
            // Only an `$or` that was not expanded holds them together.
            groups = clauses.iter().map(|clause| self.group(vec![clause])).collect();
        }
        // The groups that must have a value go first, since the earliest of them anchors all the others.
        groups.sort_by_key(|group| (group.present_by.is_none(), group.present_by));
        let mut steps = Vec::with_capacity(groups.len());
        for (at, group) in groups.iter().enumerate() {
            let outer = self.anchors.len();
            let earliest_other = &groups[usize::from(at == 0)];
            self.anchors.extend(earliest_other.present_by.map(|name| Anchor { name, depth }));
            steps.push(self.all(&group.clauses));
            self.anchors.truncate(outer);
        }
        Step::All { steps: steps.into(), depth }
    }

    fn expand(&mut self, choice: &'a Clause, others: &[&'a Clause]) -> Step {
        let tests = others.iter().flat_map(|clause| self.tests(clause));
        self.copies += (choice.branches.len() - 1) * tests.map(|test| self.matchers(test).len().max(1)).sum::<usize>();
        if self.copies > MAX_COPIES {
            return Step::Any { steps: Box::default() };
        }
        let with_others = |branch: &'a Vec<Clause>| Vec::from_iter(others.iter().copied().chain(branch));
        Step::Any { steps: choice.branches.iter().map(|branch| self.all(&with_others(branch))).collect() }
    }

    fn test(&mut self, test: &'a Test) -> Step {
        let wildcards = self.matchers(test).iter().filter(|matcher| matches!(matcher.kind, Kind::Wildcard));
        self.stars += wildcards.map(|matcher| matcher.keys.len() - 1).sum::<usize>();
        let field = test.path.last.id;
        match &test.check {
            Check::OneOf(matchers) => Step::OneOf { field, matchers: matchers.clone() },
            Check::AnythingBut(matchers) => Step::AnythingBut { field, matchers: matchers.clone() },
            Check::Absent => {
                let anchor = self.anchors.iter().rfind(|anchor| anchor.name < test.path.name.as_str());
                Step::Absent { field, depth: anchor.map_or(0, |anchor| anchor.depth) }
            }
        }
    }

    /// The depth of the innermost field that holds all the clauses' tests.
    fn shared_depth(&self, clauses: &[&'a Clause]) -> u32 {
        let mut shared = self.tests(clauses[0])[0].path.fields.as_slice();
        for test in clauses.iter().flat_map(|clause| self.tests(clause)) {
            // An id stands for the full name, so if the last ids are equal, so are all those before them.
            while test.path.fields.get(shared.len() - 1) != shared.last() {
                shared = &shared[..shared.len() - 1];
            }
        }
        shared.len() as u32
    }

    /// Clauses that test the same field just below `depth` get the same label.
    fn groups(&self, clauses: &[&'a Clause], depth: u32) -> Vec<Group<'a>> {
        let mut labels = Vec::from_iter(0..clauses.len());
        let mut first_users = BTreeMap::new();
        for (at, clause) in clauses.iter().enumerate() {
            for field in self.tests(clause).iter().filter_map(|test| test.path.fields.get(depth as usize)) {
                let (own, other) = (labels[at], labels[*first_users.entry(field).or_insert(at)]);
                if own == at {
                    labels[at] = other;
                } else if own != other {
                    labels[..=at].iter_mut().filter(|label| **label == own).for_each(|label| *label = other);
                }
            }
        }
        let mut groups: BTreeMap<usize, Vec<&Clause>> = BTreeMap::new();
        for (label, clause) in labels.into_iter().zip(clauses) {
            groups.entry(label).or_default().push(clause);
        }
        groups.into_values().map(|clauses| self.group(clauses)).collect()
    }

    fn group(&self, clauses: Vec<&'a Clause>) -> Group<'a> {
        Group { present_by: clauses.iter().filter_map(|clause| self.present_by(clause)).min(), clauses }
    }

    fn present_by(&self, clause: &'a Clause) -> Option<&'a str> {
        if clause.branches.is_empty() {
            return self.names(clause, Presence::Present).next();
        }
        let mut latest = "";
        for branch in &clause.branches {
            latest = latest.max(branch.iter().filter_map(|clause| self.present_by(clause)).min()?);
        }
        Some(latest)
    }

    fn choice_to_expand(&self, groups: &[Group<'a>], depth: u32) -> Option<&'a Clause> {
        match groups {
            _ if self.expansion == Expansion::Never => None,
            [only] => only.clauses.iter().copied().find(|clause| self.is_choice_across_fields(clause, depth)),
            // EventBridge takes no payload that is a list, so there is nothing to agree with.
            _ if depth == Field::PAYLOAD.depth => None,
            _ => self.choice_of_anchor(groups),
        }
    }

    fn is_choice_across_fields(&self, clause: &'a Clause, depth: u32) -> bool {
        !clause.branches.is_empty() && self.shared_depth(&[clause]) == depth
    }

    /// A choice whose branch decides whether an `exists: false` in another group has an anchor here.
    fn choice_of_anchor(&self, groups: &[Group<'a>]) -> Option<&'a Clause> {
        let anchored_after = groups.iter().filter_map(|group| group.present_by).min();
        let is_unanchored = |name: &&str| anchored_after.is_none_or(|anchor| *name <= anchor);
        let clauses = || groups.iter().enumerate().flat_map(|(at, group)| group.clauses.iter().map(move |c| (at, *c)));
        let mut absent: Vec<_> = clauses()
            .filter_map(|(at, clause)| Some((self.names(clause, Presence::Absent).filter(is_unanchored).max()?, at)))
            .collect();
        absent.sort_unstable();
        let decides = |(at, clause): (usize, &'a Clause)| {
            let (latest_absent, _) = absent.iter().rfind(|(_, group)| *group != at)?;
            let earliest = self.names(clause, Presence::Present).min()?;
            (earliest < *latest_absent).then_some((earliest, clause))
        };
        clauses().filter_map(decides).min_by_key(|(earliest, _)| *earliest).map(|(_, clause)| clause)
    }

    /// The fields that a clause tests for having a value, or for having none.
    fn names(&self, clause: &Clause, presence: Presence) -> impl Iterator<Item = &'a str> + use<'a> {
        let wanted = move |test: &&Test| matches!(test.check, Check::Absent) == (presence == Presence::Absent);
        self.tests(clause).iter().filter(wanted).map(|test| test.path.name.as_str())
    }

    fn tests(&self, clause: &Clause) -> &'a [Test] {
        &self.pattern.tests[clause.tests.clone()]
    }

    fn matchers(&self, test: &Test) -> &'a [Matcher] {
        let (Check::OneOf(range) | Check::AnythingBut(range)) = &test.check else { return &[] };
        &self.pattern.matchers[range.start as usize..range.end as usize]
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Present,
    Absent,
}
