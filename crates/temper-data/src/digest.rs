//! Digests as text.

use sha2::{Digest, Sha256};

/// The SHA-256 of `parts` joined end to end, in lower-case hexadecimal.
pub fn sha256<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    finish(parts.into_iter().fold(Sha256::new(), Digest::chain_update))
}

pub(crate) fn finish(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
