//! The tutorial and the how-to pages, followed as a reader would follow them.
//!
//! With `TABLEGATE_REWRITE=1`, what the commands print is written into the pages.

use crate::sandbox::Sandbox;

/// The text with each duration made the same.
fn timeless(text: &str) -> String {
    regex::Regex::new(r"in \d+\.\d s")
        .unwrap()
        .replace_all(text.trim_end(), "in 0.1 s")
        .into_owned()
}

/// The commands of a block, each with what it prints.
fn transcript(sandbox: &Sandbox, block: &str, status: &mut i32) -> String {
    let exchanges = block.lines().filter_map(|line| line.strip_prefix("$ ")).map(|command| {
        let words = shlex::split(command).unwrap();
        let printed = match &Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["tablegate", arguments @ ..] => {
                let output = sandbox.command(arguments.iter().copied()).output().unwrap();
                *status = output.status.code().unwrap();
                String::from_utf8([output.stderr, output.stdout].concat()).unwrap()
            }
            ["echo", "$?"] => status.to_string(),
            ["cat", file] => sandbox.read(file),
            _ => panic!("a page runs `{command}`, which this test cannot"),
        };
        timeless(&format!("$ {command}\n{printed}")) + "\n"
    });
    exchanges.collect()
}

/// Follows pages one after another, in one folder.
fn follow(pages: &[&str]) {
    let (sandbox, mut status) = (Sandbox::empty(), 0);
    for page in pages {
        let path = format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR"));
        let written = std::fs::read_to_string(&path).unwrap();
        let mut parts = Vec::from_iter(written.split("```").map(str::to_owned));
        for block in parts.iter_mut().skip(1).step_by(2) {
            let (label, text) = block.split_once('\n').unwrap();
            match label.split_once(' ') {
                // A block whose language is followed by a name is a file to save.
                Some((_, file)) => drop(sandbox.write(file, text)),
                None if text.starts_with("$ ") => {
                    *block = format!("{label}\n{}", transcript(&sandbox, text, &mut status))
                }
                None => {}
            }
        }
        if std::env::var_os("TABLEGATE_REWRITE").is_some() {
            std::fs::write(&path, parts.join("```")).unwrap();
            continue;
        }
        assert!(written.contains("\n$ tablegate"));
        assert_eq!(parts.join("```"), written, "{page}");
    }
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    follow(&["tutorial.md"]);
}

#[test]
fn the_how_to_pages_print_what_they_show() {
    follow(&["nightly.md", "red-night.md", "changing-a-rule.md"]);
}
