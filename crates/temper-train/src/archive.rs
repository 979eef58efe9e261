//! Named tensors and notes, as the bytes of a safetensors file. Checkpoints and model files are archives.

use std::collections::BTreeMap;
use std::str::FromStr;

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::tensor::{DType, Tensor, TensorData};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

/// An archive is damaged, or lacks what was asked of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ArchiveError(pub String);

type Result<T> = std::result::Result<T, ArchiveError>;

/// Float tensors by name, and short texts by key.
#[derive(Clone, Debug, Default)]
pub struct Archive {
    tensors: BTreeMap<String, TensorData>,
    notes: BTreeMap<String, String>,
}

impl Archive {
    /// The file's bytes. The notes are its metadata.
    pub fn to_bytes(&self) -> Vec<u8> {
        let views = self.tensors.iter().map(|(name, data)| {
            let dtype = match data.dtype() {
                DType::F64 => Dtype::F64,
                DType::U8 => Dtype::U8,
                _ => Dtype::F32,
            };
            (
                name.as_str(),
                TensorView::new(dtype, data.shape().to_vec(), data.as_bytes())
                    .expect("data fits its own shape"),
            )
        });
        safetensors::serialize(views, Some(self.notes.clone().into_iter().collect()))
            .expect("the header is far below its limit")
    }

