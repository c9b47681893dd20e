//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::path::Path;

use tablegate_core::{Error, Result};

/// The password on the first line that matches a host, a port, a database and a user.
pub(super) fn password(path: &Path, wanted: [&str; 4]) -> Result<Option<String>> {
    let Ok(text) = std::fs::read_to_string(path) else { return Ok(None) };
    #[cfg(unix)]
    if path.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o077 != 0) {
        let message = format!("{} was not used, because others can read it", path.display());
        return Err(Error::input(message).with_help("run `chmod 600` on it"));
    }
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    Ok(lines.map(fields).find_map(|fields| {
        let matches = fields.iter().zip(wanted).all(|(field, it)| field == "*" || field == it);
        fields.into_iter().nth(wanted.len()).filter(|_| matches)
    }))
}

/// A backslash makes the next character part of its field.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut letters) = (Vec::new(), String::new(), line.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(letters.next().unwrap_or(letter)),
            _ => field.push(letter),
        }
    }
    fields.push(field);
    fields
}
