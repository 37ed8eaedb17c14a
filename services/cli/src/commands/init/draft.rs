//! What `init` means to write, and its reasons.

use toml_edit::{Array, DocumentMut, Item, Table, Value};

use super::folder::Folder;

#[derive(Clone, Default)]
pub struct Draft {
    document: DocumentMut,
    choices: Vec<String>,
    cautions: Vec<String>,
    pub additions: Vec<(String, Addition)>,
}

/// A new file beside evolve.toml.
#[derive(Clone)]
pub enum Addition {
    Text(String),
    LinkTo(String),
}

impl Draft {
    /// `table` is a dotted name, and empty for the top of the file.
    pub fn set(&mut self, table: &str, key: &str, value: impl Into<Value>) {
        self.table(table).insert(key, Item::Value(value.into()));
    }

    /// Sets a key, with the reason as its comment.
    pub fn guess(&mut self, table: &str, key: &str, value: impl Into<Value>, why: &str) {
        self.set(table, key, value.into().decorated(" ", format!("   # {}", one_line(why))));
    }

    /// Adds a line that is commented out, under the table's last key.
    pub fn offer(&mut self, table: &str, line: &str) {
        let values = self.table(table).iter_mut().filter_map(|(_, item)| item.as_value_mut());
        let decor = values.last().expect("a key is set first").decor_mut();
        let before = decor.suffix().and_then(|suffix| suffix.as_str()).unwrap_or_default();
        decor.set_suffix(format!("{before}\n# {}", one_line(line)));
    }

    /// Adds a file under a name that is free, unless it is there already. Returns that name.
    pub fn add(&mut self, folder: &Folder, stem: &str, extension: &str, text: String) -> String {
        let numbered = (2..).map(|number| format!("{stem}-{number}.{extension}"));
        let is_free = |name: &str| folder.root.join(name).symlink_metadata().is_err();
        let mut names = [format!("{stem}.{extension}")].into_iter().chain(numbered);
        let name = names.find(|name| is_free(name) || folder.text(name).as_ref() == Some(&text));
        let name = name.expect("there is no end of names");
        if is_free(&name) {
            self.additions.push((name.clone(), Addition::Text(text)));
        }
        name
    }

    /// Records for the user what was chosen for one `part`, and why.
    pub fn explain(&mut self, part: &str, choice: impl AsRef<str>) {
        self.choices.push(format!("  {part:<8} {}\n", one_line(choice.as_ref())));
    }

    pub fn caution(&mut self, text: impl AsRef<str>) {
        self.cautions.push(format!("  - {}\n", one_line(text.as_ref())));
    }

    pub fn table(&mut self, name: &str) -> &mut Table {
        let parts = name.split('.').filter(|part| !part.is_empty());
        parts.fold(self.document.as_table_mut(), |table, part| {
            let inner = table.entry(part).or_insert_with(toml_edit::table);
            let inner = inner.as_table_mut().expect("no key has the name of a table");
            inner.set_implicit(true);
            inner
        })
    }

    pub fn toml(&self) -> String {
        let title = "# Comments mark what `harness-evolve init` guessed. \
            `harness-evolve schema --markdown` lists every key.";
        format!("{title}\n{}", self.document)
    }

    pub fn account(&self) -> String {
        let heading = if self.cautions.is_empty() { "" } else { "\nMind\n" };
        format!("{}{heading}{}", self.choices.concat(), self.cautions.concat())
    }
}

pub fn list(words: &[String]) -> Array {
    words.iter().collect()
}

/// Names in a sentence.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const MOST_SHOWN: usize = 5;
    let shown: Vec<_> = names.iter().take(MOST_SHOWN).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// A name with a line break in it must not end a comment.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
