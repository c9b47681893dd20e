//! Numbers, times and names as the page writes them.

use tablegate_core::Report;
pub(super) use tablegate_core::counted;

pub(super) fn moment(run: &Report) -> String {
    run.started_at.format("%Y-%m-%d %H:%M UTC").to_string()
}

/// The share that `part` is of `total`, at most 1.
pub(super) fn share(part: u64, total: u64) -> f64 {
    (part as f64 / total.max(1) as f64).min(1.0)
}

/// It never rounds to none or to all.
pub(super) fn percent(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".into(),
        100.0.. => "100%".into(),
        ..0.01 => "<0.01%".into(),
        percent @ ..1.0 => format!("{percent:.2}%"),
        percent @ ..=99.9 => format!("{percent:.1}%"),
        _ => ">99.9%".into(),
    }
}

/// A bin's edge, to six digits.
pub(super) fn edge(value: f64) -> String {
    match format!("{value:.5e}").parse().unwrap_or(value) {
        short if short == 0.0 || (1e-4..1e9).contains(&short.abs()) => short.to_string(),
        short => format!("{short:e}"),
    }
}

/// The id of a table's section. Each name has its own, and it needs no escaping in a URL.
pub(super) fn anchor(table: &str) -> String {
    let spell = |c: char| match c {
        _ if c.is_ascii_alphanumeric() || c == '_' => c.to_string(),
        _ => format!("-{:x}-", u32::from(c)),
    };
    format!("table-{}", table.chars().map(spell).collect::<String>())
}

pub(super) fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() <= most {
        return text.into();
    }
    // Names that are alike often differ only at the end.
    let chars: Vec<_> = text.chars().collect();
    let (head, tail) = (most - 1 - most / 3, chars.len() - most / 3);
    chars[..head].iter().chain(&['…']).chain(&chars[tail..]).collect()
}

/// The stretches of a message, each with whether it stood between backquotes.
pub(super) fn quoted(message: &str) -> Vec<(&str, bool)> {
    if message.matches('`').count() % 2 == 1 {
        return vec![(message, false)];
    }
    message.split('`').zip([false, true].into_iter().cycle()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_row_in_a_billion_is_neither_none_nor_all() {
        let billion = 1_000_000_000;
        let shares = [0, 1, billion / 200, billion / 3, billion - 1, billion, billion + 1];
        assert_eq!(
            shares.map(|part| percent(share(part, billion))),
            ["0%", "<0.01%", "0.50%", "33.3%", ">99.9%", "100%", "100%"]
        );
    }

    #[test]
    fn edges_lose_the_noise_of_floats() {
        let edges = [9.999999999999998, -0.30000000000000004, 0.0, 2013.0, 1e300];
        assert_eq!(edges.map(edge), ["10", "-0.3", "0", "2013", "1e300"]);
    }
}
