//! Telling the folders of a data set's parts from those of its classes.

/// A part of a data set, in the order in which they are preferred as test images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    Train,
    Test,
    Validation,
}

impl Part {
    /// The part that a folder such as `train`, `Testing` or `seg_test` holds.
    pub fn of(folder: &str) -> Option<Self> {
        let folder = folder.to_lowercase();
        let mut words = folder.split(|letter: char| !letter.is_alphabetic());
        words.find_map(|word| match word.strip_suffix("set").or(word.strip_suffix("data")).unwrap_or(word) {
            "train" | "training" => Some(Self::Train),
            "test" | "testing" => Some(Self::Test),
            "val" | "valid" | "validation" | "dev" | "eval" => Some(Self::Validation),
            _ => None,
        })
    }

    /// As run folders of format 1 were read.
    pub fn of_exact(folder: &str) -> Option<Self> {
        let is_exact = ["train", "test", "val", "valid", "validation"].contains(&&*folder.to_lowercase());
        Self::of(folder).filter(|_| is_exact)
    }
}
