//! Errors and warnings, on standard error.

use std::io::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use tablegate::{Error, Place, Warning};

use crate::output::printable;

const LONGEST_LINE: usize = 2000;

pub(crate) fn error(errors: &Error) {
    for error in errors.iter() {
        let title = [Some(error.message()), error.detail()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(": ");
        let mut group =
            Group::with_title(Level::ERROR.primary_title(title).id(error.code().name()));
        let source = error.place().and_then(|place| Some((place, source_line(place)?)));
        if let Some((place, line)) = &source {
            let offset = |column| line.char_indices().nth(column).map_or(line.len(), |(at, _)| at);
            let start = place.column.saturating_sub(1);
            let marked = AnnotationKind::Primary.span(offset(start)..offset(start + place.length));
            let snippet =
                Snippet::source(line).line_start(place.line).path(place.file.to_string_lossy());
            group = group.element(snippet.annotation(marked.label(error.help())));
        } else {
            let place = error.place().map(|place| Level::NOTE.message(format!("at {place}")));
            group =
                group.elements(place).elements(error.help().map(|help| Level::HELP.message(help)));
        }
        print(group);
    }
}

pub(crate) fn warning(warning: &Warning) {
    let text = warning.to_string();
    let title = Level::WARNING.primary_title(printable(&text));
    print(Group::with_title(title.id(warning.code.name())));
}

/// The line at a place, unless it is too long to show or may hold a secret.
fn source_line(place: &Place) -> Option<String> {
    let text = std::fs::read_to_string(&place.file).ok()?;
    let line = text.trim_start_matches('\u{feff}').lines().nth(place.line.checked_sub(1)?)?;
    let lower = line.to_lowercase();
    (line.len() < LONGEST_LINE && !lower.contains("password:") && !lower.contains("://"))
        .then(|| line.to_owned())
}

fn print(group: Group<'_>) {
    let _ = writeln!(anstream::stderr(), "{}", Renderer::styled().render(&[group]));
}
