//! Public tables: the embedded ones, and those of the UCI repository.

#[cfg(feature = "download")]
mod uci;

#[cfg(feature = "download")]
pub use uci::UciTable;

use crate::table::Table;

/// Harrison and Rubinfeld's house prices in Boston: 506 rows, 13 features and the target `MEDV`.
pub fn boston() -> Table {
    Table::from_bytes(include_bytes!("../../samples/boston.csv"), "Boston")
        .expect("the embedded file is valid")
}

/// Forina's chemical analyses of wines: 178 rows, 13 features and the target `cultivar`, of three classes.
pub fn cultivars() -> Table {
    Table::from_bytes(include_bytes!("../../samples/cultivars.csv"), "cultivars")
        .expect("the embedded file is valid")
}
