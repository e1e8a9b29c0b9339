//! Reads a list of event types as people type or paste it, for the form, the CLI and import alike.

const SEPARATORS: [char; 8] = [',', ';', '|', '\n', '\r', '\t', '，', '；'];
const BULLETS: [&str; 3] = ["- ", "* ", "• "];
const QUOTES: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’')];

/// Splits typed text into patterns. One of the `stored` patterns stays whole, even if it holds a separator.
pub fn split(text: &str, stored: &[String]) -> Vec<String> {
    let text = text.trim_matches(is_blank);
    if let Ok(patterns) = serde_json::from_str(text) {
        return patterns;
    }
    let starts_as_stored = stored.iter().any(|pattern| text.starts_with(pattern));
    // Python's and PostgreSQL's lists.
    let inside = [('[', ']'), ('{', '}')].iter().find_map(|pair| enclosed(text, *pair)).filter(|_| !starts_as_stored);

    let is_filler = |c: char| SEPARATORS.contains(&c) || is_blank(c);
    let (mut patterns, mut rest) = (Vec::new(), inside.unwrap_or(text).trim_start_matches(is_filler));
    while !rest.is_empty() {
        let comes_next = |pattern: &&String| {
            let after = rest.strip_prefix(pattern.as_str()).map(|after| after.trim_start_matches(' '));
            after.is_some_and(|after| after.is_empty() || after.starts_with(SEPARATORS))
        };
        let known = stored.iter().filter(comes_next).max_by_key(|pattern| pattern.len());
        let (entry, after) = rest.split_at(known.map(String::len).or(rest.find(SEPARATORS)).unwrap_or(rest.len()));
        match known {
            Some(pattern) => patterns.push(pattern.clone()),
            None => patterns.extend(patterns_in(entry).into_iter().map(String::from)),
        }
        rest = after.trim_start_matches(is_filler);
    }
    patterns
}

/// A type may hold spaces, as `Order created` does. So spaces separate only words that each have a dot.
fn patterns_in(entry: &str) -> Vec<&str> {
    let entry = BULLETS
        .iter()
        .find_map(|bullet| entry.strip_prefix(bullet).filter(|rest| !rest.trim().is_empty()))
        .unwrap_or(entry);
    let words: Vec<_> = entry.split(is_blank).filter(|word| !word.is_empty()).map(unquoted).collect();
    let is_dotted = |word: &&str| word.trim_matches('.').contains('.');
    if words.iter().all(is_dotted) { words } else { vec![unquoted(entry.trim_matches(is_blank))] }
}

fn unquoted(text: &str) -> &str {
    QUOTES.iter().find_map(|pair| enclosed(text, *pair)).unwrap_or(text)
}

fn enclosed(text: &str, (open, close): (char, char)) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

/// Text copied from a page can end in a space of no width.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn every_usual_way_to_write_a_list_reads_alike() {
        for typed in [
            "invoice.paid,order.*",
            "invoice.paid order.*",
            " invoice.paid; order.*;",
            "invoice.paid|order.*",
            "invoice.paid\torder.*\u{200b}",
            "invoice.paid，order.*",
            "- invoice.paid\r\n- order.*\r\n",
            "\"invoice.paid\", “order.*”",
            r#"["invoice.paid", "order.*"]"#,
            "['invoice.paid', 'order.*']",
            "{invoice.paid,order.*}",
        ] {
            assert_eq!(split(typed, &[]), ["invoice.paid", "order.*"], "{typed}");
        }
    }

    #[test]
    fn a_type_keeps_its_spaces_and_a_stored_one_its_separators() {
        assert_eq!(split("Order created, * ,v1.2 released", &[]), ["Order created", "*", "v1.2 released"]);
        assert_eq!(split("a;b\n'c.d e.f'", &["a;b".into(), "'c.d e.f'".into()]), ["a;b", "'c.d e.f'"]);
    }
}
