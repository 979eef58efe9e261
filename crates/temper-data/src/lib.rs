//! Readers, checked downloads and embedded samples. Nothing here depends on Burn.
//!
//! ```
//! let digits = temper_data::mnist::sample();
//! assert_eq!((digits.train.len(), digits.test.len()), (4000, 1000));
//! assert_eq!(digits.train.image(0).len(), 28 * 28);
//! ```

mod digest;
pub mod download;
mod error;
pub mod idx;
mod images;
pub mod mnist;

pub use digest::sha256;
pub use error::{Error, Result};
pub use images::{ImageSet, Split};
