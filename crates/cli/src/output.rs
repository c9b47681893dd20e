//! Standard output, and the look of what is printed.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, Stdout, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};
use serde::Serialize;
pub(crate) use tablegate::counted;

pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const DOUBT: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();

/// Standard output, which goes quiet at its first error and remembers it.
pub(crate) struct Output {
    stream: BufWriter<Stdout>,
    colour: bool,
    compact: bool,
    error: Option<io::Error>,
}

impl Output {
    pub(crate) fn new() -> Self {
        let colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Self { stream: BufWriter::new(io::stdout()), colour, compact: false, error: None }
    }

    pub(crate) fn line(&mut self, text: impl Display) {
        let _ = writeln!(self, "{text}");
    }

    /// Makes the JSON values that follow JSON Lines.
    pub(crate) fn one_line_each(&mut self) {
        self.compact = true;
    }

    pub(crate) fn json(&mut self, value: &impl Serialize) {
        let write = if self.compact { serde_json::to_writer } else { serde_json::to_writer_pretty };
        if let Err(error) = write(&mut *self, value) {
            self.error.get_or_insert(error.into());
        }
        self.line("");
    }

    /// Text in a style, if the terminal takes one. Control characters are spelled out.
    pub(crate) fn paint(&self, style: Style, text: &str) -> String {
        let style = if self.colour { style } else { Style::new() };
        format!("{style}{}{style:#}", printable(text))
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.error.is_some()
    }

    /// Flushes, and gives the error that lost output, unless the reader just stopped reading.
    pub(crate) fn finish(&mut self) -> Option<io::Error> {
        let _ = self.flush();
        self.error.take().filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
    }

    fn attempt<T>(
        &mut self,
        write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<T>,
    ) -> io::Result<T> {
        if self.error.is_none() {
            match write(&mut self.stream) {
                Ok(written) => return Ok(written),
                Err(error) => self.error = Some(error),
            }
        }
        Err(io::ErrorKind::Other.into())
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|stream| stream.write_all(bytes).map(|()| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(Write::flush)
    }
}

/// Keeps a name or a cell from moving the cursor or starting a line of its own.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let spell =
        |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

/// Rows as lines whose columns align.
pub(crate) fn aligned<R: IntoIterator<Item: AsRef<str>>>(
    rows: impl IntoIterator<Item = R>,
) -> Vec<String> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    for row in rows {
        table.add_row(row.into_iter().map(|cell| printable(cell.as_ref()).into_owned()));
    }
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.lines().collect()
}
