//! Turns a parser's complaint into advice.

/// Like [`explain`], but first looks in the line for what a word processor or a web page leaves behind.
pub(super) fn explain_line(message: &str, line: &str, is_top_key: fn(&str) -> bool) -> String {
    let unknown = message.strip_prefix("unknown field `");
    let unknown = unknown.and_then(|rest| rest.split('`').next());
    if let Some(key) = unknown.filter(|key| is_top_key(key)) {
        format!("`{key}` is no key of a [[tables]] entry; move it above the first entry")
    } else if line.contains('\u{a0}') {
        format!("{message}; the line has a no-break space, so retype its spaces")
    } else if line.contains(['“', '”', '‘', '’']) {
        format!("{message}; the line has curly quotes, so retype them as straight ones")
    } else {
        explain(message)
    }
}

/// Adds the likely cure to a message from serde or the TOML parser.
pub(super) fn explain(message: &str) -> String {
    if message.starts_with("unknown ") {
        return explain_unknown_word(message);
    }
    let cures = [
        ("escape", "write a path with backslashes in 'single quotes'"),
        (
            "unicode",
            "write a path with backslashes in 'single quotes'",
        ),
        ("must be quoted", "write it as key = \"value\""),
        (
            "map, expected a sequence",
            "start each entry with [[tables]]",
        ),
        ("expected a sequence", "write a list, as in [\"a\", \"b\"]"),
        ("expected a boolean", "write true or false, with no quotes"),
        ("expected u", "write a whole number, with no quotes"),
        ("duplicate key", "keep one of the two"),
    ];
    match cures.iter().find(|(symptom, _)| message.contains(symptom)) {
        Some((_, cure)) => format!("{message}; {cure}"),
        None => message.to_owned(),
    }
}

/// The message has the typed word, then the known ones, each in backticks.
fn explain_unknown_word(message: &str) -> String {
    let mut words = message.split('`').skip(1).step_by(2);
    let typed = words.next().unwrap_or_default();
    let known: Vec<_> = words.collect();
    let kind = match message.split(' ').nth(1) {
        Some("field") => "key",
        Some("type") => "type",
        _ => "value",
    };
    let advice = match closest(typed, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.contains(&"match") => format!(
            "a [[tables]] entry takes {}; other keys go above the first entry",
            known.join(", ")
        ),
        None => format!("use one of {}", known.join(", ")),
    };
    format!("unknown {kind} `{typed}`; {advice}")
}

/// The candidate that is most like a mistyped word, if any is much like it.
pub fn closest<T: AsRef<str>>(typed: &str, candidates: impl Iterator<Item = T>) -> Option<T> {
    let typed = typed.to_lowercase();
    let likeness = |word: &str| strsim::jaro_winkler(&typed, &word.to_lowercase());
    let scored = candidates.map(|candidate| (likeness(candidate.as_ref()), candidate));
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best.0 >= 0.8).then_some(best.1)
}
