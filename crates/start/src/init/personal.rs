//! Text that looks like a way to reach a person.

/// Whether it holds an address, alone or as in `Ada <ada@example.com>`.
pub(super) fn has_email(text: &str) -> bool {
    text.match_indices('@').any(|(at, _)| {
        let in_domain = |c: char| c.is_alphanumeric() || ".-".contains(c);
        let domain = text[at + 1..].split(|c| !in_domain(c)).next().unwrap_or_default();
        let is_ending = |it: &str| it.len() > 1 && it.chars().all(char::is_alphabetic);
        text[..at].ends_with(|c: char| c.is_alphanumeric() || "_-+".contains(c))
            && (domain.trim_end_matches('.').rsplit_once('.'))
                .is_some_and(|(host, ending)| !host.is_empty() && is_ending(ending))
    })
}

/// How much text looks like a phone number.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Phone {
    No,
    /// It has the digits for one, as an order number may.
    Perhaps,
    Surely,
}

pub(super) fn phone(text: &str) -> Phone {
    let text = text.trim();
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+(".contains(c)) {
        return Phone::No;
    }
    let extension = text.split_once('x').filter(|(_, it)| it.parse::<u32>().is_ok());
    let text = extension.map_or(text, |(number, _)| number);
    let number = text.strip_prefix('+').unwrap_or(text);
    if !number.chars().all(|c| c.is_ascii_digit() || " \u{a0}-./()".contains(c)) {
        return Phone::No;
    }
    let groups = number.split(|c: char| !c.is_ascii_digit()).map(str::len);
    let groups: Vec<_> = groups.filter(|&digits| digits > 0).collect();
    let digits: usize = groups.iter().sum();
    let is_sure = match groups[..] {
        _ if !(7..=15).contains(&digits) => return Phone::No,
        _ if text.starts_with('+') || text.contains(')') => true,
        [3, 3, 4] | [1, 3, 3, 4] | [2, 2, 2, 2, 2] => true,
        // A trunk prefix, but no padded code, date or network address.
        [_, .., last] => text.starts_with('0') && digits >= 9 && last >= 2 && !text.contains('.'),
        _ => text.starts_with('0') && !text.starts_with("00") && (10..=11).contains(&digits),
    };
    if is_sure { Phone::Surely } else { Phone::Perhaps }
}
