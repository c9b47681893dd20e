//! Checks the zip archive that a workbook is, before any cell is read.

use std::io::{self, Cursor, Read};

use zip::ZipArchive;
use zip::result::ZipResult;

/// What unpacking every member showed.
pub(super) struct Unpacked {
    /// How many bytes there are, or some number above the limit.
    pub(super) bytes: u64,
    /// Whether the workbook asks to be computed when it is opened. Programs that cannot compute
    /// formulas ask for that, and save 0 as each result.
    pub(super) awaits_computing: bool,
}

/// Unpacks each member to its end, which checks its CRC. The reader of cells stops short of that
/// end, and the sizes that an archive states may be false.
pub(super) fn unpack(archive: &[u8], limit: u64) -> ZipResult<Unpacked> {
    let mut archive = ZipArchive::new(Cursor::new(archive))?;
    let mut unpacked = Unpacked { bytes: 0, awaits_computing: false };
    for index in 0..archive.len() {
        let member = archive.by_index(index)?;
        let is_workbook = member.name_raw().ends_with(b"workbook.xml");
        let mut member = member.take((limit + 1).saturating_sub(unpacked.bytes));
        if is_workbook {
            let mut xml = Vec::new();
            unpacked.bytes += member.read_to_end(&mut xml)? as u64;
            unpacked.awaits_computing |= is_set(&xml, b"fullCalcOnLoad=");
        } else {
            unpacked.bytes += io::copy(&mut member, &mut io::sink())?;
        }
    }
    Ok(unpacked)
}

/// Whether an attribute is `1` or `true`.
fn is_set(xml: &[u8], attribute: &[u8]) -> bool {
    let value =
        memchr::memmem::find(xml, attribute).and_then(|at| xml.get(at + attribute.len() + 1));
    matches!(value, Some(b'1' | b't'))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::ZipWriter;
    use zip::write::SimpleFileOptions;

    use super::*;

    #[test]
    fn unpacking_stops_just_past_the_limit() {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        for name in ["a", "b"] {
            writer.start_file(name, SimpleFileOptions::default()).unwrap();
            writer.write_all(&[b' '; 60_000]).unwrap();
        }
        let archive = writer.finish().unwrap().into_inner();
        assert_eq!(unpack(&archive, 200_000).unwrap().bytes, 120_000);
        assert_eq!(unpack(&archive, 100_000).unwrap().bytes, 100_001);
    }
}
