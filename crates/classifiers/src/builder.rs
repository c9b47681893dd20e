//! What every classifier's builder has.

/// Declares a builder with the shared settings. With `()` for its rule's type, it also gets `new`.
macro_rules! builder {
    ($(#[doc = $doc:literal])* $name:ident()) => {
        builder!(@declare $(#[doc = $doc])* $name, (), |()| $crate::family::Rule::$name);

        impl $name {
            /// Judges these columns.
            pub fn new(columns: impl Into<$crate::Columns>) -> Self {
                Self::of(columns, ())
            }
        }
    };
    ($(#[doc = $doc:literal])* $name:ident($rule:ty)) => {
        builder!(@declare $(#[doc = $doc])* $name, $rule, $crate::family::Rule::$name);
    };
    (@declare $(#[doc = $doc:literal])* $name:ident, $rule:ty, $wrap:expr) => {
        $(#[doc = $doc])*
        #[derive(Debug, Clone, PartialEq)]
        #[must_use]
        pub struct $name {
            rule: $rule,
            shared: $crate::classifier::Shared,
        }

        impl $name {
            /// What an editor shows for the rule.
            #[cfg(feature = "schemars")]
            pub(crate) const DOC: &str = concat!($($doc, "\n"),*);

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
                let wrap = $wrap;
                Self { rule: wrap(builder.rule), shared: builder.shared }
            }
        }
    };
}
pub(crate) use builder;
