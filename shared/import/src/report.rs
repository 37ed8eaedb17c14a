//! What an import wrote, what it passed over, and how to go on.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_tasks::count;

use crate::log::Place;

/// Of several that apply to one trace, the last says most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Unrated,
    NoContent,
    NoReply,
    Unreadable,
    MissingMedia,
    TooLarge,
    RatesAside,
    RatesNothing,
}

impl Reason {
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Unrated => ("turn", "with no rating, comment or correction"),
            Self::NoContent => ("trace", "with no user's message in the log"),
            Self::NoReply => ("trace", "with no reply: an error, or only a call for a tool"),
            Self::Unreadable => ("trace", "with messages that cannot be read, such as audio"),
            Self::MissingMedia => ("turn", "with an image or file that the export does not hold"),
            Self::TooLarge => ("turn", "of more than 8 MiB"),
            Self::RatesAside => ("rating", "of a tool or another inner step"),
            Self::RatesNothing => ("rating", "of no answered turn in these files"),
        }
    }
}

/// How often each reason applied, and where first.
#[derive(Default)]
pub struct PassedOver(BTreeMap<Reason, (usize, Place)>);

impl PassedOver {
    pub fn add(&mut self, reason: Reason, place: &Place) {
        self.0.entry(reason).or_insert_with(|| (0, place.clone())).0 += 1;
    }

    pub fn nothing_left(&self) -> Problem {
        let hint = match self.0.contains_key(&Reason::Unrated) {
            true => "add the export of the scores, or keep unrated turns with `--all`",
            false => {
                "export traces or observations with their input and output; OpenTelemetry \
                      records messages only if content capture is turned on"
            }
        };
        let lines = self.lines().map(|line| format!("\npassed over {line}"));
        Problem::new(format!("found no turn to make a task of{}", lines.collect::<String>()), hint)
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(reason, (times, place))| {
            let (noun, why) = reason.words();
            format!("{} {why} (such as {place})", count(*times, noun))
        })
    }
}

#[derive(Default)]
pub struct Report {
    pub(crate) out: PathBuf,
    pub(crate) tasks: usize,
    pub(crate) conversations: usize,
    pub(crate) corrected: usize,
    pub(crate) unrated: usize,
    pub(crate) has_test: bool,
    pub(crate) passed_over: PassedOver,
}

impl Report {
    pub(crate) fn new(out: &Path) -> Self {
        Self { out: out.to_owned(), ..Self::default() }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tasks, conversations) =
            (count(self.tasks, "task"), count(self.conversations, "conversation"));
        writeln!(f, "Wrote {tasks} from {conversations} to {}", self.out.display())?;
        if self.corrected > 0 {
            writeln!(f, "  {} with a correction as the expected answer", self.corrected)?;
        }
        if self.unrated > 0 {
            writeln!(f, "  {} with no rating, and so no rubric", self.unrated)?;
        }
        self.passed_over.lines().try_for_each(|line| writeln!(f, "Passed over {line}"))?;
        if self.passed_over.0.contains_key(&Reason::Unrated) {
            writeln!(f, "`--all` keeps the unrated turns.")?;
        }
        writeln!(
            f,
            "\nReview the tasks before you use or commit them. They may hold personal data, which a run\n\
             sends to your models, and a rating may not say what a good reply is.\n\
             Then put this in evolve.toml:\n"
        )?;
        let path = serde_json::Value::from(self.out.to_string_lossy());
        writeln!(f, "[tasks]\npath = {path}\ngroup = \"group\"")?;
        if !self.has_test {
            writeln!(f, "test = \"none\"  # too few conversations for a verdict")?;
        }
        write!(f, "\n[scorer]\nkind = \"judge\"")?;
        if self.unrated > 0 {
            write!(
                f,
                "\n# Unrated tasks have only this to go by. Replace it with what you expect of a reply.\n\
                 rubric = \"The reply does what the user asked.\""
            )?;
        }
        Ok(())
    }
}