    /// Reads [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let notes = Self::notes_of(bytes)?.notes;
        let tensors =
            SafeTensors::deserialize(bytes).map_err(damaged)?.tensors().into_iter().map(|(name, view)| {
                let dtype = match view.dtype() {
                    Dtype::F64 => DType::F64,
                    Dtype::F32 => DType::F32,
                    Dtype::U8 => DType::U8,
                    other => return Err(ArchiveError(format!("`{name}` holds {other:?} values"))),
                };
                Ok((name, TensorData::from_bytes_vec(view.data().to_vec(), view.shape().to_vec(), dtype)))
            });
        Ok(Self { tensors: tensors.collect::<Result<_>>()?, notes })
    }

    /// Reads only the notes of [`to_bytes`](Self::to_bytes).
    pub fn notes_of(bytes: &[u8]) -> Result<Self> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        Ok(Self { notes: header.metadata().clone().into_iter().flatten().collect(), ..Self::default() })
    }

    /// With the entries of `other` that it lacks.
    pub fn joined(self, other: &Self) -> Self {
        let mut joined = other.clone();
        joined.tensors.extend(self.tensors);
        joined.notes.extend(self.notes);
        joined
    }

    /// Sets a note.
    pub fn put_note(&mut self, key: impl Into<String>, value: impl ToString) {
        self.notes.insert(key.into(), value.to_string());
    }

    /// Whether there is such a note.
    pub fn has_note(&self, key: &str) -> bool {
        self.notes.contains_key(key)
    }

    /// Parses a note.
    pub fn note<T: FromStr>(&self, key: &str) -> Result<T> {
        self.notes
            .get(key)
            .and_then(|text| text.parse().ok())
            .ok_or_else(|| ArchiveError(format!("it has no valid `{key}`")))
    }

    /// Checks that the note `format` holds the version that the caller reads.
    pub fn expect_format(&self, readable: u32) -> Result<()> {
        match self.note::<u32>("format")? {
            format if format == readable => Ok(()),
            format => Err(ArchiveError(format!(
                "it has format {format}, and this version of Temper reads format {readable}"
            ))),
        }
    }

    /// Stores a tensor of any shape: `f64` as it is, everything else as `f32`.
    pub fn put_tensor<const D: usize>(&mut self, name: impl Into<String>, tensor: &Tensor<D>) {
        self.tensors.insert(name.into(), stored(tensor));
    }

    /// Stores values of `f32` or `f64`.
    pub fn put_data(&mut self, name: impl Into<String>, data: TensorData) {
        self.tensors
            .insert(name.into(), if data.dtype() == DType::F64 { data } else { data.convert::<f32>() });
    }

    /// Stores plain bytes, such as another file's.
    pub fn put_bytes(&mut self, name: impl Into<String>, bytes: Vec<u8>) {
        let len = bytes.len();
        self.tensors.insert(name.into(), TensorData::new(bytes, [len]));
    }

    /// What [`put_bytes`](Self::put_bytes) stored.
    pub fn bytes(&self, name: &str) -> Result<&[u8]> {
        let data = self.tensors.get(name).filter(|data| data.dtype() == DType::U8);
        data.map(TensorData::as_bytes).ok_or_else(|| ArchiveError(format!("it has no bytes `{name}`")))
    }

    /// Every tensor, in the order of the names.
    pub fn tensors(&self) -> impl Iterator<Item = (&str, &TensorData)> {
        self.tensors.iter().map(|(name, data)| (name.as_str(), data))
    }

    /// A stored tensor's data, which must have `shape`.
    pub fn data(&self, name: &str, shape: &[usize]) -> Result<TensorData> {
        match self.tensors.get(name) {
            Some(data) if data.shape().as_slice() == shape => Ok(data.clone()),
            Some(data) => Err(ArchiveError(format!(
                "`{name}` has shape {:?}, but {shape:?} is needed",
                data.shape().as_slice()
            ))),
            None => Err(ArchiveError(format!("it has no tensor `{name}`"))),
        }
    }

    /// A stored tensor with the shape, device and element type of `like`.
    pub fn tensor_like<const D: usize>(&self, name: &str, like: &Tensor<D>) -> Result<Tensor<D>> {
        Ok(Tensor::from_data(self.data(name, &like.dims())?, (&like.device(), like.dtype())))
    }

    /// Checks that just `expected` tensors are named `group/…`, so that none is silently left out.
    pub(crate) fn expect_count(&self, group: &str, expected: usize) -> Result<()> {
        match self
            .tensors
            .keys()
            .filter(|name| name.split_once('/').is_some_and(|(first, _)| first == group))
            .count()
        {
            found if found == expected => Ok(()),
            found => {
                Err(ArchiveError(format!("it has {found} tensors in `{group}`, but {expected} are needed")))
            }
        }
    }

    /// Stores a module's weights and running statistics as `group/PATH`.
    pub fn put_module(&mut self, group: &str, module: &impl Module) {
        // `valid` brings the running statistics up to date.
        for (path, shape, values) in parameters(&module.valid()) {
            let (bytes, _, dtype) = stored(&values).into_parts();
            self.tensors.insert(format!("{group}/{path}"), TensorData::from_bytes(bytes, shape, dtype));
        }
    }

    /// A module like `like`, in evaluation mode, with what [`put_module`](Self::put_module) stored.
    pub fn module_like<M: Module>(&self, group: &str, like: &M) -> Result<M> {
        struct Replace(std::vec::IntoIter<TensorData>);
        impl ModuleMapper for Replace {
            fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
                let data = self.0.next().expect("a module is mapped in the order in which it is visited");
                param.map(|old| Tensor::from_data(data, (&old.device(), old.dtype())))
            }
        }
        // A plain clone would share its running statistics with `like`.
        let like = like.valid();
        let stored = parameters(&like)
            .into_iter()
            .map(|(path, shape, _)| self.data(&format!("{group}/{path}"), &shape));
        let stored = stored.collect::<Result<Vec<_>>>()?;
        self.expect_count(group, stored.len())?;
        Ok(like.map(&mut Replace(stored.into_iter())))
    }
}

fn damaged(cause: safetensors::SafeTensorError) -> ArchiveError {
    ArchiveError(format!("it is truncated, damaged or of another kind ({cause})"))
}

fn stored<const D: usize>(tensor: &Tensor<D>) -> TensorData {
    if tensor.dtype() == DType::F64 { tensor.to_data() } else { tensor.to_data_as::<f32>() }
}

/// Each float parameter's path, shape and flat values outside any graph, in the order of visits.
pub(crate) fn parameters(module: &impl Module) -> Vec<(String, Vec<usize>, Tensor<1>)> {
    #[derive(Default)]
    struct Collect {
        path: Vec<String>,
        found: Vec<(String, Vec<usize>, Tensor<1>)>,
    }
    impl ModuleVisitor for Collect {
        fn enter_module(&mut self, name: &str, _: &str) {
            self.path.push(name.to_owned());
        }

        fn exit_module(&mut self, _: &str, _: &str) {
            self.path.pop();
        }

        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            let values = param.val().without_autodiff();
            self.found.push((self.path.join("."), values.dims().into(), values.flatten(0, D - 1)));
        }
    }
    let mut collect = Collect::default();
    module.visit(&mut collect);
    collect.found
}
