//! The tutorial, followed as a reader would follow it.

use crate::sandbox::Sandbox;

/// The text with each duration made the same.
fn timeless(text: &str) -> String {
    regex::Regex::new(r"in \d+\.\d s").unwrap().replace_all(text.trim(), "in 0.1 s").into_owned()
}

#[test]
fn its_commands_print_what_it_shows() {
    let (sandbox, mut status, mut commands) = (Sandbox::empty(), 0, 0);
    for block in include_str!("../docs/tutorial.md").split("```").skip(1).step_by(2) {
        let (label, text) = block.split_once('\n').unwrap();
        // A block whose language is followed by a name is a file to save.
        if let Some((_, file)) = label.split_once(' ') {
            sandbox.write(file, text);
            continue;
        }
        for exchange in format!("\n{text}").split("\n$ ").skip(1) {
            let (command, shown) = exchange.split_once('\n').unwrap();
            let printed = match command.strip_prefix("tablegate ") {
                Some(arguments) => {
                    let words = shlex::split(arguments).unwrap();
                    let output =
                        sandbox.command(words.iter().map(String::as_str)).output().unwrap();
                    status = output.status.code().unwrap();
                    String::from_utf8([output.stderr, output.stdout].concat()).unwrap()
                }
                None if command == "echo $?" => status.to_string(),
                None => panic!("the tutorial runs `{command}`, which this test cannot"),
            };
            assert_eq!(timeless(&printed), timeless(shown), "{command}");
            commands += 1;
        }
    }
    assert!(commands > 5);
}
