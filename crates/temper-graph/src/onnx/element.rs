//! The types of a tensor's values.

/// The type of a tensor's values, with ONNX's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Element {
    /// `f32`.
    Float = 1,
    /// `u8`.
    Byte = 2,
    /// `i8`.
    Int8 = 3,
    /// `i32`.
    Int32 = 6,
    /// `i64`.
    Int64 = 7,
    /// Strings.
    Text = 8,
    /// Truth values.
    Bool = 9,
    /// `f16`.
    Half = 10,
    /// `f64`.
    Double = 11,
    /// `bf16`.
    BrainHalf = 16,
}

impl Element {
    pub(super) fn of(number: i32) -> Option<Self> {
        use Element::*;
        let all = [Float, Byte, Int8, Int32, Int64, Text, Bool, Half, Double, BrainHalf];
        all.into_iter().find(|element| *element as i32 == number)
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Half | Self::Double | Self::BrainHalf)
    }

    pub(super) fn bytes(self) -> Option<usize> {
        match self {
            Self::Byte | Self::Int8 | Self::Bool => Some(1),
            Self::Half | Self::BrainHalf => Some(2),
            Self::Float | Self::Int32 => Some(4),
            Self::Int64 | Self::Double => Some(8),
            Self::Text => None,
        }
    }
}
