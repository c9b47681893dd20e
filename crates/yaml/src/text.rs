use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use tablegate_core::{Error, Result};

const MAX_TEXT_BYTES: u64 = 16 << 20;

/// A project file or a script: UTF-8, or UTF-16 that says so with a byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = std::fs::File::open(path).and_then(|file| {
        DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .utf8_passthru(true)
            .build(file)
            .take(MAX_TEXT_BYTES + 1)
            .read_to_string(&mut text)
    });
    match read {
        Ok(bytes) if bytes as u64 <= MAX_TEXT_BYTES => Ok(text),
        Ok(_) => Err(Error::project(format!("{} is larger than 16 MiB", path.display()))),
        Err(error) => Err(Error::project(format!("cannot read {}: {error}", path.display()))),
    }
}
