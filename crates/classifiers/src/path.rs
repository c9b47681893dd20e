//! Names that reach inside a column, such as `buyer.email` and `items[].qty`.

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use tablegate_core::names::{self, Match};
use tablegate_core::{Code, Error, Result};

use crate::kind::value_type;
use crate::nested::{self, PathValues, Step};

const ELEMENTS: &str = "[]";

/// A column of a table, or the values inside it that a name such as `items[].qty` leads to.
///
/// `.name` is a field of a struct, and `[]` is each element of a list. A name may itself hold dots
/// and brackets, so the longest name that the table or a struct really has comes first.
///
/// ```
/// use arrow::datatypes::{DataType, Field, Schema};
/// use tablegate_classifiers::ColumnPath;
///
/// let item = Field::new_struct("item", vec![Field::new("qty", DataType::Int64, true)], true);
/// let schema = Schema::new(vec![Field::new_list("items", item, true)]);
///
/// let path = ColumnPath::resolve("Items[].QTY", &schema)?.expect("the table has `items`");
/// assert_eq!((path.name(), path.data_type()), ("items[].qty", &DataType::Int64));
/// assert!(path.has_elements());
/// # Ok::<(), tablegate_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnPath {
    index: usize,
    column: FieldRef,
    steps: Vec<Step>,
    /// The values at its end, under the name of the whole path.
    end: FieldRef,
}

impl ColumnPath {
    /// Finds what a name means in a table, or `None` if it begins with none of the table's columns.
    ///
    /// A path that its column cannot follow is an error with the code [`Code::UnknownColumn`]. A
    /// name that could mean two things is an error too.
    pub fn resolve(name: &str, schema: &Schema) -> Result<Option<Self>> {
        let fields = schema.fields();
        let found = longest_name(name, fields, |at, rest| Self::whole(at, &fields[at]).join(rest));
        found.map_err(|error| error.about(name))
    }

    /// The whole of the column at this position.
    pub fn whole(index: usize, column: &FieldRef) -> Self {
        Self { index, column: Arc::clone(column), steps: Vec::new(), end: Arc::clone(column) }
    }

    /// Goes further in, by text such as `.email` or `[].qty`.
    pub fn join(self, rest: &str) -> Result<Self> {
        let data_type = value_type(self.data_type()).clone();
        let unknown = |why: String| {
            Error::project(format!("`{}` {why}", self.name())).with_code(Code::UnknownColumn)
        };
        if rest.trim().is_empty() {
            return Ok(self);
        }
        // A column with no values has no fields yet, and all that it might hold is null.
        if data_type.is_null() {
            return Ok(self.then(Step::InsideNull, rest, &data_type));
        }
        if let Some(rest) = rest.strip_prefix(ELEMENTS) {
            let element = nested::element_type(&data_type);
            let element = element.ok_or_else(|| unknown("is not a list".to_owned()))?;
            return self.then(Step::Elements, ELEMENTS, element).join(rest);
        }
        let Some(wanted) = rest.strip_prefix('.') else {
            return Err(unknown(format!("cannot be followed by `{rest}`")));
        };
        let DataType::Struct(fields) = &data_type else {
            return Err(match nested::element_type(&data_type) {
                Some(_) => unknown("is a list, which has no fields".to_owned()).with_help(format!(
                    "write `{}{ELEMENTS}{rest}` for each element's",
                    self.name()
                )),
                None => unknown(format!("is not a struct, so it has no field `{wanted}`")),
            });
        };
        let found = longest_name(wanted, fields, |at, rest| {
            let (name, data_type) = (fields[at].name(), fields[at].data_type());
            self.clone()
                .then(Step::Field(at, name.clone()), &format!(".{name}"), data_type)
                .join(rest)
        });
        found?.ok_or_else(|| {
            unknown(format!("has no field `{wanted}`")).with_near_miss(wanted, field_names(fields))
        })
    }

    fn then(mut self, step: Step, spelling: &str, data_type: &DataType) -> Self {
        self.steps.push(step);
        self.end = Field::new(format!("{}{spelling}", self.name()), data_type.clone(), true).into();
        self
    }

    /// The path as the table spells it.
    pub fn name(&self) -> &str {
        self.end.name()
    }

    /// The type of the values at its end.
    pub fn data_type(&self) -> &DataType {
        self.end.data_type()
    }

    /// Its name and type together. For a whole column, this is the column's own field.
    pub fn field(&self) -> &FieldRef {
        &self.end
    }

    /// The column that it begins with.
    pub fn column(&self) -> &FieldRef {
        &self.column
    }

    /// That column's position in the table.
    pub fn column_index(&self) -> usize {
        self.index
    }

    /// What follows the column's name, such as `[].qty`. It is empty for a whole column.
    pub fn suffix(&self) -> &str {
        &self.name()[self.column.name().len()..]
    }

    /// Whether it is a column, and nothing inside one.
    pub fn is_whole(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether it passes through a list, so that a row has any number of values.
    pub fn has_elements(&self) -> bool {
        self.steps.contains(&Step::Elements)
    }

    /// The names of the struct fields that it passes through, outermost first.
    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| match step {
            Step::Field(_, name) => Some(name.as_str()),
            Step::Elements | Step::InsideNull => None,
        })
    }

    /// The values at its end, from an array of its column.
    pub fn values(&self, column: &dyn Array) -> Result<PathValues> {
        nested::follow(&self.steps, column)
    }
}

fn field_names(fields: &Fields) -> impl Iterator<Item = &str> + Clone {
    fields.iter().map(|field| field.name().as_str())
}

/// Tries each field whose name `text` begins with, the longest first, and gives the first path
/// that `follow` can finish from that field's position and the rest of the text.
fn longest_name(
    text: &str,
    fields: &Fields,
    follow: impl Fn(usize, &str) -> Result<ColumnPath>,
) -> Result<Option<ColumnPath>> {
    let ends = text.rmatch_indices(['.', '[']).map(|(end, _)| end);
    let mut first_error = None;
    for end in std::iter::once(text.len()).chain(ends) {
        let (name, rest) = text.split_at(end);
        match names::resolve(name, field_names(fields)) {
            Match::Missing => {}
            Match::One(at) => match follow(at, rest) {
                Err(error) if error.code() == Code::UnknownColumn => {
                    first_error.get_or_insert(error);
                }
                found => return found.map(Some),
            },
            Match::Ambiguous(found) => {
                let found: Vec<_> = found.iter().map(|&at| fields[at].name().as_str()).collect();
                let message = format!("`{name}` could be `{}`", found.join("` or `"));
                return Err(
                    Error::project(message).with_help("spell it as just one column is spelled")
                );
            }
        }
    }
    first_error.map_or(Ok(None), Err)
}
