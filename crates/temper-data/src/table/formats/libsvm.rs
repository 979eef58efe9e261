//! LIBSVM's lines: a label, then `index:value` for each feature that is not zero.

use std::io::BufRead;

use super::Sink;
use super::split::Lines;
use crate::table::written::{Block, Origin, Written, WrittenColumn};
use crate::table::{Decimal, Naming, Parsed, TableProblem, check_size};

const ZERO: Written<'static> = Written::Number(0.0);

fn tokens(line: &str) -> impl Iterator<Item = &str> {
    let uncommented = line.split('#').next().unwrap_or(line);
    uncommented.split_ascii_whitespace().filter(|token| !token.starts_with("qid:"))
}

fn entry(token: &str) -> Option<(usize, &str)> {
    let (index, value) = token.split_once(':')?;
    Some((index.parse().ok()?, value))
}

/// Whether most lines of `head` are entries behind a label.
pub(super) fn is_here(head: &[u8]) -> bool {
    let is_entry = |token| entry(token).is_some_and(|(_, value)| value.parse::<f64>().is_ok());
    let head = String::from_utf8_lossy(head);
    let mut entries = 0;
    let mut others = 0;
    for line in head.split(['\n', '\r']).filter(|line| tokens(line).next().is_some()).take(100) {
        let is_labelled =
            tokens(line).next().is_some_and(|label| Decimal::Point.parse(label).is_some() || is_entry(label));
        for token in tokens(line).skip(1) {
            *(if is_labelled && is_entry(token) { &mut entries } else { &mut others }) += 1;
        }
    }
    entries > 4 * others
}

/// The features are named `feature N`, and the label is the last column.
pub(super) fn read(text: impl BufRead, sink: &mut Sink<'_>) -> Parsed<()> {
    let mut lines = Lines::new(text);
    // Until it is handed on, the block's columns are the features from 0.
    let mut block = Block::new(Origin::new(Naming::Sparse), Vec::new());
    let mut labels = WrittenColumn::named("label");
    while let Some(line) = lines.read()? {
        let mut tokens = tokens(&line).peekable();
        if tokens.peek().is_none() {
            continue;
        }
        labels.push(Written::bare(tokens.next_if(|token| !token.contains(':')).unwrap_or_default()));
        let refuse = |problem: String| TableProblem::Unusable(format!("line {}: {problem}", lines.number));
        let row = block.lines.len();
        for token in tokens {
            let (index, value) =
                entry(token).ok_or_else(|| refuse(format!("{token:?} is not LIBSVM's index:value")))?;
            let features = &mut block.columns;
            check_size(row + 1, index.max(features.len()))?;
            features.extend(
                (features.len()..=index).map(|index| WrittenColumn::named(format!("feature {index}"))),
            );
            if features[index].len() > row {
                return Err(refuse(format!("the index {index} comes twice")));
            }
            features[index].pad(row, ZERO);
            features[index].push(value.parse().map_or(Written::bare(value), Written::number));
        }
        block.lines.push(lines.number);
        if sink.is_full(&block)? {
            sink.give(finish(block.take(), std::mem::replace(&mut labels, WrittenColumn::named("label"))))?;
        }
    }
    sink.is_full(&block)?;
    sink.give(finish(block, labels))
}

fn finish(mut block: Block, labels: WrittenColumn) -> Block {
    if block.columns.first().is_some_and(|first| first.len() == 0) {
        block.columns.remove(0);
    }
    block.columns.iter_mut().for_each(|column| column.pad(block.lines.len(), ZERO));
    block.columns.push(labels);
    block
}
