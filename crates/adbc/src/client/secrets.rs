//! Keeps a database's settings out of its driver's messages.

use std::cmp::Reverse;

use percent_encoding::percent_decode_str;

/// A driver that cannot parse a password may quote a piece of it. Shorter pieces are common words.
const SHORTEST_PIECE: usize = 4;

/// The texts that no message may hold, longest first.
#[derive(Default)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    /// Each option, and in the URI the password and the value of each parameter.
    pub(super) fn of<'a>(uri: &'a str, options: impl Iterator<Item = &'a str>) -> Self {
        let rest = uri.split_once("://").map_or(uri, |it| it.1);
        let password = rest.rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
        let parameters = rest.split(['?', '&', ';']).filter_map(|it| it.split_once('='));
        let values = password.into_iter().chain(parameters).map(|it| it.1).chain(options);
        let mut secrets = Vec::new();
        for value in values.flat_map(|it| [it.into(), percent_decode_str(it).decode_utf8_lossy()]) {
            let pieces = value.split(|letter: char| !letter.is_alphanumeric());
            secrets.extend(pieces.filter(|it| it.len() >= SHORTEST_PIECE).map(String::from));
            secrets.extend((!value.is_empty()).then(|| value.into_owned()));
        }
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self(secrets)
    }

    pub(super) fn hidden(&self, message: &str) -> String {
        self.0.iter().fold(message.to_owned(), |message, secret| message.replace(secret, "***"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_parameters_and_options_are_hidden_whole_and_in_pieces() {
        let secrets =
            Secrets::of("db://ann:open%20se/same@host/shop?token=t0k", ["k3y"].into_iter());
        let message = "ann at host: open se/same, port same, t0k, k3y";
        assert_eq!(secrets.hidden(message), "ann at host: ***, port ***, ***, ***");
        assert_eq!(Secrets::of("host=a password=hunter2", [].into_iter()).hidden("hunter2"), "***");
    }
}
