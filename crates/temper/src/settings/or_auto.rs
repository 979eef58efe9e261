//! An `Option` whose `None` is written `"auto"`, for `#[serde(with = "or_auto")]`.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{DeserializeOwned, Error, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserializer, Serialize, Serializer};

use super::{Auto, Word};

/// Writes `value`, or `"auto"`.
pub fn serialize<T: Serialize, S: Serializer>(value: &Option<T>, serializer: S) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => value.serialize(serializer),
        None => Auto::WORD.serialize(serializer),
    }
}

/// Reads a value, or `"auto"` as `None`. One value also stands for a list of it.
pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    deserializer.deserialize_any(OrAuto(PhantomData))
}

/// An untagged enum would hide what `T` says of a wrong value.
struct OrAuto<T>(PhantomData<T>);

impl<'de, T: DeserializeOwned> Visitor<'de> for OrAuto<T> {
    type Value = Option<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a value or \"{}\"", Auto::WORD)
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<Self::Value, E> {
        if word.eq_ignore_ascii_case(Auto::WORD) { Ok(None) } else { alone_or_listed(word) }
    }

    fn visit_i64<E: Error>(self, whole: i64) -> Result<Self::Value, E> {
        alone_or_listed(whole)
    }

    fn visit_u64<E: Error>(self, whole: u64) -> Result<Self::Value, E> {
        self.visit_i64(whole.try_into().map_err(E::custom)?)
    }

    fn visit_f64<E: Error>(self, real: f64) -> Result<Self::Value, E> {
        alone_or_listed(real)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        T::deserialize(SeqAccessDeserializer::new(list)).map(Some)
    }
}

/// One value also stands for a list of it, as for every key.
fn alone_or_listed<'de, T: DeserializeOwned, E: Error>(
    value: impl IntoDeserializer<'de, E> + Copy,
) -> Result<Option<T>, E> {
    let is_list = T::deserialize(Vec::<u8>::new().into_deserializer()).map_err(|_: E| ()).is_ok();
    if is_list {
        T::deserialize(vec![value].into_deserializer())
    } else {
        T::deserialize(value.into_deserializer())
    }
    .map(Some)
}
