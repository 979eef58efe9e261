//! LIBSVM's lines: a label, then `index:value` for each feature that is not zero.

use std::io::Read;

use super::dialect::{Record, records};
use super::number::Decimal;
use super::{Column, Naming, Parsed, Table, TableProblem, check_size};

fn tokens(record: &Record) -> impl Iterator<Item = &str> {
    record.filled().take_while(|token| !token.starts_with('#')).filter(|token| !token.starts_with("qid:"))
}

fn entry(token: &str) -> Option<(usize, &str)> {
    let (index, value) = token.split_once(':')?;
    Some((index.parse().ok()?, value))
}

/// Whether most lines of `head` are entries behind a label.
pub(super) fn is_here(head: &[u8]) -> bool {
    let (mut entries, mut others) = (0, 0);
    for record in records(head, b' ').take(100).map_while(Result::ok) {
        let is_entry = |token| entry(token).is_some_and(|(_, value)| value.parse::<f64>().is_ok());
        let labelled = tokens(&record)
            .next()
            .is_some_and(|label| Decimal::Point.parse(label).is_some() || is_entry(label));
        tokens(&record)
            .skip(1)
            .for_each(|token| *(if labelled && is_entry(token) { &mut entries } else { &mut others }) += 1);
    }
    entries > 4 * others
}

/// The features are named `feature N`, and the label is the last column.
pub(super) fn read(text: impl Read) -> Parsed {
    let (mut features, mut labels, mut lines) = (Vec::<Column>::new(), Column::new("label", 0), Vec::new());
    let mut counts_from_zero = false;
    for record in records(text, b' ') {
        let record = record?;
        let mut tokens = tokens(&record).peekable();
        if tokens.peek().is_none() {
            continue;
        }
        labels.push_text(tokens.next_if(|token| !token.contains(':')).unwrap_or_default(), Decimal::Point);
        let refuse = |problem: String| TableProblem::Unusable(format!("line {}: {problem}", record.line));
        for token in tokens {
            let (index, value) =
                entry(token).ok_or_else(|| refuse(format!("{token:?} is not LIBSVM's index:value")))?;
            check_size(lines.len() + 1, index.max(features.len()))?;
            features
                .extend((features.len()..=index).map(|index| Column::new(&format!("feature {index}"), 0)));
            if features[index].numbers().len() > lines.len() {
                return Err(refuse(format!("the index {index} comes twice")));
            }
            features[index].pad(lines.len());
            features[index].push_text(value, Decimal::Point);
            counts_from_zero |= index == 0;
        }
        lines.push(record.line as u32);
    }
    check_size(lines.len(), features.len())?;
    features.iter_mut().for_each(|column| column.pad(lines.len()));
    let columns = features.into_iter().skip(usize::from(!counts_from_zero)).chain([labels]);
    Table::new(columns.collect(), Naming::Sparse, lines)
}
