//! The macros that declare a rule: `builder!` and `settings!` in its file, and `rules!` for the list.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::family::Logic;

/// What `builder!` says of a rule.
pub(crate) trait Definition {
    /// Its name in a project file.
    const KEY: &str;
    /// Its doc comment, which editors and the reference show.
    #[cfg(feature = "schemars")]
    const DOC: &str;
    /// Whether it passes what its family fails.
    const NEGATED: bool = false;
    type Settings: Settings;

    fn logic(settings: &Self::Settings) -> Logic<'_>;
}

/// A rule's own settings. Their serialised form is part of the store's format, so a setting that is
/// added to a released rule must not be serialised while it has its default.
pub(crate) trait Settings: Serialize + DeserializeOwned {
    /// All the keys of the rule's map, the shared ones too.
    const KEYS: &[&str];
}

/// These keys, and then those that every rule takes.
macro_rules! keys {
    ($($own:expr),*) => {
        &[$($own,)* "on_missing_column", "on_wrong_type", "on_wrong_value", "tags", "prefix"]
    };
}
pub(crate) use keys;

/// Declares the settings that a rule takes besides `column_names` and the other shared ones.
macro_rules! settings {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        pub(crate) struct $name {
            $($(#[$attribute])* pub(crate) $field: $type,)*
        }

        impl $crate::builder::Settings for $name {
            const KEYS: &[&str] = $crate::builder::keys!("column_names" $(, stringify!($field))*);
        }
    };
}
pub(crate) use settings;

settings! { NoSettings {} }

/// Declares a rule, and its builder with the shared settings. After its `key` comes one of:
///
/// - `settings`, a type that implements `Family`;
/// - `row_settings`, a type that implements `RowRule`;
/// - `family`, a value that implements `Family`, if it has no settings. It then also gets `new`.
macro_rules! builder {
    ($(#[doc = $doc:literal])* $name:ident {
        key: $key:literal, family: $family:expr $(, negated: $negated:literal)?
    }) => {
        builder!(@declare $(#[doc = $doc])* $name, $key, $crate::builder::NoSettings,
            |_| Column(&$family) $(, $negated)?);

        impl $name {
            /// Judges these columns.
            pub fn new(columns: impl Into<$crate::Columns>) -> Self {
                Self::of(columns, $crate::builder::NoSettings {})
            }
        }
    };
    ($(#[doc = $doc:literal])* $name:ident {
        key: $key:literal, settings: $rule:ty $(, negated: $negated:literal)?
    }) => {
        builder!(@declare $(#[doc = $doc])* $name, $key, $rule, |own| Column(own) $(, $negated)?);
    };
    ($(#[doc = $doc:literal])* $name:ident { key: $key:literal, row_settings: $rule:ty }) => {
        builder!(@declare $(#[doc = $doc])* $name, $key, $rule, |own| Row(own));
    };
    (@declare $(#[doc = $doc:literal])* $name:ident, $key:literal, $rule:ty,
        |$own:pat_param| $kind:ident($logic:expr) $(, $negated:literal)?) => {
        $(#[doc = $doc])*
        #[derive(Debug, Clone, PartialEq)]
        #[must_use]
        pub struct $name {
            rule: $rule,
            shared: $crate::classifier::Shared,
        }

        impl $crate::builder::Definition for $name {
            const KEY: &str = $key;
            #[cfg(feature = "schemars")]
            const DOC: &str = concat!($($doc, "\n"),*);
            $(const NEGATED: bool = $negated;)?
            type Settings = $rule;

            fn logic($own: &$rule) -> $crate::family::Logic<'_> {
                $crate::family::Logic::$kind($logic)
            }
        }

        impl $name {
            fn of(columns: impl Into<$crate::Columns>, rule: $rule) -> Self {
                Self { rule, shared: $crate::classifier::Shared::new(columns.into()) }
            }

            /// Adds a tag, by which operators and criteria select this classifier.
            pub fn tag(mut self, tag: impl Into<String>) -> Self {
                self.shared.tags.push(tag.into());
                self
            }

            /// Sets what goes before each verdict's name, in place of `@td.dq.`.
            pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
                self.shared.prefix = prefix.into();
                self
            }

            /// Chooses what happens when the table lacks a named column.
            pub fn on_missing_column(mut self, choice: $crate::OnProblem) -> Self {
                self.shared.on_missing_column = choice;
                self
            }

            /// Chooses what happens when a named column's type is not supported.
            pub fn on_wrong_type(mut self, choice: $crate::OnProblem) -> Self {
                self.shared.on_wrong_type = choice;
                self
            }

            /// Chooses what happens when a cell cannot be evaluated.
            pub fn on_wrong_value(mut self, choice: $crate::OnProblem) -> Self {
                self.shared.on_wrong_value = choice;
                self
            }
        }

        impl From<$name> for $crate::Classifier {
            fn from(builder: $name) -> Self {
                Self { rule: $crate::family::Rule::$name(builder.rule), shared: builder.shared }
            }
        }
    };
}
pub(crate) use builder;

/// Makes `Rule` of the builders that each module declares, and exports them. A builder that is not
/// listed does not compile, because it has no variant to turn into.
macro_rules! rules {
    ($($module:ident: $($name:ident),+;)*) => {
        /// The builder of every classifier.
        pub mod builders {
            $(pub use super::$module::{$($name),+};)*
        }

        rules!(@enum $($($name)+)*);
    };
    (@enum $($name:ident)*) => {
        use $crate::builder::{Definition, Settings};

        /// A rule and its own settings, which are all that it serialises.
        #[derive(Debug, Clone, PartialEq, serde::Serialize)]
        #[serde(untagged)]
        pub(crate) enum Rule {
            $($name(<builders::$name as Definition>::Settings),)*
        }

        impl Rule {
            pub(crate) const KEYS: &[&str] = &[$(builders::$name::KEY),*];

            /// The keys of a rule's map.
            pub(crate) fn setting_keys(rule: &str) -> &'static [&'static str] {
                match rule {
                    $(builders::$name::KEY => <builders::$name as Definition>::Settings::KEYS,)*
                    _ => &[],
                }
            }

            /// Reads a rule's own settings.
            pub(crate) fn read<'de, D: serde::Deserializer<'de>>(
                rule: &str,
                own: D,
            ) -> Result<Self, D::Error> {
                match rule {
                    $(builders::$name::KEY => serde::Deserialize::deserialize(own).map(Self::$name),)*
                    _ => Err(serde::de::Error::unknown_variant(rule, Self::KEYS)),
                }
            }

            /// Each rule's name, its doc comment and the schema of its own settings.
            #[cfg(feature = "schemars")]
            pub(crate) fn schemas(
                generator: &mut schemars::SchemaGenerator,
            ) -> Vec<(&'static str, &'static str, schemars::Schema)> {
                use schemars::JsonSchema;
                vec![$((
                    builders::$name::KEY,
                    builders::$name::DOC,
                    <builders::$name as Definition>::Settings::json_schema(generator),
                )),*]
            }

            /// The rule's name in a project file.
            pub(crate) fn key(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => builders::$name::KEY,)*
                }
            }

            pub(crate) fn logic(&self) -> Logic<'_> {
                match self {
                    $(Self::$name(own) => builders::$name::logic(own),)*
                }
            }

            pub(crate) fn is_negated(&self) -> bool {
                match self {
                    $(Self::$name(_) => builders::$name::NEGATED,)*
                }
            }
        }
    };
}
pub(crate) use rules;
